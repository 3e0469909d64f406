"""Purging whatever a reference names: a record, or a claim on free text, which is stored outside the journal."""

from contextui.actions import claiming
from contextui.core import deletion
from contextui.core.work import claims
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.model.items import Item
from contextui.store import erasure
from contextui.text import fold


def purge(space: Workspace, reference: str) -> Item | None:
    """Returns the record, or None for a claim."""
    try:
        return deletion.purge(space, reference)
    except NotFound:
        if claims.listing(space, claims.TEXT + fold(reference)):
            claiming.release(space, reference, force=True)  # So that it ends at the remote too.
        with space.store.transaction():
            if not erasure.erase_claims(space.store, [reference]):
                raise
    deletion.finish_purge(space)
    return None

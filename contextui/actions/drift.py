"""Reviewing the notes whose cited code has changed."""

from contextui.actions.arguments import Page, Ref, Refs, as_reference, as_references, page
from contextui.core import drift_review
from contextui.core.drift_review import Change, Drifted, changes, listing, surviving_files
from contextui.core.workspace import Workspace
from contextui.model.items import Note

__all__ = ["Change", "Drifted", "changes", "listing", "surviving_files"]


def list_drifted(space: Workspace, *, limit: int | None = None, offset: int = 0) -> Page[Drifted]:
    """Return a page of the notes whose cited code has changed, each with its diffs."""
    found = drift_review.listing(space)
    return Page(drift_review.with_changes(space, page(found, limit, offset)), len(found))


def show(space: Workspace, ref: Ref) -> Drifted:
    """Return a note with the diffs of the code that it cites. There are none if it has not drifted."""
    return drift_review.show(space, as_reference(ref))


def confirm(space: Workspace, refs: Refs) -> list[Note]:
    """Confirm that notes still hold for the code as it is now."""
    return drift_review.confirm(space, as_references(refs))

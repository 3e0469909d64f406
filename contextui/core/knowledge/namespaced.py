"""Saving, finding and counting the notes of a named namespace."""

from datetime import datetime
from typing import NamedTuple, Unpack

from peewee import fn

from contextui.clock import to_datetime
from contextui.core import derived, fields, integrity, loading, references
from contextui.core.derived import Sql
from contextui.core.knowledge import namespaces, notes, scopes
from contextui.core.knowledge.namespaces import Namespace
from contextui.core.knowledge.notes import NoteOptions
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.model.items import Note
from contextui.store.models import Record
from contextui.text import quoted


class Counts(NamedTuple):
    unexpired: int
    expired: int
    oldest: datetime | None
    """The earliest last save of an unexpired note."""


def save(
    space: Workspace,
    namespace: Namespace,
    body: str,
    *,
    superseded_by: str | None = None,
    **options: Unpack[NoteOptions],
) -> Note:
    """`superseded_by` names, as `find` takes it, the note that replaces this one."""
    options["key"] = fields.required(fields.identifier)(space, "key", options.get("key"))
    draft = notes.draft(space, {"body": body, **options}, namespace)
    with space.action("save"):
        (saved,) = notes.save_drafts(space, [draft])
        if superseded_by is None:
            return saved.note
        if (successor := find(space, namespace, superseded_by)) is None:
            raise NotFound(f"There is no {quoted(superseded_by)} to replace it, so nothing was saved. Save that first.")
        if saved.created:
            space.notice(
                f"This new note is hidden behind the older {quoted(superseded_by)}. If you meant the reverse, "
                "save it again without superseded_by, and give that to the older one."
            )
        return notes.supersede(space, saved.note.uid, successor.uid)


def find(space: Workspace, namespace: Namespace, reference: str) -> Note | None:
    """By key or, since some notes have none, by id. It may be expired or superseded."""
    key = fields.stored_key(space, reference)
    holders = namespaces.narrowed(integrity.key_holders(space.store, space.project, key), namespace)
    for scope in scopes.for_keys(space):
        if note := notes.holder(space, holders, scope):
            return loading.load(space, Note, note.uid)
    return next(iter(Listing.of(space, Note, _within(space, namespace) & (Record.handle == reference.strip()))), None)


def listing(space: Workspace, namespace: Namespace, *, expired: bool = False, superseded: bool = True) -> Listing[Note]:
    """Last saved first."""
    condition = _within(space, namespace)
    if not expired:
        condition &= ~derived.is_expired(space)
    return Listing.of(space, Note, condition if superseded else condition & Record.superseded_by.is_null())


def counts(space: Workspace, namespace: Namespace) -> Counts:
    expired = derived.is_expired(space)
    query = Record.select(
        fn.count().filter(~expired), fn.count().filter(expired), fn.min(Record.touched_at).filter(~expired)
    )
    *amounts, oldest = space.store.run(query.where(_within(space, namespace)))[0]
    return Counts(amounts[0], amounts[1], None if oldest is None else to_datetime(oldest))


def successors(space: Workspace, old: list[Note]) -> dict[str, Note]:
    """The notes that replace these, by id."""
    ids = {note.superseded_by for note in old if note.superseded_by}
    states = references.resolve_all(space, ids, "note")
    return {note.id: note for note in loading.describe(space, Note, states)}


def _within(space: Workspace, namespace: Namespace) -> Sql:
    return derived.live(space, "note") & Record.kind.in_(namespace.kinds) & derived.is_in_sight(space)

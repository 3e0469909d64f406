"""Which notes a checkpoint, a part of one or a restore covers."""

from collections.abc import Sequence

from contextui.core import derived, drift, fields, filters
from contextui.core.checkpointing import note_sets
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.model.filters import either, parse
from contextui.model.items import Note
from contextui.store import models, records
from contextui.store.models import Record
from contextui.store.records import State
from contextui.text import fold


def as_filter(
    space: Workspace,
    *,
    tags: Sequence[str] = (),
    kinds: Sequence[str] = (),
    keys: Sequence[str] = (),
    filter: str = "",
) -> str:
    """One filter for all these. Several tags, kinds or keys mean any of them."""
    if "drifted" in filter.lower() or "file:" in filter.lower():
        drift.judged(space)  # The filter is applied under the write lock, where the last verdicts stand.
    any_kind = [kind for text in kinds for kind in text.split(",")]
    parts = [
        either("tag", fields.tags(space, tags)),
        either("kind", any_kind),
        either("key", keys),
    ]
    return " ".join(part for part in (*parts, filter.strip()) if part)


def among(space: Workspace, held: Sequence[State], filter: str) -> list[State]:
    """The frozen notes that match, either as they were frozen or, so that tagging afterwards works, as they are."""
    chosen = list(held)
    for term in filters.read(space, filter).terms:
        is_held = Record.uid.in_(models.each(note.uid for note in chosen))
        as_now = set(Listing.of(space, Note, is_held & filters.holds(space, term._replace(negated=False))).uids)
        values = {fold(value) for value in term.values}
        if term.field == "tag":
            as_now |= {note.uid for note in chosen if values & {*note.members("tag")}}
        elif term.field == "kind":
            as_now |= {note.uid for note in chosen if note.get("kind") in values}
        chosen = [note for note in chosen if (note.uid in as_now) != term.negated]
    return chosen


def newer_notes(space: Workspace, checkpoint: State, narrowed_by: str = "") -> list[State]:
    """The notes made since a checkpoint that its own selection covers. One of picked notes covers none.

    Hidden ones count: a superseded note would be current again once its successor was gone.
    """
    if (selection := checkpoint.get("selection")) is None:
        return []
    terms = [term for text in (*selection, narrowed_by) for term in parse(text).terms]
    newer = derived.live(space, "note") & (Record.created_at > checkpoint.get("created_at"))
    uids = Listing.of(space, Note, filters.all_of([newer, *(filters.holds(space, term) for term in terms)])).uids
    held = note_sets.held(space.store, checkpoint, uids)
    return records.where(space.store, "uid", *(uid for uid in uids if uid not in held))

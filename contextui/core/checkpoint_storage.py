"""How a checkpoint stores its notes and drafted sections, and how they are read back.

A checkpoint copies no text. It refers to versions of records, so later edits do not affect it, but a purge does.

A checkpoint of a few notes links to them directly. A larger one refers to a note set: an immutable record that lists
only how it differs from an earlier set. A checkpoint therefore costs about as much as has changed since the last one.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from contextui.model.records import Fields, Quote, StoredCheckpoint, StoredNote, StoredRecord, merged
from contextui.model.vocabulary import HOLDS
from contextui.store import checkpoint_queries, merge, record_queries, replay
from contextui.store.database import Store
from contextui.store.journal import Transaction
from contextui.text import lead, shorten

DROPPED = ""
"""A placeholder version, which marks a note as removed from the underlying note set."""

Line = str | Quote
"""A line of a section: the user's own text, or the uid and version of the record that it quotes."""

_MAX_QUOTED_LENGTH = 200
"""How many characters of a note's rationale, or of what worked or failed, a drafted line shows."""
_MAX_DIRECT_LINKS = 20
"""A checkpoint with more notes than this uses a note set."""
_BASE_CANDIDATES = 4
"""How many recent note sets are tried as the base of a new one."""


class Sections(NamedTuple):
    """A checkpoint's sections as text, with the records that they quote filled in."""

    summary: str
    decisions: str
    remaining: list[tuple[str, str | None]]
    """Each item's text, with the uid of the issue or thread that it quotes."""
    remarks: str


def quote(record: StoredRecord) -> Line:
    """Return a section line that refers to the current version of a record."""
    return [record.uid, record.heads]


def sections(store: Store, checkpoint: StoredCheckpoint, *, cited: bool = False) -> Sections:
    """Return a checkpoint's sections. With `cited`, each line drafted from a note starts with the note's id."""
    lines = (*checkpoint.drafted_summary, *checkpoint.drafted_decisions, *checkpoint.drafted_remarks)
    versions = {line[0]: line[1] for line in (*lines, *checkpoint.remaining) if not isinstance(line, str)}
    quoted = {record.uid: record for record in records_at(store, checkpoint.project, versions)}

    def drafted(quotes: Sequence[Quote]) -> list[str]:
        notes = StoredNote.among(quoted[uid] for uid, _ in quotes if uid in quoted)
        return [f"[{note.handle}] {_sentence(note)}" if cited else _sentence(note) for note in notes]

    return Sections(
        summary=checkpoint.summary or "\n\n".join(drafted(checkpoint.drafted_summary)),
        decisions=checkpoint.decisions or _bullets(drafted(checkpoint.drafted_decisions)),
        remaining=[
            (line, None) if isinstance(line, str) else (quoted[line[0]].title, line[0])
            for line in checkpoint.remaining
            if isinstance(line, str) or line[0] in quoted
        ],
        remarks=checkpoint.remarks or _bullets(drafted(checkpoint.drafted_remarks)),
    )


def records_at(store: Store, project: str, versions: Mapping[str, str]) -> list[StoredRecord]:
    """Return records as they were at the given versions, leaving out those that have been purged."""
    found = [
        StoredRecord(None, uid, project, versions[uid], merge.fields_at(history, versions[uid]))
        for uid, history in replay.histories(store, versions).items()
    ]
    return [record for record in found if record.body or record.title]


def held_notes(store: Store, checkpoint: StoredCheckpoint) -> list[StoredNote]:
    """Return a checkpoint's notes as they were frozen, newest first."""
    notes = StoredNote.among(records_at(store, checkpoint.project, held_versions(store, checkpoint)))
    return sorted(notes, key=lambda note: (note.touched_at, note.uid), reverse=True)


def held_versions(store: Store, checkpoint: StoredCheckpoint, among: Collection[str] | None = None) -> dict[str, str]:
    """Return the version of each of a checkpoint's notes, by uid. `among` limits what is read from its note set."""
    in_set = _members(store, checkpoint.project, checkpoint.note_set, among) if checkpoint.note_set else {}
    return _without_dropped(in_set | checkpoint_queries.linked_notes(store, checkpoint.uid))


def note_count(store: Store, checkpoint: StoredCheckpoint) -> int:
    """Return how many notes a checkpoint holds, without reading its whole note set."""
    if not checkpoint.note_set:
        return checkpoint_queries.count_linked_notes(store, checkpoint.uid)
    size = checkpoint_queries.set_size(store, checkpoint.note_set)
    purged = record_queries.purged(store)
    exceptions = purged.union(checkpoint_queries.linked_notes(store, checkpoint.uid))
    if not exceptions:
        return size
    replaced = _members(store, checkpoint.project, checkpoint.note_set, exceptions)
    return size - len(replaced) + len(held_versions(store, checkpoint, exceptions).keys() - purged)


def with_note_set(action: Transaction, checkpoint: Fields) -> Fields:
    """Return a new checkpoint's fields, with its links to notes replaced by a note set if there are many."""
    versions = StoredRecord.unsaved(checkpoint).members(HOLDS)
    # An automatic checkpoint is not synced, so it must not create a set that a synced checkpoint could later extend.
    if len(versions) <= _MAX_DIRECT_LINKS or "automatic" in checkpoint:
        return checkpoint
    rest = {name: value for name, value in checkpoint.items() if not name.startswith(f"{HOLDS}:")}
    return rest | {"note_set": _note_set_for(action, versions)}


def _note_set_for(action: Transaction, versions: Mapping[str, str]) -> str:
    """Return the uid of a note set with exactly these note versions.

    A recent set is reused if it matches. Otherwise a new set is created that extends the most similar recent set.
    """
    store, project = action.store, action.origin.project
    base, difference = None, dict(versions)
    for uid in checkpoint_queries.recent_own_sets(store, project, _BASE_CANDIDATES):
        members = _members(store, project, uid)
        changed = {note: version for note, version in versions.items() if members.get(note) != version}
        changed |= dict.fromkeys(members.keys() - versions.keys(), DROPPED)
        if not changed:
            return uid
        if len(changed) < len(difference):
            base, difference = uid, changed
    uid = store.new_uid()
    fields = {"record": "note_set", "handle": uid, "touched_at": action.now, "extends": base}
    links = {f"member:{note}": version for note, version in difference.items()}
    return action.create(uid, merged(fields | links, {"note_count": len(versions)})).uid


def _members(store: Store, project: str, note_set: str, among: Collection[str] | None = None) -> dict[str, str]:
    return _without_dropped(checkpoint_queries.set_members(store, project, note_set, among))


def _without_dropped(versions: Mapping[str, str]) -> dict[str, str]:
    return {uid: version for uid, version in versions.items() if version != DROPPED}


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {sentence}" for sentence in sentences)


def _sentence(note: StoredNote) -> str:
    labelled = {"Why": note.rationale, "Failed": note.what_failed, "Worked": note.what_worked}
    parts = [f"{label}: {shorten(lead(text), _MAX_QUOTED_LENGTH)}" for label, text in labelled.items() if text]
    return " · ".join([lead(note.body), *parts])

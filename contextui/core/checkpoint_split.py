"""Splitting a checkpoint into several smaller ones, by filters or by picking notes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from contextui.core import checkpoint_contents, checkpoints, cleaning, loading, references
from contextui.core.workspace import Workspace, create
from contextui.errors import BadInput
from contextui.model import filters
from contextui.model.items import Checkpoint, Note
from contextui.model.records import Fields, StoredCheckpoint, StoredNote
from contextui.model.vocabulary import HOLDS
from contextui.store import records
from contextui.store.journal import Transaction
from contextui.text import counted, fold, quoted

_STAMPS = ("branch", "commit", "session", "created_at", "touched_at")
_INHERITED = (*_STAMPS, "status", "git", "duration_seconds", "previous", "remaining", "plans")
_MAX_NEW_PARTS = 9
_MAX_GUESSED = 300
"""How many untagged notes get suggested tags in a proposal. Each takes a few milliseconds."""


@dataclass(frozen=True)
class Part:
    """One checkpoint to create in a split. It gets `notes` if they are given, else the notes that match `filter`."""

    name: str
    filter: str = ""
    notes: Sequence[str] | None = None
    guessed: Sequence[str] = ()
    """In a proposal, those of `notes` that are there only because of a suggested tag."""
    summary: str | None = None


@dataclass(frozen=True)
class Split:
    """The result of splitting a checkpoint."""

    source: Checkpoint
    parts: list[Checkpoint]
    unassigned: list[str]
    """The ids of the notes that went into no part."""


def split(space: Workspace, reference: str, parts: Sequence[Part]) -> Split:
    """Create a checkpoint for each part, with the source's time and git state. The source stays; parts may overlap."""
    names = [cleaning.clean(space, "checkpoint", {"name": part.name})["title"] for part in parts]
    if not names or len(set(map(fold, names))) < len(names):
        raise BadInput("Give at least one part, and each part a name of its own.")
    with space.action("checkpoint.split") as action:
        source = checkpoints.resolve(space, reference)
        held = checkpoint_contents.held_notes(space.store, source)
        made = []
        assigned: set[str] = set()
        for name, part in zip(names, parts, strict=True):
            notes = _members(space, source, held, part)
            assigned.update(note.uid for note in notes)
            made.append(_create_part(space, action, source, name, part, notes))
        unassigned = [note.handle for note in held if note.uid not in assigned]
        if unassigned:
            shown = ", ".join(unassigned[:10]) + (", …" if len(unassigned) > 10 else "")
            space.notices.add(f"{counted(len(unassigned), 'note')} went into no part: {shown}.")
    return Split(loading.load(space, Checkpoint, source.uid), loading.load_all(space, Checkpoint, made), unassigned)


def propose(space: Workspace, reference: str, *, suggested: bool = False) -> list[Part]:
    """Propose one part for each tag that the notes had or have now, largest first, with its notes as uids.

    With `suggested`, untagged notes are placed by their suggested tags. A part that gains any of them has no filter.
    """
    held = checkpoint_contents.held_notes(space.store, checkpoints.find(space, reference))
    tagged: dict[str, dict[str, None]] = {}
    for note in (*held, *records.where(space.store, "uid", *(note.uid for note in held))):
        for tag in note.tags:
            tagged.setdefault(tag, {})[note.uid] = None
    placed = {uid for uids in tagged.values() for uid in uids}
    guessed = (
        _group_by_suggested_tags(space, [note.uid for note in held if note.uid not in placed], set(tagged))
        if suggested
        else {}
    )
    parts = [Part(tag, filters.either("tag", [tag]), list(uids)) for tag, uids in tagged.items() if tag not in guessed]
    parts += [Part(tag, "", [*tagged.get(tag, ()), *uids], uids) for tag, uids in guessed.items()]
    return sorted(parts, key=lambda part: (-len(part.notes or ()), part.name))


def by_tag(space: Workspace, reference: str) -> list[Part]:
    """Return one part for each tag, and fail if no note has a tag."""
    if parts := propose(space, reference):
        return parts
    raise BadInput("None of its notes has a tag. Tag them first, or give each part a filter.")


def _create_part(
    space: Workspace, action: Transaction, source: StoredCheckpoint, name: str, part: Part, notes: list[StoredNote]
) -> str:
    same_name = StoredCheckpoint.among(records.where(space.store, "name", fold(name), without=HOLDS))
    if any(other.live and other.parent == source.uid for other in same_name):
        space.notices.add(f"It had been split into {quoted(name)} before; that name now means the new part.")
    fields: Fields = {inherited: source.fields.get(inherited) for inherited in _INHERITED}
    fields |= {"title": name, "parent": source.uid, **checkpoints.content_fields(notes)}
    fields |= cleaning.clean(space, "checkpoint", {"summary": part.summary})
    if part.filter and source.selection is not None:
        fields["selection"] = [*source.selection, cleaning.stored_key(space, part.filter)]
    return create(action, "checkpoint", checkpoint_contents.with_note_set(action, fields)).uid


def _group_by_suggested_tags(space: Workspace, untagged: list[str], existing: set[str]) -> dict[str, list[str]]:
    """Group notes by suggested tag, preferring `existing` tags. A new group needs two notes."""
    from contextui.core import summaries

    suggestions = summaries.of_all(space, loading.load_all(space, Note, untagged[:_MAX_GUESSED]))
    groups: dict[str, list[str]] = {}
    unplaced = {}
    for uid, summary in suggestions.items():
        tags = list(map(fold, summary.tags))
        if known := next((tag for tag in tags if tag in existing), None):
            groups.setdefault(known, []).append(uid)
        else:
            unplaced[uid] = tags
    for _ in range(_MAX_NEW_PARTS):
        commonest = Counter(tag for tags in unplaced.values() for tag in tags).most_common(1)
        if not commonest or commonest[0][1] < 2:
            break
        tag = commonest[0][0]
        groups[tag] = [uid for uid, tags in unplaced.items() if tag in tags]
        unplaced = {uid: tags for uid, tags in unplaced.items() if tag not in tags}
    return groups


def _members(space: Workspace, source: StoredCheckpoint, held: list[StoredNote], part: Part) -> list[StoredNote]:
    """Return the frozen notes that go into a part."""
    if part.notes is not None:
        known = {alias.lower(): note for note in held for alias in (note.uid, note.handle)}
        picked = [known.get(ref.lower()) or known.get(_uid(space, ref)) for ref in part.notes]
        if None in picked:
            raise BadInput(f"{quoted(source.name)} does not hold {quoted(part.notes[picked.index(None)])}.")
        notes = [note for note in picked if note]
    elif part.filter.strip():
        notes = checkpoints.matching_notes(space, held, part.filter)
    else:
        raise BadInput(f"The part {quoted(part.name)} selects nothing. Give it a filter, such as tag:auth.")
    if not notes:
        raise BadInput(f"The part {quoted(part.name)} would be empty. Change what it selects, or leave it out.")
    return notes


def _uid(space: Workspace, reference: str) -> str:
    return references.resolve(space, reference, "note", deleted=True).uid

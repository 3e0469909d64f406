"""Splitting a checkpoint into several, by tags, kinds or picked notes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from contextui.core import checkpoint_contents, checkpoints, cleaning, loading, references
from contextui.core.workspace import Workspace, create
from contextui.errors import BadInput
from contextui.model import filters, vocabulary
from contextui.model.items import Checkpoint, Note
from contextui.model.records import Fields, StoredRecord
from contextui.store import records
from contextui.text import counted, fold, quoted

_INHERITED = (
    "status", "branch", "commit", "session", "git", "created_at", "touched_at", "duration_seconds",
    "previous", "remaining", "plans",
)  # fmt: skip
_MOST_GUESSED, _MOST_NEW_PARTS = 300, 9
"""Of untagged notes, the newest; each takes a few milliseconds."""


@dataclass(frozen=True)
class Part:
    """A new checkpoint, of the source's notes that match `filter`; or exactly of `notes`, if they are given."""

    name: str
    filter: str = ""
    notes: Sequence[str] | None = None
    guessed: Sequence[str] = ()
    """In a proposal, those of `notes` that a suggested tag put there."""
    summary: str | None = None


@dataclass(frozen=True)
class Split:
    source: Checkpoint
    parts: list[Checkpoint]
    unassigned: list[str]
    """The ids of the notes left in no part."""


def split(space: Workspace, reference: str, parts: Sequence[Part]) -> Split:
    """The source stays. Parts may overlap, and inherit its time and git state."""
    names = [cleaning.clean(space, "checkpoint", {"name": part.name})["title"] for part in parts]
    if not names or len(set(map(fold, names))) < len(names):
        raise BadInput("Give at least one part, and each part a name of its own.")
    with space.action("checkpoint.split") as action:
        source = references.resolve(space, reference, "checkpoint")
        held = checkpoint_contents.held_notes(space.store, source)
        made = []
        assigned: set[str] = set()
        for name, part in zip(names, parts, strict=True):
            notes = _members(space, source, held, part)
            namesakes = records.where(space.store, "name", fold(name), without=vocabulary.HOLDS)
            if any(other.live and other.get("parent") == source.uid for other in namesakes):
                space.notices.add(f"It had been split into {quoted(name)} before; that name now means the new part.")
            assigned.update(note.uid for note in notes)
            own: Fields = {"title": name, "parent": source.uid, **checkpoints.content_fields(notes)}
            own |= cleaning.clean(space, "checkpoint", {"summary": part.summary})
            if part.filter and source.get("selection") is not None:
                own["selection"] = [*source.get("selection"), cleaning.stored_key(space, part.filter)]
            own = checkpoint_contents.with_note_set(action, {name: source.get(name) for name in _INHERITED} | own)
            made.append(create(action, "checkpoint", own).uid)
        unassigned = [note.handle for note in held if note.uid not in assigned]
        if unassigned:
            shown = ", ".join(unassigned[:10]) + (", …" if len(unassigned) > 10 else "")
            space.notices.add(f"{counted(len(unassigned), 'note')} went into no part: {shown}.")
    return Split(loading.load(space, Checkpoint, source.uid), loading.load_all(space, Checkpoint, made), unassigned)


def propose(space: Workspace, reference: str, *, suggested: bool = False) -> list[Part]:
    """One part for each tag that the notes had or have now, largest first. `notes` are uids.

    With `suggested`, untagged notes are placed by their suggested tags, and a part that has any has no filter.
    """
    held = checkpoint_contents.held_notes(space.store, checkpoints.find(space, reference))
    tagged: dict[str, dict[str, None]] = {}
    for note in held + records.where(space.store, "uid", *(note.uid for note in held)):
        for tag in note.members("tag"):
            tagged.setdefault(tag, {})[note.uid] = None
    placed = {uid for uids in tagged.values() for uid in uids}
    guessed = _guess(space, [note.uid for note in held if note.uid not in placed], set(tagged)) if suggested else {}
    parts = [Part(tag, filters.either("tag", [tag]), list(uids)) for tag, uids in tagged.items() if tag not in guessed]
    parts += [Part(tag, "", [*tagged.get(tag, ()), *uids], uids) for tag, uids in guessed.items()]
    return sorted(parts, key=lambda part: (-len(part.notes or ()), part.name))


def by_tag(space: Workspace, reference: str) -> list[Part]:
    if parts := propose(space, reference):
        return parts
    raise BadInput("None of its notes has a tag. Tag them first, or give each part a filter.")


def _guess(space: Workspace, untagged: list[str], existing: set[str]) -> dict[str, list[str]]:
    """A note joins an existing part if it can. The rest are grouped by what they share; a note alone is no part."""
    from contextui.core import summaries

    suggestions = summaries.of_all(space, loading.load_all(space, Note, untagged[:_MOST_GUESSED]))
    groups: dict[str, list[str]] = {}
    loose = {}
    for uid, summary in suggestions.items():
        tags = list(map(fold, summary.tags))
        if known := next((tag for tag in tags if tag in existing), None):
            groups.setdefault(known, []).append(uid)
        else:
            loose[uid] = tags
    for _ in range(_MOST_NEW_PARTS):
        commonest = Counter(tag for tags in loose.values() for tag in tags).most_common(1)
        if not commonest or commonest[0][1] < 2:
            break
        tag = commonest[0][0]
        groups[tag] = [uid for uid, tags in loose.items() if tag in tags]
        loose = {uid: tags for uid, tags in loose.items() if tag not in tags}
    return groups


def _members(space: Workspace, source: StoredRecord, held: list[StoredRecord], part: Part) -> list[StoredRecord]:
    if part.notes is not None:
        known = {alias.lower(): note for note in held for alias in (note.uid, note.handle)}
        picked = [known.get(ref.lower()) or known.get(_uid(space, ref)) for ref in part.notes]
        if None in picked:
            raise BadInput(f"{quoted(source.get('title'))} does not hold {quoted(part.notes[picked.index(None)])}.")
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

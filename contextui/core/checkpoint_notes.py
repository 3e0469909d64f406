"""Comparing, restoring and splitting a checkpoint's frozen notes: its notes as they were when it was created."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from contextui.core import (
    checkpoint_storage,
    checkpoints,
    cleaning,
    constraints,
    deletion,
    filters,
    loading,
    references,
    resumption,
    scopes,
)
from contextui.core.differences import FieldChange, RecordChange, difference
from contextui.core.note_keys import KEYLESS
from contextui.core.references import mention
from contextui.core.workspace import Workspace, create
from contextui.errors import BadInput
from contextui.model import comments
from contextui.model.filters import Query, either, parse
from contextui.model.items import Checkpoint, Note
from contextui.model.records import Fields, StoredCheckpoint, StoredNote, StoredRecord, merged
from contextui.model.vocabulary import HOLDS
from contextui.store import checkpoint_queries, records
from contextui.store.journal import Transaction
from contextui.text import counted, fold, quoted


def diff(space: Workspace, reference: str, other: str | None = None) -> list[RecordChange]:
    """Return how the notes changed from one checkpoint to another, or to the present.

    The present means the same notes as they are now, and any newer notes that match the checkpoint's filter.
    """
    checkpoint = checkpoints.find(space, reference)
    before = {note.uid: note.fields for note in checkpoint_storage.held_notes(space.store, checkpoint)}
    later: Sequence[StoredRecord]
    if other is None:
        later = [*records.where(space.store, "uid", *before), *_newer_notes(space, checkpoint)]
    else:
        later = checkpoint_storage.held_notes(space.store, checkpoints.find(space, other))
    after = {note.uid: note.fields for note in later}
    changes = (difference(space, before.get(uid, {}), after.get(uid, {})) for uid in before | after)
    return [change for change in changes if change.fields]


def _matching_notes(space: Workspace, held: Sequence[StoredNote], filter: str) -> list[StoredNote]:
    """Return the frozen notes whose current versions match a filter.

    A `tag:` or `kind:` term also matches the tags and kind that the note had in the checkpoint.
    """
    chosen, wanted = list(held), filters.bind(space, filter)
    for term in wanted.query.terms:
        matches = checkpoint_queries.matching_term(wanted, term._replace(negated=False), (one.uid for one in chosen))
        values = {fold(value) for value in term.values}
        if term.field == "tag":
            matches |= {note.uid for note in chosen if not values.isdisjoint(note.tags)}
        elif term.field == "kind":
            matches |= {note.uid for note in chosen if note.kind in values}
        chosen = [note for note in chosen if (note.uid in matches) != term.negated]
    return chosen


def _newer_notes(space: Workspace, checkpoint: StoredCheckpoint, narrowed_by: str = "") -> list[StoredNote]:
    """Return the notes that were created after a checkpoint and match the filter that selected its notes.

    The result is empty if the checkpoint's notes were only named one by one.

    Hidden notes count too, since a superseded note would become current if only its successor were deleted.
    """
    if checkpoint.selection is None:
        return []
    terms = tuple(term for text in (*checkpoint.selection, narrowed_by) for term in parse(text).terms)
    uids = checkpoint_queries.notes_created_after(filters.bind(space, Query(terms)), checkpoint.created_at)
    held = checkpoint_storage.held_versions(space.store, checkpoint, uids)
    return StoredNote.among(records.where(space.store, "uid", *(uid for uid in uids if uid not in held)))


# Restoring

_NOT_RESTORED = ("updated_at", "touched_at", "superseded_by", "deleted_at", "gone")
_STAMPS = ("actor", "session", "branch", "commit")
"""Fields that are restored, but whose difference alone is no reason to restore a note."""


@dataclass(frozen=True)
class Restoration:
    """The changes that a restore made or, in a dry run, would make."""

    checkpoint: Checkpoint
    changes: list[RecordChange]
    skipped: list[RecordChange]
    """The changes that were not made, because those notes were last changed on another git branch."""
    unchanged: int
    warnings: list[str]
    dry_run: bool


class _Step(NamedTuple):
    """The change that a restore makes to one note."""

    note: StoredNote
    change: Fields | None
    """The fields to set, or None to delete the note."""
    shown: RecordChange


def restore(
    space: Workspace,
    reference: str,
    *,
    tags: Sequence[str] = (),
    kinds: Sequence[str] = (),
    filter: str = "",
    exact: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Restoration:
    """Restore a checkpoint's notes, or the selected ones among them.

    `exact` also deletes newer notes that match the filter that the checkpoint was created with. `force` also restores
    notes that were last changed on another git branch.
    """
    selection = checkpoints.selection_filter(space, tags=tags, kinds=kinds, filter=filter)
    if dry_run:
        return _plan(space, reference, selection, exact=exact, force=force, dry_run=True)[0]
    with space.action("checkpoint.restore") as action:
        restoration, steps = _plan(space, reference, selection, exact=exact, force=force, dry_run=False)
        action.update_all({step.note.uid: step.change for step in steps if step.change})
        deletion.soft_delete(space, action, [step.note.uid for step in steps if step.change is None])
        for note in action.changed:
            if note.live:
                action.update(note.uid, {"superseded_by": deletion.nearest_live(space, note, "superseded_by")})
        constraints.check(space.store, *action.changed)
    return restoration


def _plan(
    space: Workspace, reference: str, selection: str, *, exact: bool, force: bool, dry_run: bool
) -> tuple[Restoration, list[_Step]]:
    """Work out a restore without changing anything, and return its result and the steps that carry it out."""
    checkpoint = checkpoints.resolve(space, reference, fragment=dry_run)
    chosen = _matching_notes(space, checkpoint_storage.held_notes(space.store, checkpoint), selection)
    steps = _restoring_steps(space, chosen)
    unchanged = len(chosen) - len(steps)
    if exact:
        newer = _newer_notes(space, checkpoint, selection)
        steps += [_Step(note, None, difference(space, note.fields, {})) for note in newer]
    elsewhere = {} if force else _changed_elsewhere(space, steps)
    skipped = [step.shown for step in steps if step.note.uid in elsewhere]
    steps = [step for step in steps if step.note.uid not in elsewhere]
    warnings = resumption.change_warnings(space, checkpoint)
    if selection and not chosen:
        warnings.append(f"None of its notes matches {quoted(selection)}.")
    if skipped:
        branches = ", ".join(sorted(set(elsewhere.values())))
        warnings.append(f"Skipped {counted(len(skipped), 'note')} last changed on {branches}; force takes them too.")
    steps += _side_effects(space, steps, chosen, warnings)
    item = loading.load(space, Checkpoint, checkpoint.uid)
    return Restoration(item, [step.shown for step in steps], skipped, unchanged, warnings, dry_run), steps


def _restoring_steps(space: Workspace, chosen: list[StoredNote]) -> list[_Step]:
    """Return a step for each frozen note that has since been changed or deleted, or has expired."""
    now = StoredNote.among(records.where(space.store, "uid", *(note.uid for note in chosen)))
    present = {note.uid: note for note in now}
    expired = {note.uid for note in loading.describe(space, Note, now) if note.expired}
    moment = space.now()
    steps: list[_Step] = []
    for then in _in_present_scopes(space, chosen):
        note = present[then.uid]
        names = {name for name in (*then.fields, *note.fields) if not name.startswith(comments.PREFIX)}
        wanted = {name: then.fields.get(name) for name in names if name not in _NOT_RESTORED}
        if note.superseded_by and not note.key:  # Its key has passed to its successor.
            wanted |= KEYLESS
        differs = any(note.fields.get(name) != value for name, value in wanted.items() if name not in _STAMPS)
        if differs or not note.live or note.uid in expired:
            step = _step(space, note, wanted | {"deleted_at": None, "gone": None, "touched_at": moment - len(steps)})
            if note.uid in expired and note.live:
                step.shown.fields.append(FieldChange("lifetime", "expired", "restarted"))
            steps.append(step)
    return steps


def _step(space: Workspace, note: StoredNote, change: Fields) -> _Step:
    return _Step(note, change, difference(space, note.fields, merged(note.fields, change)))


def _in_present_scopes(space: Workspace, chosen: list[StoredNote]) -> Iterator[StoredNote]:
    """Yield the frozen notes in the scopes that they would be restored to.

    Session notes move to the caller's session. If two notes then have the same key, the newer one keeps it.
    """
    session = space.session()
    owners, taken = scopes.owners(space, chosen), set()
    for note in chosen:
        owner = owners.get(note.scope) if note.scope else None
        # A note whose context branch has been merged since belongs to the project.
        change: Fields = {} if owner else {"scope": None, "based_on": None}
        if session and owner and owner.record == "session":
            change = {"scope": session.uid, "session": session.uid}
        if note.key:
            slot = (fold(note.key), change.get("scope", note.scope), note.namespace)
            if slot in taken:
                change |= KEYLESS
            taken.add(slot)
        yield note.changed(change)


def _changed_elsewhere(space: Workspace, steps: list[_Step]) -> dict[str, str]:
    """Map the uid of each note that the restore must skip to the git branch that is the reason.

    A note is skipped if it, or the note that now has its key, was last changed on another git branch.
    """
    rivals = _key_rivals(space, steps)
    heads = {note.uid: note.heads.split()[-1] for note in (*(step.note for step in steps), *rivals.values())}
    branches = checkpoint_queries.operation_branches(space.store, heads.values())
    held = {
        uid: branch
        for uid, head in heads.items()
        if (branch := branches[head]) is not None and branch != space.location.branch
    }
    while more := {uid: held[rival.uid] for uid, rival in rivals.items() if rival.uid in held and uid not in held}:
        held |= more
    return {step.note.uid: held[step.note.uid] for step in steps if step.note.uid in held}


def _key_rivals(space: Workspace, steps: list[_Step]) -> dict[str, StoredRecord]:
    """Map each note that is to be restored to the note that has taken its key since, if any has."""
    restored = (s.note.changed(s.change) for s in steps if s.change)
    return {note.uid: rival for note in restored if (rival := constraints.key_rival(space.store, note))}


def _side_effects(space: Workspace, steps: list[_Step], chosen: list[StoredNote], warnings: list[str]) -> list[_Step]:
    """Return the steps for other notes that the restore affects, and add a warning for each note that loses its key.

    An undeleted note again supersedes the notes that it superseded before, and a restored note takes its key back.
    """
    touched = {step.note.uid for step in steps}
    detached = deletion.pointers_to_restore(space, [step.note for step in steps if not step.note.live])
    changes = {uid: detached[uid] for uid in detached.keys() - {note.uid for note in chosen}}
    for rival in _key_rivals(space, steps).values():
        if rival.uid not in touched:
            warnings.append(f"The newer note {mention(rival)} stays, but gives its key back.")
            changes.setdefault(rival.uid, {}).update(KEYLESS)
    others = StoredNote.among(records.where(space.store, "uid", *changes.keys() - touched))
    return [_step(space, note, changes[note.uid]) for note in others]


# Splitting

_ORIGIN = ("branch", "commit", "session", "created_at", "touched_at")
_INHERITED = (*_ORIGIN, "status", "git", "duration_seconds", "previous", "remaining", "plans")
"""The fields that each part copies from the checkpoint that is split."""
_MAX_LISTED = 10
"""How many of the notes that went into no part are named in the notice."""
_MAX_NEW_PARTS = 9
"""The most parts that `propose` adds for suggested tags that no note has yet."""
_MAX_GUESSED = 300
"""How many untagged notes get suggested tags in a proposal. Each takes a few milliseconds."""


@dataclass(frozen=True)
class Part:
    """One checkpoint to create in a split. It gets `notes` if they are given, else the notes that match `filter`."""

    name: str
    filter: str = ""
    notes: Sequence[str] | None = None
    guessed: Sequence[str] = ()
    """In a result of `propose`, the uids in `notes` that are there only because of a suggested tag."""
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
        held = checkpoint_storage.held_notes(space.store, source)
        made = []
        assigned: set[str] = set()
        for name, part in zip(names, parts, strict=True):
            notes = _part_notes(space, source, held, part)
            assigned.update(note.uid for note in notes)
            made.append(_create_part(space, action, source, name, part, notes))
        unassigned = [note.handle for note in held if note.uid not in assigned]
        if unassigned:
            shown = ", ".join(unassigned[:_MAX_LISTED]) + (", …" if len(unassigned) > _MAX_LISTED else "")
            space.notices.add(f"{counted(len(unassigned), 'note')} went into no part: {shown}.")
    return Split(loading.load(space, Checkpoint, source.uid), loading.load_all(space, Checkpoint, made), unassigned)


def propose(space: Workspace, reference: str, *, suggested: bool = False) -> list[Part]:
    """Propose one part for each tag that the notes had or have now, largest first, with its notes as uids.

    With `suggested`, untagged notes are placed by their suggested tags. A part that gains any of them has no filter.
    """
    held = checkpoint_storage.held_notes(space.store, checkpoints.find(space, reference))
    tagged: dict[str, dict[str, None]] = {}
    for note in (*held, *records.where(space.store, "uid", *(note.uid for note in held))):
        for tag in note.tags:
            tagged.setdefault(tag, {})[note.uid] = None
    placed = {uid for uids in tagged.values() for uid in uids}
    untagged = [note.uid for note in held if note.uid not in placed]
    guessed = _group_by_suggested_tags(space, untagged, set(tagged)) if suggested else {}
    parts = [Part(tag, either("tag", [tag]), list(uids)) for tag, uids in tagged.items() if tag not in guessed]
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
    return create(action, "checkpoint", checkpoint_storage.with_note_set(action, fields)).uid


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


def _part_notes(space: Workspace, source: StoredCheckpoint, held: list[StoredNote], part: Part) -> list[StoredNote]:
    """Return the frozen notes that go into a part."""
    if part.notes is not None:
        known = {alias.lower(): note for note in held for alias in (note.uid, note.handle)}
        picked = [known.get(ref.lower()) or known.get(_uid(space, ref)) for ref in part.notes]
        if None in picked:
            raise BadInput(f"{quoted(source.name)} does not hold {quoted(part.notes[picked.index(None)])}.")
        notes = [note for note in picked if note]
    elif part.filter.strip():
        notes = _matching_notes(space, held, part.filter)
    else:
        raise BadInput(f"The part {quoted(part.name)} selects nothing. Give it a filter, such as tag:auth.")
    if not notes:
        raise BadInput(f"The part {quoted(part.name)} would be empty. Change what it selects, or leave it out.")
    return notes


def _uid(space: Workspace, reference: str) -> str:
    return references.resolve(space, reference, "note", deleted=True).uid

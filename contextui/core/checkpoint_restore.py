"""Restoring a checkpoint's notes to the state in which they were frozen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from contextui.core import (
    checkpoint_contents,
    checkpoint_resume,
    checkpoints,
    deletion,
    integrity,
    loading,
    scopes,
)
from contextui.core.differences import FieldChange, RecordChange, difference
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.model.items import Checkpoint, Note
from contextui.model.records import Fields, StoredNote, StoredRecord, merged
from contextui.store import checkpoint_queries, records
from contextui.text import counted, fold, quoted

_NOT_RESTORED = ("updated_at", "touched_at", "superseded_by", "deleted_at", "gone")
_STAMPS = ("actor", "session", "branch", "commit")
_KEYLESS: Fields = {"key": None, "namespace": None}


@dataclass(frozen=True)
class Restoration:
    """What a restore changed or, in a dry run, would change."""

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

    `exact` also deletes the newer notes that the checkpoint's selection covers. `force` also restores notes that were
    last changed on another git branch.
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
        integrity.check(space.store, *action.changed)
    return restoration


def _plan(
    space: Workspace, reference: str, selection: str, *, exact: bool, force: bool, dry_run: bool
) -> tuple[Restoration, list[_Step]]:
    """Work out a restore without changing anything, and return its result and the steps that carry it out."""
    checkpoint = checkpoints.resolve(space, reference, fragment=dry_run)
    chosen = checkpoints.matching_notes(space, checkpoint_contents.held_notes(space.store, checkpoint), selection)
    steps = _restoring_steps(space, chosen)
    unchanged = len(chosen) - len(steps)
    if exact:
        newer = checkpoints.newer_notes(space, checkpoint, selection)
        steps += [_Step(note, None, difference(space, note.fields, {})) for note in newer]
    elsewhere = {} if force else _changed_elsewhere(space, steps)
    skipped = [step.shown for step in steps if step.note.uid in elsewhere]
    steps = [step for step in steps if step.note.uid not in elsewhere]
    warnings = checkpoint_resume.warnings(space, checkpoint)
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
        wanted = {name: then.fields.get(name) for name in {*then.fields, *note.fields} if name not in _NOT_RESTORED}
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
                change |= _KEYLESS
            taken.add(slot)
        yield note.changed(change)


def _changed_elsewhere(space: Workspace, steps: list[_Step]) -> dict[str, str]:
    """Return the notes to skip, each with the other git branch that last changed it or its key's holder."""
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
    return {note.uid: rival for note in restored if (rival := integrity.key_rival(space.store, note))}


def _side_effects(space: Workspace, steps: list[_Step], chosen: list[StoredNote], warnings: list[str]) -> list[_Step]:
    """Return the steps that other notes need, and add a warning for each that loses its key.

    An undeleted note supersedes again what it superseded before, and a restored note takes its key back.
    """
    touched = {step.note.uid for step in steps}
    detached = deletion.pointers_to_restore(space, [step.note for step in steps if not step.note.live])
    changes = {uid: detached[uid] for uid in detached.keys() - {note.uid for note in chosen}}
    for rival in _key_rivals(space, steps).values():
        if rival.uid not in touched:
            warnings.append(f"The newer note {mention(rival)} stays, but gives its key back.")
            changes.setdefault(rival.uid, {}).update(_KEYLESS)
    others = StoredNote.among(records.where(space.store, "uid", *changes.keys() - touched))
    return [_step(space, note, changes[note.uid]) for note in others]

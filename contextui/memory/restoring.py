"""Restoring a checkpoint's notes to their frozen state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from contextui.memory import checkpoints, deletion, frozen, integrity, loading, references, resuming
from contextui.memory.differences import FieldChange, RecordChange, difference
from contextui.memory.items import Checkpoint, Note
from contextui.memory.references import mention
from contextui.memory.workspace import Workspace
from contextui.store import records
from contextui.store.models import Operation
from contextui.store.records import Fields, State
from contextui.text import counted, quoted

_NOT_RESTORED = ("updated_at", "touched_at", "superseded_by", "deleted_at", "gone")
_STAMPS = ("actor", "session", "branch", "commit")


@dataclass(frozen=True)
class Restoration:
    """What a restore did, or in a dry run would do."""

    checkpoint: Checkpoint
    changes: list[RecordChange]
    skipped: list[RecordChange]
    """Changes not made, since those notes were last changed on another git branch."""
    unchanged: int
    warnings: list[str]
    dry_run: bool


class _Step(NamedTuple):
    note: State
    change: Fields | None
    """None deletes the note."""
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
    """Set the chosen notes back. `exact` also deletes newer ones; `force` also takes other branches'."""
    selection = checkpoints.selection_text(space, tags=tags, kinds=kinds, filter=filter)
    if dry_run:
        return _plan(space, reference, selection, exact=exact, force=force, dry_run=True)[0]
    with space.action("checkpoint.restore") as action:
        restoration, steps = _plan(space, reference, selection, exact=exact, force=force, dry_run=False)
        for step in steps:
            action.update(step.note.uid, step.change or {})
        deletion.bury(space, action, [step.note.uid for step in steps if step.change is None])
        for note in action.changed:
            if note.live:
                successor = deletion.nearest_live(space, note, "superseded_by")
                integrity.check(space.store, action.update(note.uid, {"superseded_by": successor}))
    return restoration


def _plan(
    space: Workspace, reference: str, selection: str, *, exact: bool, force: bool, dry_run: bool
) -> tuple[Restoration, list[_Step]]:
    checkpoint = references.resolve(space, reference, "checkpoint", fragment=dry_run)
    chosen = checkpoints.select(space, frozen.held_notes(space.store, checkpoint), selection)
    steps = _setting_back(space, chosen)
    unchanged = len(chosen) - len(steps)
    if exact:
        newer = checkpoints.newer_notes(space, checkpoint, selection)
        steps += [_Step(note, None, difference(space, note.fields, {})) for note in newer]
    elsewhere = {} if force else _changed_elsewhere(space, [step.note for step in steps])
    skipped = [step.shown for step in steps if step.note.uid in elsewhere]
    steps = [step for step in steps if step.note.uid not in elsewhere]
    warnings = resuming.warnings(space, checkpoint)
    if selection and not chosen:
        warnings.append(f"None of its notes matches {quoted(selection)}.")
    if skipped:
        branches = ", ".join(sorted(set(elsewhere.values())))
        warnings.append(f"Skipped {counted(len(skipped), 'note')} last changed on {branches}; force takes them too.")
    for step in _freeing_keys(space, steps):
        warnings.append(f"The newer note {mention(step.note)} stays, but gives its key back.")
        steps.append(step)
    item = loading.load(space, Checkpoint, checkpoint.uid)
    return Restoration(item, [step.shown for step in steps], skipped, unchanged, warnings, dry_run), steps


def _setting_back(space: Workspace, chosen: list[State]) -> list[_Step]:
    now = records.where(space.store, "uid", *(note.uid for note in chosen))
    present = {note.uid: note for note in now}
    expired = {note.uid for note in loading.describe(space, Note, now) if note.expired}
    session = space.session()
    moment = space.now()
    steps: list[_Step] = []
    for then in chosen:
        note = present[then.uid]
        wanted = {name: then.get(name) for name in {*then.fields, *note.fields} if name not in _NOT_RESTORED}
        if then.get("scope") and session:
            wanted |= {"scope": session.uid, "session": session.uid}
        differs = any(note.get(name) != value for name, value in wanted.items() if name not in _STAMPS)
        if differs or not note.live or note.uid in expired:
            change = wanted | {"deleted_at": None, "gone": None, "touched_at": moment - len(steps)}
            shown = difference(space, note.fields, records.merged(note.fields, change))
            if note.uid in expired and note.live:
                shown.fields.append(FieldChange("lifetime", "expired", "restarted"))
            steps.append(_Step(note, change, shown))
    return steps


def _changed_elsewhere(space: Workspace, notes: list[State]) -> dict[str, str]:
    """The other git branch that each note was last changed on, if it was."""
    heads = {note.uid: note.heads.split()[-1] for note in notes}
    query = Operation.select(Operation.uid, Operation.branch).where(Operation.uid.in_(records.each(heads.values())))
    branches: dict[str, str] = dict(space.store.run(query))
    return {uid: branches[head] for uid, head in heads.items() if branches[head] not in (None, space.location.branch)}


def _freeing_keys(space: Workspace, steps: list[_Step]) -> list[_Step]:
    """Steps for the notes that have taken a restored note's key since."""
    touched = {step.note.uid for step in steps}
    restored = (s.note._replace(fields=records.merged(s.note.fields, s.change)) for s in steps if s.change)
    rivals = {rival.uid: rival for note in restored if (rival := integrity.key_rival(space.store, note))}
    keyless: Fields = {"key": None, "namespace": None}
    return [
        _Step(rival, keyless, difference(space, rival.fields, records.merged(rival.fields, keyless)))
        for uid, rival in rivals.items()
        if uid not in touched
    ]

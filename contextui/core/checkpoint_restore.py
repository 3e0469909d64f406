"""Restoring a checkpoint's notes to their frozen state."""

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
    references,
    scopes,
)
from contextui.core.differences import FieldChange, RecordChange, difference
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.model.items import Checkpoint, Note
from contextui.model.records import Fields, StoredRecord, merged
from contextui.store import models, records
from contextui.store.models import Operation
from contextui.text import counted, fold, quoted

_NOT_RESTORED = ("updated_at", "touched_at", "superseded_by", "deleted_at", "gone")
_STAMPS = ("actor", "session", "branch", "commit")
_KEYLESS: Fields = {"key": None, "namespace": None}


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
    note: StoredRecord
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
    checkpoint = references.resolve(space, reference, "checkpoint", fragment=dry_run)
    chosen = checkpoints.matching_notes(space, checkpoint_contents.held_notes(space.store, checkpoint), selection)
    steps = _setting_back(space, chosen)
    unchanged = len(chosen) - len(steps)
    if exact:
        newer = checkpoints.newer_notes(space, checkpoint, selection)
        steps += [_Step(note, None, difference(space, note.fields, {})) for note in newer]
    elsewhere = {} if force else _held_back(space, steps)
    skipped = [step.shown for step in steps if step.note.uid in elsewhere]
    steps = [step for step in steps if step.note.uid not in elsewhere]
    warnings = checkpoint_resume.warnings(space, checkpoint)
    if selection and not chosen:
        warnings.append(f"None of its notes matches {quoted(selection)}.")
    if skipped:
        branches = ", ".join(sorted(set(elsewhere.values())))
        warnings.append(f"Skipped {counted(len(skipped), 'note')} last changed on {branches}; force takes them too.")
    touched = {step.note.uid for step in steps}
    asides = _superseding_again(space, steps, chosen)
    for rival in _key_rivals(space, steps).values():
        if rival.uid not in touched:
            warnings.append(f"The newer note {mention(rival)} stays, but gives its key back.")
            asides.setdefault(rival.uid, {}).update(_KEYLESS)
    for note in records.where(space.store, "uid", *asides.keys() - touched):
        steps.append(_step(space, note, asides[note.uid]))
    item = loading.load(space, Checkpoint, checkpoint.uid)
    return Restoration(item, [step.shown for step in steps], skipped, unchanged, warnings, dry_run), steps


def _setting_back(space: Workspace, chosen: list[StoredRecord]) -> list[_Step]:
    now = records.where(space.store, "uid", *(note.uid for note in chosen))
    present = {note.uid: note for note in now}
    expired = {note.uid for note in loading.describe(space, Note, now) if note.expired}
    moment = space.now()
    steps: list[_Step] = []
    for then in _rehomed(space, chosen):
        note = present[then.uid]
        wanted = {name: then.get(name) for name in {*then.fields, *note.fields} if name not in _NOT_RESTORED}
        differs = any(note.get(name) != value for name, value in wanted.items() if name not in _STAMPS)
        if differs or not note.live or note.uid in expired:
            step = _step(space, note, wanted | {"deleted_at": None, "gone": None, "touched_at": moment - len(steps)})
            if note.uid in expired and note.live:
                step.shown.fields.append(FieldChange("lifetime", "expired", "restarted"))
            steps.append(step)
    return steps


def _step(space: Workspace, note: StoredRecord, change: Fields) -> _Step:
    return _Step(note, change, difference(space, note.fields, merged(note.fields, change)))


def _rehomed(space: Workspace, chosen: list[StoredRecord]) -> Iterator[StoredRecord]:
    """Frozen notes, with session notes put in the caller's session. Of two that then share a key, the newer has it."""
    session = space.session()
    owners, taken = scopes.owners(space, chosen), set()
    for note in chosen:
        owner = owners.get(note.get("scope"))
        change: Fields = {} if owner else {"scope": None, "based_on": None}  # Its context branch may be merged by now.
        if session and owner and owner.record == "session":
            change = {"scope": session.uid, "session": session.uid}
        if note.get("key"):
            place = (fold(note.get("key")), change.get("scope", note.get("scope")), note.get("namespace"))
            if place in taken:
                change |= _KEYLESS
            taken.add(place)
        yield note.changed(change)


def _held_back(space: Workspace, steps: list[_Step]) -> dict[str, str]:
    """The notes to skip, each with the other git branch that last changed it or the note that has its key."""
    rivals = _key_rivals(space, steps)
    heads = {note.uid: note.heads.split()[-1] for note in (*(step.note for step in steps), *rivals.values())}
    query = Operation.select(Operation.uid, Operation.branch).where(Operation.uid.in_(models.each(heads.values())))
    branches: dict[str, str] = dict(space.store.run(query))
    held = {uid: branches[head] for uid, head in heads.items() if branches[head] not in (None, space.location.branch)}
    while more := {uid: held[rival.uid] for uid, rival in rivals.items() if rival.uid in held and uid not in held}:
        held |= more
    return {step.note.uid: held[step.note.uid] for step in steps if step.note.uid in held}


def _key_rivals(space: Workspace, steps: list[_Step]) -> dict[str, StoredRecord]:
    """For each note to restore, the one that has taken its key since, if any has."""
    restored = (s.note.changed(s.change) for s in steps if s.change)
    return {note.uid: rival for note in restored if (rival := integrity.key_rival(space.store, note))}


def _superseding_again(space: Workspace, steps: list[_Step], chosen: list[StoredRecord]) -> dict[str, Fields]:
    """A revived note replaces again what it replaced before, or both would pass for current."""
    changes = deletion.pointers_to_restore(space, [step.note for step in steps if not step.note.live])
    return {uid: changes[uid] for uid in changes.keys() - {note.uid for note in chosen}}

"""The notes in imported checkpoints. Each is frozen as the import that first listed it there brought it."""

from collections.abc import Mapping, Sequence

from contextui.core import checkpoint_contents, checkpoints
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.records import Fields
from contextui.store import records
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.intake.steps import Step

_HOLDS = f"{vocabulary.HOLDS}:"


def leave_frozen(batch: Batch, steps: Sequence[Step]) -> None:
    """What a checkpoint holds already stays, whatever has become of those notes in the source."""
    notes = {step.uid for step in steps if step.source.record == "note"}
    for step in steps:
        if step.source.record != "checkpoint":
            continue
        for name in [name for name in step.wanted if name.startswith(_HOLDS)]:
            if name.removeprefix(_HOLDS) not in notes and name not in step.base:
                batch.skipped.add("a checkpoint's note that was deleted here", step.source)
                del step.wanted[name]
        step.wanted |= {name: value for name, value in step.base.items() if name.startswith((_HOLDS, "drafted_"))}


def choose_versions(changing: Sequence[Step], last_imported: Mapping[str, str]) -> None:
    written = {step.uid for step in changing}
    for step in changing:
        if any(name.startswith(_HOLDS) and value is True for name, value in step.change.items()):
            for name, version in step.wanted.items():
                if name.startswith(_HOLDS):
                    uid = name.removeprefix(_HOLDS)
                    newest = None if uid in written else last_imported.get(uid)
                    step.held[uid] = newest if version is True else version


def frozen_fields(space: Workspace, step: Step) -> Fields:
    """Once the notes are written."""
    earlier = {uid: version for uid, version in step.held.items() if version}
    present = records.where(space.store, "uid", *step.held.keys() - earlier.keys())
    versions = {_HOLDS + uid: version for uid, version in earlier.items()}
    held = checkpoints.content_fields(present + checkpoint_contents.records_at(space.store, space.project, earlier))
    held.pop("drafted_summary", None)  # It would pass for a description that the source never had.
    return versions | held

"""Keeping an import's successors and causes sound where they meet what has happened here."""

from collections.abc import Iterable, Sequence
from typing import Any

from contextui.core.workspace import Workspace
from contextui.store import records
from contextui.transfer.intake.chains import Chains
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.intake.steps import Step


def settle(space: Workspace, batch: Batch, steps: Sequence[Step]) -> None:
    """Drop those that lead to a deleted note, or round in a circle."""
    arriving = {step.uid for step in steps if step.is_new}
    for pointer in ("superseded_by", "caused_by"):
        asking = [step for step in steps if pointer in step.change]
        chains = stored_chains(space, pointer, [*arriving, *(step.uid for step in asking)])
        for step in asking:
            if not (target := step.change[pointer]):
                continue
            is_deleted = target not in arriving and _stored(space, target, "deleted_at")
            if is_deleted or not chains.join(step.uid, target):
                problem = "to a note that was deleted here" if is_deleted else "that would make a cycle"
                batch.skipped.add(f"link {problem}", step.source)
                del step.change[pointer]


def stored_chains(space: Workspace, pointer: str, loose: Iterable[str]) -> Chains[str]:
    return Chains(loose, lambda uid: _stored(space, uid, pointer))


def _stored(space: Workspace, uid: str, name: str) -> Any:
    return (state := records.get(space.store, uid)) and state.get(name)

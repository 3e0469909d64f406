"""Keeping an import's successors and causes sound where they meet what has happened here."""

from collections.abc import Sequence
from typing import Any

from contextui.exchange.incoming import Batch
from contextui.exchange.steps import Step
from contextui.memory.workspace import Workspace
from contextui.store import records


def settle(space: Workspace, batch: Batch, steps: Sequence[Step]) -> None:
    """Drop those that lead to a deleted note, or round in a circle."""
    arriving = {step.uid for step in steps if step.is_new}
    for pointer in ("superseded_by", "caused_by"):
        asking = [step for step in steps if pointer in step.change]
        onward: dict[str, str | None] = dict.fromkeys([*arriving, *(step.uid for step in asking)])
        for step in asking:
            uid = target = step.change[pointer]
            while uid and uid != step.uid:
                uid = onward[uid] if uid in onward else _stored(space, uid, pointer)
            is_deleted = target and target not in arriving and _stored(space, target, "deleted_at")
            if uid or is_deleted:
                batch.skipped.add(
                    "link that would make a cycle" if uid else "link to a note that was deleted here", step.source
                )
                del step.change[pointer]
            else:
                onward[step.uid] = target


def _stored(space: Workspace, uid: str, name: str) -> Any:
    return (state := records.get(space.store, uid)) and state.get(name)

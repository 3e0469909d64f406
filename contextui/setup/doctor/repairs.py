"""Rebuilding and recovering the store, and saying what came of it."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from contextui.clock import local_time
from contextui.core.workspace import Workspace
from contextui.recall import models
from contextui.recall.vector_index import index_all
from contextui.store import health, recovery, vectors
from contextui.store.connection import damaged_error
from contextui.store.database import Store
from contextui.store.recovery import Progress, Recovery
from contextui.text import counted, quoted

_MOST_NAMED = 20


@dataclass(frozen=True)
class Rebuilt:
    records: int
    vectors: int | None
    """None if no model is at hand to make them."""


def rebuild(home: Path, progress: Progress | None = None, *, embed: bool = True) -> Rebuilt:
    """Everything that is derived from the journal. It never downloads a model. The app embeds in the background."""
    with closing(Store(home)) as store:
        if faults := health.integrity_faults(store):
            raise damaged_error(store.path, faults[0])
        try:
            count = health.rebuild(store)
        except ValueError as error:
            raise damaged_error(store.path, "a change cannot be read") from error
        vectors.discard_all(store)
        space = Workspace(store, home)
        model = models.chosen(space.settings)
        return Rebuilt(count, index_all(space, progress).total if embed and model and model.is_here else None)


def recover(home: Path, others: Sequence[str] = (), progress: Progress | None = None) -> Recovery:
    return recovery.recover(home, [Path(os.path.expanduser(path)) for path in others], progress)  # noqa: PTH111


def account_of_rebuild(done: Rebuilt) -> list[str]:
    embedded = "" if done.vectors is None else f", and the vectors of {done.vectors:,}"
    return [f"Rebuilt {counted(done.records, 'record')} and the word index from the journal{embedded}."]


def account_of_recovery(done: Recovery) -> list[str]:
    total = counted(done.from_backups + done.salvaged, "operation")
    lines = [f"Recovered {total}: {done.from_backups:,} from backups, and {done.salvaged:,} from the store itself."]
    if done.complete:
        lines.append("Nothing is known to be lost.")
    else:
        lines += [f"Lost at least {counted(done.lost, 'operation')}."] * bool(done.lost)
        newest = f"The newest that was recovered is of {local_time(done.newest_at)}" if done.newest_at else ""
        lines.append(f"{newest}; any later are not in the history." if newest else "Nothing could be read.")
    if done.restored:
        lines.append(f"Brought back {counted(done.restored, 'record')} as last shown, without the lost history.")
    if lost := done.lost_records:
        lines.append(f"Missing, or back at an earlier version: {counted(len(lost), 'record')}.")
        lines += [f"  {one.id} {quoted(one.title)}" for one in lost[:_MOST_NAMED]]
        lines += [f"  and {len(lost) - _MOST_NAMED:,} more."] * (len(lost) > _MOST_NAMED)
    if done.set_aside:
        lines.append(f"The old store is kept in {done.set_aside}.")
    return lines

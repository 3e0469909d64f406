"""Importing another tool's data: read it, clean it, work out what is new, and write that as one action."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from contextui.exchange import beads, cleaning, planning, writing
from contextui.exchange.incoming import Batch
from contextui.exchange.reading import Source
from contextui.exchange.report import Finding, Progress, Report, tracked
from contextui.memory.workspace import Workspace
from contextui.vocabulary import choose

__all__ = ["FORMATS", "Finding", "Progress", "Report", "run"]

FORMATS: dict[str, Callable[[Source, Batch, Progress | None], None]] = {"beads": beads.read}
"""Each reader fills a batch from a source, and knows nothing of the store."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """An import makes many objects and no cycles. Searching them for some takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def run(
    space: Workspace, format: str, source: Source, *, dry_run: bool = False, progress: Progress | None = None
) -> Report:
    """Import all of a source or nothing. A dry run gives the same report and writes nothing."""
    batch = Batch(choose("format", format, FORMATS))
    FORMATS[batch.format](source, batch, progress)
    incoming = tracked(list(batch.records.values()), "Checking", progress)
    cleaned = [one for record in incoming if (one := cleaning.clean(space, batch, record))]
    if dry_run or not cleaned:
        plan = planning.plan(space, batch, cleaned)
    else:
        with space.action(planning.VERB) as action:
            plan = planning.plan(space, batch, cleaned)
            writing.write(space, action, plan, progress)
    return Report(
        format=batch.format,
        source=source.name,
        dry_run=dry_run,
        created=sum(step.is_new for step in plan.steps),
        updated=sum(not step.is_new for step in plan.steps),
        unchanged=plan.unchanged,
        skipped=batch.skipped.commonest_first(),
        mapped=batch.mapped.commonest_first(),
    )

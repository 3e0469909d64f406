"""Importing another tool's data: read it, clean it, work out what is new, and write that as one action."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.exchange import cleaning, planning, writing
from contextui.exchange.incoming import Batch
from contextui.exchange.reading import Source, open_source
from contextui.exchange.report import Finding, Progress, Report, tracked
from contextui.memory.checkpoint_files import FOLDER
from contextui.memory.workspace import Workspace
from contextui.vocabulary import choose

__all__ = ["FORMATS", "Finding", "Progress", "Report", "run", "usual_source"]


class Format(NamedTuple):
    reader: str
    """A module of this package, imported at its first use. Its `read(source, batch, progress)` fills the batch,
    and knows nothing of the store."""
    usual_path: str
    """Where a project keeps such data, from its root."""


FORMATS = {
    "beads": Format("beads", ".beads"),
    "checkpoints": Format("checkpoints.reader", FOLDER),
    "contextui": Format("journal_file", "contextui.jsonl"),
}


def usual_source(space: Workspace, format: str) -> Source:
    """The project's own data of that format."""
    usual = FORMATS[choose("format", format, FORMATS)].usual_path
    try:
        return open_source(str(space.root / usual))
    except BadInput:
        raise BadInput(f"There is no {usual} to read in {space.root}. Give the path of what to import.") from None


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
    if batch.format == "contextui":  # It brings operations, not records.
        from contextui.exchange import journal_file

        return journal_file.run(space, source, dry_run=dry_run, progress=progress)
    import_module(f"{__package__}.{FORMATS[batch.format].reader}").read(source, batch, progress)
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

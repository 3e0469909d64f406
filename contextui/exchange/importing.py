"""Importing another tool's data: read it, clean it, work out what is new, and write that as one action."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.exchange import cleaning, destinations, writing
from contextui.exchange.incoming import Batch
from contextui.exchange.reading import Source, open_source
from contextui.exchange.report import Finding, Progress, Report, tracked
from contextui.memory.checkpoint_files import FOLDER
from contextui.memory.workspace import Workspace
from contextui.text import quoted
from contextui.vocabulary import choose

__all__ = ["FORMATS", "Finding", "Progress", "Report", "run", "usual_source"]


class Format(NamedTuple):
    reader: str
    """A module of this package, imported at its first use. Its `read(source, batch, progress)` fills the batch,
    and knows nothing of the store. Its `discover(root, home)` lists the paths that hold such data."""
    usual_path: str
    """Where a project keeps such data, from its root; empty if it has no such place."""


FORMATS = {
    "beads": Format("beads", ".beads"),
    "checkpoints": Format("checkpoints.reader", FOLDER),
    "devmcp": Format("devmcp", "ai-context"),
    "mcp-memory": Format("mcp_memory", "memory.jsonl"),
    "markdown": Format("markdown_notes", ""),
    "savecontext": Format("savecontext", ""),
    "contextgit": Format("contextgit", ".contextgit"),
    "backlog": Format("backlog", "backlog"),
    "contextui": Format("journal_file", "contextui.jsonl"),
}


def _format(word: str) -> str:
    try:
        return choose("format", word, FORMATS)
    except BadInput:
        if re.fullmatch(r"basic[-_ ]?memory", word.strip(), re.IGNORECASE):
            raise BadInput("Basic Memory's notes are Markdown files. Use: contextui import markdown PATH") from None
        if re.search(r"[./\\]", word) or os.path.exists(word):  # noqa: PTH110 (unlike Path's, it never raises)
            raise BadInput(
                f"{quoted(word)} looks like a path, and the format comes first: contextui import FORMAT PATH. "
                f"FORMAT is one of: {', '.join(FORMATS)}."
            ) from None
        raise


def places(format: str, root: Path, home: Path) -> list[Path]:
    """Where there is data of that format for the project at `root`, of the user whose folder is `home`."""
    try:
        return list(import_module(f"{__package__}.{FORMATS[format].reader}").discover(root, home))
    except OSError:  # What cannot be looked at cannot be offered.
        return []


def usual_source(space: Workspace, format: str) -> Source:
    """The project's own data of that format, else the only data of it that is found."""
    usual = FORMATS[format := _format(format)].usual_path
    if usual and os.path.exists(space.root / usual):  # noqa: PTH110 (unlike Path's, it never raises)
        return open_source(str(space.root / usual))
    found = places(format, space.root, Path.home())
    if len(found) > 1:
        raise BadInput(f"There is {format} data in several places. Give one of: {', '.join(map(str, found))}")
    if not found:
        if format == "savecontext":  # Its one database may know this project by another folder.
            from contextui.exchange import savecontext

            if explanation := savecontext.explain_absence(space.root, Path.home()):
                raise BadInput(explanation)
        what = usual or f"{format} data"
        raise BadInput(f"There is no {what} to read in {space.root}. Give the path of what to import.")
    return open_source(str(found[0]))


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
    batch = Batch(_format(format))
    if batch.format == "contextui":  # It brings operations, not records.
        from contextui.exchange import journal_file

        return journal_file.run(space, source, dry_run=dry_run, progress=progress)
    if batch.format == "devmcp":  # It may bring edits to our own notes.
        from contextui.exchange.devmcp import merging

        return merging.run(space, source, dry_run=dry_run, progress=progress)
    if source.path and space.store.path.exists() and source.path.samefile(space.store.path):
        raise BadInput(f"{source.name} is contextui's own store. Name the other tool's data.")
    import_module(f"{__package__}.{FORMATS[batch.format].reader}").read(source, batch, progress)
    incoming = tracked(list(batch.records.values()), "Checking", progress)
    cleaned = [one for record in incoming if (one := cleaning.clean(space, batch, record))]
    places = destinations.choose(space, batch, cleaned)
    if dry_run or not cleaned:
        plans = destinations.plans(batch, places)
    else:
        with destinations.actions(places) as actions:
            plans = destinations.plans(batch, places)
            for place, action, plan in zip(places, actions, plans, strict=True):
                destinations.describe(place, action, plan)
                writing.write(place.space, action, plan, progress)
    destinations.announce(space, batch, places)
    steps = [step for plan in plans for step in plan.steps]
    return Report(
        format=batch.format,
        source=source.name,
        dry_run=dry_run,
        created=sum(step.is_new for step in steps),
        updated=sum(not step.is_new for step in steps),
        unchanged=sum(plan.unchanged for plan in plans),
        skipped=batch.skipped.commonest_first(),
        mapped=batch.mapped.commonest_first(),
    )

"""Importing another tool's data: read it, clean it, work out what is new, and write that as one action."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from contextui.core.checkpoint_files import FOLDER
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, ContextuiError
from contextui.model.records import Fields
from contextui.model.vocabulary import Progress, choose
from contextui.text import quoted
from contextui.transfer.pipeline import changes, conversion, destinations, origins
from contextui.transfer.pipeline.batch import Batch
from contextui.transfer.report import Finding, Report, tracked
from contextui.transfer.sources import Source, open_source

__all__ = ["FORMATS", "Finding", "Progress", "Report", "run", "usual_source"]


class Format(NamedTuple):
    reader: str
    """A module of `formats`, imported at its first use. Its `read(source, batch, progress)` fills the batch,
    and knows nothing of the store. Its `discover(root, home)` lists the paths that hold such data."""
    usual_path: str
    """Where a project keeps such data, from its root; empty if it has no such place."""
    runner: str = ""
    """For a format that brings more than records, the module of `formats` whose `run` does the whole import."""


FORMATS = {
    "beads": Format("beads", ".beads"),
    "checkpoints": Format("checkpoints", FOLDER),
    "devmcp": Format("devmcp", "ai-context", runner="devmcp"),
    "mcp-memory": Format("mcp_memory", "memory.jsonl"),
    "markdown": Format("markdown_notes", ""),
    "savecontext": Format("savecontext", ""),
    "contextgit": Format("contextgit", ".contextgit"),
    "backlog": Format("backlog", "backlog"),
    "contextui": Format("journal_file", "contextui.jsonl", runner="journal_file"),
}


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.formats.{name}")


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


def _discover(format: str, root: Path, home: Path) -> list[Path]:
    """Where there is data of that format for the project at `root`, of the user whose folder is `home`."""
    try:
        return list(_module(FORMATS[format].reader).discover(root, home))
    except OSError:  # What cannot be looked at cannot be offered.
        return []


def _explain_absence(format: str, root: Path) -> str | None:
    """For a tool with one store for all projects, which may know this one by another folder: what that holds."""
    explain = getattr(_module(FORMATS[format].reader), "explain_absence", None)
    return explain(root, Path.home()) if explain else None


def usual_source(space: Workspace, format: str) -> Source:
    """The project's own data of that format, else the only data of it that is found."""
    usual = FORMATS[format := _format(format)].usual_path
    if usual and os.path.exists(space.root / usual):  # noqa: PTH110 (unlike Path's, it never raises)
        return open_source(str(space.root / usual))
    found = _discover(format, space.root, Path.home())
    if len(found) > 1:
        raise BadInput(f"There is {format} data in several places. Give one of: {', '.join(map(str, found))}")
    if not found:
        if explanation := _explain_absence(format, space.root):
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
    if runner := FORMATS[batch.format].runner:
        report: Report = _module(runner).run(space, source, dry_run=dry_run, progress=progress)
        return report
    if source.path and space.store.path.exists() and source.path.samefile(space.store.path):
        raise BadInput(f"{source.name} is contextui's own store. Name the other tool's data.")
    _module(FORMATS[batch.format].reader).read(source, batch, progress)
    origins.locate(space, batch)
    incoming = tracked(list(batch.records.values()), "Checking", progress)
    cleaned = [one for record in incoming if (one := conversion.clean(space, batch, record))]
    places = destinations.choose(space, batch, cleaned)
    announcement = list(destinations.project_notices(space, batch, places, dry_run=dry_run))
    taken: list[Fields] = []
    if dry_run or not cleaned:
        plans = destinations.plan_each(batch, places)
        if cleaned:
            taken = list(map(destinations.adopted_fields, places, plans))
    else:
        with destinations.actions(space, places) as actions:
            plans = destinations.plan_each(batch, places)
            taken = list(map(destinations.adopted_fields, places, plans))
            for place, action, plan, description in zip(places, actions, plans, taken, strict=True):
                action.update(place.space.project, description)
                changes.write(place.space, action, plan, progress)
            origins.remember(space, batch)
    for place, description in zip(places, taken, strict=False):
        if place.space is space:
            announcement += destinations.adoption_notices(description, dry_run=dry_run)
    for sentence in announcement:
        space.notices.add(sentence)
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


@dataclass(frozen=True)
class Offer:
    format: str
    path: str
    preview: Report | None
    problem: str | None
    """Why there is no preview."""
    notices: list[str] = field(default_factory=list)
    """What else importing it would do, such as making other projects."""

    @property
    def has_news(self) -> bool:
        return self.preview is not None and bool(self.preview.created or self.preview.updated)


def find_sources(space: Workspace) -> list[tuple[str, str]]:
    """Formats and paths. It is quick, since it reads no more than it takes to know a source."""
    formats = FORMATS if space.is_in_own_folder else ()
    return [(format, str(path)) for format in formats for path in _discover(format, space.root, Path.home())]


def offer(space: Workspace, format: str, path: str, progress: Progress | None = None) -> Offer:
    """A source that cannot be read is an offer too, so that it hides no other."""
    apart = space.fresh()
    try:
        preview = run(apart, format, open_source(path), dry_run=True, progress=progress)
    except ContextuiError as error:
        return Offer(format, path, None, str(error))
    return Offer(format, path, preview, None, apart.notices.take())


def offers(space: Workspace, progress: Progress | None = None) -> list[Offer]:
    found = find_sources(space)
    for format in FORMATS.keys() - {format for format, _ in found} if space.is_in_own_folder else ():
        if explanation := _explain_absence(format, space.root):
            space.notices.add(explanation)
    return [offer(space, format, path, progress) for format, path in found]

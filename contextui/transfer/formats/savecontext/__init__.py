"""SaveContext's one database for all projects, as either of its backends writes it."""

import os
import shlex
from pathlib import Path

from contextui.errors import BadInput
from contextui.transfer.formats import databases
from contextui.transfer.formats.savecontext import context, work
from contextui.transfer.formats.savecontext.rows import NOWHERE, Reading, folder
from contextui.transfer.intake.incoming import Batch, Home
from contextui.transfer.reading import Source
from contextui.transfer.report import Progress

FILE = ".savecontext/data/savecontext.db"
_NAMED = 3
_SIGNS = {"sessions": ("id", "name"), "context_items": ("session_id", "key", "value")}
_WITH_PATHS = ("sessions", "session_projects", "project_memory", "issues", "tasks", "plans")


def discover(root: Path, home: Path) -> list[Path]:
    """The databases that hold something for this folder, or for one inside it."""
    return [path for path in _databases(home) if _knows(path, root)]


def explain_absence(root: Path, home: Path) -> str | None:
    """What there is instead, when no database knows this folder."""
    for path in _databases(home):
        if folders := _folders(path):
            more = f" and {len(folders) - _NAMED:,} more" if len(folders) > _NAMED else ""
            return (
                f"{path} holds nothing for {root}, only for {', '.join(folders[:_NAMED])}{more}. "
                f"To import it all the same: contextui import savecontext {shlex.quote(str(path))}"
            )
    return None


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    source = source.inside("savecontext.db", "data/savecontext.db", FILE)
    with databases.opened(source, batch, "SaveContext", _SIGNS) as database:
        reading = Reading(database, batch, progress)
        for row in database.rows("projects"):
            values = {"name": row.text("name"), "description": row.text("description")}
            values["prefix"] = "".join(filter(str.isalnum, row.text("issue_prefix")))
            path = folder(row.text("project_path"))
            batch.homes[path] = Home(path or None, {name: value for name, value in values.items() if value})
        context.read(reading)
        work.read(reading)
    for record in batch.records.values():
        for path in record.homes:
            if path != NOWHERE:
                batch.homes.setdefault(path, Home(path, {}))
    if len(batch.homes) > 1:
        for record in batch.records.values():
            if record.homes[0] == NOWHERE:
                batch.homes[NOWHERE] = Home(None, {"name": "SaveContext, no project"})
                batch.mapped.add("no project → the project “SaveContext, no project”", record)
    else:
        for record in batch.records.values():
            record.homes = []


def _databases(home: Path) -> list[Path]:
    named = (Path(path) for name in ("SC_DB", "SAVECONTEXT_DB") if (path := os.environ.get(name)))
    return [path for path in dict.fromkeys((*named, home / FILE)) if os.path.isfile(path)]  # noqa: PTH113 (Path.is_file raises where access is denied)


def _folders(path: Path) -> list[str]:
    try:
        with databases.opened(Source(str(path), path), Batch("savecontext"), "SaveContext", _SIGNS) as database:
            paths = {one for table in _WITH_PATHS for one in database.distinct(table, "project_path")}
    except BadInput:
        return []
    return sorted(one for one in paths if Path(one).is_absolute())


def _knows(path: Path, root: Path) -> bool:
    inside = os.path.realpath(root)
    return any(Path(os.path.realpath(one)).is_relative_to(inside) for one in _folders(path))

"""The code that is asked about."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.git import files
from contextui.text import counted, quoted

_LINES = re.compile(r"(.+?):([0-9]{1,9})(?:[-,]([0-9]{1,9})|:[0-9]+)?:?", re.DOTALL)  # Compilers add a column.
_MOST_FILES = 20_000


class Place(NamedTuple):
    path: str
    """Relative to the project's root."""
    first: int | None = None
    last: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.span}" if self.first else self.path

    @property
    def span(self) -> str:
        return f"{self.first}-{self.last}" if self.first != self.last else str(self.first)


def parse(space: Workspace, text: str) -> Place:
    """`PATH[:A[-B]]`, from the caller's folder or else from the root. The file may be gone."""
    if not text.strip() or "\0" in text:
        raise BadInput("Name a file, such as src/app.py or src/app.py:10-20.")
    found = None if os.path.lexists(space.directory / text) else _LINES.fullmatch(text)
    path = relative(space, found[1] if found else text)
    if os.path.isdir(space.root / path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long.)
        raise BadInput(f"{quoted(text)} is a folder. Name a file in it.")
    if not found:
        return Place(path)
    first, last = int(found[2]), int(found[3] or found[2])
    if not 0 < first <= last:
        raise BadInput(f"{quoted(text)} has no valid range of lines. Write one such as {path}:10-20.")
    if (content := read(space, path)) is None:
        return Place(path, first, last)
    length = content.count("\n") + (not content.endswith("\n") and content != "")
    if first > length:
        raise BadInput(f"{quoted(path)} has {counted(length, 'line')}. Name one of them, or the file alone.")
    return Place(path, first, min(last, length))


def relative(space: Workspace, name: str) -> str:
    here, from_root = (Path(os.path.realpath(base / name)) for base in (space.directory, space.root))
    path = here if os.path.lexists(here) or not os.path.lexists(from_root) else from_root
    if not path.is_relative_to(space.root):
        raise BadInput(f"{quoted(name)} is outside this project. Ask from the folder that it is in.")
    return path.relative_to(space.root).as_posix()


def read(space: Workspace, path: str) -> str | None:
    try:
        file = space.root / path
        return file.read_bytes().decode(errors="replace") if file.is_file() else None
    except OSError:
        return None


def choices(space: Workspace) -> dict[str, int]:
    """The project's files, with how often each is cited; the most cited first."""
    counts = dict.fromkeys(files.list_files(space.root) if space.location.root else _walked(space.root), 0)
    for target in space.store.column(
        "SELECT target FROM link CROSS JOIN record ON uid = source WHERE link.kind = 'cites' AND project = ? "
        "AND deleted_at IS NULL",
        [space.project],
    ):
        if (path := found[1] if (found := _LINES.fullmatch(target)) else target) in counts:
            counts[path] += 1
    return dict(sorted(counts.items(), key=lambda pair: -pair[1]))


def _walked(root: Path) -> list[str]:
    found: list[str] = []
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name).relative_to(root).as_posix() for name in sorted(names)]
        if len(found) > _MOST_FILES:
            break
    return found

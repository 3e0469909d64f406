"""What every client's reader yields, and how transcript files are listed."""

import os
import stat
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from contextui.model.past import Turn
from contextui.text import is_unicode

BATCH_BYTES = 1 << 20


class Source(NamedTuple):
    """A transcript, found without reading it. A conversation can have several, such as those of its subagents."""

    client: str
    place: str
    """The file's path. In a database, the path and the session's id."""
    stamp: str
    """Changes whenever the transcript does."""
    changed_at: int
    folder: str | None = None
    """Where its conversation began, if finding it showed that."""


class Batch(NamedTuple):
    """The next part of a transcript."""

    conversation: str
    """The client's id for the conversation. For a subagent, that of the conversation which started it."""
    branch: str | None
    """The last git branch that the transcript has named so far, if any."""
    turns: list[Turn]
    """The path of an `edit` is absolute. A subagent has no turns but edits and failures."""
    skipped_lines: int
    """How many lines of the transcript, from its start, were of no known form."""
    cursor: str
    """Where to go on reading. It is stored unmasked, so it has none of the transcript's text."""


def file_source(client: str, path: str, folder: str | None = None) -> Source | None:
    """Return a file as a source, or None if it is gone or is not a regular file."""
    try:
        status = os.stat(path)  # noqa: PTH116 - Making a Path takes longer than the call.
    except (OSError, ValueError):
        return None
    if not (stat.S_ISREG(status.st_mode) and (path.isascii() or is_unicode(path))):
        return None
    stamp = f"{status.st_ino}:{status.st_mode}:{status.st_size}:{status.st_mtime_ns}"
    return Source(client, path, stamp, status.st_mtime_ns // 1000, folder)


def file_sources(
    client: str, paths: Iterable[str], without: Container[str], folder: str | None = None
) -> Iterator[Source]:
    return filter(None, (file_source(client, path, folder) for path in paths if path not in without))


def names_in(folder: str | Path) -> list[str]:
    """Return the names in a folder, or none if it cannot be listed."""
    try:
        return os.listdir(folder)  # noqa: PTH208 - There can be thousands, and most are not wanted.
    except OSError:
        return []


def paths_in(folder: str | Path, ending: str | tuple[str, ...] = "") -> list[str]:
    return [f"{folder}{os.sep}{name}" for name in names_in(folder) if name.endswith(ending)]

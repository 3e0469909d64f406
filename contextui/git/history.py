"""Commits: naming one, what comes before and after it, and pages of the log."""

import re
from pathlib import Path
from typing import NamedTuple

from contextui.git.running import decoded, lines

_ENTRY_FORMAT = ("log", "-z", "--format=%H%x00%P%x00%at%x00%ct%x00%an%x00%s")


class LogEntry(NamedTuple):
    id: str
    parents: list[str]
    authored: int
    """Seconds since the epoch. Amending and rebasing leave it alone."""
    committed: int
    author: str
    subject: str


def resolve(directory: Path, revision: str) -> LogEntry | None:
    """The commit that a revision names; a tag's is the one that it points to."""
    if "\0" in revision or revision.startswith("-"):
        return None
    # In two steps, since a revision such as `:/fix` would take the suffix as part of its pattern.
    name = "".join(lines(directory, "rev-parse", "-q", "--verify", "--end-of-options", revision))
    found = _entries(directory, "-1", f"{name}^{{commit}}") if re.fullmatch(r"[0-9a-f]+", name) else []
    return found[0] if found else None


def log_page(directory: Path, tip: str, offset: int, limit: int) -> list[LogEntry]:
    return _entries(directory, f"--skip={offset}", f"-{limit}", tip)


def ancestors(directory: Path, commit: str) -> set[str]:
    return set(lines(directory, "rev-list", commit, "--")) - {commit}


def descendants(directory: Path, commit: str, head: str | None) -> list[LogEntry]:
    """On any local branch, or on the way to `head`."""
    return _entries(directory, "--ancestry-path", "--branches", *filter(None, [head]), f"^{commit}")


def is_shallow(directory: Path) -> bool:
    return lines(directory, "rev-parse", "--is-shallow-repository") == ["true"]


def _entries(directory: Path, *arguments: str) -> list[LogEntry]:
    values = iter(decoded("\n".join(lines(directory, *_ENTRY_FORMAT, *arguments, "--"))).split("\0"))
    return [
        LogEntry(name, parents.split(), int(authored or 0), int(committed or 0), author, subject)
        for name, parents, authored, committed, author, subject in zip(*[values] * 6, strict=False)
    ]

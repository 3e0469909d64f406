"""Citation targets, which name a file or lines in it, and the verdicts that drift detection reaches on them."""

import re
from typing import NamedTuple

_TARGET = r"(?s)(.+?)(?::([0-9]{1,9})(?:-([0-9]{1,9}))?)?"


def parse_target(target: str) -> tuple[str, int | None, int | None]:
    """Split a citation's target, `PATH[:FIRST[-LAST]]`, into its path and line numbers."""
    match = re.fullmatch(_TARGET, target)
    assert match
    path, first, last = match.groups()
    return (path, int(first), int(last or first)) if first else (path, None, None)


def format_target(path: str, first: int | None, last: int | None) -> str:
    if first is None:
        return path
    return f"{path}:{first}" if last == first else f"{path}:{first}-{last}"


class Verdict(NamedTuple):
    """Where one citation's code is now in a worktree, and whether it has changed."""

    note: str
    citation: str
    """The citation's target, as it was saved."""
    branch: str | None
    """The git branch that the note was saved on."""
    is_current: bool
    """Whether the note has not been superseded."""
    path: str
    first: int | None
    last: int | None
    change: str | None
    """`changed`, `removed` (the lines) or `deleted` (the file). None if the note has accepted what is there now."""
    watched: str
    """The paths that the verdict depends on, one a line. A path that ends in a slash means a search of the tree."""
    stamp: str
    """The state of the watched paths when the verdict was reached."""

    @property
    def place(self) -> str:
        """The citation's target under the present file name and line numbers."""
        return format_target(self.path, self.first, self.last)

    @property
    def searched_at(self) -> str | None:
        """For a deleted file, the commit at which it was last searched for, or "" outside git. Otherwise None."""
        return self.stamp.partition("@")[2] if self.watched and self.watched.endswith("/") else None

"""Which commits wrote a file's lines."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from contextui.git.running import decoded, lines

UNCOMMITTED = ""
_HUNK = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+ (\d+)$", re.MULTILINE)


def blame(root: Path, path: str, first: int | None, last: int | None) -> Counter[str]:
    """How many of the lines each commit wrote, through renames, moves and changes of white space."""
    import git

    options = ["--incremental", "-w", "-M", *([f"-L{first},{last}"] if first else [])]
    for fallback in ([], ["--no-ignore-revs-file"]):  # A user's settings may name a file that this repository lacks.
        with suppress(git.CommandError):
            printed = git.Git(root).blame(*options, *fallback, "--", path, stdout_as_string=False)
            written: Counter[str] = Counter()
            for commit, count in _HUNK.findall(printed):
                written[commit.decode() if int(commit, 16) else UNCOMMITTED] += int(count)
            return written
    return Counter()


def is_new(root: Path, path: str) -> bool:
    """Untracked, and not ignored."""
    return any(lines(root, "--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--", path))


def files(root: Path) -> list[str]:
    listed = "\n".join(lines(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    return sorted({decoded(name) for name in listed.split("\0") if name})

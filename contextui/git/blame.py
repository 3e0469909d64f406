"""Which commits wrote a file's lines."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from contextui.git.running import decoded, lines, output, read_settings

UNCOMMITTED = ""
_IGNORED_COMMITS = ".git-blame-ignore-revs"
_HUNK = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+ (\d+)$", re.MULTILINE)


def blame(root: Path, path: str, first: int | None, last: int | None) -> Counter[str]:
    """How many of the lines each commit wrote, through renames, moves and changes of white space.

    Commits listed in the repository's `.git-blame-ignore-revs` are skipped, as on GitHub and GitLab.
    """
    import git

    class Git(git.Git):
        def execute(self, command: Any, *_: Any, **__: Any) -> Any:
            # GitPython can add to the environment but cannot clear it, so the shared runner starts the process.
            return output(root, *command[1:])

    options = ["--incremental", "-w", "-M", "--no-textconv", "--no-ignore-revs-file"]
    options += [f"-L{first},{last}"] if first else []
    printed = None
    if (root / _IGNORED_COMMITS).is_file():
        printed = Git().blame(*options, "--ignore-revs-file", _IGNORED_COMMITS, "--", path)
    written: Counter[str] = Counter()
    for commit, count in _HUNK.findall(printed or Git().blame(*options, "--", path) or b""):
        written[commit.decode() if int(commit, 16) else UNCOMMITTED] += int(count)
    return written


def is_partial_clone(root: Path) -> bool:
    return bool(read_settings(root, r"remote\..*\.promisor|extensions\.partialclone"))


def is_untracked(root: Path, path: str) -> bool:
    """Untracked, and not ignored."""
    return any(lines(root, "ls-files", "--others", "--exclude-standard", "--", path))


def list_files(root: Path) -> list[str]:
    listed = "\n".join(lines(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    return sorted({decoded(name) for name in listed.split("\0") if name})

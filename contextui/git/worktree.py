"""The state of a working tree, as a checkpoint records it."""

from pathlib import Path
from typing import Any

from contextui.git.glance import statuses
from contextui.git.running import decoded, lines

RECENT_COMMITS = 10
MOST_FILES = 1000
_UNPUSHED = ("HEAD", "--not", "--remotes")


def read_state(root: Path, most_files: int = MOST_FILES) -> dict[str, Any]:
    """Files and commits that git, or its remotes, do not have are listed apart so that they can stay local."""
    files = list(statuses(root).items())[:most_files]
    commits = _log(root)
    unpushed = _log(root, *_UNPUSHED) if _git(root, "rev-list", "-1", "--remotes") else []
    new = {path for path, status in files if "?" in status or "A" in status}
    if unpushed and files:
        added = lines(root, "log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=A", *_UNPUSHED)
        new.update(map(decoded, "\n".join(added).split("\0")))
    state = {
        "changed_files": [path for path, _ in files if path not in new],
        "new_files": [path for path, _ in files if path in new],
        "staged": "".join(_git(root, "diff", "--cached", "--shortstat")),
        "unstaged": "".join(_git(root, "diff", "--shortstat")),
        "recent_commits": [commit for commit in commits if commit not in unpushed],
        "unpushed_commits": [commit for commit in commits if commit in unpushed],
    }
    return {name: value for name, value in state.items() if value}


def _log(root: Path, *revisions: str) -> list[str]:
    return _git(root, "log", f"-{RECENT_COMMITS}", "--format=%h %s", *revisions, "--")


def _git(root: Path, *arguments: str) -> list[str]:
    return [decoded(line).strip() for line in lines(root, *arguments) if line]

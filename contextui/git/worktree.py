"""The state of a working tree, the repository's other worktrees, and its hooks folder."""

from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any

from contextui.git.location import Location
from contextui.git.runner import decoded, lines

_RECENT_COMMITS = 10
MAX_FILES = 1000
_UNPUSHED = ("HEAD", "--not", "--remotes")


def read_state(root: Path, most_files: int = MAX_FILES) -> dict[str, Any]:
    """Return the git state that a checkpoint records.

    New files and unpushed commits have their own keys, because they are never synced.
    """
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
    return _git(root, "log", f"-{_RECENT_COMMITS}", "--format=%h %s", *revisions, "--")


def _git(root: Path, *arguments: str) -> list[str]:
    return [decoded(line).strip() for line in lines(root, *arguments) if line]


def uncommitted_files(root: Path, timeout: float | None = None) -> list[str]:
    """Return the uncommitted files, or an empty list if git does not answer in time."""
    return list(statuses(root, timeout))


def start_listing_uncommitted(root: Path | None, timeout: float) -> Callable[[], list[str]]:
    """Start `uncommitted_files` on another thread, and return a function that waits for its result."""
    files: list[str] = []
    thread = Thread(target=lambda: files.extend(uncommitted_files(root, timeout) if root else ()), daemon=True)
    thread.start()

    def result() -> list[str]:
        thread.join()
        return files

    return result


def statuses(root: Path, timeout: float | None = None) -> dict[str, str]:
    """Return git's two-letter status of each uncommitted file."""
    status = ("status", "--porcelain", "-z", "--no-renames")
    entries = "\n".join(lines(root, *status, timeout=timeout)).split("\0")
    return {decoded(entry[3:]): entry[:2] for entry in entries if entry}


def worktrees(location: Location) -> list[Path]:
    """Return the root of each of the repository's worktrees, or an empty list if it has only one."""
    if not (location.common_dir and (location.common_dir / "worktrees").is_dir()):
        return []
    return [Path(path) for path in _checked_out(location.directory)]


def worktree_of(directory: Path, branch: str) -> str | None:
    """Return the path, for display, of the worktree that has a branch checked out."""
    return next((decoded(path) for path, name in _checked_out(directory).items() if name == branch), None)


def _checked_out(directory: Path) -> dict[str, str | None]:
    """Return the branch of each worktree, by path."""
    found: dict[str, str | None] = {}
    for line in lines(directory, "worktree", "list", "--porcelain"):
        if line.startswith("worktree "):
            found[line.removeprefix("worktree ")] = None
        elif line.startswith("branch refs/heads/"):
            found[next(reversed(found))] = decoded(line.removeprefix("branch refs/heads/"))
    return found


def hooks_folder(directory: Path) -> Path | None:
    """Return the folder of this worktree's hooks, which `core.hooksPath` may have moved."""
    found = lines(directory, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
    return Path("\n".join(found)) if found else None


def is_tracked(path: Path) -> bool:
    return bool(lines(path.parent, "ls-files", "--error-unmatch", "--", path.name))


def git_version(directory: Path) -> str | None:
    """Return git's version, or None if it cannot be run."""
    return "".join(lines(directory, "--version")).removeprefix("git version ") or None

"""Where a folder is in git. Every command asks, so this avoids importing GitPython."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

# Set inside git hooks, these would point git at another repository than the folder's.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Location(NamedTuple):
    directory: Path
    root: Path | None = None
    """The top of this worktree."""
    common_dir: Path | None = None
    """The git folder that all the repository's worktrees share."""
    branch: str | None = None
    commit: str | None = None


def locate(directory: Path) -> Location:
    folders = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    match _git(directory, *folders, "--show-toplevel", "HEAD", "--symbolic-full-name", "HEAD", "--"):
        case [common_dir, root, commit, ref, "--"]:
            return Location(directory, Path(root), Path(common_dir).resolve(), _branch(ref), commit)
    # The repository is bare, has no commit yet, or is not there.
    if not (found := _git(directory, *folders)):
        return Location(directory)
    top = _git(directory, "rev-parse", "--show-toplevel")
    return Location(
        directory,
        Path("\n".join(top)) if top else None,
        Path("\n".join(found)).resolve(),
        _branch("".join(_git(directory, "symbolic-ref", "-q", "HEAD"))),
        "".join(_git(directory, "rev-parse", "-q", "--verify", "HEAD")) or None,
    )


def user_name(directory: Path) -> str | None:
    return _decoded(" ".join(_git(directory, "config", "user.name"))).strip() or None


def has_commit(directory: Path, commit: str) -> bool:
    return _git(directory, "cat-file", "-t", "--", commit) == ["commit"]


def _branch(ref: str) -> str | None:
    return _decoded(ref.removeprefix("refs/heads/")) if ref.startswith("refs/heads/") else None


def _decoded(name: str) -> str:
    """Git allows any bytes in a name; the store only Unicode."""
    return os.fsencode(name).decode(errors="replace")


def _git(directory: Path, *arguments: str) -> list[str]:
    """The lines that git prints; none if it fails or is not installed."""
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return []
    return os.fsdecode(done.stdout).removesuffix("\n").split("\n") if done.returncode == 0 else []

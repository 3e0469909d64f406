"""Where a folder is in git."""

from pathlib import Path
from typing import NamedTuple

from contextui.git.running import decoded, lines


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
    match lines(directory, *folders, "--show-toplevel", "HEAD", "--symbolic-full-name", "HEAD", "--"):
        case [common_dir, root, commit, ref, "--"]:
            return Location(directory, Path(root), Path(common_dir).resolve(), _branch(ref), commit)
    # The repository is bare, has no commit yet, or is not there.
    if not (found := lines(directory, *folders)):
        return Location(directory)
    top = lines(directory, "rev-parse", "--show-toplevel")
    return Location(
        directory,
        Path("\n".join(top)) if top else None,
        Path("\n".join(found)).resolve(),
        _branch("".join(lines(directory, "symbolic-ref", "-q", "HEAD"))),
        "".join(lines(directory, "rev-parse", "-q", "--verify", "HEAD")) or None,
    )


def user_name(directory: Path) -> str | None:
    return decoded(" ".join(lines(directory, "config", "user.name"))).strip() or None


def has_commit(directory: Path, commit: str) -> bool:
    return lines(directory, "cat-file", "-t", "--", commit) == ["commit"]


def _branch(ref: str) -> str | None:
    return decoded(ref.removeprefix("refs/heads/")) if ref.startswith("refs/heads/") else None

"""Where a folder is in git."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from contextui.git.running import decoded, lines, output


class Location(NamedTuple):
    directory: Path
    root: Path | None = None
    """The top of this worktree."""
    common_dir: Path | None = None
    """The git folder that all the repository's worktrees share."""
    branch: str | None = None
    commit: str | None = None


def locate(directory: Path, last: Location | None = None) -> Location:
    """`last` is an earlier answer. Confirming it from git's files takes a thirtieth of the time of running git."""
    if last and last.directory == directory and _still_holds(last):
        return last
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


def remote_urls(directory: Path) -> dict[str, str]:
    """By the remote's name."""
    settings = (line.partition(" ") for line in lines(directory, "config", "--get-regexp", r"^remote\..*\.url$"))
    return {key.removeprefix("remote.").removesuffix(".url"): url for key, _, url in settings}


def has_any_commit(directory: Path, commits: Iterable[str]) -> bool:
    ids = "".join(f"{commit}\n" for commit in commits if commit.isascii() and commit.isalnum())
    return bool(ids) and b" commit " in (output(directory, "cat-file", "--batch-check", given=ids.encode()) or b"")


def _still_holds(last: Location) -> bool:
    """False whenever the plainest layout does not say so outright: packed refs and reftable are left to git."""
    if not (last.root and last.common_dir and last.commit):
        return False
    try:
        top = next((folder for folder in (last.directory, *last.directory.parents) if (folder / ".git").exists()), None)
        git_dir = last.root / ".git"
        if git_dir.is_file():
            git_dir = (last.root / git_dir.read_text().removeprefix("gitdir:").strip()).resolve()
        if top != last.root or last.common_dir not in (git_dir, git_dir.parent.parent):
            return False
        head = (git_dir / "HEAD").read_text().strip()
        if last.branch is None:
            return head == last.commit
        ref = f"refs/heads/{last.branch}"
        return head == f"ref: {ref}" and (last.common_dir / ref).read_text().strip() == last.commit
    except (OSError, ValueError):
        return False


def _branch(ref: str) -> str | None:
    return decoded(ref.removeprefix("refs/heads/")) if ref.startswith("refs/heads/") else None

"""The repository's history as a whole: where it starts, what is reachable, and the files that each commit changed."""

import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from contextui.git import refs
from contextui.git.commits import Commit
from contextui.git.runner import decoded, lines, output, read_settings

_CHANGES = ("log", "--no-walk=unsorted", "--stdin", "-z", "--format=%H", "--name-status", "--diff-merges=first-parent")
_RENAME_OPTIONS = (("--find-renames", "-l100"), ("--find-renames=100%",))
"""The second needs no file contents, which a partial clone lacks."""


class Change(NamedTuple):
    """A file that a commit added, changed, deleted or renamed."""

    path: str
    old_path: str | None = None
    """Its name before the commit, if the commit renamed it."""


def fingerprint(common_dir: Path) -> int:
    """Return a number that changes whenever `tips` or `cut_off` do. This does not run git."""
    heads = b"".join(_content(folder / "HEAD") for folder in (common_dir, *_linked_worktrees(common_dir)))
    return zlib.crc32(heads, refs.fingerprint(common_dir))


def tips(directory: Path, common_dir: Path) -> set[str] | None:
    """Return the commits of the local branches and of every worktree's HEAD, or None if git fails."""
    return _listed(directory, _heads(common_dir), "--ignore-missing", "--no-walk", "--branches")


def cut_off(common_dir: Path) -> set[str]:
    """Return the commits whose parents a shallow clone lacks."""
    return set(_content(common_dir / "shallow").decode(errors="replace").split())


def reachable(directory: Path, starts: Iterable[str], without: Iterable[str] = ()) -> set[str] | None:
    """Return the commits that are reachable from `starts` but not from `without`, or None if one of those is gone."""
    return _listed(directory, [*starts, *(f"^{commit}" for commit in without)])


def unmerged(directory: Path, common_dir: Path, head: str | None) -> Mapping[str, str]:
    """Return a branch for each commit of the local branches and worktrees that is not in the history of `head`."""
    return _unmerged(directory, common_dir, head, fingerprint(common_dir))


@lru_cache(maxsize=2)
def _unmerged(directory: Path, common_dir: Path, head: str | None, _fingerprint: int) -> Mapping[str, str]:
    revisions = ["--branches", *_heads(common_dir), *([f"^{head}"] if head else [])]
    printed = lines(directory, "log", "--source", "--format=%H %S", "--ignore-missing", *revisions, "--")
    return {commit: decoded(branch) for commit, _, branch in (line.partition(" ") for line in printed) if branch}


def count(directory: Path, starts: Iterable[str]) -> int:
    """Return how many commits are reachable."""
    return int(output(directory, "rev-list", "--count", "--stdin", "--", given=_as_input(starts)) or 0)


def changes(directory: Path, commits: Collection[str]) -> dict[str, list[Change]]:
    """Return the files that each commit changed against its first parent. A clone without trees gives none."""
    attempts = (output(directory, *_CHANGES, *options, "--", given=_as_input(commits)) for options in _RENAME_OPTIONS)
    printed = next(filter(None, attempts), b"") if commits else b""
    found = defaultdict(list)
    fields, commit = iter(printed.decode(errors="replace").split("\0")), ""
    for field in map(str.strip, fields):
        if field in commits:
            commit = field
        elif field:
            old_path = next(fields) if field.startswith("R") else None
            found[commit].append(Change(next(fields), old_path))
    return found


def may_be_own(root: Path, commit: Commit) -> bool:
    """Return whether a commit is by the repository's user or was made in this clone, or git knows of no user."""
    user = {value.casefold() for _, value in read_settings(root, r"user\.(name|email)$")}
    if not user or user & {commit.author.casefold(), commit.author_name.casefold()}:
        return True
    return any(
        move.is_new_work and move.commit == commit.id for log in refs.reflogs(root, None).values() for move in log
    )


def was_amended(root: Path, commit: Commit) -> bool:
    """Return whether the reflog shows that `git commit --amend` made a commit."""
    moves = (move for log in refs.reflogs(root, None).values() for move in log)
    return any(move.commit == commit.id and move.reason.startswith("commit (amend)") for move in moves)


def _listed(directory: Path, revisions: Iterable[str], *options: str) -> set[str] | None:
    printed = output(directory, "rev-list", *options, "--stdin", "--", given=_as_input(revisions))
    return None if printed is None else set(printed.decode().split())


def _as_input(revisions: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{revision}\n" for revision in revisions))


def _heads(common_dir: Path) -> list[str]:
    return ["main-worktree/HEAD", *(f"worktrees/{folder.name}/HEAD" for folder in _linked_worktrees(common_dir))]


def _linked_worktrees(common_dir: Path) -> list[Path]:
    with suppress(OSError):
        return sorted((common_dir / "worktrees").iterdir())
    return []


def _content(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""

"""Reading branches and their reflogs."""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from contextui.git.runner import decoded, lines

_TRUNKS = ("main", "master", "develop", "trunk")
_MAX_REFLOG_ENTRIES = 20_000
_RECENT_MOVES = 500
_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")
_REFLOG_LINE = re.compile(r"(?:refs/heads/)?(\S+)@\{(\d+)\} (\w+) ?(.*)")
_CHECKOUT = re.compile(r"checkout: moving from (\S+) to (\S+)")


class Branches(NamedTuple):
    """The commit of each branch, and the name of the default branch."""

    local: dict[str, str]
    remote: dict[str, list[str]]
    """For each branch name, its commit on each remote."""
    trunk: str | None

    def tips(self, name: str) -> list[str]:
        return [*filter(None, [self.local.get(name)]), *self.remote.get(name, ())]


class Checkout(NamedTuple):
    """A change of branch."""

    second: int
    left: str | None
    """The branch that was checked out until then, if any."""


class ReflogEntry(NamedTuple):
    """One move of a branch or of HEAD to a commit."""

    commit: str
    at: int
    reason: str
    branch: str | None

    @property
    def is_new_work(self) -> bool:
        return self.reason.startswith(("commit:", "commit (initial)", "commit (amend)", "cherry-pick", "revert", "am:"))


def fingerprint(common_dir: Path) -> int:
    """Return a number that changes whenever a branch is created, moved or deleted. This does not run git."""
    # Git replaces a ref by renaming a file, which changes the modification time of its folder.
    seen: list[object] = []
    folders = [str(common_dir / name) for name in ("refs/heads", "refs/remotes", "reftable")]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    for path in (*map(Path, folders), common_dir / "packed-refs", common_dir / "shallow"):
        with suppress(OSError):
            seen.append(path.stat().st_mtime_ns)
    return zlib.crc32(repr(seen).encode())


def branches(root: Path) -> Branches:
    local: dict[str, str] = {}
    remote: dict[str, list[str]] = {}
    default = None
    listed = lines(root, "for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/remotes")
    for commit, ref, target in (decoded(line).split(" ") for line in listed if line):
        if ref.startswith("refs/heads/"):
            local[ref.removeprefix("refs/heads/")] = commit
        elif ref == "refs/remotes/origin/HEAD" and target:
            default = target.split("/", 3)[-1]
        elif not target:
            remote.setdefault(ref.split("/", 3)[-1], []).append(commit)
    return Branches(local, remote, default or next((name for name in _TRUNKS if name in local or name in remote), None))


def checkouts(root: Path) -> list[Checkout]:
    """Return a worktree's recent changes of branch, oldest first."""
    printed = lines(root, "log", "--walk-reflogs", f"-{_RECENT_MOVES}", "--date=unix", "--format=%gD %H %gs", "--")
    moves = filter(None, (_REFLOG_LINE.fullmatch(decoded(line)) for line in reversed(printed)))
    return [
        Checkout(int(move[2]), None if _COMMIT_ID.fullmatch(switch[1]) else switch[1])
        for move in moves
        if (switch := _CHECKOUT.fullmatch(move[4])) and switch[1] != switch[2]
    ]


def reflogs(root: Path, current: str | None) -> dict[str, list[ReflogEntry]]:
    """Return the reflogs of `HEAD` and of each branch, oldest entry first. HEAD's covers deleted branches too."""
    options = ("--walk-reflogs", f"-{_MAX_REFLOG_ENTRIES}", "--date=unix", "--format=%gD %H %gs")
    logs: dict[str, list[ReflogEntry]] = {}
    for line in lines(root, "log", *options, "--ignore-missing", "HEAD", "--branches", "--"):
        if found := _REFLOG_LINE.fullmatch(decoded(line)):
            ref, at, commit, reason = found.groups()
            logs.setdefault(ref, []).append(ReflogEntry(commit, int(at), reason, current if ref == "HEAD" else ref))
            if ref == "HEAD" and (switch := _CHECKOUT.fullmatch(reason)):
                current = switch[1]
    return {ref: moves[::-1] for ref, moves in logs.items()}

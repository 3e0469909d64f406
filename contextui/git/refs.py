"""Branches, and where they have been."""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from contextui.git.runner import decoded, lines

_TRUNKS = ("main", "master", "develop", "trunk")
_MOST_MOVES = 20_000
_MOVE = re.compile(r"(?:refs/heads/)?(\S+)@\{(\d+)\} (\w+) ?(.*)")
_CHECKOUT = re.compile(r"checkout: moving from (\S+) to (\S+)")


class Branches(NamedTuple):
    local: dict[str, str]
    remote: dict[str, list[str]]
    """By the name that a branch has on its remotes."""
    trunk: str | None

    def tips(self, name: str) -> list[str]:
        return [*filter(None, [self.local.get(name)]), *self.remote.get(name, ())]


class Move(NamedTuple):
    """An entry of a reflog."""

    commit: str
    at: int
    reason: str
    branch: str | None

    @property
    def is_new_work(self) -> bool:
        return self.reason.startswith(("commit:", "commit (initial)", "commit (amend)", "cherry-pick", "revert", "am:"))


def stamp(common_dir: Path) -> int:
    """Changes when a branch does, without running git: it replaces a ref by renaming, which touches the folder."""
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


def reflogs(root: Path, current: str | None) -> dict[str, list[Move]]:
    """Those of `HEAD` and of each branch, oldest move first. HEAD's outlives the branches that it was on."""
    options = ("--walk-reflogs", f"-{_MOST_MOVES}", "--date=unix", "--format=%gD %H %gs")
    logs: dict[str, list[Move]] = {}
    for line in lines(root, "log", *options, "--ignore-missing", "HEAD", "--branches", "--"):
        if found := _MOVE.fullmatch(decoded(line)):
            ref, at, commit, reason = found.groups()
            logs.setdefault(ref, []).append(Move(commit, int(at), reason, current if ref == "HEAD" else ref))
            if ref == "HEAD" and (switch := _CHECKOUT.fullmatch(reason)):
                current = switch[1]
    return {ref: moves[::-1] for ref, moves in logs.items()}

"""What became of files: their old contents, their renames and their likely successors. One call serves many files."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

from contextui.git.running import batch_objects, output

Standing = Literal["committed", "uncommitted", "ignored"]

_PATIENCE_SECONDS = 5
_RECENT_COMMITS = 30
_MOST_PATHSPECS = 50
"""Beyond so many, matching them against every commit costs more than it saves."""
_LOG = ("log", "--format=", "-z")
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")


def standing(file: Path) -> Standing:
    """Asked in the file's own folder, which may be in a submodule."""
    printed = _run(file.parent, *_STATUS, "--ignored=matching", "--", file.name)
    return "committed" if printed == b"" else "ignored" if printed and printed.startswith(b"!!") else "uncommitted"


def committed_files(root: Path) -> set[str]:
    """Those that are as HEAD has them."""
    return set(_names(root, "ls-files", "-z")) - {entry[3:] for entry in _names(root, *_STATUS)}


def indexed_blobs(root: Path) -> dict[str, str]:
    """Each tracked path with its blob's id."""
    entries = (entry.partition("\t") for entry in _names(root, "ls-files", "-z", "--stage"))
    return {path: facts.split()[1] for facts, _, path in entries}


def uncommitted_additions(root: Path) -> list[str]:
    return [entry[3:] for entry in _names(root, *_STATUS) if {"?", "A"} & {*entry[:2]}]


def added_since(root: Path, commit: str) -> list[str] | None:
    """The files that HEAD has and a commit has not. None if git no longer has that commit."""
    printed = _run(
        root, "diff-tree", "-r", "-z", "--no-renames", "--diff-filter=A", "--name-only", commit, "HEAD", "--"
    )
    return None if printed is None else os.fsdecode(printed).split("\0")[:-1]


def recent_additions(root: Path) -> list[str]:
    since = _names(root, "rev-list", "--first-parent", "-1", f"--skip={_RECENT_COMMITS}", "HEAD", "--")
    span = f"{since[0].strip()}..HEAD" if since else "HEAD"
    return _names(root, *_LOG, "--no-renames", "--diff-filter=A", "--name-only", span, "--")


def renames(root: Path, paths: Collection[str]) -> dict[str, str]:
    """The last new name that HEAD's history gives each of these paths, and perhaps others."""
    limits = paths if len(paths) <= _MOST_PATHSPECS else ()
    found = _names(root, *_LOG, "-M", "--full-diff", "--diff-filter=R", "--name-status", "HEAD", "--", *limits)
    return dict(reversed(list(zip(found[1::3], found[2::3], strict=False))))


def blobs(root: Path, names: Sequence[str]) -> dict[str, bytes]:
    """The contents of those that the repository has. A name is an id, or `COMMIT:PATH`."""
    names = [name for name in dict.fromkeys(names) if "\n" not in name]
    printed = _run(root, "cat-file", "--batch", given="".join(f"{name}\n" for name in names)) if names else None
    objects = zip(names, batch_objects(printed or b""), strict=False)
    return {name: found[1] for name, found in objects if found and found[0] == b"blob"}


def _names(root: Path, *arguments: str) -> list[str]:
    return [name for name in os.fsdecode(_run(root, *arguments) or b"").split("\0") if name]


def _run(folder: Path, *arguments: str, given: str = "") -> bytes | None:
    return output(folder, *arguments, given=os.fsencode(given), timeout=_PATIENCE_SECONDS)

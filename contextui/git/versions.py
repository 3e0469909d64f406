"""The committed versions of files, which tell an older checkout from an edit."""

import os
from pathlib import Path

from contextui.git.running import batch_objects, lines, output

_MOST_VERSIONS = 50


def files_behind(root: Path, commit: str) -> set[str]:
    """The files that `commit` has in a later version, and that this checkout has not changed since the two parted."""
    base = "".join(lines(root, "merge-base", "HEAD", commit))
    if base in ("", commit) or not (later := _modified(root, base, commit)):
        return set()
    return later - _modified(root, base)


def past_versions(file: Path, *, everywhere: bool = False) -> list[bytes]:
    """A file's latest versions in the history of HEAD, newest first. `everywhere` adds all refs and reflogs."""
    revisions = ("--all", "--reflog") if everywhere else ("HEAD",)
    options = ("--date-order", "--full-history", f"--max-count={_MOST_VERSIONS}")
    commits = lines(file.parent, "rev-list", *options, *revisions, "--", file.name)
    wanted = os.fsencode("".join(f"{commit}:./{file.name}\n" for commit in commits if commit))
    printed = output(file.parent, "cat-file", "--batch", given=wanted) if wanted else None
    return [found[1] for found in batch_objects(printed or b"") if found]


def _modified(root: Path, *commits: str) -> set[str]:
    """Against the worktree, if one commit is given."""
    # Unlike the list of names, the line counts leave out a file that was only touched.
    printed = output(root, "diff", "--numstat", "-z", "--no-renames", "--diff-filter=M", *commits, "--") or b""
    return {entry.split("\t", 2)[2] for entry in os.fsdecode(printed).split("\0") if entry}

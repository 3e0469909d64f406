"""Telling a clone of a project from an unrelated one that was given the same URL."""

import hashlib
import re

from contextui.git.running import lines
from contextui.memory.workspace import Workspace

_COMMIT = "commit:"


def marks(space: Workspace) -> set[str]:
    """The repository's first commits, and digests of what it is called here and at its origin."""
    names, commits = [space.anchor.name], []
    if root := space.location.root:
        names += [re.split(r"[/:\\]", url.rstrip("/"))[-1] for url in lines(root, "remote", "get-url", "origin")]
        if lines(root, "rev-parse", "--is-shallow-repository") == ["false"]:
            commits = lines(root, "rev-list", "--max-parents=0", "HEAD", "--")
    plain = (name.removesuffix(".git").casefold().encode(errors="replace") for name in names)
    return {_COMMIT + one for one in commits} | {f"name:{hashlib.sha256(one).hexdigest()[:16]}" for one in plain}


def are_related(ours: set[str], theirs: set[str]) -> bool:
    """By first commits where both sides know theirs, and otherwise by name."""
    if _commits(ours) and _commits(theirs):
        return bool(_commits(ours & theirs))
    return not theirs or bool(ours & theirs)


def _commits(some: set[str]) -> set[str]:
    return {one for one in some if one.startswith(_COMMIT)}

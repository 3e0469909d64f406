"""Where cited files have gone. A few git calls serve any number of them."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from posixpath import basename, splitext

from contextui.core.drift import contents, versions
from contextui.core.drift.contents import Content
from contextui.core.drift.versions import Version
from contextui.core.workspace import Workspace
from contextui.git import tracing

Reader = Callable[[str], Content | None]

_LONGEST_CHAIN = 10
_MOST_CANDIDATES = 200
_MOST_SEARCHES = 3
_MOST_WALKED = 5000
_ALIKE = 0.5
"""The share of lines that makes a file the same one, as for git."""


def find(space: Workspace, lost: Mapping[Version, str | None], read: Reader) -> dict[Version, str]:
    """The present path of each that has one: by git's history, else by content.

    One that was looked for before comes with the commit of that search, and can only be a file that is new since.
    """
    commits = sorted(set(filter(None, lost.values())))
    added = {commit: tracing.added_since(space.root, commit) for commit in commits[:_MOST_SEARCHES]}
    again = [one for one, commit in lost.items() if added.get(commit or "") is not None]
    first = [one for one in lost if added.get(lost[one] or "") is None]
    found = _by_history(space, first, read) if space.location.commit else {}
    rest = [one for one in first if one not in found]
    if not (rest or again):
        return found
    if space.location.root is None:
        return _by_content(space, rest, read, list(islice(_walk(space), _MOST_WALKED)), {})
    new = tracing.uncommitted_additions(space.root) + [path for paths in added.values() for path in paths or ()]
    new += tracing.recent_additions(space.root) if rest else []
    for folder in _submodules(space, lost):
        inner = tracing.uncommitted_additions(space.root / folder) + tracing.recent_additions(space.root / folder)
        new += [f"{folder}/{path}" for path in inner]
    indexed = tracing.indexed_blobs(space.root) if rest else {}
    return found | _by_content(space, rest + again, read, list(dict.fromkeys(new)), indexed)


def _by_history(space: Workspace, lost: Collection[Version], read: Reader) -> dict[Version, str]:
    found: dict[Version, str] = {}
    trail = {one: one.path for one in lost if _is_plain(one.path)}
    for _ in range(_LONGEST_CHAIN):
        if not trail:
            break
        renamed = tracing.renames(space.root, set(trail.values()))
        trail = {one: renamed[path] for one, path in trail.items() if path in renamed and renamed[path].isprintable()}
        found |= {one: path for one, path in trail.items() if read(path)}
        trail = {one: path for one, path in trail.items() if one not in found}
    return found


def _by_content(
    space: Workspace, lost: list[Version], read: Reader, new: list[str], indexed: Mapping[str, str]
) -> dict[Version, str]:
    """For renames that are uncommitted, or that an amend, a shallow clone or the want of git keeps from history."""
    related: dict[str | None, list[str]] = {}
    for path in new:
        for trait in (basename(path), f"*{splitext(path)[1]}"):
            related.setdefault(trait, []).append(path)
    for path, blob in indexed.items():
        for trait in (basename(path), blob):
            related.setdefault(trait, []).append(path)
    old = versions.old_files(space, lost)
    likeness = _Likeness(read, old)
    ranked = {}
    for one in lost:
        traits = (one.blob, basename(one.path), f"*{splitext(one.path)[1]}")
        paths = dict.fromkeys(path for trait in traits for path in related.get(trait, ())[:_MOST_CANDIDATES])
        scores = {path: likeness.of(one, path) for path in [*paths, *new[:_MOST_CANDIDATES]] if path.isprintable()}
        ranked[one] = sorted((path for path in scores if scores[path] >= _ALIKE), key=lambda path: -scores[path])[:5]
    # A file that was already there beside the lost one is its twin, not its successor.
    earlier = [name for one, paths in ranked.items() for path in paths if (name := versions.in_commit(one, path))]
    twins = tracing.blobs(space.root, earlier)
    return {
        one: path for one, paths in ranked.items() for path in paths[::-1] if versions.in_commit(one, path) not in twins
    }


class _Likeness:
    def __init__(self, read: Reader, old: Mapping[str | None, list[str]]) -> None:
        self._read = read
        self._old = {blob: _telling(lines) for blob, lines in old.items()}
        self._new: dict[str, tuple[set[str], set[str]]] = {}

    def of(self, version: Version, path: str) -> float:
        if path not in self._new:
            content = self._read(path)
            self._new[path] = set(), set()
            if content and content.data.strip():
                self._new[path] = (
                    {contents.digest(content.lines), content.blob(40), content.blob(64)},
                    _telling(content.shown),
                )
        hashes, lines = self._new[path]
        if version.digest in hashes or version.blob in hashes:
            return 2
        before = self._old.get(version.blob)
        return len(before & lines) / max(len(before), len(lines)) if before else 0


def _submodules(space: Workspace, lost: Collection[Version]) -> list[str]:
    folders = {folder for one in lost if _is_plain(one.path) for folder in Path(one.path).parents[:-1]}
    return sorted(folder.as_posix() for folder in folders if (space.root / folder / ".git").exists())


def _is_plain(path: str) -> bool:
    """A path that came with a teammate's operation need not be one that we would have written."""
    return not {"", ".."} & {*path.split("/")}


def _telling(lines: list[str]) -> set[str]:
    return {line.strip() for line in lines} - {""}


def _walk(space: Workspace) -> Iterator[str]:
    for folder, folders, names in islice(os.walk(space.root), _MOST_WALKED):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name).relative_to(space.root).as_posix() for name in names)

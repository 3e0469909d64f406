"""Finding cited code that is no longer in its file: files that were renamed, and symbols that were moved."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from posixpath import basename, splitext

from contextui.core import cited_files, drift_comparison
from contextui.core.cited_files import Content, Version
from contextui.core.workspace import Workspace
from contextui.git import files
from contextui.git.commits import is_id

Reader = Callable[[str], Content | None]

# These limits keep the search for a missing file fast in a large repository.
_MAX_RENAMES = 10  # Successive renames of one file.
_MAX_CANDIDATES = 200  # Files that are compared for each shared trait, such as the name or the extension.
_MAX_MATCHES = 5  # Similar files that are looked up in git's history.
_MAX_DIFFED_COMMITS = 3  # Commits of earlier searches for which git lists the files added since.
_MAX_WALKED = 5000  # Files that are listed in a project without git.
_MIN_SIMILARITY = 0.5
"""The share of lines that two files must have in common to count as a rename. Git uses the same."""


def renamed_files(space: Workspace, lost: Mapping[Version, str | None], read: Reader) -> dict[Version, str]:
    """Return the new paths of missing files, found in git's history or else by content, with a few git calls in all.

    `lost` maps each missing version to the commit at which its file was last searched for, or to None. A repeated
    search looks only at files that were added since that commit.
    """
    commits = sorted(set(filter(None, lost.values())))
    added = {commit: files.added_since(space.root, commit) for commit in commits[:_MAX_DIFFED_COMMITS]}
    searched = [one for one, commit in lost.items() if added.get(commit or "") is not None]
    unsearched = [one for one, commit in lost.items() if added.get(commit or "") is None]
    found = _by_history(space, unsearched, read) if space.location.commit else {}
    rest = [one for one in unsearched if one not in found]
    if not (rest or searched):
        return found
    if space.location.root is None:
        return _by_content(space, rest, read, list(islice(_walk(space), _MAX_WALKED)), {})
    new = _new_files(space, lost, added.values(), with_recent=bool(rest))
    indexed = files.indexed_blobs(space.root) if rest else {}
    return found | _by_content(space, rest + searched, read, new, indexed)


def moved_symbols(space: Workspace, lost: Collection[Version], read: Reader) -> dict[Version, str]:
    """Return the files that missing symbols have moved to. A file that already had the symbol does not count."""
    changed = cache(lambda commit: files.changed_since(space.root, commit) if is_id(commit) else None)
    everything = cache(lambda: files.list_files(space.root) if space.location.root else list(_walk(space)))
    found = {}
    for one in lost:
        since = changed(one.commit)
        new = _new_definitions(space, one, everything() if since is None else since, read)
        if intact := [path for path, tokens in new.items() if tokens == one.tokens]:
            found[one] = intact[0]
        # Without the earlier tree, a namesake with other code cannot be told from the symbol itself.
        elif len(new) == 1 and since is not None:
            (found[one],) = new
    return found


def _new_definitions(space: Workspace, version: Version, paths: Iterable[str], read: Reader) -> dict[str, str]:
    """Return the files that define a symbol now and did not when it was cited, with the digest of its tokens there."""
    name, extension = (version.symbol or "").rpartition(".")[2].encode(), splitext(version.path)[1]
    related = islice((path for path in paths if path.endswith(extension) and path.isprintable()), _MAX_WALKED)
    naming = islice((path for path in related if (content := read(path)) and name in content.data), _MAX_CANDIDATES)
    defining = {path: tokens for path in naming if (tokens := _tokens(version, read(path)))}
    names = {cited_files.committed_name(version, path): path for path in defining}
    earlier = files.blobs(space.root, list(filter(None, names)))
    old = {names[committed] for committed, raw in earlier.items() if _tokens(version, Content.of(raw))}
    return {path: tokens for path, tokens in defining.items() if path not in old}


def _tokens(version: Version, content: Content | None) -> str | None:
    """Return the digest of the version's symbol in a file, or None if the file does not define it."""
    name = drift_comparison.symbol_in(version, content) if content else None
    return content.code(version.path).digest_of([name]) if content and name else None


def _new_files(
    space: Workspace, lost: Collection[Version], added: Iterable[list[str] | None], *, with_recent: bool
) -> list[str]:
    """Return the paths that a missing file may have moved to: uncommitted and newly added files."""
    new = files.uncommitted_additions(space.root) + [path for paths in added for path in paths or ()]
    if with_recent:
        new += files.recent_additions(space.root)
    for folder in _submodules(space, lost):
        inner = files.uncommitted_additions(space.root / folder) + files.recent_additions(space.root / folder)
        new += [f"{folder}/{path}" for path in inner]
    return list(dict.fromkeys(new))


def _by_history(space: Workspace, lost: Collection[Version], read: Reader) -> dict[Version, str]:
    """Follow each file through the renames in git's history to a path that exists now."""
    found: dict[Version, str] = {}
    trail = {one: one.path for one in lost if _is_normalised(one.path)}
    for _ in range(_MAX_RENAMES):
        if not trail:
            break
        renamed = files.renames(space.root, set(trail.values()))
        trail = {one: renamed[path] for one, path in trail.items() if path in renamed and renamed[path].isprintable()}
        found |= {one: path for one, path in trail.items() if read(path)}
        trail = {one: path for one, path in trail.items() if one not in found}
    return found


def _by_content(
    space: Workspace, lost: list[Version], read: Reader, new: list[str], indexed: Mapping[str, str]
) -> dict[Version, str]:
    """Match missing files to similar ones. This finds renames that are not in git's history."""
    related: dict[str | None, list[str]] = {}
    for path in new:
        for trait in (basename(path), f"*{splitext(path)[1]}"):
            related.setdefault(trait, []).append(path)
    for path, blob in indexed.items():
        for trait in (basename(path), blob):
            related.setdefault(trait, []).append(path)
    old = cited_files.old_files(space, lost)
    similarity = _Similarity(read, old)
    ranked = {}
    for one in lost:
        traits = (one.blob, basename(one.path), f"*{splitext(one.path)[1]}")
        paths = dict.fromkeys(path for trait in traits for path in related.get(trait, ())[:_MAX_CANDIDATES])
        scores = {path: similarity.of(one, path) for path in [*paths, *new[:_MAX_CANDIDATES]] if path.isprintable()}
        similar = [path for path in scores if scores[path] >= _MIN_SIMILARITY]
        ranked[one] = sorted(similar, key=lambda path: -scores[path])[:_MAX_MATCHES]
    return _best_new_names(space, ranked)


def _best_new_names(space: Workspace, ranked: Mapping[Version, list[str]]) -> dict[Version, str]:
    """Return each missing file's best match, leaving out copies: files that already existed alongside it."""
    earlier = [
        name for one, paths in ranked.items() for path in paths if (name := cited_files.committed_name(one, path))
    ]
    existed = files.blobs(space.root, earlier)
    return {
        one: path
        for one, paths in ranked.items()
        for path in paths[::-1]
        if cited_files.committed_name(one, path) not in existed
    }


class _Similarity:
    """Scores how likely a file is to be a missing file renamed: 2 if identical, else the share of common lines."""

    def __init__(self, read: Reader, old: Mapping[str | None, Content]) -> None:
        self._read = read
        self._old = {blob: _distinct_lines(content.shown) for blob, content in old.items()}
        self._new: dict[str, tuple[set[str], set[str]]] = {}

    def of(self, version: Version, path: str) -> float:
        if path not in self._new:
            content = self._read(path)
            self._new[path] = set(), set()
            if content and content.data.strip():
                self._new[path] = (
                    {cited_files.digest(content.lines), content.blob(40), content.blob(64)},
                    _distinct_lines(content.shown),
                )
        hashes, lines = self._new[path]
        if version.digest in hashes or version.blob in hashes:
            return 2
        before = self._old.get(version.blob)
        return len(before & lines) / max(len(before), len(lines)) if before else 0


def _submodules(space: Workspace, lost: Collection[Version]) -> list[str]:
    """Return the submodule folders that contained any of the missing files."""
    folders = {folder for one in lost if _is_normalised(one.path) for folder in Path(one.path).parents[:-1]}
    return sorted(folder.as_posix() for folder in folders if (space.root / folder / ".git").exists())


def _is_normalised(path: str) -> bool:
    """Return whether a path is relative and has no `..` in it. A path that came by sync may be anything."""
    return not {"", ".."} & {*path.split("/")}


def _distinct_lines(lines: list[str]) -> set[str]:
    return {line.strip() for line in lines} - {""}


def _walk(space: Workspace) -> Iterator[str]:
    """Yield the files of a project that is not in git, skipping hidden folders and `node_modules`."""
    for folder, folders, names in islice(os.walk(space.root), _MAX_WALKED):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name).relative_to(space.root).as_posix() for name in names)

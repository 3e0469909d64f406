"""Comparing the cited versions of code with the files as they are now, following moved lines and renamed files.

`drift` imports this module only when a cited file has been touched.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from posixpath import basename, dirname, splitext
from typing import Any, NamedTuple

from contextui.core import cited_files
from contextui.core.cited_files import Content, Span, Version
from contextui.core.workspace import Workspace
from contextui.git import files

Reader = Callable[[str], Content | None]


class Case(NamedTuple):
    """A citation's stored value, with the results of its last drift check. Those are None if it was never checked."""

    value: Any
    last_path: str | None
    last_watched: str | None
    searched_at: str | None
    """If the file was missing, the commit at which it was searched for."""


class Finding(NamedTuple):
    """Where cited code is now, and how it has changed. `Verdict` explains the values of `change`."""

    path: str
    span: Span | None
    change: str | None


def analyse(
    space: Workspace, cases: Sequence[Case], stamp: Callable[[str], object]
) -> list[tuple[Finding, str] | None]:
    """Return a `Finding` for each citation, with the paths to watch for further changes, one on each line.

    The result is None for a citation that has no readable version.

    `stamp` is called with each path before that path is read.
    """
    key = cited_files.private_key(space)
    owners = (None, cited_files.key_owner(key))
    accepted = [cited_files.accepted_versions(case.value) for case in cases]
    comparable = [[one for one in versions if one.owner in owners] for versions in accepted]
    located = _locate(space, list(zip(cases, comparable, strict=True)), stamp)
    by_hash = {one: _compare_hashes(one, path, content, key) for one, (path, content) in located.items()}
    old = cited_files.old_files(space, (one for one, finding in by_hash.items() if finding is None))
    findings = {one: finding or _compare_lines(one, *located[one], key, old) for one, finding in by_hash.items()}
    return [
        _conclude(case, versions, own, findings) if versions else None
        for case, versions, own in zip(cases, accepted, comparable, strict=True)
    ]


def _locate(
    space: Workspace, cases: list[tuple[Case, list[Version]]], stamp: Callable[[str], object]
) -> dict[Version, tuple[str, Content]]:
    """Return the present path and content of each version's file, following renames. Deleted files are left out."""

    @cache
    def read(path: str) -> Content | None:
        stamp(path)
        return cited_files.read_file(space.root, path)

    paths: dict[Version, str] = {}
    for case, versions in cases:
        paths |= _at_known_paths(case, versions, read)
    missing = {
        versions[0]: case.searched_at if case.last_path == versions[0].path else None
        for case, versions in cases
        if versions and versions[0] not in paths and not versions[0].owner
    }
    for one in missing:
        stamp(f"{dirname(one.path)}/")
    renamed = _find_renamed(space, missing, read) if missing else {}
    for _, versions in cases:
        if versions and versions[0] in renamed:
            paths |= dict.fromkeys(versions, renamed[versions[0]])
    return {one: (path, content) for one, path in paths.items() if (content := read(path))}


def _at_known_paths(case: Case, versions: list[Version], read: Reader) -> dict[Version, str]:
    """Return a path for each version, if the file exists under any name that the citation is known to have had."""
    names = [one.path for one in versions]
    # The last verdict's path counts only if that verdict was about one of these names.
    if case.last_path and case.last_watched and case.last_watched.split("\n")[0] in names:
        names.append(case.last_path)
    return {one: path for one in versions if (path := next(filter(read, [one.path, *names]), None))}


def _conclude(
    case: Case, accepted: list[Version], comparable: list[Version], findings: Mapping[Version, Finding]
) -> tuple[Finding, str]:
    """Combine the findings on a citation's versions. The code is unchanged if it matches any of them."""
    if comparable and comparable[0] in findings:
        own = [findings[one] for one in comparable]
        finding = next((one for one in own if one.change is None), own[0])
    else:
        finding = Finding(accepted[0].path, accepted[0].span, "deleted" if comparable else None)
    watched = list(dict.fromkeys([*(one.path for one in accepted), finding.path]))
    if finding.change == "deleted":
        watched.append(f"{dirname(finding.path)}/")
    if finding.change != "changed" and case.value.get("absent"):  # The note has accepted that the code is gone.
        finding = finding._replace(change=None)
    return finding, "\n".join(watched)


def _compare_hashes(version: Version, path: str, content: Content, key: bytes) -> Finding | None:
    """Return a version's `Finding` if hashes are enough to decide it, or None if the lines must be compared."""
    span = version.span
    if span is None:
        is_same = cited_files.digest(content.lines, key if version.owner else b"") == version.digest
        return Finding(path, None, None if is_same else "changed")
    if version.blob and content.blob(len(version.blob)) == version.blob:
        return Finding(path, span, None)
    starts = _starts(version, span, content, key)
    return Finding(path, _shifted(span, starts[0]), None) if len(starts) == 1 and not version.repeats else None


def _compare_lines(
    version: Version, path: str, content: Content, key: bytes, old: Mapping[str | None, list[str]]
) -> Finding:
    """Return the finding for cited lines that have changed, or that occur more than once in the file."""
    span = version.span
    assert span
    if not content.is_text:
        return Finding(path, None, "changed")
    if version.blob in old:
        now = cited_files.follow_span(old[version.blob], span, content.shown)
    else:
        now = (span[0], min(span[1], len(content.lines))) if span[0] <= len(content.lines) else None
    starts = _starts(version, span, content, key)
    # If one of several identical blocks is gone, only its position tells whether it was the cited one.
    if len(starts) > (version.repeats or 0) or (
        now and any(start <= now[0] <= now[1] <= _shifted(span, start)[1] for start in starts)
    ):
        return Finding(path, _shifted(span, min(starts, key=lambda start: abs(start - (now or span)[0]))), None)
    return Finding(path, now, "changed") if now else Finding(path, span, "removed")


def _starts(version: Version, span: Span, content: Content, key: bytes) -> list[int]:
    """Return the line numbers at which the file has exactly the cited lines."""
    length = span[1] - span[0] + 1
    return cited_files.occurrences(
        content.lines, length, version.digest, version.opening, key if version.owner else b""
    )


def _shifted(span: Span, start: int) -> Span:
    return start, start + span[1] - span[0]


# Renamed files

# These limits keep the search for a missing file fast in a large repository.
_MAX_RENAMES = 10  # Successive renames of one file.
_MAX_CANDIDATES = 200  # Files that are compared for each shared trait, such as the name or the extension.
_MAX_MATCHES = 5  # Similar files that are looked up in git's history.
_MAX_DIFFED_COMMITS = 3  # Commits of earlier searches for which git lists the files added since.
_MAX_WALKED = 5000  # Files that are listed in a project without git.
_MIN_SIMILARITY = 0.5
"""The share of lines that two files must have in common to count as a rename. Git uses the same."""


def _find_renamed(space: Workspace, lost: Mapping[Version, str | None], read: Reader) -> dict[Version, str]:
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

    def __init__(self, read: Reader, old: Mapping[str | None, list[str]]) -> None:
        self._read = read
        self._old = {blob: _distinct_lines(lines) for blob, lines in old.items()}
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

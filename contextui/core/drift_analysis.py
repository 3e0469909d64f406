"""Where cited files have gone. A few git calls serve any number of them."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from contextui.core import cited_files
from contextui.core.cited_files import Content, Span, Version
from contextui.core.drift import Stamps, Verdict
from contextui.core.workspace import Workspace
from contextui.git import files


class _Finding(NamedTuple):
    path: str
    span: Span | None
    change: str | None


def judge(space: Workspace, stale: Sequence[tuple[Verdict, str]], stamps: Stamps) -> list[tuple[Verdict, str]]:
    """New verdicts for old ones, which may be blank. Each comes and goes with its citation's stored value."""

    @cache
    def read(path: str) -> Content | None:
        stamps.of(path)
        return cited_files.read(space.root, path)

    key = cited_files.private_key(space)
    cases = [
        (last, value, known) for last, value in stale if (known := cited_files.accepted_versions(json.loads(value)))
    ]
    judgeable = [[one for one in known if one.owner in (None, cited_files.key_owner(key))] for *_, known in cases]
    paths: dict[Version, str] = {}
    for (last, *_), known in zip(cases, judgeable, strict=True):
        # Where it was last found holds while nothing has come or gone under the names that it had.
        followed = [last.path] if last.path and last.watched.split("\n")[0] in {one.path for one in known} else []
        for one in known:
            if path := next(filter(read, [one.path, *(other.path for other in known), *followed]), None):
                paths[one] = path
    lost = {
        known[0]: last.searched_at if last.path == known[0].path else None
        for (last, *_), known in zip(cases, judgeable, strict=True)
        if known and known[0] not in paths and not known[0].owner
    }
    if lost:
        for one in lost:
            stamps.of(f"{dirname(one.path)}/")
        found = _find_renamed(space, lost, read)
        paths |= {one: found[known[0]] for known in judgeable if known and known[0] in found for one in known}
    files = {one: (path, content) for one, path in paths.items() if (content := read(path))}
    plain = {one: _plainly(one, path, content, key) for one, (path, content) in files.items()}
    old = cited_files.old_files(space, (one for one, finding in plain.items() if finding is None))
    verdicts = []
    for (last, value, everyone), known in zip(cases, judgeable, strict=True):
        finding = _Finding(everyone[0].path, everyone[0].span, "deleted" if known else None)
        if known and known[0] in files:
            findings = [plain[one] or _closely(one, *files[one], key, old) for one in known]
            finding = next((one for one in findings if one.change is None), findings[0])
        names = dict.fromkeys([*(one.path for one in everyone), finding.path])
        watched = "\n".join([*names, f"{dirname(finding.path)}/"] if finding.change == "deleted" else names)
        change = None if finding.change != "changed" and json.loads(value).get("absent") else finding.change
        place = finding.path, *(finding.span or (None, None))
        verdicts.append((Verdict._make((*last[:4], *place, change, watched, stamps.of(watched))), value))
    return verdicts


def _plainly(version: Version, path: str, content: Content, key: bytes) -> _Finding | None:
    """What hashes alone can tell."""
    span = version.span
    if span is None:
        is_same = cited_files.digest(content.lines, key if version.owner else b"") == version.digest
        return _Finding(path, None, None if is_same else "changed")
    if version.blob and content.blob(len(version.blob)) == version.blob:
        return _Finding(path, span, None)
    starts = _starts(version, span, content, key)
    return _Finding(path, _moved(span, starts[0]), None) if len(starts) == 1 and not version.repeats else None


def _closely(
    version: Version, path: str, content: Content, key: bytes, old: Mapping[str | None, list[str]]
) -> _Finding:
    """For lines that have changed, or that the file has more than once."""
    span = version.span
    assert span
    if not content.is_text:
        return _Finding(path, None, "changed")
    if version.blob in old:
        now = cited_files.follow_span(old[version.blob], span, content.shown)
    else:
        now = (span[0], min(span[1], len(content.lines))) if span[0] <= len(content.lines) else None
    starts = _starts(version, span, content, key)
    # If one of several equal runs has gone, only its place in the file tells whether it was the cited one.
    if len(starts) > (version.repeats or 0) or (
        now and any(start <= now[0] <= now[1] <= _moved(span, start)[1] for start in starts)
    ):
        return _Finding(path, _moved(span, min(starts, key=lambda start: abs(start - (now or span)[0]))), None)
    return _Finding(path, now, "changed") if now else _Finding(path, span, "removed")


def _starts(version: Version, span: Span, content: Content, key: bytes) -> list[int]:
    length = span[1] - span[0] + 1
    return cited_files.occurrences(
        content.lines, length, version.digest, version.opening, key if version.owner else b""
    )


def _moved(span: Span, start: int) -> Span:
    return start, start + span[1] - span[0]


Reader = Callable[[str], Content | None]

_LONGEST_CHAIN = 10
_MOST_CANDIDATES = 200
_MOST_SEARCHES = 3
_MOST_WALKED = 5000
_ALIKE = 0.5
"""The share of lines that makes a file the same one, as for git."""


def _find_renamed(space: Workspace, lost: Mapping[Version, str | None], read: Reader) -> dict[Version, str]:
    """The present path of each that has one: by git's history, else by content.

    One that was looked for before comes with the commit of that search, and can only be a file that is new since.
    """
    commits = sorted(set(filter(None, lost.values())))
    added = {commit: files.added_since(space.root, commit) for commit in commits[:_MOST_SEARCHES]}
    again = [one for one, commit in lost.items() if added.get(commit or "") is not None]
    first = [one for one in lost if added.get(lost[one] or "") is None]
    found = _by_history(space, first, read) if space.location.commit else {}
    rest = [one for one in first if one not in found]
    if not (rest or again):
        return found
    if space.location.root is None:
        return _by_content(space, rest, read, list(islice(_walk(space), _MOST_WALKED)), {})
    new = files.uncommitted_additions(space.root) + [path for paths in added.values() for path in paths or ()]
    new += files.recent_additions(space.root) if rest else []
    for folder in _submodules(space, lost):
        inner = files.uncommitted_additions(space.root / folder) + files.recent_additions(space.root / folder)
        new += [f"{folder}/{path}" for path in inner]
    indexed = files.indexed_blobs(space.root) if rest else {}
    return found | _by_content(space, rest + again, read, list(dict.fromkeys(new)), indexed)


def _by_history(space: Workspace, lost: Collection[Version], read: Reader) -> dict[Version, str]:
    found: dict[Version, str] = {}
    trail = {one: one.path for one in lost if _is_plain(one.path)}
    for _ in range(_LONGEST_CHAIN):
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
    """For renames that are uncommitted, or that an amend, a shallow clone or the want of git keeps from history."""
    related: dict[str | None, list[str]] = {}
    for path in new:
        for trait in (basename(path), f"*{splitext(path)[1]}"):
            related.setdefault(trait, []).append(path)
    for path, blob in indexed.items():
        for trait in (basename(path), blob):
            related.setdefault(trait, []).append(path)
    old = cited_files.old_files(space, lost)
    likeness = _Likeness(read, old)
    ranked = {}
    for one in lost:
        traits = (one.blob, basename(one.path), f"*{splitext(one.path)[1]}")
        paths = dict.fromkeys(path for trait in traits for path in related.get(trait, ())[:_MOST_CANDIDATES])
        scores = {path: likeness.of(one, path) for path in [*paths, *new[:_MOST_CANDIDATES]] if path.isprintable()}
        ranked[one] = sorted((path for path in scores if scores[path] >= _ALIKE), key=lambda path: -scores[path])[:5]
    # A file that was already there beside the lost one is its twin, not its successor.
    earlier = [
        name for one, paths in ranked.items() for path in paths if (name := cited_files.committed_name(one, path))
    ]
    twins = files.blobs(space.root, earlier)
    return {
        one: path
        for one, paths in ranked.items()
        for path in paths[::-1]
        if cited_files.committed_name(one, path) not in twins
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
                    {cited_files.digest(content.lines), content.blob(40), content.blob(64)},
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

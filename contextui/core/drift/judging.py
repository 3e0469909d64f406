"""Comparing what citations remember with the files as they are."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from posixpath import dirname
from typing import NamedTuple

from contextui.core.drift import contents, lines, versions
from contextui.core.drift.contents import Content
from contextui.core.drift.lines import Span
from contextui.core.drift.verdicts import Stamps, Verdict
from contextui.core.drift.versions import Version
from contextui.core.workspace import Workspace


class _Finding(NamedTuple):
    path: str
    span: Span | None
    change: str | None


def judge(space: Workspace, stale: Sequence[tuple[Verdict, str]], stamps: Stamps) -> list[tuple[Verdict, str]]:
    """New verdicts for old ones, which may be blank. Each comes and goes with its citation's stored value."""

    @cache
    def read(path: str) -> Content | None:
        stamps.of(path)
        return contents.read(space.root, path)

    key = versions.private_key(space)
    cases = [(last, value, known) for last, value in stale if (known := versions.accepted(json.loads(value)))]
    judgeable = [[one for one in known if one.owner in (None, versions.owner(key))] for *_, known in cases]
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
        from contextui.core.drift import renames

        for one in lost:
            stamps.of(f"{dirname(one.path)}/")
        found = renames.find(space, lost, read)
        paths |= {one: found[known[0]] for known in judgeable if known and known[0] in found for one in known}
    files = {one: (path, content) for one, path in paths.items() if (content := read(path))}
    plain = {one: _plainly(one, path, content, key) for one, (path, content) in files.items()}
    old = versions.old_files(space, (one for one, finding in plain.items() if finding is None))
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
        is_same = contents.digest(content.lines, key if version.owner else b"") == version.digest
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
        now = lines.follow(old[version.blob], span, content.shown)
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
    return lines.occurrences(content.lines, length, version.digest, version.opening, key if version.owner else b"")


def _moved(span: Span, start: int) -> Span:
    return start, start + span[1] - span[0]

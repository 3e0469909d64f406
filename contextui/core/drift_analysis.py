"""Checking citations against the files as they are now, following renamed files and moved symbols.

`drift` imports this module only when a cited file has been touched.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from posixpath import dirname
from typing import Any, NamedTuple

from contextui.core import cited_files, drift_comparison, moved_code
from contextui.core.cited_files import Content, Version
from contextui.core.drift_comparison import Finding
from contextui.core.moved_code import Reader
from contextui.core.workspace import Workspace


class Case(NamedTuple):
    """A citation's stored value, with the results of its last drift check. Those are None if it was never checked."""

    value: Any
    last_path: str | None
    last_watched: str | None
    searched_at: str | None
    """If the file was missing, the commit at which it was searched for."""


def analyse(
    space: Workspace, cases: Sequence[Case], stamp: Callable[[str], object], reader: Reader | None = None
) -> list[tuple[Finding, str] | None]:
    """Return a `Finding` for each citation, with the paths to watch for further changes, one on each line.

    The result is None for a citation that has no readable version.

    `stamp` is called with each path before that path is read. A `reader` replaces the worktree's files.
    """

    @cache
    def read(path: str) -> Content | None:
        stamp(path)
        return reader(path) if reader else cited_files.read_file(space.root, path)

    key = cited_files.private_key(space)
    owners = (None, cited_files.key_owner(key))
    accepted = [cited_files.accepted_versions(case.value) for case in cases]
    comparable = [[one for one in versions if one.owner in owners] for versions in accepted]
    paths = _locate(space, list(zip(cases, comparable, strict=True)), read, stamp)
    located = {one: (path, content) for one, path in paths.items() if (content := read(path))}
    by_hash = {one: drift_comparison.by_hashes(one, *place, key) for one, place in located.items()}
    old = cited_files.old_files(space, (one for one, finding in by_hash.items() if finding is None))
    findings = {
        one: finding or drift_comparison.with_old_file(one, *located[one], key, old.get(one.blob))
        for one, finding in by_hash.items()
    }
    return [
        _conclude(case, versions, own, findings) if versions else None
        for case, versions, own in zip(cases, accepted, comparable, strict=True)
    ]


def _locate(
    space: Workspace, cases: list[tuple[Case, list[Version]]], read: Reader, stamp: Callable[[str], object]
) -> dict[Version, str]:
    """Return the present path of each version's code. Deleted files are left out."""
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
    renamed = moved_code.renamed_files(space, missing, read) if missing else {}
    for _, versions in cases:
        if versions and versions[0] in renamed:
            paths |= dict.fromkeys(versions, renamed[versions[0]])
    symbols = (one for _, versions in cases for one in versions[:1] if one.symbol)
    lost = [one for one in symbols if one not in paths or not _has_code(one, read(paths[one]))]
    for one in lost:
        stamp(f"{dirname(paths.get(one, one.path))}/")
    return paths | moved_code.moved_symbols(space, lost, read)


def _has_code(version: Version, content: Content | None) -> bool:
    """Return whether a file exists and, if the version cites a symbol, defines it."""
    if content is None or not version.symbol or drift_comparison.is_same_file(version, content):
        return content is not None
    return drift_comparison.symbol_in(version, content) is not None


def _at_known_paths(case: Case, versions: list[Version], read: Reader) -> dict[Version, str]:
    """Return a path for each version, if the file exists under any name that the citation is known to have had."""
    names = [one.path for one in versions]
    # The last verdict's path counts only if that verdict was about one of these names.
    if case.last_path and case.last_watched and case.last_watched.split("\n")[0] in names:
        names.append(case.last_path)
    found = {}
    for one in versions:
        tried = [one.path, *names]
        if path := next((path for path in tried if _has_code(one, read(path))), None) or next(
            filter(read, tried), None
        ):
            found[one] = path
    return found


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
    if finding.change == "deleted" or (finding.change == "removed" and accepted[0].symbol):
        watched.append(f"{dirname(finding.path)}/")
    if finding.change != "changed" and case.value.get("absent"):  # The note has accepted that the code is gone.
        finding = finding._replace(change=None)
    return finding, "\n".join(watched)

"""Drift detection: whether the code that a note cites has changed.

A verdict is the result of checking one citation in one worktree. It is cached together with a stamp: the times, sizes
and inodes of the files that it depends on. A check therefore costs one `stat` for each cited file, and only files that
were touched are read (see `drift_analysis`). The identifiers that a note names get one more verdict, which depends on
the files that they were last seen in (see `named_code`).
"""

import json
import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from contextui.core import commits
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.citations import Verdict, parse_target
from contextui.store import git_queries

_SECOND_NS = 1_000_000_000
_TICK_NS = 20_000_000
"""The most by which a file's time can lag behind the clock."""
_COARSE_TICK_NS = 2 * _SECOND_NS
"""The most by which a file's time can lag behind the clock, on a file system that stores whole seconds."""
_TOO_RECENT = "?"
"""The stamp of a file that was written too recently for its time to be trusted. Such a file is always read again."""


def check(space: Workspace, among: Collection[str] | None = None, *, thorough: bool = False) -> list[Verdict]:
    """Return a verdict on each citation of the project's notes, or only of the notes whose uids are in `among`.

    `thorough` searches again for every deleted file and symbol. Under the write lock no file is read, and the cached
    verdicts are returned as they are.
    """
    cached = git_queries.cached_verdicts(space.store, space.project, _worktree(space), among)
    if not cached or not space.is_in_own_folder:
        return []
    if space.store.in_transaction:
        return [verdict for verdict, new_value in cached if new_value is None]
    stamps = _Stamps(space)
    valid, outdated = [], []
    for verdict, new_value in cached:
        if thorough and verdict.searched_at is not None:
            verdict = verdict._replace(stamp="")
        if new_value is None and stamps.confirm(verdict):
            valid.append(verdict)
        elif value := new_value or git_queries.citation_value(space.store, verdict.note, verdict.citation):
            outdated.append((verdict, value))
    return valid + _recheck(space, outdated, stamps) if outdated else valid


def check_names(
    space: Workspace, among: Collection[str] | None = None, *, search: bool = True, thorough: bool = False
) -> list[Verdict]:
    """Return a verdict on the identifiers of each note that names any.

    Without `search`, only notes that were checked before have one, and the repository is searched only for a name that
    has just left its file. A `thorough` search has no tight time limit, and looks again for every missing name.
    """
    if not (space.location.root and space.is_in_own_folder):
        return []
    cached = git_queries.cached_name_verdicts(
        space.store, space.project, _worktree(space), among, with_unchecked=search
    )
    if space.store.in_transaction:
        return [verdict for verdict, new_version in cached if new_version is None]
    stamps = _Stamps(space)
    valid, outdated = list[Verdict](), list[Verdict]()
    for verdict, new_version in cached:
        is_due = new_version or (thorough and verdict.searched_at is not None)
        is_valid = not is_due and (not verdict.watched or stamps.confirm(verdict, with_tree=search))
        (valid if is_valid else outdated).append(verdict)
    if not outdated:
        return valid
    from contextui.core import named_code

    fresh = named_code.judge(space, outdated, stamps.of, thorough=thorough)
    return valid + _cache(space, fresh)


def flagged(space: Workspace, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return the verdicts that report a change, except for superseded notes and notes from unmerged git branches."""
    changed = [one for one in verdicts if one.change and one.is_current]
    if all(one.branch in (None, space.location.branch) for one in changed):
        return changed
    unmerged = commits.unmerged_branches(space)
    return [one for one in changed if one.branch not in unmerged]


def drifted(space: Workspace, among: Collection[str] | None = None) -> set[str]:
    """Return the uids of the notes whose cited code has changed, or that name an identifier that is gone."""
    return {one.note for one in flagged(space, check_all(space, among))}


def check_all(space: Workspace, among: Collection[str] | None = None, *, thorough: bool = False) -> list[Verdict]:
    """Return the verdicts on both citations and identifiers."""
    return check(space, among, thorough=thorough) + check_names(space, among, thorough=thorough)


def has_citations(space: Workspace) -> bool:
    return git_queries.has_citations(space.store, space.project)


def citing_notes(space: Workspace, path: str) -> list[tuple[str, int | None, int | None]]:
    """Return the uid and present line range of each note that cites a file, including superseded notes."""
    found = [(one.note, one.first, one.last) for one in check(space) if one.path == path]
    for note, target in git_queries.untracked_citations(space.store, space.project, path):
        if (place := parse_target(target)).path == path:
            found.append((note, place.first, place.last))
    return found


def _recheck(space: Workspace, outdated: list[tuple[Verdict, str]], stamps: "_Stamps") -> list[Verdict]:
    """Return new verdicts in place of outdated ones, and cache them."""
    from contextui.core import drift_analysis

    cases = [drift_analysis.Case(json.loads(value), old.path, old.watched, old.searched_at) for old, value in outdated]
    fresh = []
    for (old, value), result in zip(outdated, drift_analysis.analyse(space, cases, stamps.of), strict=True):
        if result:
            (path, span, change), watched = result
            first, last = span or (None, None)
            new = old._replace(
                path=path, first=first, last=last, change=change, watched=watched, stamp=stamps.of(watched)
            )
            fresh.append((new, value))
    return _cache(space, fresh)


def _cache(space: Workspace, fresh: list[tuple[Verdict, str]]) -> list[Verdict]:
    """Cache verdicts, each paired with what it was reached on, unless the store is busy. Return the verdicts."""
    with suppress(StoreError), space.store.transaction(timeout=0, durable=False):
        git_queries.save_verdicts(space.store, _worktree(space), fresh)
    return [verdict for verdict, _ in fresh]


def _worktree(space: Workspace) -> str:
    return ascii(str(space.root))


class _Stamps:
    """The times, sizes and inodes of the project's files, each read once.

    Take a file's stamp before reading the file, so that a write in between invalidates the verdict.
    """

    def __init__(self, space: Workspace) -> None:
        self._root = f"{space.root}/"
        self._head = space.location.commit
        self._now = time.time_ns()
        self._known: dict[str, str] = {}

    def confirm(self, verdict: Verdict, *, with_tree: bool = True) -> bool:
        """Return whether the files that a verdict depends on are unchanged, and optionally the tree it searched."""
        now, then = self.of(verdict.watched), verdict.stamp
        if not with_tree and verdict.searched_at is not None:
            now, then = now.rpartition(" ")[0], then.rpartition(" ")[0]
        return now == then and _TOO_RECENT not in then

    def of(self, watched: str) -> str:
        """Return the combined stamp of the newline-separated paths in `watched`."""
        if (stamp := self._known.get(watched)) is None:
            stamp = " ".join(map(self.of, watched.split("\n"))) if "\n" in watched else self._stat(watched)
            self._known[watched] = stamp
        return stamp

    def _stat(self, path: str) -> str:
        head = f"@{self._head or ''}" if path.endswith("/") else ""
        try:
            status = os.stat(self._root + path)  # noqa: PTH116 (making a Path costs more than the call)
        except (OSError, ValueError):
            return f"-{head}"
        changed = status.st_ctime_ns
        # File times advance in ticks, so a second write within the same tick would not change the stamp.
        if abs(self._now - changed) < (_TICK_NS if changed % _SECOND_NS else _COARSE_TICK_NS):
            return _TOO_RECENT + head
        return f"{status.st_mtime_ns}:{changed}:{status.st_size}:{status.st_ino}{head}"

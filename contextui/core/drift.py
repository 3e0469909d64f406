"""Drift: whether the code that a note cites is still what it was. `review` has the diffs, and confirming."""

import json
import os
import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from contextui.core import commits
from contextui.core.workspace import Workspace
from contextui.errors import StoreError

_CITATIONS = """
    SELECT source, target, record.branch, record.superseded_by IS NULL, drift.path, first, last, change, watched, stamp,
        CASE WHEN drift.basis IS NOT link.value THEN link.value END
    FROM link CROSS JOIN record ON record.uid = source
    LEFT JOIN drift ON drift.note = source AND drift.citation = target AND drift.worktree = ?1
    WHERE {which} link.kind = 'cites' AND link.value != 'true' AND record.project = ?2 AND record.deleted_at IS NULL"""
_VALUE = "SELECT value FROM link WHERE source = ? AND kind = 'cites' AND target = ?"
_KEEP = """
    REPLACE INTO drift SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10
    FROM link WHERE source = ?1 AND kind = 'cites' AND target = ?2 AND value = ?4"""
_TICK_NS, _COARSE_TICK_NS, _SECOND_NS = 20_000_000, 2_000_000_000, 1_000_000_000
_UNSETTLED = "?"


class Verdict(NamedTuple):
    note: str
    citation: str
    """As it was given."""
    branch: str | None
    is_current: bool
    path: str
    first: int | None
    last: int | None
    change: str | None
    """`changed`, `removed` for lines or `deleted` for their file; None if the note has accepted what is there."""
    watched: str
    """The paths that the verdict rests on, a line each. One that ends in a slash stands for a search of the tree."""
    stamp: str

    @property
    def searched_at(self) -> str | None:
        """For a file that was looked for in vain, the commit that was HEAD; empty if there was none."""
        return self.stamp.partition("@")[2] if self.watched and self.watched.endswith("/") else None

    @property
    def place(self) -> str:
        """Like `citation`, but as things are now."""
        return format_target(self.path, self.first, self.last)


def format_target(path: str, first: int | None, last: int | None) -> str:
    return path if first is None else f"{path}:{first}" + (f"-{last}" if last != first else "")


def check(space: Workspace, among: Collection[str] | None = None, *, thorough: bool = False) -> list[Verdict]:
    """For the project's live notes, or those among some uids. `thorough` looks again for every deleted file.

    Under the write lock no file is read: what was last judged stands.
    """
    worktree = ascii(str(space.root))
    which = "" if among is None else "source IN (SELECT value FROM json_each(?3)) AND"
    chosen = [] if among is None else [json.dumps(list(among))]
    rows = space.store.run(_CITATIONS.format(which=which), [worktree, space.project, *chosen])
    if not rows or not space.is_in_own_folder:
        return []
    if space.store.in_transaction:
        return [Verdict._make(row[:-1]) for row in rows if row[-1] is None]
    stamps = Stamps(space)
    sound, stale = [], []
    for row in rows:
        verdict = Verdict._make(row[:-1])
        if thorough and verdict.searched_at is not None:
            verdict = verdict._replace(stamp="")
        if row[-1] is None and stamps.confirm(verdict):
            sound.append(verdict)
        elif value := row[-1] or space.store.value(_VALUE, [verdict.note, verdict.citation]):
            stale.append((verdict, value))
    if not stale:
        return sound
    from contextui.core.drift_analysis import judge

    fresh = judge(space, stale, stamps)
    with suppress(StoreError), space.store.transaction(timeout=0, durable=False):
        space.store.run_many(_KEEP, ((*one[:2], worktree, value, *one[4:]) for one, value in fresh))
    return sound + [one for one, _ in fresh]


def flagged(space: Workspace, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The changes that matter here: not those under a superseded note, or one from a branch that is not merged."""
    changed = [one for one in verdicts if one.change and one.is_current]
    if all(one.branch in (None, space.location.branch) for one in changed):
        return changed
    unmerged = commits.unmerged_branches(space)
    return [one for one in changed if one.branch not in unmerged]


def drifted(space: Workspace, among: Collection[str] | None = None) -> set[str]:
    return {one.note for one in flagged(space, check(space, among))}


def has_citations(space: Workspace) -> bool:
    query = "SELECT 1 FROM link CROSS JOIN record ON uid = source WHERE link.kind = 'cites' AND project = ? LIMIT 1"
    return bool(space.store.value(query, [space.project]))


def citing_notes(space: Workspace, path: str) -> list[tuple[str, int | None, int | None]]:
    """The live notes, superseded or not, that cite a file by its present name, each with its present lines."""

    found = [(one.note, one.first, one.last) for one in check(space) if one.path == path]
    unwatched = space.store.run(
        "SELECT source, target FROM link CROSS JOIN record ON uid = source WHERE link.kind = 'cites' "
        "AND target >= ?1 AND target < ?1 || ';' AND value = 'true' AND project = ?2 AND deleted_at IS NULL",
        [path, space.project],
    )
    return found + [(note, *parse_target(target)[1:]) for note, target in unwatched if parse_target(target)[0] == path]


class Stamps:
    """What `stat` says of the project's files, asked once for each. Ask before reading a file, never after."""

    def __init__(self, space: Workspace) -> None:
        self._root = f"{space.root}/"
        self._head = space.location.commit
        self._now = time.time_ns()
        self._known: dict[str, str] = {}

    def confirm(self, verdict: Verdict) -> bool:
        return self.of(verdict.watched) == verdict.stamp and _UNSETTLED not in verdict.stamp

    def of(self, watched: str) -> str:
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
        # File times move in ticks, so a second write within the same one would leave this stamp as it is.
        if abs(self._now - changed) < (_TICK_NS if changed % _SECOND_NS else _COARSE_TICK_NS):
            return _UNSETTLED + head
        return f"{status.st_mtime_ns}:{changed}:{status.st_size}:{status.st_ino}{head}"


_TARGET = r"(?s)(.+?)(?::([0-9]{1,9})(?:-([0-9]{1,9}))?)?"


def parse_target(target: str) -> tuple[str, int | None, int | None]:
    match = re.fullmatch(_TARGET, target)
    assert match
    name, first, last = match.groups()
    return (name, int(first), int(last or first)) if first else (name, None, None)

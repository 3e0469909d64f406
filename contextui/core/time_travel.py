"""Time travel: when a commit was last HEAD, and the project as it was then."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from contextui.clock import SECOND, to_datetime
from contextui.core import commits, folders
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep, NotFound
from contextui.git import commits as history
from contextui.git.commits import LogEntry, log_page
from contextui.git.location import Location
from contextui.model.records import StoredRecord
from contextui.store import conditions
from contextui.store.models import Record
from contextui.store.past import PastStore
from contextui.text import quoted


class Point(NamedTuple):
    """The end of a commit's time as HEAD."""

    commit: LogEntry
    clock: int
    """That of the last operation by then; 0 before the project's first."""
    moment: int
    branch: str | None
    has_writes: bool
    """Whether anything was saved while it was HEAD."""


class _Write(NamedTuple):
    clock: int
    at: int
    branch: str | None
    commit: str | None


class PastWorkspace(Workspace):
    """For reading. It has no worktree, since the files there are the present's."""

    store: PastStore

    def __init__(self, present: Workspace, point: Point) -> None:
        store = PastStore(present.store, present.project, point.clock, point.moment)
        super().__init__(store, present.directory, actor=present.actor, session=present._session_reference)
        self.point = point
        self.settings = present.settings
        self.location = Location(present.directory, branch=point.branch, commit=point.commit.id)
        self._match = folders.Match(present.anchor, present.project, recorded=True)

    @property
    def is_in_own_folder(self) -> bool:
        return False

    def session(self) -> StoredRecord | None:
        try:
            return super().session()
        except NotFound:  # It was started later.
            return None


@contextmanager
def at(space: Workspace, revision: str) -> Iterator[PastWorkspace]:
    then = PastWorkspace(space, point_of(space, revision))
    try:
        yield then
    finally:
        then.store.close()


def point_of(space: Workspace, revision: str) -> Point:
    """The journal says what was saved at each commit. Git's dates, which are coarser, only fill its gaps."""
    commit, here, now = _commit(space, revision), space.location, space.now()
    query = 'SELECT clock, at, branch, "commit" FROM operation WHERE project = ? AND verb != ? ORDER BY clock'
    writes = [_Write(*row) for row in space.store.run(query, [space.project, "project.create"])]
    if commit.id == here.commit:
        return Point(commit, writes[-1].clock if writes else 0, now, here.branch, has_writes=True)
    recorded = {write.commit for write in writes if write.commit}
    successors = commits.successors(space, recorded)

    def made_at(commits: set[str]) -> set[str | None]:
        return {one for one in recorded if one in commits or successors.get(one) in commits}

    descendants = history.descendants(here.directory, commit.id, here.commit)
    own = made_at({commit.id})
    later = made_at({one.id for one in descendants}) - own
    # A branch that has no commit of its own yet stands at this one too, but tells of work that came after it.
    at_it = [write for write in writes if write.commit in own]
    last = next((write for write in reversed(at_it) if write.branch == here.branch), at_it[-1] if at_it else None)
    # The first write at a descendant shows that the work had moved on.
    end = next((w for w in writes if w.commit in later and w.clock > (last.clock if last else 0)), None)
    writes = [write for write in writes if end is None or write.clock < end.clock]
    has_writes = last is not None
    if last is None:
        earlier = made_at(history.ancestors(here.directory, commit.id)) | {None}
        made = (commit.committed + 1) * SECOND
        last = next((write for write in reversed(writes) if write.commit in earlier and write.at < made), None)
    # It was HEAD when it was made, and when a commit was made on top of it.
    seen = [commit.authored, *(one.authored for one in descendants if one.parents[:1] == [commit.id])]
    moments = [second * SECOND for second in seen if second * SECOND < (end.at if end else now)]
    moment = max([*moments, *([last.at] if last else [])], default=min(commit.authored * SECOND, now))
    clock = max((write.clock for write in writes if write.at < moment or write is last), default=0)
    is_in_history = bool(descendants) and not has_writes
    return Point(commit, clock, moment, here.branch if is_in_history else last.branch if last else None, has_writes)


def _commit(space: Workspace, revision: str) -> LogEntry:
    here, revision = space.location, revision.strip()
    if not revision or revision.startswith("-"):
        raise BadInput(f"{quoted(revision)} is not a revision. Give a commit, a tag or a branch, such as HEAD~3.")
    if not here.common_dir:
        raise BadInput(
            "Going back to a commit needs git, and a folder in a repository.",
            NextStep("{} has the past.", Action("log")),
        )
    if found := history.resolve(here.directory, revision):
        return found
    way_out = "`git log --oneline` lists the commits."
    if not here.commit:
        way_out = "This branch has no commit yet."
    elif history.is_shallow(here.directory):
        way_out = "This clone is shallow; `git fetch --unshallow` gets the older ones."
    raise NotFound(f"There is no commit {quoted(revision)}. {way_out}")


COMMITS_PER_PAGE = 100
_LAST_SECOND = 200_000_000_000  # Git takes dates that `datetime` does not.


@dataclass(frozen=True)
class TimelineCommit:
    commit: str
    subject: str
    author: str
    at: datetime


def commit_page(space: Workspace, offset: int = 0, limit: int = COMMITS_PER_PAGE) -> list[TimelineCommit]:
    here = space.location
    return [
        TimelineCommit(
            commit.id, commit.subject, commit.author, to_datetime(min(commit.authored, _LAST_SECOND) * SECOND)
        )
        for commit in (log_page(here.directory, here.commit, offset, limit) if here.commit else [])
    ]


def notes_by_commit(space: Workspace) -> dict[str, list[str]]:
    """Uids, newest first. Those of a rewritten commit are under the one that stands for it."""
    query = Record.select(Record.commit, Record.uid).where(
        conditions.live(space, "note"), Record.kind != "trace", Record.commit.is_null(False)
    )
    rows = space.store.run(query.order_by(Record.touched_at.desc()))
    successors = commits.successors(space, {commit for commit, _ in rows})
    found: dict[str, list[str]] = {}
    for commit, uid in rows:
        found.setdefault(successors.get(commit) or commit, []).append(uid)
    return found

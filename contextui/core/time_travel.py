"""Time travel: the project as it was when a commit was HEAD."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from contextui.clock import SECOND
from contextui.core import commits, folders
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep, NotFound
from contextui.git import commits as git_commits
from contextui.git.commits import LogEntry
from contextui.git.location import Location
from contextui.model.records import StoredSession
from contextui.store import history_queries
from contextui.store.history_queries import PastStore, Write
from contextui.text import quoted


class Point(NamedTuple):
    """The point in the journal and in time at which a commit was last HEAD."""

    commit: LogEntry
    clock: int
    """The logical clock of the last operation up to this point, or 0 if there was none."""
    moment: int
    branch: str | None
    has_writes: bool
    """Whether anything was saved while the commit was HEAD."""


class PastWorkspace(Workspace):
    """A read-only workspace on the project as it was. It has no worktree, since the files there are today's."""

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

    def session(self) -> StoredSession | None:
        try:
            return super().session()
        except NotFound:  # The session was started after this point.
            return None


@contextmanager
def at(space: Workspace, revision: str) -> Iterator[PastWorkspace]:
    """Yield a workspace on the project as it was when a revision was last HEAD."""
    then = PastWorkspace(space, point_of(space, revision))
    try:
        yield then
    finally:
        then.store.close()


def point_of(space: Workspace, revision: str) -> Point:
    """Return the last point at which a commit was HEAD.

    The journal records the commit of each write. Git's dates are less precise, so they are used only where there was no
    write.
    """
    commit, here, now = _commit(space, revision), space.location, space.now()
    writes = history_queries.writes(space.store, space.project)
    if commit.id == here.commit:
        return Point(commit, writes[-1].clock if writes else 0, now, here.branch, has_writes=True)
    successors = commits.successors(space, {write.commit for write in writes if write.commit})
    descendants = git_commits.descendants(here.directory, commit.id, here.commit)
    own = _with_rewritten({commit.id}, successors)
    last = _last_write_at(own, writes, here.branch)
    has_writes = last is not None
    # The first write at a descendant shows that the work had moved on.
    end = _first_write_at(_with_rewritten({one.id for one in descendants}, successors) - own, writes, after=last)
    if end:
        writes = [write for write in writes if write.clock < end.clock]
    if last is None:
        ancestors = _with_rewritten(git_commits.ancestors(here.directory, commit.id), successors)
        last = _last_write_before(commit, ancestors, writes)
    moment = _last_moment(commit, descendants, last, end, now)
    branch = last.branch if last else None
    if descendants and not has_writes:  # The commit is in the history of HEAD.
        branch = here.branch
    return Point(commit, _clock_at(writes, moment, last), moment, branch, has_writes)


def _with_rewritten(ids: set[str], successors: Mapping[str, str | None]) -> set[str]:
    """Return these commits together with the older commits that were rewritten into them."""
    return ids | {old for old, new in successors.items() if new in ids}


def _last_write_at(ids: set[str], writes: list[Write], branch: str | None) -> Write | None:
    """Return the last write at one of these commits, preferring the current branch.

    A branch that has no commit of its own yet is at the same commit, but its writes are about later work.
    """
    found = [write for write in writes if write.commit in ids]
    on_branch = [write for write in found if write.branch == branch]
    return (on_branch or found)[-1] if found else None


def _first_write_at(ids: set[str], writes: list[Write], *, after: Write | None) -> Write | None:
    start = after.clock if after else 0
    return next((write for write in writes if write.commit in ids and write.clock > start), None)


def _last_write_before(commit: LogEntry, ancestors: set[str], writes: list[Write]) -> Write | None:
    """Return the last write before a commit was created that was at one of its ancestors, or outside git."""
    earlier = (write for write in reversed(writes) if write.at < (commit.committed + 1) * SECOND)
    return next((write for write in earlier if write.commit is None or write.commit in ancestors), None)


def _last_moment(commit: LogEntry, descendants: list[LogEntry], last: Write | None, end: Write | None, now: int) -> int:
    """Return the last time at which a commit is known to have been HEAD.

    `last` is the last write up to then, and `end` is the first write at a later commit.
    """
    # It was HEAD when it was created, and when a commit was created on top of it.
    seconds = [commit.authored, *(child.authored for child in descendants if child.parents[:1] == [commit.id])]
    moments = [second * SECOND for second in seconds if second * SECOND < (end.at if end else now)]
    if last:
        moments.append(last.at)
    return max(moments, default=min(commit.authored * SECOND, now))


def _clock_at(writes: list[Write], moment: int, last: Write | None) -> int:
    return max((write.clock for write in writes if write.at < moment or write is last), default=0)


def _commit(space: Workspace, revision: str) -> LogEntry:
    here, revision = space.location, revision.strip()
    if not revision or revision.startswith("-"):
        raise BadInput(f"{quoted(revision)} is not a revision. Give a commit, a tag or a branch, such as HEAD~3.")
    if not here.common_dir:
        raise BadInput(
            "Going back to a commit needs git, and a folder in a repository.",
            NextStep("{} has the past.", Action("log")),
        )
    if found := git_commits.resolve(here.directory, revision):
        return found
    advice = "`git log --oneline` lists the commits."
    if not here.commit:
        advice = "This branch has no commit yet."
    elif git_commits.is_shallow(here.directory):
        advice = "This clone is shallow; `git fetch --unshallow` gets the older ones."
    raise NotFound(f"There is no commit {quoted(revision)}. {advice}")

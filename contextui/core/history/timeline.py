"""HEAD's commits, newest first, each with the notes that were saved while it was HEAD."""

from dataclasses import dataclass
from datetime import datetime

from contextui.clock import SECOND, to_datetime
from contextui.core import commits
from contextui.core.workspace import Workspace
from contextui.git.commits import log_page
from contextui.store import conditions
from contextui.store.models import Record

PAGE = 100
_LAST_SECOND = 200_000_000_000  # Git takes dates that `datetime` does not.


@dataclass(frozen=True)
class Entry:
    commit: str
    subject: str
    author: str
    at: datetime


def page(space: Workspace, offset: int = 0, limit: int = PAGE) -> list[Entry]:
    here = space.location
    return [
        Entry(commit.id, commit.subject, commit.author, to_datetime(min(commit.authored, _LAST_SECOND) * SECOND))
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

"""The board: its issues as columns of cards or as a table, what a card shows, and moving a card to another column."""

from collections.abc import Sequence
from typing import NamedTuple

from contextui.core import issue_trees, issues, loading, references
from contextui.core.workspace import Workspace
from contextui.errors import Conflict
from contextui.model import documents
from contextui.model.filters import Query
from contextui.model.items import Issue
from contextui.store import issue_queries, records


def columns(space: Workspace, query: Query, sort: str) -> dict[str, list[str]]:
    """Return the uids of the matching issues by column, each in its usual order unless `sort` names a field."""
    found = {status: listing.uids for status, listing in issues.board(space, query).items()}
    if not sort:
        return found
    in_order = issues.listing(space, query, closed=True, sort=sort).uids
    return {status: list(filter(set(uids).__contains__, in_order)) for status, uids in found.items()}


def table(space: Workspace, query: Query, sort: str, *, closed: bool, by_epic: bool) -> list[str]:
    """Return the uids of `issues.listing`.

    With `by_epic`, each epic's issues are together after the epic itself, and those in no epic or plan come last.
    """
    uids = issues.listing(space, query, closed=closed, sort=sort).uids
    if not by_epic:
        return uids
    epics = issue_queries.epics(space.store, uids, or_itself=True)
    groups: dict[str, list[str]] = {}
    for uid in filter(epics.__contains__, uids):
        group = groups.setdefault(epics[uid], [])
        group.insert(0 if uid == epics[uid] else len(group), uid)
    return [uid for group in groups.values() for uid in group] + [uid for uid in uids if uid not in epics]


class Card(NamedTuple):
    """An issue, with its place among the epics."""

    issue: Issue
    epic_uid: str | None
    """The nearest epic above it, or else its plan."""
    epic_title: str
    tasks: tuple[int, int] | None
    """For an epic that has tasks, how many are done and how many there are."""

    @property
    def group(self) -> str | None:
        """The uid of the epic or plan that a table by epic lists it under."""
        return self.issue.uid if self.issue.type == "epic" else self.epic_uid


def cards(space: Workspace, listed: Sequence[Issue]) -> list[Card]:
    """Return the cards of these issues, with the same number of queries for any number of them."""
    epics = issue_queries.epics(space.store, [issue.uid for issue in listed if issue.parent or issue.plan])
    titles = {epic.uid: epic.title for epic in records.where(space.store, "uid", *set(epics.values()))}
    trees = issue_trees.load(space, [issue.uid for issue in listed if issue.type == "epic"])
    tasks = {tree.uid: tree.count_tasks() for tree in trees if tree.children}
    return [
        Card(issue, epics.get(issue.uid), titles.get(epics.get(issue.uid, ""), ""), tasks.get(issue.uid))
        for issue in listed
    ]


def move_cards(space: Workspace, cards: Sequence[str], status: str) -> list[Issue]:
    """Set the status of issues, unless one would stay in its column, as an issue with an open blocker does."""
    with space.action("issue.close" if status == "closed" else "issue.status"):
        uids = [state.uid for state in references.resolve_all(space, cards, "issue")]
        before = loading.load_all(space, Issue, uids)
        moved = issues.set_status(space, uids, status)
        for old, new in zip(before, moved, strict=True):
            if (column := issues.column_of(old.work_state)) == issues.column_of(new.work_state) != status:
                reason = documents.why_not_ready(new)
                raise Conflict(f"{new.id} stays in {column.replace('_', ' ').capitalize()}: {reason}. Nothing moved.")
    return moved

"""Reads a filter and binds it to a workspace. The grammar is in `model.filters`, the SQL in `store.filter_queries`."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from contextui.core import drift, issue_trees, scopes
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import filters
from contextui.model.filters import Query, Term
from contextui.store import filter_queries, issue_queries, text_conflicts
from contextui.store.conditions import Sql
from contextui.store.filter_queries import Filter
from contextui.text import quoted

_NAMED_TYPES: dict[str | None, str] = {"plan": "plan", "parent": "issue", "session": "session", "context": "branch"}
"""The filter fields whose value names a record, and that record's type."""


def read(space: Workspace, text: str | Query) -> Query:
    """Parse a filter, and leave a notice for each likely mistake in it. A `Query` is returned as it is."""
    if isinstance(text, Query):
        return text
    parsed = filters.parse(text)
    if parsed.size > filters.MAX_VALUES:
        raise BadInput(
            f"A filter has at most {filters.MAX_VALUES:,} values. Use fewer, or a pattern such as key:pay-*."
        )
    for hint in parsed.hints:
        space.notices.add(f"{hint} It was taken as text.")
    for term in parsed.terms:
        if record := _NAMED_TYPES.get(term.field):
            for reference in term.values:
                if not filter_queries.is_record_name(space.store, reference):
                    space.notices.add(f"No {record} has the id or whole title {quoted(reference)}.")
    return parsed


def bind(space: Workspace, text: str | Query = "") -> Filter:
    """Read a filter, and return it in the form that the store's queries take."""
    return Filter(space, read(space, text), _Facts(space))


def matching(space: Workspace, record: str, wanted: Query) -> Sql:
    return bind(space, wanted).matching(record)


def holds(space: Workspace, term: Term) -> Sql:
    return bind(space, Query()).holds(term)


class _Facts:
    """Implements `filter_queries.Facts`."""

    def __init__(self, space: Workspace) -> None:
        self._space = space

    def hidden_notes(self, *, with_abandoned: bool) -> list[int]:
        return scopes.hidden_rows(self._space, but_abandoned=with_abandoned)

    def drifted_notes(self) -> set[str]:
        return drift.drifted(self._space)

    def notes_moved_to(self, patterns: Collection[str]) -> list[str]:
        globs = [pattern.replace("[", "[[]") for pattern in patterns]
        moved = [verdict for verdict in drift.check(self._space) if verdict.place != verdict.citation]
        return [verdict.note for verdict in moved if any(fnmatchcase(verdict.place, glob) for glob in globs)]

    def conflicted_records(self) -> set[str]:
        return {*scopes.conflicting_ids(self._space), *text_conflicts.conflicted_records(self._space.store)}

    def plans_with_status(self, status: str) -> list[str]:
        plans = issue_trees.load(self._space, issue_queries.plans(self._space))
        return [plan.uid for plan in plans if plan.status == status]

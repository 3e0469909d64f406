"""Reads a filter and binds it to a workspace. The grammar is in `model.filters`, the SQL in `store.filter_queries`."""

from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import cache, lru_cache, reduce
from itertools import compress
from operator import and_
from typing import Any, TypeVar

from contextui.core import drift, issue_trees, scopes
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import filters
from contextui.model.filters import Query, Term
from contextui.store import filter_queries, issue_queries, replay
from contextui.store.filter_queries import Filter
from contextui.text import quoted

_NAMED_TYPES: dict[str | None, str] = {"plan": "plan", "parent": "issue", "session": "session", "context": "branch"}
"""The filter fields whose value names a record, and that record's type."""
NAMING_FIELDS = frozenset((*_NAMED_TYPES, "tag", "key", "id", "branch", "channel", "by", "assignee", "file"))
"""The filter fields that accept any value."""
T = TypeVar("T")
Keep = Callable[[Collection[str]], list[str]]
"""A function that takes uids and returns those whose records match."""
_CACHED_LISTINGS = 6


def read(space: Workspace, text: str | Query) -> Query:
    """Parse a filter, and leave a notice for each likely mistake in it. A `Query` is returned as it is."""
    if isinstance(text, Query):
        return text
    parsed = filters.parse(text)
    return checked(space, parsed._replace(hints=(*parsed.hints, *filters.unknown_fields(text))))


def checked(space: Workspace, parsed: Query) -> Query:
    """Refuse a filter that is too large, and leave a notice for each hint and each name that no record has."""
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


def is_in_use(space: Workspace, term: Term) -> bool:
    """Return whether a term names a record, or matches one in any project and any state."""
    term = term._replace(values=term.values[: filters.MAX_TERMS])
    if term.field in _NAMED_TYPES:
        return any(filter_queries.is_record_name(space.store, reference) for reference in term.values)
    return bind(space, Query()).matches_any(term)


class _Facts:
    """Computes the values that filters need and SQL cannot provide, such as which notes have drifted."""

    def __init__(self, space: Workspace) -> None:
        self._space = space

    def hidden_notes(self, *, with_abandoned: bool) -> list[int]:
        return scopes.hidden_rows(self._space, but_abandoned=with_abandoned)

    def caller(self) -> str:
        return self._space.actor.name

    def drifted_notes(self) -> set[str]:
        return drift.drifted(self._space)

    def notes_moved_to(self, patterns: Collection[str]) -> list[str]:
        globs = [pattern.replace("[", "[[]") for pattern in patterns]
        moved = [verdict for verdict in drift.check(self._space) if verdict.place != verdict.citation]
        return [verdict.note for verdict in moved if any(fnmatchcase(verdict.place, glob) for glob in globs)]

    def conflicted_records(self) -> set[str]:
        return {*scopes.conflicting_ids(self._space), *replay.conflicted_records(self._space.store)}

    def similar_notes(self) -> set[str]:
        from contextui.core import look_alikes

        return {uid for pair in look_alikes.pairs(self._space) for uid in pair}

    def unreviewed_notes(self) -> set[str]:
        from contextui.core import reviews

        return reviews.unreviewed(self._space)

    def chatter(self) -> set[str]:
        from contextui.core import lasting

        return lasting.chatter(self._space)

    def plans_with_status(self, status: str) -> list[str]:
        plans = issue_trees.load(self._space, issue_queries.plans(self._space))
        return [plan.uid for plan in plans if plan.status == status]


class FilterCache:
    """Caches listings and word lookups while someone types a filter. Discard it when the store changes.

    A keystroke changes one word, so only that word is looked up again.
    """

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._listing: Any = lru_cache(_CACHED_LISTINGS)(lambda listing, query, **how: listing(space, query, **how))
        self._row_numbers = cache(lambda types: filter_queries.row_numbers(space, types))
        self._rows_by_word: dict[Term, set[int]] = {}

    def prepare(self, *types: str) -> None:
        """Load the row numbers of these record types now, so that the first keystroke need not."""
        self._row_numbers(types)

    def split(self, text: str, listing: Callable[..., T], *types: str, **options: object) -> tuple[T, Keep]:
        """Apply a filter's search words separately from its other terms, so that each part can be cached.

        Returns the result of `listing` for the filter without its search words, and a function that takes uids of these
        record types and keeps the uids of the records that contain the words. `options` are passed on to `listing`.
        """
        terms, cached = read(self._space, text).terms, self._rows_by_word
        rows_by_word = self._rows_by_word = {
            term: cached[term] if term in cached else filter_queries.rows_with_word(self._space.store, term)
            for term in terms
            if filter_queries.is_indexed_word(term)
        }

        def keep(uids: Collection[str]) -> list[str]:
            if not (rows_by_word and uids):
                return list(uids)
            matching_rows = reduce(and_, rows_by_word.values())
            numbers = map(self._row_numbers(types).get, uids)
            return list(compress(uids, map(matching_rows.__contains__, numbers)))

        query = Query(tuple(term for term in terms if term not in rows_by_word))
        return self._listing(listing, query, **options), keep

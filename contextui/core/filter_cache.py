"""Filtering as someone types. A keystroke changes one word, so only that word is looked up again."""

from collections.abc import Callable, Collection
from functools import cache, lru_cache, reduce
from itertools import compress
from operator import and_
from typing import Any, TypeVar

from contextui.core import filters
from contextui.core.workspace import Workspace
from contextui.model.filters import Query, Term
from contextui.store import filter_queries

T = TypeVar("T")
Keep = Callable[[Collection[str]], list[str]]
"""A function that takes uids and returns those whose records match."""
_CACHED_LISTINGS = 6


class FilterCache:
    """Caches listings and word lookups between keystrokes. Discard it when the store changes."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._listing: Any = lru_cache(_CACHED_LISTINGS)(lambda listing, query: listing(space, query))
        self._row_numbers = cache(lambda types: filter_queries.row_numbers(space, types))
        self._rows_by_word: dict[Term, set[int]] = {}

    def prepare(self, *types: str) -> None:
        """Load the row numbers of these record types now, so that the first keystroke need not."""
        self._row_numbers(types)

    def split(self, text: str, listing: Callable[[Workspace, Query], T], *types: str) -> tuple[T, Keep]:
        """Apply a filter in two parts.

        Returns what `listing` gives for the filter without its words, and a function that narrows uids of these
        record types to the ones that have the words.
        """
        terms, cached = filters.read(self._space, text).terms, self._rows_by_word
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

        return self._listing(listing, Query(tuple(term for term in terms if term not in rows_by_word))), keep

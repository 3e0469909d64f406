"""Filtering as someone types. A keystroke changes one word, so only that word is looked up again."""

import json
from collections.abc import Callable, Collection
from functools import cache, lru_cache, reduce
from itertools import compress
from operator import and_
from typing import Any, TypeVar

from peewee import SQL, Select

from contextui.core import filters
from contextui.core.workspace import Workspace
from contextui.model.filters import Query, Term
from contextui.store.models import Record

T = TypeVar("T")
Keep = Callable[[Collection[str]], list[str]]
_LISTINGS_KEPT = 6


class Sieve:
    """It remembers what it has read, so it serves only until the store changes."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._listed: Any = lru_cache(_LISTINGS_KEPT)(lambda listing, rest: listing(space, rest))
        self._numbers = cache(lambda sorts: _numbers(space, sorts))
        self._having: dict[Term, set[int]] = {}

    def prepare(self, *sorts: str) -> None:
        """Read now what the first word would have to wait for."""
        self._numbers(sorts)

    def split(self, text: str, listing: Callable[[Workspace, Query], T], *sorts: str) -> tuple[T, Keep]:
        """What `listing` gives for the filter less its words, and what keeps the uids of `sorts` that have those."""
        terms, known = filters.read(self._space, text).terms, self._having
        having = self._having = {
            term: known[term] if term in known else _look_up(self._space, term)
            for term in terms
            if filters.lookups(term)
        }

        def keep(uids: Collection[str]) -> list[str]:
            if not (having and uids):
                return list(uids)
            numbers = map(self._numbers(sorts).get, uids)
            return list(compress(uids, map(reduce(and_, having.values()).__contains__, numbers)))

        return self._listed(listing, Query(tuple(term for term in terms if term not in having))), keep


def _look_up(space: Workspace, word: Term) -> set[int]:
    arrays = (Select([one], [SQL("json_group_array(n)")]) for one in filters.lookups(word))
    return set().union(*(json.loads(space.store.value(array)) for array in arrays))


def _numbers(space: Workspace, sorts: Collection[str]) -> dict[str, int]:
    query = Record.select(SQL("group_concat(uid), json_group_array(n)"))
    ((uids, numbers),) = space.store.run(query.where(Record.project == space.project, Record.record.in_(sorts)))
    return dict(zip(uids.split(","), json.loads(numbers), strict=True)) if uids else {}

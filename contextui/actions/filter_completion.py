"""Completing the fields and values of a filter as it is typed."""

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.model import filters
from contextui.model import vocabulary as words
from contextui.model.citations import parse_target
from contextui.store import value_queries
from contextui.text import fold

_MAX_COMPLETIONS = 40
_TERM = re.compile(r'(?:"[^"]*"?|[^\s"])+')
_VALUE = re.compile(r'(?:"[^"]*"?|[^,"])+')
_TIMES = ("today", "yesterday", "1h", "2d", "7d", "30d", "90d")
_FIXED_VALUES = {"priority": words.PRIORITIES, "is": filters.FLAGS, "since": _TIMES, "until": _TIMES}
_VALUES_BY_TYPE: dict[str, dict[str, Collection[str]]] = {
    "kind": {"note": words.NOTE_KINDS, "thread": words.THREAD_KINDS},
    "type": {"issue": words.ISSUE_TYPES, "plan": ("plan",)},
    "status": {"issue": words.ISSUE_STATUSES, "thread": words.THREAD_STATES, "plan": words.PLAN_STATUSES},
    "assignee": {"issue": (words.ME, words.NOBODY)},
    "priority": {"note": (), "issue": ()},
    "plan": {"issue": ()},
    "parent": {"issue": ()},
    **{field: {"note": ()} for field in ("key", "context", "channel", "file")},
}
"""The fields that suit only some types of record, with any values that they always have."""


class Completion(NamedTuple):
    label: str
    """The field or value to offer."""
    text: str
    """The whole filter with it."""


class Completer:
    """Completes filters for some types of record. It reads each field's values once."""

    def __init__(self, space: Workspace, types: Collection[str]) -> None:
        self._space, self._types = space, types
        self._fields = [
            field for field in filters.FIELDS if any(record in _VALUES_BY_TYPE.get(field, types) for record in types)
        ]
        self._values = cache(self._read_values)

    def complete(self, text: str) -> list[Completion]:
        """Return the ways to complete the end of a filter. Values that start with what was typed come first."""
        term = _last(_TERM, text).removeprefix("-")
        name, colon, values = term.partition(":")
        if not colon:
            start = text.removesuffix(term)
            return [
                Completion(f"{field}:", f"{start}{field}:") for field in self._fields if field.startswith(term.lower())
            ]
        if (field := name.lower()) not in filters.FIELDS:
            return []
        typed = _last(_VALUE, values)
        start, wanted = text.removesuffix(typed), fold(typed.strip('"#@'))
        matching = [pair for pair in self._values(field) if wanted in pair[0] and wanted != pair[0]]
        matching.sort(key=lambda pair: not pair[0].startswith(wanted))
        return [
            Completion(value, start + filters.either(field, [value]).partition(":")[2])
            for _, value in matching[:_MAX_COMPLETIONS]
        ]

    def _read_values(self, field: str) -> list[tuple[str, str]]:
        """Return a field's values, each after its folded form."""
        by_type = _VALUES_BY_TYPE.get(field, {})
        fixed = [*_FIXED_VALUES.get(field, ()), *(value for record in self._types for value in by_type.get(record, ()))]
        used = value_queries.common_values(self._space, field, self._types)
        if field == "file":
            used = [parse_target(target).path for target in used]
        return [(fold(value), value) for value in dict.fromkeys([*fixed, *used])]


def _last(part: re.Pattern[str], text: str) -> str:
    """Return the part that the text ends in, or "" if it ends between parts."""
    return next((match[0] for match in part.finditer(text) if match.end() == len(text)), "")

"""What purges leave of a change. The store, its backups and every remote erase by this one pure function.

A record is purged whole by a change that sets `gone`. Copies of its text in other records are erased by position: the
field `erased` of a change to the project lists the places, and never the text. Erasing keeps every position, so purges
can be applied in any order and any number of times.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from contextui.model.fields import JSON
from contextui.model.records import STORED, Fields

VERB = "purge"
KEPT_FIELDS = frozenset(("record", "handle", "actor", "created_at", "updated_at", "touched_at", "deleted_at", "gone"))
"""What is left of a purged record."""
ERASED = "erased"
PLACEHOLDER = "(purged)"
"""Stands for a title or a note's body of which nothing is left."""

TEXT_FIELDS = tuple(
    name for name, field in STORED.items() if field.type.masked and field.type != JSON and name != "key"
)
"""These can lose part of their text."""
VALUE_FIELDS = (*(name for name, field in STORED.items() if field.type == JSON), "git", "selection")
"""These are erased whole."""
NAMED_FIELDS = ("tag:", "cites:")
"""These hold text in their names, so a place names one by a `selector`."""
REMAINING = "remaining"
"""Its positions count items, not characters."""

Span = tuple[int, int]

_GAP = re.compile(r"\[([1-9]\d{0,7}) characters purged\]")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_NO_ITEM = ["0" * 32, ""]  # It quotes no record, so it is not shown, and the items after it keep their positions.


@dataclass
class PurgeSet:
    records: set[str] = field(default_factory=set)
    """The uids of the records that are purged whole."""
    places: dict[tuple[str, str], dict[str, set[Span]]] = field(default_factory=dict)
    """The erased spans of each field, by operation and record. The project's own record is the empty string."""

    def __bool__(self) -> bool:
        return bool(self.records or self.places)

    def add_operations(self, operations: Iterable[Any]) -> "PurgeSet":
        """They need not have been checked: what is malformed purges nothing."""
        for operation in operations:
            for change in filter(_is_change, _changes(operation)):
                self.add_change(operation.get("verb"), change["record"], change.get("replaces", "?"), change["fields"])
        return self

    def add_change(self, verb: str, record: str, replaces: str, fields: Fields) -> None:
        if is_purge(replaces, fields):
            self.records.add(record)
        if verb == VERB and isinstance(listed := fields.get(ERASED), list):
            for place in listed:
                if isinstance(place, list) and list(map(type, place)) == [str, str, str, int, int]:
                    self.add_place(*place)

    def add_place(self, operation: str, record: str, name: str, start: int, end: int) -> None:
        self.places.setdefault((operation, record), {}).setdefault(name, set()).add((start, end))

    def listed_places(self) -> list[list[Any]]:
        """The places, as the field `erased` lists them."""
        return sorted(
            [*change, name, *span] for change, own in self.places.items() for name in own for span in own[name]
        )

    def left_of(self, operation: str, record: str, fields: Fields) -> Fields:
        """What is left of the fields of one change."""
        if record in self.records:
            return {name: value for name, value in fields.items() if name in KEPT_FIELDS}
        if not (places := self.places.get((operation, record))):
            return fields
        left = {}
        for name, value in fields.items():
            spans = places.get(name, set())
            if name.startswith(NAMED_FIELDS) and any(map(selector(name).startswith, places)):
                continue
            if spans and name in VALUE_FIELDS:
                continue
            if spans and name == REMAINING and isinstance(value, list):
                value = [_NO_ITEM if any(a <= at < b for a, b in spans) else item for at, item in enumerate(value)]
            elif spans and name.removeprefix("+") in TEXT_FIELDS and isinstance(value, str):
                value = without(value, spans)
                is_required = "record" in fields and name == ("body" if fields["record"] == "note" else "title")
                if not value and not is_required:
                    continue  # The record keeps the text that it had before this change.
                value = value or PLACEHOLDER
            left[name] = value
        return left

    def applied_to(self, operation: Any) -> Any:
        """What is left of an operation. It need not have been checked: what is malformed is left as it is."""
        if not self or not _changes(operation):
            return operation
        changes = []
        for change in operation["changes"]:
            if _is_change(change):
                record = "" if change["record"] == operation.get("origin") else change["record"]
                change = change | {"fields": self.left_of(str(operation.get("uid")), record, change["fields"])}
            changes.append(change)
        return operation | {"changes": changes}


def _changes(operation: Any) -> list[Any]:
    changes = operation.get("changes") if isinstance(operation, dict) else None
    return changes if isinstance(changes, list) else []


def _is_change(change: Any) -> bool:
    return isinstance(change, dict) and isinstance(change.get("record"), str) and isinstance(change.get("fields"), dict)


def is_purge(replaces: str, fields: Fields) -> bool:
    """Whether a change purges its record. A first change with no text does too: its purge may arrive much later."""
    return fields.get("gone") == "purged" or (not replaces and "record" in fields and fields.keys() <= KEPT_FIELDS)


def selector(name: str, kept: Iterable[str] | None = None) -> str:
    """A field's kind and a hash of its name; with `kept`, only as much of the hash as tells it from those fields."""
    kind = name.partition(":")[0]
    whole = f"{kind}:" + hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()
    if kept is None:
        return whole
    others = [selector(other) for other in kept]
    beginnings = (whole[:end] for end in range(len(kind) + 1, len(whole)))
    return next((start for start in beginnings if not any(other.startswith(start) for other in others)), whole)


def lines(text: str) -> Iterator[tuple[int, str]]:
    """What is left of each line, stripped, with the position that it had before any purge."""
    for start, part in _parts(text)[0]:
        yield from ((start + line.start(), line[0]) for line in _LINE.finditer(part))


def without(text: str, spans: Iterable[Span]) -> str:
    """The text with a note of its length in the place of each span. Empty if only spaces are left."""
    parts, length = _parts(text)
    written, position = [], 0
    for start, part in _outside(parts, sorted(spans)):
        if part.strip() or start == 0 or start + len(part) == length:  # Spaces between two gaps join them.
            written += [_gap(start - position), part]
            position = start + len(part)
    if not "".join(written[1::2]).strip():
        return ""
    return "".join([*written, _gap(length - position)])


def _gap(length: int) -> str:
    return f"[{length} characters purged]" if length else ""


def _parts(text: str) -> tuple[list[tuple[int, str]], int]:
    """The texts between the gaps with their original positions, and the original length."""
    parts, position = [], 0
    for index, part in enumerate(_GAP.split("" if text == PLACEHOLDER else text)):
        if index % 2 == 0:
            parts.append((position, part))
        position += int(part) if index % 2 else len(part)
    return parts, position


def _outside(parts: list[tuple[int, str]], spans: Sequence[Span]) -> Iterator[tuple[int, str]]:
    for start, part in parts:
        position, end = start, start + len(part)
        for first, last in [*(span for span in spans if span[0] < min(end, span[1])), (end, end)]:
            if first > position:
                yield position, part[position - start : first - start]
            position = max(position, last)

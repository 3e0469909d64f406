"""Pure functions that remove purged text from a change. The store, its backups and every remote all use them.

A record is purged whole by a change that sets `gone`. Copies of its text in other records are erased by position: the
field `erased` of a change to the project lists the places, and never the text. Erased text leaves a marker with its
length, so positions stay valid and purges can be applied in any order and any number of times.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from contextui.model import comments
from contextui.model.fields import JSON
from contextui.model.records import STORED, Fields

VERB = "purge"
KEPT_FIELDS = frozenset(("record", "handle", "actor", "created_at", "updated_at", "touched_at", "deleted_at", "gone"))
"""The fields that a purged record keeps."""
ERASED = "erased"
PLACEHOLDER = "(purged)"
"""The text that replaces a title or a note's body that has been erased completely."""

TEXT_FIELDS = tuple(
    name for name, field in STORED.items() if field.type.masked and field.type != JSON and name != "key"
)
"""The fields that can lose part of their text."""
VALUE_FIELDS = (*(name for name, field in STORED.items() if field.type == JSON), "git", "selection")
"""The fields that are erased whole."""
NAMED_FIELDS = ("tag:", "cites:")
"""The link kinds whose field names contain user text. A purge refers to such a link by its `selector`, a hash."""
REMAINING = "remaining"
"""A checkpoint's list of remaining work, in which positions count items rather than characters."""

Span = tuple[int, int]

_GAP = re.compile(r"\[([1-9]\d{0,7}) characters purged\]")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_NO_ITEM = ["0" * 32, ""]  # It quotes no record, so it is not shown, and the items after it keep their positions.


class PurgeSet:
    """Purges of whole records, and of places. A place is a span of one field in one change."""

    def __init__(self, records: Iterable[str] = ()) -> None:
        self.records = set(records)
        """The uids of the records that are purged whole."""
        self.places: dict[tuple[str, str], dict[str, set[Span]]] = {}
        """The erased spans of each field, by operation and record. The project's own record is the empty string."""

    def __bool__(self) -> bool:
        return bool(self.records or self.places)

    def add_operations(self, operations: Iterable[Any]) -> "PurgeSet":
        """Add the purges among operations, which need not have been validated. A malformed one purges nothing."""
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
        """Return the places in the format of the `erased` field: `[operation, record, field, start, end]` each."""
        return sorted(
            [*change, name, *span] for change, own in self.places.items() for name in own for span in own[name]
        )

    def left_of(self, operation: str, record: str, fields: Fields) -> Fields:
        """Return the fields of one change with the purged text removed."""
        if record in self.records:
            return {name: value for name, value in fields.items() if name in KEPT_FIELDS}
        if not (places := self.places.get((operation, record))):
            return fields
        left: Fields = {}
        for name, value in fields.items():
            spans = places.get(name, set())
            is_erased_link = name.startswith(NAMED_FIELDS) and any(map(selector(name).startswith, places))
            if is_erased_link or (spans and name in VALUE_FIELDS):
                continue
            if spans and name == REMAINING and isinstance(value, list):
                left[name] = _without_items(value, spans)
            elif spans and is_text_field(name) and isinstance(value, str):
                # If nothing is left, the record keeps the text that it had before this change.
                if (text := without(value, spans)) or _is_required(name, fields):
                    left[name] = text or PLACEHOLDER
            else:
                left[name] = value
        return left

    def applied_to(self, operation: Any) -> Any:
        """Return an operation with the purged text removed. It need not be validated: malformed parts are unchanged."""
        if not self or not _changes(operation):
            return operation
        changes = []
        for change in operation["changes"]:
            if _is_change(change):
                record = "" if change["record"] == operation.get("origin") else change["record"]
                change = change | {"fields": self.left_of(str(operation.get("uid")), record, change["fields"])}
            changes.append(change)
        return operation | {"changes": changes}


def is_text_field(name: str) -> bool:
    """Return whether a field of a change can lose part of its text."""
    return name.removeprefix("+") in TEXT_FIELDS or name.startswith(comments.PREFIX)


def _without_items(items: list[Any], spans: set[Span]) -> list[Any]:
    return [_NO_ITEM if any(start <= at < end for start, end in spans) else item for at, item in enumerate(items)]


def _is_required(name: str, fields: Fields) -> bool:
    """Return whether a change creates a record for which this field is required: a note's body, or else the title."""
    return "record" in fields and name == ("body" if fields["record"] == "note" else "title")


def _changes(operation: Any) -> list[Any]:
    changes = operation.get("changes") if isinstance(operation, dict) else None
    return changes if isinstance(changes, list) else []


def _is_change(change: Any) -> bool:
    return isinstance(change, dict) and isinstance(change.get("record"), str) and isinstance(change.get("fields"), dict)


def is_purge(replaces: str, fields: Fields) -> bool:
    """Return whether a change purges its record.

    A creation whose text has been erased counts too, since the purge itself may arrive much later.
    """
    return fields.get("gone") == "purged" or (not replaces and "record" in fields and fields.keys() <= KEPT_FIELDS)


def selector(name: str, kept: Iterable[str] | None = None) -> str:
    """Return a link's kind and a hash of its name, which identify the link without revealing its text.

    With `kept`, the hash is cut to the shortest prefix that matches none of the link names in `kept`.
    """
    kind = name.partition(":")[0]
    whole = f"{kind}:" + hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()
    if kept is None:
        return whole
    others = [selector(other) for other in kept]
    beginnings = (whole[:end] for end in range(len(kind) + 1, len(whole)))
    return next((start for start in beginnings if not any(other.startswith(start) for other in others)), whole)


def lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the original position and the stripped text of each line, or part of a line, that is not purged."""
    for start, part in _parts(text)[0]:
        yield from ((start + line.start(), line[0]) for line in _LINE.finditer(part))


def without(text: str, spans: Iterable[Span]) -> str:
    """Return a text with each span replaced by a note of its length, or an empty string if only spaces are left."""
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
    """Return the texts between "characters purged" markers with their original positions, and the original length."""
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

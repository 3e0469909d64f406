"""Validation of operations against the field table. Local and incoming operations pass the same checks.

Verbs and fields that this version does not know are accepted, so that they are kept and passed on.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

from contextui.model import comments
from contextui.model import fields as types
from contextui.model.fields import Check, Field, Links, integer, is_name, is_text, is_uid, is_version, optional
from contextui.model.records import FIELDS, MERGED_TEXTS, STORED, Fields
from contextui.model.vocabulary import MAX_BODY_BYTES
from contextui.store.database import Store
from contextui.store.merge import APPENDED
from contextui.store.operations import COLUMNS, FORMAT, Operation
from contextui.store.purge_rules import KEPT_FIELDS
from contextui.store.records import encode
from contextui.text import is_unicode, quoted

NEVER_REMOVED = frozenset(("record", "handle", "created_at", "updated_at", "touched_at"))
_SET_AT_CREATION = ("record", "handle", "created_at", "updated_at")
_MAX_FIELD_BYTES = 8 * MAX_BODY_BYTES

_OPERATION: dict[str, Check] = {
    **dict.fromkeys(("uid", "origin", "replica"), is_uid),
    **dict.fromkeys(("actor", "instance", "verb"), is_name),
    **dict.fromkeys(("session", "reverts"), optional(is_uid)),
    "sequence": integer(1, 2**53),
    "clock": integer(0, types.LAST_MOMENT),
    "at": types.TIME.is_valid,
    "branch": optional(is_text),
    "commit": optional(types.is_commit),
    "format": integer(1, 2**31),
}
_CHECKS = {f"{name}:" if isinstance(field, Links) else name: field.type.is_valid for name, field in STORED.items()}
_CHECKS |= {APPENDED + name: is_text for name in MERGED_TEXTS}
_REQUIRED = {record: [field for field in fields if field.required] for record, fields in FIELDS.items()}
# A reference or a key on the wrong type of record would mislead the queries that follow it.
_RESTRICTED = {name for name, field in STORED.items() if field.targets} | {"key"}


class Invalid(Exception):
    """An operation failed validation. The message is a sentence that says why."""


class TooLarge(Invalid):
    """An operation is well formed, but one of its fields is over the size limit."""


class TooNew(Invalid):
    """A newer version of contextui wrote the operation."""


def are_positions(given: Any) -> bool:
    """Return whether a value is a valid map from streams to their last sequence numbers."""
    return isinstance(given, dict) and all(
        re.fullmatch(f"{types.UID.pattern}-{types.UID.pattern}", name) and integer(1, 2**53)(last)
        for name, last in given.items()
    )


def checked(given: Any) -> Operation:
    """Validate an operation from another store, and return it without unknown top-level keys. Raises `Invalid`."""
    if not isinstance(given, dict) or not isinstance(given.get("changes"), list):
        raise Invalid("It is not an operation: those are objects with a list of changes.")
    check_heading(given)
    for change in given["changes"]:
        if not (isinstance(change, dict) and is_uid(change.get("record")) and is_version(change.get("replaces"))):
            raise Invalid("One of its changes does not say which record, or which version, it changes.")
        if not isinstance(change.get("fields"), dict):
            raise Invalid("One of its changes has no fields.")
    for change in given["changes"]:
        check_change(change["fields"], creates=not change["replaces"])
    if len({change["record"] for change in given["changes"]}) < len(given["changes"]):
        raise Invalid("It changes one record twice.")
    operation: Any = {name: given.get(name) for name in (*COLUMNS, "changes")}
    checked_operation: Operation = operation
    return checked_operation


def is_sound(column: str, value: Any) -> bool:
    """Return whether a value is valid for one column of an operation."""
    return bool(_OPERATION[column](value))


def check_heading(given: dict[str, Any]) -> None:
    """Validate every part of an operation except its changes. Raises `Invalid`."""
    if is_sound("format", given.get("format")) and given["format"] > FORMAT:
        raise TooNew(f"A newer contextui wrote it (format {given['format']}). Upgrade contextui.")
    for name, check in _OPERATION.items():
        if not check(given.get(name)):
            raise Invalid(f"Its {name} is missing or malformed.")
    if not is_unicode("".join(given.get(name) or "" for name in ("actor", "instance", "verb", "branch", "commit"))):
        raise Invalid("It holds text that is not valid Unicode.")


def check_change(fields: dict[str, Any], *, creates: bool) -> str:
    """Check one record's change, and return its fields as JSON."""
    encoded = check_fields(fields)
    if not creates and ("record" in fields or "handle" in fields):
        raise Invalid("It changes a record's type or id.")
    needed = _SET_AT_CREATION if fields.get("record") == "project" else (*_SET_AT_CREATION, "touched_at")
    if creates and (missing := [name for name in needed if name not in fields]):
        raise Invalid(f"A new record has no {missing[0]}.")
    return encoded


def check_fields(fields: dict[str, Any]) -> str:
    """Check each field's value, and return the fields as JSON."""
    for name, value in fields.items():
        check = _CHECKS.get(name) or _check_for(name)
        if not (name not in NEVER_REMOVED if value is None else check(value)):
            raise Invalid(f"The field {quoted(ascii(name)[1:-1])} has a value that it cannot have.")
    encoded, size = _encoded(fields)
    # Any number of links is allowed.
    if size > _MAX_FIELD_BYTES and any(_encoded(value)[1] > _MAX_FIELD_BYTES for value in fields.values()):
        raise TooLarge("One of its records is over the limit of 1 MB for each text.")
    return encoded


def first_fault(store: Store, changes: Iterable[tuple[str, str, Fields, bool]]) -> tuple[str, str] | None:
    """Return the uid of the first record whose change does not suit its type, and the reason.

    Each change is given as the record's uid, its type, the changed fields and whether it creates the record.
    """
    known: dict[str, str] = {}
    references: list[tuple[str, str, Collection[str]]] = []
    for uid, record, fields, creates in changes:
        if found := fault(record, fields, creates=creates):
            return uid, found
        if fields.get("record", record) != record:
            return uid, "it is made twice, as two types of record"
        known[uid] = record
        references += ((uid, *target) for target in targets(record, fields))
    if others := list({target for _, target, _ in references} - known.keys()):
        query = "SELECT uid, record FROM record WHERE uid IN (SELECT value FROM json_each(?))"
        known |= dict(store.run(query, [json.dumps(others)]))
    for uid, target, allowed in references:
        if target in known and known[target] not in allowed:
            return uid, f"it leads to a record of the type {known[target]}, not {' or '.join(allowed)}"
    return None


def fault(record: str, change: Fields, *, creates: bool) -> str | None:
    """Return the reason why a record of this type cannot have the change, if there is one."""
    if record not in FIELDS:
        return f"{quoted(record)} is not a type of record"
    if record == "project" and (change.get("gone") == "purged" or (creates and "title" not in change)):
        return "a project cannot be purged whole"
    if creates and change.keys() <= KEPT_FIELDS:  # A purge has blanked it.
        return None
    for field in _REQUIRED[record]:
        name = field.stored_as
        if (creates or name in change) and not change.get(name):
            return f"the {record} would have no {name}"
        if field.choices and name in change and change[name] not in field.choices:
            return f"{quoted(change[name])} is no {record}'s {name}"
    for name, declared in _restricted(record, tuple(change)):
        if declared is None and change[name] is not None:
            return f"no {record} has {name.partition(':')[0]}"
    return None


def targets(record: str, change: Fields) -> Iterator[tuple[str, Collection[str]]]:
    """Yield the uid of each record that a valid change refers to, with the types that the referred record may have."""
    for name, field in _restricted(record, tuple(change)):
        if not (field and field.targets and (value := change[name])):
            continue
        if ":" in name:
            yield name.partition(":")[2], field.targets
        elif isinstance(value, list):
            yield from ((line[0], field.targets) for line in value if isinstance(line, list))
        else:
            yield value, field.targets


@lru_cache(maxsize=256)  # The changes of a bulk save repeat the same names.
def _restricted(record: str, names: tuple[str, ...]) -> list[tuple[str, Field[Any] | None]]:
    """Return the field names that only some record types may have, each with its `Field` on this type or None."""
    declared = {field.stored_as: field for field in (STORED["session"], *FIELDS[record])}
    kinds = ((name, name.partition(":")[0]) for name in names)
    return [(name, declared.get(kind)) for name, kind in kinds if kind in _RESTRICTED]


def _check_for(name: str) -> Check:
    if name.startswith(APPENDED) or (name.startswith(comments.PREFIX) and not comments.is_field_name(name)):
        return lambda _: False
    kind, colon, _ = name.partition(":")
    return _CHECKS.get(kind + colon, types.is_shallow)


def _encoded(value: Any) -> tuple[str, int]:
    """Return a value as JSON, and the size of that in bytes."""
    try:
        text = encode(value)
        return text, len(text.encode())
    except (UnicodeEncodeError, ValueError, TypeError, RecursionError):
        raise Invalid("It holds text that is not valid Unicode, or a value that JSON cannot hold.") from None

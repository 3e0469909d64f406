"""Checking an operation. One that is written here passes the same checks as one that arrives.

Verbs and fields that this version does not know are let through, to be kept and passed on.
"""

import re
from collections.abc import Callable
from typing import Any

from contextui.model import vocabulary
from contextui.store.merge import APPENDED
from contextui.store.operations import COLUMNS, FORMAT, Operation
from contextui.store.records import encode
from contextui.store.words import TEXTS
from contextui.text import is_unicode, quoted

Check = Callable[[Any], object]

NEVER_REMOVED = frozenset(("record", "handle", "created_at", "updated_at", "touched_at"))
_UID = re.compile("[0-9a-f]{32}")
_YEAR_1, _YEAR_9000 = -62_000_000_000_000_000, 222_000_000_000_000_000
_CENTURY = 3_200_000_000_000_000
_MOST_FIELD_BYTES = 8 * vocabulary.MAX_BODY_BYTES


class Invalid(Exception):
    """Its message is a sentence about the operation."""


class TooLarge(Invalid):
    """Its changes are well formed."""


class TooNew(Invalid):
    """An upgrade would make it usable."""


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _name(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 2 * vocabulary.MAX_TITLE_LENGTH


def is_uid(value: Any) -> object:
    return isinstance(value, str) and _UID.fullmatch(value)


def _version(value: Any) -> bool:
    return isinstance(value, str) and (not value or all(map(is_uid, value.split(" "))))


def _whole(least: int, most: int) -> Check:
    return lambda value: type(value) is int and least <= value <= most


def _optional(check: Check) -> Check:
    return lambda value: value is None or check(value)


def _each(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _is_shallow(value: Any, room: int = 2 * vocabulary.MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return room > 0 and all(_is_shallow(part, room - 1) for part in parts)


def _quote(value: Any) -> object:
    return isinstance(value, list) and len(value) == 2 and is_uid(value[0]) and _version(value[1])


def _git_state(value: Any) -> bool:
    parts: dict[str, Check] = {
        "changed_files": _each(_text),
        "new_files": _each(_text),
        "unpushed_commits": _each(_text),
        "recent_commits": _each(_text),
        "staged": _text,
        "unstaged": _text,
    }
    return isinstance(value, dict) and all(name in parts and parts[name](part) for name, part in value.items())


def _citation(value: Any) -> bool:
    parts: dict[str, Check] = {"path": _name, "digest": _text, "excerpt": _optional(_text), "owner": _optional(_text)}
    parts |= dict.fromkeys(("blob", "commit"), _optional(_commit))
    parts |= dict.fromkeys(("first", "last", "opening", "repeats"), _optional(_whole(0, 2**64)))

    def is_version(one: Any) -> bool:
        return isinstance(one, dict) and all(parts[name](part) for name, part in one.items() if name in parts)

    return value is True or (isinstance(value, dict) and bool(_each(is_version)(value.get("versions", []))))


def _commit(value: Any) -> object:
    return isinstance(value, str) and re.fullmatch(r"\w[^\0]{0,200}", value)  # It is given to git, so is no option.


_TIME = _whole(_YEAR_1, _YEAR_9000)
_OPERATION: dict[str, Check] = {
    **dict.fromkeys(("uid", "origin", "replica"), is_uid),
    **dict.fromkeys(("actor", "instance", "verb"), _name),
    **dict.fromkeys(("session", "reverts"), _optional(is_uid)),
    "sequence": _whole(1, 2**53),
    "clock": _whole(0, _YEAR_9000),
    "at": _TIME,
    "branch": _optional(_text),
    "commit": _optional(_commit),
    "format": _whole(1, 2**31),
}
_TEXTS = (
    "key", "namespace", "title", "body", "details", "what_worked", "what_failed", "rationale", "answer",
    "close_reason", "success_criteria", "decisions", "remarks", "source", "channel", "action_type", "status",
    "branch", "imported_from", "imported_as",
)  # fmt: skip
_FIELDS: dict[str, Check] = {
    **dict.fromkeys((*_TEXTS, *(APPENDED + name for name in TEXTS)), _text),
    **dict.fromkeys(("record", "handle", "external_id", "kind", "actor", "prefix", "tag:"), _name),
    **dict.fromkeys(("parent", "plan", "scope", "session", "superseded_by", "caused_by", "previous"), is_uid),
    **dict.fromkeys(("note_set", "extends"), is_uid),
    "note_count": _whole(0, 2**53),
    **dict.fromkeys(("created_at", "updated_at", "touched_at", "deleted_at", "closed_at", "deferred_until"), _TIME),
    **dict.fromkeys(("drafted_summary", "drafted_decisions", "drafted_remarks"), _each(_quote)),
    "remaining": _each(lambda line: _text(line) or _quote(line)),
    "commit": _commit,
    "priority": _whole(0, len(vocabulary.PRIORITIES) - 1),
    "ttl": _whole(0, _CENTURY),
    "duration_seconds": _whole(-(2**40), 2**40),
    "position": lambda value: type(value) in (int, float) and abs(value) < 2**62,
    "pinned": lambda value: value is True or value == 1,
    "gone": lambda value: value in ("purged", "unmade"),
    "metadata": lambda value: isinstance(value, dict) and _is_shallow(value),
    "git": _git_state,
    "selection": _each(_text),
    "plans": _each(is_uid),
    "based_on": _quote,
    "holds:": _version,
    "member:": _version,
    "cites:": lambda value: _citation(value) and _is_shallow(value),
}
_FROM_THE_START = ("record", "handle", "created_at", "updated_at")


def are_positions(given: Any) -> bool:
    return isinstance(given, dict) and all(
        re.fullmatch(f"{_UID.pattern}-{_UID.pattern}", name) and _whole(1, 2**53)(last) for name, last in given.items()
    )


def checked(given: Any) -> Operation:
    if not isinstance(given, dict) or not isinstance(given.get("changes"), list):
        raise Invalid("It is not an operation: those are objects with a list of changes.")
    check_heading(given)
    for change in given["changes"]:
        if not (isinstance(change, dict) and is_uid(change.get("record")) and _version(change.get("replaces"))):
            raise Invalid("One of its changes does not say which record, or which version, it changes.")
        if not isinstance(change.get("fields"), dict):
            raise Invalid("One of its changes has no fields.")
    for change in given["changes"]:
        check_change(change["fields"], is_making=not change["replaces"])
    if len({change["record"] for change in given["changes"]}) < len(given["changes"]):
        raise Invalid("It changes one record twice.")
    operation: Any = {name: given.get(name) for name in (*COLUMNS, "changes")}
    checked_operation: Operation = operation
    return checked_operation


def is_sound(column: str, value: Any) -> bool:
    return bool(_OPERATION[column](value))


def check_heading(given: dict[str, Any]) -> None:
    """Check all of an operation but its changes."""
    if is_sound("format", given.get("format")) and given["format"] > FORMAT:
        raise TooNew(f"A newer contextui wrote it (format {given['format']}). Upgrade contextui.")
    for name, check in _OPERATION.items():
        if not check(given.get(name)):
            raise Invalid(f"Its {name} is missing or malformed.")
    if not is_unicode("".join(given.get(name) or "" for name in ("actor", "instance", "verb", "branch", "commit"))):
        raise Invalid("It holds text that is not valid Unicode.")


def check_change(fields: dict[str, Any], *, is_making: bool) -> str:
    """Returns the fields as JSON."""
    encoded = check_fields(fields)
    if not is_making and ("record" in fields or "handle" in fields):
        raise Invalid("It changes a record's type or id.")
    needed = _FROM_THE_START if fields.get("record") == "project" else (*_FROM_THE_START, "touched_at")
    if is_making and (missing := [name for name in needed if name not in fields]):
        raise Invalid(f"A new record has no {missing[0]}.")
    return encoded


def check_fields(fields: dict[str, Any]) -> str:
    """Returns them as JSON."""
    for name, value in fields.items():
        check = _FIELDS.get(name) or _check_for(name)
        if not (name not in NEVER_REMOVED if value is None else check(value)):
            raise Invalid(f"The field {quoted(ascii(name)[1:-1])} has a value that it cannot have.")
    encoded, size = _encoded(fields)
    # Any number of links is allowed.
    if size > _MOST_FIELD_BYTES and any(_encoded(value)[1] > _MOST_FIELD_BYTES for value in fields.values()):
        raise TooLarge("One of its records is over the limit of 1 MB for each text.")
    return encoded


def _check_for(name: str) -> Check:
    if name.startswith(APPENDED):
        return lambda _: False
    kind, colon, _ = name.partition(":")
    return _FIELDS.get(kind + colon, _is_shallow)


def _encoded(value: Any) -> tuple[str, int]:
    """As JSON, with its size in bytes."""
    try:
        text = encode(value)
        return text, len(text.encode())
    except (UnicodeEncodeError, ValueError, TypeError, RecursionError):
        raise Invalid("It holds text that is not valid Unicode, or a value that JSON cannot hold.") from None

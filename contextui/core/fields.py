"""Checking what users give, and turning it into stored fields. All their text passes through here."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from functools import partial
from typing import Any

from contextui.clock import parse_future, parse_lifetime
from contextui.core import secrets
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import vocabulary as words
from contextui.store.records import Fields, State
from contextui.text import did_you_mean, fold, quoted

Cleaner = Callable[[Workspace, str, Any], Any]
Masker = Callable[[str], tuple[str, int]]


def long_text(space: Workspace, name: str, value: Any, mask: Masker = secrets.mask) -> str | None:
    text = _string(name, value)
    check_size(name, text)
    if not space.keep_secrets and space.settings["mask_secrets"]:
        text, count = mask(text)
        space.masked_secrets += count
    return text if text.strip() else None


def check_size(name: str, text: str) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise BadInput(f"The {name} is not valid Unicode. Convert it to UTF-8 and try again.") from None
    if size > words.MAX_BODY_BYTES:
        raise BadInput(f"The {name} is {size:,} bytes; the limit is 1 MB. Keep it in a file and cite that.")


def line(space: Workspace, name: str, value: Any, mask: Masker = secrets.mask) -> str | None:
    text = _string(name, value).strip()
    if len(text) > words.MAX_TITLE_LENGTH:
        raise BadInput(f"The {name} has {len(text):,} characters; the limit is {words.MAX_TITLE_LENGTH}.")
    masked = long_text(space, name, text, mask)
    return masked and " ".join(part.strip() for part in masked.splitlines())


def identifier(space: Workspace, name: str, value: Any) -> str | None:
    """A line by which something is found again, so two that differ in a secret must stay different."""
    return line(space, name, value, secrets.mask_name)


def stored_key(space: Workspace, key: str) -> str:
    """A key, or a filter that names one, as a save would store it. It is not counted as a masked secret."""
    return secrets.mask_name(key)[0] if not space.keep_secrets and space.settings["mask_secrets"] else key


def required(cleaner: Cleaner) -> Cleaner:
    def clean(space: Workspace, name: str, value: Any) -> Any:
        if (cleaned := cleaner(space, name, value)) is None:
            raise BadInput(f"The {name} is empty. Give it some text.")
        return cleaned

    return clean


def strings(name: str, value: Any) -> list[str]:
    """A list of texts; one text alone counts as a list of it."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, list | tuple | set | frozenset) or not all(isinstance(v, str) for v in value):
        raise BadInput(f"The {name} must be a list of texts.")
    return list(value)


def tags(space: Workspace, given: Any) -> list[str]:
    """Tags as typed, less a leading `#`. A comma separates two, as it does in filters."""
    typed = (part.strip().lstrip("#") for text in strings("tags", given) for part in text.split(","))
    found = {fold(tag): tag for part in typed if (tag := identifier(space, "tag", part))}
    _check_tag_count(len(found))
    return list(found.values())


def retagged(state: State | None, add: Iterable[str] = (), remove: Iterable[str] = ()) -> Fields:
    """The change that adds and removes tags. A tag keeps the letter case that it was first given in."""
    present = state.members("tag") if state else {}
    change: dict[str, str | None] = dict.fromkeys(map(fold, remove))
    change |= {fold(tag): present.get(fold(tag), tag) for tag in add}
    _check_tag_count(sum(tag is not None for tag in (present | change).values()))
    return {f"tag:{name}": tag for name, tag in change.items()}


def with_tags(state: State | None, wanted: Iterable[str]) -> Fields:
    """The change after which a record has exactly these tags."""
    return retagged(state, add=wanted, remove=state.members("tag") if state else ())


def clean(space: Workspace, record: str, values: Mapping[str, Any]) -> Fields:
    """Stored fields for the values that were given. None means not given; an empty text clears."""
    known = FIELDS[record]
    cleaned = {}
    for name, value in values.items():
        if value is None:
            continue
        if name not in known:
            hint = did_you_mean(name, known) or f" It has: {', '.join(known)}."
            raise BadInput(f"{'An' if record == 'issue' else 'A'} {record} has no {quoted(name)} to set.{hint}")
        cleaned[stored_name(name)] = known[name](space, name.replace("_", " "), value)
    if cleaned.get("deferred_until") is not None and cleaned.setdefault("status", "deferred") != "deferred":
        raise BadInput(f"A date goes only with the status deferred, not {cleaned['status']}. Leave one of them out.")
    return cleaned


def stored_name(name: str) -> str:
    return _STORED_AS.get(name, name)


def _check_tag_count(count: int) -> None:
    if count > words.MAX_TAGS:
        raise BadInput(f"That makes {count} tags; the limit is {words.MAX_TAGS} on a record.")


def _string(name: str, value: Any) -> str:
    if not isinstance(value, str):
        sort = "an object" if isinstance(value, dict) else "a list" if isinstance(value, list) else None
        found = sort or quoted(json.dumps(value, default=str))
        raise BadInput(f"The {name} must be text, not {found}.")
    return value


def _one_of(choices: Collection[str]) -> Cleaner:
    return lambda _, name, value: words.choose(name, _string(name, value), choices)


def _priority(_: Workspace, name: str, value: Any) -> int:
    return words.priority_rank(_string(name, value))


def _lifetime(_: Workspace, name: str, value: Any) -> int | None:
    text = _string(name, value).strip()
    return None if text.lower() in ("", "default") else parse_lifetime(text)


def _future_time(space: Workspace, name: str, value: Any) -> int | None:
    text = value.isoformat() if isinstance(value, date) else _string(name, value).strip()
    return parse_future(text, space.now()) if text else None


def _flag(_: Workspace, name: str, value: Any) -> bool | None:
    if not isinstance(value, bool):
        raise BadInput(f"The field {name} must be true or false.")
    return value or None


def _prefix(_: Workspace, name: str, value: Any) -> str:
    text = _string(name, value).strip().upper()
    if not (text.isascii() and text.isalnum() and len(text) <= 12):
        raise BadInput(f"An issue prefix is 1 to 12 letters or digits, not {quoted(text)}.")
    return text


def _metadata(space: Workspace, name: str, value: Any) -> Any:
    try:
        size = len(json.dumps(value, allow_nan=False)) if isinstance(value, dict) else None
    except (TypeError, ValueError, RecursionError):
        size = None
    if size is None or size > words.MAX_BODY_BYTES:
        raise BadInput(f"The {name} must be a JSON object of at most 1 MB.")
    return masked_json(space, name, value) or None


def masked_json(space: Workspace, name: str, value: Any, depth: int = 0, key: str = "") -> Any:
    """With every text masked, keys too. `key` is the one that the value stands under."""
    if depth > words.MAX_DEPTH:
        raise BadInput(f"The {name} is nested over {words.MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, dict):
        masked = {}
        for own, part in value.items():
            label = value.get("name", value.get("key", key)) if own == "value" else own
            stored = long_text(space, name, str(own), secrets.mask_name) or str(own)
            masked[stored] = masked_json(space, name, part, depth + 1, str(label))
        return masked
    if isinstance(value, list | tuple):
        return [masked_json(space, name, part, depth + 1, key) for part in value]
    return (
        (long_text(space, name, value, partial(secrets.mask_value, key)) or value) if isinstance(value, str) else value
    )


_STORED_AS = {"description": "body", "summary": "body", "type": "kind", "name": "title"}

FIELDS: dict[str, dict[str, Cleaner]] = {
    "note": {
        "body": required(long_text),
        "key": identifier,
        "kind": _one_of(words.NOTE_KINDS),
        "priority": _priority,
        "ttl": _lifetime,
        "pinned": _flag,
        "what_worked": long_text,
        "what_failed": long_text,
        "rationale": long_text,
        "source": line,
        "channel": identifier,
        "action_type": _one_of(words.ACTION_TYPES),
        "metadata": _metadata,
    },
    "thread": {"title": required(identifier), "kind": _one_of(words.THREAD_KINDS), "answer": long_text},
    "plan": {
        "title": required(line),
        "body": long_text,
        "success_criteria": long_text,
        "status": _one_of(words.PLAN_STATUSES),
    },
    "issue": {
        "title": required(line),
        "description": long_text,
        "details": long_text,
        "type": _one_of(words.ISSUE_TYPES),
        "priority": _priority,
        "status": _one_of(words.ISSUE_STATUSES),
        "deferred_until": _future_time,
        "close_reason": long_text,
        "metadata": _metadata,
    },
    "checkpoint": {
        "name": required(identifier),
        "status": line,
        "summary": long_text,
        "decisions": long_text,
        "remarks": long_text,
    },
    "session": {"name": required(identifier), "description": long_text, "channel": identifier},
    "branch": {"name": required(identifier), "description": long_text},
    "project": {"name": required(identifier), "description": long_text, "prefix": _prefix},
}
"""What can be set on each sort of record, by the name that users know it by."""

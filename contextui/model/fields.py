"""Field types, and the descriptors with which `records` declares each field."""

import re
from collections.abc import Callable, Collection
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from contextui.model.vocabulary import MAX_BODY_BYTES, MAX_DEPTH, MAX_TITLE_LENGTH, PRIORITIES

T_co = TypeVar("T_co", covariant=True)
Check = Callable[[Any], object]
"""A test of a JSON value, which returns something true if the value is valid."""

UID = re.compile("[0-9a-f]{32}")
FIRST_MOMENT, LAST_MOMENT = -62_000_000_000_000_000, 222_000_000_000_000_000  # About the years 1 and 9000.
_CENTURY = 3_200_000_000_000_000


def is_text(value: Any) -> bool:
    return isinstance(value, str)


def is_name(value: Any) -> bool:
    # Masking a secret can make a name longer than the limit on what is typed.
    return isinstance(value, str) and 0 < len(value) <= 2 * MAX_TITLE_LENGTH


def is_uid(value: Any) -> object:
    return isinstance(value, str) and UID.fullmatch(value)


def is_version(value: Any) -> bool:
    """Check a record's version: the uids of its latest operations, joined by spaces."""
    return isinstance(value, str) and (not value or all(map(is_uid, value.split(" "))))


def is_commit(value: Any) -> object:
    # It is passed to git, so it must not look like an option.
    return isinstance(value, str) and re.fullmatch(r"\w[^\0]{0,200}", value)


def is_shallow(value: Any, levels: int = 2 * MAX_DEPTH) -> bool:
    """Check that a JSON value is not nested deeply enough to exhaust the stack."""
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(part, levels - 1) for part in parts)


def integer(least: int, most: int) -> Check:
    return lambda value: type(value) is int and least <= value <= most


def optional(check: Check) -> Check:
    return lambda value: value is None or check(value)


def list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _is_quote(value: Any) -> object:
    return isinstance(value, list) and len(value) == 2 and is_uid(value[0]) and is_version(value[1])


def _is_git_state(value: Any) -> bool:
    checks = dict.fromkeys(("changed_files", "new_files", "unpushed_commits", "recent_commits"), list_of(is_text))
    checks |= {"staged": is_text, "unstaged": is_text}
    return isinstance(value, dict) and all(name in checks and checks[name](part) for name, part in value.items())


_RUN_LENGTH = 8
"""How many numbers a cited version has for finding its tokens."""


def _is_named_code(value: Any) -> object:
    checks = {"commit": optional(is_commit), "present": list_of(is_text), "absent": list_of(is_text)}
    return isinstance(value, dict) and all(name in checks and checks[name](part) for name, part in value.items())


def _is_cited_version(value: Any) -> bool:
    checks: dict[str, Check] = {"path": is_name, "digest": is_text}
    checks |= dict.fromkeys(("excerpt", "owner", "symbol", "tokens", "scope"), optional(is_text))
    checks |= {"as_words": lambda part: part is True, "parts": list_of(is_text)}
    checks["run"] = lambda part: list_of(integer(0, 2**32))(part) and len(part) == _RUN_LENGTH and part[0]
    checks |= dict.fromkeys(("blob", "commit"), optional(is_commit))
    checks |= dict.fromkeys(("first", "last", "opening", "repeats"), optional(integer(0, 2**64)))
    return isinstance(value, dict) and all(checks[name](part) for name, part in value.items() if name in checks)


def _is_citation(value: Any) -> object:
    if not isinstance(value, dict):
        return value is True
    return list_of(_is_cited_version)(value.get("versions", [])) and is_shallow(value)


class FieldType(NamedTuple):
    """A kind of value, and how fields that hold it are treated."""

    name: str
    is_valid: Check
    """The test that a stored value must pass, whether it is written here or arrives from another store."""
    limit: int = 0
    """The most that a user may give: characters for one line, bytes otherwise."""
    masked: bool = False
    """Whether it holds users' words, in which secrets are masked and from which a purge erases."""
    searched: bool = False
    """Whether search reads it, by words and by meaning."""
    merged: bool = False
    """Whether it can be appended to, and keeps a concurrent edit as a conflict. Otherwise the later value wins."""


TEXT = FieldType("text", is_text, MAX_BODY_BYTES, masked=True, searched=True, merged=True)
"""Markdown of any number of lines."""
LINE = FieldType("line", is_text, MAX_TITLE_LENGTH, masked=True)
IDENTIFIER = FieldType("identifier", is_text, MAX_TITLE_LENGTH, masked=True)
"""A line by which a record is found again, so two that differ only in a secret stay different when masked."""
ACTOR = FieldType("actor", is_text, MAX_TITLE_LENGTH, masked=True)
"""The name of a person or an agent."""
COMMENT = FieldType("comment", is_text, MAX_BODY_BYTES)
"""The text of one comment, which `comments` describes."""
JSON = FieldType("JSON", lambda value: isinstance(value, dict) and is_shallow(value), MAX_BODY_BYTES, masked=True)
CHOICE = FieldType("choice", is_text)
FLAG = FieldType("flag", lambda value: value is True or value == 1)
PRIORITY = FieldType("priority", integer(0, len(PRIORITIES) - 1))
LIFETIME = FieldType("lifetime", integer(0, _CENTURY))
TIME = FieldType("time", integer(FIRST_MOMENT, LAST_MOMENT))
PREFIX = FieldType("prefix", is_name, 12)

# Only contextui writes values of these types.
STRING = FieldType("string", is_text)
STRINGS = FieldType("strings", list_of(is_text))
NAME = FieldType("name", is_name)
COUNT = FieldType("count", integer(0, 2**53))
SECONDS = FieldType("seconds", integer(-(2**40), 2**40))
POSITION = FieldType("position", lambda value: type(value) in (int, float) and abs(value) < 2**62)
COMMIT = FieldType("commit", is_commit)
GIT_STATE = FieldType("git state", _is_git_state)
CITATION = FieldType("citation", _is_citation)
NAMED_CODE = FieldType("named code", _is_named_code)
REMOVAL = FieldType("removal", lambda value: value in ("purged", "unmade"))
VERSION = FieldType("version", is_version)
REFERENCE = FieldType("reference", is_uid)
REFERENCES = FieldType("references", list_of(is_uid))
QUOTE = FieldType("quote", _is_quote)
"""A record as it was at one time: its uid and its version."""
QUOTES = FieldType("quotes", list_of(_is_quote))
LINES_OR_QUOTES = FieldType("lines or quotes", list_of(lambda line: is_text(line) or _is_quote(line)))
ANY = FieldType("any", is_shallow)


class _HasFields(Protocol):
    @property
    def fields(self) -> dict[str, Any]: ...


class Field(Generic[T_co]):
    """The declaration of one field. On a record, it reads as the field's value, or as `default` if it has none.

    - `stored_as` is its name in the journal, if that is not the attribute's name.
    - `required` fields are in every record of the type, and have one of the `choices` if there are any.
    - `targets` are the types of record that it may refer to.
    - `help` describes it to people. A field that has this can be set by users, and gets an option of `edit`. A note's
      field also gets an option of `save` and, unless it is `advanced`, a place in the agents' tools and the app's form.
    - `label` heads it in Markdown and in forms, `option` is its flag, and `agent_help` describes it to agents.
    """

    name: str
    stored_as: str

    def __init__(
        self,
        type: FieldType,
        help: str = "",
        *,
        default: Any = None,
        stored_as: str = "",
        required: bool = False,
        choices: Collection[str] = (),
        targets: Collection[str] = (),
        label: str = "",
        option: str = "",
        agent_help: str = "",
        advanced: bool = False,
    ) -> None:
        self.type = type
        self.help = help
        self.default = default
        self.stored_as = stored_as
        self.required = required
        self.choices = choices
        self.targets = targets
        self.label = label
        self.option = option
        self.agent_help = agent_help
        self.advanced = advanced

    def __set_name__(self, owner: object, name: str) -> None:
        self.name = name
        self.stored_as = self.stored_as or name
        self.label = self.label or name.replace("_", " ").capitalize()
        self.option = self.option or f"--{name.replace('_', '-')}"

    def __get__(self, record: _HasFields, owner: object = None) -> T_co:
        value: T_co = record.fields.get(self.stored_as, self.default)
        return value


class Links(Field[dict[str, Any]]):
    """A set of fields that are stored as `kind:target`, so that each is added and removed on its own.

    On a record, it reads as a map of targets to their values.
    """

    def __get__(self, record: _HasFields, owner: object = None) -> dict[str, Any]:
        return links(record.fields, self.stored_as)


def links(fields: dict[str, Any], kind: str) -> dict[str, Any]:
    """Return the targets and values of the fields named `kind:target`."""
    prefix = f"{kind}:"
    return {name[len(prefix) :]: value for name, value in fields.items() if name.startswith(prefix)}

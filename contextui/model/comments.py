"""How a comment is stored: as the link `comment:TIME TOKEN AUTHOR`, whose value is its text.

Each comment is a field of its own, so it is journaled once, and comments from different machines never conflict. The
token tells apart comments that have the same time and author.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from contextui.model import fields as types

KIND = "comment"
PREFIX = f"{KIND}:"
TOKEN_LENGTH = 8
_NAME = re.compile(rf"{PREFIX}(-?[0-9]{{1,18}}) [0-9a-f]+ (.+)", re.DOTALL)


class StoredComment(NamedTuple):
    at: int
    name: str
    """The name of its field."""
    actor: str
    body: str


def field_name(at: int, token: str, actor: str) -> str:
    return f"{PREFIX}{at} {token[:TOKEN_LENGTH]} {actor}"


def is_field_name(name: str) -> bool:
    """Return whether a name has a valid time, token and author."""
    parts = _NAME.fullmatch(name)
    return bool(parts and types.TIME.is_valid(int(parts[1])) and types.is_name(parts[2]))


def texts(fields: Mapping[str, Any]) -> list[str]:
    """Return the text of each comment among a record's fields, oldest first."""
    return [one.body for one in read(fields)]


def read(fields: Mapping[str, Any]) -> list[StoredComment]:
    """Return the comments among a record's or a change's fields, oldest first."""
    names = (_NAME.fullmatch(name) for name in fields if name.startswith(PREFIX) and fields[name])
    return sorted(StoredComment(int(parts[1]), parts[0], parts[2], fields[parts[0]]) for parts in names if parts)

"""The argument types that actions share: references to records, paths and pages."""

import os
from collections.abc import Sequence
from typing import Generic, TypeVar

from contextui.errors import BadInput
from contextui.model.items import Item

T = TypeVar("T")

Ref = str | Item
"""A record, or its id, key, name or title."""
Refs = Ref | Sequence[Ref]
FilePath = str | os.PathLike[str]


class Page(Generic[T]):
    """One page of a list, with the length of the whole list."""

    def __init__(self, items: list[T], total: int) -> None:
        self.items, self.total = items, total


def as_reference(ref: object) -> str:
    """Return the text that names a record, given the record or such a text."""
    if isinstance(ref, Item):
        return ref.id
    if not isinstance(ref, str):
        raise BadInput(f"A reference is a record, or its id, key or title; not {type(ref).__name__}.")
    return ref


def as_optional_reference(ref: Ref | None) -> str | None:
    return None if ref is None else as_reference(ref)


def as_references(refs: Refs) -> list[str]:
    """Return the texts that name one record or several."""
    if isinstance(refs, Sequence) and not isinstance(refs, str):
        return [as_reference(ref) for ref in refs]
    return [as_reference(refs)]


def page(found: Sequence[T], limit: int | None, offset: int) -> list[T]:
    """Return up to `limit` items from `offset` on. A limit of None or 0 means all."""
    check_page(limit, offset)
    return list(found[offset : offset + limit if limit else None])


def check_page(limit: int | None, offset: int) -> None:
    if not all(isinstance(count, int) and count >= 0 for count in (limit or 0, offset)):
        raise BadInput(f"limit and offset are whole numbers from 0 up, not {limit!r} and {offset!r}.")

"""What every call shares: its workspace, references and pages."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self, TypeVar

from contextui.actions import renewal
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Item

T = TypeVar("T")
Ref = str | Item
"""A record, or its id, key, name or title."""
Refs = Ref | Sequence[Ref]
FilePath = str | os.PathLike[str]

_BACKUP_SECONDS = 0.1


class Calls:
    def __init__(self, space: Workspace, *, keep_secrets: bool = False) -> None:
        self.notices: list[str] = []
        """What the last call had to say, such as that it masked a secret."""
        self._space = space
        self._keep_secrets = keep_secrets

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._space.back_up(_BACKUP_SECONDS)
        self._space.store.close()

    @contextmanager
    def _call(self) -> Iterator[Workspace]:
        space = self._space.fresh()
        space.keep_secrets = self._keep_secrets
        losses: list[str] = []
        try:
            yield space
            losses = renewal.check(space)
        finally:
            self.notices = [str(notice) for notice in space.take_notices() + losses]


def reference(ref: object) -> str:
    if isinstance(ref, Item):
        return ref.id
    if not isinstance(ref, str):
        raise BadInput(f"A reference is a record, or its id, key or title; not {type(ref).__name__}.")
    return ref


def optional(ref: Ref | None) -> str | None:
    return None if ref is None else reference(ref)


def several(refs: Refs) -> list[str]:
    return [*map(reference, refs if isinstance(refs, Sequence) and not isinstance(refs, str) else [refs])]


def page(found: Sequence[T], limit: int | None, offset: int) -> list[T]:
    """As on the command line, a limit of 0 is none."""
    check_page(limit, offset)
    return list(found[offset : offset + limit if limit else None])


def check_page(limit: int | None, offset: int) -> None:
    if not all(isinstance(count, int) and count >= 0 for count in (limit or 0, offset)):
        raise BadInput(f"limit and offset are whole numbers from 0 up, not {limit!r} and {offset!r}.")

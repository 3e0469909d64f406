"""Identities, and the short aliases that people type for them."""

import hashlib
from collections.abc import Iterator
from itertools import count

from contextui.store.database import Store

HANDLE_LENGTH = 6
_LETTERS = "abcdefghjkmnpqrstvwxyz"
_DIGITS = "23456789"


def derived_uid(*source: str) -> str:
    """The same uid wherever and whenever the same thing is imported."""
    return hashlib.blake2b("\0".join(source).encode(), digest_size=16).hexdigest()


def new_handle(store: Store, uid: str, *, prefix: str = "", length: int = HANDLE_LENGTH) -> str:
    return next(
        handle
        for code in _codes(uid, length)
        if not store.run("SELECT 1 FROM record WHERE handle = ?", [handle := prefix + code])
    )


def is_taken(store: Store, project: str, handle: str) -> bool:
    return project in store.column("SELECT project FROM record WHERE handle = ?", [handle])


def _codes(uid: str, length: int) -> Iterator[str]:
    """A letter, a digit, then either: so never a word or a number. They grow if short ones run out."""
    for attempt in count():
        bits = int(derived_uid(uid, str(attempt)), 16)
        code = ""
        for alphabet in (_LETTERS, _DIGITS, *[_LETTERS + _DIGITS] * (length - 2 + attempt // 8)):
            bits, digit = divmod(bits, len(alphabet))
            code += alphabet[digit]
        yield code

"""Derived uids, and handles: the short ids that people type for records. Every new record runs its SQL text."""

import hashlib
from collections.abc import Iterator
from itertools import count

from contextui.store.database import Store

HANDLE_LENGTH = 6
_LETTERS = "abcdefghjkmnpqrstvwxyz"
_DIGITS = "23456789"


def derived_uid(*source: str) -> str:
    """Return a uid that depends only on `source`, so that importing the same thing anywhere gives the same record."""
    return hashlib.blake2b("\0".join(source).encode(), digest_size=16).hexdigest()


def new_handle(store: Store, uid: str, *, prefix: str = "", length: int = HANDLE_LENGTH) -> str:
    """Return a handle for a new record that no record in the store has."""
    return next(
        handle
        for code in _codes(uid, length)
        if not store.run("SELECT 1 FROM record WHERE handle = ?", [handle := prefix + code])
    )


def is_taken(store: Store, project: str, handle: str) -> bool:
    return project in store.column("SELECT project FROM record WHERE handle = ?", [handle])


def _codes(uid: str, length: int) -> Iterator[str]:
    """Yield candidates, which slowly get longer. Each starts with a letter and a digit, so it is no word or number."""
    for attempt in count():
        bits = int(derived_uid(uid, str(attempt)), 16)
        code = ""
        for alphabet in (_LETTERS, _DIGITS, *[_LETTERS + _DIGITS] * (length - 2 + attempt // 8)):
            bits, digit = divmod(bits, len(alphabet))
            code += alphabet[digit]
        yield code

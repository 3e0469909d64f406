"""This store's identity among its copies. Two copies must never number operations under one id."""

import socket
from contextlib import suppress

from contextui.store.database import Store


def for_writing(store: Store) -> str:
    """The replica id for the next operation: a new one if the file was copied or put back from a backup."""
    place = f"{socket.gethostname()}:{store.path.stat().st_ino}"
    written = store.value("SELECT coalesce(max(n), 0) FROM operation")
    replica = store.recall("replica")
    if replica is None or store.recall("replica-place") != place or _raise_mark(store, written) > written:
        replica = store.new_uid()
        store.remember("replica", replica)
        store.remember("replica-place", place)
        _raise_mark(store, written)
    return replica


def _raise_mark(store: Store, written: int) -> int:
    """Note beside the file how long its journal is about to be, and return the previous note."""
    mark = store.home / "store.length"
    previous = 0
    with suppress(OSError, ValueError):
        previous = int(mark.read_bytes())
    with suppress(OSError), mark.open("r+b" if previous else "wb") as file:
        file.write(b"%020d" % (written + 1))  # A fixed width spares a truncation, which makes ext4 flush.
    return previous

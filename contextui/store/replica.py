"""This store's identity among its copies. Two copies must never number operations under one id.

Each operation rewrites a small file beside the store, and the store remembers how it left that file.
Copying or restoring either of them, or both, breaks the match. A needless new id does no harm.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

from contextui.paths import SEAL_FILE
from contextui.store import meta_keys
from contextui.store.database import Store


def for_writing(store: Store) -> str:
    """The replica id for the next operation: a new one if the file was copied or put back from a backup."""
    seal = store.home / SEAL_FILE
    replica = store.get_meta(meta_keys.REPLICA)
    if replica is None or store.get_meta(meta_keys.REPLICA_SEAL) != _impression(store, seal):
        replica = store.new_uid()
        store.set_meta(meta_keys.REPLICA, replica)
    # A fixed width spares a truncation, which makes ext4 flush.
    with suppress(OSError), os.fdopen(os.open(seal, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
        file.write(b"%020d" % store.value("SELECT coalesce(max(n), 0) FROM operation"))
    store.set_meta(meta_keys.REPLICA_SEAL, _impression(store, seal))
    return replica


def operations_before_last(home: Path) -> int:
    """How long the journal was when the last operation began. It is known even if nothing of the store is left."""
    try:
        return int((home / SEAL_FILE).read_bytes())
    except (OSError, ValueError):
        return 0


def _impression(store: Store, seal: Path) -> str:
    place = f"{socket.gethostname()}:{store.path.stat().st_ino}"
    try:
        return f"{place}:{seal.stat().st_ctime_ns}:{seal.read_bytes().hex()}"  # No copy keeps a change time.
    except OSError:
        return place

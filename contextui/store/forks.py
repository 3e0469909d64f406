"""Forks: two copies of a store, as from one disk snapshot, that gave different operations the same number.

The operation that arrives keeps the number. This store's own moves to a new stream, in which it syncs like any other.
"""

import json
from collections.abc import Sequence
from contextlib import suppress

from contextui.errors import StoreError
from contextui.store import meta_keys, operations
from contextui.store.database import Store
from contextui.store.handles import derived_uid
from contextui.store.operations import PLACEHOLDER, Operation, Positions

_EXPORT_WAIT_SECONDS = 1


def resolve_forks(store: Store, project: str, arriving: Sequence[Operation]) -> int:
    """Move this store's operations out of the places that others arrive for. Returns how many it moved."""
    uids = {one["uid"] for one in arriving}
    held = operations.occupants(store, project, [one for one in arriving if one["verb"] != PLACEHOLDER])
    displaced: dict[str, list[str]] = {}
    for (stream, _), (uid, verb) in sorted(held.items()):
        if uid not in uids and verb != PLACEHOLDER:
            displaced.setdefault(stream, []).append(uid)
    for run in displaced.values():
        # Any store that has to move the same operations puts them in the same stream.
        replica = derived_uid("fork", *run)
        moves = ((replica, sequence, uid) for sequence, uid in enumerate(run, 1))
        store.run_many("UPDATE operation SET replica = ?, sequence = ? WHERE uid = ?", moves)
    if displaced:
        store.set_meta(meta_keys.REPLICA, None)
        store.run("UPDATE local SET value = '{}' WHERE name LIKE ?", [_agreed_key(project, "%")])
    return sum(map(len, displaced.values()))


def agreed_positions(store: Store, project: str, remote: str) -> Positions:
    """How far each stream is known to hold the same operations here and at a remote."""
    return dict(json.loads(store.get_meta(_agreed_key(project, remote)) or "{}"))


def set_agreed_positions(store: Store, project: str, remote: str, positions: Positions) -> None:
    store.set_meta(_agreed_key(project, remote), json.dumps(positions))


def shared_positions(store: Store, project: str, *, exported: bool = False) -> Positions:
    """How far some remote, past or present, is known to have each stream; if `exported`, or some export."""
    found: Positions = {}
    query = "SELECT iif(name LIKE ?2, value -> 0, value) FROM local WHERE name LIKE ?1 OR name LIKE ?2 OR name = ?3"
    names = [_agreed_key(project, "%"), f"{meta_keys.REMOTE}{project}/%", meta_keys.EXPORTED + project * exported]
    for positions in store.column(query, names):
        found |= {stream: max(last, found.get(stream, 0)) for stream, last in json.loads(positions).items()}
    return found


def record_export(store: Store, project: str) -> None:
    """Others may come to have all that the project has now. A store that cannot be written is exported all the same."""
    with suppress(StoreError), store.transaction(_EXPORT_WAIT_SECONDS):
        store.set_meta(meta_keys.EXPORTED + project, json.dumps(operations.positions(store, project)))


def _agreed_key(project: str, remote: str) -> str:
    return f"{meta_keys.AGREED}{project}/{remote}"

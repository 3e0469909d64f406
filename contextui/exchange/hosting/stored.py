"""One project of a store as a `Remote` and an `Arbiter`."""

from collections.abc import Iterator, Sequence
from typing import Any

from contextui.errors import BadInput
from contextui.exchange.sync.remote import Lease
from contextui.store import arrivals, erasure, operations, validation
from contextui.store.database import Store
from contextui.store.operations import Operation, Positions

_CHANGES_A_BATCH = 5000
_CHARACTERS_A_BATCH = 4_000_000
_ERASING_SECONDS = 2
_LEASES = "SELECT subject, text, actor, instance, expires_at - ?2 FROM claim WHERE project = ?1 AND expires_at > ?2"


class StoredProject:
    """Its leases are the store's own claims, so those who work in the store compete with those who ask."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project

    def positions(self) -> Positions:
        return operations.positions(self._store, self._project)

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        batch: list[Operation] = []
        changes = characters = 0
        for operation in operations.read(self._store, operations.beyond(self._store, self._project, known)):
            batch.append(operation)
            changes += len(operation["changes"]) or 1
            characters += len(operations.as_line(operation))
            if changes >= _CHANGES_A_BATCH or characters >= _CHARACTERS_A_BATCH:
                yield batch
                batch, changes, characters = [], 0, 0
        if batch:
            yield batch

    def send(self, arriving: Sequence[object]) -> None:
        try:
            checked = [validation.checked(one) for one in arriving]
        except validation.Invalid as fault:
            raise BadInput(f"An operation cannot be used. {fault} Nothing was taken in.") from None
        arrivals.take_in(self._store, self._project, checked)
        erasure.finish(self._store, _ERASING_SECONDS)

    def close(self) -> None:
        self._store.close()

    def claim(self, wanted: Lease) -> Lease:
        with self._store.writing():
            now = self._store.clock()
            for row in self._store.run(f"{_LEASES} AND subject = ?3", [self._project, now, wanted.subject]):
                if (held := Lease(*row)).holder != wanted.holder:
                    return held
            self._store.run("DELETE FROM claim WHERE expires_at <= ?", [now])
            self._store.run(
                "REPLACE INTO claim (project, subject, text, actor, instance, ttl, expires_at) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                [self._project, *wanted, now + wanted.lasts],
            )
        return wanted

    def release(self, subject: str, holder: str | None) -> None:
        with self._store.writing():
            query = "DELETE FROM claim WHERE project = ? AND subject = ? AND instance = coalesce(?, instance)"
            self._store.run(query, [self._project, subject, holder])

    def leases(self) -> list[Lease]:
        return [Lease(*row) for row in self._store.run(_LEASES, [self._project, self._store.clock()])]

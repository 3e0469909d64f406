"""One project of a store as a `Remote` and an `Arbiter`."""

from collections.abc import Iterator, Sequence
from typing import Any

from contextui.core import claims
from contextui.core.claim_losses import LAPSED_KEPT
from contextui.errors import BadInput
from contextui.store import ingest, operations, purge, validation
from contextui.store.database import Store
from contextui.store.operations import Operation, Positions
from contextui.sync.remote import Lease

_CHANGES_A_BATCH = 5000
_CHARACTERS_A_BATCH = 4_000_000
_ERASING_SECONDS = 2
# A lease on an issue that has not arrived is kept aside, where the store's own claims do not come upon it.
_ASIDE = "?1 || ' ahead'"
_OURS = f"project IN (?1, {_ASIDE})"
_LEASES = f"SELECT subject, text, actor, instance, expires_at - ?2 FROM claim WHERE {_OURS} AND expires_at > ?2"
_ADMIT = f"""
    UPDATE OR REPLACE claim SET project = ?1 WHERE project = {_ASIDE}
    AND (text IS NOT NULL OR EXISTS (SELECT 1 FROM record WHERE uid = subject AND record = 'issue'))"""


class StoredProject:
    """Its leases are the store's own claims, so those who work in the store compete with those who ask."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project

    def positions(self) -> Positions:
        return operations.positions(self._store, self._project)

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        batch: list[Operation] = []
        changes = characters = 0
        for operation in operations.read(self._store, operations.numbers_after(self._store, self._project, known)):
            batch.append(ingest.prepare_to_send(operation)[0])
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
        with self._store.transaction():
            ingest.apply_operations(self._store, self._project, checked)
            self._store.run(_ADMIT, [self._project])
        purge.finish(self._store, _ERASING_SECONDS)

    def take_in(self, fetched: Sequence[object]) -> None:
        """Like `send`, for what a database behind this store holds already. What cannot be used is set aside."""
        try:
            with self._store.transaction():
                intake = ingest.Receiver(self._store, self._project)
                intake.take_in(intake.checked(fetched))
                self._store.run(_ADMIT, [self._project])
        except validation.TooNew as fault:
            raise BadInput(f"The server's database holds an operation that it cannot use. {fault}") from None
        purge.finish(self._store, _ERASING_SECONDS)

    def close(self) -> None:
        self._store.close()

    def claim(self, wanted: Lease) -> Lease:
        with self._store.transaction():
            now = self._store.clock()
            for row in self._store.run(f"{_LEASES} AND subject = ?3", [self._project, now, wanted.subject]):
                if (held := Lease(*row)).holder != wanted.holder:
                    return held
            self._store.run("DELETE FROM claim WHERE expires_at <= ?", [now - LAPSED_KEPT])
            self._store.run(
                "REPLACE INTO claim (project, subject, text, actor, instance, ttl, expires_at) "
                f"VALUES ({_ASIDE}, ?, ?, ?, ?, ?, ?)",
                [self._project, *wanted, now + wanted.lasts],
            )
            self._store.run(_ADMIT, [self._project])
        return wanted

    def release(self, subject: str, holder: str | None) -> None:
        with self._store.transaction():
            query = f"DELETE FROM claim WHERE {_OURS} AND subject = ? AND instance = coalesce(?, instance)"
            self._store.run(query, [self._project, subject, holder])
        if subject.startswith(claims.TEXT_PREFIX):  # Its holder may be purging the text, which the log would keep.
            with self._store.busy_timeout(_ERASING_SECONDS):
                self._store.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def leases(self) -> list[Lease]:
        return [Lease(*row) for row in self._store.run(_LEASES, [self._project, self._store.clock()])]

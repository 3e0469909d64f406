"""Embeddings, in a disposable SQLite file for each search model, with a queue of the records still to be embedded.

The file is a cache with its own small schema, and every search by meaning reads it, so all its queries are SQL text.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from contextui.errors import Action, NextStep, StoreError
from contextui.model.records import SEARCHED_TEXTS
from contextui.model.vocabulary import RECORDS
from contextui.paths import VECTORS_DIR
from contextui.store import sqlite
from contextui.store.database import Store
from contextui.store.sqlite import Connection, Row

_FORMAT = 1
"""Part of the file's name. Raise it when the tables change, or the parts of a record that are embedded."""
_TIMEOUT_SECONDS = 5
_SCHEMA = """
CREATE TABLE IF NOT EXISTS vector (
    n INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT NOT NULL UNIQUE, project TEXT NOT NULL, data BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS sketch (
    project TEXT NOT NULL, n INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (project, n)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS unsketch AFTER DELETE ON vector
    BEGIN DELETE FROM sketch WHERE project = old.project AND n = old.n; END;
CREATE TABLE IF NOT EXISTS queue (change INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
"""
_TABLES = {"vector", "sketch", "queue", "state"}
_EMBEDDED_TYPES = ", ".join(f"'{name}'" for name in RECORDS)
_EMBEDDED_FIELDS = ", ".join(f"'{name}'" for name in ("key", "title", "remaining", "gone", *SEARCHED_TEXTS))
_TEXT_CHANGES = f"""
    SELECT change.n, record.uid FROM change CROSS JOIN record ON record.uid = change.record
    WHERE change.n > ? AND change.n <= ? AND record.record IN ({_EMBEDDED_TYPES})
    AND (replaces = '' OR EXISTS (
        SELECT 1 FROM json_each(fields) WHERE ltrim(key, '+') IN ({_EMBEDDED_FIELDS}) OR key GLOB 'comment:*'
    ))
    ORDER BY change.n"""
_LAST_CHANGES = f"""
    SELECT max(change.n), uid FROM json_each(?) CROSS JOIN record ON uid = value
    CROSS JOIN change ON change.record = uid
    WHERE record.record IN ({_EMBEDDED_TYPES}) AND gone IS NOT 'purged' GROUP BY uid"""


class RecordVectors(NamedTuple):
    """The embeddings of one record's passages, as of one change."""

    change: int
    uid: str
    project: str
    data: bytes
    sketches: list[bytes]
    """A short approximation of each embedding, for finding candidates quickly."""


class VectorFile(Connection):
    """One search model's embeddings. The file is created at the first query, and deleted if it is found damaged."""

    def __init__(self, store: Store, model: str) -> None:
        name = re.sub(r"[^\w.-]+", "-", model, flags=re.ASCII)[-60:].strip("-.")
        digest = hashlib.blake2b(os.fsencode(f"{_FORMAT} {model}"), digest_size=6).hexdigest()
        super().__init__(folder(store) / f"{name}-{digest}.db", _TIMEOUT_SECONDS)

    def follow(self, store: Store) -> None:
        """Catch up with the journal: drop the embeddings of records whose text has changed, and queue those records."""
        rows = store.run("SELECT n, operation FROM change ORDER BY n DESC LIMIT 1")
        newest = rows[0] if rows else (0, None)
        position = json.dumps(newest)
        if self._state("position") == position:
            return
        with self.transaction():
            n, operation = json.loads(self._state("position") or "[0, null]")
            if store.value("SELECT operation FROM change WHERE n = ?", [n]) != operation:  # A backup was restored.
                self.run("DELETE FROM vector")
                self.run("DELETE FROM queue")
                n = 0
            elif n > newest[0]:  # Another process has got further meanwhile.
                return
            changed = store.run(_TEXT_CHANGES, [n, newest[0]])
            self.run_many("DELETE FROM vector WHERE uid = ?", [(uid,) for _, uid in changed])
            self.run_many("REPLACE INTO queue VALUES (?, ?)", changed)
            self.run("REPLACE INTO state VALUES ('position', ?)", [position])

    def queued(self, limit: int) -> list[Row]:
        """Return the change number and uid of the records that wait for embeddings, newest first."""
        return self.run("SELECT change, uid FROM queue ORDER BY change DESC LIMIT ?", [limit])

    def queue_length(self) -> int:
        return int(self.value("SELECT count(*) FROM queue"))

    def count(self) -> int:
        """Return how many records have embeddings."""
        return int(self.value("SELECT count(*) FROM vector"))

    def put(self, computed: Iterable[RecordVectors]) -> None:
        """Store embeddings, except where the text has changed again or another process was quicker."""
        with self.transaction():
            for one in computed:
                dequeue = "DELETE FROM queue WHERE change = ? AND uid = ? RETURNING 1"
                if self.run(dequeue, [one.change, one.uid]) and one.sketches:
                    insert = "INSERT INTO vector (uid, project, data) VALUES (?, ?, ?) RETURNING n"
                    n = self.value(insert, [one.uid, one.project, one.data])
                    entries = b"".join(n.to_bytes(8, "little") + sketch for sketch in one.sketches)
                    self.run("INSERT INTO sketch VALUES (?, ?, ?)", [one.project, n, entries])

    def sketches(self, project: str, after: int) -> bytes:
        """Return the concatenated sketches (short approximations of embeddings) of a project's rows after `after`.

        Each sketch is preceded by its row's number in eight bytes.
        """
        query = "SELECT CAST(group_concat(data, '') AS BLOB) FROM sketch WHERE project = ? AND n > ?"
        return self.value(query, [project, after]) or b""

    def of(self, uids: Iterable[str] = (), numbers: Iterable[int] = ()) -> dict[str, bytes]:
        """Return the packed embeddings of the records with these uids or in these rows, by uid."""
        query = (
            "SELECT uid, data FROM vector "
            "WHERE uid IN (SELECT value FROM json_each(?)) OR n IN (SELECT value FROM json_each(?))"
        )
        return dict(self.run(query, [json.dumps(list(uids)), json.dumps(list(numbers))]))

    def lease(self, holder: str, now: int, duration: int) -> bool:
        """Take or renew the exclusive right to work through the queue. Returns False if another process has it."""
        with self.transaction():
            other, until = json.loads(self._state("lease") or "[null, 0]")
            if other != holder and now < until <= now + duration:
                return False
            self.run("REPLACE INTO state VALUES ('lease', ?)", [json.dumps([holder, now + duration])])
            return True

    def discard(self) -> None:
        """Close the file and delete it."""
        self.close()
        remove(self.path)

    def _state(self, name: str) -> Any:
        return self.value("SELECT value FROM state WHERE name = ?", [name])

    def _connect(self) -> sqlite.RawConnection:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        connection = self._connect_to(str(self.path), "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        if not sqlite.table_names(connection) >= _TABLES:
            connection.execute_simple(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA} COMMIT")
        return connection

    def _store_error(self, failure: Exception) -> StoreError:
        if sqlite.is_damage(failure):
            self.discard()
            return StoreError(
                f"{self.path} was damaged, and has been discarded.", NextStep("{} rebuilds it.", Action("index"))
            )
        return StoreError(f"Cannot use {self.path}: {failure}. Check its folder, or delete it to have it rebuilt.")


def folder(store: Store) -> Path:
    return store.home / VECTORS_DIR


def remove(path: Path) -> None:
    """Delete a vector file and SQLite's files beside it."""
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):
            path.with_name(path.name + ending).unlink()


def discard_all(store: Store) -> None:
    """Discard all embeddings. An undamaged file is emptied, not deleted, so that processes using it refill it."""
    for path in folder(store).glob("*.db"):
        if sqlite.is_sound(path, store.timeout):
            with sqlite.ignoring_failures(), sqlite.connected(path, store.timeout) as file:
                if sqlite.table_names(file) >= _TABLES:
                    file.execute_simple("BEGIN IMMEDIATE; DELETE FROM vector; DELETE FROM queue; DELETE FROM state")
                    file.execute("COMMIT")
                    continue
        remove(path)


def erase(store: Store, uids: list[str]) -> bool:
    """Erase these records' embeddings, from which much of a text can be recovered. Returns False if a file is locked.

    The records are queued again, unless they are purged whole.
    """
    is_complete = True
    queued = store.run(_LAST_CHANGES, [json.dumps(uids)])
    for path in folder(store).glob("*.db"):
        try:
            is_complete &= _erase_in(path, uids, queued)
        except sqlite.Error as error:
            if not sqlite.is_failure(error):
                raise
            if sqlite.is_busy(error):
                is_complete = False
            else:
                remove(path)
    return is_complete


def _erase_in(path: Path, uids: list[str], queued: list[Row]) -> bool:
    with sqlite.connected(path, timeout=1) as file:
        if sqlite.table_names(file) >= _TABLES:
            file.execute("PRAGMA secure_delete = ON")
            for table in ("vector", "queue"):
                file.execute(f"DELETE FROM {table} WHERE uid IN (SELECT value FROM json_each(?))", [json.dumps(uids)])
            if queued:
                file.executemany("REPLACE INTO queue VALUES (?, ?)", queued)
            return not file.execute_scalar("PRAGMA wal_checkpoint(TRUNCATE)")
    remove(path)  # It was never set up.
    return True

"""One model's vectors, in a disposable file of their own, with the queue of records that still need theirs."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from contextui.errors import Action, NextStep, StoreError
from contextui.model.records import SEARCHED_TEXTS
from contextui.model.vocabulary import RECORDS
from contextui.paths import VECTORS_DIR
from contextui.store import sqlite
from contextui.store.database import Row, Store

_FORMAT = 1
"""Part of the file's name. Raise it when the tables, or what is read of a record, change."""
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
_READ_FIELDS = ", ".join(f"'{name}'" for name in ("key", "title", "remaining", "gone", *SEARCHED_TEXTS))
_REWORDED = f"""
    SELECT change.n, record.uid FROM change CROSS JOIN record ON record.uid = change.record
    WHERE change.n > ? AND change.n <= ? AND record.record IN ({", ".join(f"'{sort}'" for sort in RECORDS)})
    AND (replaces = '' OR EXISTS (SELECT 1 FROM json_each(fields) WHERE ltrim(key, '+') IN ({_READ_FIELDS})))
    ORDER BY change.n
"""
_LAST_CHANGES = f"""
    SELECT max(change.n), uid FROM json_each(?) CROSS JOIN record ON uid = value
    CROSS JOIN change ON change.record = uid
    WHERE record.record IN ({", ".join(f"'{sort}'" for sort in RECORDS)}) AND gone IS NOT 'purged' GROUP BY uid
"""
_PATIENCE_SECONDS = 5


class RecordVectors(NamedTuple):
    """The vectors of one record's passages, as of one change."""

    change: int
    uid: str
    project: str
    data: bytes
    sketches: list[bytes]
    """A small stand-in for each, to find the near ones by."""


class VectorFile:
    def __init__(self, store: Store, model: str) -> None:
        name = re.sub(r"[^\w.-]+", "-", model, flags=re.ASCII)[-60:].strip("-.")
        digest = hashlib.blake2b(os.fsencode(f"{_FORMAT} {model}"), digest_size=6).hexdigest()
        self.path = folder(store) / f"{name}-{digest}.db"
        self._local = threading.local()

    def follow(self, store: Store) -> None:
        """Drop the vectors of the records whose text has changed, and queue them."""
        newest = store.run("SELECT n, operation FROM change ORDER BY n DESC LIMIT 1")
        position = json.dumps(newest[0] if newest else [0, None])
        if self._state("position") == position:
            return
        with self._writing():
            n, operation = json.loads(self._state("position") or "[0, null]")
            if store.value("SELECT operation FROM change WHERE n = ?", [n]) != operation:  # A backup was put back.
                self._run("DELETE FROM vector")
                self._run("DELETE FROM queue")
                n = 0
            elif n > json.loads(position)[0]:  # Another process has followed further meanwhile.
                return
            if reworded := store.run(_REWORDED, [n, json.loads(position)[0]]):
                self._connection().executemany("DELETE FROM vector WHERE uid = ?", [(uid,) for _, uid in reworded])
                self._connection().executemany("REPLACE INTO queue VALUES (?, ?)", reworded)
            self._run("REPLACE INTO state VALUES ('position', ?)", [position])

    def queued(self, limit: int) -> list[Row]:
        """Changes and uids, newest first."""
        return self._run("SELECT change, uid FROM queue ORDER BY change DESC LIMIT ?", [limit])

    def queue_length(self) -> int:
        return int(self._run("SELECT count(*) FROM queue")[0][0])

    def count(self) -> int:
        return int(self._run("SELECT count(*) FROM vector")[0][0])

    def put(self, made: Iterable[RecordVectors]) -> None:
        with self._writing():
            for one in made:
                # Not queued so any more: the text has changed again, or another process was quicker.
                dequeue = "DELETE FROM queue WHERE change = ? AND uid = ? RETURNING 1"
                if self._run(dequeue, [one.change, one.uid]) and one.sketches:
                    insert = "INSERT INTO vector (uid, project, data) VALUES (?, ?, ?) RETURNING n"
                    ((n,),) = self._run(insert, [one.uid, one.project, one.data])
                    entries = b"".join(n.to_bytes(8, "little") + sketch for sketch in one.sketches)
                    self._run("INSERT INTO sketch VALUES (?, ?, ?)", [one.project, n, entries])

    def sketches(self, project: str, after: int) -> bytes:
        """Each newer sketch after its vector's number, which takes eight bytes."""
        query = "SELECT CAST(group_concat(data, '') AS BLOB) FROM sketch WHERE project = ? AND n > ?"
        return self._run(query, [project, after])[0][0] or b""

    def of(self, uids: Iterable[str] = (), numbers: Iterable[int] = ()) -> dict[str, bytes]:
        query = (
            "SELECT uid, data FROM vector "
            "WHERE uid IN (SELECT value FROM json_each(?)) OR n IN (SELECT value FROM json_each(?))"
        )
        return dict(self._run(query, [json.dumps(list(uids)), json.dumps(list(numbers))]))

    def lease(self, holder: str, now: int, duration: int) -> bool:
        """So that of an app and three servers, one works through the queue."""
        with self._writing():
            other, until = json.loads(self._state("lease") or "[null, 0]")
            if other != holder and now < until <= now + duration:
                return False
            self._run("REPLACE INTO state VALUES ('lease', ?)", [json.dumps([holder, now + duration])])
            return True

    def discard(self) -> None:
        if connection := vars(self._local).pop("connection", None):
            connection.close()
        remove(self.path)

    def _state(self, name: str) -> Any:
        return next((value for (value,) in self._run("SELECT value FROM state WHERE name = ?", [name])), None)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE")
        connection = self._connection()
        try:
            yield
            self._run("COMMIT")
        except sqlite.Error as error:
            raise self._explained(error) from error
        finally:
            with suppress(sqlite.Error):  # It may have been discarded.
                if connection.in_transaction:
                    connection.rollback()

    def _run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return self._connection().execute(sql, parameters).fetchall()
        except (sqlite.Error, OSError) as error:
            raise self._explained(error) from error

    def _connection(self) -> sqlite.Connection:
        if not hasattr(self._local, "connection"):
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            opened = sqlite.Connection(str(self.path), timeout=_PATIENCE_SECONDS)
            opened.execute_simple("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
            if not opened.execute("SELECT 1 FROM sqlite_schema WHERE name = 'state'").fetchall():
                opened.execute_simple(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA} COMMIT")
            self._local.connection = opened
        connection: sqlite.Connection = self._local.connection
        return connection

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, sqlite.DatabaseCorruptError) or "not a database" in str(error):
            self.discard()
            return StoreError(
                f"{self.path} was damaged, and has been discarded.", NextStep("{} makes it anew.", Action("index"))
            )
        return StoreError(f"Cannot use {self.path}: {error}. Check its folder, or delete it: it is made anew.")


def folder(store: Store) -> Path:
    return store.home / VECTORS_DIR


def remove(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):
            path.with_name(path.name + ending).unlink()


def erase(store: Store, uids: list[str]) -> bool:
    """A vector can be turned back into much of its text. False if another process is in the way.

    The records are queued again, since a copy keeps the rest of its text.
    """
    complete, wanted = True, [json.dumps(uids)]
    queued = store.run(_LAST_CHANGES, wanted)
    for path in folder(store).glob("*.db"):
        try:
            file = sqlite.Connection(str(path), timeout=1)
            try:
                file.execute("PRAGMA secure_delete = ON")
                for table in ("vector", "queue"):
                    file.execute(f"DELETE FROM {table} WHERE uid IN (SELECT value FROM json_each(?))", wanted)
                if queued:
                    file.executemany("REPLACE INTO queue VALUES (?, ?)", queued)
                complete &= not file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
            finally:
                file.close()
        except sqlite.DatabaseLockedError:
            complete = False
        except sqlite.Error:
            remove(path)
    return complete

"""The SQLite file: opening and migrating it, its write lock, and its failures as sentences."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random, SystemRandom
from typing import Any

import cysqlite
from peewee import DatabaseError, Node, SqliteDatabase

from contextui.clock import Clock, system_clock
from contextui.errors import BadInput, StoreError
from contextui.store.migrations import MIGRATIONS

Row = tuple[Any, ...]

PATIENCE_SECONDS = 60.0
_SILENT_SECONDS = 1.0


class _Database(SqliteDatabase):
    """Peewee on cysqlite, whose SQLite has the fix for commits lost between processes in WAL mode.

    `playhouse.cysqlite_ext` does the same, but importing it would slow every command.
    """

    server_version = cysqlite.sqlite_version_info

    def __init__(self, path: Path, patience: float) -> None:
        super().__init__(str(path))
        self.patience = patience

    def _connect(self) -> cysqlite.Connection:
        connection = cysqlite.Connection(self.database, timeout=self.patience)
        connection.execute_simple("PRAGMA synchronous = FULL; PRAGMA cache_size = -32000")
        return connection


class Store:
    """One store file. Each thread gets a connection of its own."""

    def __init__(
        self,
        home: Path,
        *,
        clock: Clock = system_clock,
        random: Random | None = None,
        patience: float = PATIENCE_SECONDS,
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        self.home = home
        self.path = home / "store.db"
        self.backups = home / "backups"
        self.clock = clock
        self.random = random or SystemRandom()
        self.patience = patience
        self.on_wait = on_wait
        self._database = _Database(self.path, patience)
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            _create_private(self.path)
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        try:
            version = self._checked_version()
            if self.value("PRAGMA journal_mode") != "wal":  # A new file, or a backup put in its place.
                self._insist("PRAGMA journal_mode = WAL", patience)
            if version < len(MIGRATIONS):
                self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the calling thread's connection."""
        self._database.close()

    def new_uid(self) -> str:
        return f"{self.random.getrandbits(128):032x}"

    def run(self, query: Node | str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Execute a Peewee query, or SQL where building one costs more than running it."""
        if not isinstance(query, str):
            query, parameters = self._database.get_sql_context().sql(query).query()
        try:
            return self._connection().execute(str(query), parameters).fetchall()
        except (cysqlite.Error, DatabaseError, UnicodeEncodeError) as error:
            raise self._explained(error) from error

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            if batch := list(rows):
                self._connection().executemany(sql, batch)
        except (cysqlite.Error, UnicodeEncodeError) as error:
            raise self._explained(error) from error

    def column(self, query: Node | str, parameters: Sequence[Any] = ()) -> list[Any]:
        return [row[0] for row in self.run(query, parameters)]

    def value(self, query: Node | str, parameters: Sequence[Any] = ()) -> Any:
        rows = self.run(query, parameters)
        return rows[0][0] if rows else None

    def recall(self, name: str) -> str | None:
        value: str | None = self.value("SELECT value FROM local WHERE name = ?", [name])
        return value

    def remember(self, name: str, value: str | None) -> None:
        if value is None:
            self.run("DELETE FROM local WHERE name = ?", [name])
        else:
            self.run("REPLACE INTO local VALUES (?, ?)", [name, value])

    @property
    def is_writing(self) -> bool:
        """Whether this thread holds the write lock."""
        return bool(self._connection().in_transaction)

    def data_version(self) -> int:
        """A number that changes when another connection than this thread's commits."""
        return int(self.value("PRAGMA data_version"))

    @contextmanager
    def writing(self, patience: float | None = None, *, durable: bool = True) -> Iterator[None]:
        """Hold the write lock for one transaction, which commits whole or not at all.

        One that is not `durable` does not wait for the disk, and a power cut may take it back.
        """
        connection = self._connection()
        if connection.in_transaction:
            yield
            return
        try:
            if not durable:
                self.run("PRAGMA synchronous = NORMAL")
            self._insist("BEGIN IMMEDIATE", self.patience if patience is None else patience)
            self._checked_version()
            yield
            self.run("COMMIT")
        finally:
            if connection.in_transaction:
                connection.rollback()
            if not durable:
                self.run("PRAGMA synchronous = FULL")

    @contextmanager
    def waiting_at_most(self, seconds: float) -> Iterator[None]:
        """Shorten how long each statement in the block waits for a lock."""
        self.run(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        try:
            yield
        finally:
            self.run(f"PRAGMA busy_timeout = {int(self.patience * 1000)}")

    def copy_to(self, path: Path) -> None:
        """Write what is committed now to a new, private file. Writers are not held up."""
        _create_private(path)
        reader = cysqlite.Connection(str(self.path))  # VACUUM cannot run inside our own transaction.
        try:
            reader.execute("VACUUM INTO ?", [str(path)])
        finally:
            reader.close()

    def _connection(self) -> cysqlite.Connection:
        try:
            connection: cysqlite.Connection = self._database.connection()
        except (cysqlite.Error, DatabaseError) as error:
            raise self._explained(error) from error
        return connection

    def _insist(self, sql: str, patience: float) -> None:
        """Retry while the store is locked. SQLite's own waiting is silent, and the switch to WAL skips it."""
        started = time.monotonic()
        announce = self.on_wait
        with self.waiting_at_most(min(patience, _SILENT_SECONDS)):
            while True:
                try:
                    self.run(sql)
                    return
                except StoreError as error:
                    waited = time.monotonic() - started
                    if not isinstance(error.__cause__, cysqlite.DatabaseLockedError) or waited >= patience:
                        raise
                if announce and waited >= _SILENT_SECONDS:
                    announce("Waiting for another process to finish writing to the store…")
                    announce = None
                time.sleep(0.005)

    def _checked_version(self) -> int:
        version = int(self.value("PRAGMA user_version"))
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} was upgraded by a newer contextui (format {version}; this one knows "
                f"{len(MIGRATIONS)}). Upgrade contextui and restart it."
            )
        return version

    def _migrate(self) -> None:
        with self.writing():
            version = self._checked_version()  # Another process may have migrated while we waited.
            if version == len(MIGRATIONS):
                return
            try:
                if version:
                    self._back_up(self.backups / f"format-{version}.db")
                for script in MIGRATIONS[version:]:
                    self._connection().execute_simple(script)
            except (cysqlite.Error, OSError) as error:
                raise StoreError(
                    f"Could not upgrade {self.path}: {error}. It is unchanged; mend the cause and try again."
                ) from error
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _back_up(self, target: Path) -> None:
        target.parent.mkdir(mode=0o700, exist_ok=True)
        draft = target.with_suffix(".tmp")
        draft.unlink(missing_ok=True)
        self.copy_to(draft)
        draft.replace(target)

    def _unwritable(self, reason: object) -> StoreError:
        return StoreError(
            f"Cannot use the store at {self.path}: {reason}. "
            "Check that folder, or point CONTEXTUI_HOME at one that you can write to."
        )

    def _explained(self, error: Exception) -> Exception:
        cause = getattr(error, "orig", error)
        if isinstance(cause, UnicodeEncodeError):
            return BadInput("That text is not valid Unicode. Convert it to UTF-8 and try again.")
        if isinstance(cause, cysqlite.DatabaseLockedError):
            return StoreError("Another process kept the store locked. Nothing was changed; try again.")
        if isinstance(cause, cysqlite.DiskFullError):
            return StoreError(f"The disk that holds {self.path} is full. Nothing was changed; free some space.")
        if isinstance(cause, cysqlite.DatabaseCorruptError) or "not a database" in str(cause):
            return StoreError(
                f"{self.path} is damaged ({cause}). Put a backup in its place, or move it aside to start anew."
            )
        return self._unwritable(cause)


def _create_private(path: Path) -> None:
    # Closing any descriptor of a file drops the process's locks on it, so never open one that exists.
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except FileExistsError:
        return

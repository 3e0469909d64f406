"""The SQLite file: opening and migrating it, its write lock, and its failures as sentences."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random, SystemRandom
from typing import Any

from peewee import DatabaseError, Node, Select, SqliteDatabase

from contextui.clock import Clock, system_clock
from contextui.errors import BadInput, NextStep, StoreError
from contextui.paths import BACKUPS_DIR, JOURNAL_BACKUPS, RECOVERY_GATE_FILE, STORE_FILE, create_private
from contextui.store import sqlite
from contextui.store.files import RECOVER, damaged_error, is_damage, plain_message, read_only, too_new_error
from contextui.store.migrations import MIGRATIONS

Row = tuple[Any, ...]

TIMEOUT_SECONDS = 60.0
_SILENT_SECONDS = 1.0
_NEXT_TO_NO_ROOM = 100_000


class _Database(SqliteDatabase):
    """Peewee on a SQLite that has the fix for commits lost between processes in WAL mode.

    `playhouse` has classes that do the same, but importing one would slow every command.
    """

    server_version = sqlite.sqlite_version_info

    def __init__(self, path: Path, timeout: float) -> None:
        super().__init__(str(path))
        self.timeout = timeout
        self.opened = threading.local()
        """Of this thread's connection: the `inode` of its file, and whether it `is_snapshot`."""

    def inode(self) -> int:
        try:
            return os.stat(self.database).st_ino  # noqa: PTH116
        except OSError:
            return 0

    def _connect(self) -> sqlite.Connection:
        self.opened.inode, self.opened.is_snapshot = self.inode(), False
        try:
            return self._connect_to(self.database)
        except sqlite.Error as error:
            log = Path(f"{self.database}-wal")
            is_unwritable = not is_damage(error) and not isinstance(error, sqlite.DatabaseLockedError)
            if not is_unwritable or (log.exists() and log.stat().st_size):
                raise
        # Even a reader makes files beside the store. Where it cannot, and there is no log, the file alone is the store.
        self.opened.is_snapshot = True
        return self._connect_to(f"{read_only(Path(self.database))}&immutable=1")

    def _connect_to(self, name: str) -> sqlite.Connection:
        connection = sqlite.Connection(name, timeout=self.timeout, uri=True)
        try:
            connection.execute_simple("PRAGMA synchronous = FULL; PRAGMA cache_size = -32000")
            connection.execute_simple("PRAGMA secure_delete = FAST")  # So that ended claims leave no text.
        except BaseException:
            connection.close()
            raise
        return connection


class Store:
    """One store file. Each thread gets a connection of its own."""

    def __init__(
        self,
        home: Path,
        *,
        clock: Clock = system_clock,
        random: Random | None = None,
        timeout: float = TIMEOUT_SECONDS,
        on_wait: Callable[[str], None] | None = None,
    ) -> None:
        if sqlite.sqlite_version_info < (3, 51, 3):  # Only where it was compiled against the system's.
            raise StoreError(
                f"The SQLite driver was built on SQLite {sqlite.sqlite_version}, which can lose writes; 3.51.3 fixed "
                "that. Beside contextui, run `pip uninstall cysqlite` and `pip install --upgrade apsw`."
            )
        self.home = home
        self.path = home / STORE_FILE
        self.backups = home / BACKUPS_DIR
        self.clock = clock
        self.random = random or SystemRandom()
        self.timeout = timeout
        self.on_wait = on_wait
        self._database = _Database(self.path, timeout)
        self._open()

    def reopen_if_replaced(self) -> None:
        """Open the file anew if a recovery has replaced it, or if it could only be read before."""
        database = self._database
        if database.is_closed():
            return
        if (database.opened.is_snapshot or database.opened.inode != database.inode()) and not self.in_transaction:
            self.close()
            self._open()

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
        except (sqlite.Error, DatabaseError, UnicodeError) as error:
            raise self._explained(error) from error

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            if batch := list(rows):
                self._connection().executemany(sql, batch)
        except (sqlite.Error, UnicodeEncodeError) as error:
            raise self._explained(error) from error

    def column(self, query: Node | str, parameters: Sequence[Any] = ()) -> list[Any]:
        return [row[0] for row in self.run(query, parameters)]

    def value(self, query: Node | str, parameters: Sequence[Any] = ()) -> Any:
        rows = self.run(query, parameters)
        return rows[0][0] if rows else None

    def exists(self, query: Select) -> bool:
        """Return whether a query has any row."""
        return bool(self.run(query.limit(1)))

    def get_meta(self, name: str) -> str | None:
        value: str | None = self.value("SELECT value FROM local WHERE name = ?", [name])
        return value

    def set_meta(self, name: str, value: str | None) -> None:
        if value is None:
            self.run("DELETE FROM local WHERE name = ?", [name])
        else:
            self.run("REPLACE INTO local VALUES (?, ?)", [name, value])

    @property
    def in_transaction(self) -> bool:
        """Whether this thread holds the write lock."""
        return bool(self._connection().in_transaction)

    def data_version(self) -> int:
        """A number that changes when another connection than this thread's commits."""
        self.reopen_if_replaced()
        return hash((self.value("PRAGMA data_version"), self._database.opened.inode))

    @contextmanager
    def transaction(self, timeout: float | None = None, *, durable: bool = True) -> Iterator[None]:
        """Hold the write lock for one transaction, which commits whole or not at all.

        One that is not `durable` does not wait for the disk, and a power cut may take it back.
        """
        if self.in_transaction:
            yield
            return
        self.reopen_if_replaced()
        with self._locked(self.timeout if timeout is None else timeout, durable=durable):
            yield

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Inside a transaction: if the block fails, take back only what it wrote."""
        self.run("SAVEPOINT part")
        try:
            yield
        except BaseException:
            if self.in_transaction:
                self.run("ROLLBACK TO part")
            raise
        finally:
            if self.in_transaction:
                self.run("RELEASE part")

    @contextmanager
    def _locked(self, timeout: float, *, durable: bool = True) -> Iterator[None]:
        connection = self._connection()
        try:
            if not durable:
                self.run("PRAGMA synchronous = NORMAL")
            self._insist("BEGIN IMMEDIATE", timeout)
            self.check_not_recovering()
            if self._database.opened.is_snapshot:
                raise self._unwritable("it can only be read")
            if self._database.opened.inode != self._database.inode():
                raise StoreError("The store has just been replaced. Nothing was changed; try again.")
            self._checked_version()
            yield
            self.run("COMMIT")
        finally:
            if connection.in_transaction:
                connection.rollback()
            if not durable:
                self.run("PRAGMA synchronous = FULL")

    @contextmanager
    def busy_timeout(self, seconds: float) -> Iterator[None]:
        """Shorten how long each statement in the block waits for a lock."""
        self.run(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        try:
            yield
        finally:
            self.run(f"PRAGMA busy_timeout = {int(self.timeout * 1000)}")

    def copy_to(self, path: Path) -> None:
        """Write what is committed now to a new, private file. Writers are not held up."""
        create_private(path)
        reader = _Database(self.path, self.timeout)._connect()  # VACUUM cannot run inside our own transaction.
        try:
            reader.execute("VACUUM INTO ?", [str(path)])
        finally:
            reader.close()

    def _open(self) -> None:
        self.check_not_recovering()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._has_content():
                self._create()
        except OSError as error:
            raise self._unwritable(error.strerror) from None
        try:
            version = self._checked_version()
            # A new file is in another mode, and so is a backup put in its place.
            if self.value("PRAGMA journal_mode") != "wal" and not self._database.opened.is_snapshot:
                self._insist("PRAGMA journal_mode = WAL", self.timeout)
            if version < len(MIGRATIONS):
                self._migrate()
        except BaseException:
            self.close()
            raise

    def _create(self) -> None:
        """An empty store in the place of a lost one would look healthy."""
        if any(self.backups.glob(JOURNAL_BACKUPS)) and not self._has_content():
            raise StoreError(
                f"{self.path} is missing or empty, but has backups.",
                NextStep("Run {}, or move {} away to start anew.", RECOVER, str(self.backups)),
            )
        create_private(self.path)

    def _has_content(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def check_not_recovering(self) -> None:
        if os.path.lexists(self.home / RECOVERY_GATE_FILE):
            raise StoreError(
                "The store is being recovered. Nothing was changed;",
                NextStep("try again, or if the recovery was interrupted, run {}.", RECOVER),
            )

    def _connection(self) -> sqlite.Connection:
        try:
            connection: sqlite.Connection = self._database.connection()
        except (sqlite.Error, DatabaseError) as error:
            raise self._explained(error) from error
        return connection

    def _insist(self, sql: str, timeout: float) -> None:
        """Retry while the store is locked. SQLite's own waiting is silent, and the switch to WAL skips it."""
        started = time.monotonic()
        announce = self.on_wait
        with self.busy_timeout(min(timeout, _SILENT_SECONDS)):
            while True:
                try:
                    self.run(sql)
                    return
                except StoreError as error:
                    waited = time.monotonic() - started
                    if not isinstance(error.__cause__, sqlite.DatabaseLockedError) or waited >= timeout:
                        raise
                if announce and waited >= _SILENT_SECONDS:
                    announce("Waiting for another process to finish writing to the store…")
                    announce = None
                time.sleep(0.005)

    def _checked_version(self) -> int:
        version = int(self.value("PRAGMA user_version"))
        if version > len(MIGRATIONS):
            raise too_new_error(self.path, version, len(MIGRATIONS))
        return version

    def _migrate(self) -> None:
        with self._locked(self.timeout):
            version = self._checked_version()  # Another process may have migrated while we waited.
            if version == len(MIGRATIONS):
                return
            try:
                if version:
                    self._back_up(self.backups / f"format-{version}.db")
                for script in MIGRATIONS[version:]:
                    self._connection().execute_simple(script)
            except (sqlite.Error, OSError) as error:
                if not version:
                    raise self._explained(error) from error
                raise StoreError(
                    f"Could not upgrade {self.path}: {error}. It is unchanged; mend the cause and try again."
                ) from error
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")
            if version:
                from contextui.store import replay

                replay.remerge_concurrent(self)

    def _back_up(self, target: Path) -> None:
        target.parent.mkdir(mode=0o700, exist_ok=True)
        draft = target.with_suffix(".tmp")
        draft.unlink(missing_ok=True)
        self.copy_to(draft)
        draft.replace(target)

    def _unwritable(self, reason: object) -> StoreError:
        import shutil

        with suppress(OSError):
            if os.access(self.home, os.W_OK) and shutil.disk_usage(self.home).free < _NEXT_TO_NO_ROOM:
                return self._full()
        return StoreError(
            f"Cannot use the store at {self.path}: {plain_message(reason)}. "
            "Check that folder's permissions and free space, or point CONTEXTUI_HOME at one that you can write to."
        )

    def _full(self) -> StoreError:
        return StoreError(f"The disk that holds {self.path} is full. Nothing was changed; free some space.")

    def _explained(self, error: Exception) -> Exception:
        cause = getattr(error, "orig", error)
        if isinstance(cause, UnicodeEncodeError):
            return BadInput("That text is not valid Unicode. Convert it to UTF-8 and try again.")
        if isinstance(cause, sqlite.DatabaseLockedError):
            return StoreError("Another process kept the store locked. Nothing was changed; try again.")
        if isinstance(cause, sqlite.DiskFullError):
            return self._full()
        if is_damage(cause):
            return damaged_error(self.path, cause)
        return self._unwritable(cause)

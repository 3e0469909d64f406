"""The store's file: creating, opening and upgrading it, its write lock, and the errors that users see."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from random import Random, SystemRandom
from typing import NoReturn

from contextui.clock import Clock, system_clock
from contextui.errors import NextStep, StoreError
from contextui.paths import BACKUPS_DIR, JOURNAL_BACKUPS, RECOVERY_GATE_FILE, STORE_FILE, create_private
from contextui.store import sqlite
from contextui.store.models import SCHEMA_VERSION
from contextui.store.sqlite import RECOVER, Connection, damaged_error

TIMEOUT_SECONDS = 60.0
_SILENT_WAIT_SECONDS = 1.0
_NEARLY_FULL_BYTES = 100_000
# With secure_delete, the text of a claim that has ended does not stay in the file.
_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA cache_size = -{}; PRAGMA secure_delete = FAST"


class Store(Connection):
    """The store in one home folder, which is created or upgraded if need be. Threads may share it.

    `on_wait` is called with a message when a write has waited a second for another process. Each thread has a cache of
    `cache_kilobytes`, whose default suits an import or a rebuild.
    """

    def __init__(
        self,
        home: Path,
        *,
        clock: Clock = system_clock,
        random: Random | None = None,
        timeout: float = TIMEOUT_SECONDS,
        on_wait: Callable[[str], None] | None = None,
        cache_kilobytes: int = 32_000,
    ) -> None:
        if sqlite.sqlite_version_info < (3, 51, 3):  # Only a driver that was compiled against the system's is so old.
            raise StoreError(
                f"The SQLite driver was built on SQLite {sqlite.sqlite_version}, which can lose writes; 3.51.3 fixed "
                "that. Beside contextui, run `pip uninstall cysqlite` and `pip install --upgrade apsw`."
            )
        super().__init__(home / STORE_FILE, timeout)
        self.home = home
        self.backups = home / BACKUPS_DIR
        self.clock = clock
        self.random = random or SystemRandom()
        self.on_wait = on_wait
        self._pragmas = _PRAGMAS.format(cache_kilobytes)
        self._open()

    def new_uid(self) -> str:
        return f"{self.random.getrandbits(128):032x}"

    def get_meta(self, name: str) -> str | None:
        """Return a value from the `local` table. `meta_keys` lists the names."""
        value: str | None = self.value("SELECT value FROM local WHERE name = ?", [name])
        return value

    def set_meta(self, name: str, value: str | None) -> None:
        """Set a value in the `local` table. None removes it."""
        if value is None:
            self.run("DELETE FROM local WHERE name = ?", [name])
        else:
            self.run("REPLACE INTO local VALUES (?, ?)", [name, value])

    def data_version(self) -> int:
        """Return a number that changes whenever a connection other than this thread's commits."""
        self.reopen_if_replaced()
        return hash((self.value("PRAGMA data_version"), self._thread.inode))

    def schema_version(self) -> int:
        """Return the file's format. Raises `StoreError` if a newer contextui has upgraded it."""
        version = int(self.value("PRAGMA user_version"))
        if version > SCHEMA_VERSION:
            raise too_new_error(self.path, version)
        return version

    @contextmanager
    def transaction(self, timeout: float | None = None, *, durable: bool = True) -> Iterator[None]:
        """Hold the write lock, and commit all that the block writes or none of it. A nested call joins the outer one.

        A transaction that is not `durable` does not wait for the disk, so a power cut may undo it.
        """
        if self.in_transaction:
            yield
            return
        self.reopen_if_replaced()
        with self._write_lock(self.timeout if timeout is None else timeout, durable=durable):
            yield

    def reopen_if_replaced(self) -> None:
        """Open the file again if a recovery has replaced it, or if it could only be read before."""
        if not hasattr(self._thread, "connection"):
            return
        if (self._thread.is_read_only or self._thread.inode != self._inode()) and not self.in_transaction:
            self.close()
            self._open()

    def check_not_recovering(self) -> None:
        if os.path.lexists(self.home / RECOVERY_GATE_FILE):
            raise StoreError(
                "The store is being recovered. Nothing was changed;",
                NextStep("try again, or if the recovery was interrupted, run {}.", RECOVER),
            )

    def truncate_log(self, timeout: float) -> bool:
        """Empty the write-ahead log, which still holds deleted rows. Returns False if a reader prevents it."""
        with self.busy_timeout(timeout):
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def copy_to(self, path: Path) -> None:
        """Write all that is committed to a new, private file, without blocking writers. Raises the driver's errors."""
        create_private(path)
        with closing(self._new_connection()[0]) as reader:  # VACUUM cannot run inside this thread's transaction.
            reader.execute("VACUUM INTO ?", [str(path)])

    def _open(self) -> None:
        self.check_not_recovering()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._has_content():
                self._create_file()
        except OSError as error:
            raise self._unwritable_error(error) from None
        try:
            version = self.schema_version()
            # A new file is not in WAL mode yet, and neither is a backup that was put in its place.
            if self.value("PRAGMA journal_mode") != "wal" and not self._thread.is_read_only:
                self._retry_while_busy("PRAGMA journal_mode = WAL", self.timeout)
            if version < SCHEMA_VERSION:
                self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def _has_content(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def _create_file(self) -> None:
        # Silently creating an empty store would hide that the old store was lost.
        if any(self.backups.glob(JOURNAL_BACKUPS)) and not self._has_content():
            raise StoreError(
                f"{self.path} is missing or empty, but has backups.",
                NextStep("Run {}, or move {} away to start again.", RECOVER, str(self.backups)),
            )
        create_private(self.path)

    def _bring_up_to_date(self) -> None:
        """Create the tables of a new store, or back up an older one and upgrade it."""
        from contextui.store import migrations

        with self._write_lock(self.timeout):
            version = self.schema_version()  # Another process may have done it while this one waited.
            if version == 0:
                self.run_script(migrations.creation_script())
            elif version < SCHEMA_VERSION:
                try:
                    self._back_up(self.backups / f"format-{version}.db")
                    self._connection().execute_simple(migrations.upgrade_script(version))
                except (sqlite.Error, OSError) as error:
                    raise StoreError(
                        f"Could not upgrade {self.path}: {error}. It is unchanged; fix the cause and try again."
                    ) from error
                migrations.finish_upgrade(self)
            if version < SCHEMA_VERSION:
                self.run(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def _back_up(self, target: Path) -> None:
        target.parent.mkdir(mode=0o700, exist_ok=True)
        draft = target.with_suffix(".tmp")
        draft.unlink(missing_ok=True)
        self.copy_to(draft)
        draft.replace(target)

    @contextmanager
    def _write_lock(self, timeout: float, *, durable: bool = True) -> Iterator[None]:
        try:
            if not durable:
                self.run("PRAGMA synchronous = NORMAL")
            self._retry_while_busy("BEGIN IMMEDIATE", timeout)
            self._check_writable()
            yield
            self.run("COMMIT")
        finally:
            self._roll_back()
            if not durable:
                self.run("PRAGMA synchronous = FULL")

    def _check_writable(self) -> None:
        """Check, under the write lock, that the file has not been recovered or upgraded since it was opened."""
        self.check_not_recovering()
        if self._thread.is_read_only:
            raise self._unwritable_error("it can only be read")
        if self._thread.inode != self._inode():
            raise StoreError("The store has just been replaced. Nothing was changed; try again.")
        self.schema_version()

    def _retry_while_busy(self, sql: str, timeout: float) -> None:
        """Run a statement that needs the write lock, retrying until the timeout.

        SQLite's own busy timeout cannot tell the user about the wait, and does not apply when switching to WAL.
        """
        started = time.monotonic()
        announce = self.on_wait
        with self.busy_timeout(min(timeout, _SILENT_WAIT_SECONDS)):
            while True:
                try:
                    self.run(sql)
                    return
                except StoreError as error:
                    waited = time.monotonic() - started
                    if not sqlite.is_busy(error.__cause__) or waited >= timeout:
                        raise
                if announce and waited >= _SILENT_WAIT_SECONDS:
                    announce("Waiting for another process to finish writing to the store…")
                    announce = None
                time.sleep(0.005)

    def _inode(self) -> int:
        try:
            return self.path.stat().st_ino
        except OSError:
            return 0

    def _connect(self) -> sqlite.RawConnection:
        self._thread.inode = self._inode()
        connection, self._thread.is_read_only = self._new_connection()
        return connection

    def _new_connection(self) -> tuple[sqlite.RawConnection, bool]:
        """Return a new connection, and whether it had to be opened read-only."""
        try:
            return self._connect_to(str(self.path), self._pragmas), False
        except sqlite.Error as error:
            log = Path(f"{self.path}-wal")
            is_unwritable = sqlite.is_failure(error) and not sqlite.is_damage(error) and not sqlite.is_busy(error)
            if not is_unwritable or (log.exists() and log.stat().st_size):
                raise
        # Even reading creates files beside the store. If that fails and the log is empty, open the file as immutable.
        return self._connect_to(f"{sqlite.read_only_uri(self.path)}&immutable=1", self._pragmas), True

    def _fail(self, error: Exception) -> NoReturn:
        # A thread that connects just as a recovery swaps the files gets a new, empty file. That is not a bug in SQL.
        if "no such table" in str(error) and not self.table_names():
            self.check_not_recovering()
            raise StoreError("The store has just been replaced or removed. Nothing was changed; try again.") from error
        super()._fail(error)

    def _store_error(self, failure: Exception) -> StoreError:
        if sqlite.is_busy(failure):
            return StoreError("Another process kept the store locked. Nothing was changed; try again.")
        if sqlite.is_full(failure):
            return self._full_error()
        if sqlite.is_damage(failure):
            return damaged_error(self.path, failure)
        return self._unwritable_error(failure)

    def _unwritable_error(self, reason: object) -> StoreError:
        import shutil

        with suppress(OSError):
            if os.access(self.home, os.W_OK) and shutil.disk_usage(self.home).free < _NEARLY_FULL_BYTES:
                return self._full_error()
        return StoreError(
            f"Cannot use the store at {self.path}: {sqlite.plain_message(reason)}. "
            "Check that folder's permissions and free space. An agent whose shell is in a sandbox must use contextui's "
            "MCP tools, which run outside it."
        )

    def _full_error(self) -> StoreError:
        return StoreError(f"The disk that holds {self.path} is full. Nothing was changed; free some space.")


def too_new_error(path: Path, version: int) -> StoreError:
    return StoreError(
        f"{path} was upgraded by a newer contextui (format {version}; this one knows {SCHEMA_VERSION}). "
        "Upgrade contextui and restart it."
    )

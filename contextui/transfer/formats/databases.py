"""Reading another tool's SQLite database.

Only a private copy is opened, because even a reader creates and changes files beside a database in WAL mode.
"""

import os
import re
import shutil
import sqlite3
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from errno import EACCES, EAGAIN
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from contextui.errors import BadInput
from contextui.model.vocabulary import MAX_IMPORT_BYTES
from contextui.text import quoted
from contextui.transfer.pipeline.batch import Batch
from contextui.transfer.sources import Source

_MAGIC = b"SQLite format 3\0"
_SUFFIXES = ("", "-wal", "-journal")
_PENDING_BYTE = 0x40000000  # SQLite locks this byte while it writes to the main file.
_ATTEMPTS, _PAUSE_SECONDS = 10, 0.1  # For copying a database that is being written to.
_LAST_MILLISECOND = 200_000_000_000_000


class Row:
    """One row of a table. It tracks which columns have been used, so that `rest` can return the others."""

    line = 0

    def __init__(self, batch: Batch, table: str, number: int, values: Mapping[str, Any]) -> None:
        self._batch = batch
        self._values = {
            name: _decoded(value) if isinstance(value, bytes) else value
            for name, value in values.items()
            if value not in (None, "")
        }
        self._taken = {"id"}
        self.id = self.peek("id") or f"row {number}"
        self.name = f"{table} row {number}"
        if label := next(filter(None, map(self.peek, ("short_id", "key", "name", "id"))), None):
            self.name += f" ({label})"

    def peek(self, column: str) -> str:
        """Return a column as text, without marking it as used."""
        return str(self._values.get(column, ""))

    def text(self, column: str) -> str:
        """Return a column as text, and mark it as used."""
        self._taken.add(column)
        return self.peek(column)

    def number(self, column: str) -> int | None:
        match = re.fullmatch(r"(-?[0-9]{1,18})(?:\.[0-9]*)?", self.peek(column).strip())
        if match:
            self._taken.add(column)
        return int(match[1]) if match else None

    def time(self, column: str) -> int | None:
        """Return a column of milliseconds as microseconds. An invalid time is reported, and left for `rest`."""
        if (count := self.number(column)) and 0 < count < _LAST_MILLISECOND:
            return count * 1000
        if column in self._values:
            self._taken.discard(column)
            self._batch.mapped.add(f"{column} that is no time → metadata", self)
        return None

    def choice(self, column: str, meanings: Mapping[str, str], otherwise: str) -> str:
        """Translate a column's value with `meanings`.

        An unknown value gives `otherwise`, is reported, and is left for `rest`.
        """
        word = self.peek(column).strip().lower()
        if word in meanings:
            self._taken.add(column)
        elif word:
            self._batch.mapped.add(f"{column.replace('_', ' ')} {quoted(word)} → {otherwise}", self)
        return meanings.get(word, otherwise)

    def rest(self, *unwanted: str) -> dict[str, Any] | None:
        """Return the columns that have not been used, or None if there are none."""
        return {name: v for name, v in self._values.items() if name not in self._taken and name not in unwanted} or None


class Database:
    """An open copy of another tool's database."""

    def __init__(self, connection: sqlite3.Connection, batch: Batch) -> None:
        self._connection = connection
        self._batch = batch
        self.tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def rows(self, *names: str) -> list[Row]:
        """Return the rows of the named tables. Tables that do not exist are skipped, since names vary by version."""
        found = []
        for table in (name for name in names if name in self.tables):
            cursor = self._connection.execute(f'SELECT * FROM "{table}"')
            columns = [column[0] for column in cursor.description]
            for number, values in enumerate(cursor, 1):
                found.append(Row(self._batch, table, number, dict(zip(columns, values, strict=True))))
        return found

    def distinct(self, table: str, column: str) -> set[str]:
        if column not in self.columns(table):
            return set()
        return {str(value) for (value,) in self._connection.execute(f'SELECT DISTINCT "{column}" FROM "{table}"')}


@contextmanager
def opened(
    source: Source, batch: Batch, tool: str, required_columns: Mapping[str, Collection[str]]
) -> Iterator[Database]:
    """Open a copy of the database. It is refused unless it has the `required_columns`, given by table."""
    if source.path is None:
        raise BadInput(f"A {tool} database cannot be read from standard input. Name its file.")
    with TemporaryDirectory(prefix="contextui-") as scratch:
        copy = Path(scratch, "copy.db")
        try:
            _copy(source.name, source.path.resolve(), copy, tool)
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = _decoded
                _check_length(connection, copy)
                database = Database(connection, batch)
                for table, columns in required_columns.items():
                    if not database.columns(table).issuperset(columns):
                        raise BadInput(
                            f"{source.name} is not a {tool} database: it lacks that tool's table {table}. "
                            "Check the file and its format."
                        )
                yield database
        except OSError as error:
            raise BadInput(f"Cannot read {source.name}: {error.strerror}. Check the path and permissions.") from None
        except sqlite3.Error as error:
            raise BadInput(
                f"{source.name} is damaged or cut off ({error}). Copy it again, with its -wal file if it has one. "
                "Nothing was changed."
            ) from None


def _copy(name: str, path: Path, copy: Path, tool: str) -> None:
    """Copy a database with its log files, and try again if any of them changed meanwhile.

    If no file changed during the copy, the copy is like a database after a crash, which SQLite can recover.
    """
    if not path.is_file():
        raise BadInput(f"{name} is not a plain file. Name {tool}'s database.")
    for _ in range(_ATTEMPTS):
        before = _file_states(path)
        if before.get("", (0,))[0] > MAX_IMPORT_BYTES:
            raise BadInput(f"{name} is over the limit of 1 GB for a file. Import a copy without its embeddings.")
        with path.open("rb", buffering=0) as stream:
            if (start := stream.read(len(_MAGIC))) != _MAGIC:
                what = "is not a SQLite database" if start else "is empty"
                raise BadInput(f"{name} {what}. Name {tool}'s database; if git left a conflict there, resolve it.")
            is_locked = _is_locked(stream.fileno())
        if not is_locked:
            for part in _SUFFIXES:
                Path(f"{copy}{part}").unlink(missing_ok=True)
            try:
                for part in before:
                    shutil.copyfile(f"{path}{part}", f"{copy}{part}")
            except FileNotFoundError:
                continue
            if _file_states(path) == before:
                return
        time.sleep(_PAUSE_SECONDS)
    raise BadInput(f"{name} is locked by another process. Stop {tool} and try again. Nothing was changed.")


def _file_states(path: Path) -> dict[str, tuple[int, int]]:
    """Return the size and modification time of each of the database's files, by suffix."""
    found = {}
    for part in _SUFFIXES:
        try:
            status = Path(f"{path}{part}").stat()
        except FileNotFoundError:
            continue
        found[part] = status.st_size, status.st_mtime_ns
    return found


def _is_locked(descriptor: int) -> bool:
    """Return whether another process is writing to the database's main file. No lock is taken."""
    if sys.platform != "win32":
        os.lseek(descriptor, _PENDING_BYTE, os.SEEK_SET)
        try:
            os.lockf(descriptor, os.F_TEST, 1)
        except OSError as error:
            return error.errno in (EACCES, EAGAIN)
    return False


def _check_length(connection: sqlite3.Connection, copy: Path) -> None:
    """Refuse a file that ends inside a page. SQLite would read the missing part as zeros."""
    if copy.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0]:
        raise sqlite3.DatabaseError("it ends in the middle of a page")


def _decoded(data: bytes) -> str:
    """Decode UTF-8, keeping invalid bytes as surrogates. `conversion.clean` later replaces and reports them."""
    return data.decode(errors="surrogateescape")

"""Reading whatever can still be read in a store or a backup, however damaged."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

import cysqlite

from contextui.store.database import Row
from contextui.store.files import connected
from contextui.store.migrations import MIGRATIONS

Named = dict[str, Any]

_UNREADABLE = (cysqlite.Error, UnicodeDecodeError, MemoryError)
_PAGE_BYTES, _HEADER_BYTES = 4096, 100
_SMALLEST_ROW_BYTES = 40


class Wreck:
    """It may write to the file, so give it a copy."""

    def __init__(self, path: Path) -> None:
        self._most_rows = sum(one.stat().st_size for one in path.parent.glob(f"{path.name}*")) // _SMALLEST_ROW_BYTES
        self._connection = _opened(path)
        self.cut_short: set[str] = set()
        """The tables in which `numbered` could not read to the end."""

    @property
    def format(self) -> int:
        return next((version for (version,) in self.rows("PRAGMA user_version")), 0)

    @cached_property
    def is_sound(self) -> bool:
        return list(self.rows("PRAGMA quick_check(1)")) == [("ok",)]

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def rows(self, sql: str, *parameters: object) -> Iterator[Row]:
        """Up to the first that cannot be read."""
        with suppress(*_UNREADABLE):
            yield from self._connection.execute(sql, parameters) if self._connection else ()

    def named(self, table: str) -> Iterator[Named]:
        columns = self._columns(table)
        return (_named(columns, row) for row in self.rows(f"SELECT * FROM {table}"))

    def numbered(self, table: str) -> Iterator[Named]:
        """The rows of a table whose key is `n`, stepping over those on damaged pages."""
        columns, start, failures = self._columns(table), 1, 0
        while self._connection and columns and start <= self._most_rows:
            try:
                for row in self._connection.execute(f"SELECT * FROM {table} WHERE n >= ? ORDER BY n", [start]):
                    if start <= row[0] <= self._most_rows:
                        start, failures = row[0] + 1, 0
                        yield _named(columns, row)
                return
            except _UNREADABLE:
                # The cursor reads a row ahead, so a good row can fail by its neighbour's fault.
                for row in self.rows(f"SELECT * FROM {table} WHERE n = ?", start):
                    failures = 0
                    yield _named(columns, row)
                failures += 1
                start += 1 + failures // 200  # The end of a table whose last pages are gone is never announced.
        self.cut_short.add(table)

    def changes_of(self, operation: str) -> set[int] | None:
        """The numbers of an operation's changes as the index has them, or None if it cannot say."""
        query = "SELECT n FROM change INDEXED BY change_operation WHERE operation = ?"
        with suppress(*_UNREADABLE):
            return {n for (n,) in self._connection.execute(query, [operation])} if self._connection else None
        return None

    def _columns(self, table: str) -> list[str]:
        return [row[1] for row in self.rows(f"PRAGMA table_info({table})")]


def _named(columns: list[str], row: Row) -> Named:
    """The schema may be damaged too. A column that it has lost reads as None."""
    return defaultdict(lambda: None, zip(columns, row, strict=False))


def _opened(path: Path) -> cysqlite.Connection | None:
    """As it is; else with a sound header; else with the first page, which leads to the schema, of an empty store."""
    for patch in _patches(path.with_name("empty.db")):
        with path.open("rb+") as file:
            file.write(patch)
            file.truncate(max(ceil(file.seek(0, 2) / _PAGE_BYTES), 1) * _PAGE_BYTES)
        connection = cysqlite.Connection(str(path))
        with suppress(*_UNREADABLE):
            # With the first, SQLite overlooks a file that is too short and the parts of a schema that it cannot read.
            connection.execute_simple("PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON")
            if connection.execute("SELECT 1 FROM pragma_table_info('change') WHERE name = 'fields'").fetchall():
                return connection
        connection.close()
    return None


def _patches(scratch: Path) -> Iterator[bytes]:
    yield b""
    for script in (";".join(MIGRATIONS), "VACUUM"):  # A purge vacuums the store, which lays it out otherwise.
        with connected(scratch) as empty:
            empty.execute_simple(f"PRAGMA synchronous = OFF; PRAGMA user_version = {len(MIGRATIONS)}; {script}")
        page = bytearray(scratch.read_bytes()[:_PAGE_BYTES])
        page[28:32] = bytes(4)  # The number of pages. Without it, SQLite goes by the file's size.
        yield bytes(page[:_HEADER_BYTES])
        yield bytes(page)

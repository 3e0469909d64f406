"""Reading whatever can still be read in a store or a backup, however damaged."""

import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from math import ceil
from pathlib import Path
from typing import Any

from contextui.model.fields import is_uid
from contextui.model.records import Fields
from contextui.store import sqlite
from contextui.store.database import Row
from contextui.store.files import connected
from contextui.store.migrations import MIGRATIONS

NamedRow = dict[str, Any]

_UNREADABLE = (sqlite.Error, UnicodeDecodeError, MemoryError)
_HEADER_BYTES = 100
_PAGE_LIST = slice(_HEADER_BYTES, _HEADER_BYTES + 12)


class DamagedStore:
    """It may write to the file, so give it a copy."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = _opened(path)
        self._pages: Pages | None = None
        self.cut_short: set[str] = set()
        """The tables of which `numbered` cannot tell that it has read the last row."""

    @property
    def format(self) -> int:
        return next((version for (version,) in self.rows("PRAGMA user_version")), 0)

    @cached_property
    def is_sound(self) -> bool:
        return list(self.rows("PRAGMA quick_check(1)")) == [("ok",)]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._pages:
            self._pages.close()

    def rows(self, sql: str, *parameters: object) -> Iterator[Row]:
        """Up to the first that cannot be read."""
        with suppress(*_UNREADABLE):
            yield from self._connection.execute(sql, parameters) if self._connection else ()

    def named(self, table: str) -> Iterator[NamedRow]:
        columns = [row[1] for row in self.rows(f"PRAGMA table_info({table})")]
        if table == "folder" and not self._is_whole(table):  # Without it, no folder leads to its project.
            return (row for row in self._from_pages(table) if is_uid(row["project"]))
        return (_named(columns, row) for row in self.rows(f"SELECT * FROM {table}"))

    def numbered(self, table: str) -> Iterator[NamedRow]:
        """The rows of a table whose key is `n`, in its order. Those of a damaged table may include strays."""
        last = None
        with suppress(*_UNREADABLE):
            if self._connection and self._is_whole(table):
                for row in self._connection.execute(f"SELECT * FROM {table} ORDER BY n"):
                    last = row[0]
                    yield _named(_columns(table), row)
                return
        for named in self._from_pages(table):
            if last is None or named["n"] > last:
                last = named["n"]
                yield named
        if list(self.rows(f"SELECT n FROM {table} ORDER BY n DESC LIMIT 1")) != [(last,)]:
            self.cut_short.add(table)

    def links_of(self, record: str) -> Fields | None:
        """As the record's fields, or None if they cannot be read."""
        with suppress(*_UNREADABLE, TypeError, ValueError):
            if self._connection:
                rows = self._connection.execute("SELECT kind, target, value FROM link WHERE source = ?", [record])
                return {f"{kind}:{target}": json.loads(value) for kind, target, value in rows}
        return None

    def changes_of(self, operation: str) -> set[int] | None:
        """The numbers of an operation's changes as the index has them, or None if it cannot say."""
        query = "SELECT n FROM change INDEXED BY change_operation WHERE operation = ?"
        with suppress(*_UNREADABLE):
            return {n for (n,) in self._connection.execute(query, [operation])} if self._connection else None
        return None

    def _is_whole(self, table: str) -> bool:
        return list(self.rows(f"PRAGMA quick_check({table})")) == [("ok",)]

    def _from_pages(self, table: str) -> Iterator[NamedRow]:
        if self._pages is None:
            list(self.rows("PRAGMA wal_checkpoint(TRUNCATE)"))  # The newest pages are in the log.
            self._pages = Pages(self._path)
        columns = _columns(table)
        for rowid, values in self._pages.rows(len(columns)):
            yield _named(columns, (rowid, *values[1:]) if columns[0] == "n" else tuple(values))


@cache
def _columns(table: str) -> list[str]:
    """Those of the journal, the records and the folders are the same in every format."""
    with connected(Path(":memory:")) as empty:
        empty.execute_simple(MIGRATIONS[0])
        return [row[1] for row in empty.execute(f"PRAGMA table_info({table})")]


def _named(columns: list[str], row: Row) -> NamedRow:
    """The schema may be damaged too. A column that it has lost reads as None."""
    return defaultdict(lambda: None, zip(columns, row, strict=False))


def _opened(path: Path) -> sqlite.Connection | None:
    """As it is; else with the header, or the pages that hold the schema, of an empty store."""
    for patch in _patches(path):
        with path.open("rb+") as file:
            for number, content in patch.items():
                file.seek((number - 1) * PAGE_BYTES)
                file.write(content)
            file.truncate(max(ceil(file.seek(0, 2) / PAGE_BYTES), 1) * PAGE_BYTES)
        connection = sqlite.Connection(str(path))
        with suppress(*_UNREADABLE):
            # With the first, SQLite overlooks a file that is too short and the parts of a schema that it cannot read.
            connection.execute_simple("PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON")
            if ("change",) in connection.execute("SELECT name FROM sqlite_schema").fetchall():
                return connection
        connection.close()
    return None


def _patches(path: Path) -> Iterator[dict[int, bytes]]:
    """Each is what to write at the start of some pages, by their numbers."""
    yield {}
    with path.open("rb") as file:
        own = file.read(PAGE_BYTES)
    schemas = list(_empty_schemas(path.with_name("empty.db")))
    # The first page lists the others. If it lists the same as an empty store's, they can be overwritten safely.
    for schema in schemas:
        if schema[1][_PAGE_LIST] == own[_PAGE_LIST]:
            yield {number: page for number, page in schema.items() if number > 1}
    for schema in schemas:
        yield {1: schema[1][:_HEADER_BYTES]}
        yield {1: schema[1]}


def _empty_schemas(scratch: Path) -> Iterator[dict[int, bytes]]:
    """The pages that hold an empty store's schema, which are all that are not the root of a table or an index."""
    for script in (";".join(MIGRATIONS), "VACUUM"):  # A purge vacuums the store, which lays it out otherwise.
        with connected(scratch) as empty:
            empty.execute_simple(f"PRAGMA synchronous = OFF; PRAGMA user_version = {len(MIGRATIONS)}; {script}")
            roots = {root for (root,) in empty.execute("SELECT rootpage FROM sqlite_schema")}
        data = bytearray(scratch.read_bytes())
        data[28:32] = bytes(4)  # The number of pages. Without it, SQLite goes by the file's size.
        pages = enumerate((bytes(data[start : start + PAGE_BYTES]) for start in range(0, len(data), PAGE_BYTES)), 1)
        yield {number: page for number, page in pages if number not in roots}


PAGE_BYTES = 4096
_TABLE_LEAF = 13
_MOST_LOCAL, _LEAST_LOCAL = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
"""How much of a row is kept in its leaf. The rest is in a chain of overflow pages."""
_NUMBER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 7: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_MALFORMED = (IndexError, ValueError, struct.error)


class Pages:
    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._count = path.stat().st_size // PAGE_BYTES

    def close(self) -> None:
        self._file.close()

    def rows(self, columns: int) -> Iterator[tuple[int, list[Any]]]:
        """The rowid and values of each readable row with that many columns, in the order of their rowids."""
        for rowid, (number, offset) in sorted(self._cells.get(columns, {}).items()):
            with suppress(*_MALFORMED):
                yield rowid, _values(self._cell(self._page(number), offset)[1])

    @cached_property
    def _cells(self) -> dict[int, dict[int, tuple[int, int]]]:
        """The page and offset of each row, by its number of columns and its rowid."""
        cells: dict[int, dict[int, tuple[int, int]]] = {}
        for number in sorted({*range(2, self._count + 1)} - self._free()):
            page = self._page(number)
            count = int.from_bytes(page[3:5], "big")
            if page[0] != _TABLE_LEAF or 8 + 2 * count > PAGE_BYTES:
                continue
            for offset in struct.unpack_from(f">{count}H", page, 8):
                with suppress(*_MALFORMED):
                    rowid, payload = self._cell(page, offset)
                    cells.setdefault(len(_header(payload)[0]), {}).setdefault(rowid, (number, offset))
        return cells

    def _free(self) -> set[int]:
        """The pages that are not in use, and may hold rows that have since been changed or removed."""
        free: set[int] = set()
        with suppress(*_MALFORMED):
            (trunk,) = struct.unpack_from(">I", self._page(1), 32)
            while trunk and trunk not in free:
                free.add(trunk)
                page = self._page(trunk)
                trunk, count = struct.unpack_from(">II", page)
                free.update(struct.unpack_from(f">{count}I", page, 8))
        return free

    def _page(self, number: int) -> bytes:
        if not 1 <= number <= self._count:
            raise IndexError(number)
        self._file.seek((number - 1) * PAGE_BYTES)
        return self._file.read(PAGE_BYTES)

    def _cell(self, page: bytes, offset: int) -> tuple[int, bytes]:
        size, offset = _varint(page, offset)
        rowid, offset = _varint(page, offset)
        if size <= _MOST_LOCAL:
            return rowid, page[offset : offset + size]
        local = _LEAST_LOCAL + (size - _LEAST_LOCAL) % (PAGE_BYTES - 4)
        local = local if local <= _MOST_LOCAL else _LEAST_LOCAL
        payload, seen = bytearray(page[offset : offset + local]), set()
        (following,) = struct.unpack_from(">I", page, offset + local)
        while len(payload) < size and following not in seen:
            seen.add(following)
            overflow = self._page(following)
            following = int.from_bytes(overflow[:4], "big")
            payload += overflow[4:]
        return rowid, bytes(payload[:size])


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """The number, and the offset after it. No size or rowid in a store needs the ninth byte that the format allows."""
    value = 0
    for place in range(offset, offset + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    raise ValueError(offset)


def _header(payload: bytes) -> tuple[list[int], int]:
    """The serial type of each column, and the offset of the first value."""
    end, offset = _varint(payload, 0)
    types = []
    while offset < end:
        serial_type, offset = _varint(payload, offset)
        types.append(serial_type)
    if end + sum(map(_size, types)) != len(payload):
        raise ValueError(end)
    return types, end


def _size(serial_type: int) -> int:
    return (serial_type - 12) // 2 if serial_type >= 12 else _NUMBER_BYTES.get(serial_type, 0)


def _values(payload: bytes) -> list[Any]:
    types, offset = _header(payload)
    values: list[Any] = []
    for serial_type in types:
        data = payload[offset : (offset := offset + _size(serial_type))]
        if serial_type in _CONSTANTS:
            values.append(_CONSTANTS[serial_type])
        elif serial_type < 7:
            values.append(int.from_bytes(data, "big", signed=True))
        elif serial_type == 7:
            values += struct.unpack(">d", data)
        else:
            values.append(data.decode() if serial_type % 2 else data)
    return values

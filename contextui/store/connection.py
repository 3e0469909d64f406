"""Running queries and transactions on one SQLite file. `database.Store` builds on this."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from peewee import Node, Select, SqliteDatabase

from contextui.errors import Action, BadInput, NextStep, Option, StoreError
from contextui.store import sqlite

Row = tuple[Any, ...]

RECOVER = Action("doctor", Option("recover"))
DIALECT = SqliteDatabase(None)
"""Turns Peewee queries into SQL. It never connects: importing playhouse's class for cysqlite slows every command."""
DIALECT.server_version = sqlite.sqlite_version_info

_ERRORS = (sqlite.Error, UnicodeError)


def compile_query(query: Node) -> tuple[str, Sequence[Any]]:
    """Return the SQL text and the parameters of a Peewee query."""
    compiled: tuple[str, Sequence[Any]] = DIALECT.get_sql_context().sql(query).query()
    return compiled


def damaged_error(path: Path, sign: object) -> StoreError:
    return StoreError(f"{path} is damaged ({sqlite.plain_message(sign)}).", NextStep("Run {}.", RECOVER))


class Connection:
    """A SQLite file that runs Peewee queries or SQL text. Each thread opens it for itself, at its first query.

    A lock, a full disk, an unwritable folder or damage raises `StoreError`. A mistake in SQL raises the driver's error.
    """

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self.timeout = timeout
        """How many seconds to wait for another process's lock."""
        self._thread = threading.local()

    def close(self) -> None:
        """Close the calling thread's connection."""
        if connection := vars(self._thread).pop("connection", None):
            connection.close()

    def run(self, query: Node | str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Execute a query and return its rows. `parameters` are for SQL text."""
        if not isinstance(query, str):
            query, parameters = compile_query(query)
        try:
            return self._connection().execute(query, parameters).fetchall()
        except _ERRORS as error:
            self._fail(error)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Execute one statement for each row of parameters."""
        try:
            if batch := list(rows):
                self._connection().executemany(sql, batch)
        except _ERRORS as error:
            self._fail(error)

    def run_script(self, script: str) -> None:
        """Execute statements that are separated by semicolons."""
        try:
            self._connection().execute_simple(script)
        except _ERRORS as error:
            self._fail(error)

    def column(self, query: Node | str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Return the first value of each row."""
        return [row[0] for row in self.run(query, parameters)]

    def value(self, query: Node | str, parameters: Sequence[Any] = ()) -> Any:
        """Return the first value of the first row, or None if there is no row."""
        rows = self.run(query, parameters)
        return rows[0][0] if rows else None

    def exists(self, query: Select) -> bool:
        """Return whether a query has any row."""
        return bool(self.run(query.limit(1)))

    def table_names(self) -> set[str]:
        return set(self.column("SELECT name FROM sqlite_schema WHERE type = 'table'"))

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is in a transaction."""
        return bool(self._connection().in_transaction)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, and commit all that the block writes or none of it. Calls can be nested."""
        if self.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._roll_back()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read one consistent state, whatever others commit meanwhile. Anything that the block writes is discarded."""
        self.run("BEGIN")
        try:
            yield
        finally:
            self._roll_back()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Inside a transaction, roll back only what the block wrote if it fails."""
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
    def busy_timeout(self, seconds: float) -> Iterator[None]:
        """Change how long each statement in the block waits for a lock."""
        self.run(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        try:
            yield
        finally:
            self.run(f"PRAGMA busy_timeout = {int(self.timeout * 1000)}")

    def _roll_back(self) -> None:
        """End an open transaction. After some failures SQLite has already done so, or the connection is closed."""
        connection = getattr(self._thread, "connection", None)
        if connection and connection.in_transaction:
            self.run("ROLLBACK")

    def _connection(self) -> sqlite.Connection:
        connection: sqlite.Connection | None = getattr(self._thread, "connection", None)
        if connection is None:
            try:
                connection = self._thread.connection = self._connect()
            except (*_ERRORS, OSError) as error:
                self._fail(error)
        return connection

    def _connect(self) -> sqlite.Connection:
        return self._connect_to(str(self.path), "PRAGMA synchronous = FULL")

    def _connect_to(self, name: str, pragmas: str) -> sqlite.Connection:
        connection = sqlite.Connection(name, timeout=self.timeout, uri=True)
        try:
            connection.execute_simple(pragmas)
        except BaseException:
            connection.close()
            raise
        return connection

    def _fail(self, error: Exception) -> NoReturn:
        if isinstance(error, UnicodeEncodeError):
            raise BadInput("That text is not valid Unicode. Convert it to UTF-8 and try again.") from error
        if sqlite.is_failure(error):
            raise self._store_error(error) from error
        raise error

    def _store_error(self, failure: Exception) -> StoreError:
        """Return the error that tells the user about a failure of the environment."""
        if sqlite.is_damage(failure):
            return damaged_error(self.path, failure)
        return StoreError(f"Cannot use {self.path}: {sqlite.plain_message(failure)}.")

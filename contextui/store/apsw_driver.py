"""An adapter that gives APSW the part of cysqlite's interface that the store uses."""

from collections.abc import Sequence
from typing import Any

import apsw

Error = apsw.Error
sqlite_version = apsw.sqlite_lib_version()
sqlite_version_info = tuple(map(int, sqlite_version.split(".")))


class Connection(apsw.Connection):  # type: ignore[misc]
    def __init__(self, database: str, timeout: float = 5.0, uri: bool = False) -> None:
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE
        super().__init__(database, flags | apsw.SQLITE_OPEN_URI if uri else flags)
        self.set_busy_timeout(int(timeout * 1000))
        self.execute("PRAGMA temp_store = MEMORY")  # As in cysqlite, so that no text reaches a temporary file.

    def execute_simple(self, script: str) -> None:
        self.execute(script).fetchall()  # The script stops at each row until that is read.

    def execute_scalar(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    def rollback(self) -> None:
        self.execute("ROLLBACK")

    def db_config(self, option: int, value: int) -> None:
        self.config(option, value)

"""The SQLite driver, and the classification of its errors.

The driver is cysqlite, or APSW on the platforms that cysqlite has no wheel for. Both bundle a recent SQLite, whereas
Python's own module uses the system's, which may have a bug that loses writes.

An error is either a failure of the environment, such as a lock, a full disk or a damaged file, or a bug in our SQL.
Only failures may be reported to the user or ignored. Bugs must propagate.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or find_spec("cysqlite"):
    import cysqlite as _driver
else:
    from contextui.store import apsw_driver as _driver

Connection = _driver.Connection
Error = _driver.Error
sqlite_version = _driver.sqlite_version
sqlite_version_info = _driver.sqlite_version_info

# SQLite's primary result codes: https://www.sqlite.org/rescode.html
_PERM, _BUSY, _LOCKED, _NOMEM, _READONLY, _IOERR, _CORRUPT, _FULL = 3, 5, 6, 7, 8, 10, 11, 13
_CANTOPEN, _PROTOCOL, _NOLFS, _NOTADB = 14, 15, 22, 26
_FAILURES = (_PERM, _BUSY, _LOCKED, _NOMEM, _READONLY, _IOERR, _FULL, _CANTOPEN, _PROTOCOL, _NOLFS)
# SQLite can report these with its generic code, which otherwise means a mistake in the statement.
_SIGNS_OF_DAMAGE = (
    "malformed database schema",
    "unsupported file format",
    "fts5: corruption",
    "invalid fts5 file format",
)


def is_failure(error: object) -> bool:
    """Return whether an error comes from the environment rather than from a bug in our SQL."""
    return isinstance(error, OSError) or _result_code(error) in _FAILURES or is_damage(error)


def is_busy(error: object) -> bool:
    return _result_code(error) in (_BUSY, _LOCKED)


def is_full(error: object) -> bool:
    return _result_code(error) == _FULL


def is_damage(error: object) -> bool:
    if isinstance(error, UnicodeDecodeError):  # Only valid Unicode is ever stored.
        return True
    return _result_code(error) in (_CORRUPT, _NOTADB) or any(sign in str(error) for sign in _SIGNS_OF_DAMAGE)


@contextmanager
def ignoring_failures() -> Iterator[None]:
    """Leave the block silently on a failure of the environment. Bugs still propagate."""
    try:
        yield
    except (Error, OSError, UnicodeDecodeError) as error:
        if not is_failure(error):
            raise


def plain_message(error: object) -> str:
    """Return an error's reason, without the statement and the codes that cysqlite adds to it."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return " ".join(re.sub(r"(?s)^error [\w ]+: (?:\[.*\] )?| \(code=\d+.*\)$", "", str(error)).split())


@contextmanager
def connected(path: Path, timeout: float = 0) -> Iterator[Connection]:
    """Open a file with the bare driver. Whatever the block does not commit is rolled back."""
    connection = Connection(str(path), timeout=timeout, uri=True)
    try:
        yield connection
    finally:
        if connection.in_transaction:
            connection.rollback()
        connection.close()


def is_sound(path: Path, timeout: float = 0) -> bool:
    """Return whether a file can be opened and passes SQLite's quick check."""
    with ignoring_failures(), connected(path, timeout) as file:
        return bool(file.execute_scalar("PRAGMA quick_check(1)") == "ok")
    return False


def table_names(connection: Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM main.sqlite_schema WHERE type = 'table'")}


def read_only_uri(path: Path) -> str:
    return f"{path.absolute().as_uri()}?mode=ro"


def _result_code(error: object) -> int | None:
    """Return the primary result code of a driver's error. APSW has it as an attribute, and cysqlite in the message."""
    if not isinstance(error, Error):
        return None
    if isinstance(code := getattr(error, "result", None), int):
        return code
    if found := re.search(r"\(code=(\d+)[^()]*\)$", str(error)):
        return int(found[1]) & 0xFF
    return _CANTOPEN if str(error).startswith("error opening database") else None

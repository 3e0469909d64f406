"""The SQLite files in the store's folder: their names, opening one, and telling what is wrong with one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contextui.errors import Action, NextStep, Option, StoreError
from contextui.paths import BACKUPS_DIR, JOURNAL_BACKUPS
from contextui.store import sqlite

RECOVER = Action("doctor", Option("recover"))


@contextmanager
def connected(path: Path, timeout: float = 0) -> Iterator[sqlite.Connection]:
    """What the block does not commit is rolled back."""
    connection = sqlite.Connection(str(path), timeout=timeout, uri=True)
    try:
        yield connection
    finally:
        if connection.in_transaction:
            connection.rollback()
        connection.close()


def is_sound(path: Path, timeout: float = 0) -> bool:
    try:
        with connected(path, timeout) as file:
            return bool(file.execute_scalar("PRAGMA quick_check(1)") == "ok")
    except (sqlite.Error, UnicodeDecodeError):
        return False


def is_damage(error: object) -> bool:
    signs = ("not a database", "malformed database schema", "unsupported file format", "fts5: corruption")
    return isinstance(error, sqlite.DatabaseCorruptError | UnicodeDecodeError) or any(s in str(error) for s in signs)


def plain_message(error: object) -> str:
    """SQLite's own words, without the statement and the codes that cysqlite puts round them."""
    return " ".join(re.sub(r"(?s)^error [\w ]+: (?:\[.*\] )?| \(code=\d+.*\)$", "", str(error)).split())


def damaged_error(path: Path, sign: object) -> StoreError:
    return StoreError(f"{path} is damaged ({plain_message(sign)}).", NextStep("Run {}.", RECOVER))


def too_new_error(path: Path, version: int, known: int) -> StoreError:
    return StoreError(
        f"{path} was upgraded by a newer contextui (format {version}; this one knows {known}). "
        "Upgrade contextui and restart it."
    )


def backups_in(home: Path) -> list[Path]:
    return sorted(path for pattern in (JOURNAL_BACKUPS, "*.db") for path in (home / BACKUPS_DIR).glob(pattern))


def read_only(path: Path) -> str:
    """The name under which SQLite opens a file only to read it."""
    return f"{path.absolute().as_uri()}?mode=ro"

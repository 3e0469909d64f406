"""Erasing purged text from the journal, from the file's free space and from backups."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cysqlite

from contextui.errors import StoreError
from contextui.store.database import Store
from contextui.store.records import COLUMNS, encode

KEPT_FIELDS = frozenset(("record", "handle", "actor", "created_at", "updated_at", "touched_at", "deleted_at", "gone"))
"""What is left of a purged record."""

_PENDING = "erasure-pending"
Run = Callable[[str, list[Any]], Any]


def blank(store: Store, uid: str) -> None:
    """Blank a record's changes. The bytes stay in the file until `finish`."""
    store.run("PRAGMA secure_delete = ON")
    _blank_changes(store.run, uid)
    store.remember(_PENDING, "yes")


def finish(store: Store) -> bool:
    """Erase what `blank` left in the files, if anything. False if another process is in the way."""
    if not store.recall(_PENDING):
        return True
    try:
        with store.writing(patience=1):
            purged = store.column("SELECT uid FROM record WHERE gone = 'purged'")
            _compact_index(store.run)
        for backup in store.backups.glob("*.db"):
            _erase_in_backup(backup, purged)
        store.run("VACUUM")
        if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            return False
        with store.writing(patience=1):
            if store.value("SELECT count(*) FROM record WHERE gone = 'purged'") == len(purged):
                store.remember(_PENDING, None)
    except (StoreError, cysqlite.Error):
        return False
    return True


def _blank_changes(run: Run, uid: str) -> None:
    for n, fields in list(run("SELECT n, fields FROM change WHERE record = ?", [uid])):
        kept = {name: value for name, value in json.loads(fields).items() if name in KEPT_FIELDS}
        run("UPDATE change SET fields = ? WHERE n = ?", [encode(kept), n])


def _compact_index(run: Run) -> None:
    for table in ("stems", "spellings"):
        run(f"INSERT INTO {table} ({table}) VALUES ('optimize')", [])


def _erase_in_backup(path: Path, uids: list[str]) -> None:
    backup = cysqlite.Connection(str(path))
    try:
        present = {row[1] for row in backup.execute("PRAGMA table_info(record)")}
        blanked = present & {*COLUMNS, "name", "digest", "extra"} - KEPT_FIELDS
        assignments = ", ".join(f'"{column}" = NULL' for column in blanked)
        with backup.atomic():
            for uid in uids:
                _blank_changes(backup.execute, uid)
                backup.execute(
                    "UPDATE change SET fields = json_set(fields, '$.gone', 'purged', '$.deleted_at', clock) "
                    "WHERE record = ?",
                    [uid],
                )
                backup.execute("DELETE FROM link WHERE source = ?", [uid])
                backup.execute(
                    f"UPDATE record SET {assignments}, gone = 'purged', deleted_at = updated_at WHERE uid = ?",
                    [uid],
                )
                for table in ("stems", "spellings"):
                    backup.execute(f"DELETE FROM {table} WHERE rowid = (SELECT n FROM record WHERE uid = ?)", [uid])
            _compact_index(backup.execute)
        backup.execute("VACUUM")
    finally:
        backup.close()

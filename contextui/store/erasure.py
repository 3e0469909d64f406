"""Erasing purged text from the journal, from the file's free space and from backups."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cysqlite

from contextui.errors import StoreError
from contextui.store import vectors
from contextui.store.database import Store
from contextui.store.files import JOURNAL_BACKUPS, connected, is_damage
from contextui.store.purges import KEPT_FIELDS
from contextui.store.records import COLUMNS, encode

__all__ = ["KEPT_FIELDS", "blank", "finish"]

# Each holds the uid of a purged record: the last one, and the last that the file was rewritten after.
_PENDING = "erasure-pending"
_REWRITTEN = "erasure-rewritten"
# A backup lacks the operation that purged.
_MARK_PURGED = "UPDATE change SET fields = json_set(fields, '$.gone', 'purged', '$.deleted_at', clock)"
_TURN_SECONDS = 0.2
Run = Callable[[str, list[Any]], Any]


def blank(store: Store, uid: str) -> None:
    """Blank a record's changes. The bytes stay in the file until `finish`."""
    store.run("PRAGMA secure_delete = ON")
    _blank_changes(store.run, uid)
    store.remember(_PENDING, uid)


def finish(store: Store, patience: float = 0) -> bool:
    """Erase what `blank` left in the files, if anything. False if another process is in the way."""
    if not (pending := store.recall(_PENDING)):
        return True
    try:
        if store.recall(_REWRITTEN) != pending:  # The slow part is not repeated while a reader holds up the rest.
            _rewrite(store, pending, patience)
        with store.waiting_at_most(patience):
            log_in_use = store.value("PRAGMA wal_checkpoint(TRUNCATE)")
        with store.writing(patience):
            if _erase_in_copies(store) and not log_in_use and store.recall(_PENDING) == pending:
                store.remember(_PENDING, None)
    except StoreError:
        return False
    return not store.recall(_PENDING)


def _rewrite(store: Store, pending: str, patience: float) -> None:
    with store.writing(patience):
        _compact_index(store.run)
    with store.waiting_at_most(patience):
        store.run("VACUUM")
    with store.writing(patience):
        store.remember(_REWRITTEN, pending)


def _erase_in_copies(store: Store) -> bool:
    """In vectors and backups. One that is locked or damaged does not spare the others."""
    purged = store.column("SELECT uid FROM record WHERE gone = 'purged'")
    complete = vectors.erase(store, purged)
    for path in [*store.backups.glob("*.tmp"), *store.backups.glob("*.db"), *store.backups.glob(JOURNAL_BACKUPS)]:
        try:
            if path.suffix == ".tmp":  # Left by a backup that was interrupted.
                path.unlink()
            elif path.suffix == ".db":
                _erase_in_backup(path, purged)
            else:
                _erase_in_journal(path, purged)
        except (cysqlite.Error, OSError):
            complete = False
    return complete


def _blanked(fields: str) -> str:
    return encode({name: value for name, value in json.loads(fields).items() if name in KEPT_FIELDS})


def _blank_changes(run: Run, uid: str) -> None:
    for n, fields in list(run("SELECT n, fields FROM change WHERE record = ?", [uid])):
        run("UPDATE change SET fields = ? WHERE n = ?", [_blanked(fields), n])
    run("DELETE FROM summary WHERE note = ?", [uid])


def _compact_index(run: Run) -> None:
    for table in ("stems", "spellings"):
        run(f"INSERT INTO {table} ({table}) VALUES ('optimize')", [])


def _erase_in_journal(path: Path, purged: list[str]) -> None:
    """In an automatic backup. One that is too damaged for that is deleted."""
    query = "SELECT n, record, fields FROM change WHERE record IN (SELECT value FROM json_each(?)) ORDER BY n"
    try:
        with connected(path, _TURN_SECONDS) as backup:
            backup.execute_simple("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")
            is_begun = backup.execute_scalar("PRAGMA user_version")
            rows = backup.execute(query, [json.dumps(purged)]).fetchall() if is_begun else []
            if unerased := [row for row in rows if json.loads(row[2]).keys() - KEPT_FIELDS]:
                backup.executemany(
                    "UPDATE change SET fields = ? WHERE n = ?", [(_blanked(f), n) for n, _, f in unerased]
                )
                backup.executemany(f"{_MARK_PURGED} WHERE n = ?", [*{uid: (n,) for n, uid, _ in unerased}.values()])
                backup.execute_simple("COMMIT; VACUUM")
    except (cysqlite.Error, ValueError) as error:
        if isinstance(error, cysqlite.Error) and not is_damage(error):
            raise
        path.unlink()


def _erase_in_backup(path: Path, purged: list[str]) -> None:
    backup = cysqlite.Connection(str(path), timeout=0)
    try:
        unpurged = "SELECT uid FROM record WHERE uid IN (SELECT value FROM json_each(?)) AND gone IS NOT 'purged'"
        if not (uids := [uid for (uid,) in backup.execute(unpurged, [json.dumps(purged)])]):
            return
        backup.execute("PRAGMA secure_delete = ON")
        present = {row[1] for row in backup.execute("PRAGMA table_info(record)")}
        blanked = present & {*COLUMNS, "name", "digest", "dead_end", "extra"} - KEPT_FIELDS
        assignments = ", ".join(f'"{column}" = NULL' for column in blanked)
        with backup.atomic():
            for uid in uids:
                _blank_changes(backup.execute, uid)
                backup.execute(f"{_MARK_PURGED} WHERE record = ?", [uid])
                backup.execute("DELETE FROM link WHERE source = ?", [uid])
                backup.execute("DELETE FROM mend WHERE record = ?", [uid])
                backup.execute(
                    f"UPDATE record SET {assignments}, gone = 'purged', "
                    "deleted_at = (SELECT max(clock) FROM change WHERE record = ?1) WHERE uid = ?1",
                    [uid],
                )
                for table in ("stems", "spellings"):
                    backup.execute(f"DELETE FROM {table} WHERE rowid = (SELECT n FROM record WHERE uid = ?)", [uid])
            _compact_index(backup.execute)
        backup.execute("VACUUM")
    finally:
        backup.close()

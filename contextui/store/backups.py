"""Copies of the store, made while it is in use."""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from contextui.clock import parse_duration, to_datetime
from contextui.errors import Action, BadInput, Conflict, ContextuiError, NextStep, StoreError
from contextui.paths import JOURNAL_BACKUPS, LAST_BACKUP_FILE, create_private
from contextui.settings import Settings
from contextui.store import sqlite
from contextui.store.database import Store
from contextui.store.files import connected, damaged_error, is_damage, is_sound, plain_message, read_only


@dataclass(frozen=True)
class Backup:
    path: str
    bytes: int
    projects: int
    operations: int
    purgeable: bool
    """Whether a later purge erases text from it too."""


class BackupContents(NamedTuple):
    operations: int
    only_here: int
    """Those that the store lacks."""


def back_up(store: Store, path: str | os.PathLike[str] | None = None) -> Backup:
    """Write a checked copy, for its owner alone, to a new file or into a folder; by default the store's own."""
    try:
        target = _target(store, path)
        # Only a whole copy gets the name. A purge deletes a draft in the store's folder, which fails this backup.
        draft = target.with_name(f"{store.new_uid()}.tmp")
        try:
            store.copy_to(draft)
            projects, operations = _verified(store, draft)
            _publish(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        purgeable = target.parent == store.backups.resolve() and target.suffix == ".db"
        return Backup(str(target), target.stat().st_size, projects, operations, purgeable)
    except (OSError, sqlite.Error) as error:
        if is_damage(error):
            raise damaged_error(store.path, error) from error
        reason = getattr(error, "strerror", None) or plain_message(error)
        raise StoreError(
            f"Could not back up to {path or store.backups}: {reason}. No copy was made; mend that or name another path."
        ) from error


def inspect(store: Store, path: Path) -> BackupContents | None:
    """None if the backup is damaged."""
    if not is_sound(path, store.timeout):
        return None
    try:
        with connected(path, store.timeout) as copy:
            is_begun = copy.execute_scalar("PRAGMA user_version")
            uids = [uid for (uid,) in copy.execute("SELECT uid FROM operation")] if is_begun else []
    except sqlite.Error:
        return None
    lacking = "SELECT count(*) FROM json_each(?) WHERE value NOT IN (SELECT uid FROM operation)"
    return BackupContents(len(uids), store.value(lacking, [json.dumps(uids)]))


def _target(store: Store, path: str | os.PathLike[str] | None) -> Path:
    if path is None:
        store.backups.mkdir(mode=0o700, exist_ok=True)
    given = store.backups if path is None else Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    if given.is_dir():
        stem = f"contextui-{to_datetime(store.clock()).astimezone():%Y%m%d-%H%M%S}"
        target, number = given.resolve() / f"{stem}.db", 1
        while os.path.lexists(target):
            number += 1
            target = target.with_name(f"{stem}-{number}.db")
        return target
    if str(path).endswith(("/", os.sep)) or not given.parent.is_dir():
        folder = path if given.parent.is_dir() else given.parent
        raise BadInput(f"There is no folder {folder}. Make it first, or name another.")
    target = given.parent.resolve() / given.name
    if os.path.lexists(target):
        raise _taken(target)
    if target.parent == store.home.resolve():
        raise BadInput(f"{target.parent} is for the store's own files. Leave out the path, or name another folder.")
    return target


def _verified(store: Store, draft: Path) -> tuple[int, int]:
    copy = sqlite.Connection(str(draft))
    try:
        ((verdict,),) = copy.execute("PRAGMA integrity_check(1)").fetchall()
        if verdict != "ok":
            raise StoreError(
                f"The copy of {store.path} failed its check ({verdict}).", NextStep("Run {}.", Action("doctor"))
            )
        counts = "SELECT (SELECT count(*) FROM record WHERE record = 'project'), (SELECT count(*) FROM operation)"
        ((projects, operations),) = copy.execute(counts).fetchall()
        return projects, operations
    finally:
        copy.close()


def _publish(draft: Path, target: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    try:
        os.link(draft, target)  # Unlike renaming, this fails if the name has been taken meanwhile.
    except OSError:
        if os.path.lexists(target):
            raise _taken(target) from None
        draft.rename(target)  # Some file systems have no hard links.


def _taken(target: Path) -> Conflict:
    return Conflict(f"{target} exists, and a backup never overwrites. Name a new file, or a folder.")


_SLICE_SECONDS = 0.01
_EARLY_AFTER_CHANGES, _FEW_CHANGES = 1000, 5
"""A young store has a turn whenever it has doubled, or its first hour would be in no copy."""
_STEP_ROWS, _STEP_BYTES = 500, 500_000
_ROOM_LEFT_BYTES = 50_000_000
_WHOLE_TABLES = ("folder", "local", "alias", "set_aside")
_LAST_ROW = {"operation": "n, uid", "change": "n, operation"}


class _Turn(NamedTuple):
    """The last that was finished."""

    number: int
    at: int
    changes: int


def run_automatic(store: Store, settings: Settings, seconds: float = 0, rest: float = 0) -> bool:
    """If a backup is due, work at it for about so long, or a moment. Returns whether there is more to do.

    Nothing is done within `rest` seconds of the last work on that copy.
    Failure is silent, since the caller came for something else. `doctor` tells of it.
    """
    try:
        last, changes = _last_turn(store), store.value("SELECT coalesce(max(n), 0) FROM change")
        if changes == last.changes or not settings["backups.automatic"] or store.in_transaction:
            return False
        now, keep = store.clock(), settings["backups.keep"]
        is_recent = 0 <= now - last.at < parse_duration(settings["backups.every"])
        is_little = changes - last.changes < min(_EARLY_AFTER_CHANGES, max(last.changes, _FEW_CHANGES))
        if (is_recent and is_little) or not _has_room(store):
            return False
        store.check_not_recovering()
        number = last.number % keep + 1
        path = store.backups / JOURNAL_BACKUPS.replace("*", f"automatic-{number}")
        if path.exists() and 0 <= time.time() - path.stat().st_mtime < rest:
            return True
        if not _take_turn(store, path, time.monotonic() + max(seconds, _SLICE_SECONDS)):
            return True
        _stamp(store).write_text(f"{number} {now} {changes}")
    except (ContextuiError, sqlite.Error, OSError):
        pass
    return False


def _stamp(store: Store) -> Path:
    return store.backups / LAST_BACKUP_FILE


def _last_turn(store: Store) -> _Turn:
    try:
        return _Turn(*map(int, _stamp(store).read_bytes().split()))
    except (OSError, ValueError, TypeError):
        return _Turn(0, 0, 0)


def _has_room(store: Store) -> bool:
    """A backup must not take the last of the disk from the store."""
    import shutil

    return shutil.disk_usage(store.home).free > _ROOM_LEFT_BYTES


def _take_turn(store: Store, path: Path, deadline: float) -> bool:
    """Whether the turn is over."""
    store.backups.mkdir(mode=0o700, exist_ok=True)
    create_private(path)
    with connected(path) as copy:
        try:
            copy.execute_simple("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
            if copy.execute_scalar("PRAGMA user_version"):
                _last_rows(copy)
        except sqlite.Error as error:
            if not is_damage(error):
                raise
            path.unlink()  # The store has not been touched yet, so it is the copy that is damaged.
            return False
        try:
            copy.execute("ATTACH ? AS store", [read_only(store.path)])
            copy.execute("BEGIN IMMEDIATE")  # Before the store is read, so that a purge finds the copy locked or done.
            _create_tables(copy)
            if _is_behind_the_store(copy):
                is_done = _append(copy, deadline)
                copy.execute("COMMIT")
                return is_done
        except (sqlite.Error, _Unsound) as error:
            if isinstance(error, _Unsound) or is_damage(error):
                return True  # Trying again at once would slow every command.
            raise
    _set_aside(store, path)
    return False


class _Unsound(Exception):
    """The store's journal has a gap, or a row that is not what was written."""


def _last_rows(copy: sqlite.Connection) -> dict[str, tuple[int, str]]:
    found = {
        table: copy.execute(f"SELECT {columns} FROM main.{table} ORDER BY n DESC LIMIT 1").fetchall()
        for table, columns in _LAST_ROW.items()
    }
    return {table: rows[0] for table, rows in found.items() if rows}


def _create_tables(copy: sqlite.Connection) -> None:
    """Without indexes, which would double the size and slow each turn."""
    if copy.execute_scalar("PRAGMA main.user_version"):
        return
    for table in (*_LAST_ROW, *_WHOLE_TABLES):
        names = [row[1] for row in copy.execute(f"PRAGMA store.table_info({table})").fetchall()]
        columns = ", ".join("n INTEGER PRIMARY KEY" if name == "n" else f'"{name}"' for name in names)
        copy.execute(f"CREATE TABLE main.{table} ({columns})")
    copy.execute(f"PRAGMA main.user_version = {copy.execute_scalar('PRAGMA store.user_version')}")


def _is_behind_the_store(copy: sqlite.Connection) -> bool:
    """False if the store has been upgraded, or has lost operations that the copy has."""
    formats = {copy.execute_scalar(f"PRAGMA {name}.user_version") for name in ("main", "store")}
    return len(formats) == 1 and all(
        copy.execute(f"SELECT 1 FROM store.{table} WHERE ({_LAST_ROW[table]}) = (?, ?)", row).fetchall()
        for table, row in _last_rows(copy).items()
    )


def _append(copy: sqlite.Connection, deadline: float) -> bool:
    """Changes go first, so an operation that is in the copy is there whole."""
    for table, size, is_valid in (("change", "octet_length(fields)", "json_valid(fields)"), ("operation", "0", "1")):
        last = _last_rows(copy).get(table, (0,))[0]
        ahead = f"SELECT {size} FROM store.{table} WHERE n > ? ORDER BY n LIMIT {_STEP_ROWS}"
        while sizes := copy.execute(ahead, [last]).fetchall():
            count = total = 0
            while count < len(sizes) and total < _STEP_BYTES:
                count, total = count + 1, total + (sizes[count][0] or 0)
            step = f"INSERT INTO main.{table} SELECT * FROM store.{table} WHERE n > ? AND n <= ? AND {is_valid}"
            copy.execute(step, [last, last := last + count])
            if copy.changes() != count:
                raise _Unsound
            if (count < len(sizes) or count == _STEP_ROWS) and time.monotonic() > deadline:
                return False
    for table in _WHOLE_TABLES:
        copy.execute(f"DELETE FROM main.{table}")
        copy.execute(f"INSERT INTO main.{table} SELECT * FROM store.{table}")
    return True


def _set_aside(store: Store, path: Path) -> None:
    name = f"earlier-{to_datetime(store.clock()).astimezone():%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
    with suppress(FileNotFoundError):
        path.rename(path.with_stem(name))

"""Copies of the store, made while it is in use."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from contextui.clock import to_datetime
from contextui.errors import Action, BadInput, Conflict, NextStep, StoreError
from contextui.store import sqlite
from contextui.store.database import Store
from contextui.store.files import connected, damaged_error, is_damage, is_sound, plain_message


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

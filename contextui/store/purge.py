"""Erasing purged text from the store: from its journal and tables at once, and then from every file in its folder."""

import json
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from contextui import paths
from contextui.errors import StoreError
from contextui.model.records import MERGED_TEXTS, Fields
from contextui.store import files, journal, meta_keys, operations, records, replay, text_conflicts, vectors
from contextui.store.database import Store, _Database
from contextui.store.journal import Origin
from contextui.store.operations import Operation
from contextui.store.purge_rules import ERASED, PLACEHOLDER, VERB, PurgeSet
from contextui.store.records import encode
from contextui.text import fold

# The uids of the records whose text may still be in a file, and what they were when the store's file was rewritten.
_SYSTEM = Origin("", "system", "system")
_BACKUP_WAIT_SECONDS = 0.2
_ABOUT_CLAIMS = "name GLOB 'holdings:*' OR name GLOB 'claim-step:*' OR name GLOB 'granted:*'"
_PROJECTS = "SELECT uid FROM record WHERE record = 'project'"
_CHANGES = "SELECT verb, record, replaces, fields FROM operation CROSS JOIN change ON operation = uid"
_TARGETS = """
    SELECT n, operation, record, fields FROM change
    WHERE record IN (SELECT value FROM json_each(?)) OR operation IN (SELECT value FROM json_each(?))"""
_UNCITED_ORIGINALS = """
    DELETE FROM original WHERE blob NOT IN (
        SELECT part.atom FROM change, json_tree(fields) AS part
        WHERE instr(fields, '"blob":') AND part.key = 'blob' AND part.atom IS NOT NULL
    )"""


@dataclass
class Erased:
    """What was erased just now. It holds the text, so it is never stored."""

    records: set[str] = field(default_factory=set)
    """The uids of the records that are purged whole."""
    copies: set[str] = field(default_factory=set)
    """The uids of the records that lost part of their text."""
    texts: set[str] = field(default_factory=set)


def known_purges(store: Store) -> PurgeSet:
    """All the purges that the store knows of."""
    purges = _purges_among(store, f"{_CHANGES} WHERE project IN ({_PROJECTS}) AND verb = '{VERB}'")
    purges.records.update(store.column("SELECT uid FROM record WHERE gone = 'purged'"))
    return purges


def erase(store: Store, project: str, new: PurgeSet, *, are_journaled: bool) -> Erased:
    """Apply new purges to the journal, and erase the copies of their text. Call `journal_copies` or `finish` next.

    The caller updates the tables for the records that are purged whole.
    """
    from contextui.store import copied_text

    store.run("PRAGMA secure_delete = ON")
    found = copied_text.find(store, project, new)
    changed = _rewrite_changes(store, new, [project])
    unjournaled = json.loads(store.get_meta(meta_keys.PURGE_UNJOURNALED) or "[]")
    for home, places in sorted(found.places.items()):
        if (further := _rewrite_changes(store, places, [home])) or not are_journaled:
            unjournaled.append([home, places.listed_places(), sorted(further)])
        changed |= further
    store.set_meta(meta_keys.PURGE_UNJOURNALED, json.dumps(unjournaled) if unjournaled else None)
    _refold(store, changed - new.records)
    _erase_local_tables(store, new, changed | new.records)
    erase_claims(store, found.texts)
    _leave_pending(store, changed | new.records)
    return Erased(new.records, changed - new.records, found.texts)


def apply_incoming(store: Store, project: str, arriving: Sequence[Operation]) -> tuple[list[Operation], Erased]:
    """Apply the purges among operations from elsewhere. Returns what all purges leave of those operations.

    Whoever purged could not know of the copies that only this store has. It still has the text, so it finds them now.
    """
    known, new = known_purges(store), PurgeSet().add_operations(arriving)
    new.records -= known.records
    erased = erase(store, project, new, are_journaled=True) if new else Erased()
    known.add_operations(arriving)
    return [known.applied_to(operation) for operation in arriving], erased


def journal_copies(store: Store, origin: Origin = _SYSTEM) -> None:
    """Journal the places of the copies that `erase` found, so that every store erases the same.

    A note or an issue that was nothing but a copy is deleted too.
    """
    if not store.get_meta(meta_keys.PURGE_UNJOURNALED):
        return
    with store.transaction():
        for project, places, copies in json.loads(store.get_meta(meta_keys.PURGE_UNJOURNALED) or "[]"):
            with journal.transaction(store, origin._replace(project=project), VERB) as action:
                action.may_break_rules = True
                for state in records.where(store, "uid", project):
                    action.affirm(project, {ERASED: places, "updated_at": state.get("updated_at")})
                for state in records.where(store, "uid", *copies, without="holds"):
                    is_empty = {state.get(name) for name in ("title", *MERGED_TEXTS)} == {None, PLACEHOLDER}
                    if is_empty and state.live and state.record in ("note", "issue"):
                        action.update(state.uid, {"deleted_at": action.now})
        store.set_meta(meta_keys.PURGE_UNJOURNALED, None)


def find_in_undone_import(store: Store, project: str, handle: str) -> tuple[str, Fields] | None:
    """The uid and kept fields of a record that is only among the operations set aside, as after an undone import."""
    query = """
        SELECT change.value ->> 'record', change.value -> 'fields'
        FROM set_aside, json_each(line, '$.changes') AS change
        WHERE project = ? AND undo IS NOT NULL AND change.value ->> '$.fields.handle' = ? COLLATE NOCASE
        AND change.value ->> '$.fields.record' != 'project'"""
    for shared, fields in store.run(query, [project, handle]):
        uid = operations.project_aliases(store, project).get(shared) or str(shared)
        if records.get(store, uid) is None:
            return uid, PurgeSet({uid}).left_of("", uid, json.loads(fields))
    return None


def erase_claims(store: Store, texts: Collection[str]) -> bool:
    """End the claims on these texts, and forget those that have ended. Returns whether there were any."""
    subjects = {f"text:{fold(text)}" for text in texts}
    store.run("PRAGMA secure_delete = ON")
    query = "DELETE FROM claim WHERE subject IN (SELECT value FROM json_each(?)) RETURNING 1"
    was_claimed = bool(store.run(query, [json.dumps(list(subjects))]))
    for name, value in store.run(f"SELECT name, value FROM local WHERE {_ABOUT_CLAIMS}"):
        noted = json.loads(value)
        if isinstance(noted, dict):
            kept: object = {subject: text for subject, text in noted.items() if subject not in subjects}
        else:
            kept = [step for step in noted if step[0] not in subjects]
        if kept != noted:
            store.set_meta(name, json.dumps(kept) if kept else None)
            was_claimed = True
    if was_claimed:
        _leave_pending(store, [store.new_uid()])
    return was_claimed


def reapply_all(store: Store) -> None:
    """In a journal that was put together from copies, of which one from elsewhere may still have had the text."""
    purges = _purges_among(store, _CHANGES)
    store.run("PRAGMA secure_delete = ON")
    if changed := _rewrite_changes(store, purges, store.column("SELECT DISTINCT project FROM operation")):
        _erase_local_tables(store, purges, changed)
        _leave_pending(store, [store.new_uid()])  # Naming the records would delete what the recovery has set aside.


def finish(store: Store, timeout: float = 0) -> bool:
    """Erase what `erase` left in the files, if anything. False if another process is in the way."""
    if not (pending := store.get_meta(meta_keys.PURGE_PENDING)):
        return True
    try:
        if store.get_meta(meta_keys.PURGE_UNJOURNALED):
            with store.transaction(timeout):
                journal_copies(store)
        if (
            store.get_meta(meta_keys.PURGE_VACUUMED) != pending
        ):  # The slow part is not repeated while a reader holds up the rest.
            _rewrite_file(store, pending, timeout)
        with store.busy_timeout(timeout):
            log_in_use = store.value("PRAGMA wal_checkpoint(TRUNCATE)")
        with store.transaction(timeout):
            if (
                _erase_in_files(store, pending.split())
                and not log_in_use
                and store.get_meta(meta_keys.PURGE_PENDING) == pending
            ):
                store.set_meta(meta_keys.PURGE_PENDING, None)
                store.set_meta(meta_keys.PURGE_VACUUMED, None)
    except (StoreError, OSError):
        return False
    return not store.get_meta(meta_keys.PURGE_PENDING)


def _purges_among(store: Store, changes: str) -> PurgeSet:
    purges = PurgeSet()
    for verb, record, replaces, fields in store.run(changes):
        purges.add_change(verb, record, replaces, json.loads(fields))
    return purges


def _leave_pending(store: Store, uids: Collection[str]) -> None:
    store.set_meta(
        meta_keys.PURGE_PENDING,
        " ".join([*(store.get_meta(meta_keys.PURGE_PENDING) or "").split(), *sorted(uids)]) or None,
    )


def _rewrite_changes(store: Store, purges: PurgeSet, projects: Collection[str]) -> set[str]:
    """Returns the uids of the records whose changes lost anything."""
    changed = set()
    wanted = [json.dumps(list(purges.records)), json.dumps([operation for operation, _ in purges.places])]
    for n, operation, record, stored in store.run(_TARGETS, wanted):
        fields = json.loads(stored)
        if (left := purges.left_of(operation, "" if record in projects else record, fields)) != fields:
            store.run("UPDATE change SET fields = ? WHERE n = ?", [encode(left), n])
            changed.add(record)
    return changed


def _refold(store: Store, uids: Collection[str]) -> None:
    by_project: dict[str, list[str]] = {}
    for state in records.where(store, "uid", *uids, without="holds"):
        by_project.setdefault(state.project, []).append(state.uid)
    for project, own in by_project.items():
        replay.write_histories(store, project, histories := replay.histories(store, own))
        text_conflicts.recompute(store, histories)


def _erase_local_tables(store: Store, purges: PurgeSet, uids: Collection[str]) -> None:
    """In the store, or in a backup, which may lack some of these tables."""
    tables = set(store.column("SELECT name FROM sqlite_schema WHERE type = 'table'"))
    if "summary" in tables:
        store.run("DELETE FROM summary WHERE note IN (SELECT value FROM json_each(?))", [json.dumps(list(uids))])
        store.run(_UNCITED_ORIGINALS)
    if "set_aside" in tables:
        for n, project, line in store.run("SELECT n, project, line FROM set_aside"):
            renamed = operations.project_aliases(store, project) if "alias" in tables else {}
            operation = operations.with_uids_replaced(json.loads(line), renamed)
            if (left := purges.applied_to(operation)) != operation:
                shared = operations.with_uids_replaced(left, {local: uid for uid, local in renamed.items()})
                store.run("UPDATE set_aside SET line = ? WHERE n = ?", [json.dumps(shared), n])


def _rewrite_file(store: Store, pending: str, timeout: float) -> None:
    with store.transaction(timeout):
        _compact_index(store)
    with store.busy_timeout(timeout):
        store.run("VACUUM")
    for mirror in (store.home / paths.MIRRORS_DIR).glob("*.git"):
        _empty_mirror(mirror)
    with store.transaction(timeout):
        store.set_meta(meta_keys.PURGE_VACUUMED, pending)


def _empty_mirror(mirror: Path) -> None:
    """It stays a repository, and the next sync fetches its ref again."""
    (mirror / "packed-refs").unlink(missing_ok=True)
    for path in (path for folder in ("refs", "objects") for path in (mirror / folder).rglob("*") if path.is_file()):
        path.chmod(0o600)  # Git makes objects read-only, and Windows does not delete such files.
        path.unlink()


def _compact_index(store: Store) -> None:
    for table in ("stems", "spellings"):
        store.run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")


def _erase_in_files(store: Store, uids: list[str]) -> bool:
    """In vectors, backups and what recoveries have set aside. One that is locked does not spare the others."""
    import shutil

    purges, projects = known_purges(store), store.column(_PROJECTS)
    complete = vectors.erase(store, uids)
    for path in [
        *store.backups.glob("*.tmp"),
        *files.backups_in(store.home),
        *(store.home / paths.DAMAGED_DIR).glob("*/"),
    ]:
        try:
            if path.suffix == ".tmp":  # Left by a backup that was interrupted.
                path.unlink()
            elif path.parent == store.backups:
                _erase_in_backup(store, path, purges, projects)
            elif any(_mentions(file, uids) for file in path.iterdir()):  # A damaged file cannot be rewritten.
                shutil.rmtree(path)
        except (StoreError, OSError):
            complete = False
    return complete


def _mentions(path: Path, uids: list[str]) -> bool:
    content = path.read_bytes()
    return any(uid.encode() in content for uid in uids)


class _Backup(Store):
    """A backup of any format, opened as it is. An automatic one has only the journal and a few local tables."""

    def __init__(self, store: Store, path: Path) -> None:
        vars(self).update(vars(store))
        self.path, self._database = path, _Database(path, _BACKUP_WAIT_SECONDS)


def _erase_in_backup(store: Store, path: Path, purges: PurgeSet, projects: list[str]) -> None:
    """One that is too damaged for that is deleted."""
    try:
        with closing(_Backup(store, path)) as backup:
            backup.run("PRAGMA secure_delete = ON")
            backup.run("BEGIN IMMEDIATE")
            try:
                if backup.value("PRAGMA user_version"):
                    _erase_rows(backup, purges, projects)
                backup.run("COMMIT")
            finally:
                if backup.in_transaction:
                    backup.run("ROLLBACK")
            if backup.value("SELECT total_changes()"):
                backup.run("VACUUM")
    except (StoreError, ValueError) as error:
        if isinstance(error, StoreError) and not files.is_damage(getattr(error.__cause__, "orig", error.__cause__)):
            raise
        path.unlink()


def _erase_rows(backup: Store, purges: PurgeSet, projects: list[str]) -> None:
    changed = _rewrite_changes(backup, purges, projects)
    _erase_local_tables(backup, purges, changed)
    # Claims are on any text, and are out of date by the time that a backup is put back.
    backup.run(f"DELETE FROM local WHERE {_ABOUT_CLAIMS} OR name GLOB 'granted:*'")
    if backup.run("SELECT 1 FROM sqlite_schema WHERE name = 'record'"):
        backup.run("DELETE FROM claim")
        if changed:
            _refold(backup, changed)
            _compact_index(backup)

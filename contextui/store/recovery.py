"""Replacing the store with one made of every operation that can be read in it and in its backups."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

from contextui.clock import system_clock, to_datetime
from contextui.errors import BadInput, Conflict, NextStep, Option, StoreError
from contextui.model.fields import is_uid
from contextui.model.records import Fields, StoredRecord, merged
from contextui.model.vocabulary import RECORDS
from contextui.paths import DAMAGED_DIR, RECOVERY_DIR, RECOVERY_GATE_FILE, STORE_FILE, create_private
from contextui.store import handles, health, import_undo, journal, operations, purge, records, replay, sqlite
from contextui.store.damaged_store import DamagedStore, NamedRow
from contextui.store.database import TIMEOUT_SECONDS, Store
from contextui.store.files import backups_in, connected, is_sound, plain_message, too_new_error
from contextui.store.journal import Origin, Transaction
from contextui.store.migrations import MIGRATIONS
from contextui.store.operations import LOCAL
from contextui.text import lead, shorten

Progress = Callable[[str, int, int], None]

_NO_CHECKPOINT_ON_CLOSE = 1006

# Closing any descriptor of the store drops this process's locks on it, which is safe only once it is replaced.
_left_open: list[BinaryIO] = []


@dataclass(frozen=True)
class LostRecord:
    id: str
    title: str


@dataclass(frozen=True)
class Recovery:
    from_backups: int
    salvaged: int
    """The operations that only the damaged store had."""
    lost: int
    """The operations that are known to be lost."""
    restored: int
    """The records that had lost changes, and were brought back as the damaged store showed them."""
    lost_records: list[LostRecord]
    """Those that had lost changes and could not be brought back, as far as the damaged store still names them."""
    complete: bool
    """Whether the damaged store's journal was read to its end, and nothing is known to be lost."""
    newest_at: datetime | None
    set_aside: str | None


def recover(home: Path, others: Sequence[Path] = (), progress: Progress | None = None) -> Recovery:
    """The store is replaced in the last step, so a failure leaves it as it was. Writers are refused meanwhile."""
    for path in others:
        if not path.is_file():
            raise BadInput(f"There is no file {path}. Name a backup.")
    if not (others or backups_in(home) or replaced_stores(home) or (home / STORE_FILE).exists()):
        raise BadInput(f"{home} has no store and no backup.", NextStep("Name a backup with {}.", Option("from")))
    work = home / RECOVERY_DIR
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _gate_closed(home):
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(mode=0o700)
            try:
                result = _recover(home, work, others, progress or (lambda *_: None))
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except (OSError, sqlite.Error) as error:
        raise StoreError(
            f"Could not recover {home / STORE_FILE}: {getattr(error, 'strerror', None) or plain_message(error)}. "
            "Nothing is lost; see that its folder is writable and has room for two more copies, and try again."
        ) from error
    with closing(Store(home)) as store:
        purge.finish(store)
    return result


def replaced_stores(home: Path) -> list[Path]:
    return sorted((home / DAMAGED_DIR).glob(f"*/{STORE_FILE}"), reverse=True)


def _recover(home: Path, work: Path, others: Sequence[Path], progress: Progress) -> Recovery:
    damaged = home / STORE_FILE
    # A backup's text was sound when it was copied, so it comes first. An interrupted recovery left its files aside.
    backups = [*sorted(backups_in(home), key=lambda path: (not is_sound(path, 1), -path.stat().st_mtime)), *others]
    sources = [*backups, *replaced_stores(home)[::-1], *filter(Path.exists, [damaged])]
    with closing(Store(work / "new")) as store, ExitStack() as stack:
        with store.transaction():
            whole, counts, last = Reassembly(store), [], None
            for number, path in enumerate(sources):
                progress(f"Reading {path.name}", number, len(sources) + 1)
                stack.close()
                wreck = stack.enter_context(_wreck_of(path, work / "copy"))
                if wreck.format > len(MIGRATIONS) and wreck.is_sound:
                    raise too_new_error(path, wreck.format, len(MIGRATIONS))
                counts.append(whole.add_operations(wreck))
                if path in others and "operation" in wreck.cut_short and not counts[-1]:
                    raise BadInput(f"{path} is not a backup of contextui's, or none of it can be read. Name another.")
                whole.add_local_tables(wreck, prevailing=path == damaged)
                last = wreck if path == damaged else None
            progress("Rebuilding", len(sources), len(sources) + 1)
            found = store.value("SELECT coalesce(max(n), 0) FROM operation")
            newest = store.value("SELECT max(at) FROM operation")
            before_last = journal.operations_before_last(home)
            lost = max(whole.finish(), before_last - found)
            restored, failed = restore(store, wreck) if len(sources) > len(backups) else ([], [])
            whole.remake_projects()
        if faults := health.integrity_faults(store):
            raise StoreError(
                f"The recovered store failed its check ({faults[0]}). Nothing was changed; check the disk."
            )
        lost_records = [_named(state) for state in failed if state.record in RECORDS]
        has_end = last is not None and ("operation" not in last.cut_short or 0 < before_last < len(whole.in_last_copy))
        is_complete = has_end and not (lost or restored or failed)
    while _left_open:
        _left_open.pop().close()
    aside = _swap(home, store.path)
    salvaged = sum(counts[len(backups) :])
    return Recovery(
        from_backups=sum(counts) - salvaged,
        salvaged=salvaged,
        lost=lost,
        restored=sum(state.record in RECORDS for state in restored),
        lost_records=lost_records,
        complete=is_complete,
        newest_at=newest and to_datetime(newest),
        set_aside=aside,
    )


def _named(state: StoredRecord) -> LostRecord:
    return LostRecord(state.handle, shorten(str(state.get("title") or lead(str(state.get("body"))))))


@contextmanager
def _gate_closed(home: Path) -> Iterator[None]:
    """While the gate's file exists, nobody opens the store or begins to write. Its lock keeps other recoveries out."""
    gate = home / RECOVERY_GATE_FILE
    was_interrupted = gate.exists()
    create_private(gate)
    with ExitStack() as stack:
        lock = stack.enter_context(connected(gate))
        with suppress(sqlite.DatabaseLockedError):
            lock.execute_simple("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        if not (lock.in_transaction and gate.exists()):
            raise Conflict("Another process is recovering the store. Wait for it to finish.")
        try:
            _wait_for_the_writer(home / STORE_FILE)
            yield
            was_interrupted = False
        finally:
            if os.name == "nt":  # Where an open file cannot be deleted.
                stack.close()
            if not was_interrupted:
                gate.unlink(missing_ok=True)


def _wait_for_the_writer(path: Path) -> None:
    if not (path.exists() and path.stat().st_size):  # SQLite deletes the log of an empty file.
        return
    with connected(path, TIMEOUT_SECONDS) as connection:
        connection.db_config(_NO_CHECKPOINT_ON_CLOSE, 1)  # The files stay as they were found.
        try:
            connection.execute_simple("BEGIN IMMEDIATE; ROLLBACK")
        except sqlite.DatabaseLockedError:
            raise Conflict("Another process kept the store locked. Stop it, and try again.") from None
        except sqlite.Error:
            return  # Too damaged for anyone to write to.


@contextmanager
def _wreck_of(path: Path, folder: Path) -> Iterator[DamagedStore]:
    """The log is copied first: if it is applied to the file meanwhile, applying it again does no harm."""
    folder.mkdir(mode=0o700)
    try:
        for ending in ("-wal", "-journal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", folder / f"{STORE_FILE}{ending}")
        with (folder / STORE_FILE).open("wb") as copy:
            _left_open.append(path.open("rb"))
            shutil.copyfileobj(_left_open[-1], copy)
        with closing(DamagedStore(folder / STORE_FILE)) as wreck:
            yield wreck
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _swap(home: Path, new: Path) -> str | None:
    """Those who have the old file open notice that it has moved, and SQLite then leaves the new one's log alone."""
    old, aside = home / STORE_FILE, None
    if old.exists():
        aside = home / DAMAGED_DIR / f"{to_datetime(system_clock()).astimezone():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        aside.parent.mkdir(mode=0o700, exist_ok=True)
        aside.mkdir(mode=0o700)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{old}-wal", aside / f"{STORE_FILE}-wal")
        old.rename(aside / STORE_FILE)
    for ending in ("-wal", "-shm"):
        Path(f"{old}{ending}").unlink(missing_ok=True)
    new.rename(old)
    return str(aside) if aside else None


_SYSTEM, _LOST = "system", operations.PLACEHOLDER
_LOCAL_TABLES = ("folder", "local", "claim", "original", "summary", "use", "reader", "stretch", "alias")
_GAPS = """
    SELECT project, replica, origin, before + 1, sequence, clock, at FROM (
        SELECT *, lag(sequence, 1, 0) OVER (PARTITION BY project, replica, origin ORDER BY sequence) AS before
        FROM operation WHERE replica != ?
    ) WHERE sequence > before + 1"""
_PROJECTS_NEVER_MADE = """
    SELECT project FROM (SELECT DISTINCT project FROM operation)
    WHERE NOT EXISTS (SELECT 1 FROM change WHERE record = project AND replaces = '')"""


class Reassembly:
    """Fills an empty store, inside one transaction of the caller's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: set[str] = set()
        """Operations of which something could be read, in some copy."""
        self.in_last_copy: set[str] = set()

    def add_operations(self, wreck: DamagedStore) -> int:
        """Those that are new and whole. Returns how many that were."""
        found = {
            row["uid"]: row
            for row in wreck.numbered("operation")
            if all(is_uid(row[name]) for name in ("uid", "project", "origin"))
            and all(type(row[name]) is int for name in ("sequence", "clock", "at", "format"))
            and all(type(row[name]) is str for name in ("replica", "actor", "instance", "verb"))
        }
        self.in_last_copy = set(found)
        wanted = found.keys() - set(self._store.column("SELECT uid FROM operation"))
        whole, in_part = set(), set()
        for uid, changes, has_neighbours in _runs_of_changes(wreck):
            if uid in wanted and uid not in whole and _are_all(wreck, changes, has_neighbours=has_neighbours):
                self._insert("change", changes)
                whole.add(uid)
            elif is_uid(uid):
                in_part.add(uid)
        whole |= {uid for uid in wanted - whole - in_part if _changed_nothing(wreck, found[uid])}
        self._insert("operation", (row for uid, row in found.items() if uid in whole))
        self._seen |= wanted | in_part
        return len(whole)

    def add_local_tables(self, wreck: DamagedStore, *, prevailing: bool) -> None:
        """Where copies differ, the first to be added stands, unless a later is `prevailing`."""
        for table in _LOCAL_TABLES:
            rows = wreck.named(table)
            if table == "folder":
                known = set(self._store.run("SELECT token, project FROM folder WHERE path IS NULL"))
                rows = (row for row in rows if row["path"] or (row["token"], row["project"]) not in known)
            self._insert(table, rows, "REPLACE" if prevailing else "IGNORE")
        if prevailing:  # An older copy's may have been taken in since.
            self._insert("set_aside", wreck.named("set_aside"))

    def finish(self) -> int:
        """Make the store usable. Returns how many operations are known to be lost."""
        store = self._store
        torn = store.value(
            "SELECT count(*) FROM json_each(?) WHERE value NOT IN (SELECT uid FROM operation)",
            [json.dumps([*self._seen])],
        )
        self._drop_withdrawn()
        lost = max(int(torn), self._fill_gaps())
        for table in ("operation", "change"):
            if store.value(f"SELECT max(n) > count(*) FROM {table}"):
                import_undo.close_gaps(store, table, 1)
        store.run("UPDATE use SET dependents = 0")  # The rebuild counts them.
        purge.reapply_all(store)
        replay.rebuild(store)
        if lost:  # The next sync then compares the whole journal, and so fetches what the remote still has.
            store.run("UPDATE local SET value = '{}' WHERE name LIKE 'agreed:%'")
        return lost

    def remake_projects(self) -> None:
        """Those of which nothing says what they were. Their records would be out of reach without them."""
        store = self._store
        for project in store.column(_PROJECTS_NEVER_MADE):
            with journal.transaction(store, Origin(project, _SYSTEM, _SYSTEM), "project.create") as transaction:
                fields: Fields = {"record": "project", "title": "recovered", "prefix": "RECO"}
                transaction.create(project, fields | {"handle": handles.new_handle(store, project)})
            replay.write_histories(store, project, replay.histories(store, [project]))

    def _drop_withdrawn(self) -> None:
        """An older copy may still have the operations of an import that was undone since."""
        store = self._store
        withdrawn = {*store.column("SELECT operation FROM set_aside WHERE undo IS NOT NULL")} - self.in_last_copy
        changed = {uid for operation in withdrawn for uid in replay.changed_by(store, operation)}
        for uid, history in replay.histories(store, changed).items():
            dropped = import_undo.with_followers(history, withdrawn)
            store.run_many("DELETE FROM change WHERE record = ? AND operation = ?", ((uid, one) for one in dropped))
        store.run_many("DELETE FROM operation WHERE uid = ?", ([uid] for uid in withdrawn))

    def _insert(self, table: str, rows: Iterable[NamedRow], on_conflict: str = "IGNORE") -> None:
        """A row keeps its number unless another has it, so that cursors and automatic backups stay valid."""
        columns = self._store.run('SELECT name, "notnull" FROM pragma_table_info(?)', [table])
        names, required = [name for name, _ in columns], [name for name, is_required in columns if is_required]
        values = [f"?{place}" for place in range(1, len(names) + 1)]
        if names[0] == "n":
            values[0] = f"nullif(?1, (SELECT n FROM {table} WHERE n = ?1))"
        self._store.run_many(
            f"INSERT OR {on_conflict} INTO {table} ({', '.join(map(json.dumps, names))}) VALUES ({', '.join(values)})",
            ([row.get(name) for name in names] for row in rows if all(row.get(name) is not None for name in required)),
        )

    def _fill_gaps(self) -> int:
        """With empty operations, since a remote takes nothing that follows a gap."""
        blank = {"n": None, "actor": _SYSTEM, "instance": _SYSTEM, "verb": _LOST, "format": operations.FORMAT}
        rows = [
            blank
            | {"uid": self._store.new_uid(), "project": project, "replica": replica, "origin": origin}
            | {"sequence": sequence, "clock": clock - (end - sequence), "at": at}
            for project, replica, origin, start, end, clock, at in self._store.run(_GAPS, [operations.LOCAL])
            for sequence in range(start, end)
        ]
        self._insert("operation", rows)
        return len(rows)


def _runs_of_changes(wreck: DamagedStore) -> Iterator[tuple[str, list[NamedRow], bool]]:
    """An operation's changes have consecutive numbers. With each run comes whether no hole is in it or touches it."""
    rows = (row for row in wreck.numbered("change") if type(row["clock"]) is int)
    runs = (list(run) for _, run in groupby(rows, key=itemgetter("operation")))
    before = 0
    for run, following in pairwise(chain(runs, [[]])):
        last = run[-1]["n"]
        is_closed = following[0]["n"] == last + 1 if following else "change" not in wreck.cut_short
        yield run[0]["operation"], run, is_closed and last == before + len(run)
        before = last


def _are_all(wreck: DamagedStore, changes: list[NamedRow], *, has_neighbours: bool) -> bool:
    """Damage can hide rows without an error, so the index is asked too."""
    if not all(is_uid(row["record"]) and type(row["replaces"]) is str and _is_object(row["fields"]) for row in changes):
        return False
    numbers, indexed = {row["n"] for row in changes}, wreck.changes_of(changes[0]["operation"])
    return indexed == numbers or (has_neighbours and (indexed or set()) <= numbers)


def _changed_nothing(wreck: DamagedStore, operation: NamedRow) -> bool:
    """As against having lost its changes."""
    could_be_empty = operation["reverts"] or operation["verb"] == _LOST
    is_mark = operation["replica"] == operations.LOCAL
    return is_mark or wreck.is_sound or (could_be_empty and wreck.changes_of(operation["uid"]) == set())


def _is_object(fields: object) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(fields, str) and isinstance(json.loads(fields), dict)
    return False


_SYSTEM_ACTOR = "system"
_SYNCED_SINCE = "SELECT 1 FROM local WHERE name LIKE ? AND json_valid(value) AND value ->> 1 >= ?"


def restore(store: Store, wreck: DamagedStore) -> tuple[list[StoredRecord], list[StoredRecord]]:
    """Returns the records that it brought back, and those that are too damaged for that."""
    restored, failed = [], []
    for shown in list(_with_lost_changes(store, wreck)):
        try:
            with store.savepoint():
                if _restore(store, shown, has_links=wreck.links_of(shown.uid) is not None):
                    restored.append(shown)
        except BadInput:
            failed.append(shown)
    if any(shown.get("gone") == "purged" for shown in restored):
        purge.reapply_all(store)
    return restored, failed


def _with_lost_changes(store: Store, wreck: DamagedStore) -> Iterator[StoredRecord]:
    """As the damaged store shows them."""
    changes = set(store.run("SELECT record, operation FROM change"))
    broken = {
        uid
        for uid, replaces in store.run("SELECT record, replaces FROM change WHERE replaces != ?", [LOCAL])
        if any((uid, operation) not in changes for operation in replaces.split())
    }
    for row in wreck.numbered("record"):
        heads = row["heads"].split() if isinstance(row["heads"], str) else [None]
        is_identified = all(map(is_uid, (row["uid"], row["project"], *heads))) and type(row["updated_at"]) is int
        if is_identified and (row["uid"] in broken or any((row["uid"], head) not in changes for head in heads)):
            yield StoredRecord(None, row["uid"], row["project"], row["heads"], _fields(row, wreck))


def _fields(row: NamedRow, wreck: DamagedStore) -> Fields:
    fields = {name: row[name] for name in records.COLUMNS}
    with suppress(TypeError, ValueError):
        fields |= json.loads(row["extra"] or "{}")
    return merged(fields, wreck.links_of(row["uid"]) or {})


def _restore(store: Store, shown: StoredRecord, *, has_links: bool) -> bool:
    """Whether anything had to be written."""
    origin = Origin(shown.project, _SYSTEM_ACTOR, _SYSTEM_ACTOR)
    state = records.get(store, shown.uid)
    if is_missing := state is None:
        with journal.transaction(store, origin, "recover") as making:
            _prepare(making, shown)
            making.create(shown.uid, shown.fields)
        replay.write_histories(store, shown.project, replay.histories(store, [shown.uid]))
        state = records.get(store, shown.uid)
    if state is None or state.get("gone") == "purged":
        return is_missing
    if not is_missing and state.get("updated_at") > shown.get("updated_at"):  # A backup has a later version.
        return False
    names = {*shown.fields, *(name for name in state.fields if has_links or ":" not in name)}
    change = {name: shown.get(name) for name in names if shown.get(name) != state.get(name)}
    # A remote will bring the lost changes back. Following them keeps their appended lines from being added twice.
    if (change or is_missing) and store.run(_SYNCED_SINCE, [f"remote:{shown.project}/%", shown.get("updated_at")]):
        heads = " ".join(sorted({*state.heads.split(), *shown.heads.split()}))
        records.write(store, state._replace(heads=heads), {})
        change |= {name: shown.get(name) for name in ("body", "updated_at") if name in shown.fields}
    if change:
        with journal.transaction(store, origin, "recover") as update:
            _prepare(update, shown)
            update.affirm(shown.uid, change | {"updated_at": shown.get("updated_at")})
            if shown.get("gone") == "purged":
                update.erase(shown.uid)
        replay.write_histories(store, shown.project, replay.histories(store, [shown.uid]))
    return is_missing or bool(change)


def _prepare(transaction: Transaction, shown: StoredRecord) -> None:
    """Date it as the lost change was, so that teammates' later changes still win.

    A deletion may have been meant for this store alone, so it is not shared.
    """
    transaction.now = shown.get("updated_at")
    transaction.is_local = not shown.live and shown.get("gone") != "purged"

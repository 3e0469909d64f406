"""Undoing the import of a contextui export, by taking its operations out of the journal as if they had never arrived.

An inverse operation would sync, and would delete the records in the stores that created them. The removed operations
wait in the `SetAside` table for a redo, and arrive again in the usual way if a remote has them.
"""

import json
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from peewee import fn

from contextui.model.records import StoredRecord
from contextui.store import fts, ingest, journal, merge, meta_keys, operations, records, repairs, replay
from contextui.store.database import Store
from contextui.store.merge import Entry
from contextui.store.models import Change, Link, Local, Operation, Record, Repair, SetAside, Summary, TextConflict, each
from contextui.store.operations import LOCAL

_BUILDS_ON_IMPORT = "it builds on an import that was undone"


class ImportUndo(NamedTuple):
    """The operations and changes that undoing an import would remove."""

    project: str
    operations: dict[str, int]
    """The uid and row number of each imported operation that is to be removed."""
    kept: int
    """How many imported operations cannot be removed, because they have been synced or their stream has continued."""
    histories: dict[str, list[Entry]]
    """The histories of the records that the removed operations changed."""
    dropped: dict[str, set[str]]
    """For each changed record, the operations whose changes are removed: imported ones and any that build on them."""
    deduplications: set[str]
    """The operations that merged duplicate notes during the import."""
    given_out: set[str]
    """The uids of the later operations in `dropped` that other stores may have. Their changes must not be removed."""

    def remaining(self, uid: str) -> list[Entry]:
        """Return the changes that would remain in a record's history after the undo."""
        return [entry for entry in self.histories[uid] if entry.operation not in self.dropped[uid]]

    def later_changes(self, uid: str) -> list[str]:
        """Return the names of a record's fields whose edits since the import would be lost by undoing it."""
        history = self.histories[uid]
        later = {one for one in self.dropped[uid] if one not in self.operations and one not in self.deduplications}
        now, then = merge.fold(history), merge.fold([entry for entry in history if entry.operation not in later])
        return [name for name in now | then if name != "updated_at" and now.get(name) != then.get(name)]

    def vanishing(self, store: Store) -> list[StoredRecord]:
        """Return the records that would cease to exist."""
        return records.where(store, "uid", *(uid for uid in self.histories if not _has_creation(self.remaining(uid))))


def plan(store: Store, project: str, mark: str) -> ImportUndo:
    """Work out how to undo an import. `mark` is the undo step that `journal.mark_import` wrote for it."""
    imported = _imported_before(store, mark)
    last, shared = operations.positions(store, project), operations.shared_positions(store, project)
    project_history = replay.histories(store, [project]).get(project, [])
    creations = {entry.operation for entry in project_history if not entry.replaces}
    needed = creations if creations <= {uid for *_, uid, _ in imported} else set()  # The project itself stays.
    removed, deduplications = {}, set()
    for stream, run in groupby(imported, key=lambda row: row[0]):
        for _, sequence, n, uid, verb in run:
            if sequence <= shared.get(stream, 0) or uid in needed:
                break
            if sequence == last[stream]:  # A stream has no gaps, so only its end can go.
                removed[uid], last[stream] = n, sequence - 1
            elif verb == journal.DEDUPLICATE_VERB:
                deduplications.add(uid)
    changed = store.column(Change.select(Change.record).distinct().where(Change.operation.in_(each(removed))))
    histories = replay.histories(store, changed)
    going = {*removed, *deduplications}
    dropped = {uid: with_followers(history, going) for uid, history in histories.items()}
    kept = len(imported) - len(removed) - len(deduplications) - len(needed)
    later = set().union(*dropped.values()) - removed.keys()
    return ImportUndo(project, removed, kept, histories, dropped, deduplications, _given_out(store, project, later))


def execute(store: Store, planned: ImportUndo, undo: str) -> None:
    """Remove the import's operations, and save them under the uid `undo` so that `restore` can put them back."""
    project, numbers = planned.project, sorted(planned.operations.values())
    if not numbers:
        return
    _set_aside(store, project, numbers, undo)
    # Later edits of imported records are saved too, so that they can be redone once the import is redone.
    later = set().union(*planned.dropped.values()) - planned.operations.keys() - planned.deduplications
    later_numbers = store.column(Operation.select(Operation.n).where(Operation.uid.in_(each(later))))
    _set_aside(store, project, sorted(later_numbers), undo, _BUILDS_ON_IMPORT)

    _delete_records(store, planned.vanishing(store))
    removed = each(planned.operations)
    first_change = store.value(Change.select(fn.min(Change.n)).where(Change.operation.in_(removed)))
    delete_changes(store, ((uid, operation) for uid, dropped in planned.dropped.items() for operation in dropped))
    store.run(Operation.delete().where(Operation.uid.in_(removed)))
    close_gaps(store, Operation, numbers[0])
    if first_change:
        close_gaps(store, Change, first_change)

    has_seen_further = Local.name.startswith(meta_keys.SEEN) & (Local.value.cast("INTEGER") >= numbers[0])
    store.run(Local.update(value=str(numbers[0] - 1)).where(has_seen_further))
    store.run(Local.delete().where(Local.name.startswith(meta_keys.SEEN_LATER)))
    repaired = (one.record for one in repairs.list_repairs(store, project))
    replay.refresh(store, project, {*planned.histories, *repaired})


def restore(store: Store, project: str, undo: str) -> int:
    """Put back the operations that undoing an import removed. Returns how many the store did not already have again."""
    rows = store.run(SetAside.select(SetAside.reason, SetAside.line).where(SetAside.undo == undo).order_by(SetAside.n))
    store.run(SetAside.delete().where(SetAside.undo == undo))
    removed = [json.loads(line) for reason, line in rows if reason is None]
    ingest.resolve_forks(store, project, removed)
    count = len(ingest.apply_operations(store, project, removed).operations)
    _restore_later_changes(store, project, [json.loads(line) for reason, line in rows if reason == _BUILDS_ON_IMPORT])
    return count


def with_followers(history: list[Entry], removed: set[str]) -> set[str]:
    """Return the uids of the operations in a history that are in `removed`, or that build on a removed operation."""
    dropped: set[str] = set()
    for entry in history:
        if entry.operation in removed or not dropped.isdisjoint(entry.replaces.split()):
            dropped.add(entry.operation)
    return dropped


def delete_changes(store: Store, changes: Iterable[tuple[str, str]]) -> None:
    """Delete changes from the journal, each given as its record and its operation."""
    store.run_many("DELETE FROM change WHERE record = ? AND operation = ?", changes)


def close_gaps(store: Store, table: type[Operation | Change], first: int) -> None:
    """Renumber a journal table's rows from `first` on, since backups and recovery treat a gap as damage."""
    later = store.column(table.select(table.n).where(table.n >= first).order_by(table.n))
    store.run_many(f"UPDATE {table._meta.table_name} SET n = ? WHERE n = ?", enumerate(later, first))


def _imported_before(store: Store, mark: str) -> list[tuple[str, int, int, str, str]]:
    """Return the stream, sequence number, row number, uid and verb of each operation of an import.

    They are grouped by stream, newest first.
    """
    step = Operation.alias()
    stream = Operation.replica.concat("-").concat(Operation.origin)
    return store.run(
        step.select(stream, Operation.sequence, Operation.n, Operation.uid, Operation.verb)
        .join(Operation, on=(Operation.n >= step.n - step.sequence) & (Operation.n < step.n))
        .where(step.uid == mark)
        .order_by(stream, Operation.sequence.desc())
    )


def _given_out(store: Store, project: str, uids: set[str]) -> set[str]:
    """Return the uids of the given operations that other stores may have."""
    sent = operations.shared_positions(store, project, exported=True)
    query = Operation.select(Operation.uid, Operation.replica, Operation.origin, Operation.sequence)
    return {
        uid
        for uid, replica, origin, sequence in store.run(query.where(Operation.uid.in_(each(uids))))
        if origin != project or (replica != LOCAL and sequence <= sent.get(f"{replica}-{origin}", 0))
    }


def _set_aside(store: Store, project: str, numbers: list[int], undo: str, reason: str | None = None) -> None:
    removed = operations.read_with_local(store, numbers)
    rows = ((project, one["uid"], undo, reason, operations.as_line(one)) for one in removed)
    store.run_many("INSERT INTO set_aside (project, operation, undo, reason, line) VALUES (?, ?, ?, ?, ?)", rows)


def _delete_records(store: Store, vanishing: list[StoredRecord]) -> None:
    uids = each(record.uid for record in vanishing)
    for field in (Record.uid, Link.source, Repair.record, TextConflict.record, Summary.note):
        store.run(field.model.delete().where(field.in_(uids)))
    fts.remove(store, vanishing)


def _restore_later_changes(store: Store, project: str, later: list[operations.Operation]) -> None:
    """Put back the changes of operations made after an import, unless those were synced or exported meanwhile."""
    shared, changed = operations.shared_positions(store, project, exported=True), set()
    for one in operations.with_local_uids(store, project, later):
        if one["sequence"] <= shared.get(operations.stream_of(one), 0):
            continue
        present = set(replay.changed_by(store, one["uid"]))
        for change in one["changes"]:
            uid = project if change["record"] == one["origin"] else change["record"]
            if uid not in present:
                row = [one["uid"], uid, one["clock"], change["replaces"], records.encode(change["fields"])]
                store.run(journal.INSERT_CHANGE, row)
                changed.add(uid)
    replay.refresh(store, project, changed)


def _has_creation(history: list[Entry]) -> bool:
    return bool(history) and not history[0].replaces

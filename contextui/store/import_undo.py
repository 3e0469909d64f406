"""Undoing the import of an export. Its operations are taken out of the journal, as if they had never arrived.

An inverse would sync, and delete the records in the stores that made them. The operations wait in `set_aside` for
a redo, and arrive again in the usual way if a remote has them.
"""

import json
from itertools import groupby
from typing import NamedTuple

from contextui.model.records import StoredRecord
from contextui.store import ingest, journal, merge, operations, records, repairs, replay
from contextui.store.database import Store
from contextui.store.merge import Entry
from contextui.store.operations import LOCAL, Operation

DEDUPLICATE_VERB = "note.unite"
"""The verb of what an import writes here unasked. Its changes go with the import."""

_IMPORTED = """
    SELECT one.replica || '-' || one.origin, one.sequence, one.n, one.uid, one.verb
    FROM operation AS mark JOIN operation AS one ON one.n >= mark.n - mark.sequence AND one.n < mark.n
    WHERE mark.uid = ? ORDER BY 1, 2 DESC"""
_LATER = "it builds on an import that was undone"
_EACH = "(SELECT value FROM json_each(?))"


class ImportUndo(NamedTuple):
    project: str
    operations: dict[str, int]
    """Their uids and numbers."""
    kept: int
    """How many others cannot go, since they have been synced."""
    histories: dict[str, list[Entry]]
    """Of the records that they changed."""
    dropped: dict[str, set[str]]
    """For each of those, the operations whose changes go: these, and later ones that follow them."""
    tidying: set[str]
    given_out: set[str]
    """Those of the later operations that other stores may have. Their changes must stay."""

    def remaining(self, uid: str) -> list[Entry]:
        return [entry for entry in self.histories[uid] if entry.operation not in self.dropped[uid]]

    def later_changes(self, uid: str) -> list[str]:
        """The fields in which changes that build on the import have made a difference."""
        history = self.histories[uid]
        later = {one for one in self.dropped[uid] if one not in self.operations and one not in self.tidying}
        now, then = merge.fold(history), merge.fold([entry for entry in history if entry.operation not in later])
        return [name for name in now | then if name != "updated_at" and now.get(name) != then.get(name)]

    def vanishing(self, store: Store) -> list[StoredRecord]:
        return records.where(store, "uid", *(uid for uid in self.histories if not _is_made(self.remaining(uid))))


def plan(store: Store, project: str, mark: str) -> ImportUndo:
    """For the operations that the `mark` of an arrival stands for."""
    rows = store.run(_IMPORTED, [mark])
    last, shared = operations.positions(store, project), operations.shared_positions(store, project)
    own = replay.histories(store, [project]).get(project, [])
    makings = {entry.operation for entry in own if not entry.replaces}
    needed = makings if makings <= {uid for *_, uid, _ in rows} else set()  # The project itself stays.
    leaving, tidying = {}, set()
    for stream, run in groupby(rows, key=lambda row: row[0]):
        for _, sequence, n, uid, verb in run:
            if sequence <= shared.get(stream, 0) or uid in needed:
                break
            if sequence == last[stream]:  # A stream has no gaps, so only its end can go.
                leaving[uid], last[stream] = n, sequence - 1
            elif verb == DEDUPLICATE_VERB:
                tidying.add(uid)
    changed = store.column(f"SELECT DISTINCT record FROM change WHERE operation IN {_EACH}", [json.dumps([*leaving])])
    histories = replay.histories(store, changed)
    going = {*leaving, *tidying}
    dropped = {uid: with_followers(history, going) for uid, history in histories.items()}
    kept = len(rows) - len(leaving) - len(tidying) - len(needed)
    later = set().union(*dropped.values()) - leaving.keys()
    return ImportUndo(project, leaving, kept, histories, dropped, tidying, _given_out(store, project, later))


def _given_out(store: Store, project: str, uids: set[str]) -> set[str]:
    """Those of these operations that other stores may have."""
    sent = operations.shared_positions(store, project, exported=True)
    query = f"SELECT uid, replica, origin, sequence FROM operation WHERE uid IN {_EACH}"
    return {
        uid
        for uid, replica, origin, sequence in store.run(query, [json.dumps([*uids])])
        if origin != project or (replica != LOCAL and sequence <= sent.get(f"{replica}-{origin}", 0))
    }


def execute(store: Store, withdrawal: ImportUndo, undo: str) -> None:
    project, numbers = withdrawal.project, sorted(withdrawal.operations.values())
    if not numbers:
        return
    kept = ((project, one["uid"], undo, operations.as_line(one)) for one in operations.read_with_local(store, numbers))
    store.run_many("INSERT INTO set_aside (project, operation, undo, line) VALUES (?, ?, ?, ?)", kept)
    _keep_later_changes(store, withdrawal, undo)
    for state in withdrawal.vanishing(store):
        _remove(store, state)
    first_change = store.value(f"SELECT min(n) FROM change WHERE operation IN {_EACH}", [_all(withdrawal)])
    pairs = ((uid, operation) for uid, dropped in withdrawal.dropped.items() for operation in dropped)
    store.run_many("DELETE FROM change WHERE record = ? AND operation = ?", pairs)
    store.run(f"DELETE FROM operation WHERE uid IN {_EACH}", [_all(withdrawal)])
    close_gaps(store, "operation", numbers[0])
    if first_change:
        close_gaps(store, "change", first_change)
    store.run("UPDATE local SET value = ?1 WHERE name LIKE 'seen:%' AND CAST(value AS INTEGER) > ?1", [numbers[0] - 1])
    mended = (one.record for one in repairs.list_repairs(store, project))
    replay.refresh(store, project, {*withdrawal.histories, *mended})


def restore(store: Store, project: str, undo: str) -> int:
    """Take in again what an undo withdrew. Returns how many operations had not come back by other ways."""
    rows = store.run("DELETE FROM set_aside WHERE undo = ? RETURNING reason, line", [undo])
    withdrawn = [json.loads(line) for reason, line in rows if reason is None]
    ingest.resolve_forks(store, project, withdrawn)
    count = len(ingest.apply_operations(store, project, withdrawn).operations)
    _restore_later_changes(store, project, [json.loads(line) for reason, line in rows if reason == _LATER])
    return count


def _keep_later_changes(store: Store, withdrawal: ImportUndo, undo: str) -> None:
    """Edits of imported records that were undone before the import was. They can be redone after it."""
    later = set().union(*withdrawal.dropped.values()) - withdrawal.operations.keys() - withdrawal.tidying
    numbers = store.column(f"SELECT n FROM operation WHERE uid IN {_EACH} ORDER BY n", [json.dumps([*later])])
    store.run_many(
        "INSERT INTO set_aside (project, operation, undo, reason, line) VALUES (?, ?, ?, ?, ?)",
        [
            (withdrawal.project, one["uid"], undo, _LATER, operations.as_line(one))
            for one in operations.read_with_local(store, numbers)
        ],
    )


def _restore_later_changes(store: Store, project: str, later: list[Operation]) -> None:
    """Unless their operations have been synced or exported without them meanwhile."""
    shared, changed = operations.shared_positions(store, project, exported=True), set()
    for one in operations.with_local_uids(store, project, later):
        if one["sequence"] <= shared.get(operations.stream_of(one), 0):
            continue
        present = set(replay.changed_by(store, one["uid"]))
        for change in one["changes"]:
            if (uid := project if change["record"] == one["origin"] else change["record"]) not in present:
                row = [one["uid"], uid, one["clock"], change["replaces"], records.encode(change["fields"])]
                store.run(journal.INSERT_CHANGE, row)
                changed.add(uid)
    replay.refresh(store, project, changed)


def _all(withdrawal: ImportUndo) -> str:
    return json.dumps([*withdrawal.operations])


def _is_made(history: list[Entry]) -> bool:
    return bool(history) and not history[0].replaces


def with_followers(history: list[Entry], leaving: set[str]) -> set[str]:
    """The operations of those changes in a history that are `leaving`, or follow one that is."""
    dropped: set[str] = set()
    for entry in history:
        if entry.operation in leaving or not dropped.isdisjoint(entry.replaces.split()):
            dropped.add(entry.operation)
    return dropped


def _remove(store: Store, state: StoredRecord) -> None:
    for table, column in (("record", "uid"), ("link", "source"), ("mend", "record"), ("clash", "record")):
        store.run(f"DELETE FROM {table} WHERE {column} = ?", [state.uid])
    for table in ("stems", "spellings"):
        store.run(f"DELETE FROM {table} WHERE rowid = ?", [state.n])
    store.run("DELETE FROM summary WHERE note = ?", [state.uid])


def close_gaps(store: Store, table: str, first: int) -> None:
    """Backups and recovery take a gap in the numbers for damage."""
    later = store.column(f"SELECT n FROM {table} WHERE n >= ? ORDER BY n", [first])
    store.run_many(f"UPDATE {table} SET n = ? WHERE n = ?", enumerate(later, first))

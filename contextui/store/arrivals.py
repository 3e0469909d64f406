"""Taking in operations that another store made. Whatever their order, the same set gives the same tables."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from contextui.errors import Conflict
from contextui.store import aliases, clashes, journal, mending, merge, operations, records, sorts
from contextui.store.database import Store
from contextui.store.merge import Entry
from contextui.store.operations import Operation
from contextui.store.records import Fields, State
from contextui.text import quoted
from contextui.vocabulary import MAX_DEPTH

_DEEPEST = 2 * MAX_DEPTH
_UNDOES_THE_FUTURE = """
    SELECT 1 FROM json_each(?) CROSS JOIN operation AS undo ON undo.uid = value
    CROSS JOIN operation AS done ON done.uid = undo.reverts WHERE done.clock >= undo.clock"""


class Arrival(NamedTuple):
    operations: list[Operation]
    """Those that were new."""
    before: dict[str, State]
    after: dict[str, State]
    """The records that they changed, by uid, before any mending."""
    clashes: list[str]
    """The uids of the records in which two people, unknown to each other, changed one text."""
    mends: list[mending.Mend]
    """Those that are new."""


def homes(store: Store, arriving: Sequence[Operation]) -> dict[str, str]:
    """For each of these that is here already, the project that it is in."""
    query = "SELECT uid, project FROM operation WHERE uid IN (SELECT value FROM json_each(?))"
    return dict(store.run(query, [json.dumps([operation["uid"] for operation in arriving])]))


def take_in(store: Store, project: str, arriving: Sequence[Operation]) -> Arrival:
    """Add checked operations to a project, in one transaction. After a purge among them, call `erasure.finish`."""
    with store.writing():
        known = homes(store, arriving)
        new = {operation["uid"]: operation for operation in arriving if operation["uid"] not in known}
        fresh = sorted(new.values(), key=lambda operation: (operation["clock"], operation["uid"]))
        if not operations.follow_on(operations.positions(store, project), fresh):
            raise Conflict("Operations are missing from the middle of that. Nothing was taken in; get it whole.")
        fresh = aliases.for_arrival(store, project, fresh)
        changes = [
            (
                one["uid"],
                project if c["record"] == one["origin"] else c["record"],
                one["clock"],
                c["replaces"],
                c["fields"],
            )
            for one in fresh
            for c in one["changes"]
        ]
        uids = list(dict.fromkeys(uid for _, uid, *_ in changes))
        before = {state.uid: state for state in records.where(store, "uid", *uids)}
        _refuse_intrusion(project, before, changes)
        store.run_many(journal.INSERT_OPERATION, ([project, *map(one.get, operations.COLUMNS)] for one in fresh))
        if store.run(_UNDOES_THE_FUTURE, [json.dumps(list(new))]):
            raise Conflict("An operation in that takes back one that is not before it. Nothing was taken in.")
        store.run_many(journal.INSERT_CHANGE, ((*row, records.encode(fields)) for *row, fields in changes))
        histories = journal.histories(store, uids)
        _refuse_misshapen(store, histories, new.keys())
        earlier = set(map(_place, mending.listed(store, project)))
        after = journal.refold(store, project, histories)
        _refuse_deep_trees(store, [state.uid for state in after.values() if state.live and state.get("parent")])
        mends = [one for one in mending.listed(store, project) if _place(one) not in earlier]
        clashing = clashes.find(store, {uid: histories[uid] for uid in after})
    return Arrival(fresh, before, after, [clash.record for clash in clashing], mends)


def marks_of(store: Store, some: Sequence[Operation]) -> list[str]:
    """The marks of the arrivals that brought nothing but these operations, oldest first."""
    uids = {operation["uid"] for operation in some}
    query = "SELECT uid, n - sequence, n FROM operation WHERE replica = ? AND sequence > 0 ORDER BY n"
    marks = store.run(query, [operations.LOCAL])
    brought = "SELECT uid FROM operation WHERE n >= ? AND n < ?"
    return [mark for mark, *span in marks if uids.issuperset(store.column(brought, span))]


def as_one_step(store: Store, mark: str) -> dict[str, list[Entry]]:
    """For the mark of an arrival, the histories of what it changed, as if the mark had made those changes itself."""
    query = "SELECT n - sequence, n, project FROM operation WHERE uid = ? AND replica = ?"
    for first, last, project in store.run(query, [mark, operations.LOCAL]):
        places: dict[str, int] = dict(store.run("SELECT uid, n FROM operation WHERE n >= ?", [first]))
        arrived = [uid for uid, n in places.items() if n < last]
        changed = (
            "SELECT DISTINCT record FROM change WHERE operation IN (SELECT value FROM json_each(?)) AND record != ?"
        )
        steps = {}
        for uid, history in journal.histories(store, store.column(changed, [json.dumps(arrived), project])).items():
            before = merge.fold([entry for entry in history if entry.operation not in places])
            after = merge.fold([entry for entry in history if places.get(entry.operation, 0) < last])
            change = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
            later = [entry for entry in history if places.get(entry.operation, 0) > last]
            if change and (before or "deleted_at" not in after):
                steps[uid] = [Entry("", "", before), Entry(mark, "", change), *later]
        return steps
    return {}


def _refuse_intrusion(
    project: str, present: dict[str, State], changes: list[tuple[str, str, int, str, Fields]]
) -> None:
    """Only a session, which may span projects, is changed from outside its own."""
    for _, uid, _, replaces, fields in changes:
        state = present.get(uid)
        if state and state.project != project and (state.record != "session" or not replaces):
            raise Conflict(f"That would change {state.handle}, which is in another project here. Nothing was taken in.")
        if not replaces and (fields["record"] == "project") != (uid == project):
            raise Conflict("That would make a project inside a project. Nothing was taken in.")
        if not replaces and state and fields["record"] != state.record:
            raise Conflict(
                f"That would turn the {state.record} {state.handle} into something else. Nothing was taken in."
            )


def _refuse_misshapen(store: Store, histories: dict[str, list[Entry]], new: Collection[str]) -> None:
    """A change does not name its record's sort, so this waits until the record's making is here too."""
    made = {uid: history[0].fields for uid, history in histories.items() if not history[0].replaces}
    changes = (
        (uid, first["record"], entry.fields, not entry.replaces)
        for uid, first in made.items()
        for entry in histories[uid]
        if entry.operation in new or histories[uid][0].operation in new
    )
    if found := sorts.first_fault(store, changes):
        raise _misshapen(made[found[0]]["handle"], found[1])


def _refuse_deep_trees(store: Store, uids: list[str]) -> None:
    """A merge may put one sound tree under another, but nothing sound goes further."""
    for step in ("SELECT parent FROM record WHERE uid IN {}", "SELECT uid FROM record WHERE parent IN {}"):
        query = step.format("(SELECT value FROM json_each(?))") + " AND record = 'issue' AND deleted_at IS NULL"
        level = uids
        for _ in range(_DEEPEST):
            level = level and list(set(store.column(query, [json.dumps(level)])) - {None})
        if level:
            raise Conflict(f"That would make a tree of issues over {_DEEPEST} deep. Nothing was taken in.")


def _misshapen(handle: str, fault: str) -> Conflict:
    return Conflict(
        f"A change to {quoted(handle)} cannot be used: {fault}. Nothing was taken in. "
        "Upgrade contextui, or get the data from a store where it is sound."
    )


def _place(mend: mending.Mend) -> tuple[str, str]:
    return mend.record, mend.field

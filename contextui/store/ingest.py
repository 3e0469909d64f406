"""Taking in operations that another store made. Whatever their order, the same set gives the same tables."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from contextui.errors import Conflict
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import MAX_DEPTH
from contextui.store import journal, meta_keys, operations, purge, records, repairs, replay, text_conflicts, validation
from contextui.store.database import Store
from contextui.store.handles import derived_uid
from contextui.store.merge import Entry
from contextui.store.operations import PLACEHOLDER, Operation, _agreed_key
from contextui.text import counted, quoted

NOTHING_TAKEN = "Nothing was taken in."
_DEEPEST = 2 * MAX_DEPTH
_REPLACE = f"UPDATE operation SET {', '.join(f'[{name}] = ?' for name in operations.COLUMNS)} WHERE uid = ?"
_UNDOES_THE_FUTURE = """
    SELECT 1 FROM json_each(?) CROSS JOIN operation AS undo ON undo.uid = value
    CROSS JOIN operation AS done ON done.uid = undo.reverts WHERE done.clock >= undo.clock"""


class Ingested(NamedTuple):
    operations: list[Operation]
    """Those that were new."""
    before: dict[str, StoredRecord]
    after: dict[str, StoredRecord]
    """The records that they changed, by uid, before any mending."""
    clashes: list[str]
    """The uids of the records in which two people, unknown to each other, changed one text."""
    mends: list[repairs.Repair]
    """Those that are new."""
    erased: purge.Erased


def projects_of(store: Store, arriving: Sequence[Operation]) -> dict[str, str]:
    """For each of these that is here already, the project that it is in."""
    query = "SELECT uid, project FROM operation WHERE uid IN (SELECT value FROM json_each(?))"
    return dict(store.run(query, [json.dumps([operation["uid"] for operation in arriving])]))


def apply_operations(store: Store, project: str, arriving: Sequence[Operation]) -> Ingested:
    """Add checked operations to a project, in one transaction. After a purge among them, call `erasure.finish`."""
    with store.transaction():
        fresh = sorted(_unknown(store, project, arriving), key=lambda one: (one["clock"], one["uid"]))
        if not operations.are_contiguous(operations.positions(store, project), fresh):
            raise Conflict(f"Operations are missing from the middle of that. {NOTHING_TAKEN} Get it whole.")
        new = {one["uid"] for one in fresh}
        fresh, erased = purge.apply_incoming(store, project, operations.with_local_uids(store, project, fresh))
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
        _insert(store, project, fresh)
        if store.run(_UNDOES_THE_FUTURE, [json.dumps(list(new))]):
            raise Conflict("An operation in that takes back one that is not before it. Nothing was taken in.")
        store.run_many(journal.INSERT_CHANGE, ((*row, records.encode(fields)) for *row, fields in changes))
        histories = replay.histories(store, uids)
        _refuse_misshapen(store, histories, new)
        earlier = set(map(_place, repairs.list_repairs(store, project)))
        after = replay.write_histories(store, project, {uid: histories[uid] for uid in uids})
        deleted = [uid for uid, state in after.items() if not state.live]
        store.run("DELETE FROM claim WHERE subject IN (SELECT value FROM json_each(?))", [json.dumps(deleted)])
        _refuse_deep_trees(store, [state.uid for state in after.values() if state.live and state.get("parent")])
        mends = [one for one in repairs.list_repairs(store, project) if _place(one) not in earlier]
        clashing = text_conflicts.recompute(store, {uid: histories[uid] for uid in after})
    return Ingested(fresh, before, after, [clash.record for clash in clashing], mends, erased)


def _unknown(store: Store, project: str, arriving: Sequence[Operation]) -> Iterator[Operation]:
    """Those that the store lacks, or has only a placeholder for."""
    known, held = projects_of(store, arriving), operations.occupants(store, project, arriving)
    for uid, one in {one["uid"]: one for one in arriving}.items():
        occupant, verb = held.get((operations.stream_of(one), one["sequence"]), (None, None))
        fills_a_place = verb == PLACEHOLDER != one["verb"] and (uid == occupant or uid not in known)
        if occupant is None and uid in known:  # It has moved to another stream after a fork.
            if known[uid] == project:
                yield operations.placeholder({**one, "uid": derived_uid(uid, operations.stream_of(one))})
        elif occupant is None or fills_a_place:
            yield one
        elif uid not in known and one["verb"] != PLACEHOLDER:
            raise Conflict(f"A copy of that store has sent other operations meanwhile. {NOTHING_TAKEN} Sync again.")


def _insert(store: Store, project: str, fresh: Sequence[Operation]) -> None:
    placeholders = operations.occupants(store, project, fresh)
    added = []
    for one in fresh:
        row = [*map(one.get, operations.COLUMNS)]
        if replaced := placeholders.get((operations.stream_of(one), one["sequence"])):
            store.run(_REPLACE, [*row, replaced[0]])
        else:
            added.append([project, *row])
    store.run_many(journal.INSERT_OPERATION, added)


def _refuse_intrusion(
    project: str, present: dict[str, StoredRecord], changes: list[tuple[str, str, int, str, Fields]]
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
    if found := validation.first_fault(store, changes):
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


def _place(mend: repairs.Repair) -> tuple[str, str]:
    return mend.record, mend.field


def resolve_forks(store: Store, project: str, arriving: Sequence[Operation]) -> int:
    """Move this store's operations out of the places that others arrive for. Returns how many it moved."""
    uids = {one["uid"] for one in arriving}
    held = operations.occupants(store, project, [one for one in arriving if one["verb"] != PLACEHOLDER])
    displaced: dict[str, list[str]] = {}
    for (stream, _), (uid, verb) in sorted(held.items()):
        if uid not in uids and verb != PLACEHOLDER:
            displaced.setdefault(stream, []).append(uid)
    for run in displaced.values():
        # Any store that has to move the same operations puts them in the same stream.
        replica = derived_uid("fork", *run)
        moves = ((replica, sequence, uid) for sequence, uid in enumerate(run, 1))
        store.run_many("UPDATE operation SET replica = ?, sequence = ? WHERE uid = ?", moves)
    if displaced:
        store.set_meta(meta_keys.REPLICA, None)
        store.run("UPDATE local SET value = '{}' WHERE name LIKE ?", [_agreed_key(project, "%")])
    return sum(map(len, displaced.values()))


_IDENTITY = ("uid", "origin", "replica", "sequence")
_REFUSED = "FROM set_aside WHERE project = ? AND undo IS NULL"


class Receiver:
    """One sync's way into a project."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._refused: dict[str, tuple[Any, str]] = {}
        self.problems: list[str] = []
        """Sentences on what was newly set aside, could not even be identified, or had forked."""

    def checked(self, given: Sequence[Any]) -> list[Operation]:
        """With a placeholder for each that is invalid. One of a newer format raises `validation.TooNew`."""
        usable = []
        for one in given:
            try:
                usable.append(_checked(one))
            except validation.TooNew:
                raise
            except validation.Invalid as fault:
                if isinstance(one, dict) and all(validation.is_sound(name, one.get(name)) for name in _IDENTITY):
                    usable.append(self._refuse(one, str(fault)))
                else:
                    self.problems.append(f"Skipped something that the remote holds. {fault}")
        return usable

    def take_in(self, checked: Sequence[Operation]) -> list[Ingested]:
        store, project = self._store, self._project
        with store.transaction():
            following = operations.contiguous_prefix(operations.positions(store, project), checked)
            if missing := len(checked) - len(following):
                self.problems.append(f"Left {counted(missing, 'operation')} for later: the remote lacks earlier ones.")
            if moved := resolve_forks(store, project, following):
                self.problems.append(
                    f"A copy of a store, as from a disk snapshot, reused the numbers of {counted(moved, 'operation')}. "
                    "The work of both is kept."
                )
            taken = list(self._halving(following))
            for one in following:
                if refused := self._refused.pop(one["uid"], None):
                    self._keep(*refused)
        return taken

    def _refuse(self, given: Any, reason: str) -> Operation:
        self._refused[given["uid"]] = given, reason
        return _placeholder(given)

    def _halving(self, some: Sequence[Operation]) -> Iterator[Ingested]:
        """Take them in, in ever smaller parts until each that is refused stands alone."""
        try:
            with self._store.savepoint():
                arrival = apply_operations(self._store, self._project, some)
        except Conflict as refusal:
            if len(some) == 1:
                reason = str(refusal).partition(NOTHING_TAKEN)[0].strip()
                apply_operations(self._store, self._project, [self._refuse(some[0], reason)])
            else:
                yield from self._halving(some[: len(some) // 2])
                yield from self._halving(some[len(some) // 2 :])
        else:
            yield arrival

    def _keep(self, given: Any, reason: str) -> None:
        store, row = self._store, [self._project, given["uid"]]
        is_missing = store.value("SELECT verb FROM operation WHERE uid = ?", row[1:]) == operations.PLACEHOLDER
        if is_missing and not store.run(f"SELECT 1 {_REFUSED} AND operation = ?", row):
            insert = "INSERT INTO set_aside (project, operation, reason, line) VALUES (?, ?, ?, ?)"
            store.run(insert, [*row, reason, json.dumps(purge.known_purges(store).applied_to(given))])
            self.problems.append(_sentence(given, reason))


def retry_quarantined(store: Store, project: str) -> Iterator[Ingested]:
    for n, line in store.run(f"SELECT n, line {_REFUSED} ORDER BY n", [project]):
        arrival = None
        with suppress(validation.Invalid, Conflict), store.transaction(), store.savepoint():
            arrival = apply_operations(store, project, [_checked(json.loads(line))])
            store.run("DELETE FROM set_aside WHERE n = ?", [n])
        if arrival:
            yield arrival


def list_quarantined(store: Store, project: str) -> list[str]:
    """A sentence for each."""
    rows = store.run(f"SELECT line, reason {_REFUSED} ORDER BY n", [project])
    return [_sentence(json.loads(line), reason) for line, reason in rows]


def prepare_to_send(operation: Operation) -> tuple[Operation, str | None]:
    """Format 1 could write what others refuse. Such an operation leaves as a placeholder, with a sentence on why."""
    try:
        return validation.checked(operation) if operation["format"] < 2 else operation, None
    except validation.Invalid as fault:
        return _placeholder(operation), f"Held back {_named(operation)}, which other stores cannot take in. {fault}"


def _placeholder(given: Any) -> Operation:
    times = {name: given[name] if validation.is_sound(name, given.get(name)) else 0 for name in ("clock", "at")}
    return operations.placeholder({name: given[name] for name in _IDENTITY} | times)


def _checked(given: Any) -> Operation:
    try:
        return validation.checked(given)
    except validation.TooLarge:  # Format 1 sent the names of all changed files, however many they were.
        return validation.checked(operations.shared_part(given))


def _sentence(given: Any, reason: str) -> str:
    return f"Set aside {_named(given)}, which cannot be taken in. {reason}"


def _named(given: Any) -> str:
    verb, actor = (quoted(str(given.get(name)).encode(errors="replace").decode()) for name in ("verb", "actor"))
    return f"operation {given['uid'][:8]} ({verb} by {actor})"

"""The journal: the one write path, and reading history back.

A record is the fold of its changes in clock order, so the tables are a function of the set of operations.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from contextui.store import clashes, erasure, mending, records, replica, words
from contextui.store.database import Store
from contextui.store.operations import LOCAL
from contextui.store.records import Fields, State

FORMAT = 1
NEVER_REMOVED = frozenset(("record", "handle", "created_at", "updated_at", "touched_at"))


class Origin(NamedTuple):
    """Who writes, and from where."""

    project: str
    actor: str
    instance: str
    session: str | None = None
    branch: str | None = None
    commit: str | None = None


class Entry(NamedTuple):
    """One change to one record."""

    operation: str
    replaces: str
    fields: Fields


class Transaction:
    """One operation in the making. Its writes reach the tables at once, so later rules can see them."""

    def __init__(self, store: Store, origin: Origin, verb: str) -> None:
        self.store = store
        self.origin = origin
        self.verb = verb
        self.reverts: str | None = None
        self.may_break_rules = False
        """If set, what its changes break is mended as it would be after a merge."""
        self.uid = store.new_uid()
        self.now = store.clock()
        self._before: dict[str, State] = {}
        self._after: dict[str, State] = {}
        self._changes: dict[str, Fields] = {}

    @property
    def changed(self) -> list[State]:
        return list(self._after.values())

    def create(self, uid: str, fields: Mapping[str, Any]) -> State:
        return self._write(State(None, uid, self.origin.project, "", {}), {"created_at": self.now, **fields})

    def update(self, uid: str, fields: Mapping[str, Any]) -> State:
        """Set fields; None removes one. Those that already have the value are not journaled."""
        return self._write(self._latest(uid), fields)

    def update_all(self, changes: Mapping[str, Mapping[str, Any]]) -> list[State]:
        """Like `update` for each uid, but reads the records all at once."""
        stored = records.where(self.store, "uid", *changes.keys() - self._after.keys())
        states = {state.uid: state for state in stored}
        return [self._write(self._after.get(uid) or states[uid], fields) for uid, fields in changes.items()]

    def affirm(self, uid: str, fields: Mapping[str, Any]) -> State:
        """Like `update`, but journals the fields that already have the value too, as a decision for it."""
        return self._write(self._latest(uid), fields, always=True)

    def erase(self, uid: str) -> None:
        """Purge a record: only its ids and times stay, in the tables and in every change to it."""
        state = self.update(uid, {"gone": "purged"})
        self.update(uid, {name: None for name in state.fields if name not in erasure.KEPT_FIELDS})
        self._changes[uid] = {name: v for name, v in self._changes[uid].items() if name in erasure.KEPT_FIELDS}
        erasure.blank(self.store, uid)

    def _latest(self, uid: str) -> State:
        state = self._after.get(uid) or records.get(self.store, uid)
        if state is None:
            raise LookupError(uid)
        return state

    def _write(self, state: State, fields: Mapping[str, Any], *, always: bool = False) -> State:
        change = {name: value for name, value in fields.items() if always or state.fields.get(name) != value}
        if not change:
            return state
        if lost := [name for name in NEVER_REMOVED if change.get(name, True) is None]:
            # The journal would keep it for good, and every other store would refuse all that follows it.
            raise ValueError(f"A record cannot lose its {lost[0]}")
        journaled = self._changes.setdefault(state.uid, {})
        if "updated_at" not in fields and not journaled:
            change["updated_at"] = self.now
        journaled |= change
        self._before.setdefault(state.uid, state)
        after = state._replace(heads=self.uid, fields=records.merged(state.fields, change))
        after = self._after[state.uid] = records.write(self.store, after, change)
        return after

    def _append(self) -> None:
        store, origin = self.store, self.origin
        own = replica.for_writing(store)
        needs_mending = mending.adopt(store, origin.project, self._changes)
        clock = max(self.now, (store.value("SELECT max(clock) FROM operation") or 0) + 1)
        sequence = store.value(
            "SELECT coalesce(max(sequence), 0) + 1 FROM operation WHERE project = ?1 AND replica = ?2 AND origin = ?1",
            [origin.project, own],
        )
        _insert(store, origin, self.uid, own, sequence, clock, self.now, self.verb, self.reverts)
        store.run_many(
            "INSERT INTO change (operation, record, clock, replaces, fields) VALUES (?, ?, ?, ?, ?)",
            (
                (self.uid, uid, clock, self._before[uid].heads, records.encode(change))
                for uid, change in self._changes.items()
            ),
        )
        words.index(store, (self._after[uid] for uid, c in self._changes.items() if words.is_affected(c)))
        clashes.settle(store, self._changes)
        if needs_mending or self.may_break_rules:
            mending.mend(store, origin.project, self._changes if self.may_break_rules else ())


@contextmanager
def transaction(store: Store, origin: Origin, verb: str) -> Iterator[Transaction]:
    """Journal what the block writes as one operation; none if it changes nothing and reverts nothing."""
    with store.writing():
        current = Transaction(store, origin, verb)
        yield current
        if current._changes or current.reverts:
            current._append()


def mark_arrival(store: Store, origin: Origin, verb: str, count: int) -> str:
    """Make the last `count` operations, which came from elsewhere, one undo step in this store."""
    uid, clock = store.new_uid(), store.value("SELECT max(clock) FROM operation")
    _insert(store, origin, uid, LOCAL, count, clock, store.clock(), verb, None)
    return uid


@contextmanager
def one_step(store: Store, origin: Origin) -> Iterator[None]:
    """Make one undo step of what the block journals in several projects, to be taken back from any or from `origin`."""
    with store.writing():
        before = store.value("SELECT coalesce(max(n), 0) FROM operation")
        yield
        made = store.run(
            "SELECT project, uid, max(n) FROM operation NOT INDEXED WHERE n > ? AND instance = ? "
            "AND replica IN (?, ?) GROUP BY project",
            [before, origin.instance, store.recall("replica"), LOCAL],
        )
        uids = {project: uid for project, uid, _ in made}
        if uids and origin.project and origin.project not in uids:
            uids[origin.project] = mark_arrival(store, origin, "import", 0)
        if uids.keys() - {origin.project}:
            store.run_many("UPDATE operation SET batch = ? WHERE uid = ?", ((made[0][1], uid) for uid in uids.values()))


def last_step(store: Store, instance: str) -> tuple[str, str, str] | None:
    """The project, uid and verb of that actor's newest operation that is part of such a step."""
    query = "SELECT project, uid, verb FROM operation WHERE batch IS NOT NULL AND instance = ? ORDER BY +n DESC LIMIT 1"
    return next(iter(store.run(query, [instance])), None)


def companions(store: Store, operation: str) -> list[tuple[str, str]]:
    """The project and uid of each other operation of its undo step."""
    return store.run(
        "SELECT project, uid FROM operation WHERE batch = (SELECT batch FROM operation WHERE uid = ?1) AND uid != ?1",
        [operation],
    )


def _insert(store: Store, origin: Origin, *values: object) -> None:
    store.run(
        'INSERT INTO operation (project, actor, instance, session, branch, "commit", uid, replica, '
        f"sequence, clock, at, verb, reverts, origin, format) VALUES ({', '.join('?' * 15)})",
        [*origin, *values, origin.project, FORMAT],
    )


def histories(store: Store, uids: Iterable[str]) -> dict[str, list[Entry]]:
    """Each record's changes, oldest first. If two stores made it, as by one import, the earlier making prevails."""
    found: dict[str, list[Entry]] = {}
    rows = store.run(
        "SELECT record, operation, replaces, fields FROM change "
        "WHERE record IN (SELECT value FROM json_each(?)) "
        "ORDER BY record, iif(replaces = '', -clock, clock), operation",
        [json.dumps(list(uids))],
    )
    for uid, operation, replaces, fields in rows:
        found.setdefault(uid, []).append(Entry(operation, replaces, json.loads(fields)))
    return found


def changed_by(store: Store, operation: str, limit: int = -1) -> list[str]:
    """The uids of the records that an operation changed."""
    return store.column("SELECT record FROM change WHERE operation = ? ORDER BY n LIMIT ?", [operation, limit])


def fields_at(history: list[Entry], heads: str) -> Fields:
    """A record as it was when `heads` were its heads. Changes that arrived later play no part."""
    return fold(lineage(history, heads))


def lineage(history: list[Entry], heads: str) -> list[Entry]:
    """The changes named by `heads`, and all that those follow."""
    wanted = set(heads.split())
    found = []
    for entry in reversed(history):
        if entry.operation in wanted:
            wanted.update(entry.replaces.split())
            found.append(entry)
    return found[::-1]


def heads(history: list[Entry]) -> str:
    replaced = {head for entry in history for head in entry.replaces.split()}
    return " ".join(sorted(entry.operation for entry in history if entry.operation not in replaced))


def present(history: list[Entry]) -> Fields:
    """The fold of a whole history. A purge outlasts the changes that were made without knowing of it.

    A making that a purge has blanked tells of that purge, which may itself arrive much later.
    """
    fields = fold(history)
    if not any(entry.fields.get("gone") == "purged" or _is_blanked(entry) for entry in history):
        return fields
    deleted_at = fields.get("deleted_at") or max(entry.fields.get("deleted_at") or 0 for entry in history)
    return {name: fields[name] for name in erasure.KEPT_FIELDS & fields.keys()} | {
        "gone": "purged",
        "deleted_at": deleted_at,
    }


def _is_blanked(entry: Entry) -> bool:
    return not entry.replaces and entry.fields.keys() <= erasure.KEPT_FIELDS


def fold(entries: Iterable[Entry]) -> Fields:
    fields: Fields = {}
    for entry in entries:
        fields |= entry.fields
    return records.merged(fields, {})


def rebuild(store: Store) -> None:
    """Make the record tables and the word index anew from the journal alone."""
    with store.writing():
        for table in ("record", "link", "mend", "stems", "spellings"):
            store.run(f"DELETE FROM {table}")
        projects: dict[str, str] = dict(
            store.run(
                "SELECT record, project FROM change JOIN operation ON operation.uid = change.operation "
                "WHERE replaces = '' ORDER BY change.n"
            )
        )
        by_record = histories(store, projects)
        states = []
        for uid, project in projects.items():
            fields = present(by_record[uid])
            states.append(records.write(store, State(None, uid, project, heads(by_record[uid]), fields), fields))
        words.index(store, states)
        clashes.find(store, by_record)
        for project in set(projects.values()):
            mending.after_arrival(store, project, [uid for uid, home in projects.items() if home == project])

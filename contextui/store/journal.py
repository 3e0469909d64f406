"""The journal: the one write path, and reading history back.

A record is what `merge` makes of its changes, so the tables are a function of the set of operations.
"""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from contextui.errors import BadInput
from contextui.model.records import Fields, StoredRecord
from contextui.paths import SEAL_FILE
from contextui.store import fts, merge, meta_keys, operations, purge_rules, records, repairs, text_conflicts
from contextui.store.database import Store
from contextui.store.merge import APPENDED
from contextui.store.operations import COLUMNS, FORMAT, LOCAL
from contextui.store.replay import histories, local_changes, refresh

INSERT_OPERATION = (
    f"INSERT INTO operation (project, {', '.join(map(json.dumps, COLUMNS))}) VALUES (?{', ?' * len(COLUMNS)})"
)
INSERT_CHANGE = "INSERT INTO change (operation, record, clock, replaces, fields) VALUES (?, ?, ?, ?, ?)"


class Origin(NamedTuple):
    """Who writes, and from where."""

    project: str
    actor: str
    instance: str
    session: str | None = None
    branch: str | None = None
    commit: str | None = None


class Transaction:
    """One operation in the making. Its writes reach the tables at once, so later rules can see them."""

    def __init__(self, store: Store, origin: Origin, verb: str) -> None:
        self.store = store
        self.origin = origin
        self.verb = verb
        self.reverts: str | None = None
        self.may_break_rules = False
        """If set, what its changes break is mended as it would be after a merge."""
        self.is_local = False
        """Set this before writing. The operation then stays in this store, and so do its effects on shared records."""
        self.is_step = False
        """If set, it is an undo step in this store even if it changes no record."""
        self.arrivals = 0
        """How many of the operations just before a local one came from elsewhere, and are undone with it."""
        self.uid = store.new_uid()
        self.now = store.clock()
        self._before: dict[str, StoredRecord] = {}
        self._after: dict[str, StoredRecord] = {}
        self._changes: dict[str, Fields] = {}

    @property
    def changed(self) -> list[StoredRecord]:
        return list(self._after.values())

    def create(self, uid: str, fields: Mapping[str, Any]) -> StoredRecord:
        return self._write(StoredRecord(None, uid, self.origin.project, "", {}), {"created_at": self.now, **fields})

    def update(self, uid: str, fields: Mapping[str, Any]) -> StoredRecord:
        """Set fields; None removes one. Those that already have the value are not journaled."""
        return self._write(self._latest(uid), fields)

    def update_all(self, changes: Mapping[str, Mapping[str, Any]]) -> list[StoredRecord]:
        """Like `update` for each uid, but reads the records all at once."""
        stored = records.where(self.store, "uid", *changes.keys() - self._after.keys())
        states = {state.uid: state for state in stored}
        return [self._write(self._after.get(uid) or states[uid], fields) for uid, fields in changes.items()]

    def affirm(self, uid: str, fields: Mapping[str, Any]) -> StoredRecord:
        """Like `update`, but journals the fields that already have the value too, as a decision for it."""
        return self._write(self._latest(uid), fields, always=True)

    def append(self, uid: str, name: str, line: str) -> StoredRecord:
        """Add a line to a text. Only the line is journaled, so that it merges with what others add."""
        state = self._latest(uid)
        earlier = self._changes.get(uid, {})
        is_rewritten, lines = name in earlier, merge.with_line(earlier.get(APPENDED + name), line)
        after = self._write(state, {name: merge.with_line(state.get(name), line)})
        if not is_rewritten:
            del self._changes[uid][name]
            self._changes[uid][APPENDED + name] = lines
        return after

    def erase(self, uid: str) -> None:
        """Purge a record: only its ids and times stay. `erasure.erase` does the same to its earlier changes."""
        state = self.update(uid, {"gone": "purged"})
        self.update(uid, {name: None for name in state.fields if name not in purge_rules.KEPT_FIELDS})
        self._changes[uid] = {name: v for name, v in self._changes[uid].items() if name in purge_rules.KEPT_FIELDS}

    def _latest(self, uid: str) -> StoredRecord:
        state = self._after.get(uid) or records.get(self.store, uid)
        if state is None:
            raise LookupError(uid)
        return state

    def _write(self, state: StoredRecord, fields: Mapping[str, Any], *, always: bool = False) -> StoredRecord:
        change = {name: value for name, value in fields.items() if always or state.fields.get(name) != value}
        if not change:
            return state
        journaled = self._changes.setdefault(state.uid, {})
        if "updated_at" not in fields and not journaled:
            change["updated_at"] = self.now
        for name in change if journaled else ():  # A rewrite replaces the lines that this operation appended.
            journaled.pop(APPENDED + name, None)
        journaled |= change
        self._before.setdefault(state.uid, state)
        # No shared change may name a local one as what it follows.
        heads = state.heads if self.is_local and state.heads else self.uid
        after = state.changed(change)._replace(heads=heads)
        after = self._after[state.uid] = records.write(self.store, after, change)
        return after

    def _append(self) -> None:
        store, origin = self.store, self.origin
        own = for_writing(store)
        needs_mending = not self.is_local and repairs.adopt(store, origin.project, self._changes)
        clock = max(self.now, (store.value("SELECT max(clock) FROM operation") or 0) + 1)
        sequence = store.value(
            "SELECT coalesce(max(sequence), 0) + 1 FROM operation WHERE project = ?1 AND replica = ?2 AND origin = ?1",
            [origin.project, own],
        )
        heading = origin._asdict() | {"uid": self.uid, "origin": origin.project, "replica": own, "sequence": sequence}
        heading |= {"clock": clock, "at": self.now, "verb": self.verb, "reverts": self.reverts, "format": FORMAT}
        encoded = self._checked(heading)
        if self.is_local or (
            (self._after or self.is_step) and all(map(operations.is_local_record, self._after.values()))
        ):
            heading |= {"replica": LOCAL, "sequence": self.arrivals}
        store.run(INSERT_OPERATION, [origin.project, *map(heading.get, COLUMNS)])
        store.run_many(INSERT_CHANGE, ((self.uid, uid, clock, self._replaces(uid), encoded[uid]) for uid in encoded))
        fts.index(store, (self._after[uid] for uid, c in self._changes.items() if fts.is_affected(c)))
        if self.is_local and self.reverts:
            refresh(store, origin.project, local_changes(store, self.reverts))
        if disputed := text_conflicts.affected_by(store, self._changes):
            text_conflicts.recompute(store, histories(store, disputed))
        if needs_mending or self.may_break_rules:
            repairs.repair(store, origin.project, self._changes if self.may_break_rules else ())

    def _replaces(self, uid: str) -> str:
        heads = self._before[uid].heads
        return LOCAL if self.is_local and heads else heads

    def _checked(self, heading: dict[str, Any]) -> dict[str, str]:
        """Each change as JSON. Nothing is written that another store would refuse."""
        from contextui.store import validation  # Commands that only read start faster without them.

        changes = [(uid, self._after[uid].record, c, not self._before[uid].heads) for uid, c in self._changes.items()]
        try:
            validation.check_heading(heading)
            encoded = {uid: validation.check_change(c, is_making=is_making) for uid, _, c, is_making in changes}
            if found := validation.first_fault(self.store, changes):
                raise validation.Invalid(f"In {self._after[found[0]].handle}, {found[1]}.")
        except validation.Invalid as fault:
            raise BadInput(f"That cannot be stored. {fault} Nothing was changed; correct it and try again.") from None
        return encoded


@contextmanager
def transaction(store: Store, origin: Origin, verb: str) -> Iterator[Transaction]:
    """Journal what the block writes as one operation; none if it changes nothing, reverts nothing and is no step."""
    with store.transaction():
        current = Transaction(store, origin, verb)
        yield current
        if current._changes or current.reverts or current.is_step:
            current._append()


def length(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(n), 0) FROM operation"))


def mark_import(store: Store, origin: Origin, verb: str, count: int) -> str:
    """Make the last `count` operations, which came from elsewhere, one undo step in this store."""
    with transaction(store, origin, verb) as mark:
        mark.is_step, mark.arrivals = True, count
    return mark.uid


@contextmanager
def single_undo_step(store: Store, origin: Origin) -> Iterator[None]:
    """Make one undo step of what the block journals in several projects, to be taken back from any or from `origin`."""
    with store.transaction():
        before = length(store)
        yield
        made = store.run(
            "SELECT project, uid, max(n) FROM operation NOT INDEXED WHERE n > ? AND instance = ? "
            "AND replica IN (?, ?) GROUP BY project",
            [before, origin.instance, store.get_meta(meta_keys.REPLICA), LOCAL],
        )
        uids = {project: uid for project, uid, _ in made}
        if uids and origin.project and origin.project not in uids:
            uids[origin.project] = mark_import(store, origin, "import", 0)
        if uids.keys() - {origin.project}:
            store.run_many("UPDATE operation SET batch = ? WHERE uid = ?", ((made[0][1], uid) for uid in uids.values()))


def last_batch(store: Store, instance: str) -> tuple[str, str, str] | None:
    """The project, uid and verb of that actor's newest operation, if it is part of such a step."""
    query = """
        SELECT project, uid, verb FROM (
            SELECT * FROM operation WHERE batch IS NOT NULL AND instance = ?1 ORDER BY +n DESC LIMIT 1
        ) AS step WHERE NOT EXISTS (
            SELECT 1 FROM operation AS later WHERE n > step.n AND instance = ?1 AND origin = project
            AND NOT EXISTS (SELECT 1 FROM operation WHERE reverts = later.uid) AND verb != 'undo'
        )"""
    return next(iter(store.run(query, [instance])), None)


def batched_with(store: Store, operation: str) -> list[tuple[str, str]]:
    """The project and uid of each other operation of its undo step."""
    return store.run(
        "SELECT project, uid FROM operation WHERE batch = (SELECT batch FROM operation WHERE uid = ?1) AND uid != ?1",
        [operation],
    )


def for_writing(store: Store) -> str:
    """The replica id for the next operation: a new one if the file was copied or put back from a backup."""
    seal = store.home / SEAL_FILE
    replica = store.get_meta(meta_keys.REPLICA)
    if replica is None or store.get_meta(meta_keys.REPLICA_SEAL) != _impression(store, seal):
        replica = store.new_uid()
        store.set_meta(meta_keys.REPLICA, replica)
    # A fixed width spares a truncation, which makes ext4 flush.
    with suppress(OSError), os.fdopen(os.open(seal, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
        file.write(b"%020d" % store.value("SELECT coalesce(max(n), 0) FROM operation"))
    store.set_meta(meta_keys.REPLICA_SEAL, _impression(store, seal))
    return replica


def operations_before_last(home: Path) -> int:
    """How long the journal was when the last operation began. It is known even if nothing of the store is left."""
    try:
        return int((home / SEAL_FILE).read_bytes())
    except (OSError, ValueError):
        return 0


def _impression(store: Store, seal: Path) -> str:
    place = f"{socket.gethostname()}:{store.path.stat().st_ino}"
    try:
        return f"{place}:{seal.stat().st_ctime_ns}:{seal.read_bytes().hex()}"  # No copy keeps a change time.
    except OSError:
        return place

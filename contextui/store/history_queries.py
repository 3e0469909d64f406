"""Queries on the journal, for the log, undo, purges, imports, the change feed and views of the past.

The queries that run for each line of the log or after each MCP call are SQL text. So are the queries that copy between
two attached databases.
"""

import json
import threading
from collections.abc import Collection
from typing import NamedTuple

from peewee import SQL, Value, fn

from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import OVERRIDDEN_BY, RECORDS
from contextui.store import fts, merge, meta_keys, operations, records, replay, sqlite
from contextui.store.claim_queries import STEP_VERBS
from contextui.store.conditions import Sql, View
from contextui.store.database import Store
from contextui.store.models import Change, Local, Operation, Record, each
from contextui.store.operations import LOCAL
from contextui.store.purge_rules import ERASED

_SYSTEM = "system"
_IS_CLAIM = (Operation.replica == LOCAL) & Operation.verb.in_(STEP_VERBS)
# Note sets are how checkpoints are stored, and are never shown.
_SHOWN_CHANGES = """FROM change WHERE operation = ?1 AND record NOT IN (
    SELECT uid FROM record WHERE project = (SELECT project FROM operation WHERE uid = ?1) AND record = 'note_set')"""
_CHANGES_BY_TYPE = f"""
    SELECT record.record, count(*), min(change.n), record.uid FROM change JOIN record ON record.uid = change.record
    WHERE operation = ? AND record.record != 'note_set' AND change.fields -> '{ERASED}' IS NULL
        AND (? OR change.fields ->> 'deleted_at' IS NOT NULL) GROUP BY 1 ORDER BY 3"""
_SUCCESSOR = f"""coalesce(change.fields ->> 'superseded_by', iif(instr(change.fields, '"{OVERRIDDEN_BY}:'), (
    SELECT replace(key, '{OVERRIDDEN_BY}:', '') FROM json_each(change.fields)
    WHERE key GLOB '{OVERRIDDEN_BY}:*' AND atom IS NOT NULL
), NULL))"""
"""The uid of the note that a change makes its record's successor, in whole or in part."""
_CHANGED_SUBJECTS = f"""
    SELECT record.uid, {_SUCCESSOR} IS NOT NULL
    FROM change CROSS JOIN record ON record.uid = change.record
    WHERE operation = ? AND (? OR change.fields ->> 'deleted_at' IS NOT NULL)
        AND coalesce(record.gone, '') NOT IN ('purged', 'unmade')
        AND record.record IN (SELECT value FROM json_each(?)) ORDER BY change.n"""
_LAST_TO_CLOSE_OR_DELETE = """
    SELECT operation.actor, operation.instance FROM change CROSS JOIN operation ON operation.uid = change.operation
    WHERE change.record = ? AND (change.fields ->> 'status' = 'closed' OR change.fields ->> 'deleted_at' IS NOT NULL)
    ORDER BY change.clock DESC LIMIT 1"""
_BY_OTHERS = f"""operation.n > ?1 AND operation.n <= ?2 AND operation.project = ?3
    AND operation.instance NOT IN (?4, '{_SYSTEM}')"""
_REPLACED_NOTES = f"""
    SELECT change.record, operation.actor FROM operation
    CROSS JOIN change ON change.operation = operation.uid CROSS JOIN record ON record.uid = change.record
    WHERE {_BY_OTHERS} AND change.replaces != '' AND record.record = 'note' AND record.deleted_at IS NULL
    AND NOT EXISTS (SELECT 1 FROM operation AS own WHERE own.uid = operation.reverts AND own.instance = ?4)
    AND (change.fields ->> 'body' IS NOT NULL OR change.fields ->> 'superseded_by' = record.superseded_by)
    ORDER BY operation.n"""
_UNDONE_BY_OTHERS = f"""
    SELECT operation.actor, own.uid FROM operation CROSS JOIN operation AS own ON own.uid = operation.reverts
    WHERE {_BY_OTHERS} AND operation.verb = 'undo' AND own.instance = ?4
    AND NOT EXISTS (SELECT 1 FROM operation AS later WHERE later.reverts = operation.uid)
    ORDER BY operation.n"""

_COPY_OPERATIONS = "INSERT INTO operation SELECT * FROM present.operation WHERE project = ?1 AND clock <= ?2"
# A record that has not changed since is copied as it is, which is many times faster than replaying its history.
_COPY_UNCHANGED_RECORDS = """
    INSERT INTO record SELECT * FROM present.record WHERE project = ?1 AND (gone = 'purged' OR uid NOT IN (
        SELECT DISTINCT change.record FROM present.operation
        CROSS JOIN present.change ON change.operation = operation.uid
        WHERE operation.clock > ?2 AND operation.project = ?1
    ))"""
_COPY_CHANGES = "INSERT INTO change SELECT * FROM present.change WHERE +operation IN (SELECT uid FROM main.operation)"
_COPY_LINKS = "INSERT INTO link SELECT * FROM present.link WHERE source IN (SELECT uid FROM main.record)"
_COPY_LOOK_ALIKES = """
    INSERT INTO main.look_alike SELECT * FROM present.look_alike WHERE 2 = (
        SELECT count(*) FROM main.record AS past CROSS JOIN present.record AS now USING (uid)
        WHERE past.uid IN (note, other) AND past.digest = now.digest)"""
_NOT_COPIED = "SELECT DISTINCT record FROM change WHERE record NOT IN (SELECT uid FROM record)"

IMPORT_VERB = "import"
JOIN_VERB = "project.join"
HAND_EDIT_VERB = "folder.import"
"""The verb of the edits taken in from a live `ai-context/`. Nobody asked for that, so plain undo and redo skip it."""


class OperationRow(NamedTuple):
    """A row of the `operation` table."""

    n: int
    uid: str
    verb: str
    actor: str
    instance: str
    at: int
    branch: str | None
    commit: str | None
    reverts: str | None
    replica: str
    sequence: int
    """The number in its stream or, for a local operation, how many imported operations undoing it would remove."""
    clock: int

    @property
    def is_claim(self) -> bool:
        return self.replica == LOCAL and self.verb in STEP_VERBS


class Seen(NamedTuple):
    """The row numbers of the operations that a caller has seen: all of them up to one, and some later ones."""

    up_to: int
    later: frozenset[int]

    def includes(self, number: int) -> bool:
        return number <= self.up_to or number in self.later


_COLUMNS = [getattr(Operation, name) for name in OperationRow._fields]
_SELECT = "SELECT {} FROM operation".format(", ".join(f'"{name}"' for name in OperationRow._fields))


def get(store: Store, uid: str) -> OperationRow | None:
    rows = store.run(f"{_SELECT} WHERE uid = ?", [uid])
    return OperationRow(*rows[0]) if rows else None


def get_all(store: Store, uids: Collection[str]) -> list[OperationRow]:
    return _newest_first(store, Operation.uid.in_(each(uids)))


def uids_beginning_with(view: View, prefix: str, limit: int) -> list[str]:
    """Return the uids of the project's operations that begin with these hexadecimal digits."""
    # The unary plus keeps SQLite from scanning the project's index instead.
    query = "SELECT uid FROM operation WHERE uid >= ?1 AND uid < ?1 || 'g' AND +project = ?2 LIMIT ?3"
    return view.store.column(query, [prefix, view.project, limit])


def log(view: View, limit: int | None, offset: int) -> list[OperationRow]:
    """Return a page of the project's operations, newest first, without the project's creation or changes to claims."""
    return _newest_first(view.store, _is_in_log(view), limit, offset)


def activity_uids(view: View, limit: int | None) -> list[str]:
    """Return the uids of the operations in `log`, and of the changes to claims that were not refused, newest first."""
    is_listed = (Operation.verb != "project.create") & (~_IS_CLAIM | _has_claim_steps())
    query = Operation.select(Operation.uid).where(Operation.project == view.project, is_listed)
    return view.store.column(query.order_by(Operation.n.desc()).limit(limit))


def log_length(view: View) -> int:
    # Each stream is numbered without gaps, so only the exceptions need counting.
    shared = sum(operations.positions(view.store, view.project).values())
    hidden = _count(view, Operation.verb == "project.create") + _count(view, _IS_CLAIM)
    return shared + _count(view, Operation.replica == LOCAL) - hidden


def unseen(view: View, instance: str, seen: Seen, limit: int | None, offset: int = 0) -> list[OperationRow]:
    """Return a page of the operations not yet `seen` that neither `instance` nor the system made."""
    return _newest_first(view.store, _is_unseen(view, instance, seen), limit, offset)


def unseen_count(view: View, instance: str, seen: Seen) -> int:
    return _count(view, _is_unseen(view, instance, seen))


def oldest_unseen(view: View, instance: str, seen: Seen) -> int | None:
    """Return the row number of the first of the `unseen` operations."""
    number: int | None = view.store.value(Operation.select(fn.min(Operation.n)).where(_is_unseen(view, instance, seen)))
    return number


def number_before_newest(view: View, count: int) -> int:
    """Return the row number of the operation just before the project's newest `count`, or 0 if there is none."""
    query = "SELECT n FROM operation WHERE project = ? ORDER BY n DESC LIMIT 1 OFFSET ?"
    return int(view.store.value(query, [view.project, count]) or 0)


def changed_records(store: Store, operation: str, limit: int) -> list[str]:
    """Return the uids of the records that an operation changed, in order. A negative limit means all."""
    return store.column(f"SELECT change.record {_SHOWN_CHANGES} ORDER BY n LIMIT ?2", [operation, limit])


def count_changed_records(store: Store, operation: str) -> int:
    return int(store.value(f"SELECT count(*) {_SHOWN_CHANGES}", [operation]))


def changes_by_type(store: Store, operation: str, *, only_deletions: bool) -> list[tuple[str, int, str]]:
    """Return each type of record that an operation changed, with the count of such records and the first one's uid."""
    rows = store.run(_CHANGES_BY_TYPE, [operation, not only_deletions])
    return [(record, count, first) for record, count, _, first in rows]


def changed_subjects(store: Store, operation: str, *, only_deletions: bool) -> list[tuple[str, bool]]:
    """Return the uid of each listed record that an operation changed, and whether the operation superseded it."""
    return store.run(_CHANGED_SUBJECTS, [operation, not only_deletions, json.dumps(RECORDS)])


def changed_fields(store: Store, operation: str, limit: int) -> list[Fields]:
    """Return the fields that each of an operation's first few changes sets."""
    return list(
        map(json.loads, store.column("SELECT fields FROM change WHERE operation = ? LIMIT ?", [operation, limit]))
    )


def changes_by_successor(store: Store, operation: str) -> dict[str | None, tuple[int, str, bool]]:
    """Group an operation's changes by the note that they make their record's successor, or None.

    Return each group's size, the uid of one of its records, and whether any of them is replaced whole.
    """
    query = f"""
        SELECT {_SUCCESSOR}, count(*), min(record), max(fields ->> 'superseded_by' IS NOT NULL)
        FROM change WHERE operation = ? GROUP BY 1"""
    return {successor: (count, uid, is_whole) for successor, count, uid, is_whole in store.run(query, [operation])}


def reverted_by(store: Store, operation: str) -> str | None:
    """Return the uid of the first undo or redo of an operation."""
    uid: str | None = store.value("SELECT uid FROM operation WHERE reverts = ? ORDER BY clock", [operation])
    return uid


def last_undoable(view: View, instance: str) -> str | None:
    """Return the uid of an instance's latest operation that can be undone."""
    return _latest(view, instance, Operation.verb.not_in(["undo", "purge", HAND_EDIT_VERB]) & _is_in_force())


def last_redoable(view: View, instance: str) -> str | None:
    """Return the uid of an instance's latest undo that can be redone, or None if the instance has acted since."""
    uid = _latest(view, instance, (Operation.verb == "undo") & _is_in_force())
    is_new_work = Operation.verb.not_in(["undo", "redo", HAND_EDIT_VERB])
    if uid and _latest(view, instance, (Operation.uid == uid) | is_new_work) == uid:
        return uid
    return None


def replaced_notes(view: View, instance: str, after: int, up_to: int) -> dict[str, str]:
    """Return the notes that other instances rewrote or superseded in a range of operation row numbers.

    The result maps each note's uid to the actor who did so last.
    """
    return dict(view.store.run(_REPLACED_NOTES, [after, up_to, view.project, instance]))


def undone_by_others(view: View, instance: str, after: int, up_to: int) -> list[tuple[str, str]]:
    """Return the actor and the undone operation's uid for each undo by others of an instance's operations.

    Only undos with a row number above `after`, up to and including `up_to`, count.
    """
    return view.store.run(_UNDONE_BY_OTHERS, [after, up_to, view.project, instance])


def last_to_close_or_delete(store: Store, issue: str) -> tuple[str, str] | None:
    """Return the actor and instance that last closed or deleted an issue."""
    return next(iter(store.run(_LAST_TO_CLOSE_OR_DELETE, [issue])), None)


def projects_that_changed(store: Store, record: str, *, other_than: str) -> list[str]:
    """Return the projects whose journals have a change to a record."""
    query = Change.select(Operation.project).join(Operation, on=Operation.uid == Change.operation).distinct()
    return store.column(query.where(Change.record == record, Operation.project != other_than))


def was_moved_away(store: Store, record: str) -> bool:
    """Return whether a record was changed by moving a plan out of its project."""
    query = Change.select().join(Operation, on=Operation.uid == Change.operation)
    return store.exists(query.where(Change.record == record, Operation.verb == "plan.leave"))


def _newest_first(store: Store, condition: Sql, limit: int | None = None, offset: int = 0) -> list[OperationRow]:
    query = Operation.select(*_COLUMNS).where(condition).order_by(Operation.n.desc())
    return [OperationRow(*row) for row in store.run(query.limit(limit).offset(offset))]


def _count(view: View, condition: Sql) -> int:
    return int(view.store.value(Operation.select(fn.count()).where(Operation.project == view.project, condition)))


def _is_in_log(view: View) -> Sql:
    return (Operation.project == view.project) & Operation.verb.not_in(["project.create", JOIN_VERB]) & ~_IS_CLAIM


def _is_unseen(view: View, instance: str, seen: Seen) -> Sql:
    is_new = _is_in_log(view) & (Operation.n > seen.up_to) & Operation.instance.not_in([instance, _SYSTEM])
    return is_new & Operation.n.not_in(each(seen.later)) if seen.later else is_new


def _has_claim_steps() -> Sql:
    return fn.EXISTS(Local.select(SQL("1")).where(Local.name == Value(meta_keys.CLAIM_STEP).concat(Operation.uid)))


def _is_in_force() -> Sql:
    """Match operations that are not undone, leaving out refused claims and changes only to purged records."""
    later = Operation.alias()
    is_reverted = fn.EXISTS(later.select(SQL("1")).where(later.reverts == Operation.uid))
    unpurged = (
        Change.select(SQL("1"))
        .join(Record, on=Record.uid == Change.record)
        .where(Change.operation == Operation.uid, fn.coalesce(Record.gone, "") != "purged")
    )
    is_local_step = (Operation.replica == LOCAL) & Operation.verb.not_in(STEP_VERBS)
    spans_projects = Operation.batch.is_null(False)
    return ~is_reverted & (fn.EXISTS(unpurged) | is_local_step | spans_projects | _has_claim_steps())


def _latest(view: View, instance: str, condition: Sql) -> str | None:
    """Return the uid of an instance's latest operation that meets a condition.

    Clocks differ between machines. So an operation from another store counts as later than one made here only if it
    arrived afterwards, and its time is later but not in the future.
    """
    own = Operation.select(Operation.uid, Operation.n, Operation.at).where(
        Operation.project == view.project, Operation.instance == instance, condition
    )
    here = view.store.run(own.where(Operation.origin == view.project).order_by(Operation.n.desc()).limit(1))
    for _, n, at in here:
        own = own.where(Operation.n > n, Operation.at > min(at, view.now()), Operation.at <= view.now())
    uid: str | None = view.store.value(own.order_by(Operation.clock.desc()).limit(1))
    return uid or (here[0][0] if here else None)


# A project as it was at an earlier time


class PastStore(Store):
    """An in-memory store with a project's operations up to a logical `clock`. Its time is frozen at `moment`.

    It has only journaled data: no claims, drift, reads or vectors. A record that was purged later is purged here too.
    Not thread-safe.
    """

    def __init__(self, present: Store, project: str, clock: int, moment: int) -> None:
        from contextui.store import migrations

        vars(self).update(vars(present))
        self.clock = lambda: moment
        self._thread = threading.local()
        try:
            self.run_script(migrations.creation_script())
            self.run("ATTACH ? AS present", [str(present.path)])
            self.run("BEGIN")  # So that all reads see one snapshot of the real store.
            self._fill(project, clock)
            self.run("COMMIT")
            self.run("DETACH present")
        except BaseException:
            self.close()
            raise

    def index_words(self) -> None:
        """Fill the full-text index, which only a search needs."""
        if self.run("SELECT 1 FROM stems LIMIT 1"):
            return
        live = self.column(Record.select(Record.uid).where(Record.deleted_at.is_null()))
        with self.transaction():
            fts.index(self, records.where(self, "uid", *live, without="holds"))

    def _fill(self, project: str, clock: int) -> None:
        self.run("DROP TRIGGER main.note_made")  # Past notes are not compared. They get the present's look-alikes.
        self.run(_COPY_OPERATIONS, [project, clock])
        self.run(_COPY_UNCHANGED_RECORDS, [project, clock])
        self.run(_COPY_CHANGES)
        self.run(_COPY_LINKS)
        for uid, history in replay.histories(self, self.column(_NOT_COPIED)).items():
            fields = merge.fold(history)
            records.write(self, StoredRecord(None, uid, project, merge.heads(history), fields), fields)
        self.run(_COPY_LOOK_ALIKES)

    def _inode(self) -> int:
        return 0  # It has no file, so no recovery can replace it.

    def _new_connection(self) -> tuple[sqlite.RawConnection, bool]:
        return self._connect_to(":memory:", "PRAGMA temp_store = MEMORY"), False


class Write(NamedTuple):
    """When and where in git an operation was made."""

    clock: int
    at: int
    branch: str | None
    commit: str | None


def writes(store: Store, project: str) -> list[Write]:
    """Return all of a project's operations except its creation, oldest first."""
    query = Operation.select(Operation.clock, Operation.at, Operation.branch, Operation.commit).where(
        Operation.project == project, Operation.verb != "project.create"
    )
    return [Write(*row) for row in store.run(query.order_by(Operation.clock))]


# Sync and import


def operation_numbers(store: Store, project: str, verb: str) -> list[int]:
    """Return the row numbers of the project's operations with this verb."""
    return store.column(Operation.select(Operation.n).where(Operation.project == project, Operation.verb == verb))


def import_operations(store: Store, project: str) -> dict[str, str | None]:
    """Return the uid of each import into the project, with the git commit that it was made at."""
    query = Operation.select(Operation.uid, Operation.commit)
    return dict(store.run(query.where(Operation.project == project, Operation.verb == IMPORT_VERB)))


def foreign_imports(store: Store, project: str) -> set[str]:
    """Return the uids of the imports into the project that other stores made."""
    is_import = (Operation.project == project) & (Operation.verb == IMPORT_VERB)
    return set(store.column(Operation.select(Operation.uid).where(is_import, Operation.origin != project)))


def recent_import_commits(store: Store, project: str, *, other_than: str, limit: int) -> list[str]:
    """Return the git commits that the latest imports were made at, newest first."""
    return store.column(
        Operation.select(Operation.commit)
        .where(Operation.project == project, Operation.verb == IMPORT_VERB, Operation.commit != other_than)
        .group_by(Operation.commit)
        .order_by(fn.max(Operation.clock).desc())
        .limit(limit)
    )


def operation_time(store: Store, uid: str) -> int:
    return int(store.value(Operation.select(Operation.at).where(Operation.uid == uid)))


def imported_records(view: View) -> set[str]:
    """Return the uids of the records that imports on request have created in the project."""
    creations = Change.select(Change.record).join(Operation, on=Operation.uid == Change.operation)
    is_imported = (Operation.project == view.project) & (Operation.verb == IMPORT_VERB) & (Change.replaces == "")
    return set(view.store.column(creations.where(is_imported)))

"""Reading the histories of records from the journal, and deriving the tables from them.

Histories are read with SQL text, since sync and every versioned read depend on that query.
"""

import json
from collections.abc import Iterable, Mapping

from peewee import Expression

from contextui.model.records import Fields, StoredRecord
from contextui.store import fts, merge, purge_rules, records, repairs, text_conflicts
from contextui.store.connection import Connection
from contextui.store.merge import LOCAL_CHANGE, Entry
from contextui.store.models import Change, Link, Operation, Record, Repair

# A change that was made to a shared record in this store alone counts until it is undone.
_HISTORIES = f"""
    SELECT record, operation, replaces, fields, at, format FROM change CROSS JOIN operation ON uid = operation
    WHERE record IN (SELECT value FROM json_each(?))
    AND (replaces != '{LOCAL_CHANGE}' OR NOT EXISTS (SELECT 1 FROM operation WHERE reverts = change.operation))
    ORDER BY record, iif(replaces = '', -change.clock, change.clock), operation"""


def histories(store: Connection, uids: Iterable[str]) -> dict[str, list[Entry]]:
    """Return each record's changes, oldest first.

    Two stores that import the same source both create its records. The earlier creation then comes last, and wins.
    """
    found: dict[str, list[Entry]] = {}
    for uid, operation, replaces, fields, at, format in store.run(_HISTORIES, [json.dumps(list(uids))]):
        found.setdefault(uid, []).append(Entry(operation, replaces, json.loads(fields), at, format))
    return found


def changed_by(store: Connection, operation: str, limit: int = -1) -> list[str]:
    """Return the uids of the records that an operation changed."""
    return store.column("SELECT record FROM change WHERE operation = ? ORDER BY n LIMIT ?", [operation, limit])


def local_changes(store: Connection, operation: str) -> dict[str, Fields]:
    """Return what a local operation did to shared records, by their uids."""
    is_local = (Change.operation == operation) & (Change.replaces == LOCAL_CHANGE)
    rows = store.run(Change.select(Change.record, Change.fields).where(is_local))
    return {uid: json.loads(fields) for uid, fields in rows}


def current_fields(history: list[Entry]) -> Fields:
    """Return the fields that a whole history adds up to. A purge overrides even the changes concurrent with it."""
    fields = merge.fold(history)
    if not any(purge_rules.is_purge(entry.replaces, entry.fields) for entry in history):
        return fields
    deleted_at = fields.get("deleted_at") or max(entry.fields.get("deleted_at") or 0 for entry in history)
    kept = {name: fields[name] for name in purge_rules.KEPT_FIELDS & fields.keys()}
    return kept | {"gone": "purged", "deleted_at": deleted_at}


def write_histories(store: Connection, project: str, by_record: Mapping[str, list[Entry]]) -> dict[str, StoredRecord]:
    """Bring the tables up to date with these histories. Returns the records as they were before any repair.

    New records are added in the order given. Lists keep that order among records of the same time.
    """
    stored = {record.uid: record for record in records.where(store, "uid", *by_record)}
    written = {}
    for uid, history in by_record.items():
        if history[0].replaces:  # Its creation has not arrived, or belongs to a project that is not here.
            continue
        fields = current_fields(history)
        old = stored.get(uid) or StoredRecord.unsaved({}, uid, project)
        new = StoredRecord(old.n, uid, old.project, merge.heads(history), fields)
        written[uid] = records.write(store, new, _difference(old.fields, fields))
    fts.index(store, written.values())
    repairs.repair_replayed(store, project, written.values())
    return written


def refresh(store: Connection, project: str, uids: Iterable[str]) -> None:
    """Derive these records and their conflicts from the journal again."""
    by_record = histories(store, uids)
    write_histories(store, project, by_record)
    text_conflicts.recompute(store, by_record)


def remerge_concurrent(store: Connection) -> None:
    """Refresh every record that has ever had concurrent changes, and so more than one head."""
    once_merged = Change.select(Change.record).where(Expression(Change.replaces, "GLOB", "* *"))
    is_merged = Expression(Record.heads, "GLOB", "* *") | Record.uid.in_(once_merged)
    by_project: dict[str, list[str]] = {}
    for project, uid in store.run(Record.select(Record.project, Record.uid).where(is_merged)):
        by_project.setdefault(project, []).append(uid)
    for project, uids in by_project.items():
        refresh(store, project, uids)


def rebuild(store: Connection) -> None:
    """Rebuild the record tables and the full-text index from the journal alone."""
    with store.transaction():
        for model in (Record, Link, Repair):
            store.run(model.delete())
        fts.clear(store)
        creations = (
            Change.select(Change.record, Operation.project)
            .join(Operation, on=Operation.uid == Change.operation)
            .where(Change.replaces == "")
            .order_by(Change.n)
        )
        projects: dict[str, str] = dict(store.run(creations))
        by_record = histories(store, projects)
        written = []
        for uid, project in projects.items():
            fields = current_fields(by_record[uid])
            record = StoredRecord(None, uid, project, merge.heads(by_record[uid]), fields)
            written.append(records.write(store, record, fields))
        fts.index(store, written)
        text_conflicts.recompute(store, by_record)
        for project in set(projects.values()):
            repairs.repair_replayed(store, project, [record for record in written if record.project == project])


def _difference(old: Fields, new: Fields) -> Fields:
    if not old:
        return new
    return {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}

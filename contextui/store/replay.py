"""TODO"""

import json
from collections.abc import Iterable, Mapping

from contextui.model.records import Fields, StoredRecord
from contextui.store import fts, merge, purge_rules, records, repairs, text_conflicts
from contextui.store.database import Store
from contextui.store.merge import Entry
from contextui.store.operations import LOCAL

# A change that was made to a shared record in this store alone counts until it is undone.
_HISTORIES = f"""
    SELECT record, operation, replaces, fields, at, format FROM change CROSS JOIN operation ON uid = operation
    WHERE record IN (SELECT value FROM json_each(?))
    AND (replaces != '{LOCAL}' OR NOT EXISTS (SELECT 1 FROM operation WHERE reverts = change.operation))
    ORDER BY record, iif(replaces = '', -change.clock, change.clock), operation"""


def histories(store: Store, uids: Iterable[str]) -> dict[str, list[Entry]]:
    """Each record's changes, oldest first. If two stores made it, as by one import, the earlier making prevails."""
    found: dict[str, list[Entry]] = {}
    for uid, operation, replaces, fields, at, format in store.run(_HISTORIES, [json.dumps(list(uids))]):
        found.setdefault(uid, []).append(Entry(operation, replaces, json.loads(fields), at, format))
    return found


def changed_by(store: Store, operation: str, limit: int = -1) -> list[str]:
    """The uids of the records that an operation changed."""
    return store.column("SELECT record FROM change WHERE operation = ? ORDER BY n LIMIT ?", [operation, limit])


def local_changes(store: Store, operation: str) -> dict[str, Fields]:
    """What a local operation did to shared records, by their uids."""
    rows = store.run("SELECT record, fields FROM change WHERE operation = ? AND replaces = ?", [operation, LOCAL])
    return {uid: json.loads(fields) for uid, fields in rows}


def current_fields(history: list[Entry]) -> Fields:
    """The fold of a whole history. A purge outlasts the changes that were made without knowing of it."""
    fields = merge.fold(history)
    if not any(purge_rules.is_purge(entry.replaces, entry.fields) for entry in history):
        return fields
    deleted_at = fields.get("deleted_at") or max(entry.fields.get("deleted_at") or 0 for entry in history)
    return {name: fields[name] for name in purge_rules.KEPT_FIELDS & fields.keys()} | {
        "gone": "purged",
        "deleted_at": deleted_at,
    }


def write_histories(store: Store, project: str, by_record: Mapping[str, list[Entry]]) -> dict[str, StoredRecord]:
    """Bring the tables up to date with these histories. Returns the records as they are before any mending.

    New records are added in the order given, which lists keep among those of the same time.
    """
    stored = {state.uid: state for state in records.where(store, "uid", *by_record)}
    after = {}
    for uid, history in by_record.items():
        if history[0].replaces:  # Its making has not arrived, or belongs to a project that is not here.
            continue
        fields = current_fields(history)
        old = stored.get(uid) or StoredRecord(None, uid, project, "", {})
        was = old.fields
        change = (
            {name: fields.get(name) for name in was | fields if was.get(name) != fields.get(name)} if was else fields
        )
        after[uid] = records.write(store, StoredRecord(old.n, uid, old.project, merge.heads(history), fields), change)
    fts.index(store, after.values())
    repairs.repair_replayed(store, project, after.values())
    return after


def refresh(store: Store, project: str, uids: Iterable[str]) -> None:
    """Work out these records and their conflicts again from the journal."""
    by_record = histories(store, uids)
    write_histories(store, project, by_record)
    text_conflicts.recompute(store, by_record)


def remerge_concurrent(store: Store) -> None:
    """After an upgrade, which may merge by other rules: work out each record that has had concurrent changes."""
    query = """
        SELECT project, uid FROM record
        WHERE heads GLOB '* *' OR uid IN (SELECT record FROM change WHERE replaces GLOB '* *')"""
    merged: dict[str, list[str]] = {}
    for project, uid in store.run(query):
        merged.setdefault(project, []).append(uid)
    for project, uids in merged.items():
        refresh(store, project, uids)


def rebuild(store: Store) -> None:
    """Make the record tables and the word index anew from the journal alone."""
    with store.transaction():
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
            fields = current_fields(by_record[uid])
            states.append(
                records.write(store, StoredRecord(None, uid, project, merge.heads(by_record[uid]), fields), fields)
            )
        fts.index(store, states)
        text_conflicts.recompute(store, by_record)
        for project in set(projects.values()):
            repairs.repair_replayed(store, project, [state for state in states if state.project == project])

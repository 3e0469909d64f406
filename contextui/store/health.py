"""Examining the store, and making anew what is derived from its journal."""

import json
from collections.abc import Iterator
from contextlib import suppress

from contextui.model.records import Fields, StoredRecord, merged
from contextui.model.vocabulary import RECORDS
from contextui.store import fts, merge, records, replay, sqlite, vectors
from contextui.store.database import Store
from contextui.store.files import connected, is_sound

_BATCH = 2000
_INDEXES = {"stems": "porter ascii", "spellings": "ascii"}

_RECOUNT_DEPENDENTS = (
    "UPDATE use SET dependents = (SELECT count(*) FROM record WHERE caused_by = note AND deleted_at IS NULL)"
)


def schema_version(store: Store) -> int:
    return int(store.value("PRAGMA user_version"))


def integrity_faults(store: Store) -> list[str]:
    """SQLite's own findings, less those about the word index, which can be made anew."""
    return [line for line in store.column("PRAGMA integrity_check(10)") if line != "ok" and "fts5" not in line.lower()]


def index_faults(store: Store) -> list[str]:
    """The index keeps no text, so it is compared with a new one, by how many records have each word."""
    faults = []
    store.run("BEGIN")  # One snapshot, whoever writes meanwhile. Rolling back drops the temporary tables.
    try:
        for name, tokenizer in _INDEXES.items():
            store.run(f"CREATE VIRTUAL TABLE temp.new_{name} USING fts5 (text, content = '', tokenize = '{tokenizer}')")
            store.run(f"CREATE VIRTUAL TABLE temp.new_{name}_terms USING fts5vocab (temp, new_{name}, row)")
            store.run(f"CREATE VIRTUAL TABLE temp.{name}_terms USING fts5vocab (main, {name}, row)")
        for batch in _batches(store):
            rows = [(state.n, " ".join(fts._document(state))) for state in batch]
            for name in _INDEXES:
                store.run_many(f"INSERT INTO new_{name} (rowid, text) VALUES (?, ?)", rows)
        for name in _INDEXES:
            wanted, held = (set(store.run(f"SELECT term, doc FROM {one}_terms")) for one in (f"new_{name}", name))
            if differing := {term for term, _ in wanted ^ held}:
                faults.append(f"words counted wrongly in {name}: {len(differing):,}")
    finally:
        store.run("ROLLBACK")
    return faults


def count_mismatched_records(store: Store) -> int:
    """How many records are missing from the tables, or are there otherwise than their changes and mends say."""
    count = 0
    store.run("BEGIN")
    try:
        mends: dict[str, Fields] = {}
        for uid, field, value in store.run("SELECT record, field, value FROM mend"):
            mends.setdefault(uid, {})[field] = json.loads(value)
        uids = store.column("SELECT record FROM change WHERE replaces = '' UNION SELECT uid FROM record")
        for start in range(0, len(uids), _BATCH):
            batch = uids[start : start + _BATCH]
            held = {
                state.uid: (state.heads, merged(state.fields, mends.get(state.uid, {})))
                for state in records.where(store, "uid", *batch)
            }
            wanted = {
                uid: (merge.heads(h), replay.current_fields(h)) for uid, h in replay.histories(store, batch).items()
            }
            count += sum(held.get(uid) != wanted.get(uid) for uid in batch)
    finally:
        store.run("ROLLBACK")
    return count


def rebuild(store: Store) -> int:
    """Returns the number of records. Dropping the index's tables mends damage inside them too."""
    with store.transaction():
        for name in _INDEXES:
            schema = store.value("SELECT sql FROM sqlite_schema WHERE name = ?", [name])
            store.run(f"DROP TABLE {name}")
            store.run(schema)
        store.run("DELETE FROM drift")
        store.run("DELETE FROM clash")
        replay.rebuild(store)
        store.run(_RECOUNT_DEPENDENTS)
        return sum(record in RECORDS for record in store.column("SELECT record FROM record"))


def discard_vectors(store: Store) -> None:
    """A sound file is emptied rather than deleted, so that those who have it open fill it again."""
    for path in vectors.folder(store).glob("*.db"):
        if is_sound(path, store.timeout):
            with suppress(sqlite.Error), connected(path, store.timeout) as file:
                file.execute_simple("BEGIN IMMEDIATE; DELETE FROM vector; DELETE FROM queue; DELETE FROM state; COMMIT")
                continue
        vectors.remove(path)


def _batches(store: Store) -> Iterator[list[StoredRecord]]:
    numbers = [n for n, record in store.run("SELECT n, record FROM record ORDER BY n") if record in RECORDS]
    for start in range(0, len(numbers), _BATCH):
        yield records.where(store, "n", *numbers[start : start + _BATCH])

"""Examining the store, and mending its word index."""

from collections.abc import Iterator

from contextui.store import records, words
from contextui.store.database import Store
from contextui.store.records import State
from contextui.vocabulary import RECORDS

_BATCH = 2000
_INDEXES = {"stems": "porter ascii", "spellings": "ascii"}


def format_of(store: Store) -> int:
    return int(store.value("PRAGMA user_version"))


def damage(store: Store) -> list[str]:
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
            rows = [(state.n, " ".join(words._document(state))) for state in batch]
            for name in _INDEXES:
                store.run_many(f"INSERT INTO new_{name} (rowid, text) VALUES (?, ?)", rows)
        for name in _INDEXES:
            wanted, held = (set(store.run(f"SELECT term, doc FROM {one}_terms")) for one in (f"new_{name}", name))
            if differing := {term for term, _ in wanted ^ held}:
                faults.append(f"words counted wrongly in {name}: {len(differing):,}")
    finally:
        store.run("ROLLBACK")
    return faults


def reindex(store: Store) -> None:
    """Dropping the tables mends damage inside them too."""
    with store.writing():
        for name in _INDEXES:
            schema = store.value("SELECT sql FROM sqlite_schema WHERE name = ?", [name])
            store.run(f"DROP TABLE {name}")
            store.run(schema)
        for batch in _batches(store):
            words.index(store, batch)


def _batches(store: Store) -> Iterator[list[State]]:
    numbers = [n for n, record in store.run("SELECT n, record FROM record ORDER BY n") if record in RECORDS]
    for start in range(0, len(numbers), _BATCH):
        yield records.where(store, "n", *numbers[start : start + _BATCH])

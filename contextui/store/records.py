"""Reading and writing whole records in the `record` and `link` tables, and choosing their ids.

A field is a column of `record`, a member of its JSON column `extra` or, if it is named `kind:target`, a row of `link`.
Every command runs these queries, so they are SQL text.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count

from contextui import markdown
from contextui.model.records import Fields, StoredRecord
from contextui.store.models import Record
from contextui.store.sqlite import Connection, Row
from contextui.text import fold

HANDLE_LENGTH = 6
_LETTERS = "abcdefghjkmnpqrstvwxyz"
_DIGITS = "23456789"


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


_DEAD_END_LENGTH = 300
_BOOKKEEPING = ("n", "uid", "project", "heads", "name", "digest", "dead_end", "extra")
COLUMNS = tuple(name for name in Record._meta.sorted_field_names if name not in _BOOKKEEPING)
"""The fields that have a column of their own."""
_COLUMN_SET = frozenset(COLUMNS)
_SELECT = f"SELECT n, uid, project, heads, extra, {_quoted(COLUMNS)} FROM record"
# Two ranges rather than `!=`, which would read through the thousands of links that it leaves out.
_LINKS = " UNION ALL ".join(
    f"SELECT source, kind, target, value FROM link WHERE source IN (SELECT value FROM json_each(?1)) AND kind {side} ?2"
    for side in "<>"
)

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, allow_nan=False).encode


def digest(body: str) -> str:
    """Return a hash of a note's body that ignores case and spacing, for finding duplicates."""
    return hashlib.blake2b(fold(body).encode(), digest_size=12).hexdigest()


def get(store: Connection, uid: str) -> StoredRecord | None:
    records = _from_rows(store, store.run(f"{_SELECT} WHERE uid = ?", [uid]))
    return records[0] if records else None


def where(store: Connection, column: str, *values: object, without: str = "") -> list[StoredRecord]:
    """Return the records, in any project, that have one of `values` in an indexed column.

    Links of the kind `without` are not loaded, which saves time on checkpoints that hold many notes.
    """
    if len(values) == 1:
        rows = store.run(f'{_SELECT} WHERE "{column}" = ?', values)
    else:
        rows = store.run(f'{_SELECT} WHERE "{column}" IN (SELECT value FROM json_each(?))', [json.dumps(values)])
    return _from_rows(store, rows, without)


def uids_with(store: Connection, column: str, values: Sequence[str]) -> list[str]:
    """Like `where`, but return only the uids."""
    query = f'SELECT uid FROM record WHERE "{column}" IN (SELECT value FROM json_each(?))'
    return store.column(query, [json.dumps(values)])


def approximate_count(store: Connection) -> int:
    """Return roughly how many records the store has, in all projects, without reading them."""
    return store.value("SELECT max(n) FROM record") or 0


def linking_to(store: Connection, kind: str, target: str) -> list[StoredRecord]:
    """Return the records that have a link of this kind to the target."""
    sources = store.column("SELECT source FROM link WHERE kind = ? AND target = ?", [kind, target])
    return where(store, "uid", *sources) if sources else []


def write(store: Connection, record: StoredRecord, change: Fields) -> StoredRecord:
    """Write a record to the tables, but not to the journal. `change` has the fields that differ from the stored row."""
    row = _columns(record, change)
    if record.n is None:
        row |= {"uid": record.uid, "project": record.project}
        store.run(_insert(*row), list(row.values()))
        record = record._replace(n=store.value("SELECT last_insert_rowid()"))
    else:
        store.run(_update(*row), [*row.values(), record.n])
    if links := [(*name.split(":", 1), value) for name, value in change.items() if ":" in name]:
        if removed := [(record.uid, kind, target) for kind, target, value in links if value is None]:
            store.run_many("DELETE FROM link WHERE source = ? AND kind = ? AND target = ?", removed)
        store.run_many(
            "REPLACE INTO link VALUES (?, ?, ?, ?)",
            ((record.uid, kind, target, encode(value)) for kind, target, value in links if value is not None),
        )
    return record


def find_dead_ends(store: Connection) -> None:
    """Fill in the `dead_end` column of the notes in which an earlier version found none."""
    rows = store.run("SELECT n, body FROM record WHERE record = 'note' AND dead_end IS NULL AND body IS NOT NULL")
    found = [(text, n) for n, body in rows if (text := _dead_end({"body": body}))]
    store.run_many("UPDATE record SET dead_end = ? WHERE n = ?", found)


def _columns(record: StoredRecord, change: Fields) -> Fields:
    """Return only the columns that the change affects, so that SQLite leaves the indexes of the others alone."""
    fields = record.fields
    row = {name: value for name, value in change.items() if name in _COLUMN_SET}
    if any(name not in _COLUMN_SET and ":" not in name for name in change):
        extra = {name: value for name, value in fields.items() if name not in _COLUMN_SET and ":" not in name}
        row["extra"] = encode(extra) if extra else None
    return row | _derived_columns(record, change) | {"heads": record.heads}


def _derived_columns(record: StoredRecord, change: Fields) -> Fields:
    """Return the columns that are computed from the changed fields."""
    row: Fields = {}
    if "key" in change or "title" in change:
        row["name"] = fold(record.fields.get("key") or record.title or "") or None
    if "body" in change and record.record == "note":
        row["digest"] = change["body"] and digest(change["body"])
    if ("body" in change or "what_failed" in change) and record.record == "note":
        row["dead_end"] = _dead_end(record.fields)
    return row


def _dead_end(note: Fields) -> str | None:
    return markdown.dead_end(note)[:_DEAD_END_LENGTH] or None


@lru_cache
def _insert(*columns: str) -> str:
    return f"INSERT INTO record ({_quoted(columns)}) VALUES ({', '.join('?' * len(columns))})"


@lru_cache
def _update(*columns: str) -> str:
    return f"UPDATE record SET ({_quoted(columns)}) = ({', '.join('?' * len(columns))}) WHERE n = ?"


def _from_rows(store: Connection, rows: Sequence[Row], without: str = "") -> list[StoredRecord]:
    records = {}
    for n, uid, project, heads, extra, *values in rows:
        fields = {name: value for name, value in zip(COLUMNS, values, strict=True) if value is not None}
        records[uid] = StoredRecord(n, uid, project, heads, fields | json.loads(extra) if extra else fields)
    if records:
        links = store.run(_LINKS, [json.dumps(list(records)), without])
        for source, kind, target, value in links:
            records[source].fields[f"{kind}:{target}"] = json.loads(value)
    return list(records.values())


# Derived uids, and handles: the short ids that people type


def derived_uid(*source: str) -> str:
    """Return a uid that depends only on `source`, so that importing the same thing anywhere gives the same record."""
    return hashlib.blake2b("\0".join(source).encode(), digest_size=16).hexdigest()


def new_handle(store: Connection, uid: str, *, prefix: str = "", length: int = HANDLE_LENGTH) -> str:
    """Return an unused handle, the short id that users see, for a new record."""
    return next(
        handle
        for code in _handle_candidates(uid, length)
        if not store.run("SELECT 1 FROM record WHERE handle = ?", [handle := prefix + code])
    )


def is_handle_taken(store: Connection, project: str, handle: str) -> bool:
    """Return whether a record in the project has this handle."""
    return project in store.column("SELECT project FROM record WHERE handle = ?", [handle])


def _handle_candidates(uid: str, length: int) -> Iterator[str]:
    """Yield possible handles, gradually longer. Each starts with a letter and a digit, so it is no word or number."""
    for attempt in count():
        bits = int(derived_uid(uid, str(attempt)), 16)
        code = ""
        for alphabet in (_LETTERS, _DIGITS, *[_LETTERS + _DIGITS] * (length - 2 + attempt // 8)):
            bits, digit = divmod(bits, len(alphabet))
            code += alphabet[digit]
        yield code

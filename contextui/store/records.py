"""Records as maps of fields, and how those maps are kept in the `record` and `link` tables."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache

from contextui import markdown
from contextui.model.records import Fields, StoredRecord
from contextui.store.database import Row, Store
from contextui.store.models import Record
from contextui.text import fold


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


_DEAD_END_LENGTH = 300
_BOOKKEEPING = ("n", "uid", "project", "heads", "name", "digest", "dead_end", "extra")
COLUMNS = tuple(name for name in Record._meta.sorted_field_names if name not in _BOOKKEEPING)
_COLUMN_SET = frozenset(COLUMNS)
_SELECT = f"SELECT n, uid, project, heads, extra, {_quoted(COLUMNS)} FROM record"
# Two ranges rather than `!=`, which would read through the thousands of links that it leaves out.
_LINKS = " UNION ALL ".join(
    f"SELECT source, kind, target, value FROM link WHERE source IN (SELECT value FROM json_each(?1)) AND kind {side} ?2"
    for side in "<>"
)

encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, allow_nan=False).encode


def digest(body: str) -> str:
    return hashlib.blake2b(fold(body).encode(), digest_size=12).hexdigest()


def get(store: Store, uid: str) -> StoredRecord | None:
    states = _states(store, store.run(f"{_SELECT} WHERE uid = ?", [uid]))
    return states[0] if states else None


def where(store: Store, column: str, *values: object, without: str = "") -> list[StoredRecord]:
    """The records, of any project, with one of `values` in an indexed column, less links of kind `without`."""
    if len(values) == 1:
        rows = store.run(f'{_SELECT} WHERE "{column}" = ?', values)
    else:
        rows = store.run(f'{_SELECT} WHERE "{column}" IN (SELECT value FROM json_each(?))', [json.dumps(values)])
    return _states(store, rows, without)


def uids_with(store: Store, column: str, values: Sequence[str]) -> list[str]:
    query = f'SELECT uid FROM record WHERE "{column}" IN (SELECT value FROM json_each(?))'
    return store.column(query, [json.dumps(values)])


def linking_to(store: Store, kind: str, target: str) -> list[StoredRecord]:
    sources = store.column("SELECT source FROM link WHERE kind = ? AND target = ?", [kind, target])
    return where(store, "uid", *sources) if sources else []


def write(store: Store, state: StoredRecord, change: Fields) -> StoredRecord:
    """Store `state`, which differs from what is stored by `change`."""
    row = _columns(state, change)
    if state.n is None:
        row |= {"uid": state.uid, "project": state.project}
        store.run(_insert(*row), list(row.values()))
        state = state._replace(n=store.value("SELECT last_insert_rowid()"))
    else:
        store.run(_update(*row), [*row.values(), state.n])
    if links := [(*name.split(":", 1), value) for name, value in change.items() if ":" in name]:
        if removed := [(state.uid, kind, target) for kind, target, value in links if value is None]:
            store.run_many("DELETE FROM link WHERE source = ? AND kind = ? AND target = ?", removed)
        store.run_many(
            "REPLACE INTO link VALUES (?, ?, ?, ?)",
            ((state.uid, kind, target, encode(value)) for kind, target, value in links if value is not None),
        )
    return state


def _columns(state: StoredRecord, change: Fields) -> Fields:
    """Only those that the change touches, so that SQLite leaves the indexes of the others alone."""
    fields = state.fields
    row = {name: value for name, value in change.items() if name in _COLUMN_SET}
    if any(name not in _COLUMN_SET and ":" not in name for name in change):
        extra = {name: value for name, value in fields.items() if name not in _COLUMN_SET and ":" not in name}
        row["extra"] = encode(extra) if extra else None
    if "key" in change or "title" in change:
        row["name"] = fold(fields.get("key") or fields.get("title") or "") or None
    if "body" in change and state.record == "note":
        row["digest"] = change["body"] and digest(change["body"])
    if ("body" in change or "what_failed" in change) and state.record == "note":
        row["dead_end"] = markdown.dead_end(fields)[:_DEAD_END_LENGTH] or None
    row["heads"] = state.heads
    return row


@lru_cache
def _insert(*columns: str) -> str:
    return f"INSERT INTO record ({_quoted(columns)}) VALUES ({', '.join('?' * len(columns))})"


@lru_cache
def _update(*columns: str) -> str:
    return f"UPDATE record SET ({_quoted(columns)}) = ({', '.join('?' * len(columns))}) WHERE n = ?"


def _states(store: Store, rows: Sequence[Row], without: str = "") -> list[StoredRecord]:
    states = {}
    for n, uid, project, heads, extra, *values in rows:
        fields = {name: value for name, value in zip(COLUMNS, values, strict=True) if value is not None}
        states[uid] = StoredRecord(n, uid, project, heads, fields | json.loads(extra) if extra else fields)
    if states:
        links = store.run(_LINKS, [json.dumps(list(states)), without])
        for source, kind, target, value in links:
            states[source].fields[f"{kind}:{target}"] = json.loads(value)
    return list(states.values())

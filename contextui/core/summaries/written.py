"""What a model wrote about notes. It is kept beside the journal, and counts only for the text that it was made from."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from contextui.core import secrets
from contextui.settings import Settings
from contextui.store import records
from contextui.store.database import Store

_READ = 6_000
"""Characters of the body. With the other fields, they fit the 4,096 tokens that local servers allow by default."""
_LABELLED = {"rationale": "Rationale", "what_worked": "Worked", "what_failed": "Failed"}
_LIVE_NOTES = (
    "SELECT uid FROM record LEFT JOIN summary ON note = uid AND model = ?1 "
    "WHERE record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL"
)

Written = tuple[str, list[str]]
"""A summary and tags."""


def model_of(settings: Settings) -> str | None:
    """None unless an endpoint is set. A server with a single model needs no name for it."""
    return (settings["summaries.model"].strip() or "default") if settings["summaries.url"].strip() else None


def text_of(note: Mapping[str, Any]) -> str:
    """What is summarised. Secrets that were kept on purpose still become no tag, and go to no endpoint."""
    parts = [_start(note.get("body") or "", _READ)]
    parts += [f"{label}: {_start(note[name], _READ // 6)}" for name, label in _LABELLED.items() if note.get(name)]
    return "\n\n".join(parts)


def current(store: Store, model: str, texts: Mapping[str, str]) -> dict[str, Written]:
    """For those of the notes, given by uid with their text, that the model has summarised as they are."""
    rows = store.run(
        "SELECT note, basis, text, tags FROM summary "
        "WHERE note IN (SELECT value FROM json_each(?)) AND model = ? AND text IS NOT NULL",
        [json.dumps(list(texts)), model],
    )
    return {uid: (text, json.loads(tags)) for uid, basis, text, tags in rows if basis == _basis(texts[uid])}


def last_change(store: Store) -> int:
    return store.value("SELECT max(n) FROM change") or 0


def changed(store: Store, model: str, since: int = 0) -> list[str]:
    """Current notes that the model has not seen as they are, oldest first; only those touched after a change."""
    recent = " AND uid IN (SELECT record FROM change WHERE n > ?2)" if since else ""
    query = f"{_LIVE_NOTES} AND version IS NOT heads{recent} ORDER BY touched_at"
    return store.column(query, [model, since] if since else [model])


def failed(store: Store, model: str) -> list[str]:
    """Current notes of which the model made nothing usable."""
    return store.column(f"{_LIVE_NOTES} AND version = heads AND text IS NULL ORDER BY random()", [model])


def to_ask(store: Store, model: str, uid: str, *, retry: bool) -> str | None:
    """The note's text, unless it is gone or the model has had it. Tagging or pinning a note asks nothing again."""
    note = records.get(store, uid)
    if note is None or not note.live:
        return None
    text = text_of(note.fields)
    same = "note = ? AND model = ? AND basis = ?", [uid, model, _basis(text)]
    rows = store.run(f"SELECT version, text FROM summary WHERE {same[0]}", same[1])
    if not rows or (retry and rows[0][1] is None):
        return text
    if rows[0][0] != note.heads:
        with store.transaction(durable=False):
            store.run(f"UPDATE summary SET version = ? WHERE {same[0]}", [note.heads, *same[1]])
    return None


def keep(store: Store, model: str, uid: str, text: str, reply: Written | None) -> bool:
    """None records a failure. Nothing is kept if the note was edited, deleted or purged while the model wrote."""
    with store.transaction(durable=False):
        note = records.get(store, uid)
        if note is None or not note.live or text_of(note.fields) != text:
            return False
        summary, tags = reply or (None, [])
        row = [uid, model, note.heads, _basis(text), summary, json.dumps(tags, ensure_ascii=False)]
        store.run("REPLACE INTO summary VALUES (?, ?, ?, ?, ?, ?)", row)
    return True


def _start(text: str, length: int) -> str:
    """Masked before it is cut, since half a secret has no known shape."""
    return secrets.mask(text[: length + 4_000])[0][:length].strip()


def _basis(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()

"""Queries for note summaries and suggested tags.

The queries that `show` runs are SQL text, for speed or because they are recursive or read the word index.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from peewee import JOIN, Select, fn

from contextui.store.database import Store
from contextui.store.models import Change, Record, Summary, each, literal

# This skips from one tag to the next in the index, so it costs one look-up for each tag and not for each tagged record.
_PROJECT_TAGS = """
    WITH RECURSIVE tag (name) AS (
        SELECT min(target) FROM link WHERE kind = 'tag'
        UNION ALL
        SELECT (SELECT min(target) FROM link WHERE kind = 'tag' AND target > name) FROM tag WHERE name NOT NULL
    )
    SELECT (
        SELECT value ->> '$' FROM link CROSS JOIN record ON uid = source
        WHERE link.kind = 'tag' AND target = tag.name AND project = ? AND deleted_at IS NULL
    ) FROM tag"""


class SavedSummary(NamedTuple):
    """A row of the `summary` table. `models.Summary` explains the columns."""

    note: str
    model: str
    version: str
    basis: str
    text: str | None
    tags: list[str]


def project_tags(store: Store, project: str) -> list[str]:
    """Return the tags on a project's undeleted records, as they are spelled there."""
    return [tag for tag in store.column(_PROJECT_TAGS, [project]) if tag]


def count_records_with_word(store: Store, word: str) -> int:
    """Return how many records have a word, according to the word index."""
    return store.value("SELECT doc FROM vocabulary WHERE term = ?", [word]) or 0


def load(store: Store, model: str, notes: Iterable[str]) -> list[SavedSummary]:
    """Return the saved summaries that this language model wrote for these notes."""
    columns = (getattr(Summary, name) for name in SavedSummary._fields)
    rows = store.run(Summary.select(*columns).where(Summary.note.in_(each(notes)), Summary.model == model))
    return [SavedSummary._make((*row, json.loads(tags))) for *row, tags in rows]


def save(store: Store, summary: SavedSummary) -> None:
    store.run(Summary.replace(summary._asdict() | {"tags": json.dumps(summary.tags, ensure_ascii=False)}))


def mark_current(store: Store, summary: SavedSummary, version: str) -> None:
    """Record that a summary also holds for a later version of its note."""
    is_same = (Summary.note == summary.note) & (Summary.model == summary.model) & (Summary.basis == summary.basis)
    store.run(Summary.update(version=version).where(is_same))


def last_change(store: Store) -> int:
    """Return the number of the newest change in the journal, to pass to `outdated_notes` later."""
    return store.value(Change.select(fn.max(Change.n))) or 0


def outdated_notes(store: Store, model: str, since: int = 0) -> list[str]:
    """Return the uids of the notes whose present version this language model has not summarised, oldest first.

    With `since`, only notes that were changed after the change of that number are considered.
    """
    query = _notes_with_summaries(model).where(Summary.version.is_null() | (Summary.version != Record.heads))
    if since:
        query = query.where(Record.uid.in_(Change.select(Change.record).where(Change.n > since)))
    return store.column(query.order_by(Record.touched_at))


def failed_notes(store: Store, model: str) -> list[str]:
    """Return the uids of the notes for which the language model's last reply was unusable, in random order."""
    query = _notes_with_summaries(model).where(Summary.version == Record.heads, Summary.text.is_null())
    return store.column(query.order_by(fn.random()))


def _notes_with_summaries(model: str) -> Select:
    return (
        Record.select(Record.uid)
        .join(Summary, JOIN.LEFT_OUTER, on=(Summary.note == Record.uid) & (Summary.model == model))
        .where(Record.record == literal("note"), Record.deleted_at.is_null(), Record.superseded_by.is_null())
    )

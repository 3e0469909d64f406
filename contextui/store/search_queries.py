"""Queries for search, and for the hints that compare a new note with the others.

Those that read the word index or name an index are SQL text, which Peewee cannot express.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from peewee import SQL, NodeList, Select, Table

from contextui.model.vocabulary import RECORDS
from contextui.store import fts
from contextui.store.conditions import Sql, View, all_of, any_of, contains, is_current_note
from contextui.store.database import Store
from contextui.store.models import Record, each

if TYPE_CHECKING:
    from contextui.store.filter_queries import Filter

_DEAD_ENDS = "SELECT uid, handle, dead_end FROM record"


class Scope:
    """The records that a search may return: those that pass its filters, phrases and negations."""

    def __init__(self, wanted: "Filter", *, all_projects: bool) -> None:
        self._store, self._project = wanted.view.store, wanted.view.project
        self.all_projects = all_projects
        required = [term for term in wanted.query.terms if term.field or term.negated or term.is_phrase]
        self.is_filtered = bool(required)
        parts = [
            Record.record.in_(RECORDS),
            wanted.undeleted(),
            wanted.unexpired(),
            wanted.visible(with_abandoned=True),
        ]
        if not all_projects:
            parts.append(Record.project == self._project)
        self._condition = all_of([*parts, *map(wanted.holds, required)])

    def projects(self) -> list[str]:
        """Return the uids of the projects that are searched."""
        return project_uids(self._store) if self.all_projects else [self._project]

    def uids(self) -> list[str]:
        return self._store.column(Record.select(Record.uid).where(self._condition))

    def newest_first(self) -> list[str]:
        return self._store.column(Record.select(Record.uid).where(self._condition).order_by(Record.touched_at.desc()))

    def among(self, uids: Collection[str]) -> list[str]:
        """Return those of the records that are in the scope."""
        return _meeting(self._store, uids, self._condition)

    def word_scores(self, phrases: Iterable[Sequence[str]], title_weight: float) -> dict[str, float]:
        """Return the BM25 score, by uid, of each record that has any of the phrases."""
        stems = Table("stems").alias("stems")
        matching = SQL("stems MATCH ?", [" OR ".join(map(fts.phrase, phrases))])
        columns = [Record.uid.alias("uid"), SQL("round(-1e9 * bm25(stems, ?, 1.0)) AS score", [title_weight])]
        source = NodeList([stems, SQL("CROSS JOIN"), Record, SQL("INDEXED BY record_sifting")])
        ranked = Select([source], columns).where(matching, Record.n == stems.c.rowid, self._condition)
        # The result is one row, because fetching each row would hand the GIL to the model's thread and back.
        as_json = Select([ranked.limit(-1)], [SQL("json_group_object(uid, CAST(score AS INTEGER))")])
        return {uid: score / 1e9 for uid, score in json.loads(self._store.value(as_json)).items()}

    def exact_matches(self, uids: Collection[str], texts: Mapping[str, Collection[str] | None]) -> set[str]:
        """Return the records that have one of these uids, or that contain one of the texts literally.

        Each text maps to the uids of the records in which to look for it, or to None for all of them.
        """
        parts = [
            contains(text) if among is None else Record.uid.in_(each(among)) & contains(text)
            for text, among in texts.items()
        ]
        if uids:
            parts.append(Record.uid.in_(each(uids)))
        if not parts:
            return set()
        return set(self._store.column(Record.select(Record.uid).where(any_of(parts), self._condition)))


class SupersededNote(NamedTuple):
    uid: str
    handle: str
    successor: str


class DeadEnd(NamedTuple):
    """What a note says was tried and failed."""

    uid: str
    handle: str
    text: str


def project_uids(store: Store) -> list[str]:
    return store.column("SELECT uid FROM record WHERE record = 'project'")


def superseded_notes(store: Store) -> list[SupersededNote]:
    """Return the undeleted, superseded notes of every project."""
    rows = store.run(
        "SELECT uid, handle, superseded_by FROM record INDEXED BY record_superseded_by "
        "WHERE superseded_by IS NOT NULL AND deleted_at IS NULL"
    )
    return list(map(SupersededNote._make, rows))


def current_notes(view: View, hidden: Collection[int], uids: Collection[str]) -> list[str]:
    """Return those of the records that are current notes of the project."""
    return _meeting(view.store, uids, is_current_note(view, hidden))


def best_rows_with_any(store: Store, words: Iterable[str], limit: int) -> list[int]:
    """Return the row numbers of the records that best match any of the words."""
    query = "SELECT rowid FROM stems WHERE stems MATCH ? ORDER BY rank LIMIT ?"
    return store.column(query, [" OR ".join(fts.phrase([word]) for word in words), limit])


def newest_rows_with_all(store: Store, words: Iterable[str], limit: int) -> list[int]:
    """Return the row numbers of the newest records that have all of the words."""
    query = "SELECT rowid FROM stems WHERE stems MATCH ? ORDER BY rowid DESC LIMIT ?"
    return store.column(query, [" AND ".join(fts.phrase([word]) for word in words), limit])


def newest_dead_ends(store: Store, project: str, limit: int) -> list[DeadEnd]:
    rows = store.run(
        f"{_DEAD_ENDS} INDEXED BY record_dead_ends WHERE project = ? AND dead_end IS NOT NULL AND deleted_at IS NULL "
        "ORDER BY touched_at DESC LIMIT ?",
        [project, limit],
    )
    return list(map(DeadEnd._make, rows))


def dead_ends_among(store: Store, uids: Iterable[str]) -> list[DeadEnd]:
    """Return the dead ends of those of the records that have one, in the order given."""
    query = f"{_DEAD_ENDS} WHERE uid = ? AND dead_end IS NOT NULL"
    return [DeadEnd._make(row) for uid in uids for row in store.run(query, [uid])]


def _meeting(store: Store, uids: Collection[str], condition: Sql) -> list[str]:
    """Return those of the records that meet a condition."""
    # In the WHERE clause, the condition could lead SQLite to scan an index instead of looking up each uid.
    query = Record.select(Record.uid, condition).where(Record.uid.in_(each(uids)))
    return [uid for uid, meets in store.run(query) if meets]

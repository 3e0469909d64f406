"""Queries that find related records: for search, chains of causes and `why`.

Most are SQL text, because they read the word index, fix the join order or run once for each step of a walk.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from contextui.model.vocabulary import RECORDS
from contextui.store import fts
from contextui.store.conditions import all_of, any_of, contains, select_uids
from contextui.store.database import Store
from contextui.store.models import Record, each
from contextui.store.sqlite import compile_query

if TYPE_CHECKING:
    from contextui.store.filter_queries import Filter

_EACH = "(SELECT value FROM json_each(?))"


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
        # Every search uses it twice, and compiling takes longer than running. Peewee calls the table `t1`.
        query, self._parameters = compile_query(Record.select(Record.n).where(self._condition))
        self._sql = query.partition(" WHERE ")[2]

    def projects(self) -> list[str]:
        """Return the uids of the projects that are searched."""
        return project_uids(self._store) if self.all_projects else [self._project]

    def uids(self) -> list[str]:
        return self._store.column(Record.select(Record.uid).where(self._condition))

    def is_empty(self) -> bool:
        return not self._store.exists(Record.select(Record.n).where(self._condition))

    def newest_first(self) -> list[str]:
        return self._store.column(Record.select(Record.uid).where(self._condition).order_by(Record.touched_at.desc()))

    def among(self, uids: Collection[str]) -> list[str]:
        """Return the uids of the given records that the search may return."""
        # In the WHERE clause, the condition could lead SQLite to scan an index instead of looking up each uid.
        query = f"SELECT uid, {self._sql} FROM record AS t1 WHERE uid IN {_EACH}"
        return [uid for uid, meets in self._store.run(query, [*self._parameters, json.dumps(list(uids))]) if meets]

    def word_scores(self, phrases: Iterable[Sequence[str]], title_weight: float) -> dict[str, float]:
        """Return the BM25 score, by uid, of each record that has any of the phrases."""
        # The result is one row, because fetching each row would hand the GIL to the model's thread and back.
        query = f"""
            SELECT json_group_object(uid, CAST(score AS INTEGER)) FROM (
                SELECT uid, round(-1e9 * bm25(stems, ?, 1.0)) AS score
                FROM stems CROSS JOIN record AS t1 INDEXED BY record_sifting
                WHERE stems MATCH ? AND t1.n = stems.rowid AND {self._sql} LIMIT -1
            )"""
        scores = self._store.value(query, [title_weight, " OR ".join(map(fts.phrase, phrases)), *self._parameters])
        return {uid: score / 1e9 for uid, score in json.loads(scores).items()}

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


def project_uids(store: Store) -> list[str]:
    return store.column("SELECT uid FROM record WHERE record = 'project'")


def superseded_notes(store: Store) -> list[SupersededNote]:
    """Return the undeleted, superseded notes of every project."""
    rows = store.run(
        "SELECT uid, handle, superseded_by FROM record INDEXED BY record_superseded_by "
        "WHERE superseded_by IS NOT NULL AND deleted_at IS NULL"
    )
    return list(map(SupersededNote._make, rows))


# What led to a note, and the records behind a piece of code


class Effect(NamedTuple):
    """A note that names another as its cause."""

    uid: str
    cause: str
    is_live: bool


class Save(NamedTuple):
    """Where in git's history a note or thread was last saved, and when."""

    uid: str
    branch: str | None
    commit: str | None
    saved_at: int


def effects(store: Store, causes: Collection[str], limit: int) -> list[Effect]:
    """Return the notes of any project, deleted ones included, that name one of these as their cause."""
    query = f"SELECT uid, caused_by, deleted_at IS NULL FROM record WHERE caused_by IN {_EACH} LIMIT ?"
    return list(map(Effect._make, store.run(query, [json.dumps(list(causes)), limit])))


def predecessors(store: Store, note: str, limit: int) -> list[str]:
    """Return the undeleted notes that a note supersedes."""
    return store.column("SELECT uid FROM record WHERE superseded_by = ? AND deleted_at IS NULL LIMIT ?", [note, limit])


def successors(store: Store, note: str) -> list[str]:
    """Return the undeleted note that supersedes a note, as a list of one or none."""
    return store.column(
        "SELECT new.uid FROM record AS old JOIN record AS new ON new.uid = old.superseded_by "
        "WHERE old.uid = ? AND new.deleted_at IS NULL",
        [note],
    )


def listed_notes_among(wanted: "Filter", uids: Collection[str]) -> list[str]:
    """Return the uids of the given notes that match a filter."""
    return select_uids(wanted.view.store, wanted.matching("note") & Record.uid.in_(each(uids)))


def citations_of(store: Store, notes: Collection[str]) -> list[tuple[str, str]]:
    """Return the note and the target of each citation that these notes make."""
    query = f"SELECT source, target FROM link WHERE source IN {_EACH} AND +kind = 'cites'"
    return [(note, target) for note, target in store.run(query, [json.dumps(list(notes))])]


def cited_targets(store: Store, project: str) -> list[str]:
    """Return the target of each citation in a project's undeleted notes."""
    return store.column(
        "SELECT target FROM link CROSS JOIN record ON uid = source "
        "WHERE link.kind = 'cites' AND project = ? AND deleted_at IS NULL",
        [project],
    )


def thread_titles_containing(store: Store, project: str, text: str) -> dict[str, str]:
    """Return the titles of a project's threads that contain a text, by uid."""
    query = "SELECT uid, title FROM record WHERE project = ? AND record = 'thread' AND instr(title, ?)"
    return dict(store.run(query, [project, text]))


def saves_in_git(store: Store, project: str) -> list[Save]:
    """Return the undeleted notes and threads that were saved in a git repository, except traces and scratch notes."""
    rows = store.run(
        "SELECT uid, branch, \"commit\", touched_at FROM record WHERE project = ? AND record IN ('note', 'thread') "
        "AND deleted_at IS NULL AND kind NOT IN ('trace', 'scratch') AND coalesce(branch, \"commit\") IS NOT NULL",
        [project],
    )
    return list(map(Save._make, rows))

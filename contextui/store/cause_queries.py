"""Queries for what led to a note, and for the records behind a piece of code.

Most are SQL text, because they fix the join order, read the word index, or run once for each step of a walk.
"""

import json
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from contextui.model.records import StoredNote
from contextui.store import fts
from contextui.store.conditions import select_uids
from contextui.store.database import Store
from contextui.store.models import Record, each

if TYPE_CHECKING:
    from contextui.store.filter_queries import Filter

_EACH = "(SELECT value FROM json_each(?))"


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


def notes_among(store: Store, uids: list[str]) -> list[str]:
    return store.column(f"SELECT uid FROM record WHERE uid IN {_EACH} AND +record = 'note'", [json.dumps(uids)])


def listed_notes_among(wanted: "Filter", uids: Collection[str]) -> list[str]:
    """Return those of the notes that a list with this filter shows."""
    return select_uids(wanted.view.store, wanted.matching("note") & Record.uid.in_(each(uids)))


def notes_with_any_word(store: Store, words: Iterable[str], projects: list[str], limit: int) -> list[str]:
    """Return the undeleted notes of these projects that best match any of the words."""
    return store.column(
        "SELECT uid FROM stems CROSS JOIN record ON n = stems.rowid WHERE stems MATCH ? AND record = 'note' "
        f"AND deleted_at IS NULL AND project IN {_EACH} ORDER BY rank LIMIT ?",
        [" OR ".join(fts.phrase([word]) for word in words), json.dumps(projects), limit],
    )


def notes_citing(store: Store, path: str, near: StoredNote, limit: int) -> list[str]:
    """Return the notes that cite a file, in the project of `near` and closest to it in time first."""
    # In ASCII ";" follows ":", so this range covers the path alone and the path with line numbers.
    return store.column(
        "SELECT uid FROM link CROSS JOIN record ON uid = source WHERE link.kind = 'cites' "
        "AND target >= ?1 AND target < ?1 || ';' AND project = ?2 ORDER BY abs(created_at - ?3) LIMIT ?4",
        [path, near.project, near.created_at, limit],
    )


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

"""Queries for citations, the cached verdicts on them, and the copies of cited files.

The check of citations runs whenever notes are loaded and a bulk save stores many copies, so those are SQL text.
"""

import json
from collections.abc import Collection, Iterable, Mapping

from peewee import JOIN, Select

from contextui.model.citations import Verdict
from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.store.models import Link, Local, Record

_VERDICTS = """
    SELECT source, target, record.branch, record.superseded_by IS NULL, drift.path, first, last, change, watched, stamp,
        CASE WHEN drift.basis IS NOT link.value THEN link.value END
    FROM link CROSS JOIN record ON record.uid = source
    LEFT JOIN drift ON drift.note = source AND drift.citation = target AND drift.worktree = ?1
    WHERE {which} link.kind = 'cites' AND link.value != 'true' AND record.project = ?2 AND record.deleted_at IS NULL"""
_SAVE_VERDICT = """
    REPLACE INTO drift SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10
    FROM link WHERE source = ?1 AND kind = 'cites' AND target = ?2 AND value = ?4"""


def cached_verdicts(
    store: Store, project: str, worktree: str, notes: Collection[str] | None
) -> list[tuple[Verdict, str | None]]:
    """Return the last verdict on each tracked citation of these notes, or of all the project's.

    A verdict comes with the citation's value if it was not reached for that value, and with None otherwise. For a
    citation that was never checked, the verdict's fields from `path` on are None.
    """
    if notes is None:
        rows = store.run(_VERDICTS.format(which=""), [worktree, project])
    else:
        query = _VERDICTS.format(which="source IN (SELECT value FROM json_each(?3)) AND")
        rows = store.run(query, [worktree, project, json.dumps(list(notes))])
    return [(Verdict._make(row[:-1]), row[-1]) for row in rows]


def citation_value(store: Store, note: str, target: str) -> str | None:
    """Return a citation's value as JSON text."""
    query = "SELECT value FROM link WHERE source = ? AND kind = 'cites' AND target = ?"
    value: str | None = store.value(query, [note, target])
    return value


def save_verdicts(store: Store, worktree: str, verdicts: Iterable[tuple[Verdict, str]]) -> None:
    """Cache verdicts, each given with the value that it was reached for. Citations changed meanwhile are skipped."""
    rows = (
        (one.note, one.citation, worktree, value, one.path, one.first, one.last, one.change, one.watched, one.stamp)
        for one, value in verdicts
    )
    store.run_many(_SAVE_VERDICT, rows)


def has_citations(store: Store, project: str) -> bool:
    return store.exists(_citations(project))


def untracked_citations(store: Store, project: str, path: str) -> list[tuple[str, str]]:
    """Return the note and target of each citation that had no content to track, and may refer to this path."""
    # In ASCII ";" follows ":", so this range covers the path alone and the path with line numbers.
    query = _citations(project).where(Link.target >= path, Link.target < f"{path};", Link.value == "true")
    return [(note, target) for note, target in store.run(query.where(Record.deleted_at.is_null()))]


def save_originals(store: Store, originals: Mapping[str, bytes]) -> None:
    """Store compressed copies of cited files, by blob id."""
    store.run_many("INSERT OR IGNORE INTO original VALUES (?, ?)", originals.items())


def original(store: Store, blob: str) -> bytes | None:
    copy: bytes | None = store.value("SELECT text FROM original WHERE blob = ?", [blob])
    return copy


def create_key(store: Store) -> None:
    """Create the secret with which private files are hashed, unless another process just has."""
    with store.transaction():
        store.run(Local.insert(name=meta_keys.DRIFT_KEY, value=store.new_uid()).on_conflict_ignore())


def _citations(project: str) -> Select:
    return (
        Link.select(Link.source, Link.target)
        .join(Record, JOIN.CROSS)
        .where(Link.kind == "cites", Record.uid == Link.source, Record.project == project)
    )

"""Queries that tie records to git: their commits, the files that they cite, and a cache of git's answers.

The cache is not journaled. It keeps facts that git forgets when reflogs expire or `git gc` runs. Entries are JSON,
grouped by topic. A *verdict* is the result of checking whether cited code has changed. Most of these queries run
whenever notes are loaded, so they are SQL text.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from peewee import JOIN, Select

from contextui.errors import StoreError
from contextui.model.citations import NAMES, Verdict
from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.store.models import Drift, Link, Local, Operation, Record

_pending: dict[tuple[str, str], str] = {}
"""Entries that could not be written because the store was busy, by store path and name. Reads see them too."""

_VERDICTS = """
    SELECT source, target, record.branch, record.superseded_by IS NULL, drift.path, first, last, change, watched, stamp,
        CASE WHEN drift.basis IS NOT link.value THEN link.value END
    FROM link CROSS JOIN record ON record.uid = source
    LEFT JOIN drift ON drift.note = source AND drift.citation = target AND drift.worktree = ?1
    WHERE {which} link.kind = 'cites' AND link.value != 'true' AND record.project = ?2 AND record.deleted_at IS NULL"""
_NAME_VERDICTS = """
    SELECT uid, '', branch, superseded_by IS NULL, path, first, last, change, watched, stamp,
        CASE WHEN basis IS NOT heads THEN heads END
    FROM {tables} ON note = uid AND citation = '' AND worktree = ?1
    WHERE {which} project = ?2 AND record = 'note' AND deleted_at IS NULL AND {wanted}"""
_SAVE_VERDICT = """
    REPLACE INTO drift SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10
    WHERE ?2 = '' OR EXISTS (SELECT 1 FROM link WHERE source = ?1 AND kind = 'cites' AND target = ?2 AND value = ?4)"""


def cached(store: Store, topic: str, keys: Iterable[str]) -> dict[str, Any]:
    """Return the cached values for these keys, by key. Keys that are not cached are left out."""
    names = [f"{meta_keys.GIT}{topic}:{key}" for key in keys]
    query = "SELECT name, value FROM local WHERE name IN (SELECT value FROM json_each(?))"
    found: dict[str, str] = dict(store.run(query, [json.dumps(names)]))
    found |= {name: text for name in names if (text := _pending.get((str(store.path), name)))}
    return {name.partition(":")[2]: json.loads(text) for name, text in found.items()}


def cached_text(store: Store, topic: str, key: str) -> str | None:
    """Return one cached value as JSON text, without parsing it."""
    name = f"{meta_keys.GIT}{topic}:{key}"
    return _pending.get((str(store.path), name)) or store.get_meta(name)


def cache(store: Store, *, timeout: float = 0, **topics: Mapping[str, Any]) -> None:
    """Cache entries, given as `topic={key: value}`. If the store is busy, they are written by a later call."""
    path = str(store.path)
    for topic, entries in topics.items():
        _pending.update({(path, f"{meta_keys.GIT}{topic}:{key}"): json.dumps(value) for key, value in entries.items()})
    if waiting := {key: value for key, value in _pending.copy().items() if key[0] == path}:
        with suppress(StoreError):
            with store.transaction(timeout=timeout, durable=False):
                store.run_many("REPLACE INTO local VALUES (?, ?)", ((name, v) for (_, name), v in waiting.items()))
            for key in waiting:
                _pending.pop(key, None)


def positions_since(store: Store, project: str, operation: int) -> list[tuple[str | None, str | None, int]]:
    """Return each git branch and commit at which operations were made after the row number `operation`.

    Each pair comes with the row number of the last operation made there.
    """
    query = 'SELECT branch, "commit", max(n) FROM operation WHERE project = ? AND n > ? GROUP BY 1, 2 ORDER BY 3'
    return [(branch, commit, last) for branch, commit, last in store.run(query, [project, operation])]


def commit_at(store: Store, project: str, time: int) -> str | None:
    """Return the git commit at which the project's last operation up to a time was made."""
    query = Operation.select(Operation.commit).where(Operation.project == project, Operation.at <= time)
    commit: str | None = store.value(query.order_by(Operation.n.desc()).limit(1))
    return commit


def positions(store: Store, project: str) -> list[tuple[str | None, str | None]]:
    """Return each branch and commit that any of the project's operations was made at."""
    query = Operation.select(Operation.branch, Operation.commit).where(Operation.project == project).distinct()
    return [(branch, commit) for branch, commit in store.run(query)]


# Citations, the cached verdicts on them, and the copies of cited files


def cached_verdicts(
    store: Store, project: str, worktree: str, notes: Collection[str] | None
) -> list[tuple[Verdict, str | None]]:
    """Return the cached verdict on each tracked citation of these notes, or of all notes if `notes` is None.

    Each verdict is paired with None if it was computed for the citation's present value, and otherwise with that value.
    For a citation that was never checked, the verdict's fields from `path` on are None.
    """
    if notes is None:
        rows = store.run(_VERDICTS.format(which=""), [worktree, project])
    else:
        query = _VERDICTS.format(which="source IN (SELECT value FROM json_each(?3)) AND")
        rows = store.run(query, [worktree, project, json.dumps(list(notes))])
    return [(Verdict._make(row[:-1]), row[-1]) for row in rows]


def cached_name_verdicts(
    store: Store, project: str, worktree: str, notes: Collection[str] | None, *, with_unchecked: bool
) -> list[tuple[Verdict, str | None]]:
    """Like `cached_verdicts`, for the identifiers that notes name. A note's version takes the place of the value."""
    tables, wanted = "drift CROSS JOIN record", "watched != ''"
    if with_unchecked:
        tables, wanted = "record LEFT JOIN drift", "instr(body, '`') AND kind != 'trace'"
    # The unary plus makes SQLite look the notes up by uid, not by project.
    which = "" if notes is None else "uid IN (SELECT value FROM json_each(?3)) AND +"
    values = [worktree, project] if notes is None else [worktree, project, json.dumps(list(notes))]
    rows = store.run(_NAME_VERDICTS.format(tables=tables, which=which, wanted=wanted), values)
    return [(Verdict._make(row[:-1]), row[-1]) for row in rows]


def citation_value(store: Store, note: str, target: str) -> str | None:
    """Return a citation's value as JSON text."""
    query = "SELECT value FROM link WHERE source = ? AND kind = 'cites' AND target = ?"
    value: str | None = store.value(query, [note, target])
    return value


def save_verdicts(store: Store, worktree: str, verdicts: Iterable[tuple[Verdict, str]]) -> None:
    """Cache verdicts, each paired with the citation's value when checked. Citations changed since then are skipped."""
    rows = (
        (one.note, one.citation, worktree, value, one.path, one.first, one.last, one.change, one.watched, one.stamp)
        for one, value in verdicts
    )
    store.run_many(_SAVE_VERDICT, rows)


def has_citations(store: Store, project: str) -> bool:
    """Return whether a project's notes cite files, or any note is known to name code."""
    watched_names = Drift.select(Drift.note).where(Drift.citation == NAMES, Drift.watched != "")
    return store.exists(_citations(project)) or store.exists(watched_names)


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


def create_drift_key(store: Store) -> None:
    """Create the secret with which private files are hashed, unless another process just has."""
    with store.transaction():
        store.run(Local.insert(name=meta_keys.DRIFT_KEY, value=store.new_uid()).on_conflict_ignore())


def _citations(project: str) -> Select:
    return (
        Link.select(Link.source, Link.target)
        .join(Record, JOIN.CROSS)
        .where(Link.kind == "cites", Record.uid == Link.source, Record.project == project)
    )

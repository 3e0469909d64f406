"""Repairing the faults that merging valid histories can cause: a duplicate key or id, a cycle, a dangling reference.

A repair writes no operation. It overrides a field in the tables, and the `Repair` table keeps the journal's value. The
rules depend only on the journal, so every store with the same operations makes the same repairs. The statements that
run on every write or sync are SQL text.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.store import fts, models, records
from contextui.store.records import encode
from contextui.store.sqlite import Connection
from contextui.text import fold

CONFLICTS_WITH = "conflicts_with"
"""The kind of link from a note that lost its key to the note that kept it."""

_LIVE_REFERENCES = ("parent", "plan", "superseded_by")
"""The fields that must refer to a record that is not deleted."""
_ACYCLIC = ("parent", "superseded_by", "caused_by", "blocked_by")
_RULE_FIELDS = frozenset((*_LIVE_REFERENCES, *_ACYCLIC, "key", "namespace", "scope", "deleted_at", CONFLICTS_WITH))
_SUFFIX_LENGTH = 4
_SAME_HANDLES = """
    SELECT uid, handle FROM record WHERE +project = ?2
    AND handle IN (SELECT handle FROM record WHERE uid IN (SELECT value FROM json_each(?1)))"""
_LAST_SET = "SELECT max(clock) FROM change, json_each(fields) WHERE record = ? AND key = ?"


class Repair(NamedTuple):
    record: str
    field: str
    value: Any
    """The field's value in the journal."""


def list_repairs(store: Connection, project: str) -> list[Repair]:
    rows = store.run("SELECT record, field, value FROM mend WHERE project = ?", [project])
    return [Repair(uid, field, json.loads(value)) for uid, field, value in rows]


def repair_replayed(store: Connection, project: str, replayed: Collection[StoredRecord]) -> None:
    """Repair records that have just been rewritten from the journal, which discarded their earlier repairs."""
    uids = [record.uid for record in replayed]
    store.run("DELETE FROM mend WHERE record IN (SELECT value FROM json_each(?))", [json.dumps(uids)])
    _repair_handles(store, project, uids)
    repair(store, project, [record.uid for record in replayed if _can_break_a_rule(record)])


def repair(store: Connection, project: str, uids: Iterable[str] = ()) -> None:
    """Repair these records if they need it, and recheck the project's existing repairs, whose cause may have gone."""
    earlier: dict[str, Fields] = {}
    for uid, field, value in list_repairs(store, project):
        if field != "handle":
            earlier.setdefault(uid, {})[field] = value
    store.run("DELETE FROM mend WHERE project = ? AND field != 'handle'", [project])
    for uid, fields in earlier.items():
        _set_fields(store, uid, fields)
    suspects = _load(store, "uid", {*uids, *earlier})
    _repair_references(store, suspects)
    _repair_keys(store, suspects)
    for relation in _ACYCLIC:
        _repair_cycles(store, relation, [record.uid for record in suspects if _targets(record, relation)])


def adopt(store: Connection, project: str, changes: dict[str, Fields]) -> bool:
    """Make a record's repairs permanent by adding them to any of `changes` that edits its key or references.

    The author of such a change saw the repaired values. Returns whether `repair` must be called afterwards.
    """
    existing = [one for one in list_repairs(store, project) if one.field != "handle"]
    if not existing:
        return False
    affected = {uid for uid, change in changes.items() if any(n.partition(":")[0] in _RULE_FIELDS for n in change)}
    for uid, field, _ in existing:
        if uid in affected and (record := records.get(store, uid)):
            if record.gone != "purged":
                changes[uid].setdefault(field, record.fields.get(field))
            store.run(models.Repair.delete().where(models.Repair.record == uid, models.Repair.field == field))
    return bool(affected)


def in_or_before_cycles(graph: Mapping[str, Collection[str]]) -> set[str]:
    """Return the nodes of a directed graph from which a cycle can be reached."""
    onward = {uid: len(targets) for uid, targets in graph.items()}
    sources: dict[str, list[str]] = {}
    for uid, targets in graph.items():
        for target in targets:
            sources.setdefault(target, []).append(uid)
    dead_ends = [uid for uid in sources if not onward.get(uid)]
    while dead_ends:
        for source in sources.get(dead_ends.pop(), ()):
            onward[source] -= 1
            if not onward[source]:
                dead_ends.append(source)
    return {uid for uid, count in onward.items() if count}


def _can_break_a_rule(record: StoredRecord) -> bool:
    is_blocked = record.record == "issue" and bool(record.members("blocked_by"))
    return is_blocked or not _RULE_FIELDS.isdisjoint(record.fields)


def _repair_handles(store: Connection, project: str, uids: list[str]) -> None:
    """Make duplicate handles unique by appending the start of each record's uid."""
    handles: dict[str, str] = dict(store.run(_SAME_HANDLES, [json.dumps(uids), project]))
    lengthened = {one.record: one.value for one in list_repairs(store, project) if one.field == "handle"}
    groups: dict[str, list[str]] = {}
    for uid, handle in (handles | lengthened).items():
        groups.setdefault(handle.lower(), []).append(uid)
    duplicates = [uid for group in groups.values() if len(group) > 1 for uid in group]
    for uid in duplicates:
        if uid not in lengthened:
            _override(store, uid, {"handle": f"{handles[uid]}-{uid[:_SUFFIX_LENGTH]}"})


def _repair_references(store: Connection, suspects: list[StoredRecord]) -> None:
    """Clear the references from live records to deleted or missing ones."""
    deleted = [record.uid for record in suspects if not record.live]
    for name in _LIVE_REFERENCES:
        candidates = (*suspects, *_load(store, name, deleted))
        referring = {one.uid: one for one in candidates if one.live and one.fields.get(name)}
        targets = _load(store, "uid", {one.fields[name] for one in referring.values()})
        live = {target.uid for target in targets if target.live}
        for one in referring.values():
            if one.record != "checkpoint" and one.fields[name] not in live:
                _override(store, one.uid, {name: None})


def _repair_keys(store: Connection, suspects: list[StoredRecord]) -> None:
    """Where notes share a key, leave it on the oldest note, and link the others to that note as conflicts."""
    projects = {record.project for record in suspects}
    keys = {fold(note.key) for note in StoredNote.among(suspects) if note.key}
    groups: dict[tuple[str | None, ...], list[StoredNote]] = {}
    for note in StoredNote.among(_load(store, "name", keys)):
        if note.live and note.key and note.project in projects:
            groups.setdefault((note.project, fold(note.key), note.scope, note.namespace), []).append(note)
    for notes in groups.values():
        first, *rest = sorted(notes, key=lambda note: (note.created_at, note.uid))
        for note in rest:
            _override(store, note.uid, {"key": None, f"{CONFLICTS_WITH}:{first.uid}": True})


def _repair_cycles(store: Connection, relation: str, starts: list[str]) -> None:
    """Go through the links in the order of their creation, and clear each that would close a cycle."""
    graph = _graph_from(store, relation, starts)
    links = [(source, target) for source in in_or_before_cycles(graph) for target in graph[source]]
    fields = {link: f"{relation}:{link[1]}" if relation == "blocked_by" else relation for link in links}
    kept: dict[str, list[str]] = {}
    for source, target in sorted(links, key=lambda link: (store.value(_LAST_SET, [link[0], fields[link]]), link)):
        if source in _reachable(kept, target):
            _override(store, source, {fields[source, target]: None})
        else:
            kept.setdefault(source, []).append(target)


def _graph_from(store: Connection, relation: str, starts: list[str]) -> dict[str, list[str]]:
    """Return the graph reachable from `starts` through a relation, as targets by uid. Deleted records have none."""
    graph: dict[str, list[str]] = {}
    while starts:
        level = [record for record in _load(store, "uid", starts) if record.live]
        graph |= {uid: [] for uid in starts}
        graph |= {record.uid: _targets(record, relation) for record in level}
        starts = list({uid for record in level for uid in graph[record.uid] if uid not in graph})
    return graph


def _reachable(graph: dict[str, list[str]], start: str) -> Iterator[str]:
    seen, waiting = {start}, [start]
    while waiting:
        uid = waiting.pop()
        yield uid
        unseen = set(graph.get(uid, ())) - seen
        waiting += unseen
        seen |= unseen


def _targets(record: StoredRecord, relation: str) -> list[str]:
    if relation == "blocked_by":
        return list(record.members(relation))
    return [target] if (target := record.fields.get(relation)) else []


def _load(store: Connection, column: str, values: Collection[str]) -> list[StoredRecord]:
    return records.where(store, column, *values, without="holds") if values else []


def _override(store: Connection, uid: str, fields: Fields) -> None:
    """Override fields in the tables, and save their journaled values in the `Repair` table."""
    before = _set_fields(store, uid, fields)
    rows = [(before.project, uid, field, encode(before.fields.get(field))) for field in fields]
    store.run(models.Repair.insert_many(rows).on_conflict_ignore())


def _set_fields(store: Connection, uid: str, fields: Fields) -> StoredRecord:
    """Write fields to the tables without journaling them. Returns the record as it was before."""
    (before,) = _load(store, "uid", [uid])
    after = records.write(store, before.changed(fields), fields)
    if fts.is_affected(fields):
        fts.index(store, [after])
    return before

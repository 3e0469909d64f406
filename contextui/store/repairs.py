"""Mending what two valid histories break when they meet: a key or an id used twice, a cycle, a pointer to nothing.

No operation is written. The tables get another value than the journal's, which is kept in `repair`, by rules that look
only at the journal, so every store that has the same operations mends alike.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from contextui.model.records import Fields, StoredRecord
from contextui.store import fts, records
from contextui.store.database import Store
from contextui.store.records import encode
from contextui.text import fold

CONFLICTS_WITH = "conflicts_with"
"""The kind of link from a note that had to do without its key to the note that has it."""

_HOLDING = ("parent", "plan", "superseded_by")
_ACYCLIC = ("parent", "superseded_by", "caused_by", "blocked_by")
_DECIDING = frozenset((*_HOLDING, *_ACYCLIC, "key", "namespace", "scope", "deleted_at", CONFLICTS_WITH))
_SUFFIX_LENGTH = 4


class Repair(NamedTuple):
    record: str
    field: str
    value: Any
    """What the journal says."""


def list_repairs(store: Store, project: str) -> list[Repair]:
    rows = store.run("SELECT record, field, value FROM mend WHERE project = ?", [project])
    return [Repair(uid, field, json.loads(value)) for uid, field, value in rows]


def repair_replayed(store: Store, project: str, states: Collection[StoredRecord]) -> None:
    """For records that have just been written as the journal has them."""
    uids = [state.uid for state in states]
    store.run("DELETE FROM mend WHERE record IN (SELECT value FROM json_each(?))", [json.dumps(list(uids))])
    _mend_handles(store, project, uids)
    repair(store, project, [state.uid for state in states if _can_break_a_rule(state)])


def adopt(store: Store, project: str, changes: dict[str, Fields]) -> bool:
    """Someone who changes a mended record's key or links has seen the mend, so it becomes part of their change.

    Returns whether the mends have to be worked out anew.
    """
    mends = [one for one in list_repairs(store, project) if one.field != "handle"]
    deciding = {
        uid for uid, change in changes.items() if mends and any(n.partition(":")[0] in _DECIDING for n in change)
    }
    for uid, field, _ in mends:
        if uid in deciding and (state := records.get(store, uid)):
            if state.get("gone") != "purged":
                changes[uid].setdefault(field, state.get(field))
            store.run("DELETE FROM mend WHERE record = ? AND field = ?", [uid, field])
    return bool(deciding)


def repair(store: Store, project: str, uids: Iterable[str] = ()) -> None:
    """Look again at these records, and at all that are mended: the cause may have gone."""
    earlier: dict[str, Fields] = {}
    for uid, field, value in list_repairs(store, project):
        if field != "handle":
            earlier.setdefault(uid, {})[field] = value
    store.run("DELETE FROM mend WHERE project = ? AND field != 'handle'", [project])
    for uid, fields in earlier.items():
        _set(store, uid, fields)
    seeds = _states(store, "uid", {*uids, *earlier})
    _mend_pointers(store, seeds)
    _mend_keys(store, seeds)
    for relation in _ACYCLIC:
        _mend_cycles(store, relation, [seed.uid for seed in seeds if _targets(seed, relation)])


def _can_break_a_rule(state: StoredRecord) -> bool:
    return not _DECIDING.isdisjoint(state.fields) or (state.record == "issue" and bool(state.members("blocked_by")))


def _mend_handles(store: Store, project: str, uids: Collection[str]) -> None:
    own = store.run(
        "SELECT uid, handle FROM record WHERE uid IN (SELECT value FROM json_each(?))", [json.dumps([*uids])]
    )
    same = "SELECT uid, handle FROM record WHERE handle IN (SELECT value FROM json_each(?)) AND +project = ?"
    holders: dict[str, str] = dict(store.run(same, [json.dumps([handle for _, handle in own]), project]))
    lengthened = {one.record: one.value for one in list_repairs(store, project) if one.field == "handle"}
    sharing: dict[str, list[str]] = {}
    for uid, handle in (holders | lengthened).items():
        sharing.setdefault(handle.lower(), []).append(uid)
    for uid in (uid for group in sharing.values() if len(group) > 1 for uid in group if uid not in lengthened):
        _mask(store, uid, {"handle": f"{holders[uid]}-{uid[:_SUFFIX_LENGTH]}"})


def _mend_pointers(store: Store, seeds: list[StoredRecord]) -> None:
    dead = [seed.uid for seed in seeds if not seed.live]
    for pointer in _HOLDING:
        pointing = {one.uid: one for one in (*seeds, *_states(store, pointer, dead)) if one.live and one.get(pointer)}
        live = {one.uid for one in _states(store, "uid", {one.get(pointer) for one in pointing.values()}) if one.live}
        for one in pointing.values():
            if one.record != "checkpoint" and one.get(pointer) not in live:
                _mask(store, one.uid, {pointer: None})


def _mend_keys(store: Store, seeds: list[StoredRecord]) -> None:
    """The earliest note keeps a key."""
    sharing: dict[tuple[Any, ...], list[StoredRecord]] = {}
    projects = {seed.project for seed in seeds}
    for note in _states(store, "name", {fold(seed.get("key")) for seed in seeds if seed.get("key")}):
        if note.live and note.get("key") and note.project in projects:
            place = (note.project, fold(note.get("key")), note.get("scope"), note.get("namespace"))
            sharing.setdefault(place, []).append(note)
    for notes in sharing.values():
        first, *rest = sorted(notes, key=lambda note: (note.get("created_at"), note.uid))
        for note in rest:
            _mask(store, note.uid, {"key": None, f"{CONFLICTS_WITH}:{first.uid}": True})


def _mend_cycles(store: Store, relation: str, starts: list[str]) -> None:
    """Links are taken in the order that they were made in, and one that would close a cycle is ignored."""
    graph: dict[str, list[str]] = {}
    while starts:
        level = [state for state in _states(store, "uid", starts) if state.live]
        graph |= dict.fromkeys(starts, []) | {state.uid: _targets(state, relation) for state in level}  # noqa: RUF024
        starts = list({uid for state in level for uid in graph[state.uid] if uid not in graph})
    links = [(source, target) for source in in_or_before_cycles(graph) for target in graph[source]]
    fields = {link: f"{relation}:{link[1]}" if relation == "blocked_by" else relation for link in links}
    kept: dict[str, list[str]] = {}
    for source, target in sorted(links, key=lambda link: (_when_set(store, link[0], fields[link]), link)):
        if source in _reachable(kept, target):
            _mask(store, source, {fields[source, target]: None})
        else:
            kept.setdefault(source, []).append(target)


def in_or_before_cycles(graph: Mapping[str, Collection[str]]) -> set[str]:
    """What is left when records that lead nowhere are taken away, again and again."""
    onward = {uid: len(targets) for uid, targets in graph.items()}
    sources: dict[str, list[str]] = {}
    for uid, targets in graph.items():
        for target in targets:
            sources.setdefault(target, []).append(uid)
    ends = [uid for uid in sources if not onward.get(uid)]
    while ends:
        for source in sources.get(ends.pop(), ()):
            onward[source] -= 1
            if not onward[source]:
                ends.append(source)
    return {uid for uid, count in onward.items() if count}


def _reachable(graph: dict[str, list[str]], start: str) -> Iterator[str]:
    seen, waiting = {start}, [start]
    while waiting:
        yield (uid := waiting.pop())
        waiting += (unseen := set(graph.get(uid, ())) - seen)
        seen |= unseen


def _when_set(store: Store, uid: str, field: str) -> int:
    query = "SELECT max(clock) FROM change, json_each(fields) WHERE record = ? AND key = ?"
    return int(store.value(query, [uid, field]))


def _targets(state: StoredRecord, relation: str) -> list[str]:
    return list(state.members(relation)) if relation == "blocked_by" else list(filter(None, [state.get(relation)]))


def _states(store: Store, column: str, values: Collection[str]) -> list[StoredRecord]:
    return records.where(store, column, *values, without="holds") if values else []


def _mask(store: Store, uid: str, fields: Fields) -> None:
    before = _set(store, uid, fields)
    rows = [(before.project, uid, field, encode(before.get(field))) for field in fields]
    store.run_many("INSERT OR IGNORE INTO mend VALUES (?, ?, ?, ?)", rows)


def _set(store: Store, uid: str, fields: Fields) -> StoredRecord:
    """Returns the record as it was."""
    (before,) = _states(store, "uid", [uid])
    after = records.write(store, before.changed(fields), fields)
    if fts.is_affected(fields):
        fts.index(store, [after])
    return before

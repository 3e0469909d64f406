"""Rules that span records. The write path checks them, since SQL constraints would reject a merge."""

import json
from collections import deque
from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter

from contextui.core.references import mention
from contextui.errors import BadInput, Conflict
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import HOLDS, MAX_DEPTH
from contextui.store import records
from contextui.store.database import Store
from contextui.text import fold, quoted

_CHILDREN = "SELECT uid FROM record WHERE parent IN (SELECT value FROM json_each(?)) AND deleted_at IS NULL"
_CYCLES: dict[str, Callable[[StoredRecord], Iterable[str | None]]] = {
    "blockers": lambda state: state.members("blocked_by"),
    "parents": lambda state: [state.get("parent")],
    "replacements": lambda state: [state.get("superseded_by")],
    "causes": lambda state: [state.get("caused_by")],
}


def check(store: Store, *written: StoredRecord) -> None:
    """Refuse records, as just written, that break a rule."""
    states = [state for state in written if state.live]
    for state in states:
        if rival := key_rival(store, state):
            raise Conflict(
                f"The key {quoted(state.get('key'))} is taken by note {rival.handle}. Rename or delete that first."
            )
    for what, targets in _CYCLES.items():
        if path := _cycle(store, states, targets):
            raise Conflict(f"That would make a cycle of {what}: {' → '.join(path)}. Remove one of these links.")
    for state in states:
        if state.record == "issue" and state.get("parent"):
            check_depth(store, state, below=_height(store, state))


def check_duplicates(store: Store, issue: StoredRecord) -> None:
    """Issues that were closed as duplicates of each other would leave none to be done."""
    if path := _cycle(store, [issue], lambda state: state.members("duplicate_of")):
        raise Conflict(f"That would make a cycle of duplicates: {' → '.join(path)}. Remove one of these links.")


def check_depth(store: Store, issue: StoredRecord, below: int = 0) -> None:
    """All that a new issue can break, since nothing leads back to it yet."""
    depth, parent = 1 + below, issue.get("parent")
    while parent and depth <= MAX_DEPTH:
        depth, parent = depth + 1, store.value("SELECT parent FROM record WHERE uid = ?", [parent])
    if depth > MAX_DEPTH:
        raise BadInput(f"Trees are at most {MAX_DEPTH} deep. Put {mention(issue)} higher up.")


def key_holders(store: Store, project: str, key: str) -> list[StoredRecord]:
    """The project's undeleted notes with this key, in any scope, oldest first."""
    named = records.where(store, "name", fold(key), without=HOLDS)
    notes = [state for state in named if state.record == "note" and state.project == project and state.live]
    return sorted(notes, key=lambda note: note.get("created_at"))


def key_rival(store: Store, note: StoredRecord) -> StoredRecord | None:
    holders = key_holders(store, note.project, note.get("key")) if note.get("key") else []
    place = (note.get("scope"), note.get("namespace"))
    return next((n for n in holders if n.uid != note.uid and (n.get("scope"), n.get("namespace")) == place), None)


def pointing_to(store: Store, column: str, *uids: str) -> list[StoredRecord]:
    """The undeleted records that have one of `uids` in `column`."""
    return [state for state in records.where(store, column, *uids) if state.live]


def _cycle(
    store: Store, starts: list[StoredRecord], targets: Callable[[StoredRecord], Iterable[str | None]]
) -> list[str]:
    """The shortest way from one of `starts` back to itself, as handles."""
    graph: dict[str, list[str]] = {}
    handles = {}
    if not (level := [state for state in starts if any(targets(state))]):
        return []
    while level:
        for state in level:
            graph[state.uid] = [uid for uid in targets(state) if uid]
            handles[state.uid] = state.handle
        unseen = {uid for state in level for uid in graph[state.uid] if uid not in graph}
        level = pointing_to(store, "uid", *unseen) if unseen else []
    try:
        TopologicalSorter({uid: onward for uid, onward in graph.items() if onward}).prepare()
    except CycleError:  # One that passes through none of them is not theirs to mend.
        return [handles[uid] for uid in next(filter(None, (_way_back(graph, s.uid) for s in starts)), [])]
    return []


def _way_back(graph: dict[str, list[str]], start: str) -> list[str]:
    seen = set()
    paths = deque([[start]])
    while paths:
        path = paths.popleft()
        for uid in graph.get(path[-1], ()):
            if uid == start:
                return [*path, start]
            if uid not in seen:
                seen.add(uid)
                paths.append([*path, uid])
    return []


def _height(store: Store, issue: StoredRecord) -> int:
    height, level = 0, [issue.uid]
    while height <= MAX_DEPTH and (level := store.column(_CHILDREN, [json.dumps(level)])):
        height += 1
    return height

"""Checks rules that span records: unique keys, no cycles and limited depth.

These are not SQL constraints, because a constraint would reject changes that arrive by sync.
"""

from collections import deque
from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter

from contextui.core.references import mention
from contextui.errors import Action, BadInput, Conflict, NextStep, Option
from contextui.model.records import StoredIssue, StoredNote, StoredRecord
from contextui.model.vocabulary import HOLDS, MAX_DEPTH
from contextui.store import issue_queries, records
from contextui.store.database import Store
from contextui.text import fold, quoted

_ACYCLIC: dict[str, Callable[[StoredRecord], Iterable[str | None]]] = {
    "blockers": lambda state: state.members("blocked_by"),
    "parents": lambda state: [state.fields.get("parent")],
    "replacements": lambda state: [state.fields.get("superseded_by")],
    "causes": lambda state: [state.fields.get("caused_by")],
}
"""The relations that must have no cycle, each with a function that returns a record's targets."""


def check(store: Store, *written: StoredRecord) -> None:
    """Raise an error if one of these records, as just written, breaks a rule."""
    states = [state for state in written if state.live]
    for note in StoredNote.among(states):
        if note.key and (rival := key_rival(store, note)):
            raise Conflict(f"The key {quoted(note.key)} is taken by note {rival.handle}. Rename or delete that first.")
    for what, targets in _ACYCLIC.items():
        if path := _cycle(store, states, targets):
            if len(set(path)) == 1:
                raise Conflict(f"That would make a cycle of {what}: {path[0]} would refer to itself. Name another.")
            problem = f"That would make a cycle of {what}: {' → '.join(path)}."
            if what == "replacements":
                clear = Action("supersede", path[1], Option("clear"))
                raise Conflict(problem, NextStep("First make {} current again: {}", path[1], clear))
            raise Conflict(f"{problem} Remove one of these links.")
    for issue in StoredIssue.among(states):
        if issue.parent:
            check_depth(store, issue, below=_height(store, issue))


def check_duplicates(store: Store, issue: StoredRecord) -> None:
    """Refuse a cycle of duplicates, which would leave none of its issues to be done."""
    if path := _cycle(store, [issue], lambda state: state.members("duplicate_of")):
        raise Conflict(f"That would make a cycle of duplicates: {' → '.join(path)}. Remove one of these links.")


def check_depth(store: Store, issue: StoredIssue, below: int = 0) -> None:
    """Raise an error if an issue is too deep in its tree, counting `below` more levels under it.

    A new issue needs only this check, not the whole of `check`.
    """
    depth, parent = 1 + below, issue.parent
    while parent and depth <= MAX_DEPTH:
        depth, parent = depth + 1, issue_queries.parent_of(store, parent)
    if depth > MAX_DEPTH:
        raise BadInput(f"Trees are at most {MAX_DEPTH} deep. Put {mention(issue)} higher up.")


def key_holders(store: Store, project: str, key: str) -> list[StoredNote]:
    """Return the project's undeleted notes with this key, in any scope, oldest first."""
    named = StoredNote.among(records.where(store, "name", fold(key), without=HOLDS))
    return sorted((note for note in named if note.project == project and note.live), key=lambda note: note.created_at)


def key_rival(store: Store, note: StoredNote) -> StoredNote | None:
    """Return another note that has this note's key in the same scope and namespace."""
    if not note.key:
        return None
    others = (other for other in key_holders(store, note.project, note.key) if other.uid != note.uid)
    return next((other for other in others if (other.scope, other.namespace) == (note.scope, note.namespace)), None)


def pointing_to(store: Store, column: str, *uids: str) -> list[StoredRecord]:
    """Return the undeleted records that have one of `uids` in `column`."""
    return [state for state in records.where(store, column, *uids) if state.live]


def _cycle(
    store: Store, starts: list[StoredRecord], targets: Callable[[StoredRecord], Iterable[str | None]]
) -> list[str]:
    """Return the ids along the shortest path from one of `starts` back to itself, or an empty list."""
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
    except CycleError:  # It may be an older cycle that passes through none of `starts`.
        return [handles[uid] for uid in next(filter(None, (_shortest_loop(graph, start.uid) for start in starts)), [])]
    return []


def _shortest_loop(graph: dict[str, list[str]], start: str) -> list[str]:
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
    """Return how many levels of issues there are below an issue."""
    height, level = 0, [issue.uid]
    while height <= MAX_DEPTH and (level := issue_queries.children_of(store, level)):
        height += 1
    return height

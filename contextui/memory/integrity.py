"""Rules that span records. The write path checks them, since SQL constraints would reject a merge."""

from collections import deque
from collections.abc import Callable, Iterable

from contextui.errors import BadInput, Conflict
from contextui.memory.references import mention
from contextui.store import records
from contextui.store.database import Store
from contextui.store.records import State
from contextui.text import fold, quoted
from contextui.vocabulary import MAX_DEPTH

_CYCLES: dict[str, Callable[[State], Iterable[str | None]]] = {
    "blockers": lambda state: state.members("blocked_by"),
    "parents": lambda state: [state.get("parent")],
    "replacements": lambda state: [state.get("superseded_by")],
    "causes": lambda state: [state.get("caused_by")],
}


def check(store: Store, state: State) -> None:
    """Refuse a record, as just written, that breaks a rule."""
    if not state.live:
        return
    if rival := key_rival(store, state):
        raise Conflict(
            f"The key {quoted(state.get('key'))} is taken by note {rival.handle}. Rename or delete that first."
        )
    for what, targets in _CYCLES.items():
        if path := _cycle(store, state, targets):
            raise Conflict(f"That would make a cycle of {what}: {' → '.join(path)}. Remove one of these links.")
    if state.record == "issue" and state.get("parent") and _depth(store, state) + _height(store, state) > MAX_DEPTH:
        raise BadInput(f"Trees are at most {MAX_DEPTH} deep. Put {mention(state)} higher up.")


def key_holders(store: Store, project: str, key: str) -> list[State]:
    """The project's undeleted notes with this key, in any scope, oldest first."""
    named = records.where(store, "name", fold(key))
    notes = [state for state in named if state.record == "note" and state.project == project and state.live]
    return sorted(notes, key=lambda note: note.get("created_at"))


def key_rival(store: Store, note: State) -> State | None:
    holders = key_holders(store, note.project, note.get("key")) if note.get("key") else []
    place = (note.get("scope"), note.get("namespace"))
    return next((n for n in holders if n.uid != note.uid and (n.get("scope"), n.get("namespace")) == place), None)


def pointing_to(store: Store, column: str, *uids: str) -> list[State]:
    """The undeleted records that have one of `uids` in `column`."""
    return [state for state in records.where(store, column, *uids) if state.live]


def _cycle(store: Store, start: State, targets: Callable[[State], Iterable[str | None]]) -> list[str]:
    """The shortest way from `start` back to itself, as handles."""
    seen: set[str] = set()
    queue = deque([(start, [start.handle])])
    while queue:
        state, path = queue.popleft()
        for uid in targets(state):
            if uid == start.uid:
                return [*path, start.handle]
            if uid and uid not in seen and (target := records.get(store, uid)) and target.live:
                seen.add(uid)
                queue.append((target, [*path, target.handle]))
    return []


def _depth(store: Store, state: State) -> int:
    depth, parent = 1, state.get("parent")
    while parent and depth <= MAX_DEPTH:
        depth, parent = depth + 1, store.value("SELECT parent FROM record WHERE uid = ?", [parent])
    return depth


def _height(store: Store, state: State) -> int:
    height, level = 0, [state]
    while height <= MAX_DEPTH and (level := pointing_to(store, "parent", *(node.uid for node in level))):
        height += 1
    return height

"""Where an issue stands in its tree: its parent, its plan and its position among its siblings."""

import json
from collections.abc import Sequence

from contextui.core import integrity, loading, references
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Issue
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import MAX_DEPTH, choose
from contextui.store.journal import Transaction

_SMALLEST_GAP = 1e-6
_STRAYS = """
SELECT child.uid, above.plan FROM record AS above CROSS JOIN record AS child ON child.parent = above.uid
WHERE above.uid IN (SELECT value FROM json_each(?)) AND child.deleted_at IS NULL AND child.plan IS NOT above.plan
"""


def move(
    space: Workspace,
    issue: str,
    *,
    parent: str | None = None,
    plan: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Issue:
    """Move an issue with everything under it. Given no place, it leaves its parent and plan. Its id stays."""
    with space.action("issue.move") as action:
        state = references.resolve(space, issue, "issue")
        spot = place(space, action, parent=parent, plan=plan, before=before, after=after)
        integrity.check(space.store, action.update(state.uid, spot))
        settle_plans(space, action)
    return loading.load(space, Issue, state.uid)


def move_all(space: Workspace, issues: Sequence[str], parent: str) -> list[Issue]:
    with space.action("issue.move"):
        return [move(space, issue, parent=parent) for issue in issues]


def settle_plans(space: Workspace, action: Transaction) -> None:
    """After an action that moved or revived issues: an issue is always in its parent's plan."""
    store = space.store
    issues = [state for state in action.changed if state.record == "issue" and state.live]
    parents = {uid for issue in issues for uid in (issue.uid, issue.get("parent")) if uid}
    for _ in range(MAX_DEPTH):
        strays: dict[str, str | None] = dict(store.run(_STRAYS, [json.dumps(list(parents))]))
        if not strays:
            return
        parents = {action.update(uid, {"plan": plan}).uid for uid, plan in strays.items()}


def positions_in_place_of(space: Workspace, issue: StoredRecord, count: int) -> list[float]:
    """For `count` issues that take a deleted one's place among its siblings."""
    low = issue.get("position", 0)
    later = (position for _, position in _siblings(space, issue.get("parent"), issue.get("plan")) if position > low)
    step = (next(later, low + 1) - low) / count
    return [low + step * number for number in range(count)]


def nudge(space: Workspace, issue: str, direction: str) -> Issue:
    """One step `up` or `down` among its siblings, `in` under the one before it, or `out` beside its parent."""
    direction = choose("direction", direction, ("up", "down", "in", "out"))
    with space.action("issue.move"):
        state = references.resolve(space, issue, "issue")
        if direction == "out":
            if not state.get("parent"):
                raise BadInput(f"{state.handle} is at the top level already.")
            return move(space, state.uid, after=state.get("parent"))
        uids = [uid for uid, _ in _siblings(space, state.get("parent"), state.get("plan"))]
        index = uids.index(state.uid) + (1 if direction == "down" else -1) if uids else -1
        if not 0 <= index < len(uids):
            raise BadInput(f"{state.handle} has no sibling {'after' if direction == 'down' else 'before'} it.")
        relation = {"up": "before", "down": "after", "in": "parent"}[direction]
        return move(space, state.uid, **{relation: uids[index]})


def place(
    space: Workspace,
    action: Transaction,
    *,
    parent: str | None = None,
    plan: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Fields:
    """The fields that put an issue there. A plan may be given as the parent."""
    neighbour = before or after
    if (before and after) or (neighbour and (parent or plan)):
        raise BadInput("Give one place: a parent or plan, or one sibling to go before or after.")
    if neighbour:
        return _beside(space, action, references.resolve(space, neighbour, "issue"), later=bool(after))
    above = references.resolve(space, parent, "issue", "plan") if parent else None
    owner = references.resolve(space, plan, "plan") if plan else None
    if above is None or above.record == "plan":
        top = above or owner
        return last_in(space, None, top.uid if top else None)
    if owner and owner.uid != above.get("plan"):
        raise BadInput(f"{above.handle} is not in the plan {owner.handle}. Give the parent or the plan alone.")
    return last_in(space, above.uid, above.get("plan"))


def last_in(space: Workspace, parent: str | None, plan: str | None) -> Fields:
    siblings = _siblings(space, parent, plan)
    position = (siblings[-1][1] if siblings else 0) + 1.0
    return {"parent": parent, "plan": plan, "position": position if parent or plan else None}


def _beside(space: Workspace, action: Transaction, neighbour: StoredRecord, *, later: bool) -> Fields:
    parent, plan = neighbour.get("parent"), neighbour.get("plan")
    siblings = _siblings(space, parent, plan)
    if not siblings:
        return last_in(space, None, None)
    gap = [uid for uid, _ in siblings].index(neighbour.uid) + later
    edges = [siblings[0][1] - 2, *(position for _, position in siblings), siblings[-1][1] + 2]
    low, high = edges[gap : gap + 2]
    if high - low < _SMALLEST_GAP:
        for number, (uid, _) in enumerate(siblings, 1):
            action.update(uid, {"position": float(number)})
        low, high = gap, gap + 1
    return {"parent": parent, "plan": plan, "position": (low + high) / 2}


def _siblings(space: Workspace, parent: str | None, plan: str | None) -> list[tuple[str, float]]:
    """Uids and positions, in order. Issues outside any tree have no order, and so no siblings."""
    place = "parent = ?" if parent else "plan = ? AND parent IS NULL"
    return space.store.run(
        f"SELECT uid, coalesce(position, 0) FROM record WHERE {place} AND deleted_at IS NULL "
        "ORDER BY position, created_at, uid",
        [parent or plan],
    )

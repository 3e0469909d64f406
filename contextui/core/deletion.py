"""Deleting, which leaves a tombstone and can be undone, and purging, which erases."""

from collections.abc import Sequence

from contextui.core import claims, integrity, loading, notes, references
from contextui.core.issues import positions_in_place_of, settle_plans
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Item, Note
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.store import merge, records, replay
from contextui.store.journal import Transaction
from contextui.text import counted

_TAKEN = ("parent", "plan", "superseded_by")
"""The pointers to a record that deleting it takes away."""
_PURGE_PATIENCE_SECONDS = 2.0
_CONTAINERS = ("branch", "project")
_NAMED = 10
_CHANGED_FROM = """
    SELECT DISTINCT project FROM change JOIN operation ON uid = operation WHERE record = ? AND project != ?"""
_HAS_MOVED = "SELECT 1 FROM change JOIN operation ON uid = operation WHERE record = ? AND verb = 'plan.leave'"


def delete(space: Workspace, targets: Sequence[str], *sorts: str) -> list[Item]:
    if not targets:
        raise BadInput("Name at least one record to delete.")
    with space.action("delete") as action:
        uids = [state.uid for state in references.resolve_all(space, targets, *sorts)]
        soft_delete(space, action, uids)
    return loading.load_all(space, Item, uids)


def undelete(space: Workspace, targets: Sequence[str]) -> list[Item]:
    with space.action("undelete") as action:
        states = references.resolve_all(space, targets, *RECORDS, "session", deleted=True)
        for state in states:
            if state.live:
                space.notices.add(f"{references.mention(state)} is not deleted.")
        deleted = [state for state in states if not state.live]
        action.update_all(pointers_to_restore(space, deleted))
        for state in action.update_all({state.uid: {"deleted_at": None} for state in deleted}):
            action.update(state.uid, _reattached(space, state))
        integrity.check(space.store, *action.changed)
        settle_plans(space, action)
    return loading.load_all(space, Item, (state.uid for state in states))


def prune(space: Workspace, limit: int | None = None) -> list[Note]:
    """Delete the expired notes; with a limit, the oldest. `notes.prunable` is the preview."""
    with space.action("prune") as action:
        uids = notes.prunable(space).uids
        uids = uids if limit is None else uids[::-1][:limit]
        soft_delete(space, action, uids)
    return loading.load_all(space, Note, uids)


def soft_delete(space: Workspace, action: Transaction, uids: Sequence[str]) -> None:
    """Delete records, and close the gaps: what they replaced or held does not vanish with them."""
    store = space.store
    buried = {state.uid: state for state in action.update_all({uid: {"deleted_at": action.now} for uid in uids})}
    current_again = 0
    for old in integrity.pointing_to(store, "superseded_by", *buried):
        successor = nearest_live(space, old, "superseded_by")
        action.update(old.uid, {"superseded_by": successor})
        current_again += successor is None
    issues = [uid for uid, state in buried.items() if state.record == "issue"]
    for uid in issues:
        claims.end(space, uid, force=True)
    orphans: dict[str, list[StoredRecord]] = {}
    for child in sorted(integrity.pointing_to(store, "parent", *issues), key=lambda child: child.get("position", 0)):
        orphans.setdefault(child.get("parent"), []).append(child)
    for uid, children in orphans.items():
        parent = nearest_live(space, buried[uid], "parent")
        positions = positions_in_place_of(space, buried[uid], len(children))
        for child, position in zip(children, positions, strict=True):
            action.update(child.uid, {"parent": parent, "position": position})
    members = [action.update(member.uid, {"plan": None}) for member in integrity.pointing_to(store, "plan", *buried)]
    if kept := {issue.uid for group in (members, *orphans.values()) for issue in group}:
        space.notices.add(f"Kept the {counted(len(kept), 'issue')} that stood under it.")
    if current_again:
        space.notices.add(f"That makes the {counted(current_again, 'note')} it had replaced current again.")


def pointers_to_restore(space: Workspace, deleted: Sequence[StoredRecord]) -> dict[str, Fields]:
    """The changes that give deleted records back what `soft_delete` took from them, unless it has been moved since."""
    store = space.store
    histories = replay.histories(store, (state.uid for state in deleted))
    deletions = {
        next(entry.operation for entry in reversed(history) if "deleted_at" in entry.fields)
        for history in histories.values()
    }
    bystanders = integrity.pointing_to(store, "uid", *(uid for op in deletions for uid in replay.changed_by(store, op)))
    past = replay.histories(store, (state.uid for state in bystanders))
    changes: dict[str, Fields] = {}
    for state in bystanders:
        for index, entry in enumerate(past[state.uid]):
            if entry.operation not in deletions:
                continue
            before, after = (merge.fold(past[state.uid][:end]) for end in (index, index + 1))
            unmoved = all(state.get(pointer) == after.get(pointer) for pointer in _TAKEN)
            for pointer in _TAKEN:
                if unmoved and pointer in entry.fields and before.get(pointer) in histories:
                    changes.setdefault(state.uid, {"position": before.get("position")})[pointer] = before[pointer]
    return changes


def nearest_live(space: Workspace, state: StoredRecord, pointer: str) -> str | None:
    seen = {state.uid}
    while (uid := state.get(pointer)) and uid not in seen and (target := records.get(space.store, uid)):
        if target.live:
            return target.uid
        seen.add(uid)
        state = target
    return None


def _reattached(space: Workspace, state: StoredRecord) -> Fields:
    """Pointers for a revived record, past whatever was deleted in the meantime."""
    if state.record == "note":
        return {"superseded_by": nearest_live(space, state, "superseded_by")}
    if state.record != "issue":
        return {}
    return {pointer: nearest_live(space, state, pointer) for pointer in ("parent", "plan")}

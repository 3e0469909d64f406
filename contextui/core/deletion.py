"""Deleting and restoring records. A deleted record is only marked, so it can come back; `purges` erases for good."""

from collections.abc import Sequence

from contextui.core import claims, constraints, issues, loading, note_keys, notes, references
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Item, Note
from contextui.model.records import Fields, StoredIssue, StoredNote, StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.store import merge, records, replay
from contextui.store.journal import Transaction
from contextui.text import counted

DETACHED_POINTERS = ("parent", "plan", "superseded_by")
"""The fields of other records that stop referring to a record when it is deleted."""


def delete(space: Workspace, targets: Sequence[str], *types: str) -> list[Item]:
    """Delete the named records, which must be of one of `types` if any are given."""
    if not targets:
        raise BadInput("Name at least one record to delete.")
    with space.action("delete") as action:
        uids = [state.uid for state in references.resolve_all(space, targets, *types)]
        soft_delete(space, action, uids)
    return loading.load_all(space, Item, uids)


def undelete(space: Workspace, targets: Sequence[str]) -> list[Item]:
    """Restore deleted records, and the references that their deletion removed."""
    with space.action("undelete") as action:
        states = references.resolve_all(space, targets, *RECORDS, "session", deleted=True)
        for state in states:
            if state.live:
                space.notices.add(f"{references.mention(state)} is not deleted.")
        deleted = [state for state in states if not state.live]
        action.update_all(pointers_to_restore(space, deleted))
        for state in action.update_all({state.uid: {"deleted_at": None} for state in deleted}):
            action.update(state.uid, _live_pointers(space, state))
        constraints.check(space.store, *action.changed)
        issues.inherit_plans(space, action)
    return loading.load_all(space, Item, (state.uid for state in states))


def prune(space: Workspace, limit: int | None = None) -> list[Note]:
    """Delete the expired notes or, with a limit, the oldest of them. `notes.prunable` lists them beforehand."""
    with space.action("prune") as action:
        uids = notes.prunable(space).uids
        uids = uids if limit is None else uids[::-1][:limit]
        soft_delete(space, action, uids)
    return loading.load_all(space, Note, uids)


def soft_delete(space: Workspace, action: Transaction, uids: Sequence[str]) -> None:
    """Mark records as deleted. The issues under them move up, and notes that they superseded become current again."""
    deleted = action.update_all({uid: {"deleted_at": action.now} for uid in uids})
    current_again = 0
    for old in constraints.pointing_to(space.store, "superseded_by", *(state.uid for state in deleted)):
        if successor := nearest_live(space, old, "superseded_by"):
            action.update(old.uid, {"superseded_by": successor})
        else:
            note_keys.reinstate(space, action, StoredNote.of(old))
            current_again += 1
    deleted_issues = {issue.uid: issue for issue in StoredIssue.among(deleted)}
    for uid in deleted_issues:
        claims.end(space, uid, force=True)
    kept = _move_children_up(space, action, deleted_issues)
    for member in constraints.pointing_to(space.store, "plan", *(state.uid for state in deleted)):
        kept.add(action.update(member.uid, {"plan": None}).uid)
    if kept:
        space.notices.add(f"Kept the {counted(len(kept), 'issue')} that stood under it.")
    if current_again:
        space.notices.add(f"That makes the {counted(current_again, 'note')} it had replaced current again.")


def pointers_to_restore(space: Workspace, deleted: Sequence[StoredRecord]) -> dict[str, Fields]:
    """Return the changes, by uid, that restore other records' references to these deleted records.

    A record is skipped if its parent, plan or successor has changed since the deletion.
    """
    store = space.store
    histories = replay.histories(store, (state.uid for state in deleted))
    deletions = {
        next(entry.operation for entry in reversed(history) if "deleted_at" in entry.fields)
        for history in histories.values()
    }
    adjusted = constraints.pointing_to(
        store, "uid", *(uid for operation in deletions for uid in replay.changed_by(store, operation))
    )
    past = replay.histories(store, (state.uid for state in adjusted))
    changes: dict[str, Fields] = {}
    for state in adjusted:
        for index, entry in enumerate(past[state.uid]):
            if entry.operation not in deletions:
                continue
            before, after = (merge.fold(past[state.uid][:end]) for end in (index, index + 1))
            unmoved = all(state.fields.get(pointer) == after.get(pointer) for pointer in DETACHED_POINTERS)
            for pointer in DETACHED_POINTERS:
                if unmoved and pointer in entry.fields and before.get(pointer) in histories:
                    changes.setdefault(state.uid, {"position": before.get("position")})[pointer] = before[pointer]
            if state.uid in changes and entry.fields.get("key") and state.fields.get("key") == after["key"]:
                changes[state.uid] |= note_keys.KEYLESS  # The deletion gave it back the key of its successor.
    return changes


def nearest_live(space: Workspace, state: StoredRecord, pointer: str) -> str | None:
    """Follow a field such as `parent` past deleted records, and return the uid of the first undeleted one."""
    seen = {state.uid}
    while (uid := state.fields.get(pointer)) and uid not in seen and (target := records.get(space.store, uid)):
        if target.live:
            return target.uid
        seen.add(uid)
        state = target
    return None


def _move_children_up(space: Workspace, action: Transaction, deleted: dict[str, StoredIssue]) -> set[str]:
    """Put the children of deleted issues in their parents' places, and return their uids."""
    children = StoredIssue.among(constraints.pointing_to(space.store, "parent", *deleted))
    by_parent: dict[str, list[str]] = {}
    for child in sorted(children, key=lambda child: child.position):
        by_parent.setdefault(child.parent or "", []).append(child.uid)
    for parent, uids in by_parent.items():
        new_parent = nearest_live(space, deleted[parent], "parent")
        positions = issues.positions_in_place_of(space, deleted[parent], len(uids))
        for uid, position in zip(uids, positions, strict=True):
            action.update(uid, {"parent": new_parent, "position": position})
    return {child.uid for child in children}


def _live_pointers(space: Workspace, state: StoredRecord) -> Fields:
    """Return an undeleted record's references to other records, each moved past any record that is now deleted."""
    if state.record == "note":
        return {"superseded_by": nearest_live(space, state, "superseded_by")}
    if state.record != "issue":
        return {}
    return {pointer: nearest_live(space, state, pointer) for pointer in ("parent", "plan")}

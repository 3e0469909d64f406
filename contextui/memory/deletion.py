"""Deleting, which leaves a tombstone and can be undone, and purging, which erases."""

from collections.abc import Sequence

from contextui.errors import BadInput
from contextui.memory import claims, frozen, integrity, loading, notes, references
from contextui.memory.items import Item, Note
from contextui.memory.workspace import Workspace
from contextui.store import erasure, records
from contextui.store.journal import Transaction
from contextui.store.records import State
from contextui.text import counted
from contextui.vocabulary import RECORDS


def delete(space: Workspace, targets: Sequence[str]) -> list[Item]:
    if not targets:
        raise BadInput("Name at least one record to delete.")
    with space.action("delete") as action:
        uids = [state.uid for state in references.resolve_all(space, targets)]
        bury(space, action, uids)
    return loading.load_all(space, Item, uids)


def undelete(space: Workspace, targets: Sequence[str]) -> list[Item]:
    with space.action("undelete") as action:
        states = references.resolve_all(space, targets, *RECORDS, "session", deleted=True)
        for state in states:
            action.update(state.uid, {"deleted_at": None})
        for state in action.changed:
            integrity.check(space.store, action.update(state.uid, _reattached(space, state)))
    return loading.load_all(space, Item, (state.uid for state in states))


def prune(space: Workspace) -> list[Note]:
    """Delete the expired notes. `notes.prunable` is the preview."""
    with space.action("prune") as action:
        uids = notes.prunable(space).uids
        bury(space, action, uids)
    return loading.load_all(space, Note, uids)


def purge(space: Workspace, reference: str) -> Item:
    """Erase a record's text for good: from the journal, checkpoints, the index, the file and backups."""
    with space.action("purge") as action:
        state = _purgeable(space, reference)
        if state.live:
            bury(space, action, [state.uid])
        for checkpoint in records.linking_to(space.store, frozen.HOLDS, state.uid):
            action.update(checkpoint.uid, {f"{frozen.HOLDS}:{state.uid}": None})
        action.erase(state.uid)
    if not erasure.finish(space.store):
        space.notice("Another process is using the store, so the text is erased from its file at the next open.")
    return loading.load(space, Item, state.uid)


def bury(space: Workspace, action: Transaction, uids: Sequence[str]) -> None:
    """Delete records, and close the gaps: what they replaced or held does not vanish with them."""
    store = space.store
    moved = set()
    for uid in uids:
        action.update(uid, {"deleted_at": action.now})
    for uid in uids:
        state = action.update(uid, {})
        if state.record == "note":
            for old in integrity.pointing_to(store, "superseded_by", uid):
                action.update(old.uid, {"superseded_by": nearest_live(space, state, "superseded_by")})
        elif state.record == "issue":
            claims.end(space, uid, force=True)
            for child in integrity.pointing_to(store, "parent", uid):
                moved.add(action.update(child.uid, {"parent": nearest_live(space, state, "parent")}).uid)
        elif state.record == "plan":
            for member in integrity.pointing_to(store, "plan", uid):
                moved.add(action.update(member.uid, {"plan": None}).uid)
    if moved:
        space.notice(f"Kept the {counted(len(moved), 'issue')} that stood under it.")


def _purgeable(space: Workspace, reference: str) -> State:
    """Also a record whose making was undone, since its text is still in the journal."""
    for state in records.where(space.store, "handle", reference):
        if state.project == space.project and state.get("gone") == "unmade":
            return state
    return references.resolve(space, reference, *RECORDS, "session", deleted=True)


def nearest_live(space: Workspace, state: State, pointer: str) -> str | None:
    seen = {state.uid}
    while (uid := state.get(pointer)) and uid not in seen and (target := records.get(space.store, uid)):
        if target.live:
            return target.uid
        seen.add(uid)
        state = target
    return None


def _reattached(space: Workspace, state: State) -> records.Fields:
    """Pointers for a revived record, past whatever was deleted in the meantime."""
    if state.record == "note":
        return {"superseded_by": nearest_live(space, state, "superseded_by")}
    if state.record != "issue":
        return {}
    parent = nearest_live(space, state, "parent")
    above = records.get(space.store, parent) if parent else None
    return {"parent": parent, "plan": nearest_live(space, above or state, "plan")}

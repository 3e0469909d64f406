"""Deleting, which leaves a tombstone and can be undone, and purging, which erases."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from contextui import paths
from contextui.core import integrity, loading, notes, references
from contextui.core.work import claims, placement
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.model import vocabulary
from contextui.model.items import Item, Note
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.store import files, journal, merge, purge_rules, records, replay
from contextui.store.journal import Transaction
from contextui.store.purge import erase, find_in_undone_import, finish, journal_copies
from contextui.text import counted, fold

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
        bury(space, action, uids)
    return loading.load_all(space, Item, uids)


def undelete(space: Workspace, targets: Sequence[str]) -> list[Item]:
    with space.action("undelete") as action:
        states = references.resolve_all(space, targets, *RECORDS, "session", deleted=True)
        for state in states:
            if state.live:
                space.notices.add(f"{references.mention(state)} is not deleted.")
        deleted = [state for state in states if not state.live]
        action.update_all(detached(space, deleted))
        for state in action.update_all({state.uid: {"deleted_at": None} for state in deleted}):
            action.update(state.uid, _reattached(space, state))
        integrity.check(space.store, *action.changed)
        placement.settle_plans(space, action)
    return loading.load_all(space, Item, (state.uid for state in states))


def prune(space: Workspace, limit: int | None = None) -> list[Note]:
    """Delete the expired notes; with a limit, the oldest. `notes.prunable` is the preview."""
    with space.action("prune") as action:
        uids = notes.prunable(space).uids
        uids = uids if limit is None else uids[::-1][:limit]
        bury(space, action, uids)
    return loading.load_all(space, Note, uids)


def purge(space: Workspace, reference: str) -> Item:
    """Erase a record's text for good, with every copy that contextui made of it.

    A project or a context branch holds other records, so it lives on, and loses only its names and descriptions.
    """
    from contextui.core import purged_files
    from contextui.store import copied_text

    store = space.store
    with space.action(purge_rules.VERB) as action:
        state = _purgeable(space, action, reference)
        if state.record in _CONTAINERS and state.get("gone") != "purged":
            places = copied_text.places_of_fields(store, state.uid, ("title", "body"))
            erased = erase(store, state.project, places, are_journaled=False)
            journal_copies(store, action.origin)
            is_here = state.uid == space.project and space.is_in_own_folder
            with _purging_in(space, action, state.project) as there:
                there.update(state.uid, {"title": space.anchor.name if is_here else state.handle})
        else:
            selves = [state, *_earlier_selves(space, state)]
            whole = purge_rules.PurgeSet({one.uid for one in selves})
            erased = erase(store, state.project, whole, are_journaled=False)
            journal_copies(store, action.origin)
            for one in selves:
                with _purging_in(space, action, one.project) as there:
                    _erase_record(space, there, one.uid)
            for project in store.column(_CHANGED_FROM, [state.uid, state.project]):
                with _purging_in(space, action, project) as there:  # Its remotes have those changes of a session.
                    there.affirm(state.uid, {"gone": "purged"})
    _tell_of_copies(
        space, erased.copies - {state.uid}, set(copied_text.records_containing(store, erased.texts)) - {state.uid}
    )
    purged_files.erase(space, erased)
    finish_purge(space)
    return loading.load(space, Item, state.uid)


def finish_purge(space: Workspace) -> None:
    """Erase the text from the files in the store's folder, and say what is left to do."""
    store = space.store
    kept = [*files.backups_in(store.home), *(store.home / paths.DAMAGED_DIR).glob("*")]
    if not finish(store, min(store.timeout, _PURGE_PATIENCE_SECONDS)):
        space.notices.add(
            "The store is in use, or a backup cannot be written, so the text is still in a file. "
            "Erasing it is finished at the next open."
        )
    for path in (path for path in kept if not path.exists()):
        space.notices.add(f"Deleted the backup {path}: it was too damaged to erase the text from.")
    if space.has_remotes:
        space.notices.add(
            "Sync to erase it from remotes and other stores. If it was a secret that was synced, replace it."
        )


def bury(space: Workspace, action: Transaction, uids: Sequence[str]) -> None:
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
        positions = placement.positions_in_place_of(space, buried[uid], len(children))
        for child, position in zip(children, positions, strict=True):
            action.update(child.uid, {"parent": parent, "position": position})
    members = [action.update(member.uid, {"plan": None}) for member in integrity.pointing_to(store, "plan", *buried)]
    if kept := {issue.uid for group in (members, *orphans.values()) for issue in group}:
        space.notices.add(f"Kept the {counted(len(kept), 'issue')} that stood under it.")
    if current_again:
        space.notices.add(f"That makes the {counted(current_again, 'note')} it had replaced current again.")


def detached(space: Workspace, deleted: Sequence[StoredRecord]) -> dict[str, Fields]:
    """The changes that give deleted records back what `bury` took from them, unless it has been moved since."""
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


def _purgeable(space: Workspace, action: Transaction, reference: str) -> StoredRecord:
    """Also a record whose making was undone, since its text is still in the journal, and any project."""
    try:
        return references.resolve(space, reference, *RECORDS, "session", *_CONTAINERS, deleted=True)
    except NotFound:
        named = records.where(space.store, "handle", reference) or records.where(space.store, "name", fold(reference))
        found = [
            state
            for state in named
            if state.record == "project" or (state.project == space.project and state.get("gone") == "unmade")
        ]
        if len(found) == 1:
            return found[0]
        if making := find_in_undone_import(space.store, space.project, reference):
            uid, fields = making
            return action.create(uid, fields | {"deleted_at": action.now, "gone": "purged"})
        raise


def _earlier_selves(space: Workspace, state: StoredRecord) -> list[StoredRecord]:
    """A plan that moves to another project leaves its history, and that of its issues, in deleted records."""
    namesakes = records.where(space.store, "handle", state.handle) if state.record in ("plan", "issue") else []
    return [
        other
        for other in namesakes
        if other.uid != state.uid and not other.live and other.get("created_at") == state.get("created_at")
        if space.store.run(_HAS_MOVED, [other.uid])
    ]


def _purging_in(space: Workspace, action: Transaction, project: str) -> AbstractContextManager[Transaction]:
    """A change is journaled in the project that it has to travel with."""
    if project == action.origin.project:
        return nullcontext(action)
    return journal.transaction(space.store, action.origin._replace(project=project), purge_rules.VERB)


def _erase_record(space: Workspace, action: Transaction, uid: str) -> None:
    if action.update(uid, {}).live:
        bury(space, action, [uid])
    for pointer in _TAKEN:  # Deleted records too, or undoing their deletion would lead nowhere.
        for other in records.where(space.store, pointer, uid):
            if other.record != "checkpoint":
                action.update(other.uid, {pointer: nearest_live(space, other, pointer)})
    for checkpoint in records.linking_to(space.store, vocabulary.HOLDS, uid):
        if checkpoint.record == "checkpoint":
            action.update(checkpoint.uid, {f"{vocabulary.HOLDS}:{uid}": None})
    action.erase(uid)


def _tell_of_copies(space: Workspace, copies: set[str], holders: set[str]) -> None:
    def listed(uids: set[str]) -> str:
        states = records.where(space.store, "uid", *uids, without=vocabulary.HOLDS)
        names = sorted(f"{state.record} {state.handle}" + ("" if state.live else " (deleted)") for state in states)
        return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")

    if copies:
        space.notices.add(f"Also erased the copies of its text in {listed(copies)}.")
    if names := listed(holders):
        space.notices.add(
            f"Some of its text is also in {names}, where it is no copy of this. Purge that too if need be."
        )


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

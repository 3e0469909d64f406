"""Undo and redo. Each appends the inverse of an operation to the journal, and never overwrites a later change."""

from collections.abc import Collection

from contextui.clock import local_time
from contextui.core import claims, conflicts, constraints, history, issues
from contextui.core.differences import field_label
from contextui.core.history import Operation
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, Conflict, Message, NextStep, NotFound
from contextui.model.records import Fields, StoredRecord, merged
from contextui.model.vocabulary import ISSUE_LINKS
from contextui.store import history_queries, journal, merge, record_queries, records, replay
from contextui.store.journal import Transaction
from contextui.store.merge import Entry
from contextui.store.operations import LOCAL
from contextui.text import counted, quoted

_REQUIRED_POINTERS = ("parent", "plan", "superseded_by", "scope")
"""The fields whose target must not be deleted."""


def undo(space: Workspace, operation: str | None = None) -> Operation:
    """Undo an operation by any actor, and return the new undo operation. The default is the caller's last operation."""
    if operation is None and (done := _undo_from_outside(space, "import", "project.delete", "redo")):
        return done
    with space.one_step(), space.action("undo") as action:
        if operation is None:
            uid = history_queries.last_undoable(space, space.actor.instance)
            if uid is None:
                raise NotFound(
                    "You have nothing to undo in this project.", NextStep("{} lists everyone's actions.", Action("log"))
                )
        else:
            uid = _uid_to_undo(space, history.resolve(space, operation))
        _revert_step(space, action, uid)
    return history.load(space, action.uid)


def redo(space: Workspace) -> Operation:
    """Revert the caller's last undo, unless they have done something new since."""
    if done := _undo_from_outside(space, "undo"):
        return done
    with space.one_step(), space.action("redo") as action:
        uid = history_queries.last_redoable(space, space.actor.instance)
        if uid is None:
            raise NotFound("You have nothing to redo. Redo follows an undo, until you do something new.")
        _revert_step(space, action, uid)
    return history.load(space, action.uid)


def _undo_from_outside(space: Workspace, *verbs: str) -> Operation | None:
    """In a folder without a project, revert the caller's last step in another project if it has one of these verbs.

    Such a folder has no journal of its own, but projects can be imported or deleted from it.
    """
    if space.project or not (last := journal.last_batch(space.store, space.actor.instance)):
        return None
    project, uid, verb = last
    if verb not in verbs:
        return None
    with space.one_step(), space.delegate_to(space.for_project(project)) as there:
        return undo(there, uid)


def _uid_to_undo(space: Workspace, operation: Operation) -> str:
    """Return the uid of the operation to revert in order to undo `operation`: its last redo, or else its own uid."""
    if operation.verb in ("purge", "project.create"):
        raise BadInput(f"Operation {operation.id} ({operation.summary}) cannot be undone.")
    uid, undone = history.latest_reversal(space, operation.uid)
    if undone:
        last = history.load(space, uid)
        raise Conflict(f"{last.actor} has undone {operation.id} already. Undoing {last.id} does it again.")
    return uid


def _revert_step(space: Workspace, action: Transaction, uid: str) -> None:
    """Revert an operation and, if its action wrote to several projects, its counterparts in the others."""
    _revert(space, action, uid)
    others = journal.batched_with(space.store, uid)
    for project, other in others:
        standing, undone = history.latest_reversal(space, other)
        if not undone:  # A teammate who has only that project may have undone this part.
            with space.delegate_to(space.for_project(project)) as there, there.action("undo") as part:
                try:
                    _revert(there, part, standing)
                except Conflict as error:
                    (home,) = records.where(space.store, "uid", project)
                    raise Conflict(Message(error.message, f" That is in the project {quoted(home.title)}.")) from None
    if others:
        homes = records.where(space.store, "uid", space.project, *(project for project, _ in others))
        space.notices.add(f"This step spans the projects {', '.join(sorted(quoted(one.title) for one in homes))}.")


def _revert(space: Workspace, action: Transaction, uid: str) -> None:
    store = space.store
    action.reverts = uid
    operation = history_queries.get(store, uid)
    assert operation
    action.verb = "redo" if operation.verb == "undo" else "undo"
    action.may_break_rules = operation.verb == "resolve"  # Undoing that brings the conflict back.
    uids = replay.changed_by(store, uid)
    if operation.replica == LOCAL and (not uids or replay.local_changes(store, uid)):
        action.kind = "local"
        _revert_local(space, action, uid, operation.sequence, operation.reverts)
    else:
        _revert_changes(space, action, uids)
    claims.revert(space, action, uid)


def _revert_local(space: Workspace, action: Transaction, uid: str, arrivals: int, reverted: str | None) -> None:
    """Revert an operation that exists only in this store: an import, a local deletion, or the undo of either.

    Undoing a local deletion needs no work here, because the journal drops a reverted local change by itself.
    """
    from contextui.store import import_undo

    store = space.store
    if arrivals:
        _undo_import(space, action, uid)
    elif reverted:
        before = journal.length(store)
        if import_undo.restore(store, space.project, uid):
            conflicts.merge_duplicates(space.for_project(space.project))
        action.make_undo_step(imported=journal.length(store) - before)
        deletion = replay.local_changes(store, reverted)
        standing = {one.uid for one in records.where(store, "uid", *deletion) if one.gone != "purged"}
        action.update_all({record: change for record, change in deletion.items() if record in standing})


def _undo_import(space: Workspace, action: Transaction, mark: str) -> None:
    """Remove the operations that the journal import `mark` added. Raises `Conflict` if later changes depend on them."""
    from contextui.store import import_undo

    planned = import_undo.plan(space.store, space.project, mark)
    for uid, entries in planned.histories.items():
        for name in sorted(planned.later_changes(uid), key=_reporting_order):
            (state,) = records.where(space.store, "uid", uid)
            if state.gone == "purged":
                raise Conflict(f"Cannot undo that: {state.handle} has been purged since. Delete the other records.")
            raise _changed_since_error(space, state, entries, name)
    if planned.given_out:
        raise Conflict(
            "Cannot undo that: later changes to its records have been synced or exported. "
            "Delete the records that you do not want."
        )
    vanishing = [one.changed({"deleted_at": 1, "gone": "unmade"}) for one in planned.vanishing(space.store)]
    _end_claims(space, vanishing)
    _refuse_if_needed(space, vanishing, despite=planned.histories)
    import_undo.execute(space.store, planned, action.uid)
    if planned.kept:
        space.notices.add(
            f"{counted(planned.kept, 'operation')} of that import had been synced, and stay: they are the team's now. "
            "Delete the records that you do not want."
        )


def _revert_changes(space: Workspace, action: Transaction, uids: list[str]) -> None:
    store = space.store
    histories = replay.histories(store, uids)
    states = [state for state in records.where(store, "uid", *uids) if state.gone != "purged"]
    if uids and not states:
        raise Conflict("What that changed has been purged since, and cannot be brought back.")
    purged = record_queries.purged(store)
    action.update_all({state.uid: _inverse(space, action, state, histories[state.uid], purged) for state in states})
    if not action.may_break_rules:
        _check_result(space, action.changed)
        # The undo may restore a reference to a record that this store never received.
        pointers = ("parent", "plan", "superseded_by")
        targets = {uid for state in action.changed for name in pointers if (uid := state.fields.get(name))}
        action.may_break_rules = not targets <= set(records.uids_with(store, "uid", list(targets)))
    issues.inherit_plans(space, action)


def _inverse(
    space: Workspace, action: Transaction, state: StoredRecord, entries: list[Entry], purged: set[str]
) -> Fields:
    """Return the change that reverts the operation's change to one record, or raise `Conflict`.

    A purge never blocks an undo, and an undo never restores a reference to a purged record.
    """
    index = next(index for index, entry in enumerate(entries) if entry.operation == action.reverts)
    is_creation = not entries[index].replaces
    if state.record == "note_set":  # Other checkpoints may share it.
        return {}
    if is_creation and _is_also_created(space, entries, index):
        return {}
    state = state._replace(fields=merge.fold(entries))  # Without a merge's repairs, which are nobody's later change.
    before = merge.fold(entries[:index])
    if is_creation or not before:
        after = merge.fold([entry for entry in entries if not entry.replaces])
        inverse: Fields = {"deleted_at": action.now, "gone": "unmade"}
    else:
        after = merge.fold(entries[: index + 1])
        inverse = {name: before.get(name) for name in entries[index].names}
    _refuse_if_changed_since(space, state, entries, after, inverse, purged)
    if state.fields.get("updated_at") != after.get("updated_at"):
        inverse.pop("updated_at", None)
        inverse |= _time_of_version(entries, merged(state.fields, inverse))
    return {name: value for name, value in inverse.items() if not _refers_to(purged, name, value)}


def _refuse_if_changed_since(
    space: Workspace, state: StoredRecord, entries: list[Entry], after: Fields, inverse: Fields, purged: set[str]
) -> None:
    """Raise `Conflict` if a field that the undo would set has changed since the operation.

    `after` has the record's fields right after the operation. If the undo deletes the record, every field is checked.
    """
    guarded = {*after, *state.fields} if inverse.get("deleted_at") else {*inverse, "deleted_at"}
    changed = [name for name in guarded - {"updated_at"} if state.fields.get(name) != after.get(name)]
    for name in sorted(changed, key=_reporting_order):
        if not _refers_to(purged, name, after.get(name)) and history.last_writer(space, entries, name).verb != "purge":
            raise _changed_since_error(space, state, entries, name)


def _is_also_created(space: Workspace, entries: list[Entry], index: int) -> bool:
    """Return whether someone else has imported the same record too, and has not undone that."""
    others = (entry for entry in entries if not entry.replaces and entry is not entries[index])
    return any(not history.latest_reversal(space, entry.operation)[1] for entry in others)


def _reporting_order(name: str) -> tuple[bool, str]:
    """Return a sort key that puts the fields `deleted_at` and `body` first, since they explain a conflict best."""
    return name not in ("deleted_at", "body"), name


def _changed_since_error(space: Workspace, state: StoredRecord, entries: list[Entry], name: str) -> Conflict:
    writer = history.last_writer(space, entries, name)
    return Conflict(
        f"Cannot undo that: {writer.actor} changed the {field_label(state.record, name)} of "
        f"{mention(state)} since ({local_time(writer.at)}).",
        NextStep(
            "Undo {} first.",
            writer.id,
            for_agents=NextStep("Leave it, or change the record with {}.", Action("edit")),
            for_dialects="Leave it as it is.",
        ),
    )


def _time_of_version(entries: list[Entry], wanted: Fields) -> Fields:
    """Return the `updated_at` of the earlier version that has exactly these fields, if there is one."""
    fields: Fields = {}
    for entry in entries:
        fields = merge.applied(fields, entry.fields)
        if fields | {"updated_at": None} == wanted | {"updated_at": None}:
            return {"updated_at": fields.get("updated_at")}
    return {}


def _refers_to(uids: set[str], name: str, value: object) -> bool:
    return value in uids if name in _REQUIRED_POINTERS else value is not None and name.partition(":")[2] in uids


def _check_result(space: Workspace, changed: list[StoredRecord]) -> None:
    store = space.store
    constraints.check(store, *changed)
    _refuse_if_dangling(space, [state for state in changed if state.live])
    _end_claims(space, changed)
    _refuse_if_needed(space, changed)


def _end_claims(space: Workspace, changed: list[StoredRecord]) -> None:
    for state in changed:
        if state.record == "issue" and (not state.live or state.status == "closed"):
            claims.end(space, state.uid, force=False)  # Refuses if someone else is working on it.


def _refuse_if_needed(space: Workspace, changed: list[StoredRecord], despite: Collection[str] = ()) -> None:
    """Raise `Conflict` if an undeleted record that is not in `despite` depends on a record that the undo removes."""
    store = space.store
    removed = [state for state in changed if not state.live]
    needed = [state.uid for state in removed if state.gone or state.record in ("issue", "plan", "note")]
    gone = [state.uid for state in changed if state.gone]
    targets = dict.fromkeys(_REQUIRED_POINTERS, needed)
    targets |= {"caused_by": gone, "uid": record_queries.linking_to(store, ISSUE_LINKS, gone)}
    for column, uids in targets.items():
        if dependents := [one for one in constraints.pointing_to(store, column, *uids) if one.uid not in despite]:
            first = dependents[0]
            raise Conflict(
                f"Cannot undo that: {first.record} {mention(first)}, by {first.actor}, "
                "depends on it. Delete or move that first."
            )


def _refuse_if_dangling(space: Workspace, states: list[StoredRecord]) -> None:
    """Refuse if one of the records would refer to a deleted parent, plan or replacement."""
    pointers = {"issue": ("parent", "plan"), "note": ("superseded_by",)}
    needs = {uid: state for state in states for uid in map(state.fields.get, pointers.get(state.record, ())) if uid}
    for target in records.where(space.store, "uid", *needs):
        if not target.live:
            raise Conflict(
                f"Cannot undo that: {mention(needs[target.uid])} needs {mention(target)}, which has been deleted. "
                "Bring that back first."
            )

"""Undo and redo. Each appends the inverse of an operation; neither ever overwrites a later change."""

from collections.abc import Collection

from peewee import SQL, Value, fn

from contextui.clock import local_time
from contextui.core import claims, conflicts, integrity, issues
from contextui.core.differences import field_label
from contextui.core.history import Operation, last_writer, latest_reversal, load, resolve
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, Conflict, Message, NextStep, NotFound
from contextui.model.records import Fields, StoredRecord, merged
from contextui.model.vocabulary import ISSUE_LINKS
from contextui.store import claim_queries, import_undo, journal, merge, records, replay
from contextui.store.conditions import Sql
from contextui.store.journal import Transaction
from contextui.store.merge import Entry
from contextui.store.models import Change, Link, Local, Record, each
from contextui.store.models import Operation as Journal
from contextui.store.operations import LOCAL
from contextui.text import counted, quoted

_HOLDING_POINTERS = ("parent", "plan", "superseded_by", "scope")
"""Pointers whose target must not be deleted."""


def undo(space: Workspace, operation: str | None = None) -> Operation:
    """Take back an operation of anyone's; by default the caller's last. Returns the new operation."""
    if operation is None and (done := _from_outside(space, "import", "project.delete", "redo")):
        return done
    with space.one_step(), space.action("undo") as action:
        if operation is None:
            uid = _latest(space, Journal.verb.not_in(["undo", "purge"]) & _is_in_force())
            if uid is None:
                raise NotFound(
                    "You have nothing to undo in this project.", NextStep("{} lists everyone's actions.", Action("log"))
                )
        else:
            uid = _undoable(space, resolve(space, operation))
        _revert_step(space, action, uid)
    return load(space, action.uid)


def redo(space: Workspace) -> Operation:
    """Take back the caller's last undo, unless they have done something new since."""
    if done := _from_outside(space, "undo"):
        return done
    with space.one_step(), space.action("redo") as action:
        uid = _latest(space, (Journal.verb == "undo") & _is_in_force())
        if uid and _latest(space, (Journal.uid == uid) | Journal.verb.not_in(["undo", "redo"])) != uid:
            uid = None
        if uid is None:
            raise NotFound("You have nothing to redo. Redo follows an undo, until you do something new.")
        _revert_step(space, action, uid)
    return load(space, action.uid)


def _from_outside(space: Workspace, *verbs: str) -> Operation | None:
    """A folder that is no project has no journal, yet others may have been imported into or deleted from it."""
    last = None if space.project else journal.last_batch(space.store, space.actor.instance)
    if not last or last[2] not in verbs:
        return None
    with space.one_step(), space.delegate_to(space.for_project(last[0])) as there:
        return undo(there, last[1])


def _latest(space: Workspace, condition: Sql) -> str | None:
    """The caller's latest such operation.

    What they did on another machine is later than what they did here only if it arrived afterwards, and its time is
    later too without being in the future.
    """
    own = Journal.select(Journal.uid, Journal.n, Journal.at).where(
        Journal.project == space.project, Journal.instance == space.actor.instance, condition
    )
    here = space.store.run(own.where(Journal.origin == space.project).order_by(Journal.n.desc()).limit(1))
    for _, n, at in here:
        own = own.where(Journal.n > n, Journal.at > min(at, space.now()), Journal.at <= space.now())
    uid: str | None = space.store.value(own.order_by(Journal.clock.desc()).limit(1))
    return uid or (here[0][0] if here else None)


def _is_in_force() -> Sql:
    """Neither undone, nor about purged records alone, nor a claim that was refused."""
    later = Journal.alias()
    is_reverted = fn.EXISTS(later.select(SQL("1")).where(later.reverts == Journal.uid))
    unpurged = (
        Change.select(SQL("1"))
        .join(Record, on=Record.uid == Change.record)
        .where(Change.operation == Journal.uid, fn.coalesce(Record.gone, "") != "purged")
    )
    has_claims = fn.EXISTS(Local.select(SQL("1")).where(Local.name == Value(claim_queries.KEY).concat(Journal.uid)))
    is_mark = (Journal.replica == LOCAL) & Journal.verb.not_in(claim_queries.STEP_VERBS)
    return ~is_reverted & (fn.EXISTS(unpurged) | is_mark | Journal.batch.is_null(False) | has_claims)


def _undoable(space: Workspace, operation: Operation) -> str:
    if operation.verb in ("purge", "project.create"):
        raise BadInput(f"Operation {operation.id} ({operation.summary}) cannot be undone.")
    uid, undone = latest_reversal(space, operation.uid)
    if undone:
        last = load(space, uid)
        raise Conflict(f"{last.actor} has undone {operation.id} already. Undoing {last.id} does it again.")
    return uid


def _revert_step(space: Workspace, action: Transaction, uid: str) -> None:
    """An action that wrote to several projects is taken back in all of them."""
    _revert(space, action, uid)
    others = journal.batched_with(space.store, uid)
    for project, other in others:
        standing, undone = latest_reversal(space, other)
        if not undone:  # A teammate, who has only that project, may have taken it back.
            with space.delegate_to(space.for_project(project)) as there, there.action("undo") as part:
                try:
                    _revert(there, part, standing)
                except Conflict as error:
                    (home,) = records.where(space.store, "uid", project)
                    raise Conflict(
                        Message(error.message, f" That is in the project {quoted(home.get('title'))}.")
                    ) from None
    if others:
        homes = records.where(space.store, "uid", space.project, *(project for project, _ in others))
        space.notices.add(
            f"This step spans the projects {', '.join(sorted(quoted(one.get('title')) for one in homes))}."
        )


def _revert(space: Workspace, action: Transaction, uid: str) -> None:
    store = space.store
    action.reverts = uid
    query = "SELECT verb, replica, sequence, reverts FROM operation WHERE uid = ?"
    ((verb, replica, sequence, reverted),) = store.run(query, [uid])
    action.verb = "redo" if verb == "undo" else "undo"
    action.may_break_rules = verb == "resolve"  # That brings the conflict back.
    uids = replay.changed_by(store, uid)
    if replica == LOCAL and (not uids or replay.local_changes(store, uid)):
        action.kind = "local"
        _revert_local(space, action, uid, sequence, reverted)
    else:
        _revert_changes(space, action, uids)
    claims.revert(space, action, uid)


def _revert_local(space: Workspace, action: Transaction, uid: str, arrivals: int, reverted: str | None) -> None:
    """An import or a deletion in this store alone, or the undo of one. The journal lifts such a deletion by itself."""
    store = space.store
    if arrivals:
        _withdraw(space, action, uid)
    elif reverted:
        before = journal.length(store)
        if import_undo.restore(store, space.project, uid):
            conflicts.merge_duplicates(space.for_project(space.project))
        action.make_undo_step(imported=journal.length(store) - before)
        deletion = replay.local_changes(store, reverted)
        standing = {one.uid for one in records.where(store, "uid", *deletion) if one.get("gone") != "purged"}
        action.update_all({record: change for record, change in deletion.items() if record in standing})


def _withdraw(space: Workspace, action: Transaction, mark: str) -> None:
    planned = import_undo.plan(space.store, space.project, mark)
    for uid, history in planned.histories.items():
        for name in sorted(planned.later_changes(uid), key=_most_telling):
            (state,) = records.where(space.store, "uid", uid)
            if state.get("gone") == "purged":
                raise Conflict(f"Cannot undo that: {state.handle} has been purged since. Delete the other records.")
            raise _overtaken(space, state, history, name)
    if planned.given_out:
        raise Conflict(
            "Cannot undo that: later changes to its records have been synced or exported. "
            "Delete the records that you do not want."
        )
    vanishing = [
        one._replace(fields=one.fields | {"deleted_at": 1, "gone": "unmade"}) for one in planned.vanishing(space.store)
    ]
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
    states = [state for state in records.where(store, "uid", *uids) if state.get("gone") != "purged"]
    if uids and not states:
        raise Conflict("What that changed has been purged since, and cannot be brought back.")
    purged = set(store.column("SELECT uid FROM record WHERE gone = 'purged'"))
    action.update_all({state.uid: _inverse(space, action, state, histories[state.uid], purged) for state in states})
    if not action.may_break_rules:
        _check_result(space, action.changed)
        # A pointer to a record that never arrived may have come back.
        pointed_to = {state.get(name) for state in action.changed for name in ("parent", "plan", "superseded_by")}
        action.may_break_rules = not pointed_to <= {None, *records.uids_with(store, "uid", list(pointed_to))}
    issues.settle_plans(space, action)


def _inverse(
    space: Workspace, action: Transaction, state: StoredRecord, history: list[Entry], purged: set[str]
) -> Fields:
    """What takes back the operation's change to one record. A purge blocks no undo, and no undo leads to it."""
    index = next(index for index, entry in enumerate(history) if entry.operation == action.reverts)
    if state.record == "note_set":  # Other checkpoints may share it.
        return {}
    if not history[index].replaces and _is_also_made(space, history, index):
        return {}
    state = state._replace(fields=merge.fold(history))  # What a merge had to mend is nobody's later change.
    before = merge.fold(history[:index])
    after = merge.fold(history[: index + 1])
    inverse = {name: before.get(name) for name in history[index].names}
    if not before or not history[index].replaces:
        after = merge.fold([entry for entry in history if not entry.replaces])
        inverse = {"deleted_at": action.now, "gone": "unmade"}
    # A record may only vanish, or be changed back, while nobody else has built on it.
    guarded = {*after, *state.fields} if inverse.get("deleted_at") else {*inverse, "deleted_at"}
    overtaken = [name for name in guarded - {"updated_at"} if state.get(name) != after.get(name)]
    for name in sorted(overtaken, key=_most_telling):
        if _refers_to(purged, name, after.get(name)):
            continue
        if last_writer(space, history, name).verb != "purge":
            raise _overtaken(space, state, history, name)
    if state.get("updated_at") != after.get("updated_at"):
        inverse.pop("updated_at", None)
        inverse |= _time_of_version(history, merged(state.fields, inverse))
    return {name: value for name, value in inverse.items() if not _refers_to(purged, name, value)}


def _is_also_made(space: Workspace, history: list[Entry], index: int) -> bool:
    """Whether someone else has imported the same record, and has not undone that."""
    others = (entry for entry in history if not entry.replaces and entry is not history[index])
    return any(not latest_reversal(space, entry.operation)[1] for entry in others)


def _most_telling(name: str) -> tuple[bool, str]:
    return name not in ("deleted_at", "body"), name


def _overtaken(space: Workspace, state: StoredRecord, history: list[Entry], name: str) -> Conflict:
    writer = last_writer(space, history, name)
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


def _time_of_version(history: list[Entry], wanted: Fields) -> Fields:
    """A record that undos have led back to an earlier version, in whatever order, has that version's time."""
    fields: Fields = {}
    for entry in history:
        fields = merge.applied(fields, entry.fields)
        if fields | {"updated_at": None} == wanted | {"updated_at": None}:
            return {"updated_at": fields.get("updated_at")}
    return {}


def _refers_to(uids: set[str], name: str, value: object) -> bool:
    return value in uids if name in _HOLDING_POINTERS else value is not None and name.partition(":")[2] in uids


def _check_result(space: Workspace, changed: list[StoredRecord]) -> None:
    store = space.store
    integrity.check(store, *changed)
    _refuse_if_dangling(space, [state for state in changed if state.live])
    _end_claims(space, changed)
    _refuse_if_needed(space, changed)


def _end_claims(space: Workspace, changed: list[StoredRecord]) -> None:
    for state in changed:
        if state.record == "issue" and (not state.live or state.get("status") == "closed"):
            claims.end(space, state.uid, force=False)  # Refuses if someone else is working on it.


def _refuse_if_needed(space: Workspace, changed: list[StoredRecord], despite: Collection[str] = ()) -> None:
    """If a live record depends on one that goes, unless its uid is in `despite`."""
    store = space.store
    needed = [s.uid for s in changed if not s.live and (s.get("gone") or s.record in ("issue", "plan", "note"))]
    unmade = [state.uid for state in changed if state.get("gone")]
    linked = Link.select(Link.source).where(Link.kind.in_(ISSUE_LINKS), Link.target.in_(each(unmade)))
    ties = [*((pointer, needed) for pointer in _HOLDING_POINTERS), ("caused_by", unmade), ("uid", store.column(linked))]
    for column, uids in ties:
        if dependants := [one for one in integrity.pointing_to(store, column, *uids) if one.uid not in despite]:
            first = dependants[0]
            raise Conflict(
                f"Cannot undo that: {first.record} {mention(first)}, by {first.get('actor')}, "
                "depends on it. Delete or move that first."
            )


def _refuse_if_dangling(space: Workspace, states: list[StoredRecord]) -> None:
    pointers = {"issue": ("parent", "plan"), "note": ("superseded_by",)}
    needs = {uid: state for state in states for uid in map(state.get, pointers.get(state.record, ())) if uid}
    for target in records.where(space.store, "uid", *needs):
        if not target.live:
            raise Conflict(
                f"Cannot undo that: {mention(needs[target.uid])} needs {mention(target)}, which has been deleted. "
                "Bring that back first."
            )

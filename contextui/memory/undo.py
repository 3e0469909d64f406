"""Undo and redo. Each appends the inverse of an operation; neither ever overwrites a later change."""

from peewee import SQL, fn

from contextui.clock import local_time
from contextui.errors import BadInput, Conflict, NotFound
from contextui.memory import activity, claims, integrity
from contextui.memory.activity import Operation
from contextui.memory.derived import Sql
from contextui.memory.differences import field_label
from contextui.memory.references import mention
from contextui.memory.workspace import Workspace
from contextui.store import journal, records
from contextui.store.journal import Entry, Transaction
from contextui.store.models import Change, Link, Record
from contextui.store.models import Operation as Journal
from contextui.store.records import Fields, State, each
from contextui.vocabulary import ISSUE_LINKS

_HOLDING_POINTERS = ("parent", "plan", "superseded_by", "scope")
"""Pointers whose target must not be deleted."""


def undo(space: Workspace, operation: str | None = None) -> Operation:
    """Take back an operation of anyone's; by default the caller's last. Returns the new operation."""
    with space.action("undo") as action:
        if operation is None:
            uid = _last(space, Journal.verb.not_in(["undo", "purge"]))
            if uid is None:
                raise NotFound("You have nothing to undo in this project. `contextui log` lists everyone's actions.")
        else:
            uid = _undoable(space, activity.resolve(space, operation))
        _revert(space, action, uid)
    return activity.load(space, action.uid)


def redo(space: Workspace) -> Operation:
    """Take back the caller's last undo, unless they have done something new since."""
    with space.action("redo") as action:
        newest = space.store.value(
            _own(space, Journal.n).where(Journal.verb.not_in(["undo", "redo"])).order_by(Journal.n.desc()).limit(1)
        )
        uid = _last(space, (Journal.verb == "undo") & (Journal.n > (newest or 0)))
        if uid is None:
            raise NotFound("You have nothing to redo. Redo follows an undo, until you do something new.")
        _revert(space, action, uid)
    return activity.load(space, action.uid)


def _own(space: Workspace, column: Sql) -> Sql:
    return Journal.select(column).where(Journal.project == space.project, Journal.instance == space.actor.instance)


def _last(space: Workspace, condition: Sql) -> str | None:
    """The caller's newest such operation that is in force, and not about purged records alone."""
    later = Journal.alias()
    is_reverted = fn.EXISTS(later.select(SQL("1")).where(later.reverts == Journal.uid))
    unpurged = (
        Change.select(SQL("1"))
        .join(Record, on=Record.uid == Change.record)
        .where(Change.operation == Journal.uid, fn.coalesce(Record.gone, "") != "purged")
    )
    query = _own(space, Journal.uid).where(condition, ~is_reverted, fn.EXISTS(unpurged))
    uid: str | None = space.store.value(query.order_by(Journal.n.desc()).limit(1))
    return uid


def _undoable(space: Workspace, operation: Operation) -> str:
    if operation.verb in ("purge", "project.create"):
        raise BadInput(f"Operation {operation.id} ({operation.summary}) cannot be undone.")
    uid, undone = activity.standing_for(space, operation.uid)
    if undone:
        last = activity.load(space, uid)
        raise Conflict(f"{last.actor} has undone {operation.id} already. Undoing {last.id} does it again.")
    return uid


def _revert(space: Workspace, action: Transaction, uid: str) -> None:
    store = space.store
    action.reverts = uid
    action.verb = "redo" if store.value("SELECT verb FROM operation WHERE uid = ?", [uid]) == "undo" else "undo"
    uids = journal.changed_by(store, uid)
    histories = journal.histories(store, uids)
    states = [state for state in records.where(store, "uid", *uids) if state.get("gone") != "purged"]
    if uids and not states:
        raise Conflict("What that changed has been purged since, and cannot be brought back.")
    for state in states:
        action.update(state.uid, _inverse(space, action, state, histories[state.uid], uid))
    _check_result(space, action.changed)


def _inverse(space: Workspace, action: Transaction, state: State, history: list[Entry], uid: str) -> Fields:
    index = next(index for index, entry in enumerate(history) if entry.operation == uid)
    before = journal.fold(history[:index])
    after = records.merged(before, history[index].fields)
    inverse = {name: before.get(name) for name in history[index].fields}
    if not before:
        inverse = {"deleted_at": action.now, "gone": "unmade"}
    # A record may only vanish, or be changed back, while nobody else has built on it.
    vanishes = inverse.get("gone") is not None
    guarded = {*after, *state.fields} if vanishes else {*inverse, "deleted_at"}
    for name in sorted(guarded - {"updated_at"}, key=lambda name: (name not in ("deleted_at", "body"), name)):
        if state.get(name) != after.get(name) and not _left_by_purge(space, state, name):
            writer = activity.last_writer(space, history, name)
            raise Conflict(
                f"Cannot undo that: {writer.actor} changed the {field_label(state.record, name)} of "
                f"{mention(state)} since ({local_time(writer.at)}). Undo {writer.id} first."
            )
    if state.get("updated_at") != after.get("updated_at"):
        inverse.pop("updated_at", None)
    return {name: value for name, value in inverse.items() if not _left_by_purge(space, state, name)}


def _left_by_purge(space: Workspace, state: State, name: str) -> bool:
    """A purge takes its note out of every checkpoint. That blocks no undo, and no undo puts it back."""
    if state.record != "checkpoint" or not name.startswith("holds:"):
        return False
    return bool(space.store.value("SELECT gone = 'purged' FROM record WHERE uid = ?", [name.partition(":")[2]]))


def _check_result(space: Workspace, changed: list[State]) -> None:
    store = space.store
    for state in changed:
        if state.record == "issue" and (not state.live or state.get("status") == "closed"):
            claims.end(space, state.uid, force=False)  # Refuses if someone else is working on it.
        if state.live:
            integrity.check(store, state)
            _refuse_if_dangling(space, state)
    needed = [s.uid for s in changed if not s.live and (s.get("gone") or s.record in ("issue", "plan", "note"))]
    for pointer in _HOLDING_POINTERS:
        for dependant in integrity.pointing_to(store, pointer, *needed):
            raise _depends(dependant)
    unmade = [state.uid for state in changed if state.get("gone")]
    for dependant in integrity.pointing_to(store, "caused_by", *unmade):
        raise _depends(dependant)
    linked = Link.select(Link.source).where(Link.kind.in_(ISSUE_LINKS), Link.target.in_(each(unmade)))
    for dependant in integrity.pointing_to(store, "uid", *store.column(linked)):
        raise _depends(dependant)


def _refuse_if_dangling(space: Workspace, state: State) -> None:
    pointers = {"issue": ("parent", "plan"), "note": ("superseded_by",)}.get(state.record, ())
    for uid in filter(None, map(state.get, pointers)):
        if (target := records.get(space.store, uid)) and not target.live:
            raise Conflict(f"Cannot undo that: {mention(state)} needs {mention(target)}, which has been deleted.")


def _depends(dependant: State) -> Conflict:
    return Conflict(
        f"Cannot undo that: {dependant.record} {mention(dependant)}, by {dependant.get('actor')}, "
        "depends on it. Delete or move that first."
    )

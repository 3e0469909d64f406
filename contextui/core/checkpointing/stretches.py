"""The caller's present stretch of work: the session, or else all since their last checkpoint."""

from peewee import SQL, fn

from contextui.core import derived
from contextui.core.checkpointing import checkpoints
from contextui.core.derived import Sql
from contextui.core.workspace import Workspace
from contextui.store import records
from contextui.store.models import Change, Operation, Record
from contextui.store.records import State


def notes(space: Workspace, limit: int | None = None) -> list[State]:
    """The current notes that were saved in it, newest first."""
    session = space.session()
    ours = Record.session == session.uid if session else _is_set_by_caller(space, "touched_at")
    query = Record.select(Record.uid).where(derived.is_current_note(space), Record.touched_at > _start(space), ours)
    uids = space.store.column(query.order_by(Record.touched_at.desc()).limit(limit))
    return sorted(records.where(space.store, "uid", *uids), key=lambda note: note.get("touched_at"), reverse=True)


def closed_issues(space: Workspace) -> list[str]:
    """The ids of the issues that the caller closed in it."""
    closed = derived.live(space, "issue") & (Record.status == "closed") & (Record.updated_at > _start(space))
    recently = fn.json_extract(Record.extra, "$.closed_at") > _start(space)
    query = Record.select(Record.handle).where(closed, recently, _is_set_by_caller(space, "closed_at"))
    return space.store.column(query.order_by(Record.updated_at))


def _start(space: Workspace) -> int:
    """The moment before it. Bounding queries by this keeps them quick in a large project."""
    if session := space.session():
        return int(session.get("created_at")) - 1
    if own := checkpoints.newest(space, Record.parent.is_null(), _has_change_by_caller(space, Change.replaces == "")):
        return int(space.store.value(Record.select(Record.created_at).where(Record.uid == own)))
    first = Operation.select(Operation.at).where(
        Operation.project == space.project, Operation.instance == space.actor.instance
    )
    return int(space.store.value(first.order_by(Operation.n).limit(1)) or space.now()) - 1


def _is_set_by_caller(space: Workspace, field: str) -> Sql:
    return _has_change_by_caller(space, fn.json_extract(Change.fields, f"$.{field}").is_null(False))


def _has_change_by_caller(space: Workspace, condition: Sql) -> Sql:
    """By instance, since two agents of one name are two callers."""
    changes = Change.select(SQL("1")).join(Operation, "CROSS JOIN", on=None)
    by_caller = (Operation.uid == Change.operation) & (Operation.instance == space.actor.instance)
    return fn.EXISTS(changes.where(Change.record == Record.uid, by_caller, condition))

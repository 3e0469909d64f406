"""Deleting a project. It stays on record, for undo, and is listed again once anything is written to it."""

from collections import Counter

from peewee import SQL, fn

from contextui.memory import deletion, derived
from contextui.memory.derived import Sql
from contextui.memory.places import spans
from contextui.memory.workspace import Workspace
from contextui.store.models import Record


def remove(space: Workspace) -> Counter[str]:
    """Delete its notes, threads, plans and issues. Sessions stay, with their own notes and the checkpoints.

    Returns how many there were of each sort, sessions too.
    """
    with space.action("project.delete") as action:
        own_sessions = space.store.column(Record.select(Record.uid).where(spans.belonging(space, "session")))
        owner = Record.alias()
        is_a_sessions = fn.EXISTS(owner.select(SQL("1")).where(owner.uid == Record.scope, owner.record == "session"))
        query = Record.select(Record.uid, Record.record).where(
            derived.live(space, "note") & ~is_a_sessions
            | derived.live(space, "thread")
            | derived.live(space, "plan")
            | derived.live(space, "issue")
        )
        sorts: dict[str, str] = dict(space.store.run(query))
        deletion.bury(space, action, list(sorts))
        action.update_all({uid: {f"spans:{space.project}": None} for uid in own_sessions})
        action.update(space.project, {"removed_at": action.now})
    return Counter(sorts.values()) + Counter(session=len(own_sessions))


def revive(space: Workspace) -> None:
    with space.action("edit") as action:
        action.update(space.project, {"removed_at": None})


def is_listed() -> Sql:
    """For projects. Pausing or ending a session is no new use of one."""
    removed_at, other = fn.json_extract(Record.extra, "$.removed_at"), Record.alias()
    used_since = other.select(SQL("1")).where(
        other.project == Record.uid,
        other.deleted_at.is_null(),
        (other.touched_at > removed_at) | (other.record != "session") & (other.updated_at > removed_at),
    )
    return removed_at.is_null() | fn.EXISTS(used_since)

"""Queries for checkpoints, the notes that they hold, and the work that goes into one.

The queries for a checkpoint's notes are SQL text: they are recursive, or run for each checkpoint that is loaded.
"""

import json
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from peewee import JOIN, SQL, fn

from contextui.model.filters import Term
from contextui.model.vocabulary import HOLDS
from contextui.store import conditions
from contextui.store.conditions import IS_AUTOMATIC, Sql, View, live, select_uids
from contextui.store.database import Store
from contextui.store.models import Change, Operation, Record, each, literal

if TYPE_CHECKING:  # Commands that take no filter should not pay for importing it.
    from contextui.store.filter_queries import Filter


# A checkpoint that was split has the same time as its parts, and is listed before them.
_NEWEST_FIRST = (Record.touched_at.desc(), Record.n)
_SET_MEMBERS = """
    WITH RECURSIVE chain (uid, depth) AS (
        SELECT ?1, 0 UNION ALL SELECT extra ->> 'extends', depth + 1 FROM chain JOIN record USING (uid)
        WHERE depth < (SELECT count(*) FROM record WHERE project = ?2 AND record = 'note_set')
    )
    SELECT target, value ->> '$' FROM chain CROSS JOIN link ON source = uid AND kind = 'member' {among}
    ORDER BY depth DESC"""


def matching(wanted: "Filter", *, hide_automatic: bool) -> list[str]:
    """Return the uids of the checkpoints that match a filter, newest first.

    `hide_automatic` leaves out automatic checkpoints, except for the project's newest checkpoint.
    """
    condition = wanted.matching("checkpoint")
    if hide_automatic:
        condition &= ~IS_AUTOMATIC | (Record.uid == newest(wanted.view))
    return select_uids(wanted.view.store, condition, *_NEWEST_FIRST)


def newest(view: View, *conditions: Sql) -> str | None:
    """Return the project's newest checkpoint that meets the conditions."""
    query = Record.select(Record.uid).where(live(view, "checkpoint"), *conditions)
    uid: str | None = view.store.value(query.order_by(*_NEWEST_FIRST).limit(1))
    return uid


def newest_on_branch(view: View, git_branch: str | None) -> str | None:
    """Return the uid of the newest checkpoint made on a git branch, or outside any branch if `git_branch` is None.

    Checkpoints that were imported from files may have the branch `HEAD`, which counts as no branch.
    """
    return newest(view, fn.nullif(Record.branch, "HEAD") >> git_branch)


def last_manual_time(view: View, git_branch: str | None) -> int:
    """Return the time of the newest checkpoint on a git branch that was not made automatically, or else 0."""
    query = """
        SELECT touched_at FROM record WHERE project = ? AND record = 'checkpoint' AND deleted_at IS NULL
        AND nullif(branch, 'HEAD') IS ? AND extra ->> 'automatic' IS NULL ORDER BY touched_at DESC LIMIT 1"""
    return int(view.store.value(query, [view.project, git_branch]) or 0)


def newest_of_conversation(view: View, conversation: str) -> str | None:
    return newest(view, fn.json_extract(Record.extra, "$.conversation") == conversation)


def all_of_conversation(view: View, conversation: str) -> list[str]:
    """Return the checkpoints that were made at a conversation's compactions, also deleted ones."""
    is_its = fn.json_extract(Record.extra, "$.conversation") == conversation
    return select_uids(view.store, (Record.project == view.project) & (Record.record == "checkpoint") & is_its)


def automatic_with_summary(view: View) -> list[str]:
    return select_uids(view.store, live(view, "checkpoint") & IS_AUTOMATIC & Record.body.is_null(False))


def dated_after(view: View, time: int) -> list[str]:
    """Return the checkpoints whose time is later than this, newest first."""
    return select_uids(view.store, live(view, "checkpoint") & (Record.touched_at > time), *_NEWEST_FIRST)


def name_exists(view: View, folded_name: str) -> bool:
    return view.store.exists(Record.select(Record.n).where(live(view, "checkpoint"), Record.name == folded_name))


# The notes in a checkpoint


def linked_notes(store: Store, checkpoint: str) -> dict[str, str]:
    """Return the versions of the notes that a checkpoint links to directly, by uid."""
    return dict(store.run("SELECT target, value ->> '$' FROM link WHERE source = ? AND kind = ?", [checkpoint, HOLDS]))


def count_linked_notes(store: Store, checkpoint: str) -> int:
    return int(store.value("SELECT count(*) FROM link WHERE source = ? AND kind = ?", [checkpoint, HOLDS]))


def set_members(store: Store, project: str, note_set: str, among: Collection[str] | None = None) -> dict[str, str]:
    """Return the version of each note in a note set and in the sets that it extends, by uid.

    A note set is a record that lists a checkpoint's notes. If several sets list a note, the latest set wins.
    """
    if among is None:
        return dict(store.run(_SET_MEMBERS.format(among=""), [note_set, project]))
    query = _SET_MEMBERS.format(among="AND target IN (SELECT value FROM json_each(?3))")
    return dict(store.run(query, [note_set, project, json.dumps(list(among))]))


def set_size(store: Store, note_set: str) -> int:
    """Return how many notes a note set had when it was created."""
    return int(store.value("SELECT extra ->> 'note_count' FROM record WHERE uid = ?", [note_set]) or 0)


def recent_own_sets(store: Store, project: str, limit: int) -> list[str]:
    """Return the uids of the newest note sets that were created in this store.

    Sets from other stores are left out, since undoing an import could remove them.
    """
    made_here = Operation.select(SQL("1")).where(Operation.uid == Record.heads, Operation.origin == project)
    query = Record.select(Record.uid).where(
        Record.project == project,
        Record.record == literal("note_set"),
        Record.deleted_at.is_null(),
        fn.EXISTS(made_here),
    )
    return store.column(query.order_by(Record.touched_at.desc()).limit(limit))


def matching_term(wanted: "Filter", term: Term, uids: Iterable[str]) -> set[str]:
    """Return the uids of the given records that match one term of a filter, even if deleted or hidden."""
    return set(select_uids(wanted.view.store, Record.uid.in_(each(uids)) & wanted.holds(term)))


def notes_created_after(wanted: "Filter", time: int) -> list[str]:
    """Return the undeleted notes created after a time that match a filter's terms, even if they are hidden."""
    newer = live(wanted.view, "note") & (Record.created_at > time)
    return select_uids(wanted.view.store, conditions.all_of([newer, *map(wanted.holds, wanted.query.terms)]))


def operation_branches(store: Store, operations: Iterable[str]) -> dict[str, str | None]:
    """Return the git branch that each operation was made on."""
    query = Operation.select(Operation.uid, Operation.branch).where(Operation.uid.in_(each(operations)))
    return dict(store.run(query))


# The work that goes into a checkpoint


def issues_in_progress(view: View) -> list[str]:
    unclosed = live(view, "issue") & (Record.status != "closed")
    return select_uids(view.store, unclosed & (conditions.work_state(view) == "in_progress"))


def work_state(view: View, issue: str) -> str:
    return str(view.store.value(Record.select(conditions.work_state(view)).where(Record.uid == issue)))


def last_operation_not_by(store: Store, project: str, actor: str) -> str | None:
    query = Operation.select(Operation.uid).where(Operation.project == project, Operation.actor != actor)
    uid: str | None = store.value(query.order_by(Operation.n.desc()).limit(1))
    return uid


def last_checkpoint_time(view: View, instance: str) -> int | None:
    """Return when an actor's instance last created a checkpoint, other than by splitting an existing checkpoint."""
    uid = newest(view, Record.parent.is_null(), _has_change_by(instance, Change.replaces == ""))
    return int(view.store.value(Record.select(Record.created_at).where(Record.uid == uid))) if uid else None


def first_operation_time(store: Store, project: str, instance: str) -> int | None:
    query = Operation.select(Operation.at).where(Operation.project == project, Operation.instance == instance)
    time: int | None = store.value(query.order_by(Operation.n).limit(1))
    return time


def last_operation_time(store: Store, project: str) -> int | None:
    query = Operation.select(Operation.at).where(Operation.project == project)
    time: int | None = store.value(query.order_by(Operation.n.desc()).limit(1))
    return time


def notes_saved_after(
    view: View, time: int, hidden: Collection[int], *, session: str | None, instance: str, limit: int | None
) -> list[str]:
    """Return the uids of the current notes saved after a time, newest first.

    They are the notes of `session` or, if that is None, the notes that `instance` saved.
    """
    is_own = Record.session == session if session else _was_set_by(instance, "touched_at")
    query = Record.select(Record.uid).where(conditions.is_current_note(view, hidden), Record.touched_at > time, is_own)
    return view.store.column(query.order_by(Record.touched_at.desc()).limit(limit))


def issues_closed_after(view: View, time: int, instance: str) -> list[str]:
    """Return the ids of the issues that an actor's instance closed after a time, oldest first."""
    closed = live(view, "issue") & (Record.status == "closed") & (Record.updated_at > time)
    recently = fn.json_extract(Record.extra, "$.closed_at") > time
    query = Record.select(Record.handle).where(closed, recently, _was_set_by(instance, "closed_at"))
    return view.store.column(query.order_by(Record.updated_at))


def _was_set_by(instance: str, field: str) -> Sql:
    return _has_change_by(instance, fn.json_extract(Change.fields, f"$.{field}").is_null(False))


def _has_change_by(instance: str, condition: Sql) -> Sql:
    changes = Change.select(SQL("1")).join(Operation, JOIN.CROSS)
    by_instance = (Operation.uid == Change.operation) & (Operation.instance == instance)
    return fn.EXISTS(changes.where(Change.record == Record.uid, by_instance, condition))

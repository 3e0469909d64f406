"""Queries for notes, context branches and threads, and the totals that reports show.

The queries that run on every read or for every briefing are SQL text, for speed.
"""

import json
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from peewee import SQL, fn

from contextui.model.vocabulary import NORMAL
from contextui.store import conditions
from contextui.store.conditions import Sql, View
from contextui.store.database import Store
from contextui.store.models import Change, Operation, Record, each, literal

if TYPE_CHECKING:  # Commands that take no filter should not pay for importing it.
    from contextui.store.filter_queries import Filter

# The starter of a branch is one actor in one store. A person and the agents in that store count as the same starter;
# an agent is recognised by having an instance that differs from its name.
_IS_STARTER = """EXISTS (
    SELECT 1 FROM change AS made CROSS JOIN operation AS start ON start.uid = made.operation
    WHERE made.record = owner.uid AND made.replaces = '' AND start.origin = {origin}
        AND (start.actor = {actor} OR (start.instance = start.actor) != ({instance} = {actor})))"""
_STARTED_BY = f"""
    SELECT 1 FROM record AS owner WHERE uid = ?1 AND {_IS_STARTER.format(origin="?2", actor="?3", instance="?4")}"""
_SAVED_BY_OTHERS = f"""
    SELECT note.n, note.uid FROM record AS owner CROSS JOIN record AS note ON note.scope = owner.uid
    CROSS JOIN operation AS saving ON saving.uid = (
        SELECT operation.uid FROM change CROSS JOIN operation ON operation.uid = change.operation
        WHERE change.record = note.uid AND (change.replaces = '' OR verb = 'save') ORDER BY change.clock DESC LIMIT 1)
    WHERE owner.uid IN (SELECT value FROM json_each(?)) AND note.deleted_at IS NULL AND note.external_id IS NULL
        AND NOT {_IS_STARTER.format(origin="saving.origin", actor="saving.actor", instance="saving.instance")}"""
_UNMERGED_BRANCHES = """
    SELECT uid, status, branch, extra ->> 'personal' FROM record
    WHERE project = ? AND record = 'branch' AND deleted_at IS NULL AND status != 'merged' ORDER BY touched_at"""
_SHADOWED = """
    SELECT other.n FROM record AS own CROSS JOIN record AS other ON other.name = own.name
    WHERE own.scope = ?1 AND own.deleted_at IS NULL AND other.scope IS NULL AND other.record = 'note'
        AND other.project = own.project
        AND (other.namespace IS own.namespace OR (other.namespace IS NULL AND own.namespace GLOB 'git:*'))
    UNION SELECT other.n FROM record AS own CROSS JOIN link ON source = own.uid AND link.kind = 'replaces'
        CROSS JOIN record AS other ON other.uid = target WHERE own.scope = ?1 AND own.deleted_at IS NULL"""
_KEY_CONFLICTS = """
    SELECT own.uid, other.uid FROM link
    CROSS JOIN record AS own ON own.uid = source CROSS JOIN record AS other ON other.uid = target
    WHERE link.kind = 'conflicts_with' AND own.project = ? AND own.deleted_at IS NULL AND other.deleted_at IS NULL
        AND own.superseded_by IS NULL AND other.superseded_by IS NULL ORDER BY own.touched_at DESC"""
_ON_MERGED_BRANCHES = """
    SELECT note.uid FROM record AS owner CROSS JOIN record AS note ON note.scope = owner.uid
    WHERE owner.project = ? AND owner.record = 'branch' AND owner.deleted_at IS NULL AND owner.status = 'merged'
        AND note.deleted_at IS NULL"""

# The index of operations by time begins with the verb, so stepping from verb to verb reads only the periods asked for.
_ACTIONS_BY_PERIOD = """
    WITH RECURSIVE verbs (name) AS (
        SELECT min(verb) FROM operation WHERE project = ?1
        UNION ALL SELECT (SELECT min(verb) FROM operation WHERE project = ?1 AND verb > name) FROM verbs
        WHERE name IS NOT NULL
    )
    SELECT (
        SELECT count(*) FROM operation INDEXED BY operation_verb WHERE project = ?1
        AND verb IN (SELECT name FROM verbs WHERE name NOT IN ('project.create', 'claim', 'release'))
        AND at >= period.value ->> 0 AND at < period.value ->> 1
    ) FROM json_each(?2) AS period ORDER BY period.key"""


def expired_notes(view: View) -> list[str]:
    return conditions.select_uids(view.store, conditions.live(view, "note") & conditions.is_expired(view))


def current_notes_among(view: View, uids: Collection[str], hidden: Collection[int]) -> list[str]:
    """Return the uids of the given notes that are not deleted, superseded, expired or `hidden`, newest first."""
    return conditions.select_uids(view.store, conditions.is_current_note(view, hidden) & Record.uid.in_(each(uids)))


def key_conflicts(store: Store, project: str) -> list[tuple[str, str]]:
    """Return pairs of a note that lost its key in a merge and the note that has that key, newest first."""
    return [(own, other) for own, other in store.run(_KEY_CONFLICTS, [project])]


def last_changed_on(store: Store, first: str, second: str) -> dict[str, str]:
    """Map each field of two records to the uid of the record on which that field was changed last."""
    query = Change.select(Change.record, Change.fields).where(Change.record.in_([first, second]))
    return {name: uid for uid, fields in store.run(query.order_by(Change.clock)) for name in json.loads(fields)}


# Context branches


def all_branches(view: View) -> list[str]:
    return conditions.select_uids(view.store, conditions.live(view, "branch"))


def unmerged_branches(store: Store, project: str) -> list[tuple[str, str, str | None, bool]]:
    """Return the uid, status, git branch and personal flag of each active or abandoned branch, oldest first."""
    rows = store.run(_UNMERGED_BRANCHES, [project])
    return [(uid, status, git_branch, bool(personal)) for uid, status, git_branch, personal in rows]


def was_started_by(store: Store, branch: str, project: str, actor: str, instance: str) -> bool:
    """Return whether this actor, in this store, started a context branch.

    A person and the agents in the same store count as the same starter.
    """
    return bool(store.run(_STARTED_BY, [branch, project, actor, instance]))


def saved_by_others(store: Store, branches: Collection[str]) -> dict[int, str]:
    """Return the notes on these context branches that were last saved by someone who did not start the branch.

    The result maps row numbers to uids.
    """
    return dict(store.run(_SAVED_BY_OTHERS, [json.dumps(list(branches))]))


def rows_on_branches(store: Store, branches: Collection[str]) -> list[int]:
    """Return the row numbers of the notes on these context branches."""
    query = "SELECT n FROM record WHERE scope IN (SELECT value FROM json_each(?))"
    return store.column(query, [json.dumps(list(branches))])


def rows_shadowed_by(store: Store, branch: str) -> list[int]:
    """Return the row numbers of the notes that a branch's notes supersede or share a key with."""
    return store.column(_SHADOWED, [branch])


def left_on_merged_branches(store: Store, project: str) -> list[str]:
    """Return the notes that arrived on a context branch after it was merged."""
    return store.column(_ON_MERGED_BRANCHES, [project])


def has_remote_saves(store: Store, project: str, git_branch: str | None) -> bool:
    """Return whether any other store has saved a note on a git branch."""
    saves = Operation.select(Operation.n).where(Operation.project == project, Operation.verb == literal("save"))
    return store.exists(saves.where(Operation.branch == git_branch, Operation.origin != project))


# Threads


def threads_in_states(wanted: "Filter", states: Collection[str] | None, sort: str | None = None) -> list[str]:
    """Return the threads that match a filter and are in one of the states, or in any if None."""
    condition = wanted.matching("thread")
    if states is not None:
        condition &= conditions.thread_state(wanted.view).in_(list(states))
    return conditions.select_uids(wanted.view.store, condition, *wanted.order("thread", sort))


def thread_counts(view: View) -> dict[str, int]:
    """Return the number of threads in each state that has any."""
    query = Record.select(conditions.thread_state(view), fn.count()).where(conditions.live(view, "thread"))
    return dict(view.store.run(query.group_by(SQL("1"))))


# Imports and reports. `hidden` holds the row numbers of the notes that context branches hide.


def project_wide_notes(view: View) -> list[str]:
    """Return the uids of the undeleted notes, except traces and those limited to a session or context branch."""
    query = Record.select(Record.uid).where(conditions.live(view, "note"), Record.scope.is_null())
    return view.store.column(query.where(Record.kind != "trace"))


class NoteTotals(NamedTuple):
    """Counts of a project's undeleted notes. `by_kind`, `oldest_at` and `saved_since` cover only the current ones."""

    by_kind: dict[str, int]
    expired: int
    superseded: int
    oldest_at: int | None
    saved_since: int


class KeyNotes(NamedTuple):
    """The uids of the notes that the next agent most needs."""

    urgent: list[str]
    decisions: list[str]
    dead_ends: list[str]


def note_totals(view: View, hidden: Collection[int], since: int) -> NoteTotals:
    """Count the project's notes. `saved_since` counts those saved after `since`, except traces."""
    undeleted, current = conditions.live(view, "note"), conditions.is_current_note(view, hidden)

    def count(*where: Sql) -> int:
        return int(view.store.value(Record.select(fn.count()).where(*where)))

    return NoteTotals(
        by_kind=notes_by_kind(view, hidden),
        expired=count(undeleted, conditions.is_expired(view)),
        superseded=count(undeleted, Record.superseded_by.is_null(False)),
        oldest_at=view.store.value(Record.select(fn.min(Record.created_at)).where(current)),
        saved_since=count(current, Record.kind != "trace", Record.touched_at > since),
    )


def notes_by_kind(view: View, hidden: Collection[int]) -> dict[str, int]:
    """Count the project's current notes by kind, most common first."""
    return conditions.count_by(view, Record.kind, conditions.is_current_note(view, hidden))


def actions_between(view: View, times: Sequence[int]) -> list[int]:
    """Count the project's actions from each of these times to the next. Claims and releases do not count."""
    return view.store.column(_ACTIONS_BY_PERIOD, [view.project, json.dumps(list(pairwise(times)))])


def key_notes(view: View, hidden: Collection[int], scopes: Sequence[str | None], limit: int) -> KeyNotes:
    """Return up to `limit` each of the urgent notes, decisions and dead ends, newest first.

    They are current notes that are project-wide or in one of `scopes`. The urgent notes are the pinned notes, followed
    by the notes of critical and then high priority.
    """
    in_scope = Record.scope.is_null() | Record.scope.in_(scopes)
    candidates = Record.select(Record.uid).where(
        conditions.is_current_note(view, hidden), Record.kind != "trace", in_scope
    )

    def first(condition: Sql, *order: Sql) -> list[str]:
        return view.store.column(candidates.where(condition).order_by(*order, Record.touched_at.desc()).limit(limit))

    is_urgent = Record.pinned.is_null(False) | (Record.priority < NORMAL)
    return KeyNotes(
        urgent=first(is_urgent, Record.pinned.is_null(), Record.priority),
        decisions=first(Record.kind == "decision"),
        dead_ends=first(Record.dead_end.is_null(False)),
    )

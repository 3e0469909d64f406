"""Queries for the statistics, and for the status, wrap-up and handoff reports.

`hidden` is the row numbers of the notes that context branches hide.
"""

import json
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from peewee import SQL, fn

from contextui.model.vocabulary import NORMAL
from contextui.store import conditions
from contextui.store.conditions import Sql, View
from contextui.store.models import Record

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
    return _count_by(view, Record.kind, conditions.is_current_note(view, hidden))


def actions_between(view: View, times: Sequence[int]) -> list[int]:
    """Count the project's actions from each of these times to the next. Claims and releases do not count."""
    return view.store.column(_ACTIONS_BY_PERIOD, [view.project, json.dumps(list(pairwise(times)))])


def issues_by_status(view: View) -> dict[str, int]:
    """Count the project's issues by their displayed status, most common first."""
    return _count_by(view, conditions.issue_status(view), conditions.live(view, "issue"))


def key_notes(view: View, hidden: Collection[int], scopes: Sequence[str | None], limit: int) -> KeyNotes:
    """Return up to `limit` current notes of each group, from the project and these scopes, newest first.

    The urgent ones are the pinned notes, followed by those of critical and high priority.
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


def _count_by(view: View, group: Sql, condition: Sql) -> dict[str, int]:
    query = Record.select(group, fn.count()).where(condition).group_by(SQL("1")).order_by(SQL("2 DESC"), SQL("1"))
    return dict(view.store.run(query))

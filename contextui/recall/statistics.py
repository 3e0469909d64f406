"""A project's memory in figures."""

import json
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise

from peewee import SQL, fn

from contextui.clock import local_date, to_moment
from contextui.core import loading, scopes, usage
from contextui.core.usage import ReadFirst
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Note
from contextui.store import conditions
from contextui.store.models import Record

DAYS, MOST_DAYS, VALUABLE = 30, 366, 10
# The index of times starts with the verb. Stepping from verb to verb reads only the days in question.
_BY_DAY = """
    WITH RECURSIVE verbs (name) AS (
        SELECT min(verb) FROM operation WHERE project = ?1
        UNION ALL SELECT (SELECT min(verb) FROM operation WHERE project = ?1 AND verb > name) FROM verbs
        WHERE name IS NOT NULL
    )
    SELECT (
        SELECT count(*) FROM operation INDEXED BY operation_verb WHERE project = ?1
        AND verb IN (SELECT name FROM verbs WHERE name NOT IN ('project.create', 'claim', 'release'))
        AND at >= day.value ->> 0 AND at < day.value ->> 1
    ) FROM json_each(?2) AS day ORDER BY day.key
"""


@dataclass(frozen=True)
class Valuable:
    id: str
    key: str | None
    kind: str
    title: str
    tier: str
    value: int
    value_reasons: list[str]


@dataclass(frozen=True)
class Statistics:
    """The notes counted are the live ones."""

    note_count: int
    by_kind: dict[str, int]
    by_tier: dict[str, int]
    actions_by_day: dict[str, int]
    """By local date, ending today."""
    most_valuable: list[Valuable]
    read_first: ReadFirst


def gather(space: Workspace, *, days: int = DAYS, top: int = VALUABLE) -> Statistics:
    if not 1 <= days <= MOST_DAYS:
        raise BadInput(f"Activity is counted for 1 to {MOST_DAYS} days, not {days:,}.")
    if top < 0:
        raise BadInput(f"The number of valuable notes to give is 0 or more, not {top:,}.")
    kinds = (
        Record.select(Record.kind, fn.count())
        .where(conditions.is_current_note(space, scopes.hidden_rows(space)))
        .group_by(Record.kind)
    )
    by_kind: dict[str, int] = dict(space.store.run(kinds.order_by(SQL("2 DESC"), Record.kind)))
    best = usage.most_valuable(space, top)
    valuable = [
        Valuable(note.id, note.key, note.kind, note.title, worth.tier, worth.value, worth.value_reasons)
        for note, worth in zip(loading.load_all(space, Note, best), best.values(), strict=True)
    ]
    tiers, activity = usage.tier_counts(space), _actions_by_day(space, days)
    return Statistics(sum(by_kind.values()), by_kind, tiers, activity, valuable, usage.read_first(space))


def _actions_by_day(space: Workspace, days: int) -> dict[str, int]:
    today = local_date(space.now())
    dates = [today - timedelta(days=back) for back in range(days - 1, -2, -1)]
    midnights = [to_moment(datetime.combine(day, time.min)) for day in dates]
    counts = space.store.column(_BY_DAY, [space.project, json.dumps(list(pairwise(midnights)))])
    return {day.isoformat(): count for day, count in zip(dates, counts, strict=False)}

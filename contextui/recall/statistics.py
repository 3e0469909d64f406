"""Statistics about a project's notes and activity."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

from contextui.clock import local_date, to_moment
from contextui.core import loading, scopes, usage
from contextui.core.usage import ReadFirst
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Note
from contextui.store import note_queries

DEFAULT_DAYS, _MAX_DAYS = 30, 366
DEFAULT_TOP = 10


@dataclass(frozen=True)
class Valuable:
    """A note with a high value score, and the reasons for that score."""

    id: str
    key: str | None
    kind: str
    title: str
    tier: str
    value: int
    value_reasons: list[str]


@dataclass(frozen=True)
class Statistics:
    """A project's figures. Deleted, superseded and expired notes are not counted."""

    note_count: int
    by_kind: dict[str, int]
    by_tier: dict[str, int]
    actions_by_day: dict[str, int]
    """The number of actions on each local date, ending today."""
    most_valuable: list[Valuable]
    read_first: ReadFirst


def gather(space: Workspace, *, days: int = DEFAULT_DAYS, top: int = DEFAULT_TOP) -> Statistics:
    """Return the project's statistics, with the activity of `days` days and the `top` most valuable notes."""
    if not 1 <= days <= _MAX_DAYS:
        raise BadInput(f"Activity is counted for 1 to {_MAX_DAYS} days, not {days:,}.")
    if top < 0:
        raise BadInput(f"The number of valuable notes to give is 0 or more, not {top:,}.")
    by_kind = note_queries.notes_by_kind(space, scopes.hidden_rows(space))
    best = usage.most_valuable(space, top)
    valuable = [
        Valuable(note.id, note.key, note.kind, note.title, value.tier, value.value, value.value_reasons)
        for note, value in zip(loading.load_all(space, Note, best), best.values(), strict=True)
    ]
    tiers, activity = usage.tier_counts(space), _actions_by_day(space, days)
    return Statistics(sum(by_kind.values()), by_kind, tiers, activity, valuable, usage.read_first(space))


def _actions_by_day(space: Workspace, days: int) -> dict[str, int]:
    today = local_date(space.now())
    dates = [today - timedelta(days=back) for back in range(days - 1, -2, -1)]
    midnights = [to_moment(datetime.combine(day, time.min)) for day in dates]
    counts = note_queries.actions_between(space, midnights)
    return {day.isoformat(): count for day, count in zip(dates, counts, strict=False)}

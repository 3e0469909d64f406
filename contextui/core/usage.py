"""Usage statistics: how much each note is read, and whether work consults memory before writing to it.

A period of work is a session or, outside a session, one run of an agent. For an agent named with `--actor`, a run is
a day. Nothing here is journaled or synced.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

from contextui.clock import DAY, HOUR, ago, to_datetime
from contextui.core import scopes
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.items import Frozen
from contextui.store import usage_queries
from contextui.store.usage_queries import NoteUsage, Period
from contextui.text import counted

_TIER_AGES = {"active": HOUR, "recent": DAY, "archived": 30 * DAY}
"""The longest time since a note's last use for each tier. A note is in the first tier that it qualifies for."""
TIERS = (*_TIER_AGES, "dormant")
"""The classes of notes by how recently they were saved or read."""
WEIGHTS = usage_queries.WEIGHTS


class Value(Frozen):
    """How much a note is used: its tier, and a score with the reasons for it."""

    tier: str
    value: int
    """The score, from 0 to 100."""
    value_reasons: list[str]
    reads: int
    dependent_count: int
    """How many undeleted notes, in any project, name this note as their cause."""
    last_used_at: datetime

    @property
    def summary(self) -> str:
        return f"{self.tier} · value {self.value}: {', '.join(self.value_reasons)}"


class ReadFirst(Frozen):
    """`count` is how many of the `total` sessions and agent runs read memory before their first write."""

    count: int
    total: int


def record_read(space: Workspace, uids: Iterable[str] = ()) -> None:
    """Record that the caller consulted memory and was shown these records. Does nothing if the store is busy."""
    if not space.project:
        return
    caller, now = space.caller_key, space.now()
    with suppress(StoreError), space.store.transaction(timeout=0, durable=False):
        usage_queries.count_reads(space.store, caller, uids, now)


def note_values(space: Workspace, uids: Iterable[str]) -> dict[str, Value]:
    """Return the usage `Value` of each note among these records, by uid, highest score first."""
    now = space.now()
    return {usage.uid: _value(usage, now) for usage in usage_queries.note_usage(space.store, uids, now)}


def most_valuable(space: Workspace, limit: int) -> dict[str, Value]:
    """Return the usage `Value` of each of the highest-scoring current notes, by uid, leaving out traces."""
    candidates = usage_queries.top_candidates(space, scopes.hidden_rows(space), limit)
    return dict(list(note_values(space, candidates).items())[:limit])


def tier_counts(space: Workspace) -> dict[str, int]:
    """Return how many current notes are in each tier."""
    now = space.now()
    starts = [now - age for age in _TIER_AGES.values()]
    totals = usage_queries.count_used_since(space, scopes.hidden_rows(space), starts)
    return {tier: total - newer for tier, (newer, total) in zip(TIERS, pairwise([0, *totals]), strict=True)}


def read_first(space: Workspace) -> ReadFirst:
    """Return how many of the project's periods of work read memory before they wrote."""
    found = periods(space)
    return ReadFirst(sum(period.read_first for period in found), len(found))


def periods(space: Workspace) -> list[Period]:
    """Return the project's periods of work, newest first, leaving out people's work outside sessions. This asks git."""
    from contextui.core.authors import People

    people, found = People(space), usage_queries.periods(space.store, space.project)
    return [period for period in found if period.named_actor is None or period.named_actor not in people]


def session_read_first(space: Workspace, session: str) -> bool | None:
    """Return whether the session with this uid read memory before it wrote, or None if it has not written yet."""
    return usage_queries.period_read_first(space.store, space.project, session)


def import_periods(space: Workspace, periods: Mapping[int, bool]) -> None:
    """Add periods of work that another tool recorded. `periods` maps each start time to whether it read first."""
    usage_queries.import_periods(space.store, space.project, periods)


def _value(usage: NoteUsage, now: int) -> Value:
    used_at, reasons = to_datetime(usage.used_at), []
    if usage.dependents:
        reasons.append(f"{counted(usage.dependents, 'note')} {'depends' if usage.dependents == 1 else 'depend'} on it")
    if usage.reads:
        reasons.append("read once" if usage.reads == 1 else f"read {usage.reads:,} times")
    reasons.append(f"{'saved' if usage.used_at == usage.saved_at else 'last used'} {ago(used_at, now)}")
    tier = next((tier for tier, age in _TIER_AGES.items() if now - usage.used_at < age), TIERS[-1])
    return Value(tier, round(usage.score), reasons, usage.reads, usage.dependents, used_at)

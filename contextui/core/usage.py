"""How much a note is used: its tier, and a value score with reasons. Both are worked out when asked for."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from contextui.clock import DAY, HOUR, ago, local_date, to_datetime
from contextui.core import scopes
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.store import conditions
from contextui.text import counted

_COUNT = (
    "INSERT INTO use SELECT uid, project, 1, ?, 0 FROM record "
    "WHERE uid IN (SELECT value FROM json_each(?)) AND +record = 'note' "
    "ON CONFLICT DO UPDATE SET reads = reads + 1, read_at = excluded.read_at, home = excluded.home"
)


@dataclass(frozen=True)
class ReadFirst:
    """Of the `total` stretches that wrote, how many read first. One is a session or, outside one, an agent's run."""

    count: int
    total: int


def record_read(space: Workspace, uids: Iterable[str] = ()) -> None:
    """The caller has consulted memory, and been shown these records. It gives up rather than wait or fail."""
    if not space.project:
        return
    store, attendance, now = space.store, space.caller_key, space.now()
    with suppress(StoreError), store.transaction(timeout=0, durable=False):
        store.run("REPLACE INTO reader VALUES (?, ?)", [attendance, now])
        store.run(_COUNT, [now, json.dumps(list(uids))])


def read_first(space: Workspace) -> ReadFirst:
    query = "SELECT coalesce(sum(read_first), 0), count(*) FROM stretch WHERE project = ?"
    return ReadFirst(*space.store.run(query, [space.project])[0])


def recent_periods(space: Workspace, limit: int) -> list[tuple[datetime, bool]]:
    """When each began, and whether it read first. Oldest first."""
    query = "SELECT began_at, read_first FROM stretch WHERE project = ? ORDER BY began_at DESC LIMIT ?"
    return [(to_datetime(at), bool(read)) for at, read in reversed(space.store.run(query, [space.project, limit]))]


def settle_read_first(space: Workspace) -> bool:
    """Record it now, as a first write would, unless one has. An actor who is only a name has a stretch a day."""
    with space.action("read") as action:
        origin = action.origin
        day = f"@{local_date(action.now)}" if origin.instance == origin.actor else ""
        stretch = origin.session or origin.instance + day
        space.begin_stretch(stretch, action.now)
        return bool(session_read_first(space, stretch))


def session_read_first(space: Workspace, session: str) -> bool | None:
    """For a session's uid. None before its first write."""
    found = space.store.value("SELECT read_first FROM stretch WHERE project = ? AND name = ?", [space.project, session])
    return None if found is None else bool(found)


def import_periods(space: Workspace, stretches: Mapping[int, bool]) -> None:
    """Another tool's count of whether memory was read first, by the moment that each stretch began."""
    rows = ((space.project, f"imported:{moment}", read, moment) for moment, read in stretches.items())
    space.store.run_many("INSERT OR IGNORE INTO stretch VALUES (?, ?, ?, ?)", rows)


_TIER_ENDS = {"active": HOUR, "recent": DAY, "archived": 30 * DAY}
TIERS = (*_TIER_ENDS, "dormant")

_LAST_USE = "max(touched_at, coalesce(read_at, 0))"
WEIGHTS = {"recency": 30.0, "reads": 35.0, "dependants": 35.0}
# Each part is half of its most at a week's rest, five reads and two dependants.
_SCORE = f"""{WEIGHTS["recency"]} * {7 * DAY} / ({7 * DAY} + max(? - {_LAST_USE}, 0))
    + coalesce({WEIGHTS["reads"]} * reads / (reads + 5) + {WEIGHTS["dependants"]} * dependents / (dependents + 2), 0)"""
_USED = "use CROSS JOIN record ON record.uid = use.note"


@dataclass(frozen=True)
class Value:
    tier: str
    value: int
    """From 0 to 100."""
    value_reasons: list[str]
    reads: int
    dependent_count: int
    """The undeleted notes, of any project, that name it as their cause."""
    last_used_at: datetime

    @property
    def summary(self) -> str:
        return f"{self.tier} · value {self.value}: {', '.join(self.value_reasons)}"


def note_values(space: Workspace, uids: Iterable[str]) -> dict[str, Value]:
    """For those of `uids` that are notes, best first."""
    now = space.now()
    rows = space.store.run(
        f"SELECT uid, {_SCORE} AS score, coalesce(reads, 0), coalesce(dependents, 0), {_LAST_USE}, touched_at "
        "FROM record LEFT JOIN use ON use.note = uid "
        "WHERE uid IN (SELECT value FROM json_each(?)) AND +record = 'note' AND touched_at IS NOT NULL "
        "ORDER BY score DESC, n DESC",
        [now, json.dumps(list(uids))],
    )
    return {uid: _value(now, *row) for uid, *row in rows}


def most_valuable(space: Workspace, limit: int) -> dict[str, Value]:
    """Of the live notes, traces aside. One that nothing has used scores by its age alone, so the newest will do."""
    store, (live, parameters) = space.store, _live(space)
    live += " AND kind != 'trace'"
    used = store.column(
        f"SELECT uid FROM {_USED} WHERE home = ? AND {live} ORDER BY {_SCORE} DESC LIMIT ?",
        [space.project, *parameters, space.now(), limit],
    )
    newest = store.column(
        f"SELECT uid FROM record INDEXED BY record_listing WHERE {live} ORDER BY touched_at DESC LIMIT ?",
        [*parameters, limit],
    )
    return dict(list(note_values(space, {*used, *newest}).items())[:limit])


def tier_counts(space: Workspace) -> dict[str, int]:
    """Of the live notes. They are counted by their last save, from an index; those read since are then moved."""
    store, now, (live, parameters) = space.store, space.now(), _live(space)
    starts = [now - end for end in _TIER_ENDS.values()]
    within = "".join(f"count(*) FILTER (WHERE touched_at > {start:d}), " for start in starts)
    saved = store.run(f"SELECT {within}count(*) FROM record INDEXED BY record_kinds WHERE {live}", parameters)[0]
    moved = "".join(f"count(*) FILTER (WHERE read_at > {start:d} AND touched_at <= {start:d}), " for start in starts)
    read = store.run(
        f"SELECT {moved}0 FROM {_USED} WHERE home = ? AND read_at > ? AND {live}",
        [space.project, starts[-1], *parameters],
    )[0]
    running = [0, *map(sum, zip(saved, read, strict=True))]
    return {tier: running[index + 1] - running[index] for index, tier in enumerate(TIERS)}


def _live(space: Workspace) -> tuple[str, list[object]]:
    expired = conditions.is_expired(space)
    condition = (
        f"project = ? AND record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL AND NOT {expired.sql}"
    )
    hidden = json.dumps(scopes.hidden_rows(space))
    return f"{condition} AND n NOT IN (SELECT value FROM json_each(?))", [space.project, *expired.params, hidden]


def _value(now: int, score: float, reads: int, dependents: int, used_at: int, saved_at: int) -> Value:
    when = ago(to_datetime(used_at), now)
    reasons = [
        dependents and f"{counted(dependents, 'note')} depend{'s' * (dependents == 1)} on it",
        reads and ("read once" if reads == 1 else f"read {reads:,} times"),
        f"{'saved' if used_at == saved_at else 'last used'} {when}",
    ]
    tier = next((tier for tier, end in _TIER_ENDS.items() if now - used_at < end), TIERS[-1])
    return Value(tier, round(score), [reason for reason in reasons if reason], reads, dependents, to_datetime(used_at))

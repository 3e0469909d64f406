"""Queries for how often notes are read, and for whether callers read memory before writing to it.

A *period* of work is a session or an agent's run. None of these tables is journaled. Reads are counted and scored on
everyday commands, and the rankings name their indexes, so those queries are SQL text.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from contextui.clock import DAY, HOUR
from contextui.store import conditions
from contextui.store.conditions import View
from contextui.store.database import Store
from contextui.store.journal import Origin
from contextui.store.models import Stretch

WEIGHTS = {"recency": 30.0, "reads": 35.0, "dependants": 35.0}
"""The most that each part of a note's value score can contribute."""
# Each part reaches half of its weight at these values.
_HALF_AT_AGE = 7 * DAY
_HALF_AT_READS = 5
_HALF_AT_DEPENDENTS = 2
_READ_COUNTS_FOR = 12 * HOUR
"""A session or agent's run counts as having read memory first if it did so within this time before writing."""

_LAST_USE = "max(touched_at, coalesce(read_at, 0))"
_SCORE = f"""{WEIGHTS["recency"]} * {_HALF_AT_AGE} / ({_HALF_AT_AGE} + max(? - {_LAST_USE}, 0))
    + coalesce({WEIGHTS["reads"]} * reads / (reads + {_HALF_AT_READS})
        + {WEIGHTS["dependants"]} * dependents / (dependents + {_HALF_AT_DEPENDENTS}), 0)"""
_USAGE = f"""
    SELECT uid, {_SCORE} AS score, coalesce(reads, 0), coalesce(dependents, 0), {_LAST_USE}, touched_at
    FROM record LEFT JOIN use ON use.note = uid
    WHERE uid IN (SELECT value FROM json_each(?)) AND +record = 'note' AND touched_at IS NOT NULL
    ORDER BY score DESC, n DESC"""
_COUNT_READS = """
    INSERT INTO use SELECT uid, project, 1, ?, 0 FROM record
    WHERE uid IN (SELECT value FROM json_each(?)) AND +record = 'note'
    ON CONFLICT DO UPDATE SET reads = reads + 1, read_at = excluded.read_at, home = excluded.home"""
_USED_NOTES = "use CROSS JOIN record ON record.uid = use.note"
_NAMED_RUN = "@day:"


class Period(NamedTuple):
    began_at: int
    read_first: bool
    named_actor: str | None
    """The actor, if this is a day's work by one that is known only by name."""


class NoteUsage(NamedTuple):
    uid: str
    score: float
    reads: int
    dependents: int
    used_at: int
    """When it was last read or saved."""
    saved_at: int


def count_reads(store: Store, caller: str, uids: Iterable[str], now: int) -> None:
    """Record that a caller has read memory, and add one to the read count of each note among `uids`."""
    store.run("REPLACE INTO reader VALUES (?, ?)", [caller, now])
    store.run(_COUNT_READS, [now, json.dumps(list(uids))])


def note_usage(store: Store, uids: Iterable[str], now: int) -> list[NoteUsage]:
    """Return the usage of each note among `uids`, highest score first."""
    return [NoteUsage._make(row) for row in store.run(_USAGE, [now, json.dumps(list(uids))])]


def top_candidates(view: View, hidden: Collection[int], limit: int) -> set[str]:
    """Return the uids of some current notes, without traces, that are sure to include the `limit` highest-scoring.

    An unused note scores by its age alone, so only the newest unused notes can be among the best.
    """
    current, parameters = _is_current(view, hidden)
    current += " AND kind != 'trace'"
    used = view.store.column(
        f"SELECT uid FROM {_USED_NOTES} WHERE home = ? AND {current} ORDER BY {_SCORE} DESC LIMIT ?",
        [view.project, *parameters, view.now(), limit],
    )
    newest = view.store.column(
        f"SELECT uid FROM record INDEXED BY record_listing WHERE {current} ORDER BY touched_at DESC LIMIT ?",
        [*parameters, limit],
    )
    return {*used, *newest}


def count_used_since(view: View, hidden: Collection[int], times: Sequence[int]) -> list[int]:
    """Return how many current notes were saved or read after each time, followed by the number of all of them."""
    current, parameters = _is_current(view, hidden)
    # Saves are counted from an index alone. The few notes that were only read in a period are then added.
    saves = "".join(f"count(*) FILTER (WHERE touched_at > {time:d}), " for time in times)
    reads = "".join(f"count(*) FILTER (WHERE read_at > {time:d} AND touched_at <= {time:d}), " for time in times)
    (saved,) = view.store.run(f"SELECT {saves}count(*) FROM record INDEXED BY record_kinds WHERE {current}", parameters)
    (read,) = view.store.run(
        f"SELECT {reads}0 FROM {_USED_NOTES} WHERE home = ? AND read_at > ? AND {current}",
        [view.project, min(times), *parameters],
    )
    return [one + other for one, other in zip(saved, read, strict=True)]


def _is_current(view: View, hidden: Collection[int]) -> tuple[str, list[object]]:
    """Return `conditions.is_current_note` as SQL text and its parameters."""
    expired = conditions.is_expired(view)
    condition = f"""project = ? AND record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL
        AND NOT {expired.sql} AND n NOT IN (SELECT value FROM json_each(?))"""
    return condition, [view.project, *expired.params, json.dumps(list(hidden))]


# Periods of work, which the schema calls stretches


def last_read(store: Store, caller: str) -> int | None:
    """Return when a caller last read the project's memory."""
    time: int | None = store.value("SELECT read_at FROM reader WHERE attendance = ?", [caller])
    return time


def begin_period(view: View, name: str, caller: str, now: int) -> None:
    """Record the start of a period of work, and whether the caller read memory first. A known period is unchanged."""
    has_read = "EXISTS (SELECT 1 FROM reader WHERE attendance = ? AND read_at > ?)"
    view.store.run(
        f"INSERT OR IGNORE INTO stretch VALUES (?, ?, {has_read}, ?)",
        [view.project, name, caller, now - _READ_COUNTS_FOR, now],
    )


def period_name(origin: Origin, now: int) -> str:
    """Return the name of the period that a write is in. For an actor that has only a name, each day is one run."""
    is_named = origin.instance == origin.actor
    return origin.session or (f"{_NAMED_RUN}{now // DAY}:{origin.actor}" if is_named else origin.instance)


def periods(store: Store, project: str) -> list[Period]:
    """Return the project's periods, newest first."""
    query = Stretch.select(Stretch.name, Stretch.began_at, Stretch.read_first).where(Stretch.project == project)
    return [
        Period(began_at, bool(read), name.split(":", 2)[2] if name.startswith(_NAMED_RUN) else None)
        for name, began_at, read in store.run(query.order_by(Stretch.began_at.desc()))
    ]


def period_read_first(store: Store, project: str, name: str) -> bool | None:
    """Return whether a period read memory before its first write, or None if it has not written."""
    found = store.value(Stretch.select(Stretch.read_first).where(Stretch.project == project, Stretch.name == name))
    return None if found is None else bool(found)


def import_periods(store: Store, project: str, periods: Mapping[int, bool]) -> None:
    """Add periods that another tool recorded. `periods` maps each start time to whether it read first."""
    rows = ((project, f"imported:{began}", read, began) for began, read in periods.items())
    store.run_many("INSERT OR IGNORE INTO stretch VALUES (?, ?, ?, ?)", rows)

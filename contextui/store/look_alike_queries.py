"""Queries for look-alikes: the queue of notes to compare, the pairs that were found, and their dismissals.

Triggers in `models` keep the queue. Every briefing and search runs these queries, so most are SQL text.
"""

import json
from collections.abc import Collection, Mapping, Sequence

from contextui.model.vocabulary import OVERRIDDEN_BY
from contextui.store import records
from contextui.store.database import Store
from contextui.store.models import NOTE_ORIGIN

WAITING, BY_WORDS, BY_MEANING = range(3)
"""How a note was last compared with the others. A later method overrules an earlier one."""
DISTINCT_FROM = "distinct_from"

_MARK_LENGTH = 4
"""A text's mark is long enough to notice a rewrite, and too short to tell anything about the text."""
_EACH = "(SELECT value FROM json_each(?1))"
_DUE = f"""
    SELECT note FROM comparison WHERE note IN {_EACH} AND +project = ?2
    AND (+method < ?3 OR +n < (SELECT max(n) FROM comparison WHERE project = ?2 AND method = {WAITING}))"""
_LAST_COPY = """
    SELECT iif(copy.touched_at >= own.touched_at, copy.uid, NULL)
    FROM record AS own CROSS JOIN record AS copy INDEXED BY record_digest ON copy.digest = own.digest
    CROSS JOIN comparison ON comparison.note = copy.uid
    WHERE own.uid = ? AND copy.n > own.n AND copy.project = own.project AND copy.scope IS NULL
    ORDER BY copy.n DESC LIMIT 1"""
_DISMISSALS = f"""
    SELECT source, target FROM link CROSS JOIN record ON uid = source
    WHERE source IN {_EACH} AND link.kind = '{DISTINCT_FROM}' AND value ->> '$' = substr(digest, 1, {_MARK_LENGTH})"""
_OVERRIDES = f"SELECT source, target FROM link CROSS JOIN record ON uid = source WHERE link.kind = '{OVERRIDDEN_BY}'"

Pair = tuple[str, str]


def position(store: Store) -> int:
    """Return a number that rises whenever a note is queued or compared."""
    return store.value("SELECT max(n) FROM comparison") or 0


def waiting(store: Store, project: str, method: int, limit: int) -> list[str]:
    """Return the notes that have not been compared by this method: first those never compared, the latest first."""
    query = "SELECT note FROM comparison WHERE project = ? AND method = ? ORDER BY n DESC LIMIT ?"
    found: list[str] = []
    for earlier in range(method):
        found += store.column(query, [project, earlier, limit - len(found)])
    return found


def count_waiting(store: Store, project: str, method: int) -> int:
    return int(store.value("SELECT count(*) FROM comparison WHERE project = ? AND method < ?", [project, method]))


def due_among(store: Store, project: str, method: int, uids: Sequence[str]) -> list[str]:
    """Return the given notes that wait for this method, or were compared before a waiting note arrived."""
    due = set(store.column(_DUE, [json.dumps(uids), project, method]))
    return [uid for uid in uids if uid in due]


def was_compared_after(store: Store, note: str, other: str, method: int) -> bool:
    """Return whether a note was compared by this method or a better one since `other` was last queued or compared."""
    query = "SELECT 1 FROM comparison WHERE note = ? AND +n > (SELECT n FROM comparison WHERE note = ?) AND method >= ?"
    return bool(store.run(query, [note, other, method]))


def last_copy(store: Store, note: str) -> str | None:
    """Return the project-wide note with the same text that arrived last, if it is newer than this one."""
    uid: str | None = store.value(_LAST_COPY, [note])
    return uid


def record(store: Store, found: Mapping[str, Collection[str]], method: int, since: int) -> None:
    """Store the look-alikes that a method found for each note. Call this under the write lock.

    Notes that were queued again after the position `since` have changed meanwhile, and are left out.
    """
    changed = set(store.column(f"SELECT note FROM comparison WHERE n > ? AND +method = {WAITING}", [since]))
    compared = [(note, method) for note in found if note not in changed]
    store.run_many("DELETE FROM look_alike WHERE note = ? AND method <= ?", compared)
    pairs = [(note, other, method) for note, _ in compared for other in found[note] if other not in changed]
    store.run_many("INSERT OR IGNORE INTO look_alike VALUES (?, ?, ?)", pairs)
    store.run_many("REPLACE INTO comparison SELECT NULL, note, project, ?2 FROM comparison WHERE note = ?1", compared)


def pairs_in(store: Store, project: str) -> list[Pair]:
    query = "SELECT note, other FROM comparison CROSS JOIN look_alike USING (note) WHERE project = ?1"
    query += f" UNION {_OVERRIDES} AND project = ?1"
    return [(note, other) for note, other in store.run(query, [project])]


def pairs_with(store: Store, uids: Collection[str]) -> list[Pair]:
    """Return the pairs that have one of these notes on either side."""
    query = f"SELECT note, other FROM look_alike WHERE note IN {_EACH} OR other IN {_EACH}"
    query += f" UNION {_OVERRIDES} AND (+source IN {_EACH} OR +target IN {_EACH})"
    return [(note, other) for note, other in store.run(query, [json.dumps(list(uids))])]


def overrides(store: Store, project: str) -> list[Pair]:
    """Return each imported ADR or section with each note that has replaced a rule of it, in any wording."""
    return store.run(f"{_OVERRIDES} AND project = ?", [project])


def pinned_among(store: Store, uids: Collection[str]) -> set[str]:
    query = f"SELECT uid FROM record WHERE uid IN {_EACH} AND +pinned IS NOT NULL"
    return {uid for (uid,) in store.run(query, [json.dumps(list(uids))])}


def origins_of(store: Store, uids: Collection[str]) -> list[tuple[str, str]]:
    """Return the uid and the origin of each of these notes that was imported."""
    query = f"SELECT uid, {NOTE_ORIGIN} FROM record WHERE uid IN {_EACH} AND {NOTE_ORIGIN} IS NOT NULL"
    return store.run(query, [json.dumps(list(uids))])


def text_mark(text: str) -> str:
    """Return the value of a link, such as a dismissal, that holds only while its note has this text."""
    return records.digest(text)[:_MARK_LENGTH]


def dismissed_pairs(store: Store, uids: Collection[str]) -> set[Pair]:
    """Return the pairs of these notes, in both orders, that were dismissed and have not been rewritten since."""
    links = {(source, target) for source, target in store.run(_DISMISSALS, [json.dumps(list(uids))])}
    return {pair for pair in links if pair[::-1] in links}

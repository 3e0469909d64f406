"""The pools of records in which relevant ones are looked for. Every save runs these queries, so they are SQL text."""

import json
from collections.abc import Collection, Sequence
from typing import Literal

from contextui.store import conditions, fts
from contextui.store.conditions import View
from contextui.store.database import Store

PoolName = Literal["notes", "lasting notes", "dead ends", "work"]

_CURRENT_NOTE = "record = 'note' AND superseded_by IS NULL AND kind != 'trace'"
_CONDITIONS: dict[PoolName, str] = {
    "notes": _CURRENT_NOTE,
    "lasting notes": f"{_CURRENT_NOTE} AND kind NOT IN ('progress', 'scratch')",
    "dead ends": f"{_CURRENT_NOTE} AND dead_end IS NOT NULL",
    "work": "record IN ('issue', 'thread', 'plan')",
}
_RAREST_WORDS = 4


class Pool:
    """Records of one sort in a project, without those that are deleted, expired or hidden from the caller.

    `scopes` are the caller's session and context branch. `hidden` holds the row numbers of the notes that context
    branches hide. With no `scopes` at all, not even None for the project, notes of every scope are included.
    """

    def __init__(self, view: View, name: PoolName, scopes: Sequence[str | None], hidden: Sequence[int]) -> None:
        expired = conditions.is_expired(view)
        self._store = view.store
        self._sql = (
            f"project = ? AND deleted_at IS NULL AND {_CONDITIONS[name]} AND (scope IS NULL OR ? OR scope IN (?, ?)) "
            f"AND NOT (record = 'note' AND {expired.sql}) AND n NOT IN (SELECT value FROM json_each(?))"
        )
        self._parameters = [view.project, not scopes, *[*scopes, None, None][:2], *expired.params, json.dumps(hidden)]

    def among(self, uids: Sequence[str]) -> list[str]:
        """Return those of the uids that are in the pool, in the same order."""
        return list(filter(self.recency(uids).__contains__, uids))

    def recency(self, uids: Collection[str]) -> dict[str, tuple[int, int]]:
        """Return a key that sorts by age, oldest first, for each of the uids that is in the pool."""
        # In the WHERE clause, the condition could lead SQLite to scan an index instead of looking up each uid.
        query = f"SELECT uid, touched_at, n, {self._sql} FROM record WHERE uid IN (SELECT value FROM json_each(?))"
        rows = self._store.run(query, [*self._parameters, json.dumps(list(uids))])
        return {uid: (saved_at, n) for uid, saved_at, n, is_in in rows if is_in}

    def matching(self, rare: Sequence[str], by_rarity: Sequence[str], limit: int) -> list[str]:
        """Return the uids of the records that best match any of the `rare` words.

        If no word is rare, ranking would be slow. The result is then the newest records with all of the rarest words.
        """
        words, operator, order = (
            (rare, " OR ", "rank") if rare else (by_rarity[:_RAREST_WORDS], " AND ", "stems.rowid DESC")
        )
        return self._store.column(
            f"SELECT uid FROM stems CROSS JOIN record ON n = stems.rowid WHERE stems MATCH ? AND {self._sql} "
            f"ORDER BY {order} LIMIT ?",
            [operator.join(fts.phrase([word]) for word in words), *self._parameters, limit],
        )


def has_dead_ends(store: Store, project: str) -> bool:
    """Return whether any note of a project, current or not, records a dead end."""
    return bool(store.run("SELECT 1 FROM record WHERE project = ? AND dead_end IS NOT NULL LIMIT 1", [project]))


def count_notes(store: Store, project: str, most: int) -> int:
    """Return how many undeleted notes a project has, counted no further than `most`."""
    notes = "SELECT 1 FROM record WHERE project = ? AND record = 'note' AND deleted_at IS NULL LIMIT ?"
    return int(store.value(f"SELECT count(*) FROM ({notes})", [project, most]))


def count_notes_with(store: Store, project: str, words: Sequence[str]) -> dict[str, int]:
    """Return how many of a project's undeleted notes have each word. The time grows with a word's matches."""
    query = """
        SELECT json_group_object(value, (
            SELECT count(*) FROM stems CROSS JOIN record INDEXED BY record_sifting ON n = stems.rowid
            WHERE stems MATCH '"' || value || '"' AND project = ? AND record = 'note' AND deleted_at IS NULL
        )) FROM json_each(?)"""
    counts: dict[str, int] = json.loads(store.value(query, [project, json.dumps(words)]))
    return counts

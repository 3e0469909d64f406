"""Queries that find turns and commits in a `PastFile` by their words."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from contextui.store import past_commits
from contextui.store.past_file import PastFile

Table = Literal["turn", "commit"]

MIN_ROWS = 130
"""A smaller index is taken to have this many rows, since a few rows say little about what is rare."""

_ROWS = {"turn": "turn", "commit": "git_commit"}
_GROUP_AND_TIME = {"turn": ("conversation", "at"), "commit": ("n", "authored_at")}
_COLUMN_WEIGHTS = {"turn": "1", "commit": "3, 1, 0.5"}
"""For a commit, they are those of its subject, its body and its paths."""
_TURN = "SELECT n, conversation, kind, at, text FROM turn"


class Match(NamedTuple):
    n: int
    group: int
    """A turn's conversation, or a commit's own number."""
    score: float


class TurnRow(NamedTuple):
    n: int
    conversation: int
    kind: str
    at: int
    text: str


def approximate_count(file: PastFile, table: Table) -> int:
    query = f"SELECT (SELECT max(n) FROM {_ROWS[table]}) - (SELECT min(n) FROM {_ROWS[table]}) + 1"
    return int(file.value(query) or 0)


def estimate_matches(file: PastFile, table: Table, queries: Sequence[str], counted: int = 200) -> list[int]:
    """Return about how many rows match each FTS5 query. Beyond `counted` matches, it is an extrapolation."""
    query = f"""
        SELECT (
            SELECT iif(count(*) < ?2, count(*), ?2 * ?3 / (max(rowid) - min(rowid) + 1))
            FROM (SELECT rowid FROM {table}_words WHERE {table}_words MATCH value LIMIT ?2)
        ) FROM json_each(?1)"""
    return file.column(query, [json.dumps(queries), counted, approximate_count(file, table)])


def matches(
    file: PastFile, table: Table, match: str, period: tuple[int, int], *, among: int = -1, limit: int = -1
) -> list[Match]:
    """Return the rows of a period that match an FTS5 query, best first. Only the first `among` are ranked."""
    group, time = _GROUP_AND_TIME[table]
    # A conversation without a prompt is not listed, and cannot be shown.
    listed = "AND (SELECT prompts FROM conversation WHERE conversation.n = turn.conversation)" * (table == "turn")
    query = f"""
        SELECT n, {group}, score FROM (
            SELECT * FROM (
                SELECT rowid AS found, -bm25({table}_words, {_COLUMN_WEIGHTS[table]}) AS score
                FROM {table}_words WHERE {table}_words MATCH ? LIMIT ?
            ) ORDER BY score DESC LIMIT ?
        ) CROSS JOIN {_ROWS[table]} ON n = found WHERE {time} BETWEEN ? AND ? {listed}
        ORDER BY score DESC, {time} DESC"""
    rows = file.run(query, [match, among, limit, *period])
    hidden = past_commits.old_copies(file) if rows and table == "commit" else {}
    return [Match._make(row) for row in rows if row[0] not in hidden]


def turn(file: PastFile, number: int) -> TurnRow:
    return TurnRow._make(file.run(f"{_TURN} WHERE n = ?", [number])[0])


def prompts_around(file: PastFile, row: TurnRow) -> tuple[TurnRow | None, TurnRow | None]:
    """Return the prompt that a turn is or answers, and the next prompt."""

    def nearest(comparison: str, order: str) -> TurnRow | None:
        query = f"""{_TURN} WHERE conversation = ? AND kind = 'prompt' AND (at, n) {comparison} (?, ?)
            ORDER BY at {order}, n {order} LIMIT 1"""
        return next(map(TurnRow._make, file.run(query, [row.conversation, row.at, row.n])), None)

    return row if row.kind == "prompt" else nearest("<", "DESC"), nearest(">", "ASC")


def replies_between(file: PastFile, conversation: int, first: TurnRow | None, last: TurnRow | None) -> list[int]:
    """Return the numbers of the replies and plans between two turns, in order. None is that end of the conversation."""
    start, end = (first.at, first.n) if first else (0, 0), (last.at, last.n) if last else (2**62, 0)
    query = """
        SELECT n FROM turn INDEXED BY turn_order WHERE conversation = ? AND kind IN ('reply', 'plan')
        AND (at, n) > (?, ?) AND (at, n) < (?, ?) ORDER BY at, n"""
    return file.column(query, [conversation, *start, *end])


def position(file: PastFile, row: TurnRow) -> int:
    """Return how many turns of its conversation come before a turn."""
    query = "SELECT count(*) FROM turn INDEXED BY turn_order WHERE conversation = ? AND (at, n) < (?, ?)"
    return int(file.value(query, [row.conversation, row.at, row.n]))


def number_of(file: PastFile, conversation: str | None) -> int | None:
    number: int | None = file.value("SELECT n FROM conversation WHERE id = ?", [conversation])
    return number

"""Queries on which turns and commits have been learned from, and on the portions that were handed over."""

import json
from collections.abc import Collection
from typing import NamedTuple

from contextui.store import past_commits
from contextui.store.database import Store
from contextui.store.past_file import PastFile

_AMONG = "IN (SELECT value FROM json_each(?))"
_OFFERS = "learning offers"
_MAX_OFFERS = 50
_OPENING_LENGTH = 300


class TurnOutline(NamedTuple):
    n: int
    conversation: int
    kind: str
    at: int
    is_learned: bool
    opening: str
    """The start of a prompt, or "" for any other turn."""


class CommitOutline(NamedTuple):
    n: int
    id: str
    at: int
    reverts: str | None
    subject: str
    body: str


class Offer(NamedTuple):
    """A portion that was handed over, and may not have been dealt with."""

    at: int
    turns: dict[str, list[int]]
    """Their numbers, by the number of their conversation."""
    commits: list[int]


class SourcedNote(NamedTuple):
    source: str
    created_at: int
    uid: str


def turns(file: PastFile, numbers: Collection[int] | None = None) -> list[TurnOutline]:
    """Return the turns with these numbers, or all, by conversation and in order."""
    condition, values = ("1", []) if numbers is None else (f"n {_AMONG}", [json.dumps(list(numbers))])
    query = f"""
        SELECT n, conversation, kind, at, is_learned, iif(kind = 'prompt', substr(text, 1, {_OPENING_LENGTH}), '')
        FROM turn WHERE {condition} ORDER BY conversation, at, n"""
    return list(map(TurnOutline._make, file.run(query, values)))


def texts(file: PastFile, turns: Collection[int]) -> dict[int, str]:
    return dict(file.run(f"SELECT n, text FROM turn WHERE n {_AMONG}", [json.dumps(list(turns))]))


def unlearned_commits(file: PastFile) -> list[CommitOutline]:
    query = "SELECT n, id, authored_at, reverts, subject, body FROM git_commit WHERE NOT is_learned"
    hidden = past_commits.old_copies(file)
    return [CommitOutline._make(row) for row in file.run(query) if row[0] not in hidden]


def mark(file: PastFile, turns: Collection[int], commits: Collection[int]) -> None:
    """Mark turns and commits as learned from, along with the commits that those revert."""
    with file.transaction():
        file.run(f"UPDATE turn SET is_learned = 1 WHERE n {_AMONG}", [json.dumps(list(turns))])
        query = f"""
            UPDATE git_commit SET is_learned = 1
            WHERE n {_AMONG} OR id IN (SELECT reverts FROM git_commit WHERE n {_AMONG})"""
        file.run(query, [json.dumps(list(commits))] * 2)


def offers(file: PastFile) -> dict[str, Offer]:
    """Return the last portions that were handed over, by token, the oldest first."""
    return {token: Offer(*offer) for token, offer in json.loads(file.get_state(_OFFERS) or "{}").items()}


def add_offer(file: PastFile, token: str, offer: Offer) -> None:
    with file.transaction():
        others = [pair for pair in offers(file).items() if pair[0] != token]
        file.set_state(_OFFERS, json.dumps(dict([*others, (token, offer)][-_MAX_OFFERS:])))


def sourced_notes(store: Store, project: str) -> list[SourcedNote]:
    """Return the notes that have a source, oldest first. A deleted one counts: it was learned, and then rejected."""
    query = """
        SELECT extra ->> 'source' AS source, created_at, uid FROM record
        WHERE project = ? AND record = 'note' AND source IS NOT NULL ORDER BY created_at"""
    return list(map(SourcedNote._make, store.run(query, [project])))

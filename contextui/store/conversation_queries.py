"""Queries for agents' conversations and what they were told. Hooks run them at every prompt, so they are SQL text."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from contextui.model import comments
from contextui.store.database import Store

_KEPT_CONVERSATIONS = 300
"""Of a project's conversations and subagents, this many of the newest are kept."""


class ConversationRow(NamedTuple):
    """The columns of `models.Conversation`."""

    project: str
    name: str
    subagent: str
    actor: str
    instance: str
    branch: str | None
    commit: str | None
    started_at: int
    seen_at: int
    briefed_at: int | None = None
    news_position: int | None = None
    edits: int = 0
    is_reminded: bool = False
    released_claims: int = 0
    summary_digest: str | None = None


class RemarkRow(NamedTuple):
    """A change that added a comment to a record, or gave it an answer."""

    position: int
    uid: str
    actor: str
    instance: str
    field: str


_COLUMNS = ", ".join(f'"{name}"' for name in ConversationRow._fields)
_MARKS = ", ".join("?" * len(ConversationRow._fields))
_IS_NAMED = "project = ? AND name = ? AND subagent = ?"
_NUMBER = f"(SELECT n FROM conversation WHERE {_IS_NAMED})"
_PUT = f"INSERT INTO conversation ({_COLUMNS}) VALUES ({_MARKS}) ON CONFLICT DO UPDATE SET ({_COLUMNS}) = ({_MARKS})"
_PRUNE = f"""
    DELETE FROM conversation WHERE n IN (
        SELECT n FROM conversation WHERE project = ? ORDER BY seen_at DESC LIMIT -1 OFFSET {_KEPT_CONVERSATIONS}
    )"""
# News gives a comment on a record, and not the record.
_TOLD = f"""
    SELECT key, max(at) FROM telling, json_each(records)
    WHERE conversation = {_NUMBER} AND is_in_context AND occasion != 'news' AND occasion LIKE ? GROUP BY key"""
_WRITTEN = """
    SELECT DISTINCT record.handle FROM operation INDEXED BY operation_instance
    CROSS JOIN change ON change.operation = operation.uid CROSS JOIN record ON record.uid = change.record
    WHERE operation.project = ? AND operation.instance = ? AND at >= ? AND record.touched_at = at"""
_HAS_SAVED = """
    SELECT 1 FROM record INDEXED BY record_listing
    WHERE project = ?1 AND record = 'note' AND deleted_at IS NULL AND touched_at >= ?2 AND (?3 IS NULL OR EXISTS (
        SELECT 1 FROM change CROSS JOIN operation ON operation.uid = change.operation
        WHERE change.record = record.uid AND at >= ?2 AND instance = ?3
    )) LIMIT 1"""
_REMARKS = f"""
    SELECT operation.n, change.record, actor, instance, ltrim(field.key, '+')
    FROM operation INDEXED BY operation_arrival
    CROSS JOIN change ON change.operation = operation.uid CROSS JOIN json_each(change.fields) AS field
    WHERE project = ? AND operation.n > ? AND at >= ? AND replaces != '' AND field.atom IS NOT NULL
    AND (ltrim(field.key, '+') = 'answer' OR field.key GLOB '{comments.PREFIX}*') ORDER BY operation.n"""


def find(store: Store, project: str, name: str, subagent: str) -> ConversationRow | None:
    rows = store.run(f"SELECT {_COLUMNS} FROM conversation WHERE {_IS_NAMED}", [project, name, subagent])
    return ConversationRow._make(rows[0]) if rows else None


def latest_of(store: Store, project: str, instance: str) -> ConversationRow | None:
    """Return the conversation in which an agent was last seen, not counting subagents."""
    query = f"SELECT {_COLUMNS} FROM conversation WHERE project = ? AND instance = ? AND subagent = ''"
    rows = store.run(f"{query} ORDER BY seen_at DESC, n DESC LIMIT 1", [project, instance])
    return ConversationRow._make(rows[0]) if rows else None


def last_seen_before(store: Store, project: str, actor: str, moment: int) -> str:
    """Return the name of the conversation in which an agent of this name was last seen before a time, or ""."""
    query = "SELECT name FROM conversation WHERE project = ? AND actor = ? AND subagent = '' AND seen_at <= ?"
    return store.value(f"{query} ORDER BY seen_at DESC LIMIT 1", [project, actor, moment]) or ""


def put(store: Store, row: ConversationRow) -> None:
    store.run(_PUT, [*row, *row])


def delete(store: Store, project: str, name: str) -> None:
    """Delete a conversation with its subagents and tellings."""
    store.run("DELETE FROM conversation WHERE project = ? AND name = ?", [project, name])


def prune(store: Store, project: str) -> None:
    store.run(_PRUNE, [project])


def add_telling(
    store: Store, row: ConversationRow, at: int, occasion: str, cue: str, tokens: int, scores: Mapping[str, float]
) -> None:
    values = [*row[:3], at, occasion, cue, tokens, json.dumps(scores)]
    store.run(f"INSERT INTO telling VALUES (NULL, {_NUMBER}, ?, ?, ?, ?, ?, 1)", values)


def copy_tellings(store: Store, origin: ConversationRow, fork: ConversationRow) -> None:
    store.run(
        f"INSERT INTO telling SELECT NULL, {_NUMBER}, at, occasion, cue, tokens, records, 1 FROM telling "
        f"WHERE conversation = {_NUMBER} AND is_in_context",
        [*fork[:3], *origin[:3]],
    )


def told(store: Store, row: ConversationRow, occasion: str = "%") -> dict[str, int]:
    """Return when a conversation was last told of each record that is still in its context, by id."""
    return dict(store.run(_TOLD, [*row[:3], occasion]))


def clear_context(store: Store, row: ConversationRow) -> None:
    store.run(f"UPDATE telling SET is_in_context = 0 WHERE conversation = {_NUMBER}", row[:3])


def best_score(store: Store, id: str, occasion: str) -> float:
    """Return the highest score with which a note has come up on occasions of one sort, or 0."""
    query = "SELECT max(value) FROM telling, json_each(records) WHERE occasion = ? AND key = ?"
    return float(store.value(query, [occasion, id]) or 0)


def written_by(store: Store, project: str, instance: str, since: int) -> list[str]:
    """Return the ids of the records whose present text an agent wrote, from a time on."""
    return store.column(_WRITTEN, [project, instance, since])


def has_saved(store: Store, project: str, instance: str | None, since: int) -> bool:
    """Return whether an agent, or with None anyone, has saved or rewritten a note from a time on."""
    return bool(store.run(_HAS_SAVED, [project, since, instance]))


def comments_and_answers(store: Store, project: str, position: int, since: int) -> list[RemarkRow]:
    """Return those that reached this store after a position in its journal and date from a time on, oldest first."""
    return list(map(RemarkRow._make, store.run(_REMARKS, [project, position, since])))

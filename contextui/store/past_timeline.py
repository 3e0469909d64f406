"""Queries for the timeline: its conversations and commits in a `PastFile`, and their notes in the store.

A conversation or commit is named by its *source*, as a note that was learned from it names it.
"""

import json
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from contextui.model.past import PastConversation, commit_source, conversation_source
from contextui.store import fts, past_commits
from contextui.store.database import Store
from contextui.store.past_file import PastFile

_MIN_PREFIX_LENGTH = 3
"""A shorter word must match whole, since it begins too many others."""
_PREFIXES = [conversation_source(""), commit_source("")]
_EVENTS = """
    SELECT ?1 || id, ended_at, client FROM conversation WHERE prompts > 0
    UNION ALL SELECT ?2 || id, authored_at, author FROM git_commit"""
# The plus makes SQLite scan the small index on turns, rather than read the row of each turn that matches.
_WITH_WORDS = """
    SELECT ?1 || id FROM conversation WHERE EXISTS (
        SELECT 1 FROM turn INDEXED BY turn_order WHERE conversation = conversation.n
        AND +turn.n IN (SELECT rowid FROM turn_words WHERE turn_words MATCH ?3)
    ) UNION ALL
    SELECT ?2 || id FROM git_commit WHERE n IN (SELECT rowid FROM commit_words WHERE commit_words MATCH ?3)"""
_BEST_TURN = """
    SELECT turn.text FROM turn_words CROSS JOIN turn ON turn.n = turn_words.rowid
    WHERE turn_words MATCH ?2 AND conversation = ?1
    AND turn_words.rowid >= (SELECT min(+n) FROM turn WHERE conversation = ?1)
    AND turn_words.rowid <= (SELECT max(+n) FROM turn WHERE conversation = ?1)
    ORDER BY kind = 'edit', bm25(turn_words) LIMIT 1"""
_SIZES = """
    SELECT (SELECT max(n) FROM turn), (SELECT count(*) FROM conversation),
        (SELECT max(n) FROM git_commit), (SELECT count(*) FROM git_commit)"""
_SOURCES = """
    SELECT extra ->> 'source' AS source, uid FROM record
    WHERE project = ? AND record = 'note' AND deleted_at IS NULL AND source IS NOT NULL ORDER BY touched_at DESC"""
# One run of a client can hold several conversations, one after the other. A bare name could be any run.
_WRITTEN = """
    WITH run AS (
        SELECT name, instance, started_at, lead(started_at) OVER (PARTITION BY instance ORDER BY started_at) AS ended_at
        FROM conversation WHERE project = ?1 AND subagent = '' AND instance != actor
    )
    SELECT ?2 || run.name, record.uid FROM run
    CROSS JOIN operation INDEXED BY operation_instance ON operation.project = ?1 AND operation.instance = run.instance
    CROSS JOIN change ON change.operation = operation.uid CROSS JOIN record ON record.uid = change.record
    WHERE at >= run.started_at AND (run.ended_at IS NULL OR at < run.ended_at) AND at IN (created_at, touched_at)
    AND record.record = 'note' AND deleted_at IS NULL AND kind != 'trace' ORDER BY at DESC"""


class Event(NamedTuple):
    """A conversation or commit, with just enough to order and filter it."""

    source: str
    at: int
    author: str


def events(file: PastFile) -> list[Event]:
    hidden = set(map(commit_source, past_commits.old_copies(file).values()))
    return [Event._make(row) for row in file.run(_EVENTS, _PREFIXES) if row[0] not in hidden]


def sizes(file: PastFile) -> tuple[object, ...]:
    """Return a value that changes when a turn or commit is added or removed."""
    return file.run(_SIZES)[0]


def with_words(file: PastFile, text: str) -> set[str]:
    """Return the sources of the conversations and commits that have a phrase, whose last word may be unfinished."""
    return set(file.column(_WITH_WORDS, [*_PREFIXES, _phrase(text)]))


def best_turn(file: PastFile, conversation: PastConversation, phrases: Sequence[str]) -> str | None:
    """Return the text of the conversation's turn that best matches any of these phrases."""
    text: str | None = file.value(_BEST_TURN, [conversation.number, " OR ".join(map(_phrase, phrases))])
    return text


def first_prompt(file: PastFile, conversation: PastConversation) -> str:
    query = "SELECT text FROM turn WHERE conversation = ? AND kind = 'prompt' ORDER BY at, n LIMIT 1"
    return file.value(query, [conversation.number]) or ""


def numbers(file: PastFile, table: Literal["conversation", "git_commit"], ids: Collection[str]) -> list[int]:
    """Return the numbers of the conversations or commits that have these ids."""
    return file.column(f"SELECT n FROM {table} WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(list(ids))])


def notes_with_sources(store: Store, project: str) -> list[tuple[str, str]]:
    """Return the source and uid of each note that has a source, newest first."""
    return store.run(_SOURCES, [project])


def notes_written(store: Store, project: str) -> list[tuple[str, str]]:
    """Return the source of a conversation and a note's uid, for each note that the hooks saw one write."""
    return store.run(_WRITTEN, [project, conversation_source("")])


def _phrase(text: str) -> str:
    words = fts.tokens(text)
    return fts.phrase(words) + ("*" if len("".join(words)) >= _MIN_PREFIX_LENGTH else "")

"""Queries on the edits that conversations made, in a `PastFile`."""

import json
from collections.abc import Collection

from contextui.model.past import Turn
from contextui.store.past_file import PastFile

_EDITS_PER_PATH = 5


def next_paths(file: PastFile, conversation: int, start: int, limit: int) -> list[str]:
    """Return the first few files that a conversation edited from a time on."""
    query = "SELECT text FROM turn WHERE conversation = ? AND kind = 'edit' AND at >= ? ORDER BY at LIMIT ?"
    return list(dict.fromkeys(file.column(query, [conversation, start, limit * _EDITS_PER_PATH])))[:limit]


def of_paths(file: PastFile, paths: Collection[str], start: int, end: int) -> dict[int, list[int]]:
    """Return the times, in order, at which each conversation edited one of some files from `start` to before `end`."""
    query = """
        SELECT conversation, json_group_array(at ORDER BY at) FROM turn INDEXED BY turn_edit
        WHERE kind = 'edit' AND text IN (SELECT value FROM json_each(?)) AND at >= ? AND at < ? GROUP BY conversation"""
    return {number: json.loads(times) for number, times in file.run(query, [json.dumps(list(paths)), start, end])}


def prompts_before(file: PastFile, conversation: int, times: Collection[int], limit: int) -> list[Turn]:
    """Return, in order, the last few of the prompts that were the latest at one of these times."""
    query = """
        SELECT key, kind, at, text FROM turn WHERE n IN (
            SELECT (
                SELECT n FROM turn WHERE conversation = ? AND kind = 'prompt' AND at <= value ORDER BY at DESC, n DESC
            ) FROM json_each(?)
        ) ORDER BY at DESC LIMIT ?"""
    return list(map(Turn._make, file.run(query, [conversation, json.dumps(list(times)), limit])))[::-1]


def reply_about(file: PastFile, conversation: int, at: int, name: str) -> str | None:
    """Return the last reply between an edit and the next prompt, preferring one that has the file's name."""
    query = """
        SELECT text FROM turn WHERE conversation = ?1 AND kind = 'reply' AND at >= ?2 AND at < coalesce(
            (SELECT min(at) FROM turn WHERE conversation = ?1 AND kind = 'prompt' AND at > ?2), at + 1
        ) ORDER BY instr(text, ?3) > 0 DESC, at DESC, n DESC LIMIT 1"""
    reply: str | None = file.value(query, [conversation, at, name])
    return reply

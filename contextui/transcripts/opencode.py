"""OpenCode's transcripts: the sessions in `opencode.db`, whose messages have parts that are updated in place."""

import io
import json
import os
import re
import sqlite3
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from contextui.model.client_text import patched_paths, typed_text
from contextui.transcripts import json_lines
from contextui.transcripts.json_lines import Entry, objects_at, text_at
from contextui.transcripts.sources import BATCH_BYTES, Batch, Source, file_source, paths_in
from contextui.transcripts.turns import Turns, absolute_path, moment, valid_id

_CLIENT = "opencode"
_TIMEOUT_SECONDS = 0.2
_RECENT_SESSIONS = 30
"""A quick search takes this many of the project's sessions."""

# A session's own time does not change while the agent works, so the stamp also has the times of its last parts.
_SESSIONS = """
    SELECT CAST(id AS TEXT), CAST(directory AS TEXT), CAST(time_updated AS INTEGER), (
        SELECT printf('%d:%d:%d', max(time_updated), max(n), total(time_updated)) FROM (
            SELECT rowid AS n, time_updated FROM part WHERE session_id = chosen.id ORDER BY rowid DESC LIMIT 10))
    FROM (SELECT id, directory, time_updated FROM session WHERE {} ORDER BY time_updated DESC LIMIT {}) AS chosen"""
_ROOT = """
    WITH RECURSIVE line (id, parent, depth) AS (
        SELECT id, parent_id, 0 FROM session WHERE id = ?
        UNION ALL SELECT session.id, parent_id, depth + 1 FROM session, line WHERE session.id = parent AND depth < 20)
    SELECT CAST(coalesce(parent, id) AS TEXT) FROM line ORDER BY depth DESC LIMIT 1"""
_PARTS = "SELECT rowid, coalesce(CAST(time_updated AS INTEGER), 0) FROM part WHERE session_id = ? ORDER BY rowid"
_PART = "SELECT id, message_id, time_created, CAST(data AS BLOB) FROM part WHERE rowid = ?"
_OTHER_PARTS = (
    *("reasoning", "step-start", "step-finish", "snapshot", "patch"),
    *("file", "agent", "subtask", "retry", "compaction"),
)
_QUOTED = r'(?s)"(?:[^"\\]++|\\.)*+"'
"""`opencode run` puts its argument in quotation marks."""
_FEEDBACK = "with the following feedback: "


def find(home: Path, folders: Sequence[Path], _: Container[str], *, everywhere: bool) -> Iterator[Source]:
    starts = (
        [] if everywhere else [f"{folder.as_posix().rstrip('/')}/" for folder in folders if absolute_path(str(folder))]
    )
    below = " OR ".join(["instr(replace(directory, '\\', '/') || '/', ?) = 1"] * len(starts)) or "0"
    query = _SESSIONS.format(1, -1) if everywhere else _SESSIONS.format(below, _RECENT_SESSIONS)
    for database in paths_in(home, ".db"):
        yield from _sessions(database, query, starts)


def refreshed(place: str) -> Source | None:
    path, _, id = place.rpartition("#")
    return next(iter(_sessions(path, _SESSIONS.format("id = ?", 1), [id])), None)


def folder_of(source: Source) -> str | None:
    return source.folder


def read(source: Source, cursor: str | None) -> Iterator[Batch]:
    """Yield the parts that are new or were updated. The cursor has the last row, a time of update and a count."""
    path, _, id = source.place.rpartition("#")
    last_row, since, skipped = json.loads(cursor) if cursor else (0, 0, 0)
    with suppress(sqlite3.Error, OSError), _connected(path) as database:

        @lru_cache(maxsize=1)
        def message(id: object) -> Entry | None:
            rows = database.execute("SELECT CAST(data AS BLOB) FROM message WHERE id = ?", [id])
            return next((_parsed(data) for (data,) in rows), None)

        root = next((root for (root,) in database.execute(_ROOT, [id])), id)
        parts = database.execute(_PARTS, [id]).fetchall()
        newest = max((updated for _, updated in parts), default=0)
        due = [row for row, updated in parts if row > last_row or updated >= since]
        turns, size = Turns(source.changed_at), 0
        turns.is_subagent = root != id
        for row in due:
            for key, message_id, created, data in database.execute(_PART, [row]).fetchall():
                turns.set_time(created)
                is_known = _take(turns, str(key), _parsed(data), message(message_id), source.folder or "")
                skipped += row > last_row and not is_known
                size += len(data or b"")
            if row >= last_row or row == due[-1]:  # Every earlier update has now been read.
                last_row, since = row, newest
            if size >= BATCH_BYTES or row == due[-1]:
                size = 0
                yield Batch(valid_id(root), None, turns.take(), skipped, json.dumps([last_row, since, skipped]))


@contextmanager
def _connected(path: str) -> Iterator[sqlite3.Connection]:
    if not file_source(_CLIENT, path):  # SQLite would wait for ever on a named pipe.
        raise FileNotFoundError(path)
    # Even a read-only connection would create the write-ahead log and its index. Without a log, nobody is writing.
    option = "mode=ro" if os.access(f"{path}-wal", os.F_OK) else "mode=ro&immutable=1"
    with closing(sqlite3.connect(f"{Path(path).as_uri()}?{option}", _TIMEOUT_SECONDS, uri=True)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        yield database


def _sessions(path: str, query: str, values: Sequence[str]) -> list[Source]:
    found = []
    with suppress(sqlite3.Error, OSError), _connected(path) as database:
        for id, folder, updated, parts in database.execute(query, values):
            at = moment(max(updated or 0, int(parts.partition(":")[0]))) or 0
            found.append(Source(_CLIENT, f"{path}#{id}", f"{updated}:{parts}", at, absolute_path(folder or "")))
    return found


def _parsed(data: bytes | None) -> Entry | None:
    return json_lines.document(io.BytesIO(data or b""))


def _take(turns: Turns, key: str, part: Entry | None, message: Entry | None, folder: str) -> bool:
    """Add a part's turns, if it has any. Return whether it is of a known form."""
    match part, message:
        case (({"type": "text", "synthetic": True} | {"type": "text", "ignored": True}), _):
            pass
        case {"type": "text", "text": str(text)}, {"role": "user"}:
            if re.fullmatch(_QUOTED, text):
                text = text[1:-1].replace('\\"', '"')
            turns.add(key, "prompt", typed_text(text))
        case {"type": "text", "text": str(text)}, {"role": "assistant", **rest}:
            turns.add(key, "summary" if rest.get("summary") else "reply", text)
        case {"type": "tool", "tool": tool, "state": dict(state)}, _:
            _take_call(turns, key, tool, state, folder)
        case _:
            return text_at(part, "type") in _OTHER_PARTS
    return True


def _take_call(turns: Turns, key: str, tool: object, state: Entry, folder: str) -> None:
    if state.get("status") != "completed":
        if (error := text_at(state, "error")).startswith(("The user rejected", "Error: The user rejected")):
            turns.add(key, "prompt", error.partition(_FEEDBACK)[2])
        return
    match tool, state.get("input"), state.get("metadata"):
        case "bash", {"command": str(command)}, {"exit": int(code)} if code:
            turns.add(key, "failure", command)
        case "edit" | "write" | "multiedit", {"filePath": str(path)}, _:
            turns.edits(key, [path], folder)
        case "apply_patch" | "patch", {"patchText": str(patch)}, _:
            turns.edits(key, patched_paths(patch), folder)
        case "todowrite", arguments, _:
            turns.todo_list(objects_at(arguments, "todos"), "content")
        case "question", arguments, {"answers": list(answers)}:
            for number, (question, answer) in enumerate(zip(objects_at(arguments, "questions"), answers, strict=False)):
                turns.answer(f"{key}:{number}", text_at(question, "question"), answer)

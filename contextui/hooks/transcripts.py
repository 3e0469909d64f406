"""Reading from a transcript what its client gives to no hook: a compaction's summary, and a fork's origin."""

import json
import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_SNAPSHOT_START, _SNAPSHOT_END = "<state_snapshot>", "</state_snapshot>"
_MAX_LINES = 20
"""A marker can also occur in what the agent read, so this many of the last lines that have it are tried."""


def codex_summary(transcript: str) -> str:
    """Return the last summary in a transcript of Codex, without its preamble, or "" if there is none."""
    for entry in _entries_with(transcript, '"compacted"'):
        match entry:
            case {"type": "compacted", "payload": {"message": str(message)}}:
                return _valid(message.partition("\n")[2] or message)
    return ""


def gemini_summary(transcript: str) -> str:
    """Return the last summary in a transcript of Gemini CLI, or "" if there is none."""
    for entry in _entries_with(transcript, _SNAPSHOT_START):
        match entry:
            case {"type": "user", "content": str(text) | [{"text": str(text)}, *_]} if "displayContent" not in entry:
                summary, end, _ = text.rpartition(_SNAPSHOT_START)[2].partition(_SNAPSHOT_END)
                if end:
                    return _valid(summary.strip())
    return ""


def codex_parent(transcript: str) -> str:
    """Return the id of the conversation that one of Codex was forked from, or "" if there is none."""
    for entry in _entries_with(transcript, '"forked_from_id"'):
        match entry:
            case {"type": "session_meta", "payload": {"forked_from_id": str(parent)}}:
                return _valid(parent)
    return ""


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()


def _entries_with(transcript: str, marker: str) -> Iterator[Any]:
    """Yield the last lines of a JSON Lines file that have a marker, parsed, the last first."""
    if not transcript or not Path(transcript).is_file():
        return
    with (
        suppress(OSError, ValueError),  # An empty file cannot be mapped.
        Path(transcript).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        start = len(data)
        for _ in range(_MAX_LINES):
            if (found := data.rfind(marker.encode(), 0, start)) < 0:
                return
            start = data.rfind(b"\n", 0, found) + 1
            data.seek(start)
            with suppress(ValueError, RecursionError):  # The last line may still be being written.
                yield json.loads(data.readline())

"""devmcp's log of whether each session recalled memory before its first edit, which is also our own measure."""

import re
from datetime import UTC, datetime

from contextui.clock import to_moment
from contextui.exchange.graphs import Place
from contextui.exchange.incoming import Batch
from contextui.exchange.reading import Source

NAME = "_session_log.md"
_ROW = re.compile(r"\s*\|\s*(.*?)\s*\|\s*(true|false)\s*\|", re.IGNORECASE)


def read(folder: Source, batch: Batch) -> dict[int, bool]:
    """By the moment of each session."""
    assert folder.path
    path, sessions = folder.path / NAME, {}
    for line, text in enumerate(Source(str(path), path).text().split("\n") if path.is_file() else (), 1):
        if row := _ROW.match(text):
            try:
                when = datetime.fromisoformat(row[1])
                sessions[to_moment(when if when.tzinfo else when.replace(tzinfo=UTC))] = row[2].lower() == "true"
            except (ValueError, OverflowError):
                batch.skipped.add("row of the session log without a time", Place(line, NAME))
    return sessions

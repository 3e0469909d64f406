"""devmcp's log of whether each session recalled memory before its first edit, which is also our own measure."""

import re

from contextui.transfer.formats import times
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.reading import Source
from contextui.transfer.report import Place

NAME = "_session_log.md"
_ROW = re.compile(r"\s*\|([^|]*)\|\s*(true|false)\s*\|", re.IGNORECASE)


def read(folder: Source, batch: Batch) -> dict[int, bool]:
    """By the moment of each session."""
    assert folder.path
    path, sessions = folder.path / NAME, {}
    for line, text in enumerate(Source(str(path), path).text().split("\n") if path.is_file() else (), 1):
        if row := _ROW.match(text):
            if moment := times.moment(row[1]):
                sessions[moment] = row[2].lower() == "true"
            else:
                batch.skipped.add("row of the session log without a time", Place(line, NAME))
    return sessions

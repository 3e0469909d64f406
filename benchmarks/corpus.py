"""Any number of records with real text, made by repeating a beads tracker."""

import json
from collections.abc import Iterable, Iterator
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from contextui.transfer.formats import beads
from contextui.transfer.pipeline.batch import Batch
from contextui.transfer.sources import open_source

Row = dict[str, Any]

_KINDS = ("note", "decision", "fact", "decision", "error", "command", "progress")


class Corpus:
    def __init__(self, tracker: Path) -> None:
        source, batch = open_source(str(tracker)), Batch("beads")
        beads.read(source, batch, None)
        kept = {record.line for record in batch.records.values() if record.record == "issue"}
        self._rows = [row for line, row in source.inside(*beads.FILES).json_lines() if line in kept]
        if not self._rows:
            raise source.error(1, "The tracker has no issues to take text from.")

    def issues(self, number: int) -> Iterator[Row]:
        """beads rows. Each copy of the tracker has ids of its own, and keeps its trees and links."""
        return islice((_renamed(row, f"c{copy}") for copy in count() for row in self._rows), number)

    def notes(self, number: int) -> Iterator[Row]:
        """Rows for `save --from`. A number in each body keeps it from being taken for a repeat."""
        for index, row in enumerate(islice(cycle(self._rows), number)):
            yield {
                "body": f"{row.get('title', '')} ({index})\n\n{row.get('description', '')}".strip(),
                "key": f"note-{index}" if index % 4 == 0 else None,
                "kind": _KINDS[index % len(_KINDS)],
                "tags": [row.get("issue_type", "task"), f"area-{index % 40}"],
            }


def write_lines(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def _renamed(row: Row, prefix: str) -> Row:
    def rename(values: Row) -> Row:
        ids = {"id", "parent", "issue_id", "depends_on_id"} & values.keys()
        return values | {name: f"{prefix}{values[name]}" for name in ids}

    return rename(row) | {"dependencies": [rename(link) for link in row.get("dependencies") or ()]}

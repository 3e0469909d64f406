"""What all of SaveContext's tables are read with."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from contextui.model.records import EDITABLE
from contextui.transfer.formats.databases import Database, Row
from contextui.transfer.intake.incoming import Batch, Identity, Incoming
from contextui.transfer.report import Progress, tracked

NOWHERE = ""
"""The home of records without a project path."""
_BOOKKEEPING = (
    "size", "item_count", "total_size", "synced_at", "is_synced", "project_id", "chunk_count", "embedded_at",
    "embedding_status", "embedding_provider", "embedding_model", "fast_embedding_status", "fast_embedded_at",
)  # fmt: skip


@dataclass
class Reading:
    database: Database
    batch: Batch
    progress: Progress | None

    def each(self, *tables: str) -> Iterator[Row]:
        rows = self.database.rows(*tables)
        return tracked(rows, "Reading", self.progress if rows else None)

    def grouped(self, *tables: str, by: tuple[str, ...]) -> dict[str, list[Row]]:
        """A table's rows by the record that they belong to. Take them out; `report_orphans` tells of the rest."""
        found = defaultdict(list)
        for row in self.database.rows(*tables):
            found[next(filter(None, map(row.text, by)), "")].append(row)
        return found

    def report_orphans(self, *groups: dict[str, list[Row]]) -> None:
        for row in (row for group in groups for rows in group.values() for row in rows):
            self.batch.skipped.add("row that belongs to a record that is missing", row)

    def add(self, row: Row, record: str, identity: Identity, values: dict[str, Any], **more: Any) -> None:
        """Call it last: the columns that have not been taken by then become the metadata."""
        created, updated = row.time("created_at"), row.time("updated_at")
        incoming = Incoming(
            record=record,
            identity=identity,
            line=row.line,
            name=row.name,
            values=values,
            external_id=row.id,
            created_at=created or updated,
            updated_at=updated or created,
            handle=more.pop("handle", ""),
            **more,
        )
        (incoming.values if "metadata" in EDITABLE[record] else incoming.stored)["metadata"] = row.rest(*_BOOKKEEPING)
        self.batch.add(incoming)


def folder(path: str) -> str:
    return path.rstrip("/\\") or path


def homes(row: Row, extra: list[Row]) -> list[str]:
    paths = (folder(one.text("project_path")) for one in (row, *extra))
    return list(dict.fromkeys(filter(None, paths))) or [NOWHERE]

"""Texts that were changed concurrently in two stores. The later change wins, and the other is listed as a conflict.

`merge` decides which changes conflict, and this module keeps the result. Every write runs its SQL text.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from contextui.model.records import Fields
from contextui.store import merge, models
from contextui.store.connection import Connection
from contextui.store.merge import Entry
from contextui.store.models import Record


class TextConflict(NamedTuple):
    record: str
    field: str
    loser: str
    """The operation whose text was not kept."""


def list_conflicts(store: Connection, project: str) -> list[TextConflict]:
    """Return the conflicts in a project's live records, the most recently changed first."""
    table = models.TextConflict
    query = (
        table.select(table.record, table.field, table.loser)
        .join(Record, "CROSS JOIN")  # This makes SQLite start from the few conflicts.
        .where(Record.uid == table.record, Record.project == project, Record.deleted_at.is_null())
        .order_by(Record.updated_at.desc(), Record.uid, table.field, table.loser)
    )
    return [TextConflict(*row) for row in store.run(query)]


def conflicted_records(store: Connection) -> set[str]:
    """Return the uids of the records, in any project, that have a conflict."""
    return set(store.column("SELECT record FROM clash"))


def recompute(store: Connection, histories: Mapping[str, list[Entry]]) -> list[TextConflict]:
    """Replace these records' conflicts with those that their histories show. Returns the new ones."""
    delete = "DELETE FROM clash WHERE record IN (SELECT value FROM json_each(?)) RETURNING record, field, loser"
    known = set(store.run(delete, [json.dumps(list(histories))]))
    found = [
        TextConflict(uid, field, loser)
        for uid, history in histories.items()
        if len(history) > 1 and not any(entry.fields.get("gone") == "purged" for entry in history)
        for field, loser in merge.losses(history)
    ]
    store.run_many("INSERT INTO clash VALUES (?, ?, ?)", found)
    return [conflict for conflict in found if conflict not in known]


def affected_by(store: Connection, changes: Mapping[str, Fields]) -> set[str]:
    """Return the uids of the records whose conflicts may differ after these changes by this store."""
    edits = ((uid, change) for uid, change in changes.items() if "record" not in change)
    reopened = {uid for uid, change in edits for name in change if name.startswith((merge.SETTLED, merge.UNSEEN))}
    return reopened | (changes.keys() & conflicted_records(store))

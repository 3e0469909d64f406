"""Texts that two people changed without knowing of each other. The later change stands; the other is kept in view."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from contextui.model.records import Fields
from contextui.store import merge
from contextui.store.database import Store
from contextui.store.merge import Entry


class TextConflict(NamedTuple):
    record: str
    field: str
    loser: str
    """The operation whose text does not stand."""


def list_conflicts(store: Store, project: str) -> list[TextConflict]:
    """Those in records that are not deleted, the most recently changed first."""
    query = (
        "SELECT clash.record, field, loser FROM clash CROSS JOIN record ON uid = clash.record "
        "WHERE project = ? AND deleted_at IS NULL ORDER BY updated_at DESC, uid, field, loser"
    )
    return [TextConflict(*row) for row in store.run(query, [project])]


def conflicted_records(store: Store) -> set[str]:
    """The uids of the records, of any project, that have one."""
    return set(store.column("SELECT record FROM clash"))


def recompute(store: Store, histories: Mapping[str, list[Entry]]) -> list[TextConflict]:
    """Work out these records' clashes anew. Returns those that were not known."""
    these = "FROM clash WHERE record IN (SELECT value FROM json_each(?))"
    known = set(store.run(f"DELETE {these} RETURNING record, field, loser", [json.dumps(list(histories))]))
    found = [
        TextConflict(uid, *loss)
        for uid, history in histories.items()
        if len(history) > 1 and not any(entry.fields.get("gone") == "purged" for entry in history)
        for loss in merge.losses(history)
    ]
    store.run_many("INSERT INTO clash VALUES (?, ?, ?)", found)
    return [clash for clash in found if clash not in known]


def affected_by(store: Store, changes: Mapping[str, Fields]) -> set[str]:
    """The records whose clashes may be different after these changes, which were made here."""
    edits = ((uid, change) for uid, change in changes.items() if "record" not in change)
    reopened = {uid for uid, change in edits for name in change if name.startswith((merge.SETTLED, merge.UNSEEN))}
    return reopened | (changes.keys() & conflicted_records(store))

"""Texts that two people changed without knowing of each other. The later change stands; the other is kept in view."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from contextui.store.database import Store
from contextui.store.records import Fields
from contextui.store.words import TEXTS

if TYPE_CHECKING:
    from contextui.store.journal import Entry

_FIELDS = ("title", *TEXTS)


class Clash(NamedTuple):
    record: str
    field: str
    loser: str
    """The operation whose text does not stand."""


def listed(store: Store, project: str) -> list[Clash]:
    """Those in records that are not deleted, the most recently changed first."""
    query = (
        "SELECT clash.record, field, loser FROM clash CROSS JOIN record ON uid = clash.record "
        "WHERE project = ? AND deleted_at IS NULL ORDER BY updated_at DESC, uid, field, loser"
    )
    return [Clash(*row) for row in store.run(query, [project])]


def find(store: Store, histories: Mapping[str, "list[Entry]"]) -> list[Clash]:
    """Work out these records' clashes anew. Returns those that were not known."""
    these = "FROM clash WHERE record IN (SELECT value FROM json_each(?))"
    known = set(store.run(f"DELETE {these} RETURNING record, field, loser", [json.dumps(list(histories))]))
    found = [Clash(uid, *loss) for uid, history in histories.items() if len(history) > 2 for loss in _losses(history)]
    store.run_many("INSERT INTO clash VALUES (?, ?, ?)", found)
    return [clash for clash in found if clash not in known]


def settle(store: Store, changes: Mapping[str, Fields]) -> None:
    """A change made here follows all that is here, so it ends the clashes in the fields that it sets."""
    for uid, field in store.run("SELECT DISTINCT record, field FROM clash"):
        if field in changes.get(uid, ()) or changes.get(uid, {}).get("gone") == "purged":
            store.run("DELETE FROM clash WHERE record = ? AND field = ?", [uid, field])


def _losses(history: "list[Entry]") -> Iterator[tuple[str, str]]:
    if any(entry.fields.get("gone") == "purged" for entry in history):
        return
    for field in _FIELDS:
        followed: set[str] = set()
        last = []
        for entry in reversed(history):
            sets_it = field in entry.fields and bool(entry.replaces)
            if sets_it and entry.operation not in followed:
                last.append(entry)
            if sets_it or entry.operation in followed:
                followed.update(entry.replaces.split())
        yield from ((field, entry.operation) for entry in last[1:] if entry.fields[field] != last[0].fields[field])

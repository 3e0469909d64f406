"""Journaling again what a damaged store's tables still show of records whose changes are lost."""

import json
from collections.abc import Iterator
from contextlib import suppress

from contextui.errors import BadInput
from contextui.model.fields import is_uid
from contextui.model.records import Fields, StoredRecord, merged
from contextui.store import erasure, journal, records
from contextui.store.database import Store
from contextui.store.journal import Origin, Transaction
from contextui.store.operations import LOCAL
from contextui.store.salvage import DamagedStore, NamedRow

_SYSTEM = "system"
_SYNCED_SINCE = "SELECT 1 FROM local WHERE name LIKE ? AND json_valid(value) AND value ->> 1 >= ?"


def restore(store: Store, wreck: DamagedStore) -> tuple[list[StoredRecord], list[StoredRecord]]:
    """Returns the records that it brought back, and those that are too damaged for that."""
    restored, failed = [], []
    for shown in list(_with_lost_changes(store, wreck)):
        try:
            with store.savepoint():
                if _restore(store, shown, has_links=wreck.links_of(shown.uid) is not None):
                    restored.append(shown)
        except BadInput:
            failed.append(shown)
    if any(shown.get("gone") == "purged" for shown in restored):
        erasure.reapply_all(store)
    return restored, failed


def _with_lost_changes(store: Store, wreck: DamagedStore) -> Iterator[StoredRecord]:
    """As the damaged store shows them."""
    changes = set(store.run("SELECT record, operation FROM change"))
    broken = {
        uid
        for uid, replaces in store.run("SELECT record, replaces FROM change WHERE replaces != ?", [LOCAL])
        if any((uid, operation) not in changes for operation in replaces.split())
    }
    for row in wreck.numbered("record"):
        heads = row["heads"].split() if isinstance(row["heads"], str) else [None]
        is_identified = all(map(is_uid, (row["uid"], row["project"], *heads))) and type(row["updated_at"]) is int
        if is_identified and (row["uid"] in broken or any((row["uid"], head) not in changes for head in heads)):
            yield StoredRecord(None, row["uid"], row["project"], row["heads"], _fields(row, wreck))


def _fields(row: NamedRow, wreck: DamagedStore) -> Fields:
    fields = {name: row[name] for name in records.COLUMNS}
    with suppress(TypeError, ValueError):
        fields |= json.loads(row["extra"] or "{}")
    return merged(fields, wreck.links_of(row["uid"]) or {})


def _restore(store: Store, shown: StoredRecord, *, has_links: bool) -> bool:
    """Whether anything had to be written."""
    origin = Origin(shown.project, _SYSTEM, _SYSTEM)
    state = records.get(store, shown.uid)
    if is_missing := state is None:
        with journal.transaction(store, origin, "recover") as making:
            _prepare(making, shown)
            making.create(shown.uid, shown.fields)
        journal.write_histories(store, shown.project, journal.histories(store, [shown.uid]))
        state = records.get(store, shown.uid)
    if state is None or state.get("gone") == "purged":
        return is_missing
    if not is_missing and state.get("updated_at") > shown.get("updated_at"):  # A backup has a later version.
        return False
    names = {*shown.fields, *(name for name in state.fields if has_links or ":" not in name)}
    change = {name: shown.get(name) for name in names if shown.get(name) != state.get(name)}
    # A remote will bring the lost changes back. Following them keeps their appended lines from being added twice.
    if (change or is_missing) and store.run(_SYNCED_SINCE, [f"remote:{shown.project}/%", shown.get("updated_at")]):
        heads = " ".join(sorted({*state.heads.split(), *shown.heads.split()}))
        records.write(store, state._replace(heads=heads), {})
        change |= {name: shown.get(name) for name in ("body", "updated_at") if name in shown.fields}
    if change:
        with journal.transaction(store, origin, "recover") as update:
            _prepare(update, shown)
            update.affirm(shown.uid, change | {"updated_at": shown.get("updated_at")})
            if shown.get("gone") == "purged":
                update.erase(shown.uid)
        journal.write_histories(store, shown.project, journal.histories(store, [shown.uid]))
    return is_missing or bool(change)


def _prepare(transaction: Transaction, shown: StoredRecord) -> None:
    """Date it as the lost change was, so that teammates' later changes still win.

    A deletion may have been meant for this store alone, so it is not shared.
    """
    transaction.now = shown.get("updated_at")
    transaction.is_local = not shown.live and shown.get("gone") != "purged"

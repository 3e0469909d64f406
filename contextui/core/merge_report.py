"""Describing the conflicts that were resolved when a pull or an import merged operations from another store."""

from collections.abc import Iterator

from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep
from contextui.model.records import StoredProject, StoredRecord
from contextui.store import records, replay
from contextui.store.ingest import Ingested
from contextui.store.repairs import CONFLICTS_WITH

_TEXT_CONFLICT = Message(
    "A text was changed on both sides; the later stands, and ", NextStep("{} shows both", Action("conflicts"))
)
_LINK = "A link that closes a cycle, or leads to a deleted record, is ignored"
_DELETED = Message(
    "Deleted on one side and changed on the other; ", NextStep("{} brings it back with that change", Action("undelete"))
)
_PURGED = "Purged on one side, so a change to it on the other is gone"
_REMOVED = Message(
    "The project was deleted everywhere; ",
    NextStep("{} names the operation, and undoing that brings it back", Action("log")),
)
_KEPT = "Deleted on one side and saved on the other, so it stays"
_REPAIRS = {
    "handle": "Two records had one id; each now has a longer one",
    "key": Message("Two notes had one key; the earlier keeps it, and ", NextStep("{} shows both", Action("conflicts"))),
}


def describe_merge(space: Workspace, ingested: Ingested) -> Iterator[tuple[StoredRecord, str]]:
    """Yield each record that had a conflict, with a sentence on what happened to it."""
    project, before = ingested.after.get(space.project), ingested.before.get(space.project)
    if project and before and StoredProject.of(project).removed_at not in (None, StoredProject.of(before).removed_at):
        yield project, _REMOVED
    reasons = [
        *_deletion_conflicts(space, ingested),
        *((uid, _TEXT_CONFLICT) for uid in ingested.conflicts),
        *((one.record, _REPAIRS.get(one.field, _LINK)) for one in ingested.repairs if CONFLICTS_WITH not in one.field),
    ]
    for uid, reason in dict.fromkeys(reasons):
        for record in records.where(space.store, "uid", uid, without="holds"):
            if record.live or reason in (_DELETED, _PURGED):  # A duplicate that was deleted since is in no conflict.
                yield record, reason


def _deletion_conflicts(space: Workspace, ingested: Ingested) -> Iterator[tuple[str, str]]:
    """Yield the uid of each record that one side deleted while the other changed it, with the outcome."""
    concurrent = [
        record
        for uid, record in ingested.after.items()
        if " " in record.heads and uid in ingested.before and record.heads != ingested.before[uid].heads
    ]
    histories = replay.histories(space.store, (record.uid for record in concurrent))
    for record in concurrent:
        latest = (entry for entry in histories[record.uid] if entry.operation in record.heads)
        if {bool(entry.fields.get("deleted_at")) for entry in latest} != {True, False}:
            continue
        if record.live:
            yield record.uid, _KEPT
        else:
            yield record.uid, _PURGED if record.gone == "purged" else _DELETED

"""Telling what had to be settled when operations from elsewhere were taken in."""

from collections.abc import Iterator

from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep
from contextui.model.records import StoredRecord
from contextui.store import records, replay
from contextui.store.ingest import Ingested
from contextui.store.repairs import CONFLICTS_WITH

_TEXT_CONFLICT = Message(
    "A text was changed on both sides; the later stands, and ", NextStep("{} shows both", Action("conflicts"))
)
_LINK = "A link that closes a cycle, or leads to a deleted record, is ignored"
_LOST = (
    Message(
        "Deleted on one side and changed on the other; ",
        NextStep("{} brings it back with that change", Action("undelete")),
    ),
    "Purged on one side, so a change to it on the other is gone",
)
_REMOVED = Message(
    "The project was deleted everywhere; ",
    NextStep("{} names the operation, and undoing that brings it back", Action("log")),
)
_KEPT = "Deleted on one side and saved on the other, so it stays"
_REPAIRS = {
    "handle": "Two records had one id; each now has a longer one",
    "key": Message("Two notes had one key; the earlier keeps it, and ", NextStep("{} shows both", Action("conflicts"))),
}


def describe_merge(space: Workspace, arrival: Ingested) -> Iterator[tuple[StoredRecord, str]]:
    """Each record concerned, with the reason."""
    mends = [(one.record, _REPAIRS.get(one.field, _LINK)) for one in arrival.mends if CONFLICTS_WITH not in one.field]
    met = [
        state
        for uid, state in arrival.after.items()
        if " " in state.heads and uid in arrival.before and state.heads != arrival.before[uid].heads
    ]
    histories = replay.histories(space.store, (state.uid for state in met))
    lost = [
        (state.uid, _KEPT if state.live else _LOST[state.get("gone") == "purged"])
        for state in met
        if {bool(one.fields.get("deleted_at")) for one in histories[state.uid] if one.operation in state.heads}
        == {True, False}
    ]
    project, before = arrival.after.get(space.project), arrival.before.get(space.project)
    if project and before and project.get("removed_at") not in (None, before.get("removed_at")):
        yield project, _REMOVED
    for uid, reason in dict.fromkeys([*lost, *((uid, _TEXT_CONFLICT) for uid in arrival.clashes), *mends]):
        for state in records.where(space.store, "uid", uid, without="holds"):
            if state.live or reason in _LOST:  # A twin has been deleted since, and is in no conflict.
                yield state, reason

"""Automatic checkpoints: one for each compaction of an agent's conversation, with the client's summary of it."""

import re
from itertools import count

from peewee import fn

from contextui import markdown
from contextui.core import checkpoint_resume, checkpoints, cleaning
from contextui.core.actors import SYSTEM
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.model.items import Checkpoint
from contextui.model.records import Fields, StoredRecord
from contextui.store import conditions, records
from contextui.store.handles import derived_uid
from contextui.store.journal import Transaction
from contextui.store.models import Operation, Record

MOST_NOTES = 50
MOST_FILES = 100
SUMMARY_LENGTH = 30_000
_NAME = "before-compaction"
_ANALYSIS = re.compile(r"\A\s*<analysis>.*?</analysis>|</?summary>", re.DOTALL)


def checkpoint(space: Workspace, conversation: str) -> StoredRecord:
    """Freeze the newest notes of the caller's stretch. Asked twice with nothing changed between, it makes one."""
    given = _draft(space, conversation)
    with space.action("checkpoint.create", automatic=True) as action:
        return _write(space, action, given)


def keep_summary(space: Workspace, conversation: str, summary: str) -> None:
    """Put it in the checkpoint made before this compaction, or in a new one if that was missed."""
    # Masked before the last cut, which could leave half of a secret that no longer looks like one.
    masked = cleaning.long_text(
        space, "summary", markdown.abridged(_ANALYSIS.sub("", summary).strip(), 5 * SUMMARY_LENGTH)
    )
    if masked is None:
        return
    text = markdown.abridged(masked, SUMMARY_LENGTH)

    def fitting() -> StoredRecord | None:
        found = last(space, conversation)
        return found if found and found.get("body", text) == text else None

    given = None if fitting() else _draft(space, conversation)
    with space.action("checkpoint.summarise", automatic=True) as action:
        if target := fitting() or (given and _write(space, action, given)):
            action.update(target.uid, {"body": text})


def last(space: Workspace, conversation: str) -> StoredRecord | None:
    uid = checkpoints.newest(space, fn.json_extract(Record.extra, "$.conversation") == _mark(space, conversation))
    return records.get(space.store, uid) if uid else None


def summarised(space: Workspace) -> Listing[Checkpoint]:
    """The checkpoints that hold a client's summary, newest first."""
    has_summary = checkpoints.IS_AUTOMATIC & Record.body.is_null(False)
    return Listing.of(space, Checkpoint, conditions.live(space, "checkpoint") & has_summary)


def _mark(space: Workspace, conversation: str) -> str:
    return derived_uid(conversation or space.actor.instance)


def _draft(space: Workspace, conversation: str) -> Fields:
    given = checkpoints.draft(space, _NAME, most_files=MOST_FILES)
    return given | {"automatic": True, "conversation": _mark(space, conversation)}


def _write(space: Workspace, action: Transaction, given: Fields) -> StoredRecord:
    """Its id follows from the moment that it captures, and from how many compactions that moment has seen."""
    deeds = Operation.select(Operation.uid).where(Operation.project == space.project, Operation.actor != SYSTEM.name)
    moment = records.encode([action.origin, given, space.store.value(deeds.order_by(Operation.n.desc()).limit(1))])
    uids = (derived_uid("compaction", moment, str(number)) for number in count())
    while made := records.get(space.store, uid := next(uids)):
        if made.live and not made.get("body"):
            return made
    held = checkpoints.period_notes(space, MOST_NOTES)
    return checkpoints.write(space, action, given, held, carried=checkpoint_resume.unfinished(space), uid=uid)

"""Automatic checkpoints, one for each time that a client compacts an agent's conversation."""

import re
from itertools import count

from contextui import markdown
from contextui.core import checkpoints, cleaning, resumption
from contextui.core.actors import SYSTEM
from contextui.core.workspace import Workspace
from contextui.model.records import Fields, StoredCheckpoint
from contextui.store import checkpoint_queries, records
from contextui.store.journal import Transaction
from contextui.store.records import derived_uid

# Limits on what an automatic checkpoint holds, since a hook writes one while the agent waits.
MOST_NOTES = 50
MOST_FILES = 100
SUMMARY_LENGTH = 30_000
_MASKED_LENGTH = 5 * SUMMARY_LENGTH
"""How much of a summary is searched for secrets before it is cut to `SUMMARY_LENGTH`."""
_NAME = "before-compaction"
_ANALYSIS = re.compile(r"\A\s*<analysis>.*?</analysis>|</?summary>", re.DOTALL)


def checkpoint(space: Workspace, conversation: str) -> StoredCheckpoint:
    """Checkpoint the caller's recent notes (see `checkpoints.period_notes`).

    If nothing has changed since the last call, that call's checkpoint is returned, unless it already has a summary.
    """
    given = _draft(space, conversation)
    with space.action("checkpoint.create", automatic=True) as action:
        return _write(space, action, given)


def keep_summary(space: Workspace, conversation: str, summary: str) -> None:
    """Store the client's summary in the checkpoint made before this compaction, or in a new one if there is none."""
    # Masking comes before the final cut, which could leave half of a secret that is no longer recognised.
    roughly_cut = markdown.abridged(_ANALYSIS.sub("", summary).strip(), _MASKED_LENGTH)
    if (masked := cleaning.long_text(space, "summary", roughly_cut)) is None:
        return
    text = markdown.abridged(masked, SUMMARY_LENGTH)

    def existing() -> StoredCheckpoint | None:
        found = last(space, conversation)
        return found if found and found.summary in (None, text) else None

    given = None if existing() else _draft(space, conversation)
    with space.action("checkpoint.summarise", automatic=True) as action:
        if target := existing() or (given and _write(space, action, given)):
            action.update(target.uid, {"body": text})


def last(space: Workspace, conversation: str) -> StoredCheckpoint | None:
    """Return the newest automatic checkpoint of a conversation."""
    uid = checkpoint_queries.newest_of_conversation(space, _conversation_id(space, conversation))
    return StoredCheckpoint.of(records.get(space.store, uid)) if uid else None


def _conversation_id(space: Workspace, conversation: str) -> str:
    return derived_uid(conversation or space.actor.instance)


def _draft(space: Workspace, conversation: str) -> Fields:
    given = checkpoints.draft(space, _NAME, most_files=MOST_FILES)
    return given | {"automatic": True, "conversation": _conversation_id(space, conversation)}


def _write(space: Workspace, action: Transaction, given: Fields) -> StoredCheckpoint:
    """Write an automatic checkpoint, or return an existing one that has no summary and the same git and store state.

    The uid is derived from that state, so a hook that fires twice finds the first call's checkpoint.
    """
    last_operation = checkpoint_queries.last_operation_not_by(space.store, space.project, SYSTEM.name)
    moment = records.encode([action.origin, given, last_operation])
    uids = (derived_uid("compaction", moment, str(number)) for number in count())
    while made := records.get(space.store, uid := next(uids)):
        if made.live and not made.body:
            return StoredCheckpoint.of(made)
    held = checkpoints.period_notes(space, MOST_NOTES)
    return checkpoints.write(space, action, given, held, carried=resumption.unfinished_work(space), uid=uid)

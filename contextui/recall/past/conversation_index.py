"""Keeping the index of conversations in step with the clients' transcripts."""

import math
from collections.abc import Iterator
from time import thread_time
from typing import Literal

from contextui import markdown, transcripts
from contextui.clock import DAY
from contextui.core import secrets
from contextui.core.workspace import Workspace
from contextui.model.client_text import without_client_tags
from contextui.model.past import Turn
from contextui.model.vocabulary import DETACHED, Progress
from contextui.recall.past import masking
from contextui.recall.past.project_area import ProjectArea
from contextui.store import meta_keys, past_conversations
from contextui.store.past_conversations import BACKLOG_AT, TranscriptRow
from contextui.store.past_file import PastFile
from contextui.store.records import derived_uid
from contextui.transcripts.sources import Batch, Source

Reach = Literal["recent", "project", "everywhere"]
"""Which transcripts are checked: the new and recent ones, all in the project's usual places, or all there are."""

_RECENT = 14 * DAY
_LENGTHS = {"summary": 30_000, "plan": 30_000, "failure": 1_000, "edit": 1_000}
_USUAL_LENGTH = 12_000
"""A longer turn is mostly something pasted, and is cut in the middle."""
_MASKED_LENGTH = 200_000
_NAMES_EVERY_BRANCH = "claude-code"
"""The other clients name a conversation's first branch at most."""


def catch_up(
    space: Workspace, file: PastFile, seconds: float | None, progress: Progress | None = None, *, reach: Reach
) -> bool:
    """Read what is new in the transcripts, newest first, and return whether nothing is left.

    `seconds` limits the processor time, so that as much is read on a busy machine as on an idle one.
    """
    area = ProjectArea(space, file)
    due = sorted(_changed(space, file, area, reach), key=lambda pair: -pair[0].changed_at)
    deadline, backlog_at = thread_time() + (math.inf if seconds is None else seconds), None
    for done, (source, known) in enumerate(due):
        if progress:
            progress("Reading conversations", done, len(due))
        if thread_time() > deadline or not _read(space, file, area, source, known, deadline):
            backlog_at = source.changed_at
            break
    if backlog_at != file.get_state(BACKLOG_AT):
        file.set_state(BACKLOG_AT, backlog_at)
    return backlog_at is None


def is_forgotten(space: Workspace, id: str) -> bool:
    return space.store.get_meta(meta_keys.FORGOTTEN + derived_uid(id)) is not None


def _changed(
    space: Workspace, file: PastFile, area: ProjectArea, reach: Reach
) -> Iterator[tuple[Source, TranscriptRow | None]]:
    """Yield the transcripts that are new or have changed, each with what is known of it."""
    everywhere, since = reach == "everywhere", space.now() - _RECENT
    settled = past_conversations.settled_places(file, since) if reach == "recent" else ()
    found = {source.place: source for source in transcripts.find(area.roots, settled, everywhere=everywhere)}
    known = past_conversations.transcripts(file, found, 0 if everywhere else since)
    for place in known.keys() - found.keys():
        if source := transcripts.refreshed(known[place].client, place):
            found[place] = source
    past_conversations.drop_transcripts(file, known.keys() - found.keys())
    for place, source in found.items():
        if (row := known.get(place)) is None:
            yield source, None
        elif row.is_ours or not row.folder:
            if row.stamp != source.stamp:
                yield source, row
        elif everywhere and area.holds(row.folder):  # Its folder has joined the project since.
            yield source, row


def _read(
    space: Workspace, file: PastFile, area: ProjectArea, source: Source, known: TranscriptRow | None, deadline: float
) -> bool:
    """Read a transcript on from where it was left. Return False if the time ran out."""
    row = known or TranscriptRow(source.place, source.client, "", False, source.changed_at)
    folder = row.folder or transcripts.folder_of(source) or ""
    row = row._replace(
        folder=folder, is_ours=row.is_ours or area.holds(folder), changed_at=source.changed_at, stamp=None
    )
    for position, batch in enumerate(transcripts.read(source, row.cursor) if row.is_ours else ()):
        if position and thread_time() > deadline:
            return False
        turns, marks = _cleaned(area, batch, past_conversations.secret_marks(file, batch.conversation))
        # A subagent, which may be on a branch of its own, has no prompts or replies.
        has_words = any(turn.kind in ("prompt", "reply") for turn in turns)
        branch = _branch(file, area, row, batch) if has_words else None
        with file.transaction():
            if is_forgotten(space, batch.conversation):
                break
            number = past_conversations.add_turns(file, batch.conversation, row, turns)
            past_conversations.set_secret_marks(file, number, marks)
            if has_words:
                past_conversations.set_branch(file, number, branch)
            row = row._replace(cursor=batch.cursor, conversation=number, skipped_lines=batch.skipped_lines)
            past_conversations.put_transcript(file, row)
    past_conversations.put_transcript(file, row._replace(stamp=source.stamp))
    return True


def _branch(file: PastFile, area: ProjectArea, row: TranscriptRow, batch: Batch) -> str | None:
    """Return the branch that a conversation is on at the end of a batch."""
    branch = batch.branch
    if not (branch and row.client == _NAMES_EVERY_BRANCH):
        times = [turn.at for turn in batch.turns]
        start = past_conversations.started_at(file, batch.conversation) or min(times)
        branch = area.branch_at_end(row.folder, branch, start, max(times))
    return secrets.mask_name(branch)[0] if branch and branch != DETACHED else None


def _cleaned(area: ProjectArea, batch: Batch, marks: list[str]) -> tuple[list[Turn], list[str]]:
    """Return a batch's turns masked and cut to length, without the edits of files outside the project.

    Also return the `marks` of the conversation's secrets, with those of the batch added.
    """
    texts = (area.relative(turn.text) if turn.kind == "edit" else turn.text for turn in batch.turns)
    # Masking comes before the final cut, which could leave half of a secret that is no longer recognised.
    whole = [
        (turn, markdown.abridged(text, _MASKED_LENGTH)) for turn, text in zip(batch.turns, texts, strict=True) if text
    ]
    masked = [(turn, text, secrets.mask(text)[0]) for turn, text in whole]
    marks = masking.marks_of((text for _, text, safe in masked if safe != text), marks, batch.conversation)
    turns, marked = [], set(marks)
    for turn, _, text in masked:
        safe = without_client_tags(masking.without_marked(text, marked, batch.conversation))
        turns.append(turn._replace(text=markdown.abridged(safe, _LENGTHS.get(turn.kind, _USUAL_LENGTH))))
    return turns, marks

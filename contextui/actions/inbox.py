"""Listing what needs a person, giving verdicts on it, and seeing which agents are at work."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import field
from datetime import datetime
from typing import NamedTuple

from contextui import markdown
from contextui.actions.arguments import Page, Refs, as_references, page
from contextui.clock import DAY, to_datetime
from contextui.core import (
    actors,
    claims,
    cleaning,
    comments,
    conflicts,
    constraints,
    deletion,
    drift_review,
    lasting,
    loading,
    look_alikes,
    notes,
    origins,
    references,
    reviews,
    threads,
)
from contextui.core.actors import Actor
from contextui.core.authors import People
from contextui.core.differences import RecordChange, difference
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep
from contextui.model.items import SPREAD, Frozen, Item, Thread
from contextui.model.records import StoredNote
from contextui.model.vocabulary import Progress
from contextui.recall import formatting, hints
from contextui.recall import look_alikes as finder
from contextui.recall.inbox import GROUPS, Entry, entries, filtered
from contextui.store import records, review_queries
from contextui.text import counted

__all__ = ["GROUPS", "Entry", "entries", "filtered"]

ANSWERS = ("close", "decision", "reply")
"""What an answer can do: close the question, also be saved as a decision, or be a reply that leaves it open."""
_RECENT_WRITES, _IDLE_SHOWN = 500, DAY
"""An agent without a claim is listed if it made one of that many newest writes, within that time."""
_TALLIED = {"question": "question", "alert": "alert", "conflict": "conflict", "drifted": "", "similar": "look-alike"}
_OTHER_VERDICTS = {
    "similar": NextStep("It has look-alikes; {} says how to settle them.", Action("similar")),
    "drifted": NextStep("Its cited code has changed; {} says that it still holds.", Action("confirm")),
    "conflict": NextStep("It has a conflict; {} shows both versions.", Action("conflicts")),
}


class InboxEntry(Frozen):
    """Something that needs a person, with the fields of the record that it is chiefly about."""

    item: Item = field(metadata=SPREAD)
    reason: str
    """`question`, `written`, `conflict`, `similar` or `drifted`."""
    summary: str
    urgent: bool
    """Whether an agent pinned a note, changed a rule, a pin or a person's note, or saved what a person rejected."""
    ids: list[str]
    """All its records: the notes of a batch, a group of look-alikes, or a note and those that it replaces."""


class Worker(NamedTuple):
    """An agent that holds a claim, or has written lately."""

    name: str
    claimed: list[str]
    """The ids of the issues that it holds, or the texts."""
    last_write: datetime | None


def list_entries(
    space: Workspace, filter: str = "", *, limit: int | None = None, offset: int = 0, progress: Progress | None = None
) -> Page[InboxEntry]:
    """Return a page of the Inbox: questions first, then alerts, chatter, conflicts, look-alikes, drift and writes."""
    finder.catch_up(space, progress)
    queue = filtered(space, entries(space, thorough=True), filter)
    shown = page(queue, limit, offset)
    ids = review_queries.handles(space.store, (uid for entry in shown for uid in entry.uids))
    subjects = loading.load_all(space, Item, (entry.uids[0] for entry in shown))
    items = [
        InboxEntry(subject, entry.reason, summary(entry), entry.section == "alert", [ids[uid] for uid in entry.uids])
        for entry, subject in zip(shown, subjects, strict=True)
    ]
    return Page(items, len(queue))


def summary(entry: Entry) -> str:
    """Say in a few words why an entry needs a person."""
    count, deed = len(entry.uids), f"{entry.actor or 'an agent'} {entry.deed}"
    older = counted(count - 1, "older note")
    reason = {
        "question": f"{entry.actor} asks",
        "conflict": "has two versions",
        "similar": "may repeat or contradict a rule" if entry.is_dispute else f"may replace {older}",
        "drifted": "its code has changed",
        "chatter": f"{counted(count, 'line')} of chatter",
        "batch": f"{counted(count, 'note')} {entry.deed.partition(' ')[0].replace('rewrote', 'rewritten')} at once",
    }.get(entry.type)
    return f"{deed}; {reason}" if reason and entry.section == "alert" else reason or deed


def tally(queue: Sequence[Entry]) -> list[str]:
    """Count the entries that are more than an ordinary write, as in `2 questions`, the most pressing first."""
    counts = Counter(entry.section for entry in queue)
    return [
        f"{counts[type]:,} drifted" if type == "drifted" else counted(counts[type], noun)
        for type, noun in _TALLIED.items()
        if counts[type]
    ]


def mark_reviewed(space: Workspace, refs: Refs = (), *, all: bool = False) -> list[Item]:
    """Mark what agents wrote as reviewed, and return the records that this takes out of the Inbox.

    A note brings along those that it replaces. `all` marks every note, and leaves the questions.
    """
    if all == bool(named := as_references(refs)):
        raise BadInput("Name the records that you have reviewed, or ask for all of them, but not both.")
    reviews.check_reviewer(space)
    chosen = references.resolve_all(space, named, "note", "thread", deleted=True)
    queue, uids = entries(space), [record.uid for record in chosen]
    for entry in queue:
        if entry.is_write and (all or (entry.type not in GROUPS and entry.uids[0] in uids)):
            uids += _written(entry)
    settled = reviews.mark(space, uids) if uids else set()
    _remind_of_files(space, (entry for entry in queue if entry.uids[0] in settled))
    for record in chosen:
        steps = (_OTHER_VERDICTS.get(entry.type) for entry in queue if record.uid in entry.uids)
        if step := next(filter(None, steps), None):
            space.notices.add(f"{references.mention(record)} stays in the Inbox.", step)
        elif record.uid not in settled:
            space.notices.add(f"{references.mention(record)} was not waiting for your review.")
    return loading.load_all(space, Item, (uid for uid in dict.fromkeys(uids) if uid in settled))


def _written(entry: Entry) -> Sequence[str]:
    """Return the records of an entry that its write changed."""
    return entry.uids if entry.reason == "written" else entry.uids[:1]


def accept(space: Workspace, chosen: Sequence[Entry]) -> None:
    """Leave the records of these entries as they are, and take the entries out of the Inbox, in one undo step.

    Look-alikes are kept side by side, drifted notes are confirmed, and conflicts keep their current version. An
    entry that needs a choice stays.
    """
    if not (chosen := [entry for entry in chosen if not entry.needs_choice]):
        return
    if any(entry.reason in ("written", "question") for entry in chosen):
        reviews.check_reviewer(space)
    seen = _seen_by_person(space, chosen)
    drifted = [entry.uids[0] for entry in chosen if entry.type == "drifted"]
    confirm = drift_review.prepare_confirmation(space, drifted) if drifted else None
    verbs = {{"drifted": "confirm", "similar": "dismiss", "conflict": "resolve"}.get(one.type) for one in chosen}
    with space.action((verbs.pop() if len(verbs) == 1 else None) or "review"):
        reviews.mark(space, seen)
        for type, side in (("similar", "both"), ("conflict", "current")):
            if pairs := [entry for entry in chosen if entry.type == type]:
                keep(space, pairs, side)
        if confirm:
            confirm()
    _remind_of_files(space, chosen)


def _remind_of_files(space: Workspace, kept: Iterable[Entry]) -> None:
    """Leave a notice for each imported note that these writes replaced, and that its file still has."""
    for entry in kept:
        if entry.type == "alert":
            hints.after_replacing(space, entry.uids[1:], entry.uids[0])


def reject(space: Workspace, chosen: Sequence[Entry]) -> None:
    """Take back the unreviewed writes of these entries: delete the new notes, and restore the changed ones."""
    reviews.check_reviewer(space)
    uids = {uid for entry in chosen for uid in _written(entry)}
    with space.action("revert") as action:
        new = []
        for record in records.where(space.store, "uid", *uids):
            if before := reviews.version_before(space, record.uid):
                names = {name for name in before | record.fields if not name.startswith("comment:")} - {"updated_at"}
                action.update(record.uid, {name: before.get(name) for name in sorted(names)})
                if all(record.fields.get(name) == before.get(name) for name in names):
                    space.notices.add(
                        f"{references.mention(record)} stays as it is, since someone else saved that too."
                    )
            elif before is not None and record.live:
                new.append(record.uid)
        if not action.changed:
            action.verb = "delete"
        deletion.soft_delete(space, action, new)
        constraints.check(space.store, *action.changed)
        reviews.mark(space, uids)


def keep(space: Workspace, chosen: Sequence[Entry], side: str) -> None:
    """Keep the `current` side, the `other` or `both`, of each conflict or group of look-alikes, in one undo step.

    Of look-alikes, the current one is the entry's subject, and it supersedes the others. With `other`, the next
    supersedes it: the rule, or the next newest.
    """
    seen, replaced = _seen_by_person(space, chosen), []
    with space.action("resolve" if chosen[0].type == "conflict" else "dismiss" if side == "both" else "supersede"):
        for entry in chosen:
            newest, *older = entry.uids
            if entry.type == "conflict":
                conflicts.resolve(space, newest, side)
            elif side == "both":
                look_alikes.dismiss(space, entry.uids)
            else:
                old, new = (older, newest) if side == "current" else ([newest], older[0])
                notes.supersede(space, old, new, rejected=side != "current")
                replaced.append((old, new))
        reviews.mark(space, seen)
    for old, new in replaced:
        hints.after_replacing(space, old, new)


def _seen_by_person(space: Workspace, chosen: Sequence[Entry]) -> set[str]:
    """Return the records that a verdict on these entries also marks as reviewed."""
    return {uid for entry in chosen for uid in entry.uids} if space.reviewer else set()


def caution(space: Workspace, entry: Entry) -> str:
    """Say why the first of some look-alikes should not simply replace the others, if there is a reason."""
    stored = {note.uid: note for note in StoredNote.among(records.where(space.store, "uid", *entry.uids))}
    newest, *older = (stored[uid] for uid in entry.uids)
    if entry.is_dispute and origins.is_written_rule(older[0]):
        return f"{formatting.file_of(older[0])} says {formatting.quoted_rule(older[0], newest.body)}"
    if entry.is_dispute:
        return "A person pinned the rule."
    if any(note.pinned for note in older):
        return "The old note is pinned."
    if any(markdown.dead_end(note.fields) not in ("", markdown.dead_end(newest.fields)) for note in older):
        return "The old note records a dead end. Check that the new one does not repeat it; merging keeps it."
    if lasting.narrates(newest.body) and not all(lasting.narrates(note.body) for note in older):
        return "The new note reads like a report of work, and the old one does not."
    if rule := next(filter(origins.is_written_rule, older), None):
        return f"The old note was imported from {formatting.file_of(rule)}."
    people = People(space)

    def is_by_person(note: StoredNote) -> bool:
        return not origins.is_from_manifest(note) and (note.actor in people or note.actor == space.reviewer)

    if is_by_person(newest) or not any(map(is_by_person, older)):
        stand_alone = any(note.key for note in older) and (newest.key or newest.pinned)
        return "Each was saved to stand by itself, with its own key or as a pin." if stand_alone else ""
    if origins.is_from_manifest(newest):
        return "A person wrote the old note, and contextui generated the new one."
    if newest.imported_from:
        return "A person wrote the old note, and the new one was imported."
    return "A person wrote the old note, and an agent the new one."


def answer(space: Workspace, question: Thread, text: str, outcome: str) -> None:
    """Answer a question in one of the ways in `ANSWERS`."""
    text = cleaning.required(cleaning.long_text)(space, "answer", text)
    if outcome == "reply":
        comments.add(space, [question.uid], text)
        return
    body = f"{question.title} {text}"  # An answer such as "No" means nothing without its question.
    drafts = [notes.draft(space, {"body": body, "kind": "decision"})] if outcome == "decision" else []
    with space.action("save" if drafts else "thread.close"):
        if drafts:
            notes.write_drafts(space, drafts)
        threads.close(space, [question.uid], text)


def unreviewed_change(space: Workspace, uid: str) -> RecordChange | None:
    """Return how agents have changed a record since a person dealt with it, or None if it is new or reviewed."""
    before, record = reviews.version_before(space, uid), records.get(space.store, uid)
    return difference(space, before, record.fields) if before and record else None


def look_alikes_of(space: Workspace, uids: Collection[str]) -> list[str]:
    """Return the uids of the other notes that may repeat or contradict any of these."""
    return list(dict.fromkeys(uid for pair in look_alikes.pairs(space, uids) for uid in pair if uid not in uids))


def workers(space: Workspace) -> list[Worker]:
    """Return the agents that hold claims, and then those that wrote lately. It may run git."""
    people, held = People(space), claims.listing(space)
    writes = review_queries.last_writes(space, _RECENT_WRITES)
    times = {name: at for name, run, at in writes if name != actors.SYSTEM.name and Actor(name, run) not in people}
    names = [claim.claimed_by for claim in held if claim.claimed_by in times or claim.claimed_by not in people]
    names += (name for name, at in times.items() if space.now() - at < _IDLE_SHOWN)
    return [
        Worker(
            name,
            [claim.issue or claim.title for claim in held if claim.claimed_by == name],
            to_datetime(times[name]) if name in times else None,
        )
        for name in dict.fromkeys(names)
        if name != space.reviewer
    ]

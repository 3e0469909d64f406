"""Reads the journal: who did what, what that changed, and what is new since the caller last looked."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import field
from datetime import datetime
from threading import Lock

from contextui import clock
from contextui.core import loading, references
from contextui.core.actors import SYSTEM
from contextui.core.differences import RecordChange, difference
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, Message, NextStep, NotFound, StoreError
from contextui.model.items import INTERNAL, Frozen
from contextui.model.records import Fields, StoredNote
from contextui.model.vocabulary import RECORDS
from contextui.store import claim_queries, history_queries, journal, merge, meta_keys, records, replay
from contextui.store.history_queries import OperationRow, Seen
from contextui.store.merge import Entry
from contextui.text import quoted

_ID_LENGTH = 8
MOST_UNSEEN = 100
"""Counting new operations stops at this many."""
NEWS_REACH = 5_000
"""Only this many of the newest operations can count as new, so that checking stays fast in a long journal."""
_MAX_NEWS_PER_KIND = 5


class Operation(Frozen):
    """One action in the journal."""

    id: str
    verb: str
    summary: str
    actor: str
    at: datetime
    branch: str | None
    commit: str | None
    record_count: int
    reverts: str | None
    undone: bool
    new: bool
    """Whether another actor made this operation since the caller last looked at the log."""
    uid: str = field(repr=False, metadata=INTERNAL)
    is_own: bool = field(repr=False, metadata=INTERNAL)
    is_claim: bool = field(repr=False, metadata=INTERNAL)
    """Whether it only took or released a claim. The log leaves these out."""


class Revision(Frozen):
    """The change that one operation made to one record."""

    operation: Operation
    change: RecordChange


def log(space: Workspace, limit: int | None = None, offset: int = 0, *, new: bool = False) -> list[Operation]:
    """Return the project's operations, newest first.

    With `new`, only other actors' operations that are not yet seen.
    """
    if new:
        return _described(space, history_queries.unseen(space, space.actor.instance, _seen(space), limit, offset))
    return _described(space, history_queries.log(space, limit, offset))


def log_length(space: Workspace, *, new: bool = False) -> int:
    """Return how many operations `log` has in all."""
    if new:
        return history_queries.unseen_count(space, space.actor.instance, _seen(space))
    return history_queries.log_length(space)


def activity_uids(space: Workspace, limit: int | None = None) -> list[str]:
    """Return the uids of the operations in `log`, and of the claims and releases made in this store, newest first."""
    return history_queries.activity_uids(space, limit)


def load_all(space: Workspace, uids: Collection[str]) -> list[Operation]:
    """Return the operations with these uids, newest first. Their summaries have the records' names in full."""
    return _described(space, history_queries.get_all(space.store, uids), lambda name: f"“{' '.join(name.split())}”")


def subject_uids(space: Workspace, operation: str) -> list[str]:
    """Return the uids of the notes, issues and other listed records that an operation's summary is about."""
    from contextui.core import log_wording

    return log_wording.subjects(space, _row(space, operation))


def resolve(space: Workspace, reference: str) -> Operation:
    """Return the project's operation whose id starts with `reference`, which needs at least four characters."""
    start = reference.strip().lower()
    uids = history_queries.uids_beginning_with(space, start, limit=2)
    if not uids or len(start) < 4:
        raise NotFound(
            f"There is no operation {quoted(reference)}.", NextStep("{} lists them with their ids.", Action("log"))
        )
    if len(uids) > 1:
        raise Ambiguous(f"{quoted(reference)} begins {' and '.join(uids)}. Give more of the id.")
    return load(space, uids[0])


def load(space: Workspace, uid: str) -> Operation:
    """Return the operation with this uid."""
    return _described(space, [_row(space, uid)])[0]


def changed_uids(space: Workspace, operation: Operation, limit: int = -1) -> list[str]:
    """Return the uids of the records that an operation changed, in order. A negative limit means all."""
    return history_queries.changed_records(space.store, operation.uid, limit)


def changes(space: Workspace, operation: Operation, limit: int = -1) -> list[RecordChange]:
    """Return how an operation changed each record. A negative limit means all."""
    uids = changed_uids(space, operation, limit)
    histories = replay.histories(space.store, uids)
    return [_change_in(space, histories[uid], operation.uid) for uid in uids]


def revisions(space: Workspace, reference: str) -> list[Revision]:
    """Return a record's changes, newest first."""
    state = references.resolve(space, reference, *RECORDS, "session", fragment=True, deleted=True)
    entries = replay.histories(space.store, [state.uid])[state.uid]
    rows = history_queries.get_all(space.store, [entry.operation for entry in entries])
    by_uid = {operation.uid: operation for operation in _described(space, rows)}
    found = []
    before: Fields = {}
    for entry in entries:
        after = merge.applied(before, entry.fields)
        found.append(Revision(by_uid[entry.operation], difference(space, before, after)))
        before = after
    return found[::-1]


def last_writer(space: Workspace, entries: Sequence[Entry], name: str) -> Operation:
    """Return the last operation in a record's history that set a field."""
    return load(space, next(entry.operation for entry in reversed(entries) if entry.sets(name)))


def latest_reversal(space: Workspace, uid: str) -> tuple[str, bool]:
    """Return the uid of an operation's latest undo or redo, and whether the operation is now undone.

    If the operation was never undone, its own uid is returned.
    """
    undone = False
    while later := history_queries.reverted_by(space.store, uid):
        uid, undone = later, not undone
    return uid, undone


def unseen(space: Workspace) -> Counter[str]:
    """Count the operations of each other actor since the caller last looked, up to `MOST_UNSEEN` in all."""
    return Counter(row.actor for row in history_queries.unseen(space, space.actor.instance, _seen(space), MOST_UNSEEN))


def mark_seen(space: Workspace, operation: Operation) -> None:
    """Record that the caller has seen everything up to an operation. This is skipped if the store is busy."""
    with suppress(StoreError), space.store.transaction(timeout=0.05):
        seen = _seen(space)
        _save_seen(space, Seen(max(_row(space, operation.uid).n, seen.up_to), seen.later))


def mark_each_seen(space: Workspace, uids: Collection[str]) -> None:
    """Record that the caller has seen just these operations. This is skipped if the store is busy."""
    with suppress(StoreError), space.store.transaction(timeout=0.05):
        up_to, later = _seen(space)
        if later := later | {row.n for row in history_queries.get_all(space.store, uids)}:
            oldest = history_queries.oldest_unseen(space, space.actor.instance, Seen(up_to, later))
            _save_seen(space, Seen(oldest - 1 if oldest else max(up_to, *later), later))


def _seen(space: Workspace) -> Seen:
    """Return the operations that the caller has seen, or that are too old to count as new."""
    too_old = history_queries.number_before_newest(space, NEWS_REACH)
    up_to, later = (space.store.get_meta(key + space.caller_key) for key in (meta_keys.SEEN, meta_keys.SEEN_LATER))
    return Seen(max(int(up_to or 0), too_old), frozenset(json.loads(later or "[]")))


def _save_seen(space: Workspace, seen: Seen) -> None:
    later = sorted(number for number in seen.later if number > seen.up_to)
    space.store.set_meta(meta_keys.SEEN + space.caller_key, str(seen.up_to))
    space.store.set_meta(meta_keys.SEEN_LATER + space.caller_key, json.dumps(later) if later else None)


def _row(space: Workspace, uid: str) -> OperationRow:
    row = history_queries.get(space.store, uid)
    assert row
    return row


def _described(space: Workspace, rows: Iterable[OperationRow], quote: Callable[[str], str] = quoted) -> list[Operation]:
    from contextui.core import log_wording

    seen, not_others = _seen(space), (space.actor.instance, SYSTEM.instance)
    return [
        Operation(
            id=row.uid[:_ID_LENGTH],
            verb=row.verb,
            summary=log_wording.summary(space, row, quote),
            actor=row.actor,
            at=clock.to_datetime(row.at),
            branch=row.branch,
            commit=row.commit,
            record_count=history_queries.count_changed_records(space.store, row.uid),
            reverts=row.reverts and row.reverts[:_ID_LENGTH],
            undone=latest_reversal(space, row.uid)[1],
            new=not (seen.includes(row.n) or row.instance in not_others or row.is_claim),
            uid=row.uid,
            is_own=row.instance == space.actor.instance,
            is_claim=row.is_claim,
        )
        for row in rows
    ]


def _change_in(space: Workspace, entries: list[Entry], operation: str) -> RecordChange:
    index = next(index for index, entry in enumerate(entries) if entry.operation == operation)
    before = merge.fold(entries[:index])
    return difference(space, before, merge.applied(before, entries[index].fields))


class ChangeFeed:
    """Tells a long-running caller what others have claimed, replaced or undone since it last asked.

    It keeps its position in memory and writes nothing, so it never waits for the lock.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._position: int | None = None
        self._claims: set[tuple[str, str]] = set()

    def news(self, space: Workspace) -> list[str]:
        """Return a few sentences about what has changed since the last call. The first call returns none."""
        own = space.actor.instance
        with self._lock:
            since, position = self._position, journal.length(space.store)
            claims, known = claim_queries.in_force(space), self._claims
            self._position, self._claims = position, {(claim.subject, claim.instance) for claim in claims}
        if since is None:
            return []
        claimed = [claim for claim in claims if claim.instance != own and (claim.subject, claim.instance) not in known]
        undone, replaced = [], []
        if position != since:
            undone = history_queries.undone_by_others(space, own, since, position)
            replaced = list(history_queries.replaced_notes(space, own, since, position).items())
        sentences = [
            *(_undo_news(space, actor, uid) for actor, uid in undone[:_MAX_NEWS_PER_KIND]),
            *(_claim_news(space, claim) for claim in claimed[:_MAX_NEWS_PER_KIND]),
            *(_replacement_news(space, actor, uid) for uid, actor in replaced[:_MAX_NEWS_PER_KIND]),
        ]
        if left := len(undone) + len(claimed) + len(replaced) - len(sentences):
            step = NextStep("{} and {} have them.", Action("log"), Action("claims"))
            sentences.append(Message(f"And {left:,} more; ", step))
        return sentences


def _undo_news(space: Workspace, actor: str, operation: str) -> str:
    return f"{actor} undid this of yours: {load(space, operation).summary}."


def _claim_news(space: Workspace, claim: claim_queries.ClaimRow) -> str:
    issue = None if claim.text else records.get(space.store, claim.subject)
    return f"{claim.actor} claimed {references.mention(issue) if issue else quoted(claim.text or '')}."


def _replacement_news(space: Workspace, actor: str, uid: str) -> str:
    note = StoredNote.of(records.get(space.store, uid))
    if note.superseded_by and (successor := records.get(space.store, note.superseded_by)):
        return (
            f"{actor} replaced {references.mention(note)} with {successor.handle} {quoted(loading.label(successor))}."
        )
    return f"{actor} rewrote {references.mention(note)}" + (
        f", now {quoted(loading.label(note))}." if note.key else "."
    )

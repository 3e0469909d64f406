"""The Inbox: one queue of everything in a project that needs a person."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from contextui.core import drift, filters, lasting, look_alikes, overrides, reviews, scopes
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.filters import Query
from contextui.store import note_queries, replay, review_queries
from contextui.store.review_queries import Effect, Waiting

REASONS = {
    "question": "question",
    "alert": "written",
    "chatter": "written",
    "conflict": "conflict",
    "similar": "similar",
    "drifted": "drifted",
    "batch": "written",
    "written": "written",
}
"""The types of entry in the order of the queue, each with the reason that scripts see."""
GROUPS = ("chatter", "batch")
"""The types of entry that stand for many notes."""

_MIN_BATCH, _MIN_CHATTER = 10, 5
_CHATTER_CONTEXT = 400
"""New notes are judged together with this many earlier writes, since chatter shows in runs and stock phrases."""
_REASON_OF_FLAG = {"drifted": "drifted", "conflicted": "conflict", "similar": "similar", "unreviewed": "written"}
_PROTECTED = int(Effect.OF_PERSON | Effect.OF_PINNED)
_ALERTING = int(_PROTECTED | Effect.PINNED | Effect.OVERRODE | Effect.SAVED_AGAIN)
_ENDING = int(Effect.REPLACED | Effect.DELETED)
_OVERRODE = int(Effect.OVERRODE)
_ROUTINE, _CREATED, _ASKED = int(Effect.ROUTINE), int(Effect.CREATED), int(Effect.ASKED)
_NEVER_BATCHED = _ALERTING | _ROUTINE | _ASKED | int(Effect.REPLACED)
_HARMLESS = _ROUTINE | _CREATED | int(Effect.CHANGED)
_DEEDS = {Effect.DELETED: "deleted", Effect.REPLACED: "replaced", Effect.REWROTE: "rewrote", Effect.CHANGED: "changed"}


class Entry(NamedTuple):
    """One thing that needs a person's verdict."""

    type: str
    key: str
    """Identifies the entry for as long as it is in the queue."""
    uids: Sequence[str]
    """Its records. The first is the subject: the look-alike in question, or the note that replaces the others."""
    actor: str = ""
    at: int = 0
    """Who wrote it and when, for a question or an unreviewed write."""
    effects: int = 0
    is_dispute: bool = False
    """Whether it is a note and a *rule*: an imported ADR or rule, or a person's pin against an agent's."""

    @property
    def reason(self) -> str:
        return REASONS[self.type]

    @property
    def section(self) -> str:
        """Its place in the queue: its type, or `alert` if it is about a write that should be looked at first."""
        return "alert" if self.effects & _ALERTING else self.type

    @property
    def needs_choice(self) -> bool:
        """Whether it has no usual verdict, since keeping both by default would have agents told both without a mark."""
        return self.is_dispute or (self.type == "similar" and self.section == "alert")

    @property
    def is_write(self) -> bool:
        """Whether it is about an agent's write that can be taken back, whatever else it is about."""
        return self.reason == "written" or bool(self.effects and self.type != "question")

    @property
    def deed(self) -> str:
        """What the agent did, such as `rewrote a person's note`. It is empty unless the entry is about a write."""
        effects = self.effects
        whose = "a person's" if effects & Effect.OF_PERSON else "a pinned" if effects & Effect.OF_PINNED else "a"
        if effects & Effect.SAVED_AGAIN:
            also = ", to replace another" if effects & (Effect.OVERRODE | Effect.REPLACED) else ""
            return f"saved {'and pinned ' if effects & Effect.PINNED else ''}a note that a person had rejected{also}"
        if effects & Effect.OVERRODE and not effects & Effect.DELETED:
            return "replaced an imported rule"
        if effects & Effect.PINNED and not effects & (_ENDING | Effect.REWROTE):
            return f"pinned {'a new' if effects & _CREATED else whose} note"
        if effects & _CREATED and not effects & _ENDING:
            return "saved a note"
        verb = next((verb for effect, verb in _DEEDS.items() if effects & effect), None)
        also = " and pinned" if effects & Effect.PINNED and not effects & Effect.OF_PINNED else ""
        return f"{verb}{also} {whose} note" if verb else ""

    def members(self) -> list["Entry"]:
        """Return an entry for each note of a batch or of some chatter."""
        return [
            Entry("written", f"member {uid}", [uid], effects=_CREATED if self.type == "chatter" else self.effects)
            for uid in self.uids
        ]


def entries(space: Workspace, *, thorough: bool = False) -> list[Entry]:
    """Return the queue, by type and then newest first. `thorough` also searches the repository for missing code."""
    reviews.catch_up(space)
    _judge_chatter(space)
    found = [*_writes(space), *_conflicts(space), *_drifted(space, thorough)]
    chatter = {uid for entry in found if entry.type == "chatter" for uid in entry.uids}
    found += _similar(space, chatter)
    places = {name: place for place, name in enumerate(REASONS)}
    return sorted(_with_writes(found), key=lambda entry: places[entry.section])


def filtered(space: Workspace, queue: list[Entry], filter: str) -> list[Entry]:
    """Return the entries that have a matching record. A batch keeps only its matching notes.

    `is:drifted`, `is:conflicted`, `is:similar` and `is:unreviewed` choose entries by their reason.
    """
    terms = []
    for term in filters.read(space, filter).terms:
        if term.field == "is" and _REASON_OF_FLAG.keys() >= set(term.values):
            reasons = {_REASON_OF_FLAG[flag] for flag in term.values}
            matches = ((entry, entry.reason in reasons or (entry.is_write and "written" in reasons)) for entry in queue)
            queue = [entry for entry, is_match in matches if is_match != term.negated]
        else:
            terms.append(term)
    if not terms:
        return queue
    matching = filters.bind(space, Query(tuple(terms))).among({uid for entry in queue for uid in entry.uids})
    return [
        entry._replace(uids=[uid for uid in entry.uids if uid in matching]) if entry.type in GROUPS else entry
        for entry in queue
        if not matching.isdisjoint(entry.uids)
    ]


def _with_writes(found: list[Entry]) -> list[Entry]:
    """Make one entry of a note's write and its look-alikes or drift, since one verdict deals with both.

    It has the write's key, so that the cursor stays on it when those are found later.
    """
    writes = {one.uids[0]: one for one in found if one.type in ("alert", "written") and len(one.uids) == 1}
    queue = {entry.key: entry for entry in found}
    for entry in found:
        if entry.type in ("similar", "drifted") and (write := writes.pop(entry.uids[0], None)):
            queue[entry.key] = entry._replace(key=write.key, actor=write.actor, at=write.at, effects=write.effects)
            del queue[write.key]
    return list(queue.values())


def _waiting(space: Workspace) -> list[Waiting]:
    """Return one write for each unreviewed record, with the effects of all its writes, newest first."""
    by_record: dict[str, Waiting] = {}
    for write in _with_overrides(space, review_queries.waiting(space, space.reviewer)):
        if earlier := by_record.pop(write.record, None):
            # Saving the same line again may change its kind, and it is still chatter.
            effects = write.effects | earlier.effects
            write = write._replace(effects=effects, is_chatter=write.is_chatter and not effects & ~_HARMLESS)
        by_record[write.record] = write
    # A note that agents wrote and then withdrew needs nobody's attention.
    return [
        write
        for write in reversed(by_record.values())
        if write.is_current or (write.effects & _ENDING and not write.effects & (_CREATED | _ROUTINE))
    ]


def _with_overrides(space: Workspace, writes: list[Waiting]) -> Iterator[Waiting]:
    """Give each partly replaced section's write its note as a successor, or leave it out if that override has ended."""
    partial = {write.record for write in writes if write.effects & _OVERRODE and write.is_current}
    in_force = list(overrides.in_force(space)) if partial else []
    unreviewed = {write.record for write in writes} if partial else set()
    for write in writes:
        if write.record not in partial or not write.effects & _OVERRODE:
            yield write
        elif notes := [note for section, note in in_force if section == write.record]:
            yield write._replace(superseded_by=next(filter(unreviewed.__contains__, notes), None))


def _writes(space: Workspace) -> Iterator[Entry]:
    """Yield the questions and the unreviewed notes, with chatter and big batches gathered."""
    writes = _waiting(space)
    chatter = [write for write in writes if write.is_chatter]
    if sum(write.effects != _ROUTINE for write in chatter) >= _MIN_CHATTER:
        yield _group("chatter", "chatter", chatter)
        writes = [write for write in writes if not write.is_chatter]
    again = reviews.saved_again(space, [write.record for write in writes])
    writes = [one._replace(effects=one.effects | Effect.SAVED_AGAIN) if one.record in again else one for one in writes]
    successors = {write.superseded_by for write in writes}
    sizes = Counter(write.operation for write in writes if not write.effects & _NEVER_BATCHED)
    batches: dict[str, list[Waiting]] = {}
    singles = []
    for write in writes:
        if sizes[write.operation] >= _MIN_BATCH and not (write.effects & _NEVER_BATCHED or write.record in successors):
            batches.setdefault(write.operation, []).append(write)
        elif write.effects != _ROUTINE:
            singles.append(write)
    yield from (_group("batch", f"batch {operation}", batch) for operation, batch in batches.items())
    yield from _single_writes(singles)


def _single_writes(writes: list[Waiting]) -> Iterator[Entry]:
    """Yield an entry for each write. A note and those that it replaces are one entry."""
    current = {write.record for write in writes if write.is_current}
    replaced: dict[str | None, list[Waiting]] = {}
    for write in writes:
        if write.superseded_by in current:
            replaced.setdefault(write.superseded_by, []).append(write)
    for write in writes:
        if write.superseded_by in current:
            continue
        effects, uids = write.effects, [write.record]
        for old in replaced.get(write.record, ()):
            effects |= old.effects
            uids.append(old.record)
        type = "question" if effects & _ASKED else "alert" if effects & _ALERTING else "written"
        yield Entry(type, f"write {write.record}", uids, write.actor, write.at, effects)


def _group(type: str, key: str, writes: list[Waiting]) -> Entry:
    names = ", ".join(sorted({write.actor for write in writes}))
    return Entry(type, key, [write.record for write in writes], names, writes[0].at, writes[0].effects)


def _similar(space: Workspace, chatter: set[str]) -> Iterator[Entry]:
    """Yield an entry for each group of look-alikes, without the notes that are chatter."""
    for (subject, *others), is_dispute in look_alikes.groups(space):
        uids = [subject, *(uid for uid in others if uid not in chatter)][: look_alikes.MAX_GROUP_SIZE]
        if subject not in chatter and uids[1:]:
            key = f"dispute {subject} {uids[1]}" if is_dispute else f"similar {subject}"
            yield Entry("similar", key, uids, is_dispute=is_dispute)


def _conflicts(space: Workspace) -> Iterator[Entry]:
    """Yield an entry for each record with a conflict. Of two notes that want one key, the one without it is first."""
    pairs = {pair[0]: list(pair) for pair in scopes.key_conflicts(space)}
    texts = {one.record: [one.record] for one in replay.list_conflicts(space.store, space.project)}
    return (Entry("conflict", f"conflict {uid}", uids) for uid, uids in (texts | pairs).items())


def _drifted(space: Workspace, thorough: bool) -> Iterator[Entry]:
    verdicts = drift.check(space, thorough=thorough) + drift.check_names(space, search=thorough, thorough=thorough)
    if uids := {verdict.note for verdict in drift.flagged(space, verdicts)}:
        for uid in note_queries.current_notes_among(space, uids, scopes.hidden_rows(space)):
            yield Entry("drifted", f"drifted {uid}", [uid])


def _judge_chatter(space: Workspace) -> None:
    """Decide which of the new notes only narrate work, and remember it unless the store is busy."""
    if not review_queries.has_unjudged(space):
        return
    up_to = review_queries.last_number(space.store)
    found = lasting.chatter_among(review_queries.notes_to_judge(space, _CHATTER_CONTEXT))
    with suppress(StoreError), space.store.transaction(timeout=reviews.LOCK_SECONDS, durable=False):
        review_queries.set_chatter(space, found, up_to)

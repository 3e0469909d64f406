"""The sections of a briefing, and the scored lines that compete for its budget."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import zip_longest
from typing import NamedTuple

from contextui.clock import ago, local_time, to_datetime
from contextui.core import checkpoints, claims, commits, drift, issue_trees, loading, scopes, usage
from contextui.core.workspace import Workspace
from contextui.model.records import StoredCheckpoint, StoredIssue, StoredNote, StoredRecord, StoredThread
from contextui.model.vocabulary import HOLDS, NORMAL, PRIORITIES
from contextui.recall import formatting
from contextui.recall.formatting import one_line
from contextui.store import briefing_queries, records, replay


class Section(NamedTuple):
    """A group of briefing lines that are scored in the same way. Several sections can share a heading."""

    heading: str
    weight: float
    """The score of the section's first line."""
    decay: float
    """Each further line scores this share of the one before, so that a long section cannot crowd out the others."""
    reason: str
    """Why the section's lines are included, as the app shows it."""

    def score(self, rank: int) -> float:
        """Return the score of the line that has `rank` others ahead of it."""
        return float(self.weight * self.decay**rank)


PINNED = Section("Pinned and urgent", 100, 0.97, "Pinned")
URGENT = Section("Pinned and urgent", 88, 0.8, "Its priority is critical or high")
RELEVANT = Section("Relevant to the task", 99, 0.93, "It matches the task")
PLANS = Section("Plans and next tasks", 96, 0.85, "An active plan, with its next task")
IN_PROGRESS = Section("Plans and next tasks", 82, 0.75, "In progress")
READY = Section("Plans and next tasks", 80, 0.65, "Ready to work on, and among the most urgent")
CHANGED = Section("Changed work", 85, 0.95, "It changed in that time")
THREADS = Section("Open threads", 84, 0.85, "A live thread")
DECISIONS = Section("Decisions", 92, 0.87, "A decision in force")
DEAD_ENDS = Section("What failed", 90, 0.87, "It records what was tried and failed")
ERRORS = Section("What failed", 66, 0.75, "An error that has not expired")
ENDED = Section("No longer holds", 87, 0.95, "It was replaced or deleted in that time")
CHECKPOINT = Section("Last checkpoint", 86, 0.92, "From the last checkpoint")
REMINDERS = Section("Reminders", 78, 0.85, "A reminder that has not expired")
FACTS = Section("Facts and commands", 74, 0.9, "A fact, command or setting of the project")
MOST_USED = Section("Often needed", 91, 0.9, "Among the most used notes")
RECENT = Section("Recent activity", 81, 0.7, "Recent progress, this branch's first")
CLAIMS = Section("Claims", 89, 0.9, "A claim in force")
INDEX = Section("Other notes", 40, 0.97, "Among the newest notes; only its lead is given")

HEADINGS = [
    section.heading
    for section in (
        PINNED,
        RELEVANT,
        PLANS,
        CHANGED,
        THREADS,
        DECISIONS,
        DEAD_ENDS,
        ENDED,
        CHECKPOINT,
        REMINDERS,
        FACTS,
        MOST_USED,
        RECENT,
        CLAIMS,
        INDEX,
    )
]
"""The headings, in the order in which a briefing shows them."""

ISSUE, _REMAINING = "unclosed issue", "remaining item"
"""Two values of `Candidate.category`."""

_PRIORITY_WEIGHTS = (1.15, 1.05, 1.0, 0.6, 0.4)
"""A note's score is multiplied by one of these, for priorities from critical to lowest."""
_MIN_READS, _MIN_DEPENDENTS = 3, 2
"""A note with at least this many reads or dependents is a candidate, however old it is."""
_FULL_VALUE = 50
"""A note with this value score or more gets the full score of `MOST_USED`.

A note with less gets that score times `sqrt(value / _FULL_VALUE)`.
"""
_JUST_BELOW = 0.01
"""Subtracting this from a line's score gives the score for a line that must come right after it."""
_MAX_PLANS = 8
_MAX_STILL_OPEN = 4
"""The most items that a checkpoint's "Still open" line names. Those items have their own lines in other sections."""

# The maximum lengths of a line's parts, in characters.
TITLE_LENGTH = 160
NAME_LENGTH = 40
_ACTOR_LENGTH = 30
_CHECKPOINT_NAME_LENGTH = 80
_SUMMARY_LENGTH = 300

_NOTE_FORMATS: dict[Section, Callable[[StoredNote], str]] = {
    PINNED: formatting.full_text,
    URGENT: formatting.full_text,
    INDEX: formatting.headline,
}
_SHORTENED_SECTIONS = (FACTS, RECENT, RELEVANT, MOST_USED)
"""Only notes in these sections may be cut to a headline to fit. Elsewhere, half of a rule would mislead."""


class Candidate(NamedTuple):
    """A line that may go into a briefing."""

    section: Section
    score: float
    id: str | None
    category: str
    """The noun under which the footer counts this line if it is left out, such as `decision` or `thread`."""
    text: str
    short_text: str | None = None
    """The text to use if `text` does not fit."""

    @property
    def key(self) -> str:
        """The key for finding duplicate lines: the record's id, or the text if there is no id or for remaining work."""
        return self.text if self.id is None or self.category == _REMAINING else self.id


class NoteCandidates:
    """Makes candidate lines from the notes that a briefing could show.

    These are the notes that are current for the caller. With `since`, only notes saved from that time on are used.
    """

    def __init__(self, space: Workspace, since: int | None = None) -> None:
        self._space = space
        self._eligible = briefing_queries.EligibleNotes(
            space, scopes.lookup_order(space), scopes.hidden_rows(space), since
        )
        self._key_conflicts = scopes.conflicting_ids(space)
        self._text_conflicts = replay.conflicted_records(space.store)
        self._unmerged_branches = commits.unmerged_branches(space)
        self._drifted: set[str] = set()

    def counts(self) -> Counter[str]:
        """Count the notes that the briefing could show, as decisions and others."""
        decisions, others = self._eligible.count()
        return Counter(decision=decisions, note=others)

    def among(self, uids: list[str]) -> dict[str, StoredNote]:
        """Return the notes among `uids` that the briefing could show, by uid."""
        return self._load(self._eligible.among(uids))

    def candidates(self, limit: int) -> Iterator[Candidate]:
        """Yield about `limit` lines for each section. A note is yielded only for the first section that has it."""
        values = self._most_used(limit // 4)
        by_section = self._uids_by_section(limit, list(values))
        notes = self._load({uid for uids in by_section.values() for uid in uids})
        by_section[RECENT].sort(key=lambda uid: notes[uid].branch != self._space.location.branch)
        by_section[DECISIONS] += [uid for uid in values if notes[uid].kind == "decision"]
        usage_scores = {
            uid: MOST_USED.score(rank) * min(value.value / _FULL_VALUE, 1) ** 0.5
            for rank, (uid, value) in enumerate(values.items())
        }
        placed: set[str] = set()
        for section, uids in by_section.items():
            for rank, uid in enumerate([uid for uid in dict.fromkeys(uids) if uid not in placed]):
                placed.add(uid)
                score = max(0 if section is MOST_USED else section.score(rank), usage_scores.get(uid, 0))
                weight = 1.0 if section in (PINNED, URGENT) else _PRIORITY_WEIGHTS[notes[uid].priority]
                yield _with_value(self.candidate(notes[uid], section, score * weight), values.get(uid))

    def candidate(self, note: StoredNote, section: Section, score: float) -> Candidate:
        """Return the line for a note that `among` or `candidates` has loaded."""
        remarks = ", ".join(self._remarks(note, section))
        suffix = f" ({remarks})" if remarks else ""
        text = _NOTE_FORMATS.get(section, formatting.with_reason)(note) + suffix
        if note.kind == "decision":  # It is never shortened, since a decision without its reason invites undoing it.
            return Candidate(section, score, note.handle, "decision", text)
        short_text = formatting.headline(note) + suffix if section in _SHORTENED_SECTIONS else None
        return Candidate(section, score, note.handle, "note", text, short_text)

    def _load(self, uids: set[str]) -> dict[str, StoredNote]:
        self._drifted |= drift.drifted(self._space, uids)
        return {note.uid: note for note in StoredNote.among(records.where(self._space.store, "uid", *uids))}

    def _uids_by_section(self, limit: int, most_used: list[str]) -> dict[Section, list[str]]:
        """Return the uids of each section's notes, with the sections in their order of precedence.

        The limits differ because sections whose scores decay slowly can fill more lines.
        """
        notes = self._eligible
        facts = zip_longest(*(notes.of_kind(kind, limit) for kind in ("fact", "command", "config")))
        return {
            PINNED: notes.pinned(4 * limit),
            URGENT: notes.urgent(limit),
            DECISIONS: notes.of_kind("decision", limit),
            DEAD_ENDS: notes.with_dead_end(limit),
            ERRORS: notes.of_kind("error", limit // 3),
            REMINDERS: notes.of_kind("reminder", limit),
            FACTS: [uid for one_of_each in facts for uid in one_of_each if uid][: 2 * limit],
            RECENT: notes.of_kind("progress", limit),
            MOST_USED: most_used,
            INDEX: notes.newest(4 * limit),
        }

    def _most_used(self, limit: int) -> dict[str, usage.Value]:
        """Return the value scores of up to `limit` often read or often depended-on notes, by uid, highest first."""
        uids = {
            *self._eligible.most_used("reads", _MIN_READS, limit),
            *self._eligible.most_used("dependents", _MIN_DEPENDENTS, limit),
        }
        return dict(list(usage.note_values(self._space, uids).items())[:limit]) if uids else {}

    def _remarks(self, note: StoredNote, section: Section) -> Iterator[str]:
        if note.uid in self._drifted:
            yield "the code that it cites has changed"
        if note.uid in self._key_conflicts:
            yield f"conflicts with [{self._key_conflicts[note.uid]}]"
        if note.uid in self._text_conflicts:
            yield "has a conflicting version"
        if section is RECENT:
            yield one_line(note.actor, _ACTOR_LENGTH)
            yield ago(to_datetime(note.touched_at), self._space.now())
        if note.branch and note.branch in self._unmerged_branches:
            yield f"on unmerged {one_line(note.branch, NAME_LENGTH)}"
        elif section is RECENT:
            yield from _other_branch(self._space, note)


def plans(space: Workspace) -> Iterator[Candidate]:
    """Yield a line for each active plan, followed by one for its next issue."""
    trees = issue_trees.load(space, briefing_queries.active_plans(space, _MAX_PLANS))
    for rank, plan in enumerate(tree for tree in reversed(trees) if tree.status == "active"):
        text = f"Plan: {one_line(plan.title, TITLE_LENGTH)}, {plan.done}/{plan.total} done"
        yield Candidate(PLANS, PLANS.score(rank), plan.id, "plan", text)
        if issue := plan.next_leaf():
            text = f"{'Claimed by you' if issue.mine else 'Next'}: {one_line(issue.title, TITLE_LENGTH)}"
            yield Candidate(PLANS, PLANS.score(rank) - _JUST_BELOW, issue.id, ISSUE, text)


def issues(space: Workspace, limit: int) -> Iterator[Candidate]:
    """Yield up to `limit` unclaimed issues in progress, and up to `limit` ready ones, most urgent first."""
    for section, label, rows in (
        (IN_PROGRESS, "In progress", briefing_queries.unclaimed_issues_in_progress(space, limit)),
        (READY, "Ready", briefing_queries.ready_issues(space, limit)),
    ):
        for rank, issue in enumerate(rows):
            urgency = f" ({PRIORITIES[issue.priority]})" if issue.priority < NORMAL else ""
            text = f"{label}{urgency}: {one_line(issue.title, TITLE_LENGTH)}"
            yield Candidate(section, section.score(rank), issue.handle, ISSUE, text)


def threads(space: Workspace) -> tuple[list[Candidate], Counter[str]]:
    """Return lines for the live threads, and the numbers of stale and expired ones by state."""
    live: list[Candidate] = []
    inactive = Counter[str]()
    for thread in briefing_queries.open_threads(space):
        if thread.state == "live":
            text = f"{'Watch: ' if thread.kind == 'watch' else ''}{one_line(thread.title, 2 * TITLE_LENGTH)}"
            live.append(Candidate(THREADS, THREADS.score(len(live)), thread.handle, "thread", text))
        else:
            inactive[thread.state] += 1
    return live, inactive


def held_claims(space: Workspace) -> Iterator[Candidate]:
    """Yield a line for each claim, with who holds it and until when."""
    for rank, claim in enumerate(claims.listing(space)):
        holder = "you" if claim.mine else one_line(claim.claimed_by, NAME_LENGTH)
        text = f"{one_line(claim.title, TITLE_LENGTH)} (claimed by {holder} until {local_time(claim.expires_at)})"
        yield Candidate(CLAIMS, CLAIMS.score(rank), claim.issue, ISSUE if claim.issue else "claim", text)


def last_checkpoint(space: Workspace, since: int | None, listed: Collection[str | None]) -> Iterator[Candidate]:
    """Yield lines for the checkpoint that would be resumed, and for its remaining work that is still open.

    If that checkpoint is automatic, the last manual checkpoint follows it. Work whose id is in `listed` already has a
    line in another section, so it is only named in one "Still open" line.
    """
    if not (checkpoint := _newest_checkpoint(space, since, automatic=True)):
        return
    yield _checkpoint_line(space, checkpoint, CHECKPOINT.weight)
    if checkpoint.automatic and (manual := _newest_checkpoint(space, since, automatic=False)):
        yield _checkpoint_line(space, manual, CHECKPOINT.weight - _JUST_BELOW)
    still_open = [item for item in checkpoints.remaining_work(space, checkpoint) if item.outcome == "open"]
    for rank, item in enumerate((item for item in still_open if item.id not in listed), 1):
        text = f"{'Remaining (blocked)' if item.is_blocked else 'Remaining'}: {one_line(item.text, 2 * TITLE_LENGTH)}"
        yield Candidate(CHECKPOINT, CHECKPOINT.score(rank), item.id or checkpoint.handle, _REMAINING, text)
    if names := [f"{one_line(item.text, NAME_LENGTH)} [{item.id}]" for item in still_open if item.id in listed]:
        more = [f"and {len(names) - _MAX_STILL_OPEN:,} more"] if len(names) > _MAX_STILL_OPEN else []
        text = f"Still open: {'; '.join(names[:_MAX_STILL_OPEN] + more)}"
        yield Candidate(CHECKPOINT, CHECKPOINT.score(len(still_open)), checkpoint.handle, _REMAINING, text)


def changes(space: Workspace, since: int) -> Iterator[Candidate]:
    """Yield the plans, issues and threads that changed since a time, and the notes that were replaced or deleted."""
    uids = briefing_queries.changed_since(space, since)
    changed = {record.uid: record for record in records.where(space.store, "uid", *uids)}
    for rank, record in enumerate(changed[uid] for uid in uids):
        if isinstance(record, StoredNote):
            yield Candidate(ENDED, ENDED.score(rank), record.handle, "change", _ended_note_text(space, record))
        else:
            yield Candidate(CHANGED, CHANGED.score(rank), record.handle, "change", _changed_work_text(record))


def _with_value(candidate: Candidate, value: usage.Value | None) -> Candidate:
    """Return the candidate with the note's value score added to its reason, or unchanged if `value` is None."""
    if value is None:
        return candidate
    reason = f"{candidate.section.reason}; its value is {value.value}: {', '.join(value.value_reasons)}"
    return candidate._replace(section=candidate.section._replace(reason=reason))


def _other_branch(space: Workspace, record: StoredRecord) -> Iterator[str]:
    """Yield a remark if a record was saved on a git branch other than the current one."""
    if record.branch is not None and record.branch != space.location.branch:
        yield f"on {one_line(record.branch, NAME_LENGTH)}"


def _newest_checkpoint(space: Workspace, since: int | None, *, automatic: bool) -> StoredCheckpoint | None:
    uid = briefing_queries.newest_checkpoint(space, space.location.branch, since or 0, automatic=automatic)
    return StoredCheckpoint.of(records.where(space.store, "uid", uid, without=HOLDS)[0]) if uid else None


def _checkpoint_line(space: Workspace, checkpoint: StoredCheckpoint, score: float) -> Candidate:
    remarks = [ago(to_datetime(checkpoint.touched_at), space.now()), *_other_branch(space, checkpoint)]
    name = f"{one_line(checkpoint.name, _CHECKPOINT_NAME_LENGTH)} ({', '.join(remarks)})"
    summary = checkpoint.summary
    if summary and checkpoint.automatic:  # The start of a client's summary says little about where the work stands.
        summary = "holds the summary of a compacted conversation"
    text = f"{name}: {one_line(summary, _SUMMARY_LENGTH)}" if summary else name
    return Candidate(CHECKPOINT, score, checkpoint.handle, "checkpoint", text, name)


def _ended_note_text(space: Workspace, note: StoredNote) -> str:
    successor = records.get(space.store, note.superseded_by) if note.live and note.superseded_by else None
    label = f"Replaced by [{successor.handle}]" if successor else "Deleted"
    return f"{label}: {formatting.headline(note)}"


def _changed_work_text(record: StoredRecord) -> str:
    status = record.status.replace("_", " ") if record.live else "deleted"
    text = f"{record.record.capitalize()} {status}: {one_line(loading.label(record), TITLE_LENGTH)}"
    outcome = None
    if isinstance(record, StoredThread):
        outcome = record.answer
    elif isinstance(record, StoredIssue):
        outcome = record.close_reason
    shown = one_line(outcome or "", TITLE_LENGTH)
    return f"{text} · {shown}" if shown else text

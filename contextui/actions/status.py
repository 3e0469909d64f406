"""A project in figures: its status, including whether compacting is due, and its statistics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from contextui.clock import ago, to_datetime
from contextui.core import checkpoints, claims, loading, projects, scopes, sessions, threads, usage
from contextui.core.claims import Claim
from contextui.core.usage import ReadFirst
from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep
from contextui.model.items import Checkpoint, Project, Session
from contextui.recall import reports
from contextui.recall.statistics import DEFAULT_DAYS, DEFAULT_TOP, Statistics, Valuable, gather
from contextui.store import issue_queries, note_queries
from contextui.text import counted

__all__ = ["DEFAULT_DAYS", "DEFAULT_TOP", "Statistics", "Valuable", "gather"]

COMPACT_AFTER = 25
"""Compacting is due once this many notes have been saved since the latest checkpoint."""
_READ_FIRST = {None: "", True: ", read memory before writing", False: ", wrote before reading memory"}


@dataclass(frozen=True)
class NoteCounts:
    """How many notes a project has. `by_kind` and `by_tier` count the live ones."""

    live: int
    expired: int
    superseded: int
    oldest_at: datetime | None
    """When the oldest live note was created."""
    by_kind: dict[str, int]
    by_tier: dict[str, int]
    since_checkpoint: int
    """The live notes saved since the latest checkpoint, not counting traces."""


@dataclass(frozen=True)
class Status:
    """A project's counts, and the caller's session. `text` says the same in Markdown."""

    project: Project | None
    branch: str | None
    actor: str
    session: Session | None
    session_read_first: bool | None
    """Whether the session read memory before its first write; None before that write."""
    notes: NoteCounts
    threads: dict[str, int]
    issues: dict[str, int]
    claims: list[Claim]
    checkpoint_count: int
    checkpoint: Checkpoint | None
    """The checkpoint that resuming would pick."""
    compact_due: bool
    read_first: ReadFirst
    text: str


def status(space: Workspace) -> Status:
    """Return the project's counts of records, the caller's session, and whether a new checkpoint is due."""
    session, latest = sessions.current(space), checkpoints.latest(space)
    notes = _note_counts(space, latest.created_at if latest else 0)
    found = Status(
        project=projects.current(space),
        branch=space.location.branch,
        actor=space.actor.name,
        session=session,
        session_read_first=usage.session_read_first(space, session.uid) if session else None,
        notes=notes,
        threads=threads.counts(space),
        issues=issue_queries.issues_by_status(space),
        claims=claims.listing(space),
        checkpoint_count=len(checkpoints.listing(space)),
        checkpoint=loading.describe(space, Checkpoint, [latest])[0] if latest else None,
        compact_due=notes.since_checkpoint >= COMPACT_AFTER,
        read_first=usage.read_first(space),
        text="",
    )
    return replace(found, text=_text(found, space.now()))


def _note_counts(space: Workspace, checkpointed_at: int) -> NoteCounts:
    totals = note_queries.note_totals(space, scopes.hidden_rows(space), since=checkpointed_at)
    return NoteCounts(
        live=sum(totals.by_kind.values()),
        expired=totals.expired,
        superseded=totals.superseded,
        oldest_at=None if totals.oldest_at is None else to_datetime(totals.oldest_at),
        by_kind=totals.by_kind,
        by_tier=usage.tier_counts(space),
        since_checkpoint=totals.saved_since,
    )


def _text(found: Status, now: int) -> str:
    if found.project is None:
        return "Nothing is remembered about this folder yet. The first save makes it a project."
    name = f"{found.project.name} on {found.branch}" if found.branch else found.project.name
    figures = (f"{label}: {text}" for label, text in _figures(found, now) if text)
    held = [f"{reports.cited(one.issue, one.title)} ({reports.clipped(one.claimed_by)})" for one in found.claims]
    return reports.document(
        "\n- ".join([f"# {reports.clipped(name)}", *figures]), reports.section("Claims", held), _compacting(found)
    )


def _figures(found: Status, now: int) -> Iterator[tuple[str, str]]:
    notes = found.notes
    if session := found.session:
        yield "Session", reports.cited(session.id, session.name) + _READ_FIRST[found.session_read_first]
    amounts = _listed({"live": notes.live, "expired": notes.expired, "superseded": notes.superseded}) or "none"
    yield "Notes", f"{amounts}; the oldest is from {ago(notes.oldest_at, now)}" if notes.oldest_at else amounts
    yield "Kinds", _listed(notes.by_kind)
    yield "Tiers", _listed(notes.by_tier)
    yield "Threads", _listed(found.threads)
    yield "Issues", _listed(found.issues)
    if checkpoint := found.checkpoint:
        latest = f"{reports.checkpoint_line(checkpoint)}, from {ago(checkpoint.created_at, now)}"
        yield "Checkpoints", f"{found.checkpoint_count:,}; the latest is {latest}"
    if total := found.read_first.total:
        yield "Read before writing", f"{found.read_first.count:,} of {total:,} sessions and agent runs"


def _compacting(found: Status) -> str:
    notes = counted(found.notes.since_checkpoint, "note")
    since = f"{notes} since the latest checkpoint" if found.checkpoint else f"{notes} and no checkpoint"
    if found.compact_due:
        return Message(f"Compacting is due: {since}. ", NextStep("{} makes one.", Action("compact")))
    return f"Compacting is not due: {since}."


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)

"""How much a project remembers, where its work stands, and whether compacting is due."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from peewee import SQL, fn

from contextui.clock import ago, to_datetime
from contextui.core import checkpoints, claims, loading, projects, scopes, sessions, threads, usage
from contextui.core.claims import Claim
from contextui.core.usage import ReadFirst
from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep
from contextui.model.items import Checkpoint, Project, Session
from contextui.recall import reports
from contextui.store import conditions
from contextui.store.conditions import Sql
from contextui.store.models import Record
from contextui.text import counted

COMPACT_AFTER = 25
"""So many notes since the last checkpoint make compacting due."""


@dataclass(frozen=True)
class NoteCounts:
    live: int
    expired: int
    superseded: int
    oldest_at: datetime | None
    """When the oldest live note was made."""
    by_kind: dict[str, int]
    by_tier: dict[str, int]
    since_checkpoint: int
    """Live notes saved since the latest checkpoint, traces aside."""


@dataclass(frozen=True)
class Status:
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
    """The one that resuming would pick."""
    compact_due: bool
    read_first: ReadFirst
    text: str


def status(space: Workspace) -> Status:
    """Changes nothing."""
    session, latest = sessions.current(space), checkpoints.latest(space)
    notes = _note_counts(space, latest.get("created_at") if latest else 0)
    found = Status(
        project=projects.current(space),
        branch=space.location.branch,
        actor=space.actor.name,
        session=session,
        session_read_first=usage.session_read_first(space, session.uid) if session else None,
        notes=notes,
        threads=threads.counts(space),
        issues=_tally(space, conditions.issue_status(space), conditions.live(space, "issue")),
        claims=claims.listing(space),
        checkpoint_count=len(checkpoints.listing(space)),
        checkpoint=loading.describe(space, Checkpoint, [latest])[0] if latest else None,
        compact_due=notes.since_checkpoint >= COMPACT_AFTER,
        read_first=usage.read_first(space),
        text="",
    )
    return replace(found, text=_text(found, space.now()))


def _note_counts(space: Workspace, checkpointed_at: int) -> NoteCounts:
    undeleted, current = conditions.live(space, "note"), conditions.is_current_note(space, scopes.hidden_rows(space))

    def count(*conditions: Sql) -> int:
        return int(space.store.value(Record.select(fn.count()).where(*conditions)))

    by_kind = _tally(space, Record.kind, current)
    oldest = space.store.value(Record.select(fn.min(Record.created_at)).where(current))
    return NoteCounts(
        live=sum(by_kind.values()),
        expired=count(undeleted, conditions.is_expired(space)),
        superseded=count(undeleted, Record.superseded_by.is_null(False)),
        oldest_at=None if oldest is None else to_datetime(oldest),
        by_kind=by_kind,
        by_tier=usage.tier_counts(space),
        since_checkpoint=count(current, Record.kind != "trace", Record.touched_at > checkpointed_at),
    )


def _tally(space: Workspace, by: Sql, condition: Sql) -> dict[str, int]:
    query = Record.select(by, fn.count()).where(condition).group_by(SQL("1")).order_by(SQL("2 DESC"), SQL("1"))
    return dict(space.store.run(query))


def _text(found: Status, now: int) -> str:
    if found.project is None:
        return "Nothing is remembered about this folder yet. The first save makes it a project."
    notes, session, checkpoint, reading = found.notes, found.session, found.checkpoint, found.read_first
    amounts = _listed({"live": notes.live, "expired": notes.expired, "superseded": notes.superseded})
    habit = {None: "", True: ", read memory before writing", False: ", wrote before reading memory"}
    rows = {
        "Session": session and reports.cited(session.id, session.name) + habit[found.session_read_first],
        "Notes": (amounts or "none") + (f"; the oldest is from {ago(notes.oldest_at, now)}" if notes.oldest_at else ""),
        "Kinds": _listed(notes.by_kind),
        "Tiers": _listed(notes.by_tier),
        "Threads": _listed(found.threads),
        "Issues": _listed(found.issues),
        "Checkpoints": checkpoint
        and f"{found.checkpoint_count:,}; the latest is {reports.checkpoint_line(checkpoint)}, "
        f"from {ago(checkpoint.created_at, now)}",
        "Read before writing": reading.total and f"{reading.count:,} of {reading.total:,} sessions and agent runs",
    }
    since = f"{counted(notes.since_checkpoint, 'note')} {'since the latest' if checkpoint else 'and no'} checkpoint"
    heading = f"# {reports.clipped(found.project.name + (f' on {found.branch}' if found.branch else ''))}"
    held = [f"{reports.cited(one.issue, one.title)} ({reports.clipped(one.claimed_by)})" for one in found.claims]
    return reports.document(
        "\n- ".join([heading, *(f"{label}: {text}" for label, text in rows.items() if text)]),
        reports.section("Claims", held),
        Message(f"Compacting is due: {since}. ", NextStep("{} makes one.", Action("compact")))
        if found.compact_due
        else f"Compacting is not due: {since}.",
    )


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)

"""What follows from stored fields and the time, as SQL: filters and loaded records share each rule."""

from typing import Any

from peewee import SQL, Case, NodeList, fn

from contextui.clock import NEVER, parse_duration, parse_lifetime
from contextui.memory.workspace import Workspace
from contextui.store.models import Claim, Drift, Link, Operation, Record
from contextui.vocabulary import NOTE_KINDS

Sql = Any
"""A Peewee expression. Its stubs type few of the operators."""


def in_project(space: Workspace, record: str) -> Sql:
    return (Record.project == space.project) & (Record.record == record)


def live(space: Workspace, record: str) -> Sql:
    return in_project(space, record) & Record.deleted_at.is_null()


def lifetimes(space: Workspace) -> dict[str, int]:
    return {kind: parse_lifetime(space.settings[f"lifetimes.{kind}"]) for kind in NOTE_KINDS}


def is_expired(space: Workspace) -> Sql:
    """For notes. `loading` works out the moment itself, since frozen notes have no row."""
    mortal = [(kind, lifetime) for kind, lifetime in lifetimes(space).items() if lifetime != NEVER]
    lifetime = fn.coalesce(Record.ttl, Case(Record.kind, mortal, NEVER) if mortal else NEVER)
    return Record.pinned.is_null() & lifetime.between(1, space.now() - Record.touched_at)


def is_current_note(space: Workspace) -> Sql:
    return live(space, "note") & Record.superseded_by.is_null() & ~is_expired(space)


def is_drifted(space: Workspace) -> Sql:
    return Record.uid.in_(Drift.select(Drift.note).where(Drift.worktree == ascii(str(space.root))))


def thread_state(space: Workspace) -> Sql:
    settings = space.settings
    untouched = space.now() - Record.touched_at
    watch_over = (untouched >= parse_duration(settings["threads.watch_for"])) | _later_saves(
        settings["threads.watch_saves"], Operation.branch >> Record.branch
    )
    stale = (untouched >= parse_duration(settings["threads.stale_after"])) & _later_saves(
        settings["threads.stale_saves"]
    )
    return Case(
        None,
        [
            (Record.status != "open", Record.status),
            ((Record.kind == "watch") & watch_over, "expired-watch"),
            ((Record.kind == "open") & stale, "stale"),
        ],
        "live",
    )


def _is_in_force() -> Sql:
    """For an operation: whether it has been redone as often as undone."""
    reverts = "UNION SELECT later.uid FROM chain JOIN operation AS later ON later.reverts = chain.uid"
    chain = NodeList([SQL("SELECT"), Operation.uid, SQL(reverts)], parens=True)
    return NodeList([SQL("WITH RECURSIVE chain (uid) AS"), chain, SQL("SELECT count(*) % 2 FROM chain")], parens=True)


def _later_saves(count: int, *conditions: Sql) -> Sql:
    saves = Operation.select(SQL("1")).where(
        Operation.project == Record.project,
        Operation.verb == "save",
        Operation.at > Record.touched_at,
        _is_in_force(),
        *conditions,
    )
    return fn.EXISTS(saves.limit(1).offset(count - 1))


def _is_blocked(issue: Sql) -> Sql:
    """Whether the issue with this uid has an unclosed blocker."""
    blocker = Record.alias()
    blockers = Link.select(SQL("1")).join(blocker, on=blocker.uid == Link.target)
    unclosed = blocker.deleted_at.is_null() & (blocker.status != "closed")
    return fn.EXISTS(blockers.where(Link.source == issue, Link.kind == "blocked_by", unclosed))


def claim_field(space: Workspace, column: Sql) -> Sql:
    """A column of the claim in force on an issue, or null."""
    return Claim.select(column).where(
        Claim.project == Record.project, Claim.subject == Record.uid, Claim.expires_at > space.now()
    )


def is_claimed(space: Workspace) -> Sql:
    return Record.uid.in_(Claim.select(Claim.subject).where(Claim.expires_at > space.now()))


def issue_status(space: Workspace) -> Sql:
    is_blocked = _is_blocked(Record.uid)
    return Case(
        None,
        [(Record.status == "closed", "closed"), (is_blocked, "blocked"), (is_claimed(space), "in_progress")],
        Record.status,
    )


def is_ready(space: Workspace) -> Sql:
    """Judged from each open issue upwards, so that closed ones cost nothing however many there are."""
    child, plan = Record.alias(), Record.alias()
    unclosed_children = child.select(SQL("1")).where(
        child.parent == Record.uid, child.deleted_at.is_null(), child.status != "closed"
    )
    cancelled_plan = plan.select(SQL("1")).where(plan.uid == Record.plan, plan.status == "cancelled")
    return (
        (Record.status == "open")
        & ~is_claimed(space)
        & ~_is_blocked(Record.uid)
        & ~fn.EXISTS(unclosed_children)
        & (Record.plan.is_null() | ~fn.EXISTS(cancelled_plan))
        & (Record.parent.is_null() | ~_is_held_from_above())
    )


def _is_held_from_above() -> Sql:
    """Whether an ancestor is closed or has an unclosed blocker."""
    step = "UNION SELECT parent FROM line JOIN record USING (uid) WHERE parent IS NOT NULL"
    line = NodeList([SQL("SELECT"), Record.parent, SQL(step)], parens=True)
    holding = SQL("SELECT 1 FROM line CROSS JOIN record AS above USING (uid) WHERE above.status = 'closed' OR")
    return fn.EXISTS(NodeList([SQL("WITH RECURSIVE line (uid) AS"), line, holding, _is_blocked(SQL("above.uid"))]))

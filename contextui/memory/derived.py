"""What follows from stored fields and the time, as SQL: filters and loaded records share each rule."""

from typing import Any

from peewee import SQL, Case, fn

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


def _later_saves(count: int, *conditions: Sql) -> Sql:
    undo = Operation.alias()
    saves = Operation.select(SQL("1")).where(
        Operation.project == Record.project,
        Operation.verb == "save",
        Operation.at > Record.touched_at,
        ~fn.EXISTS(undo.select(SQL("1")).where(undo.reverts == Operation.uid)),
        *conditions,
    )
    return fn.EXISTS(saves.limit(1).offset(count - 1))


def blocked_issues() -> Sql:
    """The uids of issues that have an unclosed blocker."""
    blocker = Record.alias()
    return (
        Link.select(Link.source)
        .join(blocker, on=blocker.uid == Link.target)
        .where(Link.kind == "blocked_by", blocker.deleted_at.is_null(), blocker.status != "closed")
    )


def claim_field(space: Workspace, column: Sql) -> Sql:
    """A column of the claim in force on an issue, or null."""
    return Claim.select(column).where(
        Claim.project == Record.project, Claim.subject == Record.uid, Claim.expires_at > space.now()
    )


def is_claimed(space: Workspace) -> Sql:
    return Record.uid.in_(Claim.select(Claim.subject).where(Claim.expires_at > space.now()))


def issue_status(space: Workspace) -> Sql:
    is_blocked = fn.EXISTS(blocked_issues().where(Link.source == Record.uid))
    return Case(
        None,
        [(Record.status == "closed", "closed"), (is_blocked, "blocked"), (is_claimed(space), "in_progress")],
        Record.status,
    )


# Waiting, and so not ready: issues with an unclosed blocker, in a cancelled plan or under a closed
# parent, with everything below them; and parents of unclosed issues.
_WAITING = """(
    WITH RECURSIVE held (uid) AS (
        SELECT source FROM link CROSS JOIN record AS blocker ON blocker.uid = link.target
        WHERE link.kind = 'blocked_by' AND blocker.deleted_at IS NULL AND blocker.status != 'closed'
        UNION SELECT member.uid FROM record AS plan CROSS JOIN record AS member ON member.plan = plan.uid
        WHERE plan.project = ? AND plan.record = 'plan' AND plan.deleted_at IS NULL AND plan.status = 'cancelled'
        UNION SELECT child.uid FROM record AS child INDEXED BY record_parent
        CROSS JOIN record AS parent ON parent.uid = child.parent
        WHERE child.parent IS NOT NULL AND parent.status = 'closed'
        UNION SELECT child.uid FROM held CROSS JOIN record AS child ON child.parent = held.uid
    )
    SELECT uid FROM held
    UNION ALL SELECT parent FROM record INDEXED BY record_parent
    WHERE parent IS NOT NULL AND deleted_at IS NULL AND status != 'closed'
)"""


def is_ready(space: Workspace) -> Sql:
    waiting = SQL(_WAITING, [space.project])
    return (Record.status == "open") & ~is_claimed(space) & Record.uid.not_in(waiting)

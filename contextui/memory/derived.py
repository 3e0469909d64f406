"""What follows from stored fields and the time, as SQL: filters and loaded records share each rule."""

import re
from collections.abc import Collection
from typing import Any

from peewee import SQL, NodeList

from contextui.clock import NEVER, parse_duration, parse_lifetime
from contextui.memory import drift
from contextui.memory.knowledge import scopes
from contextui.memory.workspace import Workspace
from contextui.store.models import Record
from contextui.store.records import each
from contextui.vocabulary import NOTE_KINDS

Sql = Any
"""A Peewee expression. Its stubs type few of the operators."""

_IS_CLAIMED = "{uid} IN (SELECT subject FROM claim WHERE expires_at > {now})"
# A save is in force if it has been redone as often as undone.
_LATER_SAVES = """
    SELECT 1 FROM operation AS save WHERE save.project = {project} AND save.verb = 'save' AND save.at > {touched_at}
    AND (
        WITH RECURSIVE chain (uid) AS (
            SELECT save.uid UNION SELECT later.uid FROM chain JOIN operation AS later ON later.reverts = chain.uid
        ) SELECT count(*) % 2 FROM chain
    )"""


def in_project(space: Workspace, record: str) -> Sql:
    return (Record.project == space.project) & (Record.record == record)


def live(space: Workspace, record: str) -> Sql:
    return in_project(space, record) & Record.deleted_at.is_null()


def lifetimes(space: Workspace) -> dict[str, int]:
    return {kind: parse_lifetime(space.settings[f"lifetimes.{kind}"]) for kind in NOTE_KINDS}


def is_expired(space: Workspace) -> Sql:
    """For notes. `loading` works out the moment itself, since frozen notes have no row."""
    by_kind = " ".join(
        f"WHEN '{kind}' THEN {lifetime:d}" for kind, lifetime in lifetimes(space).items() if lifetime != NEVER
    )
    default = f"CASE kind {by_kind} ELSE {NEVER} END" if by_kind else NEVER
    return SQL(f"(pinned IS NULL AND coalesce(ttl, {default}) BETWEEN 1 AND ? - touched_at)", [space.now()])


def is_current_note(space: Workspace) -> Sql:
    return live(space, "note") & Record.superseded_by.is_null() & ~is_expired(space) & is_in_sight(space)


def is_in_sight(space: Workspace, *, with_abandoned: bool = False) -> Sql:
    hidden = scopes.out_of_sight(space, but_abandoned=with_abandoned)
    return Record.n.not_in(each(hidden)) if hidden else SQL("1")


def drifted(space: Workspace, among: Collection[str] | None = None) -> set[str]:
    return drift.drifted(space, among)


def is_drifted(space: Workspace) -> Sql:
    return Record.uid.in_(each(drifted(space)))


def thread_state(space: Workspace) -> Sql:
    settings, now = space.settings, space.now()
    return _sql(
        f"""CASE WHEN {{status}} != 'open' THEN {{status}}
        WHEN {{kind}} = 'watch' AND ({{touched_at}} <= {{watch_start}}
            OR EXISTS ({_LATER_SAVES} AND save.branch IS {{branch}} LIMIT 1 OFFSET {{watch_saves}})
        ) THEN 'expired-watch'
        WHEN {{kind}} = 'open' AND {{touched_at}} <= {{stale_start}}
            AND EXISTS ({_LATER_SAVES} LIMIT 1 OFFSET {{stale_saves}}) THEN 'stale'
        ELSE 'live' END""",
        watch_start=now - parse_duration(settings["threads.watch_for"]),
        watch_saves=settings["threads.watch_saves"] - 1,
        stale_start=now - parse_duration(settings["threads.stale_after"]),
        stale_saves=settings["threads.stale_saves"] - 1,
    )


def claim_field(space: Workspace, column: Sql) -> Sql:
    """A column of the claim in force on an issue, or null."""
    in_force = "claim.project = {project} AND claim.subject = {uid} AND claim.expires_at > {now}"
    return _sql(f"SELECT claim.{column.name} FROM claim WHERE {in_force}", now=space.now())


def is_claimed(space: Workspace) -> Sql:
    return _sql(_IS_CLAIMED, now=space.now())


def issue_status(space: Workspace) -> Sql:
    return _sql(
        f"""CASE WHEN {{status}} = 'closed' THEN 'closed' WHEN {_is_blocked("{uid}")} THEN 'blocked'
        WHEN {_IS_CLAIMED} THEN 'in_progress' ELSE {{status}} END""",
        now=space.now(),
    )


def is_ready(space: Workspace) -> Sql:
    """Judged from each open issue upwards, so that closed ones cost nothing however many there are."""
    return _sql(
        f"""{{status}} = 'open' AND NOT {_IS_CLAIMED} AND NOT {_is_blocked("{uid}")}
        AND NOT EXISTS (
            SELECT 1 FROM record AS child
            WHERE child.parent = {{uid}} AND child.deleted_at IS NULL AND child.status != 'closed'
        ) AND NOT EXISTS (
            SELECT 1 FROM record AS owner WHERE owner.uid = {{plan}} AND owner.status = 'cancelled'
        ) AND ({{parent}} IS NULL OR NOT EXISTS (
            WITH RECURSIVE line (uid) AS (
                SELECT {{parent}} UNION SELECT parent FROM line JOIN record USING (uid) WHERE parent IS NOT NULL
            )
            SELECT 1 FROM line CROSS JOIN record AS above USING (uid)
            WHERE above.status = 'closed' OR {_is_blocked("above.uid")}
        ))""",
        now=space.now(),
    )


def _is_blocked(issue: str) -> str:
    return f"""EXISTS (
        SELECT 1 FROM link JOIN record AS blocker ON blocker.uid = link.target
        WHERE link.source = {issue} AND link.kind = 'blocked_by'
            AND blocker.deleted_at IS NULL AND blocker.status != 'closed'
    )"""


def _sql(text: str, **values: object) -> Sql:
    """SQL in which `{name}` is one of `values`, or else that column of the record in question.

    Built from Peewee's own expressions, these rules took three times as long to write out as to run.
    """
    parts = re.split(r"\{(\w+)\}", text)
    nodes = [
        (values[part] if part in values else getattr(Record, part)) if odd % 2 else SQL(part)
        for odd, part in enumerate(parts)
    ]
    return NodeList(nodes, glue="", parens=True)

"""What follows from stored fields and the time, as SQL: filters and loaded records share each rule."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from peewee import SQL, NodeList

from contextui.clock import NEVER, parse_duration, parse_lifetime
from contextui.core import drift, scopes
from contextui.core.workspace import Workspace
from contextui.model.vocabulary import NOTE_KINDS
from contextui.store.models import Record, each

Sql = Any
"""A Peewee expression. Its stubs type few of the operators."""

_CLAIMED = "(SELECT subject FROM claim WHERE expires_at > {now})"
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


def lifetime(note: Mapping[str, Any], by_kind: Mapping[str, int]) -> int:
    """How long a note lasts after it was last saved. `by_kind` comes from `lifetimes`."""
    return NEVER if note.get("pinned") else int(note.get("ttl", by_kind.get(note.get("kind", "note"), NEVER)))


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
    hidden = scopes.hidden_rows(space, but_abandoned=with_abandoned)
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
    return _sql(f"{{uid}} IN {_CLAIMED}", now=space.now())


def issue_status(space: Workspace) -> Sql:
    """The stored status, as changed by the issue's own blockers, claim and deferral date."""
    return _sql(_status("{uid}", "{status}", "{extra}"), now=space.now())


def work_state(space: Workspace) -> Sql:
    """The one rule for whether an issue is work: its status, as changed by the tree that it is in.

    An open or in-progress issue that nobody has claimed is `closed` if its children are all complete. It is `dropped`
    under a closed ancestor or in a finished plan, and else takes the status of a blocked, deferred or backlog ancestor.
    It is judged from each issue upwards, so that closed ones cost nothing however many there are.
    """
    stored = _stored_status("{status}", "{extra}")
    return _sql(
        f"""CASE {_overrides("{uid}", "{status}")}
        WHEN {stored} NOT IN ('open', 'in_progress') THEN {{status}}
        WHEN {_has_children("{uid}")} AND NOT EXISTS ({_UNFINISHED_LEAVES}) THEN 'closed'
        ELSE coalesce({_INHERITED_STATE}, {stored}) END""",
        now=space.now(),
    )


def is_ready(space: Workspace) -> Sql:
    """An issue without children whose `work_state` is open. The first line lets SQLite read only unclosed issues."""
    return _sql(
        f"""{{record}} = 'issue' AND {{status}} != 'closed' AND {{status}} IN ('open', 'deferred')
        AND NOT {_has_children("{uid}")} AND {{state}} = 'open'""",
        state=work_state(space),
    )


def blockers() -> Sql:
    """The ids of the unfinished issues that an issue waits for, as a JSON array."""
    return _sql(f"SELECT json_group_array(DISTINCT handle) FROM ({_awaited('{uid}')})")


def _status(uid: str, status: str, extra: str) -> str:
    return f"CASE {_overrides(uid, status)} ELSE {_stored_status(status, extra)} END"


def _overrides(uid: str, status: str) -> str:
    """The first branches of a CASE. A recursive query is slow to start, so it runs only for a parent or duplicate."""
    return f"""WHEN {status} = 'closed' THEN 'closed'
        WHEN EXISTS (
            SELECT 1 FROM link CROSS JOIN record AS blocker ON blocker.uid = link.target
            WHERE link.source = {uid} AND link.kind = 'blocked_by' AND blocker.deleted_at IS NULL AND CASE
                WHEN blocker.status != 'closed' AND NOT {_has_children("blocker.uid")} THEN 1
                WHEN blocker.status != 'closed'
                    OR EXISTS (SELECT 1 FROM link WHERE source = blocker.uid AND kind = 'duplicate_of')
                THEN EXISTS ({_awaited(uid)}) END
        ) THEN 'blocked'
        WHEN {uid} IN {_CLAIMED} THEN 'in_progress'"""


def _stored_status(status: str, extra: str) -> str:
    """A deferral that has ended counts as open."""
    return f"iif({status} = 'deferred' AND json_extract({extra}, '$.deferred_until') <= {{now}}, 'open', {status})"


def _awaited(issue: str) -> str:
    """A query for an issue's unfinished blockers.

    A closed duplicate stands for its original. A parent stands for its children, since nobody is offered it to close.
    """
    return f"""WITH RECURSIVE awaited (uid, status, handle) AS (
            SELECT other.uid, other.status, other.handle FROM link CROSS JOIN record AS other ON other.uid = link.target
                WHERE link.source = {issue} AND link.kind = 'blocked_by' AND other.deleted_at IS NULL
            UNION SELECT other.uid, other.status, other.handle FROM awaited
                CROSS JOIN link ON link.source = awaited.uid CROSS JOIN record AS other ON other.uid = link.target
                WHERE awaited.status = 'closed' AND link.kind = 'duplicate_of'
                    AND other.deleted_at IS NULL AND other.uid != {issue}
            UNION SELECT child.uid, child.status, awaited.handle FROM awaited
                CROSS JOIN record AS child ON child.parent = awaited.uid
                WHERE awaited.status != 'closed' AND child.deleted_at IS NULL
        ) SELECT handle FROM awaited WHERE status != 'closed' AND NOT {_has_children("awaited.uid")}"""


def _has_children(issue: str) -> str:
    return f"EXISTS (SELECT 1 FROM record AS child WHERE child.parent = {issue} AND child.deleted_at IS NULL)"


_UNFINISHED_LEAVES = f"""WITH RECURSIVE below (uid) AS (
        SELECT {{uid}} UNION SELECT child.uid FROM below CROSS JOIN record AS child ON child.parent = below.uid
        WHERE child.deleted_at IS NULL AND child.status != 'closed'
    ) SELECT 1 FROM below WHERE NOT {_has_children("below.uid")}"""
# Of several ancestors that hold an issue back, the one that does so the longest counts.
_INHERITED_STATE = f"""(
        SELECT 'dropped' FROM record AS owner
        WHERE owner.uid = {{plan}} AND owner.status IN ('completed', 'cancelled') AND owner.deleted_at IS NULL
    ), CASE WHEN {{parent}} IS NOT NULL THEN (
        WITH RECURSIVE line (uid) AS (
            SELECT {{parent}} UNION SELECT parent FROM line JOIN record USING (uid) WHERE parent IS NOT NULL
        ) SELECT CASE min(CASE {_status("above.uid", "above.status", "above.extra")}
                WHEN 'closed' THEN 1 WHEN 'backlog' THEN 2 WHEN 'deferred' THEN 3 WHEN 'blocked' THEN 4 END)
            WHEN 1 THEN 'dropped' WHEN 2 THEN 'backlog' WHEN 3 THEN 'deferred' WHEN 4 THEN 'blocked' END
        FROM line CROSS JOIN record AS above USING (uid) WHERE above.deleted_at IS NULL
    ) END"""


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

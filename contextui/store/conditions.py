"""SQL conditions that queries share, chiefly the states that are derived from stored fields and the time.

Filters and loaded records use the same expressions, so they always agree. The larger rules are SQL text: they are
recursive, and as Peewee expressions they took three times as long to build as to run.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import cycle
from typing import Any, Protocol

from peewee import SQL, ColumnBase, NodeList, Select, fn

from contextui.clock import NEVER, parse_duration, parse_lifetime
from contextui.model.vocabulary import NOTE_KINDS
from contextui.settings import Settings
from contextui.store.database import Store
from contextui.store.models import Record, each

Sql = Any
"""A Peewee expression. Peewee's stubs leave most of its operators untyped."""

IS_AUTOMATIC: Sql = fn.json_extract(Record.extra, "$.automatic").is_null(False)
"""Matches automatic checkpoints."""

ASSIGNEE: Sql = fn.json_extract(Record.extra, "$.assignee")

_CLAIMED = "(SELECT subject FROM claim WHERE expires_at > {now})"
# A save counts if it has been redone as often as it was undone.
_LATER_SAVES = """
    SELECT 1 FROM operation AS save WHERE save.project = {project} AND save.verb = 'save' AND save.at > {touched_at}
    AND (
        WITH RECURSIVE chain (uid) AS (
            SELECT save.uid UNION SELECT later.uid FROM chain JOIN operation AS later ON later.reverts = chain.uid
        ) SELECT count(*) % 2 FROM chain
    )"""


class View(Protocol):
    """The store, settings, project and time that a query runs against. `Workspace` implements this protocol."""

    store: Store
    settings: Settings

    @property
    def project(self) -> str: ...

    def now(self) -> int: ...


def select_uids(store: Store, condition: Sql, *order: Sql) -> list[str]:
    """Return the uids of the records that meet a condition, newest first unless an order is given."""
    query = Record.select(Record.uid).where(condition).order_by(*order or [Record.touched_at.desc()])
    joined = store.value(Select([query], [SQL("group_concat(uid)")]))  # A row for each takes 50% longer.
    return joined.split(",") if joined else []


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _joined([SQL("1"), *conditions], " AND ")


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _joined(list(conditions) or [SQL("0")], " OR ")


def _joined(conditions: list[Sql], operator: str) -> Sql:
    if len(conditions) > 50:  # SQLite refuses a chain of a thousand conditions, but accepts them as a tree.
        conditions = [_joined(conditions[::2], operator), _joined(conditions[1::2], operator)]
    return NodeList(conditions, operator, parens=True)


def contains(text: str) -> Sql:
    """Match records that contain the text literally. This is for text that the word index cannot find."""
    columns = (Record.body, Record.title, Record.key, Record.handle)
    return any_of(fn.instr(fn.lower(column), fn.lower(text)) > 0 for column in columns)


def ends_in_signs(text: str) -> bool:
    """Return whether the text ends in `+` or `#`, as C++ does. The full-text index drops those characters."""
    return re.search(r"\w[+#]+$", text) is not None


def in_project(view: View, record: str) -> Sql:
    """Match the project's records of one type, deleted ones included."""
    return (Record.project == view.project) & (Record.record == record)


def live(view: View, record: str) -> Sql:
    """Match the project's undeleted records of one type."""
    return in_project(view, record) & Record.deleted_at.is_null()


def lifetimes(view: View) -> dict[str, int]:
    """Return the default lifetime of each kind of note."""
    return {kind: parse_lifetime(view.settings[f"lifetimes.{kind}"]) for kind in NOTE_KINDS}


def lifetime(note: Mapping[str, Any], by_kind: Mapping[str, int]) -> int:
    """Return how long a note lasts after it was last saved. `by_kind` comes from `lifetimes`.

    This is the rule of `is_expired` in Python, for notes that have no row, such as those in a checkpoint.
    """
    return NEVER if note.get("pinned") else int(note.get("ttl", by_kind.get(note.get("kind", "note"), NEVER)))


def is_expired(view: View) -> Sql:
    """Match notes whose lifetime has ended."""
    by_kind = " ".join(
        f"WHEN '{kind}' THEN {lifetime:d}" for kind, lifetime in lifetimes(view).items() if lifetime != NEVER
    )
    default = f"CASE kind {by_kind} ELSE {NEVER} END" if by_kind else NEVER
    return SQL(f"(pinned IS NULL AND coalesce(ttl, {default}) BETWEEN 1 AND ? - touched_at)", [view.now()])


def is_visible(hidden: Collection[int]) -> Sql:
    """Match the records whose row numbers are not in `hidden`, which lists the notes that context branches hide."""
    return Record.n.not_in(each(hidden)) if hidden else SQL("1")


def is_current_note(view: View, hidden: Collection[int]) -> Sql:
    """Match the project's notes that are not deleted, superseded, expired or `hidden` by a context branch."""
    return live(view, "note") & Record.superseded_by.is_null() & ~is_expired(view) & is_visible(hidden)


def thread_state(view: View) -> Sql:
    """Return a thread's state: its stored status unless that is open, else `live`, `stale` or `expired-watch`."""
    settings, now = view.settings, view.now()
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


def claim_field(view: View, column: Sql) -> Sql:
    """Return a column of the unexpired claim on an issue, or null if it has none."""
    in_force = "claim.project = {project} AND claim.subject = {uid} AND claim.expires_at > {now}"
    return _sql(f"SELECT claim.{column.name} FROM claim WHERE {in_force}", now=view.now())


def is_claimed(view: View) -> Sql:
    return _sql(f"{{uid}} IN {_CLAIMED}", now=view.now())


def issue_status(view: View) -> Sql:
    """Return an issue's displayed status: the stored one, adjusted for its own blockers, claim and deferral date."""
    return _sql(_status("{uid}", "{status}", "{extra}"), now=view.now())


def work_state(view: View) -> Sql:
    """Return an issue's status adjusted for its children, ancestors and plan. This decides if it is offered as work.

    An open or in-progress issue that nobody has claimed is `closed` if its children are all complete. It is `dropped`
    under a closed ancestor or in a finished plan. Otherwise it takes the status of any blocked, deferred or backlog
    ancestor. The query walks upwards from each issue, so closed issues cost nothing however many there are.
    """
    stored = _stored_status("{status}", "{extra}")
    return _sql(
        f"""CASE {_overrides("{uid}", "{status}")}
        WHEN {stored} NOT IN ('open', 'in_progress') THEN {{status}}
        WHEN {_has_children("{uid}")} AND NOT EXISTS ({_UNFINISHED_LEAVES}) THEN 'closed'
        ELSE coalesce({_INHERITED_STATE}, {stored}) END""",
        now=view.now(),
    )


def is_ready(view: View) -> Sql:
    """Match issues that have no children and whose `work_state` is open."""
    # The first line is redundant, but lets SQLite use the index of unclosed issues.
    return _sql(
        f"""{{record}} = 'issue' AND {{status}} != 'closed' AND {{status}} IN ('open', 'deferred')
        AND NOT {_has_children("{uid}")} AND {{state}} = 'open'""",
        state=work_state(view),
    )


def is_assigned_to(name: str) -> Sql:
    """Match the issues that are assigned to this name, ignoring case. It is null for those that have no assignee."""
    return fn.lower(ASSIGNEE) == fn.lower(name)


def by_preference(name: str) -> list[Sql]:
    """Return conditions for the issues that are assigned to this name, to nobody, and to others, in that order."""
    return [is_assigned_to(name), ASSIGNEE.is_null(), ~is_assigned_to(name)]


def epic() -> Sql:
    """Return the uid of the nearest epic above an issue, or else of its plan. It is null if there is neither."""
    return _sql(
        """coalesce(CASE WHEN {parent} IS NOT NULL THEN (
            WITH RECURSIVE line (uid, kind, parent) AS (
                SELECT '', '', {parent} UNION SELECT above.uid, above.kind, above.parent
                FROM line JOIN record AS above ON above.uid = line.parent WHERE line.kind != 'epic'
            ) SELECT uid FROM line WHERE kind = 'epic'
        ) END, {plan})"""
    )


def epic_name() -> Sql:
    """Return the normalised title of an issue's `epic`."""
    return _sql("SELECT above.name FROM record AS above WHERE above.uid = {epic}", epic=epic())


def blockers() -> Sql:
    """Return the ids of the unfinished issues that an issue waits for, as a JSON array."""
    return _sql(f"SELECT json_group_array(DISTINCT handle) FROM ({_unfinished_blockers('{uid}')})")


def _status(uid: str, status: str, extra: str) -> str:
    return f"CASE {_overrides(uid, status)} ELSE {_stored_status(status, extra)} END"


def _overrides(uid: str, status: str) -> str:
    """Return the CASE branches that take precedence over the stored status: closed, blocked and claimed."""
    # A recursive query is slow to start, so it runs only if the blocker is a parent or a duplicate.
    return f"""WHEN {status} = 'closed' THEN 'closed'
        WHEN EXISTS (
            SELECT 1 FROM link CROSS JOIN record AS blocker ON blocker.uid = link.target
            WHERE link.source = {uid} AND link.kind = 'blocked_by' AND blocker.deleted_at IS NULL AND CASE
                WHEN blocker.status != 'closed' AND NOT {_has_children("blocker.uid")} THEN 1
                WHEN blocker.status != 'closed'
                    OR EXISTS (SELECT 1 FROM link WHERE source = blocker.uid AND kind = 'duplicate_of')
                THEN EXISTS ({_unfinished_blockers(uid)}) END
        ) THEN 'blocked'
        WHEN {uid} IN {_CLAIMED} THEN 'in_progress'"""


def _stored_status(status: str, extra: str) -> str:
    """Return the stored status, except that a deferral that has ended counts as open."""
    return f"iif({status} = 'deferred' AND json_extract({extra}, '$.deferred_until') <= {{now}}, 'open', {status})"


def _unfinished_blockers(issue: str) -> str:
    """Return a query for the ids of an issue's unfinished blockers.

    A closed duplicate is replaced by its original. A parent blocks only while it has unfinished children, since
    parents are never offered as work and so may stay open.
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
# If several ancestors hold an issue back, the status that is likely to last longest wins.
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


class _Template(ColumnBase):
    """An expression as SQL text, in which `{name}` is one of `values`, or else that column of `Record`."""

    def __init__(self, text: str, values: Mapping[str, object]) -> None:
        super().__init__()
        self._text, self._values = text, values

    def __sql__(self, context: Any) -> Any:
        table = context.alias_manager[Record._meta.table]
        for is_value, part in zip(cycle((False, True)), _split(self._text, table, tuple(self._values))):
            context = context.sql(self._values[part]) if is_value else context.literal(part)
        return context


@cache
def _split(text: str, table: str, names: tuple[str, ...]) -> list[str]:
    """Return a template's pieces of SQL, with the name of a value between each two."""
    text = re.sub(r"\{(\w+)\}", lambda name: name[0] if name[1] in names else f'"{table}"."{name[1]}"', text)
    return re.split(r"\{(\w+)\}", f"({text})")


def _sql(text: str, **values: object) -> Sql:
    return _Template(text, values)


def count_by(view: View, group: Sql, condition: Sql) -> dict[str, int]:
    """Count the records that meet a condition for each value of `group`, most common first."""
    query = Record.select(group, fn.count()).where(condition).group_by(SQL("1")).order_by(SQL("2 DESC"), SQL("1"))
    return dict(view.store.run(query))

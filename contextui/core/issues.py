"""Issues: making, closing and linking them, and what is ready to work on."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import count, product
from typing import Any, TypedDict, Unpack

from peewee import SQL, Select

from contextui.core import claims, cleaning, filters, integrity, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, BadInput, Message, NextStep, NotFound
from contextui.model import documents
from contextui.model.filters import Query
from contextui.model.items import Issue
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import ISSUE_LINKS, ISSUE_STATUSES, MAX_DEPTH, NORMAL, choose
from contextui.store import conditions, handles, records
from contextui.store.journal import Transaction
from contextui.store.models import Record
from contextui.text import counted, quoted

_CODE_LENGTH = 4
_MOST_URGENT = (Record.priority, Record.touched_at, Record.n)
_CLOSED_AND_OTHERS = """
    group_concat(uid) FILTER (WHERE shown = 'closed'),
    json_group_array(json_array(uid, shown) ORDER BY priority, touched_at, n) FILTER (WHERE shown != 'closed')"""


class IssueOptions(TypedDict, total=False):
    description: str | None
    details: str | None
    type: str | None
    priority: str | None
    status: str | None
    deferred_until: str | date | None
    metadata: dict[str, Any] | None


def create_issue(
    space: Workspace,
    title: str,
    *,
    tags: Sequence[str] = (),
    parent: str | None = None,
    plan: str | None = None,
    after: str | None = None,
    blocked_by: Sequence[str] = (),
    **options: Unpack[IssueOptions],
) -> Issue:
    """It goes last under `parent` or in `plan`, or right `after` a sibling."""
    given = cleaning.clean(space, "issue", {"title": title, **options})
    given |= cleaning.retagged(None, add=cleaning.tags(space, tags))
    with space.action("issue.create") as action:
        given |= place(space, action, parent=parent, plan=plan, after=after)
        given |= {f"blocked_by:{blocker.uid}": True for blocker in references.resolve_all(space, blocked_by, "issue")}
        issue = write_new(space, action, given)
        if blocked_by and issue.get("parent"):
            _warn_of_deadlock(space, issue)
    return loading.load(space, Issue, issue.uid)


def write_new(space: Workspace, action: Transaction, given: Fields) -> StoredRecord:
    """Write an issue from checked fields, with the next free id."""
    uid = space.store.new_uid()
    defaults = {
        "kind": "task",
        "status": "open",
        "priority": NORMAL,
        "handle": new_id(space, uid, given.get("parent")),
    }
    closed_at = action.now if given.get("status") == "closed" else None
    issue = create(action, "issue", {**defaults, "closed_at": closed_at, **given}, uid)
    integrity.check_depth(space.store, issue)
    return issue


def new_id(space: Workspace, uid: str, parent: str | None = None) -> str:
    """Deleted issues keep their ids, so none is ever given twice."""
    store = space.store
    if parent and (above := records.get(store, parent)):
        siblings = store.value("SELECT count(*) FROM record WHERE parent = ?", [parent])
        numbered = (f"{above.handle}.{number}" for number in count(siblings + 1))
        return next(handle for handle in numbered if not handles.is_taken(store, space.project, handle))
    project = records.get(store, space.project)
    assert project
    return handles.new_handle(store, uid, prefix=f"{project.get('prefix')}-", length=_CODE_LENGTH)


def set_status(
    space: Workspace, issues: Sequence[str], status: str, reason: str | None = None, *, until: str | date | None = None
) -> list[Issue]:
    """`until` is when deferred issues become open again."""
    if not issues:
        raise BadInput("Name at least one issue.")
    given = cleaning.clean(space, "issue", {"status": status, "close_reason": reason or None, "deferred_until": until})
    status = given["status"]
    with space.action("issue.close" if status == "closed" else "issue.status") as action:
        states = references.resolve_all(space, issues, "issue")
        action.update_all({state.uid: status_change(space, action, state, status) | given for state in states})
    changed = loading.load_all(space, Issue, (state.uid for state in states))
    if status == "closed" and (left := _unclosed_children(space, states)):
        space.notices.add(f"That leaves {counted(left, 'unclosed issue')} under it, out of the ready list.")
    for issue in changed:
        if issue.status == "blocked" != status:
            space.notices.add(f"{issue.id} shows as blocked until its blockers close: {', '.join(issue.waits_for)}.")
        elif issue.status == "open" != status:
            space.notices.add(f"That time has passed, so {issue.id} is open.")
        elif issue.work_state != issue.status:
            space.notices.add(f"{issue.id} is not offered as work: {documents.why_not_ready(issue)}.")
    return changed


def _unclosed_children(space: Workspace, parents: Sequence[StoredRecord]) -> int:
    children = records.where(space.store, "parent", *(parent.uid for parent in parents))
    return sum(child.live and child.get("status") != "closed" for child in children)


def status_change(space: Workspace, action: Transaction, issue: StoredRecord, status: str) -> Fields:
    """What goes with a new status. Closing ends anyone's claim; stepping back needs it to be one's own."""
    if status != "in_progress":
        for ended in claims.end(space, issue.uid, force=status == "closed"):
            if not ended.mine:
                space.notices.add(f"{issue.handle} was claimed by {ended.claimed_by}; closing it ended that claim.")
    change: Fields = {"status": status, "deferred_until": None}
    if (status == "closed") == (issue.get("status") == "closed"):
        return change
    if status == "closed":
        return change | {"closed_at": action.now, "touched_at": action.now}
    return change | {"closed_at": None, "close_reason": None, "touched_at": issue.get("created_at")}


def link(space: Workspace, issue: str, kind: str, targets: Sequence[str], *, remove: bool = False) -> Issue:
    """Add or remove links of one kind, such as `blocked_by`, from `issue` to `targets`."""
    kind = choose("link", kind, ISSUE_LINKS)
    with space.action("issue.unlink" if remove else "issue.link") as action:
        state = references.resolve(space, issue, "issue")
        others = references.resolve_all(space, targets, "issue", deleted=remove)
        for other in others:
            if remove and kind == "related" and f"related:{state.uid}" in other.fields:  # It has no direction.
                action.update(other.uid, {f"related:{state.uid}": None})
            elif remove and f"{kind}:{other.uid}" not in state.fields:
                raise NotFound(f"{state.handle} has no {kind.replace('_', '-')} link to {other.handle}.")
            if other.uid == state.uid and kind != "blocked_by":  # That one is reported as the cycle it is.
                raise BadInput(f"{state.handle} cannot be linked to itself. Name another issue.")
        change = {f"{kind}:{other.uid}": None if remove else True for other in others}
        integrity.check(space.store, state := action.update(state.uid, change))
        if kind == "duplicate_of" and not remove:
            integrity.check_duplicates(space.store, state)
        if kind == "blocked_by" and not remove:
            _warn_of_deadlock(space, state)
    return loading.load(space, Issue, state.uid)


def link_all(
    space: Workspace, issues: Sequence[str], links: Mapping[str, Sequence[str]], *, remove: bool = False
) -> list[Issue]:
    """`links` gives the targets of each kind of link. All or none."""
    with space.action("issue.unlink" if remove else "issue.link"):
        uids = [state.uid for state in references.resolve_all(space, issues, "issue")]
        for uid, (kind, targets) in product(uids, links.items()):
            link(space, uid, kind, targets, remove=remove)
    return loading.load_all(space, Issue, uids)


def mark_duplicate(space: Workspace, issue: str, original: str) -> Issue:
    with space.action("issue.duplicate"):
        kept = references.resolve(space, original, "issue")
        duplicate = link(space, issue, "duplicate_of", [kept.uid])
        (closed,) = set_status(space, [duplicate.uid], "closed", f"Duplicate of {kept.handle}")
        for waiting in records.linking_to(space.store, "blocked_by", closed.uid):
            _warn_of_deadlock(space, waiting)
        return closed


def clone(space: Workspace, issue: str, title: str | None = None) -> Issue:
    """An open copy beside the original, with its text and tags but not its links or children."""
    given = cleaning.clean(space, "issue", {"title": title})
    with space.action("issue.clone") as action:
        original = references.resolve(space, issue, "issue")
        copied = {name: original.get(name) for name in ("title", "body", "details", "kind", "priority")}
        copied |= cleaning.retagged(None, add=original.members("tag").values())
        copy = write_new(space, action, copied | given | place(space, action, after=original.uid))
    return loading.load(space, Issue, copy.uid)


def listing(space: Workspace, filter: str = "", *, closed: bool = False) -> Listing[Issue]:
    """Most urgent first, then oldest. Closed ones come last, and only if asked for here or in the filter."""
    wanted = filters.read(space, filter)
    condition = filters.matching(space, "issue", wanted)
    uids = Listing.of(space, Issue, condition & (Record.status != "closed"), *_MOST_URGENT).uids
    if closed or wanted.mentions("status") or wanted.mentions("id") or wanted.mentions("is", "deleted"):
        uids += Listing.of(space, Issue, condition & (Record.status == "closed")).uids
    return Listing(space, Issue, uids)


def board(space: Workspace, filter: str | Query = "") -> dict[str, Listing[Issue]]:
    """Issues by `derived.work_state`, dropped ones in the backlog: most urgent first, and closed ones newest first."""
    condition = filters.matching(space, "issue", filters.read(space, filter))
    shown = conditions.work_state(space).alias("shown")
    newest = Record.select(Record.uid, shown, *_MOST_URGENT).where(condition).order_by(Record.touched_at.desc())
    # One pass, so that a filter's words are looked up once; and no row for each of the many closed ones.
    ((closed, unclosed),) = space.store.run(Select([newest], [SQL(_CLOSED_AND_OTHERS)]))
    columns: dict[str, list[str]] = {status: [] for status in ISSUE_STATUSES}
    for uid, status in json.loads(unclosed):
        columns["backlog" if status == "dropped" else status].append(uid)
    columns["closed"] = closed.split(",") if closed else []
    return {status: Listing(space, Issue, uids) for status, uids in columns.items()}


def ready(space: Workspace, filter: str = "") -> Listing[Issue]:
    condition = filters.matching(space, "issue", filters.read(space, filter))
    return Listing.of(space, Issue, condition & conditions.is_ready(space), *_MOST_URGENT)


def claim_next(space: Workspace, filter: str = "", ttl: str | None = None) -> Issue:
    """Pick the first ready issue and claim it, in one step."""
    with space.action("claim"):
        uids = ready(space, filter).uids
        if not uids:
            raise NotFound(_why_none_is_ready(space, filter))
        claims.claim(space, uids[0], ttl)
    return loading.load(space, Issue, uids[0])


def _why_none_is_ready(space: Workspace, filter: str) -> str:
    step = NextStep("{} shows what is blocked or claimed.", Action("issue.list"))
    if not filter.strip():
        return Message("No issue is ready. ", step)
    if listing(space, filter):
        return Message(f"No issue that matches the filter {quoted(filter)} is ready. ", step)
    return (
        f"No unclosed issue matches the filter {quoted(filter)}; without it, {len(ready(space)):,} would be ready. "
        'A value with spaces needs quotes, as in plan:"Card payments".'
    )


_SMALLEST_GAP = 1e-6
_STRAYS = """
SELECT child.uid, above.plan FROM record AS above CROSS JOIN record AS child ON child.parent = above.uid
WHERE above.uid IN (SELECT value FROM json_each(?)) AND child.deleted_at IS NULL AND child.plan IS NOT above.plan
"""


def move(
    space: Workspace,
    issue: str,
    *,
    parent: str | None = None,
    plan: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Issue:
    """Move an issue with everything under it. Given no place, it leaves its parent and plan. Its id stays."""
    with space.action("issue.move") as action:
        state = references.resolve(space, issue, "issue")
        spot = place(space, action, parent=parent, plan=plan, before=before, after=after)
        integrity.check(space.store, action.update(state.uid, spot))
        settle_plans(space, action)
    return loading.load(space, Issue, state.uid)


def move_all(space: Workspace, issues: Sequence[str], parent: str) -> list[Issue]:
    with space.action("issue.move"):
        return [move(space, issue, parent=parent) for issue in issues]


def settle_plans(space: Workspace, action: Transaction) -> None:
    """After an action that moved or revived issues: an issue is always in its parent's plan."""
    store = space.store
    issues = [state for state in action.changed if state.record == "issue" and state.live]
    parents = {uid for issue in issues for uid in (issue.uid, issue.get("parent")) if uid}
    for _ in range(MAX_DEPTH):
        strays: dict[str, str | None] = dict(store.run(_STRAYS, [json.dumps(list(parents))]))
        if not strays:
            return
        parents = {action.update(uid, {"plan": plan}).uid for uid, plan in strays.items()}


def positions_in_place_of(space: Workspace, issue: StoredRecord, count: int) -> list[float]:
    """For `count` issues that take a deleted one's place among its siblings."""
    low = issue.get("position", 0)
    later = (position for _, position in _siblings(space, issue.get("parent"), issue.get("plan")) if position > low)
    step = (next(later, low + 1) - low) / count
    return [low + step * number for number in range(count)]


def nudge(space: Workspace, issue: str, direction: str) -> Issue:
    """One step `up` or `down` among its siblings, `in` under the one before it, or `out` beside its parent."""
    direction = choose("direction", direction, ("up", "down", "in", "out"))
    with space.action("issue.move"):
        state = references.resolve(space, issue, "issue")
        if direction == "out":
            if not state.get("parent"):
                raise BadInput(f"{state.handle} is at the top level already.")
            return move(space, state.uid, after=state.get("parent"))
        uids = [uid for uid, _ in _siblings(space, state.get("parent"), state.get("plan"))]
        index = uids.index(state.uid) + (1 if direction == "down" else -1) if uids else -1
        if not 0 <= index < len(uids):
            raise BadInput(f"{state.handle} has no sibling {'after' if direction == 'down' else 'before'} it.")
        relation = {"up": "before", "down": "after", "in": "parent"}[direction]
        return move(space, state.uid, **{relation: uids[index]})


def place(
    space: Workspace,
    action: Transaction,
    *,
    parent: str | None = None,
    plan: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Fields:
    """The fields that put an issue there. A plan may be given as the parent."""
    neighbour = before or after
    if (before and after) or (neighbour and (parent or plan)):
        raise BadInput("Give one place: a parent or plan, or one sibling to go before or after.")
    if neighbour:
        return _beside(space, action, references.resolve(space, neighbour, "issue"), later=bool(after))
    above = references.resolve(space, parent, "issue", "plan") if parent else None
    owner = references.resolve(space, plan, "plan") if plan else None
    if above is None or above.record == "plan":
        top = above or owner
        return last_in(space, None, top.uid if top else None)
    if owner and owner.uid != above.get("plan"):
        raise BadInput(f"{above.handle} is not in the plan {owner.handle}. Give the parent or the plan alone.")
    return last_in(space, above.uid, above.get("plan"))


def last_in(space: Workspace, parent: str | None, plan: str | None) -> Fields:
    siblings = _siblings(space, parent, plan)
    position = (siblings[-1][1] if siblings else 0) + 1.0
    return {"parent": parent, "plan": plan, "position": position if parent or plan else None}


def _beside(space: Workspace, action: Transaction, neighbour: StoredRecord, *, later: bool) -> Fields:
    parent, plan = neighbour.get("parent"), neighbour.get("plan")
    siblings = _siblings(space, parent, plan)
    if not siblings:
        return last_in(space, None, None)
    gap = [uid for uid, _ in siblings].index(neighbour.uid) + later
    edges = [siblings[0][1] - 2, *(position for _, position in siblings), siblings[-1][1] + 2]
    low, high = edges[gap : gap + 2]
    if high - low < _SMALLEST_GAP:
        for number, (uid, _) in enumerate(siblings, 1):
            action.update(uid, {"position": float(number)})
        low, high = gap, gap + 1
    return {"parent": parent, "plan": plan, "position": (low + high) / 2}


def _siblings(space: Workspace, parent: str | None, plan: str | None) -> list[tuple[str, float]]:
    """Uids and positions, in order. Issues outside any tree have no order, and so no siblings."""
    place = "parent = ?" if parent else "plan = ? AND parent IS NULL"
    return space.store.run(
        f"SELECT uid, coalesce(position, 0) FROM record WHERE {place} AND deleted_at IS NULL "
        "ORDER BY position, created_at, uid",
        [parent or plan],
    )


# An issue waits for its children, its blockers, and its ancestors' blockers, but not for those ancestors.
# A closed duplicate stands for its original.
_WAITS_FOR = """
    WITH RECURSIVE reached (uid, is_awaited) AS (
        SELECT ?1, 1
        UNION SELECT other.uid, 1 FROM reached CROSS JOIN record AS one USING (uid)
            CROSS JOIN link ON link.source = reached.uid CROSS JOIN record AS other ON other.uid = link.target
            WHERE link.kind = iif(one.status = 'closed', 'duplicate_of', 'blocked_by') AND other.deleted_at IS NULL
                AND (one.status != 'closed' OR (is_awaited AND other.uid != ?2))
        UNION SELECT child.uid, 1 FROM reached CROSS JOIN record AS one USING (uid)
            CROSS JOIN record AS child ON child.parent = reached.uid
            WHERE is_awaited AND one.status != 'closed' AND child.deleted_at IS NULL
        UNION SELECT parent, 0 FROM reached CROSS JOIN record USING (uid)
            WHERE parent IS NOT NULL AND status != 'closed'
    ) SELECT 1 FROM reached WHERE uid = ?2 LIMIT 1"""


def _warn_of_deadlock(space: Workspace, issue: StoredRecord) -> None:
    """Of each blocker that can be finished only after the issue, or something under it."""
    if issue.get("status") == "closed" or not issue.live:
        return
    for blocker in records.where(space.store, "uid", *issue.members("blocked_by")):
        if blocker.live and space.store.run(_WAITS_FOR, [blocker.uid, issue.uid]):
            space.notices.add(
                f"{issue.handle} and {blocker.handle} now wait for each other, so neither can become ready: "
                "a parent waits for its children, and they for whatever blocks it. Remove one of the links."
            )

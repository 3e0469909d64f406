"""Plans and epics as trees: what is complete, and what comes next."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from peewee import SQL

from contextui.core.workspace import Workspace
from contextui.model.items import INTERNAL
from contextui.store import conditions
from contextui.store.models import Claim, Record

_WITH_DESCENDANTS = """(
    WITH RECURSIVE tree (uid) AS (
        SELECT value FROM json_each(?)
        UNION SELECT record.uid FROM tree JOIN record ON parent = tree.uid WHERE deleted_at IS NULL
        UNION SELECT record.uid FROM tree JOIN record ON plan = tree.uid WHERE deleted_at IS NULL AND +parent IS NULL
    ) SELECT uid FROM tree
)"""
_TOP_EPICS = """
    SELECT uid FROM record AS epic INDEXED BY record_epics
    WHERE project = ? AND record = 'issue' AND deleted_at IS NULL AND kind = 'epic' AND plan IS NULL
    AND (status IS 'closed') = ? AND (parent IS NULL OR NOT EXISTS (
        WITH RECURSIVE line (uid, kind, parent) AS (
            SELECT '', '', epic.parent UNION SELECT above.uid, above.kind, above.parent
            FROM line JOIN record AS above ON above.uid = line.parent WHERE above.deleted_at IS NULL
        ) SELECT 1 FROM line WHERE kind = 'epic'
    )) ORDER BY created_at DESC, uid DESC"""


@dataclass(slots=True)
class Node:
    """A plan or an issue, with just what a tree shows."""

    id: str
    record: str
    title: str
    status: str
    claimed_by: str | None
    uid: str = field(metadata=INTERNAL)
    mine: bool = field(metadata=INTERNAL)
    """Whether the caller holds its claim."""
    work_state: str = field(metadata=INTERNAL)
    complete: bool = False
    done: int = 0
    total: int = 0
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def next_leaf(self) -> "Node | None":
        """The caller's claimed leaf, else the first that is ready, or was started and is not claimed."""
        leaves = [] if self.status == "cancelled" else list(self.remaining_leaves())
        mine = (leaf for leaf in leaves if leaf.mine)
        free = (leaf for leaf in leaves if leaf.work_state != "blocked" and not leaf.claimed_by)
        return next(mine, None) or next(free, None)

    def remaining_leaves(self) -> Iterator["Node"]:
        """The leaves that are work now, or will be when their blockers close."""
        if self.complete:
            return
        if not self.children and self.work_state in ("open", "in_progress", "blocked"):
            yield self
        for child in self.children:
            yield from child.remaining_leaves()


def roots(space: Workspace, *, closed: bool = True) -> list[Node]:
    """Every plan, then every epic that is in no plan or other epic. Unfinished ones come first, closed epics last."""
    plans = space.store.column(Record.select(Record.uid).where(conditions.live(space, "plan")))
    tops = load(space, plans + space.store.column(_TOP_EPICS, [space.project, False]))[::-1]
    tops.sort(key=lambda tree: (tree.complete or tree.status == "cancelled", tree.record != "plan"))
    return tops + load(space, closed_epics(space))[::-1] if closed else tops


def closed_epics(space: Workspace) -> list[str]:
    """The uids of the last `roots`. An old project has thousands, whose trees are seldom looked at."""
    return space.store.column(_TOP_EPICS, [space.project, True])


def load(space: Workspace, uids: list[str]) -> list[Node]:
    """The trees under these plans or issues, oldest first."""
    if not uids:
        return []
    query = Record.select(
        Record.handle,
        Record.record,
        Record.title,
        conditions.issue_status(space),
        conditions.claim_field(space, Claim.actor),
        Record.uid,
        conditions.claim_field(space, Claim.instance),
        conditions.work_state(space),
        Record.parent,
        Record.plan,
        Record.created_at,
        Record.deleted_at,
    ).where(Record.uid.in_(SQL(_WITH_DESCENDANTS, [json.dumps(uids)])))
    rows = space.store.run(query.order_by(Record.position, Record.created_at, Record.uid))
    nodes: dict[str, Node] = {}
    ages = {}
    for handle, record, title, status, holder, uid, instance, work_state, _, _, created_at, _ in rows:
        mine = instance is not None and instance == space.actor.instance
        nodes[uid] = Node(handle, record, title or "", status, holder, uid, mine, work_state)
        ages[uid] = (created_at, uid)
    for node, (*_, parent, plan, _, deleted_at) in zip(nodes.values(), rows, strict=True):
        if deleted_at is None and (above := nodes.get(parent or plan)):
            above.children.append(node)
    tops = [nodes[uid] for uid in sorted(nodes.keys() & set(uids), key=ages.__getitem__)]
    for top in tops:
        _tally(top)
    return tops


def _tally(node: Node) -> None:
    for child in node.children:
        _tally(child)
    node.total = len(node.children)
    node.done = sum(child.complete for child in node.children)
    node.complete = node.status in ("closed", "completed") or 0 < node.total == node.done
    if node.record == "plan" and node.complete and node.status != "cancelled":
        node.status = "completed"

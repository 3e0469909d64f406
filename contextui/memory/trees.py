"""Plans and epics as trees: what is complete, and what comes next."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from contextui.memory import derived
from contextui.memory.derived import Sql
from contextui.memory.items import INTERNAL
from contextui.memory.workspace import Workspace
from contextui.store.models import Claim, Record
from contextui.store.records import each
from contextui.vocabulary import MAX_DEPTH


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
    complete: bool = False
    done: int = 0
    total: int = 0
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def next_leaf(self) -> "Node | None":
        """The caller's claimed leaf, else the first that nothing stands in the way of."""
        leaves = [] if self.status == "cancelled" else list(self._unfinished_leaves(blocked=False))
        mine = (leaf for leaf, _ in leaves if leaf.mine)
        free = (leaf for leaf, blocked in leaves if not blocked and not leaf.claimed_by)
        return next(mine, None) or next(free, None)

    def unfinished_leaves(self) -> list["Node"]:
        return [leaf for leaf, _ in self._unfinished_leaves(blocked=False)]

    def _unfinished_leaves(self, *, blocked: bool) -> Iterator[tuple["Node", bool]]:
        blocked = blocked or self.status == "blocked"
        if self.complete:
            return
        if not self.children and self.record == "issue":
            yield self, blocked
        for child in self.children:
            yield from child._unfinished_leaves(blocked=blocked)


def roots(space: Workspace) -> list[Node]:
    """Every plan, then every epic that is in no plan or other epic. Unfinished ones come first."""
    plans = Record.select(Record.uid).where(derived.live(space, "plan"))
    epics = Record.select(Record.uid).where(derived.live(space, "issue"), Record.kind == "epic", Record.plan.is_null())
    trees = grow(space, space.store.column(plans) + space.store.column(epics))
    nested = {node.uid for tree in trees for child in tree.children for node in child.walk()}
    tops = [tree for tree in reversed(trees) if tree.uid not in nested]
    return sorted(tops, key=lambda tree: (tree.complete or tree.status == "cancelled", tree.record != "plan"))


def grow(space: Workspace, uids: list[str]) -> list[Node]:
    """The trees under these plans or issues, oldest first."""
    if not uids:
        return []
    nodes: dict[str, Node] = {}
    tops = [node for node, _ in _load(space, Record.uid.in_(each(uids)), Record.created_at)]
    nodes.update((top.uid, top) for top in tops)
    level = list(nodes)
    for _ in range(MAX_DEPTH + 1):
        below = Record.parent.in_(each(level)) | (Record.plan.in_(each(level)) & Record.parent.is_null())
        level = []
        for node, above in _load(space, below & Record.deleted_at.is_null(), Record.position):
            if node.uid not in nodes:
                level.append(node.uid)
            nodes[above].children.append(nodes.setdefault(node.uid, node))
        if not level:
            break
    for top in tops:
        _tally(top)
    return tops


def _load(space: Workspace, condition: Sql, order: Sql) -> Iterator[tuple[Node, str]]:
    query = Record.select(
        Record.handle,
        Record.record,
        Record.title,
        derived.issue_status(space),
        derived.claim_field(space, Claim.actor),
        Record.uid,
        derived.claim_field(space, Claim.instance),
        Record.parent,
        Record.plan,
    )
    rows = space.store.run(query.where(condition).order_by(order, Record.created_at, Record.uid))
    for handle, record, title, status, holder, uid, instance, parent, plan in rows:
        mine = instance is not None and instance == space.actor.instance
        yield Node(handle, record, title or "", status, holder, uid, mine), parent or plan


def _tally(node: Node) -> None:
    for child in node.children:
        _tally(child)
    node.total = len(node.children)
    node.done = sum(child.complete for child in node.children)
    node.complete = node.status in ("closed", "completed") or 0 < node.total == node.done
    if node.record == "plan" and node.complete and node.status != "cancelled":
        node.status = "completed"

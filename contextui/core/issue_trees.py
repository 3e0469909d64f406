"""Plans and epics as trees of issues, with their progress and their next step."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from contextui.core.workspace import Workspace
from contextui.model.items import INTERNAL
from contextui.store import issue_queries


@dataclass(slots=True)
class Node:
    """A plan or an issue in a tree. `done` and `total` count its direct children."""

    id: str
    record: str
    title: str
    status: str
    claimed_by: str | None
    uid: str = field(metadata=INTERNAL)
    mine: bool = field(metadata=INTERNAL)
    """Whether the caller holds its claim."""
    work_state: str = field(metadata=INTERNAL)
    assignee: str | None = field(default=None, metadata=INTERNAL)
    """None once it is closed."""
    is_assigned_to_caller: bool = field(default=False, metadata=INTERNAL)
    complete: bool = False
    done: int = 0
    total: int = 0
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        """Yield this node and its descendants, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def count_tasks(self) -> tuple[int, int]:
        """Return how many of the leaves below are done, and how many there are. A complete parent's are all done."""
        done = total = 0
        for child in self.children:
            its_done, its_total = child.count_tasks() if child.children else (0, 1)
            done += its_total if child.complete else its_done
            total += its_total
        return done, total

    def next_leaf(self) -> "Node | None":
        """Return the leaf that the caller has claimed, or else the first that is neither blocked nor claimed.

        The leaves assigned to the caller come first, and those assigned to others last.
        """
        leaves = [] if self.status == "cancelled" else list(self.remaining_leaves())
        mine = (leaf for leaf in leaves if leaf.mine)
        free = (leaf for leaf in leaves if leaf.work_state != "blocked" and not leaf.claimed_by)
        return next(mine, None) or min(
            free, key=lambda leaf: (not leaf.is_assigned_to_caller, bool(leaf.assignee)), default=None
        )

    def remaining_leaves(self) -> Iterator["Node"]:
        """Yield the leaves that can be worked on now, or when their blockers close."""
        if self.complete:
            return
        if not self.children and self.work_state in ("open", "in_progress", "blocked"):
            yield self
        for child in self.children:
            yield from child.remaining_leaves()


def roots(space: Workspace, *, closed: bool = True) -> list[Node]:
    """Return the trees of the plans, then of the top-level epics. Unfinished trees come first."""
    tops = load(space, issue_queries.plans(space) + issue_queries.top_epics(space, closed=False))[::-1]
    tops.sort(key=lambda tree: (tree.complete or tree.status == "cancelled", tree.record != "plan"))
    return tops + load(space, closed_epics(space))[::-1] if closed else tops


def closed_epics(space: Workspace) -> list[str]:
    """Return the uids of the closed top-level epics. An old project has thousands, so load their trees on demand."""
    return issue_queries.top_epics(space, closed=True)


def load(space: Workspace, uids: list[str]) -> list[Node]:
    """Return the trees under these plans or issues, oldest first."""
    if not uids:
        return []
    rows = {row.uid: row for row in issue_queries.trees(space, uids)}
    nodes: dict[str, Node] = {}
    for uid, row in rows.items():
        mine = row.claim_instance is not None and row.claim_instance == space.actor.instance
        nodes[uid] = Node(
            row.handle, row.record, row.title or "", row.status, row.claimed_by, uid, mine, row.work_state
        )
        if row.assignee:
            nodes[uid].assignee = row.assignee
            nodes[uid].is_assigned_to_caller = row.assignee.lower() == space.actor.name.lower()
    for uid, row in rows.items():
        if row.deleted_at is None and (above := nodes.get(row.parent or row.plan or "")):
            above.children.append(nodes[uid])
    tops = [nodes[uid] for uid in sorted(nodes.keys() & set(uids), key=lambda uid: (rows[uid].created_at, uid))]
    for top in tops:
        _count_progress(top)
    return tops


def _count_progress(node: Node) -> None:
    for child in node.children:
        _count_progress(child)
    node.total = len(node.children)
    node.done = sum(child.complete for child in node.children)
    node.complete = node.status in ("closed", "completed") or 0 < node.total == node.done
    if node.record == "plan" and node.complete and node.status != "cancelled":
        node.status = "completed"

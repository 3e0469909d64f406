"""Plans and epics, as trees."""

from collections.abc import Iterator
from typing import NamedTuple

from contextui.memory import placement, plans, trees
from contextui.memory.items import Issue
from contextui.memory.trees import Node
from contextui.memory.workspace import Workspace
from contextui.tui import later
from contextui.tui.panes.work import WorkPane
from contextui.tui.signs import progress, status_sign
from contextui.tui.text import REST, Cell, Row


class _Place(NamedTuple):
    node: Node
    depth: int
    parent: str | None
    is_open: bool


class PlansPane(WorkPane):
    NAME = "plans"
    EMPTY = "No plans.\n{new} makes one from a Markdown list."
    HINTS = [
        ("done", "done"),
        ("new", "new step"),
        ("new_child", "substep"),
        ("move_down", "down"),
        ("move_up", "up"),
        ("move_right", "in"),
        ("move_left", "out"),
        ("new_plan", "new plan"),
        ("claim", "claim"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._roots: list[Node] = []
        self._next: set[str] = set()
        self._matching: set[str] | None = None
        self._places: dict[str, _Place] = {}
        self._unfolded: dict[str, bool] = {}

    def reload(self) -> None:
        self._roots = []
        super().reload()

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        if not self._roots:
            self._roots = trees.roots(space)
            self._next = {leaf.uid for root in self._roots if (leaf := root.next_leaf())}
        self._matching = plans.matching_nodes(space, filter) if filter else None
        return self._flatten()

    def count(self, space: Workspace, filter: str) -> int:
        nodes = (node.uid for root in self._roots for node in root.walk())
        return sum(not filter or uid in (self._matching or ()) for uid in nodes)

    def around(self, uid: str) -> list[str]:
        return []  # Rows are drawn from nodes; only the preview needs the whole record.

    def holds(self, uid: str) -> bool:
        if self.is_stale:
            self.reload()
        return any(node.uid == uid for root in self._roots for node in root.walk())

    def select(self, uid: str) -> bool:
        for root in self._roots:
            self._unfolded |= {node.uid: True for node in _ancestors(root, uid) or ()}
        self.cursor.replace(self._flatten())
        return super().select(uid)

    def row(self, key: str) -> Row:
        node, depth, _, is_open = self._places[key]
        is_over = node.complete or node.status == "cancelled"
        is_context = self._matching is not None and key not in self._matching
        fold = Cell(("▾ " if is_open else "▸ ") if node.children else "  ", "muted")
        sign = status_sign("closed" if node.complete and node.status != "cancelled" else node.status)
        role = "muted" if is_over or is_context else "plain" if depth else "bold"
        cells = [Cell("  " * min(depth, 8)), fold]
        if not node.children:
            cells[1] = sign
        elif sign != status_sign("open"):
            cells.append(sign)
        cells.append(Cell(node.title, role, REST))
        if node.claimed_by:
            cells.append(Cell(f" {node.claimed_by[:14]}", "primary", needs=40))
        elif key in self._next and depth:
            cells.append(Cell(" ← next", "accent"))
        return [*cells, *(progress(node.done, node.total, needs=40) if node.children else [])]

    def do_left(self) -> None:
        place = self._places[self.current().uid]
        if place.is_open and self._matching is None:
            self._fold(place.node.uid, is_open=False)
        elif place.parent:
            self.go(self.cursor.keys.index(place.parent))

    def do_right(self) -> None:
        place = self._places[self.current().uid]
        if place.is_open:
            self.do_down()
        else:
            self._fold(place.node.uid, is_open=True)

    def do_new(self) -> None:
        if self.cursor.key is None:
            self.do_new_plan()
        elif self._places[self.cursor.key].depth:
            sibling = self.issue()
            self.app.push_screen(
                later.forms.new_issue(f"New step after {sibling.title}", self.reveal, after=sibling.uid)
            )
        else:
            self.do_new_child()

    def do_move_up(self) -> None:
        self._nudge(self.issue(), "up")

    def do_move_down(self) -> None:
        self._nudge(self.issue(), "down")

    def do_move_left(self) -> None:
        self._nudge(self.issue(), "out")

    def do_move_right(self) -> None:
        self._nudge(self.issue(), "in")

    def _nudge(self, issue: Issue, direction: str) -> None:
        self.app.write(lambda space: placement.nudge(space, issue.uid, direction), self.reveal_if_listed)

    def _fold(self, uid: str, *, is_open: bool) -> None:
        self._unfolded[uid] = is_open
        self.show(self._flatten())

    def _flatten(self) -> list[str]:
        self._places = {place.node.uid: place for root in self._roots for place in self._visible(root, 0, None)}
        return list(self._places)

    def _visible(self, node: Node, depth: int, parent: str | None) -> Iterator[_Place]:
        """Without a filter, what is unfolded. With one, the matches and their ancestors."""
        # A fold is decided when the node is first seen, so that finishing its last step does not close it.
        is_open = self._unfolded.setdefault(node.uid, not node.complete and node.status != "cancelled")
        children = node.children if is_open or self._matching is not None else []
        below = [place for child in children for place in self._visible(child, depth + 1, node.uid)]
        if self._matching is None or below or node.uid in self._matching:
            yield _Place(node, depth, parent, bool(below))
            yield from below


def _ancestors(node: Node, uid: str) -> list[Node] | None:
    """From `node` down to the parent of `uid`; None if that is not under it."""
    if node.uid == uid:
        return []
    for child in node.children:
        if (path := _ancestors(child, uid)) is not None:
            return [node, *path]
    return None

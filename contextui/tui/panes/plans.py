"""The plans pane."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from contextui.actions import issues, live, plans
from contextui.actions.plans import Node
from contextui.actions.workspace import Workspace
from contextui.model.items import Issue
from contextui.tui.panes.work import WorkPane
from contextui.tui.text import REST, Cell, Row, progress_bar, status_icon

_ISSUE_ACTIONS = ["claim", "clone", "link", "priority", "reparent", "move_up", "move_down", "move_left", "move_right"]
_MAX_INDENT = 8


class _Place(NamedTuple):
    """Where a node is in the list, and whether its children are shown."""

    node: Node
    depth: int
    parent: str | None
    is_open: bool


class PlansPane(WorkPane):
    """Plans and epics, as trees that fold."""

    NAME = "plans"
    EMPTY = "No plans.\n{new} makes one from a Markdown list."
    HINTS = [
        ("new", "new"),
        ("new_child", "substep"),
        ("done", "done"),
        ("claim", "claim"),
        ("move_down", "move down"),
        ("move_right", "indent"),
        ("new_plan", "new plan"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._roots: dict[str, Node | None] = {}
        """Each tree by its root's uid, in display order. A closed epic's tree is None until it is loaded."""
        self._next: set[str] = set()
        self._matching: set[str] | None = None
        self._root_of: dict[str, str] = {}
        """The uid of each node's root. It is filled when the pane is first filtered."""
        self._places: dict[str, _Place] = {}
        self._unfolded: dict[str, bool] = {}

    def reload(self) -> None:
        self._roots, self._root_of = {}, {}
        super().reload()

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        if not self._roots:
            unclosed = plans.roots(space, closed=False)
            self._roots = {root.uid: root for root in unclosed} | dict.fromkeys(plans.closed_epics(space))
            self._next = {leaf.uid for root in unclosed if (leaf := root.next_leaf())}
        self._load_trees(uid for uid in self._roots if self._unfolded.get(uid))
        self._matching = None
        if filter:
            self.prepare_filter()
            self._matching = live.filter_nodes(self.app.filter_cache, filter, self._root_of)
        return self._flatten()

    def prepare_filter(self) -> None:
        self._root_of = self._root_of or {
            n.uid: root.uid for root in self._load_trees(self._roots) for n in root.walk()
        }
        self.app.filter_cache.prepare("plan", "issue")

    def count(self, space: Workspace, filter: str) -> int:
        if not self.filter:
            return len(self._roots)
        return len(self._matching or ()) if filter else len(self._root_of)

    def nearby_uids(self, uid: str) -> list[str]:
        return []  # Rows are drawn from nodes; only the preview needs the whole record.

    def unavailable(self) -> list[str]:
        place = self._places.get(self.cursor.key or "")
        return _ISSUE_ACTIONS if place and place.node.record == "plan" else super().unavailable()

    def contains(self, uid: str) -> bool:
        """Return whether a record is in any of the trees."""
        if self.is_stale:
            self.reload()
        return self._path_to(uid) is not None

    def select(self, uid: str) -> bool:
        self._unfolded |= {node.uid: True for node in self._path_to(uid) or ()}
        self.cursor.replace(self._flatten())
        return super().select(uid)

    def row(self, key: str) -> Row:
        node, depth, _, is_open = self._place(key)
        is_context = self._matching is not None and key not in self._matching
        role = "muted" if _is_finished(node) or is_context else "plain" if depth else "bold"
        cells = [Cell("  " * min(depth, _MAX_INDENT)), *_node_icons(node, is_open), Cell(node.title, role, REST)]
        if node.claimed_by:
            cells.append(Cell(f" {node.claimed_by[:14]}", "primary", needs=40))
        elif key in self._next and depth:
            cells.append(Cell(" ← next", "accent"))
        return [*cells, *(progress_bar(node.done, node.total, needs=40) if node.children else [])]

    def do_left(self) -> None:
        place = self._place(self.current().uid)
        if place.is_open and self._matching is None:
            self._fold(place.node.uid, is_open=False)
        elif place.parent:
            self.go(self.cursor.keys.index(place.parent))

    def do_right(self) -> None:
        place = self._place(self.current().uid)
        if place.is_open:
            self.do_down()
        else:
            self._fold(place.node.uid, is_open=True)

    def do_new(self) -> None:
        from contextui.tui.dialogs import record_forms

        if self.cursor.key is None:
            self.app.push_screen(record_forms.new_plan(self.app.reveal))
        elif self._place(self.cursor.key).depth:
            sibling = self.issue()
            self.app.push_screen(
                record_forms.new_issue(f"New step after {sibling.title}", self.reveal, after=sibling.uid)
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
        self.app.write(lambda space: issues.nudge(space, issue.uid, direction), self.reveal_if_listed)

    def _fold(self, uid: str, *, is_open: bool) -> None:
        self._unfolded[uid] = is_open
        self.show(self._flatten())

    def _flatten(self) -> list[str]:
        """Return the uids of the visible nodes, in order."""
        keys, self._places = [], {}
        wanted = self._roots if self._matching is None else set(map(self._root_of.get, self._matching))
        for uid, root in self._roots.items():
            if uid not in wanted:
                continue
            places = {place.node.uid: place for place in self._visible(root, 0, None)} if root else {}
            keys += list(places) if root else [uid]
            self._places |= places
        return keys

    def _place(self, key: str) -> _Place:
        if key not in self._places:
            for root in self._load_trees(uid for uid in [key, *super().nearby_uids(key)] if uid not in self._places):
                self._places[root.uid] = next(self._visible(root, 0, None))
        return self._places[key]

    def _load_trees(self, uids: Iterable[str]) -> list[Node]:
        """Return the trees of these roots, loading those that are not loaded yet."""
        uids = list(uids)
        self._roots |= {
            root.uid: root for root in plans.load_trees(self.app.space, [u for u in uids if not self._roots[u]])
        }
        return list(filter(None, map(self._roots.get, uids)))

    def _path_to(self, uid: str) -> list[Node] | None:
        """Return a node's ancestors, or None if no tree has it. The loaded trees are searched first."""
        for uids in ([key for key, root in self._roots.items() if root], self._roots):
            for root in self._load_trees(uids):
                if (path := _ancestors(root, uid)) is not None:
                    return path
        return None

    def _visible(self, node: Node, depth: int, parent: str | None) -> Iterator[_Place]:
        """Yield the nodes that are unfolded or, with a filter, the matches and their ancestors."""
        # A node's default fold is set when it is first shown, so that finishing its last step does not collapse it.
        is_open = self._unfolded.setdefault(node.uid, not _is_finished(node))
        children = node.children if is_open or self._matching is not None else []
        below = [place for child in children for place in self._visible(child, depth + 1, node.uid)]
        if self._matching is None or below or node.uid in self._matching:
            yield _Place(node, depth, parent, bool(below))
            yield from below


def _is_finished(node: Node) -> bool:
    return node.complete or node.status == "cancelled"


def _node_icons(node: Node, is_open: bool) -> list[Cell]:
    """Return a leaf's status icon, or a parent's fold arrow followed by its status icon unless it is simply open."""
    icon = status_icon("closed" if node.complete and node.status != "cancelled" else node.status)
    if not node.children:
        return [icon]
    arrow = Cell("▾ " if is_open else "▸ ", "muted")
    return [arrow] if icon == status_icon("open") else [arrow, icon]


def _ancestors(node: Node, uid: str) -> list[Node] | None:
    """Return the nodes from `node` down to the parent of `uid`, or None if `uid` is not in that tree."""
    if node.uid == uid:
        return []
    for child in node.children:
        if (path := _ancestors(child, uid)) is not None:
            return [node, *path]
    return None

"""The plans pane."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from contextui.actions import issues, live, plans
from contextui.actions.plans import Node
from contextui.actions.workspace import Workspace
from contextui.model.items import Issue
from contextui.tui.base_app import Unavailable
from contextui.tui.panes.work import WorkPane
from contextui.tui.text import REST, Cell, Row, progress_bar, status_icon

_ISSUE_ACTIONS = ["claim", "clone", "link", "priority", "reparent", "move_up", "move_down", "move_left", "move_right"]
_MAX_INDENT = 8
_ALL = "all"


class _Place(NamedTuple):
    """Where a node is in the list, and whether its children are shown."""

    node: Node
    depth: int
    parent: str | None
    is_open: bool


class PlansPane(WorkPane):
    """Plans and epics, as trees that fold. Finished ones are listed only when asked for, or when a filter matches."""

    NAME = "plans"
    EMPTY = "No plans.\n{new} makes one from a Markdown list."
    HINTS = [
        ("new", "new"),
        ("new_child", "substep"),
        ("done", "done"),
        ("claim", "claim"),
        ("move_down", "move down"),
        ("move_right", "indent"),
        ("fold_all", "fold all"),
    ]
    REMEMBERED = ("_shows_all", "_folds")

    def __init__(self) -> None:
        super().__init__()
        self._roots: dict[str, Node | None] = {}
        """Each tree by its root's uid, in display order. A closed epic's tree is None until it is loaded."""
        self._next: set[str] = set()
        self._matching: set[str] | None = None
        self._root_of: dict[str, str] = {}
        """The uid of each node's root. It is filled when the pane is first filtered."""
        self._places: dict[str, _Place] = {}
        self._shows_all = False
        self._kept: set[str] = set()
        """The roots that are listed even if finished, so that a tree does not vanish when its last step is done."""
        self._folds: dict[str, bool] = {}
        """Whether each node that the user has folded or unfolded is open. `_ALL` stands for every other node."""
        self._first_folds: dict[str, bool] = {}
        """Whether each node was open when it was first shown, so that finishing its last step does not fold it."""

    def reload(self) -> None:
        self._roots, self._root_of = {}, {}
        super().reload()

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        if not self._roots:
            unclosed, closed_epics = live.plan_trees(self.app.filter_cache)
            self._roots = {root.uid: root for root in unclosed} | dict.fromkeys(closed_epics)
            self._next = {leaf.uid for root in unclosed if (leaf := root.next_leaf())}
            self._kept |= {root.uid for root in unclosed if not _is_finished(root)}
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
            return len(self._listed_roots())
        return len(self._matching or ()) if filter else len(self._root_of)

    def subtitle(self) -> str:
        hidden = 0 if self.filter else len(self._roots) - len(self._listed_roots())
        return "all" if self._shows_all else f"+{hidden:,} finished" if hidden else ""

    def empty_lines(self) -> str:
        if self._roots and not self.filter:
            return self.app.keymap.fill("Every plan is finished.\n{show_all} shows them; {new} makes one.")
        return super().empty_lines()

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
        if (path := self._path_to(uid)) is not None:
            self._kept.add(path[0].uid if path else uid)
            self._folds |= {node.uid: True for node in path if not self._is_open(node)}
            self._list()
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
        return [*cells, *(progress_bar(*node.count_tasks(), needs=40) if node.children else [])]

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

    def do_fold_all(self) -> None:
        path = self._path_to(self.current().uid)
        self.cursor.select(path[0].uid if path else "")
        self._fold(_ALL, is_open=False)

    def do_unfold_all(self) -> None:
        self._fold(_ALL, is_open=True)

    def do_show_all(self) -> None:
        self._shows_all = not self._shows_all
        self._kept.clear()
        self.reload()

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
        if self._matching is not None:
            raise Unavailable("A filter shows every match, so nothing folds. {back} clears it.")
        self._folds = {uid: is_open} if uid == _ALL else self._folds | {uid: is_open}
        if (keys := self._flatten()) == self.cursor.keys and uid == _ALL:
            raise Unavailable(f"There is nothing to {'unfold' if is_open else 'fold'}.")
        self.show(keys)

    def _is_open(self, node: Node) -> bool:
        at_first = self._first_folds.setdefault(node.uid, not _is_finished(node))
        return self._folds.get(node.uid, self._folds.get(_ALL, at_first))

    def _listed_roots(self) -> list[str]:
        if self._matching is not None:
            return list(filter(set(map(self._root_of.get, self._matching)).__contains__, self._roots))
        return list(self._roots if self._shows_all else filter(self._kept.__contains__, self._roots))

    def _flatten(self) -> list[str]:
        """Return the uids of the visible nodes, in order."""
        keys, self._places = [], {}
        listed = self._listed_roots()
        self._load_trees(uid for uid in listed if self._folds.get(uid, self._folds.get(_ALL)))
        for uid in listed:
            root = self._roots[uid]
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
        children = node.children if self._matching is not None or self._is_open(node) else []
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

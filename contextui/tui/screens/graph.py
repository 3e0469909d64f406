"""The graph screen, which shows a note's causes and effects."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual.strip import Strip

from contextui.actions import why
from contextui.actions.why import Step
from contextui.clock import age
from contextui.errors import NotFound
from contextui.model.items import Item, Note
from contextui.text import counted
from contextui.tui import previews
from contextui.tui.base_app import Unavailable
from contextui.tui.icons import KIND_ROLES, is_inactive
from contextui.tui.screens.master_detail import MasterDetail
from contextui.tui.text import REST, Cell, Row, paragraph, render_row
from contextui.tui.widgets.rows import RowList

_CENTRE = "centre"
_MAX_DEPTH, _LABEL = 6, 12
_ALONE = "No note is linked to this one. `contextui save --caused-by REF` states a note's cause."


class Node(NamedTuple):
    """A row of the graph. `branch` is the line drawing before the title, and `step` is None for the central note."""

    note: Note
    branch: str
    relation: str
    step: Step | None = None


class GraphView(RowList):
    """The graph's rows. If there is room, they are centred and spaced out, with connecting lines between them."""

    def __init__(self, draw: Callable[[str], Row], branch: Callable[[str], str]) -> None:
        super().__init__(draw, empty="This note is gone. {back} goes back.")
        self._branch = branch

    def go(self, index: int) -> None:
        super().go(index)
        self.refresh()

    def point_at(self, x: int, y: int) -> None:
        margin = self._margin()
        super().point_at(x, y if margin is None else (y - margin) // 2)

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        if (margin := self._margin()) is None:
            return super().draw_row(y, width, height)
        keys, (index, is_between) = self.cursor.keys, divmod(y - margin, 2)
        if not 0 <= index < len(keys) - is_between:
            return Strip.blank(width)
        if not is_between:
            return self.draw_line(self.cursor, index, width)
        pairs = zip_longest(self._branch(keys[index]), self._branch(keys[index + 1]), fillvalue=" ")
        rails = "".join("│" if upper in "╭├│" or lower in "╰├│" else " " for upper, lower in pairs)
        return render_row([Cell("", width=1 + _LABEL), Cell(rails, "muted")], width, self.app.role_styles)

    def _margin(self) -> int | None:
        """Return the number of blank lines above the spaced-out rows, or None if they do not fit."""
        spare = self.cursor.height - (2 * len(self.cursor.keys) - 1)
        return spare // 2 if self.cursor.keys and spare >= 0 else None


class GraphScreen(MasterDetail):
    """A note with its causes above it and its effects below. The user can walk from note to note."""

    HINTS = [("right", "walk to it"), ("left", "walk back"), ("open", "go to it"), ("all_projects", "all projects")]

    def __init__(self, note: Item) -> None:
        super().__init__(GraphView(self._row, lambda key: self._shown[key].branch), "Causes above, effects below")
        self._trail = [note.uid]
        self._all_projects = False
        self._shown: dict[str, Node] = {}

    def reload(self) -> None:
        try:
            found = why.graph(self.app.space, self._trail[-1], all_projects=self._all_projects)
        except NotFound:
            self._shown = {}
            self.rows.show([])
            return
        is_new = self.rows.cursor.key is None
        # The causes are laid out like the tree of effects, and then turned upside down.
        line = [step for step in found.causes if step.depth > 1][::-1]
        direct = [step for step in found.causes if step.depth == 1]
        above = [*(("replaces", s) for s in found.replaced), *(("cause", s) for s in [*direct[::-1], *line])]
        below = [*(("replaced by", s) for s in found.successors), *(("led to", s) for s in found.dependents)]
        nodes = [*reversed(_tree(above, "╭")), Node(found.note, "● ", "this note"), *_tree(below, "╰")]
        self._shown = {f"{node.relation} {node.note.uid}" if node.step else _CENTRE: node for node in nodes}
        self.rows.show([*self._shown])
        if is_new:
            self.rows.cursor.select(_CENTRE)
        counts = f"{counted(len(found.causes), 'cause')}, {counted(len(found.dependents), 'effect')}"
        self.top_line.show(
            [
                Cell(" Graph  ", "bold primary"),
                Cell(found.note.title, "plain", REST),
                Cell("  all projects" if self._all_projects else "", "accent"),
                Cell(f"  {counts}{'; walk on for more' if found.is_truncated else ''} ", "muted"),
            ]
        )

    def on_row_list_moved(self) -> None:
        if node := self._shown.get(self.rows.cursor.key or ""):
            self.detail.show(node.note.uid, lambda: previews.heading(node.note), lambda: self._preview(node))

    def clicked(self, *, twice: bool) -> None:
        if twice:
            self.do_right()

    def do_open(self) -> None:
        self.leave_for(self._current())

    def do_right(self) -> None:
        if (uid := self._current().uid) == self._trail[-1]:
            raise Unavailable("You are at this note. {up} and {down} choose another to walk to.")
        self._trail.append(uid)
        self._recentre(uid)

    def do_left(self) -> None:
        if len(self._trail) == 1:
            raise Unavailable("This is where you started. {back} closes the graph.")
        self._recentre(self._trail.pop())

    do_jump_back = do_left

    def do_all_projects(self) -> None:
        self._all_projects = not self._all_projects
        self.reload()

    def _recentre(self, cursor_on: str) -> None:
        self.reload()
        self.rows.cursor.select(next((key for key, node in self._shown.items() if node.note.uid == cursor_on), _CENTRE))
        self.rows.changed()

    def _current(self) -> Note:
        if (node := self._shown.get(self.rows.cursor.key or "")) is None:
            raise Unavailable("This note is gone. {back} goes back.")
        return node.note

    def _row(self, key: str) -> Row:
        note, branch, relation, step = self._shown[key]
        is_inferred = step is not None and step.is_guess
        return [
            Cell("inferred" if is_inferred else relation, "warning" if is_inferred else "muted", _LABEL),
            Cell(branch, "muted" if step else "bold primary"),
            Cell(f"{step.project}: " if step and step.project else "", "accent"),
            Cell(note.title, "bold" if step is None else "muted" if is_inactive(note) else "plain", REST),
            Cell(f" {note.kind:<8}", KIND_ROLES.get(note.kind, "muted"), needs=62),
            Cell(f"{age(note.created_at, self.app.space.now()):>4}", "muted"),
        ]

    def _preview(self, node: Node) -> Iterator[RenderableType]:
        styles = self.app.role_styles
        if node.step and node.step.inferred:
            reasons = f"Linked to {node.step.via}: {'; '.join(node.step.reasons)}."
            yield from (paragraph(styles, ("Inferred  ", "bold warning"), (reasons, "muted")), Text())
        elif len(self._shown) == 1:
            yield from (paragraph(styles, (_ALONE, "muted")), Text())
        yield from previews.record(self.app.space, styles, node.note, whole=False)


def _tree(steps: Sequence[tuple[str, Step]], corner: str) -> list[Node]:
    """Return rows for steps in depth-first order, with the lines that join them. An inferred link is dotted."""
    nodes = []
    continuing: set[int] = set()
    for relation, step in reversed(steps):
        rails = "".join("│  " if depth in continuing else "   " for depth in range(1, min(step.depth, _MAX_DEPTH)))
        stroke = "·" if step.is_guess else "─" if relation in ("cause", "led to") else "═"
        nodes.append(Node(step.note, f"{rails}{'├' if step.depth in continuing else corner}{stroke} ", relation, step))
        continuing = {depth for depth in continuing if depth < step.depth} | {step.depth}
    return nodes[::-1]

"""Conflicts, each with its two versions side by side."""

from collections.abc import Iterator

from rich.console import RenderableType

from contextui.clock import local_time
from contextui.core import conflicts
from contextui.core.conflicts import Disagreement
from contextui.model.items import Item
from contextui.tui.screens.form import Form
from contextui.tui.screens.two_sided import Paired
from contextui.tui.shell import Unavailable
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.fields import Field
from contextui.tui.widgets.rows import RowList


class ConflictsScreen(Paired):
    HINTS = [
        ("keep_current", "current"), ("keep_other", "other"), ("keep_both", "both"), ("edit", "combine"),
        ("undo", "undo"), ("next_pane", "scroll"),
    ]  # fmt: skip

    def __init__(self) -> None:
        super().__init__(RowList(self._row, empty="There are no conflicts.\n{back} goes back."), "Keep which version?")
        self.current, self.other = self.pagers
        self._found: dict[str, Disagreement] = {}

    def reload(self) -> None:
        self._found = {f"{one.id} {index}": one for index, one in enumerate(conflicts.listing(self.app.space))}
        self.rows.show([*self._found])
        self.top_line.show([Cell(" Conflicts", "bold primary"), Cell(f"  {len(self._found) or ''}", "warning")])

    def on_row_list_moved(self) -> None:
        one = self._found.get(self.rows.cursor.key or "")
        if one is None:
            return
        self.current.show(
            one.id, lambda: f"Current, by {one.current.actor}", lambda: self._side(one.current, *one.texts)
        )
        self.other.show(one.id, lambda: f"Other, by {one.other.actor}", lambda: self._side(one.other, *one.texts[::-1]))

    def do_keep_current(self) -> None:
        self._keep("current")

    def do_keep_other(self) -> None:
        self._keep("other")

    def do_keep_both(self) -> None:
        self._keep("both")

    def do_edit(self) -> None:
        one = self._current()
        field = Field("body", "\n\n".join(one.texts), is_long=True)
        form = Form("Combine", [field], lambda space, given: conflicts.resolve(space, one.id, text=given["body"]))
        self.app.push_screen(form)

    def _keep(self, side: str) -> None:
        one = self._current()
        self.app.write(lambda space: conflicts.resolve(space, one.id, side))

    def _current(self) -> Disagreement:
        if self.rows.cursor.key is None:
            raise Unavailable("There are no conflicts.")
        return self._found[self.rows.cursor.key]

    def _row(self, key: str) -> Row:
        one = self._found[key]
        name = getattr(one.current, "key", None)
        what = Cell(f" {one.current.record} {one.label}", "muted")
        return [Cell(f"{name}  " if name else "", "bold"), Cell(one.current.title, "plain", REST), what]

    def _side(self, item: Item, text: str, other: str) -> Iterator[RenderableType]:
        """The lines that the other lacks are marked."""
        look, shared = self.app.look, set(other.splitlines())
        facts = filter(None, (item.branch, local_time(item.updated_at)))
        yield paragraph(look, (item.actor, "secondary"), *((f" · {fact}", "muted") for fact in facts), ("\n", "plain"))
        for line in text.splitlines():
            is_own = bool(line.strip()) and line not in shared
            yield paragraph(look, ("+ " if is_own else "  ", "warning"), (line, "plain" if is_own else "muted"))

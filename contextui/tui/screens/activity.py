"""The screens that show who changed what: in the whole project, or in one record."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from contextui.actions import history
from contextui.actions.history import Operation, RecordChange
from contextui.clock import age, local_time
from contextui.model.items import Item
from contextui.tui import previews
from contextui.tui.base_app import Unavailable
from contextui.tui.screens.master_detail import MasterDetail
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import RowList

_PAGE = 100


class _OperationsScreen(MasterDetail):
    """A list of journal operations, beside the changes that the selected one made."""

    def __init__(self, heading: str) -> None:
        super().__init__(RowList(self._row, empty="Nothing has happened here yet.\n{back} goes back."), heading)
        self.operations: dict[str, Operation] = {}
        self.new: set[str] = set()

    def changes(self, operation: Operation) -> tuple[Sequence[RecordChange], int]:
        """Return the changes to show for an operation, and their total number."""
        raise NotImplementedError

    def _show(self, operations: Sequence[Operation]) -> None:
        self.operations = {operation.uid: operation for operation in operations}
        self.new |= {operation.uid for operation in operations if operation.new}
        self.rows.show([*self.operations])

    def current(self) -> Operation:
        if self.rows.cursor.key is None:
            raise Unavailable("Nothing has happened here yet.")
        return self.operations[self.rows.cursor.key]

    def on_row_list_moved(self) -> None:
        if self.rows.cursor.key:
            operation = self.current()
            self.detail.show(operation.uid, lambda: operation.id, lambda: self._details(operation))

    def do_undo(self) -> None:
        """Undo the selected operation, whoever made it."""
        operation = self.current()
        self.app.write(lambda space: history.undo(space, operation.uid))

    def _row(self, uid: str) -> Row:
        operation = self.operations[uid]
        return [
            Cell("● " if uid in self.new else "  ", "accent"),
            Cell(operation.actor, "secondary", 12),
            Cell(f" {operation.summary}", "muted" if operation.undone else "plain", REST),
            Cell(" undone" if operation.undone else "", "warning"),
            Cell(f"{age(operation.at, self.app.space.now()):>5}", "muted"),
        ]

    def _details(self, operation: Operation) -> Iterator[RenderableType]:
        styles = self.app.role_styles
        facts = filter(None, (local_time(operation.at), operation.branch, operation.undone and "undone"))
        yield paragraph(styles, (operation.actor, "secondary"), *((f" · {fact}", "muted") for fact in facts))
        yield Text()
        yield from previews.changes(styles, *self.changes(operation))


class ActivityScreen(_OperationsScreen):
    """The project's operations, newest first. Opening it marks them as seen."""

    HINTS = [("undo", "take this back"), ("redo", "redo"), ("next_pane", "scroll")]

    def __init__(self) -> None:
        super().__init__("Newest first")
        self._limit = _PAGE

    def reload(self) -> None:
        operations = history.log(self.app.space, limit=self._limit).items
        self._show(operations)
        news = Cell(f"   ● {len(self.new)} new since you last looked" if self.new else "", "accent")
        self.top_line.show([Cell(" Activity", "bold primary"), news])
        if any(operation.new for operation in operations):
            history.mark_seen(self.app.space, operations[0])

    def changes(self, operation: Operation) -> tuple[Sequence[RecordChange], int]:
        return history.changes(self.app.space, operation, _PAGE), operation.record_count

    def on_row_list_moved(self) -> None:
        if self.rows.cursor.index + 1 == self._limit:
            self._limit *= 2
            with self.app.showing_errors():
                self.reload()

    def do_back(self) -> None:
        super().do_back()
        self.app.reload()  # Update the top bar's count of unseen operations.


class HistoryScreen(_OperationsScreen):
    """The versions of one record, any of which can be restored."""

    HINTS = [("restore", "revert to this"), ("undo", "take this back")]

    def __init__(self, item: Item) -> None:
        super().__init__("Versions")
        self._item = item
        self._changes: dict[str, RecordChange] = {}
        self.top_line.show([Cell(f" History of {item.id}  ", "bold primary"), Cell(item.title, "plain", REST)])

    def reload(self) -> None:
        revisions = history.history(self.app.space, self._item.uid)
        self._changes = {revision.operation.uid: revision.change for revision in revisions}
        self._show([revision.operation for revision in revisions])

    def changes(self, operation: Operation) -> tuple[Sequence[RecordChange], int]:
        return [self._changes[operation.uid]], 1

    def do_restore(self) -> None:
        operation = self.current()
        self.app.write(lambda space: history.revert(space, self._item.uid, operation.uid), lambda _: self.rows.do_top())

"""The issues, in a column for each status."""

from textual.strip import Strip

from contextui.memory import issues
from contextui.memory.items import Issue, Item
from contextui.memory.workspace import Workspace
from contextui.tui import later
from contextui.tui.panes.work import WorkPane
from contextui.tui.shell import Unavailable
from contextui.tui.signs import priority_sign, status_sign
from contextui.tui.text import REST, Cell, Row, strip
from contextui.tui.widgets.cursor import Cursor
from contextui.vocabulary import ISSUE_STATUSES

_COLUMN_WIDTH = 26
_ONLY_WHEN_OCCUPIED = ("backlog", "deferred")


class BoardPane(WorkPane):
    NAME = "board"
    EMPTY = "No issues.\n{new} makes one; contextui import brings in a tracker."
    HINTS = [
        ("new", "new"),
        ("move_left", "move left"),
        ("move_right", "move right"),
        ("done", "close"),
        ("claim", "claim"),
        ("filter", "filter"),
        ("zoom", "zoom"),
        ("status", "status"),
        ("link", "link"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.columns = {status: Cursor() for status in ISSUE_STATUSES}
        self.status = "open"
        self.cursor = self.columns[self.status]
        self._first_in_view = 0
        self._in_view: dict[str, int] = {}

    @property
    def statuses(self) -> list[str]:
        """The columns that exist just now."""
        return [
            s for s, column in self.columns.items() if column.keys or s not in _ONLY_WHEN_OCCUPIED or s == self.status
        ]

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        for status, listing in issues.board(space, filter).items():
            self.columns[status].replace(listing.uids)
        return self.cursor.keys

    def count(self, space: Workspace, filter: str) -> int:
        return len(self.listed()) if filter == self.filter else sum(map(len, issues.board(space, filter).values()))

    def listed(self) -> list[str]:
        return [uid for column in self.columns.values() for uid in column.keys]

    def around(self, uid: str) -> list[str]:
        return [uid for c in self.columns.values() for uid in c.keys[max(0, c.top - 5) : c.top + c.height + 10]]

    def set_filter(self, text: str) -> None:
        super().set_filter(text)
        if not self.cursor.keys:
            self._enter(next((status for status, column in self.columns.items() if column.keys), self.status))

    def select(self, uid: str) -> bool:
        for status, column in self.columns.items():
            if column.select(uid):
                self._enter(status)
                return True
        return False

    def cells(self, item: Item) -> Row:
        assert isinstance(item, Issue)
        is_closed = item.status == "closed"
        return [
            Cell(f"{item.id} ", "muted", needs=22 + len(item.id)),
            Cell(item.title, "muted" if is_closed else "error" if item.type == "bug" else "plain", REST),
            *([] if is_closed or item.priority == "normal" else [Cell(" "), priority_sign(item.priority)]),
        ]

    def fit(self, width: int, height: int) -> None:
        for column in self.columns.values():
            column.resize(height - 1)
        self._in_view = self._widths(width)

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        if not any(column.keys for column in self.columns.values()):
            return self.draw_empty(y, width, height)
        return Strip.join(
            self.draw_line(self.columns[status], y - 1, share) if y else self._heading(status, share)
            for status, share in self._in_view.items()
        )

    def point_at(self, x: int, y: int) -> None:
        for status, width in self._in_view.items():
            if 0 <= x < width:
                self._enter(status)
            x -= width
        if y:
            self.go(self.cursor.top + y - 1)

    def do_left(self) -> None:
        self._enter(self._beside(-1) or self.status)

    def do_right(self) -> None:
        self._enter(self._beside(1) or self.status)

    def do_new(self) -> None:
        status = "open" if self.status in ("closed", "blocked") else self.status
        self.app.push_screen(later.forms.new_issue("New issue", self.reveal, status=status))

    def do_move_left(self) -> None:
        self._move_cards(-1)

    def do_move_right(self) -> None:
        self._move_cards(1)

    def _move_cards(self, step: int) -> None:
        issue, status = self.current(), self._beside(step)
        if status is None:
            raise Unavailable("There is no column there. {status} sets any status.")
        self.apply(lambda space, uids: issues.set_status(space, uids, status), lambda: self.reveal_if_listed(issue))

    def _beside(self, step: int) -> str | None:
        statuses = self.statuses
        index = statuses.index(self.status) + step
        return statuses[index] if 0 <= index < len(statuses) else None

    def _enter(self, status: str) -> None:
        self.status, self.cursor = status, self.columns[status]
        self.changed()

    def _widths(self, room: int) -> dict[str, int]:
        """The columns that fit, each with its width. Empty ones are narrow: they are only destinations."""
        statuses = self.statuses
        least = {s: _COLUMN_WIDTH if self.columns[s].keys else len(s) + 12 for s in statuses}
        here = statuses.index(self.status)
        first = min(self._first_in_view, here)
        while first < here and sum(least[s] for s in statuses[first : here + 1]) > room:
            first += 1
        while first and sum(least[s] for s in statuses[first - 1 :]) <= room:
            first -= 1
        self._first_in_view = first
        widths: dict[str, int] = {}
        for status in statuses[first:]:
            if widths and sum(widths.values()) + least[status] > room:
                break
            widths[status] = least[status]
        growing = [status for status in widths if self.columns[status].keys] or list(widths)
        share, rest = divmod(room - sum(widths.values()), len(growing))
        return {s: width + share * (s in growing) + rest * (s == growing[-1]) for s, width in widths.items()}

    def _heading(self, status: str, width: int) -> Strip:
        statuses, in_view = self.statuses, list(self._in_view)
        before = statuses.index(status) if status == in_view[0] else 0
        after = len(statuses) - statuses.index(status) - 1 if status == in_view[-1] else 0
        is_current = status == self.status and self.active
        cells = [
            Cell(f"‹ +{before}  " if before else " ", "accent"),
            status_sign(status),
            Cell(status.replace("_", " ").capitalize(), "bold match primary" if is_current else "bold"),
            Cell(f" {len(self.columns[status].keys):,}", "muted", REST),
            Cell(f" +{after} › " if after else "", "accent"),
        ]
        return strip(cells, width, self.app.look)

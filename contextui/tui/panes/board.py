"""The board pane."""

from functools import partial
from math import sqrt

from textual.strip import Strip

from contextui.actions import live
from contextui.actions.live import Card
from contextui.actions.workspace import Workspace
from contextui.model.items import Issue, Item
from contextui.model.vocabulary import ISSUE_STATUSES
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.panes.issue_rows import TableColumns, card_line, card_lines
from contextui.tui.panes.work import WorkPane
from contextui.tui.text import REST, Cell, Row, render_row, status_icon
from contextui.tui.widgets.rows import MARGINS, Cursor, RowLine, row_lines

_TABLE = "table"
"""The name of the table's only column."""
_ONLY_WHEN_OCCUPIED = ("backlog", "deferred")
_MIN_COLUMN_WIDTH = 26
_FOLDED_BELOW = {"closed": 44, "deferred": 36, "backlog": 36}
"""The columns that fold into the border if the columns of cards would be narrower than this on average."""
_EMPTY_FOLDED_BELOW = 44
_AROUND_LABEL = 7
"""The width that a heading needs for its icon, or for the count of the columns out of view."""
_MIN_HEIGHT_FOR_CARDS = 9
"""In fewer lines than this, a card takes one line."""
_USUAL_CARD_HEIGHT = 6
_CARDS_WEIGHED = 10
"""A column's share of the width follows the titles of its first cards, so that scrolling does not change it."""
_FULL_COLUMN = 30
"""More cards than this do not widen a column further."""
_READ_AHEAD = 30
_SORTS = {
    "age": "newest first/oldest first",
    "priority": "most urgent first/least urgent first",
    "updated": "longest ago first/latest first",
    "status": "backlog first/closed first",
    **dict.fromkeys(("id", "type", "title", "epic", "holder", "assignee"), "A to Z/Z to A"),
}
_CARD_HINTS = [
    ("new", "new"),
    ("move_left", "left"),
    ("move_right", "right"),
    ("done", "close"),
    ("table", "table"),
    ("filter", "filter"),
    ("claim", "claim"),
]
_TABLE_HINTS = [
    ("sort", "sort"),
    ("group", "group"),
    ("table", "cards"),
    ("filter", "filter"),
    ("mark", "mark"),
    ("defer", "defer"),
    ("done", "close"),
]


class BoardPane(WorkPane):
    """The issues, as cards in a column for each status, or as a table. Each column has its own cursor."""

    NAME = "board"
    EMPTY = "No issues.\n{new} makes one; {import} imports a tracker."
    REMEMBERED = ("is_table", "sort", "_by_epic", "_shows_all")

    def __init__(self) -> None:
        super().__init__()
        self.is_table = self._by_epic = self._shows_all = False
        self.sort = ""
        self.columns = {status: Cursor() for status in (*ISSUE_STATUSES, _TABLE)}
        self.status = self._chosen_status = "open"
        """The column with the cursor, and the one that the user last went to. A filter can make them differ."""
        self.cursor = self.columns[self.status]
        self._first_in_view = 0
        self._in_view: dict[str, int] = {}
        self._out_of_view = ""
        """The names and counts of the other columns, for the border."""
        self._unfolded: list[str] = []
        """The columns in view that show cards."""
        self._cards: dict[str, Card] = {}
        self._card_lines: dict[tuple[str, int, int], list[Row]] = {}
        self._table = TableColumns(by_epic=False)

    @property
    def statuses(self) -> list[str]:
        """The statuses that have a column just now."""
        return [s for s in ISSUE_STATUSES if self.columns[s].keys or s not in _ONLY_WHEN_OCCUPIED or s == self.status]

    def hints(self) -> Hints:
        return _TABLE_HINTS if self.is_table else _CARD_HINTS

    def reload(self) -> None:
        self._cards, self._card_lines = {}, {}
        super().reload()

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        found = self._find(filter)
        for status, column in self.columns.items():
            column.replace(found.get(status, []))
        self._table = TableColumns(by_epic=self._by_epic)
        if self.is_table != (self.status == _TABLE):
            self._enter(_TABLE if self.is_table else self._chosen_status)
        return self.cursor.keys

    def prepare_filter(self) -> None:
        self.app.filter_cache.prepare("issue")

    def count(self, space: Workspace, filter: str) -> int:
        if filter == self.filter:
            return sum(len(column.keys) for column in self.columns.values())
        return sum(map(len, self._find(filter).values()))

    def wanted_height(self, width: int) -> int:
        longest = max(len(column.keys) for column in self.columns.values())
        if not (longest or self.filter):
            return super().wanted_height(width)
        rows = max(longest, self._unfiltered_count or 0)  # Typing a filter must not resize the pane.
        return 1 + (2 * rows if self.is_table else max(_USUAL_CARD_HEIGHT * rows, _MIN_HEIGHT_FOR_CARDS))

    def subtitle(self) -> str:
        order = f"by {self.sort.removeprefix('-')} {'↓' if self.sort.startswith('-') else '↑'}" if self.sort else ""
        return " · ".join(filter(None, (order, "all" if self._shows_all else "")))

    def border_facts(self) -> list[str]:
        return ["" if self.is_empty or self.is_collapsed else self._out_of_view, *super().border_facts()]

    def empty_lines(self) -> str:
        if self.is_table and not (self.filter or self._shows_all) and any(self._find_cards("").values()):
            return self.app.keymap.fill("Every issue is closed.\n{show_all} shows them; {new} makes one.")
        return super().empty_lines()

    def listed(self) -> list[str]:
        return [uid for column in self.columns.values() for uid in column.keys]

    def has_rows(self) -> bool:
        return any(column.keys for column in self.columns.values())

    def nearby_uids(self, uid: str) -> list[str]:
        uids = []
        for column in {self.cursor, *(self.columns[status] for status in self._unfolded)}:
            ahead = _READ_AHEAD if column is self.cursor and self.active else 1
            uids += column.keys[max(0, column.top - ahead) : column.top + column.height + ahead]
            uids += column.keys[:_CARDS_WEIGHED]
        return uids

    def set_filter(self, text: str) -> None:
        """Apply a filter. The cursor stays in the user's own column if it can, and the others go to their tops."""
        if text.strip() != self.filter:
            super().set_filter(text)
            self._first_in_view = 0
            if not self.is_table:
                self._enter(self._chosen_status)
            self._rewind(but=self.cursor)
        self.activated()

    def activated(self) -> None:
        """Put the cursor on a card, if there is any."""
        if not self.cursor.keys:
            occupied = [status for status, column in self.columns.items() if column.keys]
            last_resort = (*_ONLY_WHEN_OCCUPIED, "closed")
            self._enter(min(occupied, key=lambda status: status in last_resort, default=self.status))

    def select(self, uid: str) -> bool:
        for status, column in self.columns.items():
            if column.select(uid):
                self._choose(status)
                return True
        return False

    def reveal_if_listed(self, item: Item) -> None:
        """Stay in this column when a card has left it, so that the next key acts on the next card."""
        self.cursor.select(item.uid)
        self.changed()

    def card(self, uid: str) -> Card:
        if uid not in self._cards:
            wanted = [self.item(key) for key in {uid, *self.nearby_uids(uid)} if key not in self._cards]
            loaded = live.cards(self.app.space, [item for item in wanted if isinstance(item, Issue)])
            self._cards |= {card.issue.uid: card for card in loaded}
        return self._cards[uid]

    def row(self, key: str) -> Row:
        if self.is_table:
            return self._table.row(self.card(key), self.app.space.now())
        issue = self.item(key)
        assert isinstance(issue, Issue)
        return card_line(issue, self.app.space.now())

    def fit(self, width: int, height: int) -> None:
        height, self.wraps_at_cursor = max(height - 1, 0), self.is_table and self.active
        for column in self.columns.values():  # Load no more cards than can be in view.
            column.height = min(column.height, height + 1)
        if self.is_table:
            self._fit_table(width, height)
            self._name_in_border([])
            return
        self._share_width(width)
        self._name_in_border([status for status in self.statuses if status not in self._in_view])
        for status in self._unfolded:
            column, share = self.columns[status], self._in_view[status]
            if height < _MIN_HEIGHT_FOR_CARDS:
                self.fit_cursor(column, share, height)
            else:
                column.lay_out(height, partial(self._lines_of_card, column, share - MARGINS, height - 1))

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        if not any(column.keys for column in self.columns.values()):
            return self.draw_empty(y, width, height)
        if not y:
            return Strip.join(self._heading(status, share) for status, share in self._in_view.items())
        return Strip.join(
            self.draw_line(self.columns[status], y - 1, share) if status in self._unfolded else Strip.blank(share)
            for status, share in self._in_view.items()
        )

    def point_at(self, x: int, y: int) -> None:
        for status, width in self._in_view.items():
            if 0 <= x < width:
                before, after = ([], []) if y or self.is_table else self._beyond(status)
                marks = before[-1:] if x < _AROUND_LABEL else after[:1] if x >= width - _AROUND_LABEL else []
                self._choose(marks[0] if marks else status)
            x -= width
        if y and self.status in self._unfolded:
            super().point_at(x, y - 1)

    def do_left(self) -> None:
        self._choose(self._beside(-1))

    def do_right(self) -> None:
        self._choose(self._beside(1))

    def do_new(self) -> None:
        from contextui.tui.dialogs import record_forms

        status = "open" if self.status in ("closed", "blocked", _TABLE) else self.status
        self.app.push_screen(record_forms.new_issue("New issue", self.reveal, status=status))

    def do_move_left(self) -> None:
        self._move_cards(-1)

    def do_move_right(self) -> None:
        self._move_cards(1)

    def do_table(self) -> None:
        self.is_table = not self.is_table
        self._rearrange()

    def do_group(self) -> None:
        self.is_table, self._by_epic = True, not (self.is_table and self._by_epic)
        self.reload()
        self._rewind()

    def do_show_all(self) -> None:
        self._shows_all = not self._shows_all
        self._rearrange()

    def do_sort(self) -> None:
        from contextui.tui.dialogs import menus

        def use(sort: str) -> None:
            self.sort = sort
            self.reload()
            self._rewind()

        menus.pick_sort(self.app, _SORTS, self.sort, use)

    def _find(self, filter: str) -> dict[str, list[str]]:
        if not self.is_table:
            return self._find_cards(filter)
        cache = self.app.filter_cache
        return {_TABLE: live.filter_table(cache, filter, self.sort, closed=self._shows_all, by_epic=self._by_epic)}

    def _find_cards(self, filter: str) -> dict[str, list[str]]:
        return live.filter_board(self.app.filter_cache, filter, self.sort)

    def _rearrange(self) -> None:
        """List the issues in the present view, with the cursor on the same issue if that is still listed."""
        uid = self.cursor.key
        self.reload()
        self.select(uid or "")
        self.activated()

    def _rewind(self, but: Cursor | None = None) -> None:
        for column in self.columns.values():
            if column is not but:
                column.move_to(0)
        self.changed()

    def _move_cards(self, step: int) -> None:
        status = self._beside(step)
        self.apply(lambda space, uids: live.move_cards(space, uids, status))

    def _beside(self, step: int) -> str:
        if self.is_table:
            raise Unavailable("That is for the columns of cards, which {table} shows. {status} sets the status.")
        statuses = self.statuses
        index = statuses.index(self.status) + step
        if not 0 <= index < len(statuses):
            raise Unavailable("There is no column there. {status} sets any status.")
        return statuses[index]

    def _choose(self, status: str) -> None:
        if status != _TABLE:
            self._chosen_status = status
        self._enter(status)

    def _enter(self, status: str) -> None:
        self.status, self.cursor = status, self.columns[status]
        self.changed()

    def _lines_of_card(self, column: Cursor, width: int, max_title_lines: int, index: int) -> list[RowLine]:
        key = (column.keys[index], width, max_title_lines)
        if key not in self._card_lines:
            self._card_lines[key] = card_lines(self.card(key[0]), width, max_title_lines, self.app.space.now())
        return row_lines(index, self._card_lines[key])

    def _fit_table(self, width: int, height: int) -> None:
        cursor = self.cursor
        self._in_view, self._unfolded = {_TABLE: width}, [_TABLE]
        near = cursor.keys[max(0, cursor.index - height) : cursor.index + height]
        self._table.fit(map(self.card, near), width - MARGINS, self.app.space.now())
        self.fit_cursor(cursor, width, height, self._group_heading if self._by_epic else None)

    def _group_heading(self, index: int) -> Row | None:
        card = self.card(self.cursor.keys[index])
        is_first = index == 0 or self.card(self.cursor.keys[index - 1]).group != card.group
        return self._table.group_heading(card) if is_first and card.group != card.issue.uid else None

    def _share_width(self, room: int) -> None:
        """Choose the columns in view and their widths. An empty one is only as wide as its heading."""
        statuses = self._unfolded_statuses(room)
        with_cards = [status for status in statuses if self.columns[status].keys]
        least = {
            status: _MIN_COLUMN_WIDTH if status in with_cards else self._empty_width(status) for status in statuses
        }
        first = self._first_in_view = self._first_column(statuses, least, room)
        widths: dict[str, int] = {}
        for status in statuses[first:]:
            if widths and sum(widths.values()) + least[status] > room:
                break
            widths[status] = least[status]
        self._in_view, self._unfolded = widths, [status for status in widths if status in with_cards]
        weights = {status: self._weight(status) for status in self._unfolded} or dict.fromkeys(widths, 1.0)
        spare, total = room - sum(widths.values()), sum(weights.values())
        for status, weight in weights.items():
            widths[status] += int(spare * weight / total)
        widths[max(weights, key=weights.__getitem__)] += room - sum(widths.values())

    def _unfolded_statuses(self, room: int) -> list[str]:
        """Return the columns to show. Empty ones give way, as does work that is not at hand unless it is asked for."""
        shown = self.statuses
        empty = [status for status in shown if not self.columns[status].keys]
        folding = {} if self._shows_all or self.filter else _FOLDED_BELOW
        for status, wanted in (folding | dict.fromkeys(empty, _EMPTY_FOLDED_BELOW)).items():
            left = room - sum(self._empty_width(other) for other in shown if other in empty)
            with_cards = [other for other in shown if other not in empty]
            if status in shown and status != self.status and with_cards != [status] and left < wanted * len(with_cards):
                shown.remove(status)
        return shown

    def _empty_width(self, status: str) -> int:
        return len(self._label(status)) + _AROUND_LABEL

    def _name_in_border(self, statuses: list[str]) -> None:
        if (names := f"also {', '.join(map(self._label, statuses))}" if statuses else "") != self._out_of_view:
            self._out_of_view = names
            self.call_later(self.update_border)  # This runs during a paint, which would not show the change.

    def _beyond(self, status: str) -> tuple[list[str], list[str]]:
        """Return the columns out of view to the left and to the right, if this column is at that edge."""
        statuses, in_view = self.statuses, list(self._in_view)
        here = statuses.index(status)
        return statuses[:here] if status == in_view[0] else [], statuses[here + 1 :] if status == in_view[-1] else []

    def _weight(self, status: str) -> float:
        """Return a column's claim on the spare width. The square root keeps a long column from taking it all."""
        uids = self.columns[status].keys
        lengths = [len(self.item(uid).title) for uid in uids[:_CARDS_WEIGHED]]
        text = sum(lengths) / len(lengths) * min(len(uids), _FULL_COLUMN)
        return sqrt(text + 1) / (4 if status == "closed" != self.status else 1)

    def _first_column(self, statuses: list[str], least: dict[str, int], room: int) -> int:
        """Return the index of the leftmost column to show, scrolling only enough to show the current column."""
        here = statuses.index(self.status)
        first = min(self._first_in_view, here)
        while first < here and sum(least[status] for status in statuses[first : here + 1]) > room:
            first += 1
        while first and sum(least[status] for status in statuses[first - 1 :]) <= room:
            first -= 1
        return first

    def _label(self, status: str) -> str:
        return f"{status.replace('_', ' ').capitalize()} {len(self.columns[status].keys):,}"

    def _heading(self, status: str, width: int) -> Strip:
        if status == _TABLE:
            return render_row([Cell(" "), *self._table.heading(self.sort), Cell(" ")], width, self.app.role_styles)
        before, after = map(len, self._beyond(status))
        name, _, count = self._label(status).rpartition(" ")
        cells = [
            Cell(f"‹ +{before} " if before else " ", "accent"),
            Cell("") if (before or after) and width < _MIN_COLUMN_WIDTH else status_icon(status),
            Cell(name, "bold match primary" if status == self.status and self.active else "bold"),
            Cell(f" {count}", "muted", REST),
            Cell(f" +{after} › " if after else "", "accent"),
        ]
        return render_row(cells, width, self.app.role_styles)

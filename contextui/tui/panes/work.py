"""The actions on issues, and the board."""

from functools import partial

from textual.strip import Strip

from contextui.actions import claims, issues, live
from contextui.actions.workspace import Workspace
from contextui.clock import local_time
from contextui.model.items import Issue, Item, Plan
from contextui.model.vocabulary import ISSUE_LINKS, ISSUE_STATUSES, PLAN_STATUSES
from contextui.tui.base_app import Unavailable
from contextui.tui.panes.base import Pane
from contextui.tui.text import REST, Cell, Row, priority_icon, render_row, status_icon
from contextui.tui.widgets.rows import Cursor

_COLUMN_WIDTH = 26
_MIN_WIDTH_BESIDE_ID = 24
_ONLY_WHEN_OCCUPIED = ("backlog", "deferred")


class WorkPane(Pane[Item]):
    """A pane with the actions on issues, which the plans pane and the board share."""

    HOLDS = ("issue", "plan")
    item_type = Item

    def issue(self) -> Issue:
        """Return the issue at the cursor, or raise `Unavailable` if the cursor is on a plan."""
        item = self.current()
        if not isinstance(item, Issue):
            raise Unavailable("That is for issues, and this is a plan.")
        return item

    def do_new_child(self) -> None:
        from contextui.tui.dialogs import record_forms

        parent = self.current()
        self.app.push_screen(record_forms.new_issue(f"New issue under {parent.title}", self.reveal, parent=parent.uid))

    def do_status(self) -> None:
        item = self.current()
        self.choose("status", PLAN_STATUSES if isinstance(item, Plan) else ISSUE_STATUSES, _status(item))

    def do_defer(self) -> None:
        from contextui.tui.dialogs import record_forms

        issue = self.issue()

        def done(_: object) -> None:
            self.unmark()
            self.reveal_if_listed(issue)

        self.app.push_screen(record_forms.defer_issues([item.uid for item in self.targets()], done))

    def do_claim(self) -> None:
        issue = self.issue()

        def toggle(space: Workspace) -> None:
            claim = claims.toggle(space, issue)
            space.notices.add(
                f"Claimed {issue.id} until {local_time(claim.expires_at)}." if claim else f"Released {issue.id}."
            )

        self.app.write(toggle, lambda _: self.reveal_if_listed(issue))

    def do_claim_next(self) -> None:
        self.app.write(claims.claim_next, self.app.reveal, note="Claimed this.")

    def do_clone(self) -> None:
        issue = self.issue()
        self.app.write(lambda space: issues.clone(space, issue.uid), self.reveal)

    def do_reparent(self) -> None:
        from contextui.tui.dialogs import palette, picker

        issue = self.issue()

        def move(parent: Item | None) -> None:
            uid = parent.uid if parent else None
            self.app.write(lambda space: issues.move(space, issue.uid, parent=uid), self.reveal_if_listed)

        loose = picker.option("Nowhere: out of its parent and plan", partial(move, None))
        palette.find_record(self.app, f"Move {issue.id} under", move, within="type:issue,plan", first=[loose])

    def do_link(self) -> None:
        from contextui.tui.dialogs import palette, picker

        issue = self.issue()

        def add(kind: str, other: Item) -> None:
            if kind == "duplicate_of":
                self.app.write(lambda space: issues.mark_duplicate(space, issue.uid, other.uid))
            else:
                self.app.write(lambda space: issues.link_all(space, [issue.uid], {kind: [other.uid]}))

        def remove(kind: str, other: str) -> None:
            self.app.write(lambda space: issues.link_all(space, [issue.uid], {kind: [other]}, remove=True))

        options = []
        for kind in ISSUE_LINKS:
            words = kind.replace("_", " ")
            ask = partial(palette.find_record, self.app, f"{issue.id} {words}", partial(add, kind), within="type:issue")
            options.append(picker.option(f"{words.capitalize()}…", ask))
            options += [
                picker.option(f"Unlink: {words} {id}", partial(remove, kind, id)) for id in getattr(issue, kind)
            ]
        picker.pick(self.app, f"Link {issue.id}", options)


class BoardPane(WorkPane):
    """The issues, in a column for each status. Each column has its own cursor."""

    NAME = "board"
    EMPTY = "No issues.\n{new} makes one; {import} imports a tracker."
    HINTS = [
        ("new", "new"),
        ("move_left", "move left"),
        ("move_right", "move right"),
        ("done", "close"),
        ("claim", "claim"),
        ("filter", "filter"),
        ("status", "status"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.columns = {status: Cursor() for status in ISSUE_STATUSES}
        self.status = "open"
        self.cursor = self.columns[self.status]
        self._first_in_view = 0
        self._in_view: dict[str, int] = {}
        self._id_width = 0

    @property
    def statuses(self) -> list[str]:
        """The statuses that have a column just now."""
        return [
            s for s, column in self.columns.items() if column.keys or s not in _ONLY_WHEN_OCCUPIED or s == self.status
        ]

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        for status, uids in self._cards(filter).items():
            self.columns[status].replace(uids)
        return self.cursor.keys

    def prepare_filter(self) -> None:
        self.app.filter_cache.prepare("issue")

    def count(self, space: Workspace, filter: str) -> int:
        if filter == self.filter:
            return sum(len(column.keys) for column in self.columns.values())
        return sum(map(len, self._cards(filter).values()))

    def listed(self) -> list[str]:
        return [uid for column in self.columns.values() for uid in column.keys]

    def nearby_uids(self, uid: str) -> list[str]:
        return [uid for c in self.columns.values() for uid in c.keys[max(0, c.top - 5) : c.top + c.height + 10]]

    def set_filter(self, text: str) -> None:
        super().set_filter(text)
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
                self._enter(status)
                return True
        return False

    def cells(self, item: Item) -> Row:
        assert isinstance(item, Issue)
        is_closed, icon = item.status == "closed", priority_icon(item.priority)
        return [
            *([Cell(item.id, "muted", self._id_width)] if self._id_width else []),
            *([] if is_closed or item.priority == "normal" else [icon._replace(text=f"{icon.text.strip()} ")]),
            Cell(item.title, "muted" if is_closed else "error" if item.type == "bug" else "plain", REST),
        ]

    def fit(self, width: int, height: int) -> None:
        for column in self.columns.values():
            column.resize(height - 1)
        self._in_view = self._widths(width)
        self._id_width = self._room_for_ids()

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
            super().point_at(x, y - 1)

    def do_left(self) -> None:
        self._enter(self._beside(-1) or self.status)

    def do_right(self) -> None:
        self._enter(self._beside(1) or self.status)

    def do_new(self) -> None:
        from contextui.tui.dialogs import record_forms

        status = "open" if self.status in ("closed", "blocked") else self.status
        self.app.push_screen(record_forms.new_issue("New issue", self.reveal, status=status))

    def do_move_left(self) -> None:
        self._move_cards(-1)

    def do_move_right(self) -> None:
        self._move_cards(1)

    def _cards(self, filter: str) -> dict[str, list[str]]:
        return live.filter_board(self.app.filter_cache, filter)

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
        """Return the width of each column that fits. An empty column is only about as wide as its heading."""
        statuses = self.statuses
        least = {s: _COLUMN_WIDTH if self.columns[s].keys else len(s) + 12 for s in statuses}
        first = self._first_in_view = self._first_column(statuses, least, room)
        widths: dict[str, int] = {}
        for status in statuses[first:]:
            if widths and sum(widths.values()) + least[status] > room:
                break
            widths[status] = least[status]
        growing = [status for status in widths if self.columns[status].keys] or list(widths)
        share, rest = divmod(room - sum(widths.values()), len(growing))
        for status in growing:
            widths[status] += share
        widths[growing[-1]] += rest
        return widths

    def _first_column(self, statuses: list[str], least: dict[str, int], room: int) -> int:
        """Return the index of the leftmost column to show, scrolling only enough to show the current column."""
        here = statuses.index(self.status)
        first = min(self._first_in_view, here)
        while first < here and sum(least[status] for status in statuses[first : here + 1]) > room:
            first += 1
        while first and sum(least[status] for status in statuses[first - 1 :]) <= room:
            first -= 1
        return first

    def _room_for_ids(self) -> int:
        """Return the width of the id column, or 0 unless every card in view has room for its id."""
        occupied = [
            (self.columns[status], width) for status, width in self._in_view.items() if self.columns[status].keys
        ]
        uids = (uid for column, _ in occupied for uid in column.keys[column.top : column.top + column.height])
        longest = max((len(self.item(uid).id) for uid in uids), default=0)
        if self._id_width > longest + 1 and self.cursor.top:  # Keep the width while scrolling, so the titles stay put.
            longest = self._id_width - 1
        return longest + 1 if all(width >= longest + _MIN_WIDTH_BESIDE_ID for _, width in occupied) else 0

    def _heading(self, status: str, width: int) -> Strip:
        statuses, in_view = self.statuses, list(self._in_view)
        before = statuses.index(status) if status == in_view[0] else 0
        after = len(statuses) - statuses.index(status) - 1 if status == in_view[-1] else 0
        is_current = status == self.status and self.active
        cells = [
            Cell(f"‹ +{before}  " if before else " ", "accent"),
            status_icon(status),
            Cell(status.replace("_", " ").capitalize(), "bold match primary" if is_current else "bold"),
            Cell(f" {len(self.columns[status].keys):,}", "muted", REST),
            Cell(f" +{after} › " if after else "", "accent"),
        ]
        return render_row(cells, width, self.app.role_styles)


def _status(item: Item) -> str:
    return item.status if isinstance(item, Issue | Plan) else ""

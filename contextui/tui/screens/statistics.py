"""The statistics screen."""

from collections.abc import Callable, Mapping
from textwrap import wrap

from textual.app import ComposeResult
from textual.containers import Container
from textual.strip import Strip

from contextui import charts
from contextui.actions import records, status
from contextui.actions.status import Statistics, Valuable
from contextui.text import counted, shorten
from contextui.tui.base_app import Unavailable
from contextui.tui.screens.base import Page
from contextui.tui.text import KIND_ROLES, REST, Cell, Row, render_row, title
from contextui.tui.widgets.bars import Canvas, KeyBar, Line, Notice
from contextui.tui.widgets.rows import RowList

_MAX_NOTES = 30
_MAX_REASONS_LENGTH, _WIDTH_FOR_ALL_REASONS = 54, 128
_TIER_ROLES = {"active": "success", "recent": "primary", "archived": "secondary", "dormant": "muted"}
_TIER_SPANS = {"active": "< 1h", "recent": "< 1d", "archived": "< 30d", "dormant": "older"}


class Chart(Canvas):
    """A box with a title. `draw` is given the box's width and height, and returns its rows."""

    def __init__(self, heading: str, draw: Callable[[int, int], list[Row]], id: str | None = None) -> None:
        super().__init__(id=id)
        self.border_title = title(heading)
        self._draw = draw
        self._rows: list[Row] = []

    def fit(self, width: int, height: int) -> None:
        self._rows = self._draw(max(width, 10), max(height, 1))

    def draw_row(self, y: int, width: int, height: int) -> Strip:
        return render_row(self._rows[y] if y < len(self._rows) else [], width, self.app.role_styles)


class StatisticsScreen(Page):
    """Charts of the project's notes and activity, above the most valuable notes."""

    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
    found: Statistics | None = None

    def __init__(self) -> None:
        super().__init__()
        self._notes: dict[str, Valuable] = {}
        self._top_line = Line(classes="top")
        self.rows = RowList(self._row, empty="No note is live yet. Notes rise here as they are read and built on.")
        self.rows.add_class("-active").border_title = title("Most valuable")

    def compose(self) -> ComposeResult:
        yield self._top_line
        with Container(id="charts"):
            yield from (Chart("Kinds", self._kinds), Chart("Last use", self._tiers))
            yield from (
                Chart("Read first", self._read_first),
                Chart("Actions by day", self._days, "days"),
                self.rows,
            )
        yield Notice()
        yield KeyBar([("open", "go to it"), ("back", "back"), ("help", "help")])

    def on_mount(self) -> None:
        with self.app.showing_errors():
            self.reload()

    def handlers(self) -> list[object]:
        return [self, self.rows]

    def reload(self) -> None:
        days = 2 * status.DEFAULT_DAYS  # The extra days fill the chart if it is wide enough.
        found = self.found = status.gather(self.app.space, days=days, top=_MAX_NOTES)
        self._notes = {note.id: note for note in found.most_valuable}
        self.rows.show([*self._notes])
        recent = list(found.actions_by_day.values())[-status.DEFAULT_DAYS :]
        actions = f"{counted(sum(recent), 'action')} in {len(recent)} days"
        self._top_line.show(
            [
                Cell(" Statistics  ", "bold primary"),
                Cell(counted(found.note_count, "live note")),
                Cell(f" · {actions}", "muted"),
            ]
        )
        for chart in self.query(Chart):
            chart.refresh()

    def on_row_list_clicked(self, message: RowList.Clicked) -> None:
        with self.app.showing_errors():
            if message.twice and self.app.screen is self:
                self.do_open()

    def do_open(self) -> None:
        if self.rows.cursor.key is None:
            raise Unavailable("There is no note to go to yet.")
        (note,) = records.find(self.app.space, [self.rows.cursor.key])
        self.leave_for(note)

    def _row(self, key: str) -> Row:
        note = self._notes[key]
        filled = round(note.value / 10)
        reasons = note.value_reasons if self.size.width >= _WIDTH_FOR_ALL_REASONS else note.value_reasons[:1]
        return [
            Cell(f"{note.value:>3} ", "bold"),
            Cell("▰" * filled, "success", needs=100),
            Cell("▱" * (10 - filled) + " ", "faint", needs=100),
            Cell(note.kind, KIND_ROLES.get(note.kind, "muted"), 9),
            Cell(note.title, "plain", REST),
            Cell(f"  {shorten(', '.join(reasons), _MAX_REASONS_LENGTH)}", "muted", needs=70),
        ]

    def _kinds(self, width: int, height: int) -> list[Row]:
        counts = list(self.found.by_kind.items()) if self.found else []
        if len(counts) > height:
            counts[height - 1 :] = [("others", sum(count for _, count in counts[height - 1 :]))]
        return _bars(dict(counts), KIND_ROLES, width) or _wrapped("No note is live yet.", width)

    def _tiers(self, width: int, height: int) -> list[Row]:
        counts = self.found.by_tier if self.found else {}
        if width < 34:
            return _bars(counts, _TIER_ROLES, width)
        bars = _bars(counts, _TIER_ROLES, width - 6)
        return [[row[0], Cell(_TIER_SPANS[tier], "muted", 6), *row[1:]] for tier, row in zip(counts, bars, strict=True)]

    def _days(self, width: int, height: int) -> list[Row]:
        by_day = self.found.actions_by_day if self.found else {}
        if not any(by_day.values()):
            return _wrapped(f"Nothing has happened in {status.DEFAULT_DAYS} days.", width)
        margin = len(f"{max(by_day.values()):,}") + 1
        step = max((width - margin) // status.DEFAULT_DAYS, 1)
        days = list(by_day)[-max((width - margin) // step, 1) :]
        counts = [by_day[day] for day in days]
        lines = charts.columns(counts, max(height - 2, 1), step)
        rule, labels = charts.day_axis(days, step)
        return [
            *(
                [Cell("" if y else f"{max(counts):,}", "muted", margin), Cell(text, "primary")]
                for y, text in enumerate(lines)
            ),
            [Cell("", width=margin), Cell(rule, "faint")],
            [Cell("", width=margin), Cell(labels, "muted")],
        ]

    def _read_first(self, width: int, height: int) -> list[Row]:
        if not self.found or not (habit := self.found.read_first).total:
            return _wrapped("No session or agent run has been measured on this machine yet.", width)
        share, room = habit.count / habit.total, width - 5
        filled = round(room * share)
        meter = [Cell(f"{share:.0%}", "bold", 5), Cell("▰" * filled, "success"), Cell("▱" * (room - filled), "faint")]
        sentence = f"{habit.count:,} of {habit.total:,} sessions and runs read before writing."
        return [meter, *_wrapped(sentence, width)]


def _bars(counts: Mapping[str, int], roles: Mapping[str, str], width: int) -> list[Row]:
    most = max(counts.values(), default=0)
    digits = len(f"{most:,}")
    return [
        [
            Cell(name, "plain", 9),
            Cell(f"{count:>{digits},} ", "bold" if count else "muted"),
            Cell(charts.bar(count, most, width - digits - 10), roles.get(name, "muted")),
        ]
        for name, count in counts.items()
    ]


def _wrapped(sentence: str, width: int) -> list[Row]:
    return [[Cell(text, "muted")] for text in wrap(sentence, width)]

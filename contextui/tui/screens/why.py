"""The screen that shows why some code is as it is."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from rich.console import RenderableType
from rich.text import Text

from contextui.actions import why
from contextui.actions.why import Entry, Why
from contextui.clock import age
from contextui.text import counted, fold
from contextui.tui import previews
from contextui.tui.base_app import BaseApp, Unavailable
from contextui.tui.dialogs.picker import Option, Picker, option
from contextui.tui.screens.master_detail import MasterDetail
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import RowList

_MAX_FILES, _MAX_COMMITS = 200, 50
_TYPED = re.compile(r"(.*?)(?:(:[0-9]+(?:-[0-9]+)?)|:)?-?")
_NOTHING = "Nothing is remembered about this code."
_LABELS = {
    "decision": ("decision", "secondary"),
    "replaced": ("replaced", "muted"),
    "dead_end": ("dead end", "error"),
    "thread": ("thread", "warning"),
    "note": ("note", "muted"),
}


def ask_why(app: BaseApp) -> None:
    """Ask for a file, optionally with lines, and open the screen for it."""
    counts = why.citation_counts(app.space)
    folded = {path: fold(path) for path in counts}

    def show(target: str) -> None:
        app.push_screen(WhyScreen(_explain(app, target)))

    def offer(typed: str) -> list[Option]:
        found = _TYPED.fullmatch(typed.strip())
        name, span = (found[1], found[2] or "") if found else (typed, "")
        words = fold(name).split()
        paths = (path for path in counts if path != name and all(word in folded[path] for word in words))
        exact = [name] if name in counts else []
        options = [
            option(path + span, partial(show, f"{app.space.root / path}{span}"), _cited(counts[path]))
            for path in [*exact, *islice(paths, _MAX_FILES)]
        ]
        return [option(typed, partial(show, typed))] if words and not options else options

    app.push_screen(
        Picker("Why is this code as it is?", offer, hint="A file; add :LINE or :FIRST-LAST", height=len(counts))
    )


def _explain(app: BaseApp, place: str) -> Why:
    return why.why(app.space, place, count_read=False)[0]


def _cited(count: int) -> str:
    return counted(count, "citation") if count else ""


class WhyScreen(MasterDetail):
    """The records behind a file or some of its lines. If there are none, it lists the commits."""

    HINTS = [("open", "go to it"), ("why", "another file"), ("next_pane", "scroll")]

    def __init__(self, found: Why) -> None:
        super().__init__(RowList(self._row, empty=f"{_NOTHING}\n{{why}} asks about another file."), "Behind this code")
        self._found = found
        self._shown: dict[str, Entry] = {}
        self._is_current = True

    def reload(self) -> None:
        if not self._is_current:
            self._found = _explain(self.app, str(self.app.space.root / str(self._found.place)))
        self._is_current, found = False, self._found
        self._shown = {entry.item.uid: entry for _, entries in why.grouped(found.entries) for entry in entries}
        self.rows.show([*self._shown])
        facts = [counted(len(self._shown), "record"), counted(len(found.commits), "commit")]
        if found.uncommitted_lines:
            facts.append(counted(found.uncommitted_lines, "uncommitted line"))
        title = [Cell(" Why  ", "bold primary"), Cell(str(found.place), "plain", REST)]
        self.top_line.show([*title, Cell(f"  {', '.join(facts)} ", "muted")])

    def on_row_list_moved(self) -> None:
        if entry := self._shown.get(self.rows.cursor.key or ""):
            self.detail.show(entry.item.uid, lambda: previews.heading(entry.item), lambda: self._preview(entry))
        else:
            self.detail.show(None, lambda: "Commits", self._commits)

    def shows_nothing(self) -> bool:
        return not (self._shown or self._found.commits)

    def do_open(self) -> None:
        if (entry := self._shown.get(self.rows.cursor.key or "")) is None:
            raise Unavailable(_NOTHING)
        self.leave_for(entry.item)

    def do_why(self) -> None:
        self.do_back()
        ask_why(self.app)

    def _row(self, uid: str) -> Row:
        entry = self._shown[uid]
        warning = next((name for name in ("drifted", "unmerged") if getattr(entry.item, name, False)), None)
        is_by_time = all(tie.kind in ("towards", "uncommitted", "after") for tie in entry.ties)
        return [
            Cell(*_LABELS[entry.section], 10),
            Cell(entry.item.title, "muted" if entry.section == "replaced" or is_by_time else "plain", REST),
            Cell(" by time" if is_by_time else "", "muted"),
            Cell(f" {warning}" if warning else "", "warning"),
            Cell(f"{age(entry.item.created_at, self.app.space.now()):>5}", "muted"),
        ]

    def _preview(self, entry: Entry) -> Iterator[RenderableType]:
        styles = self.app.role_styles
        for tie in entry.ties:
            yield paragraph(styles, (tie.text[:1].upper() + tie.text[1:], "accent"))
        yield Text()
        yield from previews.record(self.app.space, styles, entry.item, whole=False)

    def _commits(self) -> Iterator[RenderableType]:
        for one in self._found.commits[:_MAX_COMMITS]:
            size = f"  {counted(one.lines, 'line')}"
            yield paragraph(
                self.app.role_styles, (f"{one.commit[:7]} ", "primary"), (one.subject, "plain"), (size, "muted")
            )

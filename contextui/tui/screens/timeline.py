"""The commits with their notes, and the briefing as it stood at one of them."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from contextui.clock import age, local_time
from contextui.core import loading
from contextui.core.history import timeline
from contextui.core.history.timeline import Entry
from contextui.model.items import Note
from contextui.text import counted
from contextui.tui import later
from contextui.tui.screens.two_sided import TwoSided
from contextui.tui.shell import Unavailable
from contextui.tui.signs import KIND_ROLES
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import RowList

_MOST_NOTES = 100
_EMPTY = "There are no commits here.\n{back} goes back."


class TimelineScreen(TwoSided):
    HINTS = [("open", "the briefing then"), ("copy", "copy the hash"), ("next_pane", "scroll")]

    def __init__(self) -> None:
        super().__init__(RowList(self._row, empty=_EMPTY), "Commits")
        self.entries: dict[str, Entry] = {}
        self._notes: dict[str, list[str]] = {}
        self._head: str | None = None
        self._has_more = False

    def reload(self) -> None:
        here = self.app.space.location
        self._notes = timeline.notes_by_commit(self.app.space)
        if here.commit != self._head:
            wanted, self._head, self.entries = max(len(self.entries), timeline.PAGE), here.commit, {}
            self._load(wanted)
        self.rows.show([*self.entries])
        place = here.branch or ("detached HEAD" if here.commit else "")
        self.top_line.show([Cell(" Timeline  ", "bold primary"), Cell(place, "plain", REST)])

    def on_row_list_moved(self) -> None:
        cursor = self.rows.cursor
        if self._has_more and cursor.index + cursor.height >= len(self.entries):
            with self.app.reporting():
                self._load(timeline.PAGE)
                self.rows.show([*self.entries])
        if entry := self.entries.get(cursor.key or ""):
            self.pager.show(entry.commit, lambda: entry.commit[:7], lambda: self._details(entry))

    def do_open(self) -> None:
        self.app.push_screen(later.briefing.PastBriefingScreen(self._current().commit))

    def do_copy(self) -> None:
        later.clipboard.copy(self.app, self._current().commit, "the commit's hash")

    def _load(self, count: int) -> None:
        found = timeline.page(self.app.space, len(self.entries), count)
        self.entries |= {entry.commit: entry for entry in found}
        self._has_more = len(found) == count

    def _current(self) -> Entry:
        if self.rows.cursor.key is None:
            raise Unavailable("There is no commit to do that to.")
        return self.entries[self.rows.cursor.key]

    def _row(self, commit: str) -> Row:
        entry, count = self.entries[commit], len(self._notes.get(commit, ()))
        return [
            Cell("● " if count else "○ ", "accent" if count else "faint"),
            Cell(f"{commit[:7]} ", "secondary"),
            Cell(entry.subject, "plain" if count else "muted", REST),
            Cell(f" {counted(count, 'note'):>8}" if count else "", "accent"),
            Cell(f"{age(entry.at, self.app.space.now()):>5}", "muted"),
        ]

    def _details(self, entry: Entry) -> Iterator[RenderableType]:
        look, uids = self.app.look, self._notes.get(entry.commit, [])
        yield paragraph(look, (entry.subject, "bold"))
        yield paragraph(look, (entry.author, "secondary"), (f" · {local_time(entry.at)}", "muted"))
        yield Text()
        if not uids:
            yield paragraph(look, ("No note was saved at this commit.", "muted"))
            return
        yield paragraph(look, (f"{counted(len(uids), 'note')} saved at this commit", "bold primary"))
        for note in loading.load_all(self.app.space, Note, uids[:_MOST_NOTES]):
            fate = " (superseded)" if note.superseded_by else " (expired)" if note.expired else ""
            kind = (f"{note.kind:<9}", KIND_ROLES.get(note.kind, "secondary"))
            yield paragraph(look, (f"{note.id} ", "muted"), kind, (note.title + fate, "muted" if fate else "plain"))
        if len(uids) > _MOST_NOTES:
            yield paragraph(look, (f"… and {len(uids) - _MOST_NOTES:,} more", "muted"))

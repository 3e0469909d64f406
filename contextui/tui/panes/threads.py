"""The open questions and watches."""

from contextui.clock import age, rough_duration, to_moment
from contextui.core import threads
from contextui.core.workspace import Workspace
from contextui.model.items import Item, Thread
from contextui.tui import later
from contextui.tui.panes.base import Pane
from contextui.tui.text import REST, Cell, Row


class ThreadsPane(Pane[Thread]):
    NAME = "threads"
    EMPTY = "No open questions.\n{new} opens a thread."
    HINTS = [
        ("new", "new"),
        ("done", "close"),
        ("show_all", "show all"),
        ("restore", "restore"),
        ("archive", "archive"),
        ("filter", "filter"),
        ("undo", "undo"),
    ]
    sort = Thread
    _shows_all = False

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        return threads.listing(space, filter, "all" if self._shows_all else None).uids

    def aside(self) -> str:
        counts = threads.counts(self.app.space)
        decayed = sum(counts[state] for state in threads.DECAYED)
        return "all" if self._shows_all else f"+{decayed} stale" if decayed else ""

    def cells(self, item: Thread) -> Row:
        now = self.app.space.now()
        sign = Cell("◷ ", "secondary") if item.kind == "watch" else Cell("? ", "warning")
        if item.state != "live":
            sign = Cell("✓ ", "success") if item.state == "closed" else sign._replace(role="muted")
            return [sign, Cell(item.title, "muted", REST), Cell(f" {item.state}", "muted")]
        left = item.expires_at and f"{rough_duration(to_moment(item.expires_at) - now)} left"
        return [sign, Cell(item.title, "plain", REST), Cell(f" {left or age(item.touched_at, now)}", "muted")]

    def filter_for(self, item: Item) -> str:
        assert isinstance(item, Thread)
        return f"{super().filter_for(item)} status:{item.state}"

    def do_new(self) -> None:
        self.app.push_screen(later.forms.new_thread(self.reveal))

    def do_done(self) -> None:
        unclosed = [thread.uid for thread in self.targets() if thread.state != "closed"]
        if unclosed:
            self.app.push_screen(later.forms.close_threads(unclosed, lambda _: self.unmark()))
        else:
            self.do_restore()

    def do_restore(self) -> None:
        self.apply(threads.restore)

    def do_restore_threads(self) -> None:
        self.app.write(threads.restore)

    def do_archive(self) -> None:
        self.apply(threads.archive)

    def do_show_all(self) -> None:
        self._shows_all = not self._shows_all
        self.reload()

"""Wrapping up, handing off and compacting, and the page that shows their accounts and the status."""

from collections.abc import Callable

from textual.app import ComposeResult

from contextui.memory.workspace import Workspace
from contextui.tui import later
from contextui.tui.markdown import Document
from contextui.tui.screens.base import Page
from contextui.tui.screens.form import Entered, Form
from contextui.tui.shell import Shell
from contextui.tui.text import Cell
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.fields import Field
from contextui.tui.widgets.pager import Pager
from contextui.workflows import closing
from contextui.workflows.status import status

_SUMMARY = Field("summary", hint="what was done; drafted if empty")
_REMAINING = Field("remaining", hint="Remaining work, an item a line. Drafted from the plans if empty.", is_long=True)


class AccountScreen(Page):
    """Markdown, as an agent would be told it."""

    def __init__(self, heading: str, text: Callable[[], str]) -> None:
        super().__init__()
        self._heading, self._text = heading, text
        self.pager = Pager()

    def compose(self) -> ComposeResult:
        yield Line(Cell(f" {self._heading}", "bold primary"), classes="top")
        yield self.pager.add_class("-active")
        yield Notice()
        yield KeyBar([("↑↓", "scroll"), ("copy_markdown", "copy"), ("back", "back"), ("help", "help")])

    def on_mount(self) -> None:
        self.reload()

    def handlers(self) -> list[object]:
        return [self, self.pager]

    def reload(self) -> None:
        self.pager.show(self._heading, str, lambda: [Document(self._text())])

    def do_copy_markdown(self) -> None:
        later.clipboard.copy(self.app, self._text())
        self.app.say("Copied as Markdown.", "success")


def wrap_up(app: Shell, then: Callable[[closing.Closing], object]) -> None:
    def work(space: Workspace, entered: Entered) -> closing.Closing:
        remaining = entered["remaining"].splitlines()
        return closing.wrap_up(space, entered["summary"], name=entered["name"], remaining=remaining)

    name = Field("name", hint="for the checkpoint and the tag; the session's if empty")
    app.push_screen(Form("Wrap up", [_SUMMARY, name, _REMAINING], work, then))


def handoff(app: Shell) -> None:
    def work(space: Workspace, entered: Entered) -> str:
        return closing.handoff(space, entered["summary"], remaining=entered["remaining"].splitlines()).text

    app.push_screen(Form("Hand off", [_SUMMARY, _REMAINING], work, lambda text: _show(app, "Handoff", text)))


def compact(app: Shell) -> None:
    app.write(closing.compact, lambda done: _show(app, "Compact", done.text))


def show_status(app: Shell) -> None:
    app.push_screen(AccountScreen("Status", lambda: status(app.space).text))


def _show(app: Shell, heading: str, text: str) -> None:
    app.push_screen(AccountScreen(heading, lambda: text))

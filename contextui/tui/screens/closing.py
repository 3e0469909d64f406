"""Wrapping up, handing off, compacting, and the status."""

from contextui.actions import closing
from contextui.actions.status import status
from contextui.core.workspace import Workspace
from contextui.tui.forms import REMAINING
from contextui.tui.screens.form import Entered, Form
from contextui.tui.screens.reading import AccountScreen
from contextui.tui.shell import Shell
from contextui.tui.widgets.fields import Field

_SUMMARY = Field("summary", hint="what was done; drafted if empty")


def wrap_up(app: Shell) -> None:
    def work(space: Workspace, entered: Entered) -> closing.Closing:
        remaining = entered["remaining"].splitlines()
        return closing.wrap_up(space, entered["summary"], name=entered["name"], remaining=remaining)

    name = Field("name", hint="of the checkpoint; the session's if empty")
    app.push_screen(Form("Wrap up", [_SUMMARY, name, REMAINING], work, lambda done: app.reveal(done.checkpoint)))


def handoff(app: Shell) -> None:
    def work(space: Workspace, entered: Entered) -> str:
        return closing.handoff(space, entered["summary"], remaining=entered["remaining"].splitlines()).text

    app.push_screen(Form("Hand off", [_SUMMARY, REMAINING], work, lambda text: _show(app, "Handoff", text)))


def compact(app: Shell) -> None:
    app.write(closing.compact, lambda done: _show(app, "Compact", done.text))


def show_status(app: Shell) -> None:
    app.push_screen(AccountScreen("Status", lambda: status(app.space).text))


def _show(app: Shell, heading: str, text: str) -> None:
    app.push_screen(AccountScreen(heading, lambda: text))

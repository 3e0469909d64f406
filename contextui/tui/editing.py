"""Handing the terminal to the user's editor."""

from textual.app import SuspendNotSupported

from contextui.actions.editor import edit_text
from contextui.errors import ContextuiError
from contextui.tui.shell import Shell


def edit(app: Shell, text: str) -> str | None:
    """The text as the editor left it; None if it is unchanged."""
    try:
        with app.suspend():
            try:  # Textual does not resume the terminal if an exception leaves the block.
                outcome: str | ContextuiError | None = edit_text(app.space.settings, text)
            except ContextuiError as error:
                outcome = error
    except SuspendNotSupported:  # Without a terminal to hand over, only an editor with a window can work.
        return edit_text(app.space.settings, text)
    if isinstance(outcome, ContextuiError):
        raise outcome
    return outcome

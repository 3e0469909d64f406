"""The clipboard and the external editor."""

import os
import shutil
import subprocess
from contextlib import suppress

from textual.app import SuspendNotSupported

from contextui.errors import ContextuiError
from contextui.tui.base_app import BaseApp

# Each tool, with an environment variable that must be set for it to work.
_TOOLS = (
    ("pbcopy", "PATH"),
    ("wl-copy", "WAYLAND_DISPLAY"),
    ("xclip -selection clipboard", "DISPLAY"),
    ("xsel --clipboard --input", "DISPLAY"),
    ("clip.exe", "PATH"),
)


def copy(app: BaseApp, text: str, what: str) -> None:
    """Copy text through both the terminal (OSC 52, which works over SSH) and the system's tool, and say so."""
    app.copy_to_clipboard(text)
    usable = (line.split() for line, variable in _TOOLS if os.environ.get(variable) and shutil.which(line.split()[0]))
    if not app.is_headless and (command := next(usable, None)):
        data = text.encode("utf-16-le" if command[0] == "clip.exe" else "utf-8")
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(command, input=data, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=1)
    app.show_message(f"Copied {what}.", "success")


def edit(app: BaseApp, text: str) -> str | None:
    """Open text in the user's editor. Return the edited text, or None if it is unchanged."""
    from contextui.actions.editor import edit_text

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

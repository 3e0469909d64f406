"""Copying, both through the terminal (OSC 52, which reaches over SSH) and through the system's own tool."""

import os
import shutil
import subprocess
from contextlib import suppress

from contextui.tui.shell import Shell

# Each tool, with the variable that shows its display server to be there.
_TOOLS = (
    ("pbcopy", "PATH"),
    ("wl-copy", "WAYLAND_DISPLAY"),
    ("xclip -selection clipboard", "DISPLAY"),
    ("xsel --clipboard --input", "DISPLAY"),
    ("clip.exe", "PATH"),
)


def copy(app: Shell, text: str, what: str) -> None:
    app.copy_to_clipboard(text)
    usable = (line.split() for line, variable in _TOOLS if os.environ.get(variable) and shutil.which(line.split()[0]))
    if not app.is_headless and (command := next(usable, None)):
        data = text.encode("utf-16-le" if command[0] == "clip.exe" else "utf-8")
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(command, input=data, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=1)
    app.say(f"Copied {what}.", "success")

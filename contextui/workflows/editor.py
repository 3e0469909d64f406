"""Editing text in the user's own editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from contextui.errors import ContextuiError
from contextui.settings import Settings

_WAY_OUT = "Choose an editor with `contextui config set editor COMMAND`."


def edit_text(settings: Settings, text: str) -> str | None:
    """The text as the editor left it; None if it is unchanged or was left empty."""
    fallback = "notepad" if sys.platform == "win32" else "vi"
    command = settings["editor"] or os.environ.get("VISUAL") or os.environ.get("EDITOR") or fallback
    with tempfile.TemporaryDirectory(prefix="contextui-") as folder:  # Only its owner can read the folder.
        path = Path(folder, "draft.md")
        path.write_bytes(text.encode())
        try:
            words = shlex.split(command, posix=sys.platform != "win32")
            status = subprocess.run([*words, str(path)]).returncode
            edited = path.read_bytes().decode("utf-8-sig", errors="replace")
        except (OSError, ValueError) as error:
            raise ContextuiError(f"Cannot run the editor “{command}”: {error}. {_WAY_OUT}") from None
    if status:
        raise ContextuiError(f"The editor “{command}” exited with status {status}, so nothing was saved.")
    if "\r\n" not in text:
        edited = edited.replace("\r\n", "\n")
    return None if edited == text or not edited.strip() else edited


def keep_draft(home: Path, text: str) -> Path:
    """Put text that could not be saved where the user can get it back."""
    folder = home / "drafts"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(suffix=".md", prefix="draft-", dir=folder)
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
    return Path(name)

"""Getting text from the user: from their own editor, or from a file."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from contextui.errors import Action, ContextuiError, NextStep
from contextui.paths import DRAFTS_DIR
from contextui.settings import Settings

_CHOOSE_EDITOR = NextStep("Choose an editor with {}.", Action("config.set", "editor", "COMMAND"))


def edit_text(settings: Settings, text: str) -> str | None:
    """Open the text in the user's editor. Return the result, or None if it is unchanged or empty."""
    fallback = "notepad" if sys.platform == "win32" else "vi"
    command = settings["editor"] or os.environ.get("VISUAL") or os.environ.get("EDITOR") or fallback
    with tempfile.TemporaryDirectory(prefix="contextui-") as folder:  # Only its owner can read the folder.
        path = Path(folder, "draft.md")
        path.write_bytes(text.encode())
        try:
            program, *options = _words(command)
            # Windows finds only .exe files by itself, and editors such as `code` are .cmd files.
            status = subprocess.run([shutil.which(program) or program, *options, str(path)]).returncode
            edited = path.read_bytes().decode("utf-8-sig", errors="replace")
        except (OSError, ValueError) as error:
            raise ContextuiError(f"Cannot run the editor “{command}”: {error}.", _CHOOSE_EDITOR) from None
    if status:
        raise ContextuiError(f"The editor “{command}” exited with status {status}, so nothing was saved.")
    if "\r\n" not in text:
        edited = edited.replace("\r\n", "\n")
    return None if edited == text or not edited.strip() else edited


def _words(command: str) -> list[str]:
    if shutil.which(command):  # A program's path alone needs no quotes, even with spaces in it.
        return [command]
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        # A backslash separates folders, and an apostrophe is part of a name unless the command starts with one.
        lexer.escape = ""
        lexer.quotes = "'\"" if command.startswith("'") else '"'
    return list(lexer)


def keep_draft(home: Path, text: str) -> Path:
    """Write text that could not be saved to a file in the drafts folder, and return its path."""
    folder = home / DRAFTS_DIR
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(suffix=".md", prefix="draft-", dir=folder)
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
    return Path(name)


def read_text(path: str) -> str:
    """Return the text of a file that the user wrote, in whatever encoding. `-` is standard input."""
    from contextui.transfer import sources

    return sources.read_text(path)

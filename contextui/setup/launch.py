"""How a client starts this installation of contextui, whatever its PATH and folder."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

HOME_VARIABLE = "CONTEXTUI_HOME"
# Without -P, a project's own click.py or contextui/ would be imported in place of ours.
_MODULE = ("-P", "-m", "contextui")


class Launch(NamedTuple):
    words: tuple[str, ...]
    environment: dict[str, str]

    @classmethod
    def of_this_installation(cls, home: Path) -> "Launch":
        """A store that the shell's variables chose is named, since clients drop those or never see them."""
        is_moved = any(os.environ.get(name) for name in (HOME_VARIABLE, "XDG_DATA_HOME"))
        return cls((python().as_posix(), *_MODULE), {HOME_VARIABLE: str(home)} if is_moved else {})

    @classmethod
    def of_entry(cls, entry: Any) -> "Launch":
        """From a server's entry in any client's settings. It has no words if the entry names no command."""
        if not isinstance(entry, dict):
            return cls((), {})
        command, arguments = entry.get("command"), entry.get("args")
        words = command if isinstance(command, list) else [command] if command else []
        words = [*words, *arguments] if words and isinstance(arguments, list) else words
        given = entry.get("env") or entry.get("environment")
        variables = given if isinstance(given, dict) else {}
        return cls(tuple(map(str, words)), {name: str(value) for name, value in variables.items()})

    @property
    def is_ours(self) -> bool:
        """Whether `init` wrote it, rather than the user."""
        return self.words[1 : 1 + len(_MODULE)] == _MODULE

    def shell(self, *arguments: str) -> str:
        """The command for a POSIX shell, which is what runs git's hooks on every system."""
        prefix = "".join(f"{name}={shlex.quote(value)} " for name, value in self.environment.items())
        return prefix + shlex.join([*self.words, *arguments])

    def hook(self, event: str, client: str) -> str:
        """The command for a client's hook. On Windows, clients run it in Git Bash, PowerShell or cmd, as they find."""
        arguments = ["hook", event, "--client", client]
        if sys.platform != "win32":
            return self.shell(*arguments)
        if home := self.environment.get(HOME_VARIABLE):  # Those shells have no common way to set a variable.
            arguments += ["--home", home]
        return " ".join(map(_for_windows, [*self.words, *arguments]))


def _for_windows(word: str) -> str:
    """PowerShell takes a command that starts with a quote for a string, so only a path's odd names are quoted."""

    def quoted(name: str) -> str:
        if re.fullmatch(r"[\w.:~+-]*", name):
            return name
        if re.search("[$`]", name):  # Double quotes would expand these. Only cmd cannot read the result.
            return "".join(f"'{part}'" if part != "'" else '"\'"' for part in re.split("(')", name) if part)
        return f'"{name}"'

    return "/".join(map(quoted, re.split(r"[\\/]", word)))


def python() -> Path:
    """Under one name however contextui was started, since Codex wants a changed hook trusted again."""
    running = Path(sys.executable)
    plain = running.with_name("python")
    return plain if plain.exists() and plain.samefile(running) else running


def is_our_hook(command: str) -> bool:
    return f" {' '.join(_MODULE)} hook " in command


def hook_event(command: str) -> str | None:
    """The event that a shell command runs contextui's hook for, whoever wrote it."""
    found = re.search(r"""contextui(?:\.exe)?["']? hook ([a-z-]+)""", command)
    return found[1] if found else None

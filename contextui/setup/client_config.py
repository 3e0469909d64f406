"""The entries in an agent client's JSON or TOML settings, and the command with which they start contextui.

A server or hook that the user wrote is never changed. In an entry that `init` wrote, only the command, its environment
variables and a matcher that the user has not edited are kept up to date.
"""

import os
import re
import shlex
import sys
import tomllib
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import Item

from contextui.setup.config_files import Entry, Memo, UnusableFile, append_block, cut_block, line_ending
from contextui.setup.jsonc import Document, Keys

HOME_VARIABLE = "CONTEXTUI_HOME"
SERVER_NAME = "contextui"
WORKSPACE_FOLDER = "${workspaceFolder}"
"""A placeholder that editors replace with the project's path. They need it, as they start servers in another folder."""
# Without -P, a project's own click.py or contextui/ would be imported in place of ours.
_PYTHON_ARGUMENTS = ("-P", "-m", "contextui")

# Keys in a `Memo`. They record that the file held only white space, and that `init` added its "version".
_WAS_BLANK = "(blank)"
_ADDED_VERSION = "(version)"


class Command(NamedTuple):
    """A command line and the environment variables that it needs."""

    argv: tuple[str, ...]
    environment: dict[str, str]

    @classmethod
    def for_this_installation(cls, home: Path) -> "Command":
        """Return the command that starts this contextui, whatever the client's PATH and working directory.

        If environment variables chose the store's location, the command sets `CONTEXTUI_HOME`, because clients do not
        pass the user's environment on.
        """
        is_moved = any(os.environ.get(name) for name in (HOME_VARIABLE, "XDG_DATA_HOME"))
        return cls((python_path().as_posix(), *_PYTHON_ARGUMENTS), {HOME_VARIABLE: str(home)} if is_moved else {})

    @classmethod
    def from_config(cls, config: object) -> "Command":
        """Read the command from a server's settings, in any client's format. `argv` is empty if there is no command."""
        if not isinstance(config, dict):
            return cls((), {})
        command, arguments = config.get("command"), config.get("args")
        argv = command if isinstance(command, list) else [command] if command else []
        if argv and isinstance(arguments, list):
            argv = [*argv, *arguments]
        given = config.get("env") or config.get("environment")
        variables = given if isinstance(given, dict) else {}
        return cls(tuple(map(str, argv)), {name: str(value) for name, value in variables.items()})

    @property
    def is_ours(self) -> bool:
        """Whether `init` wrote this command, rather than the user."""
        return self.argv[1 : 1 + len(_PYTHON_ARGUMENTS)] == _PYTHON_ARGUMENTS

    def for_shell(self, *arguments: str) -> str:
        """Return the command for a POSIX shell, which is what runs git's hooks on every system."""
        prefix = "".join(f"{name}={shlex.quote(value)} " for name, value in self.environment.items())
        return prefix + shlex.join([*self.argv, *arguments])

    def for_hook(self, event: str, client: str) -> str:
        """Return the command for a client's hook. On Windows it must work in Git Bash, PowerShell and cmd."""
        arguments = ["hook", event, "--client", client]
        if sys.platform != "win32":
            return self.for_shell(*arguments)
        if home := self.environment.get(HOME_VARIABLE):  # Those shells have no common way to set a variable.
            arguments += ["--home", home]
        return " ".join(map(_quote_for_windows, [*self.argv, *arguments]))


def python_path() -> Path:
    """Return this Python's path, spelt the same way however Python was started.

    If a hook's command changes, Codex asks its user to trust the hook again.
    """
    running = Path(sys.executable)
    plain = running.with_name("python")
    return plain if plain.exists() and plain.samefile(running) else running


def is_our_hook(command: str) -> bool:
    """Return whether `init` wrote a hook's command."""
    return f" {' '.join(_PYTHON_ARGUMENTS)} hook " in command


def hook_event(command: str) -> str | None:
    """Return the EVENT of a shell command that runs `contextui hook EVENT`, whoever wrote it."""
    found = re.search(r"""contextui(?:\.exe)?["']? hook ([a-z-]+)""", command)
    return found[1] if found else None


def _quote_for_windows(argument: str) -> str:
    """Quote only the parts of a path that need it: PowerShell reads a command that starts with a quote as a string."""

    def quoted(name: str) -> str:
        if re.fullmatch(r"[\w.:~+-]*", name):
            return name
        if re.search("[$`]", name):  # Double quotes would expand these. Only cmd cannot read the result.
            return "".join(f"'{part}'" if part != "'" else '"\'"' for part in re.split("(')", name) if part)
        return f'"{name}"'

    return "/".join(map(quoted, re.split(r"[\\/]", argument)))


def parse_json(text: str, memo: Memo | None = None) -> Document:
    """Parse a settings file. A blank one counts as an empty object."""
    return Document(text if text.strip() else "{}\n", memo)


@dataclass(frozen=True)
class JsonEntry(Entry):
    """An entry in a JSON file. Subclasses edit the parsed document."""

    def add(self, text: str, memo: Memo) -> str:
        if not text.strip():
            memo[_WAS_BLANK] = text
        document = parse_json(text, memo)
        self._add(document)
        return document.text

    def remove(self, text: str, memo: Memo) -> str:
        document = parse_json(text, memo)
        before = document.text
        self._remove(document)
        if document.text == before:
            return text
        return memo[_WAS_BLANK] if _WAS_BLANK in memo and document.text.strip() == "{}" else document.text

    @abstractmethod
    def _add(self, document: Document) -> None: ...

    @abstractmethod
    def _remove(self, document: Document) -> None: ...


@dataclass(frozen=True)
class ListItem(JsonEntry):
    """A string in a top-level list, such as OpenCode's list of instruction files."""

    key: str
    item: str

    label = "instructions"

    def _add(self, document: Document) -> None:
        if self.item not in document.get_list(self.key):
            document.append((self.key,), self.item)

    def _remove(self, document: Document) -> None:
        if self.item in (items := document.get_list(self.key)):
            document.delete((self.key, items.index(self.item)))


@dataclass(frozen=True)
class Manifest(JsonEntry):
    """The file that makes a folder a plugin of Cursor."""

    label = "plugin"
    fields = {"name": SERVER_NAME, "description": "Instructions for contextui's tools. Written by contextui init."}

    def _add(self, document: Document) -> None:
        if not document.data:
            for key, value in self.fields.items():
                document.set((key,), value)

    def _remove(self, document: Document) -> None:
        if self.fields.items() <= document.data.items():
            for key in self.fields:
                document.delete((key,))


class Hook(NamedTuple):
    """One event on which a client runs contextui."""

    trigger: str
    """The client's name for the event."""
    event: str
    """contextui's name for the event, as in `contextui hook EVENT`."""
    matcher: str | None = None
    timeout: int = 10
    """In the client's unit: milliseconds for Gemini CLI, and seconds for the others."""
    earlier_matchers: tuple[str | None, ...] = ()
    """What earlier releases wrote instead of `matcher`. Any other matcher is the user's own."""


@dataclass(frozen=True)
class Hooks(JsonEntry):
    """contextui's hooks in a client's settings.

    They are added after the user's hooks, because Codex identifies the hooks that its user trusts by position.
    """

    commands: dict[Hook, str]
    nested: bool = True
    """Whether handlers are in groups, each with a matcher."""
    version: int | None = None
    """The "version" that the file must declare, if any."""
    is_optional: bool = False
    """Whether these are removed on their own, while our other hooks stay."""
    label: str = "hooks"

    def commands_in(self, text: str) -> list[str]:
        """Return the commands in a file that run contextui's hooks, whoever wrote them."""
        return [command for _, command in handlers(parse_json(text)) if hook_event(command)]

    def matchers_in(self, text: str, hook: Hook) -> list[str]:
        """Return the matchers under which a settings file runs `hook`. An empty matcher matches everything."""
        document = parse_json(text)
        return [str(document.get(*keys[:3], "matcher") or "") for keys, _ in _handlers_of(document, hook)]

    def _add(self, document: Document) -> None:
        if self.version and document.get("version") is None:
            document.found_empty[_ADDED_VERSION] = ""  # That dictionary is the memo.
            document.set(("version",), self.version)
        for hook, command in self.commands.items():
            found = _handlers_of(document, hook)
            if not found:
                document.append(("hooks", hook.trigger), self._config(hook, command))
            for keys, present in found:
                if is_our_hook(present):
                    document.set((*keys, "command"), command)
                    if _is_alone(document, keys) and document.get(*keys[:3], "matcher") in hook.earlier_matchers:
                        document.set((*keys[:3], "matcher"), hook.matcher)

    def _remove(self, document: Document) -> None:
        for keys, command in reversed(list(handlers(document))):
            if self._owns(command) and _is_alone(document, keys):
                self._delete_group(document, keys[:3])
            elif self._owns(command):
                document.delete(keys)
        if _ADDED_VERSION in document.found_empty and document.get("version") and not document.get("hooks"):
            document.delete(("version",))

    def _owns(self, command: str) -> bool:
        is_listed = any(hook.event == hook_event(command) for hook in self.commands)
        return is_our_hook(command) and (is_listed or not self.is_optional)

    def _delete_group(self, document: Document, group: Keys) -> None:
        document.delete(group)

    def _config(self, hook: Hook, command: str) -> dict[str, object]:
        handler = {"type": "command", "command": command, "timeout": hook.timeout}
        matcher = {"matcher": hook.matcher} if hook.matcher else {}
        return {**matcher, "hooks": [handler]} if self.nested else {**matcher, **handler}


def handlers(document: Document) -> Iterator[tuple[Keys, str]]:
    """Yield the JSON path and command of every hook handler. A path's first three keys lead to its group, if any."""
    for trigger in document.get_object("hooks"):
        for position in range(len(document.get_list("hooks", trigger))):
            group = ("hooks", trigger, position)
            inner = [(*group, "hooks", index) for index in range(len(document.get_list(*group, "hooks")))]
            for keys in (group, *inner):
                if isinstance(command := document.get(*keys, "command"), str):
                    yield keys, command


def _is_alone(document: Document, keys: Keys) -> bool:
    """Return whether a handler shares its matcher with no other."""
    return len(document.get_list(*keys[:3], "hooks")) <= 1


def _handlers_of(document: Document, hook: Hook) -> list[tuple[Keys, str]]:
    return [
        (keys, command)
        for keys, command in handlers(document)
        if keys[1] == hook.trigger and hook_event(command) == hook.event
    ]


@dataclass(frozen=True)
class Server(Entry):
    """The MCP server's entry, in the client's `table` of servers."""

    table: str
    config: dict[str, Any]

    label = "server"

    def config_in(self, text: str) -> Any:
        """Return the settings that a file has for a server named contextui, whoever wrote them, or None."""
        return parse_json(text).get(self.table, SERVER_NAME)

    def _updates(self, found: Any) -> Iterator[tuple[str, object]]:
        """Yield the keys and values to set so that the server entry `found` starts this installation.

        Yield nothing unless `init` wrote that entry.
        """
        present, wanted = Command.from_config(found), Command.from_config(self.config)
        if not present.is_ours:
            return
        if present.argv[0] != wanted.argv[0]:
            program = wanted.argv[0]
            yield "command", program if isinstance(found["command"], str) else [program, *present.argv[1:]]
        if "cwd" in self.config and "cwd" not in found and present.argv[-2:] == ("-C", WORKSPACE_FOLDER):
            yield "args", list(present.argv[1:-2])  # Earlier releases gave the folder that way.
            yield "cwd", self.config["cwd"]
        if not wanted.environment.items() <= present.environment.items():
            yield "env" if "env" in self.config else "environment", present.environment | wanted.environment


@dataclass(frozen=True)
class JsonServer(Server, JsonEntry):
    def _add(self, document: Document) -> None:
        if (found := document.get(self.table, SERVER_NAME)) is None:
            document.set((self.table, SERVER_NAME), self.config)
        for key, value in self._updates(found):
            document.set((self.table, SERVER_NAME, key), value)

    def _remove(self, document: Document) -> None:
        if Command.from_config(document.get(self.table, SERVER_NAME)).is_ours:
            document.delete((self.table, SERVER_NAME))


@dataclass(frozen=True)
class TomlServer(Server):
    """The server's entry as a TOML table.

    It has no marker comments, because Codex inserts its own tables before a file's last comment.
    """

    def config_in(self, text: str) -> Any:
        servers = parse_toml(text).get(self.table)
        return servers.get(SERVER_NAME) if isinstance(servers, dict) else None

    def add(self, text: str, memo: Memo) -> str:
        if (found := self.config_in(text)) is None:
            return self._append(text)
        if not (updates := list(self._updates(found))):
            return text
        document: Any = tomlkit.parse(text)
        for key, value in updates:
            document[self.table][SERVER_NAME][key] = _inline(value)
        return tomlkit.dumps(document)

    def remove(self, text: str, memo: Memo) -> str:
        if not Command.from_config(self.config_in(text)).is_ours:
            return text
        table = self._pattern(with_sub_tables=True)
        rest = text
        while found := table.search(rest):
            rest = cut_block(rest, *found.span())
        with suppress(UnusableFile):
            if self.config_in(rest) is None and self._other_settings(rest) == self._other_settings(text):
                return rest
        raise UnusableFile(f"its {self.table}.{SERVER_NAME} is not a table on its own")

    def with_key(self, text: str, key: str, value: object) -> str:
        """Return the text with a new key at the end of the server's table."""
        if found := self._pattern(with_sub_tables=False).search(text):
            line = f"{line_ending(text)}{key} = {_inline(value).as_string()}"
            longer = text[: found.end()] + line + text[found.end() :]
            with suppress(UnusableFile):
                if self.config_in(longer) == self.config_in(text) | {key: value}:
                    return longer
        raise UnusableFile(f"its {self.table}.{SERVER_NAME} is not a table that can be added to")

    def _pattern(self, *, with_sub_tables: bool) -> re.Pattern[str]:
        """Return a pattern for our table, without any comments between it and the next heading."""
        suffix = r"(?:\..*)?" if with_sub_tables else ""
        heading = rf"^\[{self.table}\.{SERVER_NAME}{suffix}\][^\r\n]*"
        return re.compile(heading + r"(?:(?:\s*+#.*+)*+\s*\n[ \t]*+[^\s\[#][^\r\n]*)*", re.M)

    def _append(self, text: str) -> str:
        lines = [f"{key} = {_inline(value).as_string()}" for key, value in self.config.items()]
        longer = append_block(text, line_ending(text).join([f"[{self.table}.{SERVER_NAME}]", *lines]))
        with suppress(UnusableFile):
            if self.config_in(longer) == self.config:
                return longer
        raise UnusableFile(f"its {self.table} is not a table that can be added to")

    def _other_settings(self, text: str) -> dict[str, Any]:
        data = parse_toml(text)
        data.setdefault(self.table, {}).pop(SERVER_NAME, None)
        return data


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UnusableFile(f"it is not valid TOML ({error})") from None


def _inline(value: Any) -> Item:
    if not isinstance(value, dict):
        item: Item = tomlkit.item(value)
        return item
    table = tomlkit.inline_table()
    table.update(value)
    return table

"""The server's entry, in JSON or TOML settings.

An entry that the user wrote is never touched. In one of ours, only the way to start contextui is kept up to date.
"""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomlkit

from contextui.setup.files import Unusable, line_end
from contextui.setup.json_parts import JsonPart, parsed
from contextui.setup.jsonc import Document
from contextui.setup.launch import Launch
from contextui.setup.parts import Memo, Part, appended, without

NAME = "contextui"


@dataclass(frozen=True)
class Server(Part):
    table: str
    entry: dict[str, Any]

    label = "server"

    def found_in(self, text: str) -> Any:
        return parsed(text).get(self.table, NAME)

    def _updates(self, found: Any) -> Iterator[tuple[str, Any]]:
        present, wanted = Launch.of_entry(found), Launch.of_entry(self.entry)
        if not present.is_ours:
            return
        if present.words[0] != wanted.words[0]:
            program = wanted.words[0]
            yield "command", program if isinstance(found["command"], str) else [program, *present.words[1:]]
        if not wanted.environment.items() <= present.environment.items():
            yield "env" if "env" in self.entry else "environment", present.environment | wanted.environment


@dataclass(frozen=True)
class JsonServer(Server, JsonPart):
    def _add(self, document: Document) -> None:
        if (found := document.get(self.table, NAME)) is None:
            document.set((self.table, NAME), self.entry)
        for key, value in self._updates(found):
            document.set((self.table, NAME, key), value)

    def _remove(self, document: Document) -> None:
        if Launch.of_entry(document.get(self.table, NAME)).is_ours:
            document.delete((self.table, NAME))


@dataclass(frozen=True)
class TomlServer(Server):
    """It has no marks round it: Codex puts its own new tables before a file's last comment."""

    def found_in(self, text: str) -> Any:
        servers = _toml(text).get(self.table)
        return servers.get(NAME) if isinstance(servers, dict) else None

    def add(self, text: str, memo: Memo) -> str:
        if (found := self.found_in(text)) is None:
            lines = [f"{key} = {_inline(value).as_string()}" for key, value in self.entry.items()]
            longer = appended(text, line_end(text).join([f"[{self.table}.{NAME}]", *lines]))
            with suppress(Unusable):
                if self.found_in(longer) == self.entry:
                    return longer
            raise Unusable(f"its {self.table} is not a table that can be added to")
        if not (updates := list(self._updates(found))):
            return text
        document: Any = tomlkit.parse(text)
        for key, value in updates:
            document[self.table][NAME][key] = _inline(value)
        return tomlkit.dumps(document)

    def remove(self, text: str, memo: Memo) -> str:
        if not Launch.of_entry(self.found_in(text)).is_ours:
            return text
        # A heading, and what follows it up to the last line before the next heading that is no comment.
        table = re.compile(
            rf"^\[{self.table}\.{NAME}(?:\..*)?\][^\r\n]*(?:(?:\s*+#.*+)*+\s*\n[ \t]*+[^\s\[#][^\r\n]*)*", re.M
        )
        rest = text
        while found := table.search(rest):
            rest = without(rest, *found.span())
        with suppress(Unusable):
            if self.found_in(rest) is None and self._others(rest) == self._others(text):
                return rest
        raise Unusable(f"its {self.table}.{NAME} is not a table on its own")

    def _others(self, text: str) -> dict[str, Any]:
        data = _toml(text)
        data.setdefault(self.table, {}).pop(NAME, None)
        return data


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Unusable(f"it is not valid TOML ({error})") from None


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update(value)
    return table

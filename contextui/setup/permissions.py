"""The setting that lets a client call contextui's tools without asking. It never overrides the user's own choice."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from contextui.setup.client_config import SERVER_NAME, Command, JsonEntry, Server, TomlServer, parse_json, parse_toml
from contextui.setup.config_files import Entry, Memo, UnusableFile, display_path, read_text
from contextui.setup.jsonc import Document, object_at

_GRANTED = "(permission)"  # The `Memo` key that tells our permission from the same one written by the user.
_CLAUDE_RULE = f"mcp__{SERVER_NAME}"
GEMINI_PREFIX = f"mcp_{SERVER_NAME}_"
_GEMINI_TRUST_PRIORITY = 200  # A trusted server ranks as a user's policy of this priority.


class Restriction(NamedTuple):
    """A rule of the user's that denies some of contextui's tools, or has the client ask before it calls them."""

    path: Path
    rule: str
    denies: bool
    covers_all: bool

    def __str__(self) -> str:
        return f"{display_path(self.path)} has the {'deny' if self.denies else 'ask'} rule {self.rule}"


@dataclass(frozen=True)
class Permission(Entry):
    """The permission for the tools of the server that `init` wrote."""

    server: Server

    label = "permission"
    setting = ""
    """The setting, as it is shown to the user."""
    is_inherited = False
    """Whether it also covers a server that a project's own settings name contextui."""

    @abstractmethod
    def is_decided_in(self, text: str) -> bool:
        """Return whether a file has this setting, whoever wrote it and whatever its value."""

    def objection(self) -> str | None:
        """Return the reason why `init` must not grant the permission, if there is one."""
        try:
            return next(self._objections(), None)
        except UnusableFile:
            return f"{display_path(self.server.path)} cannot be used"

    def _objections(self) -> Iterator[str]:
        if _is_users_own(self.server.config_in(read_text(self.server.path))):
            yield "its contextui server is your own"


@dataclass(frozen=True)
class ClaudePermission(Permission, JsonEntry):
    """An allow rule. Claude Code matches it by the server's name, and lets any deny or ask rule win over it."""

    setting = f'"{_CLAUDE_RULE}" in permissions.allow'
    is_inherited = True

    def is_decided_in(self, text: str) -> bool:
        allowed = parse_json(text).get_list("permissions", "allow")
        return _CLAUDE_RULE in allowed or f"{_CLAUDE_RULE}__*" in allowed

    def _objections(self) -> Iterator[str]:
        yield from super()._objections()
        state = parse_json(read_text(self.server.path))
        for folder in state.get_object("projects"):
            if _is_users_own(state.get("projects", folder, self.server.table, SERVER_NAME)):
                yield f"it would also cover your own contextui server in {display_path(Path(folder))}"
        yield from (str(rule) for rule in claude_restrictions(self.path) if rule.covers_all)

    def _add(self, document: Document) -> None:
        if not self.is_decided_in(document.text):
            document.found_empty[_GRANTED] = ""
            document.append(("permissions", "allow"), _CLAUDE_RULE)

    def _remove(self, document: Document) -> None:
        allowed = document.get_list("permissions", "allow")
        if document.found_empty.pop(_GRANTED, None) is not None and _CLAUDE_RULE in allowed:
            document.delete(("permissions", "allow", allowed.index(_CLAUDE_RULE)))


@dataclass(frozen=True)
class CodexPermission(Permission):
    """A key in the server's table, which is removed with that table. A tool's own approval mode wins over it."""

    server: TomlServer

    key = "default_tools_approval_mode"
    setting = f'{key} = "approve" in the server\'s entry'
    is_inherited = True  # Codex merges a trusted project's table into the user's, key by key.

    def is_decided_in(self, text: str) -> bool:
        return self.key in object_at(self.server.config_in(text))

    def add(self, text: str, memo: Memo) -> str:
        if self.is_decided_in(text) or not self.server.is_in(text):
            return text
        return self.server.with_key(text, self.key, "approve")

    def remove(self, text: str, memo: Memo) -> str:
        return text


@dataclass(frozen=True)
class GeminiPermission(Permission, JsonEntry):
    """A key in the server's entry."""

    setting = '"trust": true in the server\'s entry'

    def is_decided_in(self, text: str) -> bool:
        return "trust" in object_at(self.server.config_in(text))

    def _objections(self) -> Iterator[str]:
        yield from super()._objections()
        for rule, priority in gemini_policies(self.path):
            if priority <= _GEMINI_TRUST_PRIORITY:
                yield f"{rule}, which it would override"

    def _add(self, document: Document) -> None:
        if self.server.is_in(document.text) and not self.is_decided_in(document.text):
            document.found_empty[_GRANTED] = ""
            document.set((self.server.table, SERVER_NAME, "trust"), True)

    def _remove(self, document: Document) -> None:
        keys = (self.server.table, SERVER_NAME, "trust")
        if document.found_empty.pop(_GRANTED, None) is not None and document.get(*keys) is True:
            document.delete(keys)


def claude_restrictions(path: Path) -> Iterator[Restriction]:
    """Yield the deny and ask rules about contextui's tools in one of Claude Code's settings files."""
    with suppress(UnusableFile):
        settings = parse_json(read_text(path))
        for kind in ("deny", "ask"):
            for rule in map(str, settings.get_list("permissions", kind)):
                covers_all = rule == _CLAUDE_RULE or fnmatchcase(f"{_CLAUDE_RULE}__", rule)
                if covers_all or rule.startswith(f"{_CLAUDE_RULE}__"):
                    yield Restriction(path, rule, kind == "deny", covers_all)


def gemini_policies(settings: Path) -> Iterator[tuple[Restriction, float]]:
    """Yield the deny and ask rules about contextui's tools in the user's Gemini policies, each with its priority."""
    places = [settings.with_name("policies")]
    with suppress(UnusableFile):
        places += [Path(str(name)).expanduser() for name in parse_json(read_text(settings)).get_list("policyPaths")]
    for path in (path for place in places for path in ([place] if place.is_file() else sorted(place.glob("*.toml")))):
        with suppress(UnusableFile):
            for rule in map(object_at, _as_list(parse_toml(read_text(path)).get("rule"))):
                yield from _gemini_policy(path, rule)


def _gemini_policy(path: Path, rule: dict[str, Any]) -> Iterator[tuple[Restriction, float]]:
    server, priority = rule.get("mcpName"), rule.get("priority")
    if rule.get("decision") not in ("deny", "ask_user") or server not in (None, "*", SERVER_NAME):
        return
    for tool in map(str, _as_list(rule.get("toolName", "*"))):
        name = f"mcp_{server}_{tool}" if server and not tool.startswith("mcp_") else tool
        covers_all = fnmatchcase(GEMINI_PREFIX, name)
        if covers_all or name.startswith((GEMINI_PREFIX, "mcp_*_")):
            is_always = covers_all and not rule.keys() & {"modes", "argsPattern", "toolAnnotations", "subagent"}
            restriction = Restriction(path, name, rule["decision"] == "deny", is_always)
            yield restriction, priority if isinstance(priority, int | float) else 0


def _is_users_own(config: object) -> bool:
    return config is not None and not Command.from_config(config).is_ours


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]

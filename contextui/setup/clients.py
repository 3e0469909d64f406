"""The agent clients, and what each needs.

Everything goes into the user's own settings. Files in a project would be missing from its new worktrees until they
were committed, and would then hand this machine's paths to everyone. A post-checkout hook could copy them, but tools
that add worktrees often skip it, and a relative `core.hooksPath` is itself missing from a new worktree.
"""

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from contextui.setup import files
from contextui.setup.json_parts import Hook, Hooks, Listed, OptionalHooks, parsed
from contextui.setup.launch import Launch
from contextui.setup.parts import Part, Section
from contextui.setup.servers import JsonServer, Server, TomlServer

INSTRUCTIONS = """\
## Project memory

The `contextui` MCP server holds the current project's memory, shared with its developers and other agents.

- Call `brief` before starting work, unless a contextui briefing is already in the conversation.
- `search` before deciding something that may have been decided, or tried, before.
- `save` decisions, dead ends and facts that the code does not show: the point first, then the reason."""

_SESSION_START = Hook("SessionStart", "session-start", "startup|resume|clear|compact|fork")
_PRE_COMPACT = Hook("PreCompact", "pre-compact")
_POST_COMPACT = Hook("PostCompact", "post-compact")
HOOKS: dict[str, Sequence[Hook]] = {
    "claude-code": [
        _SESSION_START,
        _PRE_COMPACT,
        _POST_COMPACT,
        Hook("SessionEnd", "session-end", timeout=5),
        Hook("PostToolUse", "plan-approved", "ExitPlanMode"),
    ],
    "codex": [_SESSION_START, _PRE_COMPACT, _POST_COMPACT, Hook("SessionEnd", "session-end", timeout=3)],
    "cursor": [
        Hook("sessionStart", "session-start"),
        Hook("preCompact", "pre-compact"),
        Hook("sessionEnd", "session-end"),
    ],
    # Gemini's matchers are exact strings, so only none covers every source. It counts in milliseconds.
    "gemini": [
        Hook("SessionStart", "session-start", timeout=10_000),
        Hook("PreCompress", "pre-compact", timeout=10_000),
        Hook("SessionEnd", "session-end", timeout=5_000),
    ],
    "vscode": [Hook("SessionStart", "session-start"), _PRE_COMPACT],
}
BEFORE_EDIT = {
    "claude-code": Hook("PreToolUse", "before-edit", "Edit|Write|MultiEdit|NotebookEdit", timeout=5),
    "codex": Hook("PreToolUse", "before-edit", "apply_patch", timeout=5),
}

WORKSPACE = "${workspaceFolder}"
"""Editors start a user's servers outside the project, and fill this in."""


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    program: str
    folder: Path
    """It exists once the client has been run."""
    project_file: str
    """A project's own servers, which override the user's."""
    server: Server
    hooks: Hooks | None
    instructions: Sequence[Part]
    former: Sequence[Part] = ()
    """Where the instructions would have gone before the user's files changed."""
    next_step: str = ""

    @property
    def parts(self) -> list[Part]:
        return [self.server, *filter(None, [self.hooks]), *self.instructions]

    def is_in_use(self, root: Path) -> bool:
        return self.folder.is_dir() or (root / self.project_file).exists() or bool(shutil.which(self.program))

    def is_connected(self) -> bool:
        return any(map(is_present, self.parts))


def is_present(part: Part) -> bool:
    try:
        return part.is_in(files.text_of(part.path))
    except files.Unusable:
        return False


def every(launch: Launch) -> dict[str, Client]:
    return {client.name: client for client in (make(launch) for make in _CLIENTS)}


def before_edit(client: Client, launch: Launch) -> OptionalHooks | None:
    if not (client.hooks and (hook := BEFORE_EDIT.get(client.name))):
        return None
    return OptionalHooks(client.hooks.path, {hook: launch.hook(hook.event, client.name)})


def borrows_hooks(client: Client, connected: Collection[str]) -> bool:
    """Cursor also runs the hooks in ~/.claude, so with its own each would fire twice."""
    return client.name == "cursor" and "claude-code" in connected and _claude_folder() == Path.home() / ".claude"


def _claude_code(launch: Launch) -> Client:
    folder = _claude_folder()
    state = _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    server = JsonServer(state, "mcpServers", {"type": "stdio", **_entry(launch)})
    hooks = Hooks(folder / "settings.json", _commands(launch, "claude-code"))
    rule = Section(folder / "rules" / "contextui.md", INSTRUCTIONS)  # A new CLAUDE.md could hide an AGENTS.md.
    return Client("claude-code", "Claude Code", "claude", folder, ".mcp.json", server, hooks, [rule])


def _codex(launch: Launch) -> Client:
    folder = _folder("CODEX_HOME", Path.home() / ".codex")
    server = TomlServer(folder / "config.toml", "mcp_servers", {**_entry(launch), "startup_timeout_sec": 30})
    hooks = Hooks(folder / "hooks.json", _commands(launch, "codex"))
    read, unread = (Section(folder / name, INSTRUCTIONS) for name in ("AGENTS.md", "AGENTS.override.md"))
    with suppress(files.Unusable):
        if files.text_of(unread.path).strip():
            read, unread = unread, read
    step = "In Codex, trust the new hooks under /hooks."
    return Client("codex", "Codex", "codex", folder, ".codex/config.toml", server, hooks, [read], [unread], step)


def _cursor(launch: Launch) -> Client:
    folder = Path.home() / ".cursor"
    server = JsonServer(folder / "mcp.json", "mcpServers", {"type": "stdio", **_entry(launch, "-C", WORKSPACE)})
    hooks = Hooks(folder / "hooks.json", _commands(launch, "cursor"), nested=False, version=1)
    rule = Section(folder / "rules" / "contextui.mdc", INSTRUCTIONS, "---\nalwaysApply: true\n---\n")
    return Client("cursor", "Cursor", "cursor", folder, ".cursor/mcp.json", server, hooks, [rule])


def _gemini(launch: Launch) -> Client:
    folder = _folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    settings, name = folder / "settings.json", "GEMINI.md"
    with suppress(files.Unusable):
        match parsed(files.text_of(settings)).get("context", "fileName"):
            case [str(chosen), *_] | str(chosen) if chosen:
                name = chosen
    server, hooks = JsonServer(settings, "mcpServers", _entry(launch)), Hooks(settings, _commands(launch, "gemini"))
    read = [Section(folder / name, INSTRUCTIONS)]
    former = [Section(folder / other, INSTRUCTIONS) for other in ("GEMINI.md", "AGENTS.md") if other != name]
    return Client("gemini", "Gemini CLI", "gemini", folder, ".gemini/settings.json", server, hooks, read, former)


def _vscode(launch: Launch) -> Client:
    folder = platformdirs.user_config_path("Code", appauthor=False, roaming=True) / "User"
    copilot = Path.home() / ".copilot"
    server = JsonServer(folder / "mcp.json", "servers", {"type": "stdio", **_entry(launch, "-C", WORKSPACE)})
    hooks = Hooks(copilot / "hooks" / "contextui.json", _commands(launch, "vscode"), nested=False)
    rule = Section(copilot / "instructions" / "contextui.instructions.md", INSTRUCTIONS, '---\napplyTo: "**"\n---\n')
    return Client("vscode", "VS Code", "code", folder, ".vscode/mcp.json", server, hooks, [rule])


def _opencode(launch: Launch) -> Client:
    folder = _folder("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    plain, commented = folder / "opencode.json", folder / "opencode.jsonc"
    settings, other = (commented, plain) if commented.exists() else (plain, commented)
    entry: dict[str, Any] = {"type": "local", "command": [*launch.words, "mcp"], "timeout": 30_000}
    entry |= {"environment": launch.environment} if launch.environment else {}
    rule = Section(folder / "contextui.md", INSTRUCTIONS)  # A new AGENTS.md would hide ~/.claude/CLAUDE.md from it.
    server, listed = JsonServer(settings, "mcp", entry), Listed(settings, "instructions", str(rule.path))
    former = [JsonServer(other, "mcp", entry), Listed(other, "instructions", str(rule.path))]
    return Client("opencode", "OpenCode", "opencode", folder, "opencode.json", server, None, [listed, rule], former)


_CLIENTS: Sequence[Callable[[Launch], Client]] = (_claude_code, _codex, _cursor, _gemini, _vscode, _opencode)


def _claude_folder() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _entry(launch: Launch, *options: str) -> dict[str, Any]:
    entry = {"command": launch.words[0], "args": [*launch.words[1:], "mcp", *options]}
    return {**entry, "env": launch.environment} if launch.environment else entry


def _commands(launch: Launch, client: str) -> dict[Hook, str]:
    return {hook: launch.hook(hook.event, client) for hook in HOOKS[client]}

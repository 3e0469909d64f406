"""The supported agent clients: where each keeps its settings, and what `init` adds to them.

Everything goes into the user's own settings. Files in a project would be missing from new worktrees until they were
committed, and would then give this machine's paths to everyone. A post-checkout hook could copy them, but tools that
add worktrees often skip it, and a relative `core.hooksPath` is itself missing from a new worktree.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import platformdirs

from contextui import paths
from contextui.setup.client_config import (
    WORKSPACE_FOLDER,
    Command,
    Hook,
    Hooks,
    JsonServer,
    ListItem,
    Manifest,
    Server,
    TomlServer,
    parse_json,
)
from contextui.setup.codex_hooks import CodexHooks
from contextui.setup.config_files import Entry, MarkedBlock, UnusableFile, read_text
from contextui.setup.opencode_plugin import NoDownloadRetries, Plugin
from contextui.setup.permissions import ClaudePermission, CodexPermission, GeminiPermission, Permission

_INSTRUCTIONS = """\
## Project memory

The `contextui` MCP server holds the current project's memory, shared with its developers and other agents.

- Call `brief` before starting work, unless a contextui briefing is already in the conversation.
- `search` before deciding something that may have been decided, or tried, before.
- `save` decisions, dead ends and facts that the code does not show: the point first, then the reason.
  If that replaces an older note, name it in `supersedes`.
- Claim an issue with `work` before starting on it, and close it when it is done.
- Before you stop, call `session` with `wrap_up`: what was done, and what remains."""

_SESSION_START = Hook("SessionStart", "session-start", "startup|resume|clear|compact|fork")
_PRE_COMPACT = Hook("PreCompact", "pre-compact")
_POST_COMPACT = Hook("PostCompact", "post-compact")
_PROMPT = Hook("UserPromptSubmit", "prompt")
_SUBAGENT_START = Hook("SubagentStart", "subagent-start")
_HOOKS: dict[str, Sequence[Hook]] = {
    "claude-code": [
        _SESSION_START,
        _PROMPT,
        Hook("PostToolUseFailure", "tool-failed", "Bash|PowerShell"),
        _SUBAGENT_START,
        _PRE_COMPACT,
        _POST_COMPACT,
        Hook("SessionEnd", "session-end", timeout=5),
        Hook("PostToolUse", "plan-approved", "ExitPlanMode"),
        Hook("PostToolUse", "folder-changed", "EnterWorktree|ExitWorktree"),
    ],
    "codex": [
        _SESSION_START,
        _PROMPT,
        _SUBAGENT_START,
        _PRE_COMPACT,
        _POST_COMPACT,
        Hook("SessionEnd", "session-end", timeout=3),
    ],
    "cursor": [
        Hook("sessionStart", "session-start"),
        Hook("beforeSubmitPrompt", "prompt"),
        Hook("postToolUseFailure", "tool-failed"),
        Hook("preCompact", "pre-compact"),
        Hook("sessionEnd", "session-end"),
    ],
    # Gemini matches sources as exact strings, so SessionStart has no matcher. Its timeouts are in milliseconds.
    "gemini": [
        Hook("SessionStart", "session-start", timeout=10_000),
        Hook("BeforeAgent", "prompt", timeout=10_000),
        Hook("AfterTool", "tool-failed", "run_shell_command", timeout=10_000),
        # With the trigger "auto", it fires before every model request, whether or not anything is compressed.
        Hook("PreCompress", "pre-compact", "manual", timeout=10_000, earlier_matchers=(None,)),
        Hook("SessionEnd", "session-end", timeout=5_000),
    ],
    "vscode": [Hook("SessionStart", "session-start"), _SUBAGENT_START, _PRE_COMPACT],
}
_BEFORE_EDIT = {
    "claude-code": Hook("PreToolUse", "before-edit", "Edit|Write|MultiEdit|NotebookEdit", timeout=5),
    "codex": Hook("PreToolUse", "before-edit", "apply_patch", timeout=5),
}


@dataclass(frozen=True)
class Client:
    """An agent client, with the entries that connect it to this installation."""

    name: str
    title: str
    program: str
    folder: Path
    """The client's settings folder, which exists once the client has been run."""
    project_file: str
    """The file in which a project can declare servers that override the user's."""
    server: Server
    hooks: Hooks | None
    instructions: Sequence[Entry]
    obsolete: Sequence[Entry] = ()
    """Entries to remove, because the user's set-up has changed and the client no longer reads their files."""
    permission: Permission | None = None
    plugin: Plugin | None = None
    extras: Sequence[Entry] = ()
    """Other entries, such as copies for a client whose agents read different files."""
    trust_step: str = ""
    """What the user must do in the client before it runs what `init` added. `init` never does this for them."""

    @property
    def entries(self) -> list[Entry]:
        return [
            self.server,
            *filter(None, [self.permission, self.hooks, self.plugin]),
            *self.instructions,
            *self.extras,
        ]

    @property
    def override_warning(self) -> str:
        message = (
            f"{self.title}: this project's {self.project_file} has its own contextui server, which overrides yours"
        )
        return f"{message} and gets its permission" if self.permission and self.permission.is_inherited else message

    def is_in_use(self, root: Path) -> bool:
        return self.folder.is_dir() or (root / self.project_file).exists() or bool(shutil.which(self.program))

    def is_connected(self) -> bool:
        return any(entry.is_installed() for entry in self.entries)

    def is_overridden(self, root: Path) -> bool:
        """Return whether a project declares its own contextui server. That could be any command, so it is never run."""
        path = root / self.project_file
        try:
            return path != self.server.path and bool(self.server.config_in(read_text(path)))
        except UnusableFile:
            return False

    def before_edit_hook(self, command: Command) -> Hooks | None:
        """Return the optional hook that runs before an agent edits a file, if the client has such an event."""
        if not (self.hooks and (hook := _BEFORE_EDIT.get(self.name))):
            return None
        commands = {hook: command.for_hook(hook.event, self.name)}
        return replace(self.hooks, commands=commands, is_optional=True, label="before-edit hook")


def known_clients(home: Path) -> dict[str, Client]:
    """Return every supported client by its name."""
    command = Command.for_this_installation(home)
    clients = (describe(command) for describe in (_claude_code, _codex, _cursor, _gemini, _vscode, _opencode))
    return {client.name: client for client in clients}


def clients_in_use(home: Path, root: Path) -> list[str]:
    """Return the names of the clients that are installed, configured in this project, or already connected."""
    return [name for name, client in known_clients(home).items() if client.is_in_use(root) or client.is_connected()]


def _claude_code(command: Command) -> Client:
    folder = paths.claude_folder()
    state = paths.folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    server = JsonServer(state, "mcpServers", {"type": "stdio", **_server_config(command)})
    hooks = Hooks(folder / "settings.json", _hook_commands(command, "claude-code"))
    # A new CLAUDE.md could hide the user's AGENTS.md.
    rule = MarkedBlock(folder / "rules" / "contextui.md", _INSTRUCTIONS)
    client = Client("claude-code", "Claude Code", "claude", folder, ".mcp.json", server, hooks, [rule])
    step = "In Claude Code, trust the project's folder if it asks."
    return replace(client, permission=ClaudePermission(hooks.path, server), trust_step=step)


def _codex(command: Command) -> Client:
    folder = paths.codex_folder()
    server = TomlServer(folder / "config.toml", "mcp_servers", {**_server_config(command), "startup_timeout_sec": 30})
    hooks = CodexHooks(folder / "hooks.json", _hook_commands(command, "codex"))
    read, unread = (MarkedBlock(folder / name, _INSTRUCTIONS) for name in ("AGENTS.md", "AGENTS.override.md"))
    with suppress(UnusableFile):
        if read_text(unread.path).strip():  # Codex then reads only the override.
            read, unread = unread, read
    client = Client("codex", "Codex", "codex", folder, ".codex/config.toml", server, hooks, [read], [unread])
    step = "In Codex, trust the new hooks under /hooks."
    return replace(client, permission=CodexPermission(server.path, server), trust_step=step)


def _cursor(command: Command) -> Client:
    folder = Path.home() / ".cursor"
    config = {"type": "stdio", **_server_config(command, "-C", WORKSPACE_FOLDER)}
    server = JsonServer(folder / "mcp.json", "mcpServers", config)
    hooks = Hooks(folder / "hooks.json", _hook_commands(command, "cursor"), nested=False, version=1)
    # Cursor loads no rules from the user's folder, where earlier releases put this one, but it does from a plugin.
    plugin, header = folder / "plugins" / "local" / "contextui", "---\nalwaysApply: true\n---\n"
    rule, unread = (MarkedBlock(place / "rules" / "contextui.mdc", _INSTRUCTIONS, header) for place in (plugin, folder))
    read = [Manifest(plugin / ".cursor-plugin" / "plugin.json"), rule]
    return Client("cursor", "Cursor", "cursor", folder, ".cursor/mcp.json", server, hooks, read, [unread])


def _gemini(command: Command) -> Client:
    folder = paths.gemini_folder()
    settings, name = folder / "settings.json", "GEMINI.md"
    with suppress(UnusableFile):
        match parse_json(read_text(settings)).get("context", "fileName"):
            case [str(chosen), *_] | str(chosen) if chosen:
                name = chosen
    server = JsonServer(settings, "mcpServers", _server_config(command))
    hooks = Hooks(settings, _hook_commands(command, "gemini"))
    read = [MarkedBlock(folder / name, _INSTRUCTIONS)]
    obsolete = [MarkedBlock(folder / other, _INSTRUCTIONS) for other in ("GEMINI.md", "AGENTS.md") if other != name]
    client = Client("gemini", "Gemini CLI", "gemini", folder, ".gemini/settings.json", server, hooks, read, obsolete)
    step = "In Gemini CLI, trust the project's folder, and each worktree outside it, when it asks or with /permissions."
    return replace(client, permission=GeminiPermission(settings, server), trust_step=step)


def _vscode(command: Command) -> Client:
    folder = platformdirs.user_config_path("Code", appauthor=False, roaming=True) / "User"
    config = {"type": "stdio", **_server_config(command)}
    # VS Code offers to move servers to Copilot's file, with one project in place of the placeholder. It leaves alone
    # those that have a "cwd".
    server = JsonServer(folder / "mcp.json", "servers", {**config, "cwd": WORKSPACE_FOLDER})
    default = Path.home() / ".copilot"
    copilot = paths.folder_from("COPILOT_HOME", default)
    extras: list[Entry] = [JsonServer(copilot / "mcp-config.json", "mcpServers", {**config, "tools": ["*"]})]
    hooks, rule = _copilot_entries(command, default)
    if copilot != default:  # The Copilot agent follows that variable, and the Local agent does not.
        extras += _copilot_entries(command, copilot)
    client = Client("vscode", "VS Code", "code", folder, ".vscode/mcp.json", server, hooks, [rule])
    return replace(client, extras=extras, trust_step="In VS Code, trust the contextui server when it asks.")


def _copilot_entries(command: Command, folder: Path) -> tuple[Hooks, Entry]:
    hooks = Hooks(folder / "hooks" / "contextui.json", _hook_commands(command, "vscode"), nested=False, version=1)
    header = '---\napplyTo: "**"\n---\n'
    return hooks, MarkedBlock(folder / "instructions" / "contextui.instructions.md", _INSTRUCTIONS, header)


def _opencode(command: Command) -> Client:
    folder = paths.folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    plain, commented = folder / "opencode.json", folder / "opencode.jsonc"
    settings, other = (commented, plain) if commented.exists() else (plain, commented)
    config: dict[str, Any] = {"type": "local", "command": [*command.argv, "mcp"], "timeout": 30_000}
    if command.environment:
        config["environment"] = command.environment
    # A new AGENTS.md would stop OpenCode from reading ~/.claude/CLAUDE.md.
    rule = MarkedBlock(folder / "contextui.md", _INSTRUCTIONS)
    server, listed = JsonServer(settings, "mcp", config), ListItem(settings, "instructions", str(rule.path))
    obsolete = [JsonServer(other, "mcp", config), ListItem(other, "instructions", str(rule.path))]
    client = Client("opencode", "OpenCode", "opencode", folder, "opencode.json", server, None, [listed, rule], obsolete)
    plugin = Plugin.of(folder / "plugins" / "contextui.js", command)
    return replace(client, plugin=plugin, extras=[NoDownloadRetries(folder / ".npmrc")])


def _server_config(command: Command, *options: str) -> dict[str, Any]:
    config = {"command": command.argv[0], "args": [*command.argv[1:], "mcp", *options]}
    return {**config, "env": command.environment} if command.environment else config


def _hook_commands(command: Command, client: str) -> dict[Hook, str]:
    return {hook: command.for_hook(hook.event, client) for hook in _HOOKS[client]}

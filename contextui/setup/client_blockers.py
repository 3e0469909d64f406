"""The settings that stop a client from running contextui's hooks or tools, although `init` has added them.

A missing trust step is broken. What the user has turned off is only a warning, since they may have meant it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from contextui.errors import Action, NextStep, Option
from contextui.git import worktree
from contextui.git.location import locate
from contextui.setup import permissions
from contextui.setup.checks import Result, broken, warning
from contextui.setup.client_config import SERVER_NAME, handlers, hook_event, parse_json, parse_toml
from contextui.setup.clients import Client
from contextui.setup.codex_hooks import CodexHooks
from contextui.setup.config_files import UnusableFile, display_path, read_text, real_path
from contextui.setup.jsonc import Document, object_at
from contextui.setup.permissions import GEMINI_PREFIX, Restriction

Finder = Callable[[Client, Path], Iterator[Result]]


def of_tools(client: Client, root: Path) -> Iterator[Result]:
    """Yield what would hide contextui's tools from a client in this project, or stop a call to them."""
    if find := _TOOLS.get(client.name):
        yield from find(client, root)


def of_hooks(client: Client, root: Path) -> Iterator[Result]:
    """Yield what would stop a client from running contextui's hooks in this project."""
    if find := _HOOKS.get(client.name):
        yield from find(client, root)


def reconnect(client: Client) -> NextStep:
    return NextStep("Run {}.", Action("init", Option("client", client.name)))


def _claude_tools(client: Client, root: Path) -> Iterator[Result]:
    state, files = _load(client.server.path), _claude_files(client, root)
    if SERVER_NAME in state.get_list("projects", root.as_posix(), "disabledMcpServers"):
        yield warning(f"{client.title} has the server turned off in this project.", "Enable it there under /mcp.")
    yield from _permission(client, files, [rule for path in files for rule in permissions.claude_restrictions(path)])


def _claude_hooks(client: Client, root: Path) -> Iterator[Result]:
    path, is_off = _effective(_claude_files(client, root), "disableAllHooks")
    if is_off:
        yield _turned_off(client, "all hooks", "disableAllHooks", path)


def _claude_files(client: Client, root: Path) -> list[Path]:
    return [client.folder / "settings.json", root / ".claude/settings.json", root / ".claude/settings.local.json"]


def _codex_tools(client: Client, root: Path) -> Iterator[Result]:
    path, server = client.server.path, _server(client)
    if server.get("enabled") is False:
        yield _turned_off(client, "the server", "its enabled = false", path)
    yield from _tool_filters(client, "enabled_tools", "disabled_tools")
    mode = server.get(key := permissions.CodexPermission.key, "approve")
    rules = [] if mode == "approve" else [Restriction(path, f'{key} = "{mode}"', denies=False, covers_all=True)]
    for tool in object_at(server, "tools"):
        if (mode := object_at(server, "tools", tool).get("approval_mode", "approve")) != "approve":
            rules.append(Restriction(path, f'tools.{tool}.approval_mode = "{mode}"', denies=False, covers_all=False))
    yield from _permission(client, [path], rules)


def _codex_hooks(client: Client, root: Path) -> Iterator[Result]:
    assert isinstance(client.hooks, CodexHooks)
    with suppress(UnusableFile):  # The check of the server's entry reports this.
        features = object_at(parse_toml(read_text(client.server.path)), "features")
        for name in ("hooks", "codex_hooks"):
            if features.get(name) is False:
                yield _turned_off(client, "all hooks", f"features.{name}", client.server.path)
        states = list(client.hooks.trust())
        for state, result, reason, verb in (
            ("untrusted", broken, "you have not trusted", "Trust"),
            ("changed", broken, "have changed or moved since you trusted them", "Trust"),
            ("disabled", warning, "you have turned off", "Enable"),
        ):
            if events := ", ".join(event for event, found in states if found == state):
                yield result(f"{client.title} skips hooks that {reason}: {events}.", f"{verb} them there under /hooks.")


def _gemini_tools(client: Client, root: Path) -> Iterator[Result]:
    yield from _gemini_folders(client, root)
    files, rules = _gemini_files(client, root), [rule for rule, _ in permissions.gemini_policies(client.server.path)]
    for path in files:
        settings = _load(path)
        if SERVER_NAME in settings.get_list("mcp", "excluded"):
            yield _turned_off(client, "the server", "its entry in mcp.excluded", path)
        for table, key, prefix in (("mcp", "allowed", SERVER_NAME), ("tools", "core", GEMINI_PREFIX)):
            listed = settings.get(table, key)
            if isinstance(listed, list) and not any(str(name).startswith(prefix) or name == "*" for name in listed):
                message = f"{client.title} allows only what {table}.{key} lists, and that leaves out contextui."
                yield warning(message, f"Add {prefix}{'*' * (table == 'tools')} to it in {display_path(path)}.")
        for key in ("exclude", "confirmationRequired"):
            names = (name for name in map(str, settings.get_list("tools", key)) if name.startswith(GEMINI_PREFIX))
            rules += [Restriction(path, name, key == "exclude", name.endswith("*")) for name in names]
    if _load(path := client.folder / "mcp-server-enablement.json").get(SERVER_NAME, "enabled") is False:
        yield _turned_off(client, "the server", "its entry", path)
    yield from _tool_filters(client, "includeTools", "excludeTools")
    if _server(client).get("trust") is False:
        rules.append(Restriction(client.server.path, '"trust": false', denies=False, covers_all=True))
    yield from _permission(client, files[:1], rules)


def _gemini_folders(client: Client, root: Path) -> Iterator[Result]:
    """Report the project's untrusted worktrees. Gemini CLI starts no server and runs no hook in them."""
    is_checked = _load(client.server.path).get("security", "folderTrust", "enabled") is not False
    if not is_checked or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return
    rules = _load(Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or client.folder / "trustedFolders.json"))

    def is_trusted(folder: Path) -> bool:
        for name in sorted(rules.data, key=len, reverse=True):  # The longest rule that applies wins.
            covered = Path(name).parent if rules.get(name) == "TRUST_PARENT" else Path(name)
            if real_path(folder).is_relative_to(real_path(covered)):
                return rules.get(name) in ("TRUST_FOLDER", "TRUST_PARENT")
        return False

    effect, fix = "so it has no tools or hooks there", "Start it there, and trust the folder."
    if not is_trusted(root):
        yield broken(f"{client.title} does not trust {display_path(root)}, {effect}.", fix)
    others = [folder for folder in worktree.worktrees(locate(root)) if folder != root and folder.is_dir()]
    if names := ", ".join(display_path(folder) for folder in others if not is_trusted(folder)):
        yield warning(f"{client.title} does not trust the worktree at {names}, {effect}.", fix)


def _gemini_hooks(client: Client, root: Path) -> Iterator[Result]:
    files, settings = _gemini_files(client, root), _load(client.server.path)
    path, is_on = _effective(files, "hooksConfig", "enabled")
    if is_on is False:
        yield _turned_off(client, "all hooks", "hooksConfig.enabled", path)
    for path in files:
        disabled = _load(path).get_list("hooksConfig", "disabled")
        commands = [
            command for keys, command in handlers(settings) if (settings.get(*keys, "name") or command) in disabled
        ]
        if events := ", ".join(filter(None, map(hook_event, commands))):
            yield _turned_off(client, f"the hooks for {events}", "their entries in hooksConfig.disabled", path)


def _gemini_files(client: Client, root: Path) -> list[Path]:
    return list(dict.fromkeys([client.server.path, root / client.project_file]))


def _opencode_tools(client: Client, root: Path) -> Iterator[Result]:
    if _server(client).get("enabled") is False:
        yield _turned_off(client, "the server", 'its "enabled": false', client.server.path)
    for path in (client.server.path, root / client.project_file):
        for table in ("tools", "permission"):
            rules: list[Restriction] = []
            for pattern, value in _load(path).get_object(table).items():
                if covers_all := fnmatchcase(f"{SERVER_NAME}_", pattern):
                    rules.clear()  # The last rule that matches wins.
                if (covers_all or pattern.startswith(f"{SERVER_NAME}_")) and value in (False, "deny", "ask"):
                    rules.append(Restriction(path, f"{table}.{pattern}", value != "ask", covers_all))
            yield from _permission(client, [], rules)


def _permission(client: Client, files: Iterable[Path], rules: list[Restriction]) -> Iterator[Result]:
    """Report the user's rules against the tools, and that none of the settings `files` has the permission."""
    for rule in rules:
        effect = "does not allow" if rule.denies else "asks before it calls"
        message = f"{client.title} {effect} {'the' if rule.covers_all else 'some'} tools: {rule}."
        yield warning(message, "Remove that rule, unless you want it.")
    permission = client.permission
    if not permission or any(rule.covers_all for rule in rules):
        return
    for path in files:
        with suppress(UnusableFile):
            if permission.is_decided_in(read_text(path)):
                return
    fix = f"Set {permission.setting}, if you trust that server." if permission.objection() else reconnect(client)
    yield warning(f"{client.title} has no permission for the tools, so it asks, and without a terminal refuses.", fix)


def _tool_filters(client: Client, included: str, excluded: str) -> Iterator[Result]:
    server = _server(client)
    if key := included if included in server else excluded if server.get(excluded) else None:
        yield _turned_off(client, "some tools", f"the server's {key}", client.server.path)


def _turned_off(client: Client, what: str, setting: str, path: Path) -> Result:
    return warning(f"{client.title} has {what} turned off.", f"Remove {setting} from {display_path(path)}.")


def _effective(files: list[Path], *keys: str) -> tuple[Path, object]:
    """Return the last of the files that has a setting, and its value there."""
    values = ((path, _load(path).get(*keys)) for path in reversed(files))
    return next((pair for pair in values if pair[1] is not None), (files[0], None))


def _server(client: Client) -> dict[str, Any]:
    return object_at(client.server.config_in(read_text(client.server.path)))


def _load(path: Path) -> Document:
    """Parse a JSON file. One that cannot be used counts as empty."""
    try:
        return parse_json(read_text(path))
    except UnusableFile:
        return parse_json("")


_TOOLS: dict[str, Finder] = {
    "claude-code": _claude_tools,
    "codex": _codex_tools,
    "gemini": _gemini_tools,
    "opencode": _opencode_tools,
}
_HOOKS: dict[str, Finder] = {"claude-code": _claude_hooks, "codex": _codex_hooks, "gemini": _gemini_hooks}

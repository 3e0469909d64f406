"""The doctor's checks of the agent clients: their settings, their hooks, and whether the server starts."""

import asyncio
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO, cast

from contextui.errors import Action, Message, NextStep, Option
from contextui.git import worktree
from contextui.setup import client_blockers, git_hooks
from contextui.setup.checks import CheckContext, Result, broken, ok, warning
from contextui.setup.client_blockers import Finder, reconnect
from contextui.setup.client_config import HOME_VARIABLE, WORKSPACE_FOLDER, Command, Hook, Hooks, Server, hook_event
from contextui.setup.clients import Client
from contextui.setup.config_files import UnusableFile, display_path, read_text
from contextui.setup.opencode_plugin import Plugin
from contextui.text import counted, shorten

SERVER_TIMEOUT_SECONDS = 30.0
_MAX_ERROR_LENGTH = 300  # Of the last line that a failed server printed.
_REQUIRED_CASES = {"session-start": "startup|resume|clear", "pre-compact": "auto|manual", "post-compact": "auto|manual"}
"""The matcher values for which each hook must run, for the hooks that `init` installs without a matcher."""


def check_clients(context: CheckContext) -> Iterator[Result]:
    """Check the server entry, permission and instructions of each client in use."""
    in_use = [client for client in context.clients if client in context.connected or client.is_in_use(context.root)]
    if not in_use:
        step = NextStep("Connect one with {}.", Action("init", Option("client", "NAME")))
        yield warning("Found no coding agent.", step)
    for client in in_use:
        yield from _with_blockers(_check_entries(context, client), client_blockers.of_tools, client, context)
        if client.is_overridden(context.root):
            message = f"{client.override_warning}. It was not tried."
            yield warning(message, "Delete that entry, unless your team relies on it.")


def check_hooks(context: CheckContext) -> Iterator[Result]:
    """Check the hooks of each connected client, and the repository's git hooks if any are installed."""
    for client in context.connected:
        if client.plugin:
            yield _check_plugin(client, client.plugin)
        if client.hooks is None:
            continue
        try:
            yield from _with_blockers(
                _check_client_hooks(client, client.hooks), client_blockers.of_hooks, client, context
            )
        except UnusableFile as error:
            yield broken(f"{client.title}: cannot use {display_path(client.hooks.path)}: {error}.", "Fix that file.")
    if worktree.hooks_folder(context.root):
        hooks = git_hooks.for_repository(context.root, Command.for_this_installation(context.home))
        if any(hook.is_installed() for hook in hooks):
            yield _check_git_hooks(hooks)


def check_server(context: CheckContext) -> Iterator[Result]:
    """Start the MCP server once with each distinct command in the clients' settings.

    If no client has a command, use the one that `init` would write.
    """
    trials: dict[str, tuple[Command, list[Client]]] = {}
    for client in context.clients:
        with suppress(UnusableFile):  # `check_clients` reports this.
            if (command := _server_command(client)).argv:
                trials.setdefault(repr(command), (command, []))[1].append(client)
    for command, clients in trials.values():
        yield _try_server(command, context.root, ", ".join(client.title for client in clients), reconnect(clients[0]))
    if not trials:
        own = Command.for_this_installation(context.home)
        command = own._replace(argv=(*own.argv, "mcp"))
        yield _try_server(command, context.root, "This installation", "Reinstall contextui.")


def _with_blockers(result: Result, find: Finder, client: Client, context: CheckContext) -> list[Result]:
    """Add what blocks a client's entries to the result of checking them. Blocked entries are not reported as ok."""
    blockers = list(find(client, context.root)) if client in context.connected and result.status != "broken" else []
    return blockers if blockers and result.status == "ok" else [result, *blockers]


def _server_command(client: Client) -> Command:
    return Command.from_config(client.server.config_in(read_text(client.server.path)))


def _check_entries(context: CheckContext, client: Client) -> Result:
    title, path, run_init = client.title, display_path(client.server.path), reconnect(client)
    try:
        command = _server_command(client)
    except UnusableFile as error:
        return broken(f"{title}: cannot use {path}: {error}.", Message("Fix that file. ", run_init))
    if not command.argv and client not in context.connected:
        return warning(f"{title} is not connected.", run_init)
    if not command.argv:
        return broken(f"{title}: {path} has no contextui server.", run_init)
    if not shutil.which(command.argv[0]):
        fix = run_init if command.is_ours else Message(f"Fix or delete that entry in {path}. ", run_init)
        return broken(f"{title}: the server's command {command.argv[0]} does not exist.", fix)
    if (store := command.environment.get(HOME_VARIABLE)) not in (None, str(context.home)):
        return warning(f"{title} uses the store in {store}, not this one.", run_init)
    for entry in (*client.instructions, *client.extras):
        if not entry.is_current():
            state = "out of date" if entry.is_installed() else "missing"
            return warning(f"{title}: contextui's part of {display_path(entry.path)} is {state}.", run_init)
        if isinstance(entry, Server) and "-C" in Command.from_config(entry.config_in(read_text(entry.path))).argv:
            message = f"{title}: the server in {display_path(entry.path)} uses one folder for every project."
            return warning(message, "Remove -C and that folder from its args.")
    return ok(f"{title} has the server, in {path}, and the instructions.")


def _check_plugin(client: Client, plugin: Plugin) -> Result:
    title, path = client.title, display_path(plugin.path)
    if not plugin.is_installed():
        return broken(f"{title}: the plugin {path} is missing, so no hook runs.", reconnect(client))
    if not plugin.is_current():
        return warning(f"{title}: the plugin {path} is from another version or installation.", reconnect(client))
    return ok(f"{title}: the plugin, in {path}.")


def _check_client_hooks(client: Client, hooks: Hooks) -> Result:
    title, path, run_init = client.title, display_path(hooks.path), reconnect(client)
    text = read_text(hooks.path)
    commands = hooks.commands_in(text)
    events = list(dict.fromkeys(hook.event for hook in hooks.commands))
    if missing := [event for event in events if event not in map(hook_event, commands)]:
        message = f"{title}: {path} has no hook for {', '.join(missing)}. An earlier version may have set it up."
        return broken(message, run_init)
    if not_found := [program for program in map(_program, commands) if not shutil.which(program)]:
        return broken(f"{title}: the hooks' command {not_found[0]} does not exist.", run_init)
    for hook in hooks.commands:
        if problem := _check_matchers(hook, hooks.matchers_in(text, hook), title, path):
            return problem
    if not hooks.is_current():
        return warning(f"{title}: the hooks in {path} are for another store, installation or version.", run_init)
    installed = dict.fromkeys([*events, *filter(None, map(hook_event, commands))])
    return ok(f"{title}: {', '.join(installed)}.")


def _check_matchers(hook: Hook, matchers: list[str], title: str, path: str) -> Result | None:
    """Report the cases, such as `startup` or `resume`, for which a hook should run but that no matcher covers.

    Missing the first case counts as broken, and missing any other is a warning.
    """
    cases = (hook.matcher or _REQUIRED_CASES.get(hook.event, "")).split("|")
    missed = [case for case in cases if case and not any(_matches(matcher, case) for matcher in matchers)]
    if not missed:
        return None
    fix = f'Set its matcher to "{hook.matcher}"' if hook.matcher else "Remove its matcher"
    message = f"{title}: the {hook.trigger} hook does not run for {', '.join(missed)}."
    return Result("broken" if cases[0] in missed else "warning", message, f"{fix} in {path}.")


def _matches(matcher: str, case: str) -> bool:
    try:
        return matcher in ("", "*") or bool(re.search(matcher, case))
    except re.error:
        return False


def _program(command: str) -> str:
    """Return the program that a shell command runs, skipping any variable assignments before it."""
    try:
        return next((word for word in shlex.split(command) if not re.match(r"\w+=", word)), command)
    except ValueError:
        return command


def _check_git_hooks(hooks: list[git_hooks.GitHook]) -> Result:
    """Report the first problem with the git hooks. They are optional, so a problem is only a warning."""
    reinstall = NextStep("Run {}.", Action("init", Option("git_hooks")))
    for hook in hooks:
        path = display_path(hook.path)
        if not hook.is_installed():
            return warning(f"Git: {path} does not run contextui.", reinstall)
        if hook.is_ignored():
            return warning(f"Git ignores {path}.", "Make it executable.")
        if hook.add(text := read_text(hook.path), {}) != text:
            return warning(f"Git: {path} names another installation or store.", reinstall)
    return ok(f"Git: {', '.join(hook.path.name for hook in hooks)}.")


def _try_server(command: Command, root: Path, title: str, fix: str | NextStep) -> Result:
    """Start the server as a client would, and ask it for its tools."""
    directory = Path.home() if WORKSPACE_FOLDER in command.argv else root
    command = command._replace(argv=tuple(word.replace(WORKSPACE_FOLDER, str(root)) for word in command.argv))
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            # The cast is for Windows, where a temporary file is a wrapper object.
            tools, seconds = asyncio.run(_list_tools(command, directory, cast(TextIO, log)))
        except TimeoutError:
            problem = f"did not answer in {SERVER_TIMEOUT_SECONDS:g} s"
        except Exception as error:  # The MCP SDK raises exception groups of many types.
            log.seek(0)
            cause = log.read().strip().rpartition("\n")[2] or _innermost_message(error)
            problem = f"did not start ({shorten(cause, _MAX_ERROR_LENGTH)})"
        else:
            if "brief" in tools or (tools and "--dialect" in command.argv):
                return ok(f"{title}: the server listed {counted(len(tools), 'tool')} in {seconds:.1f} s.")
            problem = "does not offer contextui's tools"
    advice = Message(fix, f" If it still fails, `{command.for_shell()}` shows why.")
    return broken(f"{title}: the server {problem}.", advice)


async def _list_tools(command: Command, directory: Path, log: TextIO) -> tuple[list[str], float]:
    """Return the names of a server's tools, and the seconds that it took to start and list them."""
    import mcp
    from mcp.client.stdio import stdio_client

    program, *arguments = command.argv
    server = mcp.StdioServerParameters(command=program, args=arguments, env=command.environment, cwd=directory)
    started = time.monotonic()
    async with asyncio.timeout(SERVER_TIMEOUT_SECONDS), mcp.Client(stdio_client(server, log), mode="legacy") as client:
        return [tool.name for tool in (await client.list_tools()).tools], time.monotonic() - started


def _innermost_message(error: BaseException) -> str:
    return _innermost_message(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error)

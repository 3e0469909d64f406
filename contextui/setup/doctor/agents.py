"""Checks of the clients' settings."""

import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from contextui.git import worktree
from contextui.setup import files, git_hooks
from contextui.setup.clients import Client, borrows_hooks, is_present
from contextui.setup.doctor.findings import Patient, Verdict, broken, ok, warning
from contextui.setup.files import Unusable, shown
from contextui.setup.json_parts import Hook, Hooks, parsed
from contextui.setup.launch import Launch, hook_event

_UNMATCHED = {"session-start": "startup|resume|clear", "pre-compact": "auto|manual", "post-compact": "auto|manual"}
"""What a hook that is installed without a matcher has to run for."""


def clients(patient: Patient) -> Iterator[Verdict]:
    found = False
    for client in patient.clients:
        if client in patient.connected or client.is_in_use(patient.root):
            found = True
            yield _entries(patient, client)
            yield from _override(patient, client)
    if not found:
        yield warning("Found no coding agent.", "Connect one with `contextui init --client NAME`.")


def hooks(patient: Patient) -> Iterator[Verdict]:
    names = {client.name for client in patient.connected}
    for client in patient.connected:
        if client.hooks is None:
            continue
        try:
            yield _hooks(client, client.hooks, is_borrowing=borrows_hooks(client, names))
        except Unusable as error:
            yield broken(f"{client.title}: cannot use {shown(client.hooks.path)}: {error}.", "Mend that file.")
    yield from _git_hooks(patient)


def _git_hooks(patient: Patient) -> Iterator[Verdict]:
    """They are optional, and fail in silence."""
    if not worktree.hooks_folder(patient.root):
        return
    ours = git_hooks.ours(patient.root, Launch.of_this_installation(patient.home))
    if not any(map(is_present, ours)):
        return
    fix = "Run `contextui init --git-hooks`."
    for hook in ours:
        if not is_present(hook):
            yield warning(f"Git: {shown(hook.path)} does not run contextui.", fix)
        elif git_hooks.is_ignored(hook):
            yield warning(f"Git ignores {shown(hook.path)}.", "Make it executable.")
        elif hook.add(text := files.text_of(hook.path), {}) != text:
            yield warning(f"Git: {shown(hook.path)} names another installation or store.", fix)
        else:
            continue
        return
    yield ok(f"Git: {', '.join(hook.path.name for hook in ours)}.")


def launch_of(client: Client) -> Launch:
    return Launch.of_entry(client.server.found_in(files.text_of(client.server.path)))


def again(client: Client) -> str:
    return f"Run `contextui init --client {client.name}`."


def _entries(patient: Patient, client: Client) -> Verdict:
    title, path = client.title, shown(client.server.path)
    try:
        launch = launch_of(client)
    except Unusable as error:
        return broken(f"{title}: cannot use {path}: {error}.", f"Mend that file. {again(client)}")
    if not launch.words and client not in patient.connected:
        return warning(f"{title} is not connected.", again(client))
    if not launch.words:
        return broken(f"{title}: {path} has no contextui server.", again(client))
    if not shutil.which(launch.words[0]):
        fix = again(client) if launch.is_ours else f"Mend or delete that entry in {path}. {again(client)}"
        return broken(f"{title}: the server's command {launch.words[0]} does not exist.", fix)
    if (store := launch.environment.get("CONTEXTUI_HOME")) not in (None, str(patient.home)):
        return warning(f"{title} uses the store in {store}, not this one.", again(client))
    if missing := [shown(part.path) for part in client.instructions if not is_present(part)]:
        return warning(f"{title}: the instructions are missing from {missing[0]}.", again(client))
    return ok(f"{title} has the server, in {path}, and the instructions.")


def _override(patient: Patient, client: Client) -> Iterator[Verdict]:
    """It is not started: it came with the repository, and may be any command."""
    path = patient.root / client.project_file
    with suppress(Unusable):
        if path != client.server.path and replace(client.server, path=path).found_in(files.text_of(path)):
            yield warning(
                f"{client.title}: this project's {client.project_file} has its own contextui server, which overrides "
                "yours and was not tried.",
                "Delete that entry, unless your team relies on it.",
            )


def _hooks(client: Client, part: Hooks, *, is_borrowing: bool) -> Verdict:
    title, text = client.title, files.text_of(part.path)
    commands = part.installed(text)
    if is_borrowing and commands:
        return warning(f"{title} runs Claude Code's hooks as well as its own, so each fires twice.", again(client))
    if is_borrowing:
        return ok(f"{title} runs Claude Code's hooks.")
    events = list(dict.fromkeys(hook.event for hook in part.commands))
    if missing := [event for event in events if event not in map(hook_event, commands)]:
        return broken(f"{title}: {shown(part.path)} has no hook for {', '.join(missing)}.", again(client))
    if lost := [program for program in map(_program, commands) if not shutil.which(program)]:
        return broken(f"{title}: the hooks' command {lost[0]} does not exist.", again(client))
    if parsed(text).get("disableAllHooks"):
        return warning(f"{title} has all hooks turned off.", f"Take disableAllHooks out of {shown(part.path)}.")
    for hook in part.commands:
        wanted = (hook.matcher or _UNMATCHED.get(hook.event, "")).split("|")
        matchers = list(_matchers(parsed(text).get("hooks", hook.trigger), hook))
        if missed := [case for case in wanted if case and not any(_matches(one, case) for one in matchers)]:
            mend = f'Set its matcher to "{hook.matcher}"' if hook.matcher else "Remove its matcher"
            return (broken if wanted[0] in missed else warning)(
                f"{title}: the {hook.trigger} hook does not run for {', '.join(missed)}.",
                f"{mend} in {shown(part.path)}.",
            )
    return ok(f"{title}: {', '.join(events)}.")


def _matchers(groups: object, hook: Hook) -> Iterator[str]:
    """Of the entries under one trigger that run this hook."""
    for group in groups if isinstance(groups, list) else ():
        if isinstance(group, dict):
            handlers = group["hooks"] if isinstance(group.get("hooks"), list) else [group]
            if any(isinstance(one, dict) and hook_event(str(one.get("command"))) == hook.event for one in handlers):
                yield str(group.get("matcher") or "")


def _matches(matcher: str, case: str) -> bool:
    with suppress(re.error):
        return matcher in ("", "*") or bool(re.search(matcher, case))
    return False


def _program(command: str) -> str:
    with suppress(ValueError):
        return next((word for word in shlex.split(command) if not re.match(r"\w+=", word)), command)
    return command

"""`contextui hook EVENT`: what agent clients run at moments in a conversation. It never blocks or fails them."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TextIO

from contextui.errors import BadInput, ContextuiError
from contextui.hooks import clients, events
from contextui.hooks.events import EVENTS, GIT_EVENTS
from contextui.paths import STORE_FILE
from contextui.text import quoted, shorten, visible_line

PATIENCE_SECONDS = 0.5
_OPTIONS = ("--client", "--actor", "--session", "--home", "-C")


def run(arguments: Sequence[str]) -> int:
    """Always 0, since to a client 2 means "block the agent". Trouble is one line on standard error."""
    try:
        complaint = _run(arguments)
    except ContextuiError as error:
        complaint = str(error)
    except (Exception, KeyboardInterrupt) as error:
        complaint = f"Failed with {error!r}. `contextui doctor` checks the set-up."
    if complaint:
        _write(sys.stderr, f"contextui hook: {shorten(visible_line(complaint), 400)}")
    return 0


def _run(arguments: Sequence[str]) -> str | None:
    name, options = _parsed(arguments)
    if home := options.get("--home"):
        os.environ["CONTEXTUI_HOME"] = home
    if name in GIT_EVENTS:
        _run_for_git(name, options.get("-C", "."))
        return None
    event = EVENTS[name]
    payload = clients.read_payload(sys.stdin)
    client = clients.choose(options.get("--client"), payload)
    if payload.fault and event.needs_input:
        return f"{payload.fault} Nothing was done."

    from contextui.settings import default_home

    if not (default_home() / STORE_FILE).exists():  # Opening it would make it, and hooks may be set for every folder.
        return payload.fault

    from contextui.core import actors
    from contextui.core.workspace import Workspace

    folder = options.get("-C") or payload.folder
    # A hook is never the person, whose session and claims an agent's end must leave alone.
    actor = actors.recognised_agent(options.get("--actor")) or actors.unverified_agent(options.get("--client"))
    space = Workspace.open(folder, actor=actor, session=options.get("--session"), timeout=PATIENCE_SECONDS)
    try:
        if space.project and (context := event.run(space, payload, client.most_bytes)):
            _write(sys.stdout, client.reply(payload.text("hook_event_name") or event.client_name, context))
    finally:
        space.store.close()
    return payload.fault


def _run_for_git(name: str, folder: str) -> None:
    from contextui.core import actors
    from contextui.core.workspace import Workspace
    from contextui.settings import default_home

    is_told = name == "post-rewrite" and sys.stdin and not sys.stdin.isatty()
    rewritten = sys.stdin.read(clients.MAX_INPUT_BYTES).splitlines() if is_told else []
    if (default_home() / STORE_FILE).exists():
        space = Workspace.open(folder, actor=actors.SYSTEM, timeout=PATIENCE_SECONDS)
        with closing(space.store):
            if space.project and space.location.root:
                events.handle_git_event(space, rewritten)


def _parsed(arguments: Sequence[str]) -> tuple[str, dict[str, str]]:
    words, options = [], {}
    remaining = iter(arguments)
    for given in remaining:
        option, equals, value = given.partition("=")
        if option in _OPTIONS:
            options[option] = value if equals else next(remaining, "")
        elif given != "--json":
            words.append(given)
    if len(words) != 1 or words[0] not in (*EVENTS, *GIT_EVENTS):
        cause = f"There is no event {quoted(' '.join(words))}." if words else "The event is missing."
        raise BadInput(f"{cause} Use `contextui hook EVENT [--client NAME]` with one of: {', '.join(EVENTS)}.")
    return words[0], options


def _write(stream: TextIO | None, line: str) -> None:
    if stream is None:
        return
    try:
        print(line, file=stream, flush=True)
    except (OSError, ValueError):
        with suppress(OSError, ValueError):  # The client has gone. Python's own last flush would exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

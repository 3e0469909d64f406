"""Identifies who is acting: a named actor, the coding agent that runs this process, or the person."""

import getpass
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from contextui.core.secrets import mask_name
from contextui.errors import BadInput
from contextui.git.location import user_name
from contextui.model.vocabulary import MAX_TITLE_LENGTH

_AGENT_PROGRAMS = {
    "claude": "claude-code",
    "codex": "codex",
    "cursor-agent": "cursor",
    "gemini": "gemini",
    "opencode": "opencode",
}
CLIENT_NAMES = frozenset(_AGENT_PROGRAMS.values())
_CONVERSATION_VARIABLES = {"codex": ("CODEX_SESSION_ID", "CODEX_THREAD_ID"), "opencode": ("OPENCODE_CONVERSATION_ID",)}
"""The clients that run several conversations in one process, and the variables that give a shell command the id of its
own. The other clients give their server no id, so only the process can show that it belongs with a hook or a shell."""
_MAX_CONVERSATION_ID = 100
_INTERPRETERS = ("node", "bun", "deno", "sh", "bash", "dash", "zsh")
_MAX_UNVERIFIED_NAME = 60
_MAX_COMMAND_WORDS = 24


class Actor(NamedTuple):
    """Whoever performs an action: a person, an agent or the system."""

    name: str
    instance: str
    """Tells apart two agents of the same name. Undo steps, claims and the active session belong to an instance."""

    @property
    def may_be_person(self) -> bool:
        """Whether it goes by a plain name, and so is neither a recognised client nor an MCP caller."""
        return self.name == self.instance and self.name not in CLIENT_NAMES

    @property
    def is_unverified(self) -> bool:
        """Whether it is an agent that `unverified_agent` made in this process."""
        return self.instance.startswith(f"{self.name}:{os.getpid()}:")


class _Process(NamedTuple):
    pid: str
    started: str
    arguments: list[str]


SYSTEM = Actor("system", "system")


def identify(directory: Path, name: str | None = None, *, at_keyboard: bool = False) -> Actor:
    """Return the actor given by `name` or CONTEXTUI_ACTOR, else the agent that runs this process, else the user.

    With `at_keyboard`, the caller is known to be a person, so no agent is looked for.
    """
    return _named(name) or (None if at_keyboard else _enclosing_agent()) or person(directory)


def person(directory: Path) -> Actor:
    """Return the user, by their git name or else their login."""
    name = user_name(directory) or _login()
    return Actor(name, name)


def recognised_agent(name: str | None = None, client: str | None = None, conversation: str = "") -> Actor | None:
    """Like `identify`, but return None instead of falling back to the user.

    A hook or a tool call may say which `client` and `conversation` it comes from.
    """
    return _named(name) or _in_conversation(client, conversation) or _enclosing_agent()


def client_process() -> str | None:
    """Return an id for the process of the agent client that runs this one, whatever name the agent was given."""
    agent = _enclosing_agent()
    return agent.instance if agent else None


def unverified_agent(name: str | None) -> Actor:
    """Return an agent that is known only by the name it gives.

    Its instance is random, so it cannot impersonate another agent.
    """
    name = " ".join(mask_name(name or "")[0].split())[:_MAX_UNVERIFIED_NAME]
    name = name if name not in ("", SYSTEM.name) else "agent"
    return Actor(name, f"{name}:{os.getpid()}:{os.urandom(4).hex()}")


def _named(name: str | None) -> Actor | None:
    name = " ".join(mask_name(name or os.environ.get("CONTEXTUI_ACTOR", ""))[0].split())
    if name == SYSTEM.name or len(name) > MAX_TITLE_LENGTH:
        raise BadInput(f"An actor's name has at most {MAX_TITLE_LENGTH} characters and is not “system”.")
    return Actor(name, name) if name else None


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "user"


def _enclosing_agent() -> Actor | None:
    for process in _ancestors_from_proc() if Path("/proc/self").exists() else _ancestors_from_ps():
        if name := _AGENT_PROGRAMS.get(_program(process.arguments)):
            return _from_environment(name) or Actor(name, f"{name}:{process.pid}:{process.started}")
    # A sandbox hides the processes above it.
    return next(filter(None, map(_from_environment, _CONVERSATION_VARIABLES)), None)


def _from_environment(client: str) -> Actor | None:
    ids = filter(None, map(os.environ.get, _CONVERSATION_VARIABLES.get(client, ())))
    return _in_conversation(client, next(ids, ""))


def _in_conversation(client: str | None, conversation: str) -> Actor | None:
    if client not in _CONVERSATION_VARIABLES or not conversation:
        return None
    assert client
    return Actor(client, f"{client}:{re.sub(r'[^A-Za-z0-9_-]', '_', conversation[:_MAX_CONVERSATION_ID])}")


def _program(arguments: list[str]) -> str:
    """Return the name of the program that a command line runs: for an interpreter without `-c`, the script's name."""
    program = Path(arguments[0]).stem
    if program not in _INTERPRETERS and not program.lower().startswith("python"):
        return program
    for argument in arguments[1:]:
        if not argument.startswith("-"):
            return Path(argument).stem
        if not argument.startswith("--") and argument.endswith("c"):
            break
    return program


def _ancestors_from_proc() -> Iterator[_Process]:
    pid = str(os.getppid())
    while pid != "0":
        try:
            status = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].decode().split()
            arguments = os.fsdecode(Path("/proc", pid, "cmdline").read_bytes()).split("\0")
        except OSError:
            return
        yield _Process(pid, status[19], arguments)
        pid = status[1]


def _ancestors_from_ps() -> Iterator[_Process]:
    # The start time names the instance, so it must read the same whatever the caller's language and time zone.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_CTYPE": "en_US.UTF-8"}
    try:
        command = ["ps", "-axww", "-o", "pid=,ppid=,lstart=,args="]
        listing = os.fsdecode(subprocess.run(command, capture_output=True, env=environment).stdout)
    except OSError:
        return
    table = {words[0]: words for line in listing.splitlines() if len(words := line.split(maxsplit=7)) > 7}
    pid = str(os.getppid())
    while words := table.pop(pid, []):
        yield _Process(pid, "".join(words[2:7]), _arguments(words[7]))
        pid = words[1]


def _arguments(line: str) -> list[str]:
    """Split a command line from `ps`, which quotes nothing. Words that together name a file stay one argument."""
    words, arguments = line.split(" ")[:_MAX_COMMAND_WORDS], []
    while words:
        ends = range(len(words), 1, -1) if "/" in words[0] else ()
        end = next((end for end in ends if os.path.isfile(" ".join(words[:end]))), 1)  # noqa: PTH113 (never raises)
        arguments.append(" ".join(words[:end]))
        del words[:end]
    return arguments

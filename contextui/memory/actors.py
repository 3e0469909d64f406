"""Who is acting."""

import getpass
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.git.location import user_name
from contextui.vocabulary import MAX_TITLE_LENGTH

_AGENT_PROGRAMS = {
    "claude": "claude-code",
    "codex": "codex",
    "cursor-agent": "cursor",
    "gemini": "gemini",
    "opencode": "opencode",
}


class Actor(NamedTuple):
    name: str
    instance: str
    """What undo, claims and the active session belong to. Two agents of one name differ in it."""


class _Process(NamedTuple):
    pid: str
    started: str
    arguments: list[str]


SYSTEM = Actor("system", "system")


def identify(directory: Path, name: str | None = None, *, at_keyboard: bool = False) -> Actor:
    """The named actor, else the enclosing agent, else the person. Whoever is at the keyboard is no agent."""
    name = " ".join((name or os.environ.get("CONTEXTUI_ACTOR", "")).split())
    if name == SYSTEM.name or len(name) > MAX_TITLE_LENGTH:
        raise BadInput(f"An actor's name has at most {MAX_TITLE_LENGTH} characters and is not “system”.")
    if not name and not at_keyboard and (agent := _enclosing_agent()):
        return agent
    name = name or user_name(directory) or _login()
    return Actor(name, name)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "user"


def _enclosing_agent() -> Actor | None:
    for process in _ancestors_from_proc() if Path("/proc/self").exists() else _ancestors_from_ps():
        programs = [Path(argument).stem for argument in process.arguments[:2]] or [""]
        is_interpreter = programs[0] in ("node", "bun", "deno") or programs[0].startswith("python")
        if name := _AGENT_PROGRAMS.get(programs[-1] if is_interpreter else programs[0]):
            return Actor(name, f"{name}:{process.pid}:{process.started}")
    return None


def _ancestors_from_proc() -> Iterator[_Process]:
    pid = str(os.getppid())
    while pid != "0":
        try:
            status = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].decode().split()
            arguments = os.fsdecode(Path("/proc", pid, "cmdline").read_bytes()).split("\0")
        except OSError:
            return
        yield _Process(pid, status[19], [argument for argument in arguments if not argument.startswith("-")])
        pid = status[1]


def _ancestors_from_ps() -> Iterator[_Process]:
    try:
        listing = subprocess.run(
            ["ps", "-axo", "pid=,ppid=,lstart=,args="], capture_output=True, text=True, errors="replace"
        ).stdout
    except OSError:
        return
    table = {words[0]: words for line in listing.splitlines() if len(words := line.split()) > 7}
    pid = str(os.getppid())
    while words := table.pop(pid, []):
        yield _Process(pid, "".join(words[2:7]), [word for word in words[7:] if not word.startswith("-")])
        pid = words[1]

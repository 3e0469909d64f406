"""Writers, each an actor with real processes of its own, which it kills in the middle of some of its actions."""

import json
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from subprocess import PIPE
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import IO, Any

from benchmarks.bench import Site, contextui
from benchmarks.stress.actions import KINDS, UNDOABLE, Attempt, Request

_HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "stress", "version": "1"}}
_SHARE_OF_COMMANDS = 0.15
_SHARE_DOOMED = {"command": 0.5, "mcp": 0.08}
"""A server takes long to start again."""
_SHARE_AIMED, _TRANSACTION_SECONDS = 0.7, 0.01
_LOCKS = Path("/proc/locks")
_ATTEMPTS_A_SUBJECT = 20


class Writer:
    def __init__(self, site: Site, name: str, random: Random, attempts: list[Attempt], ending: Event) -> None:
        self._site, self._name, self._random, self._attempts, self._ending = site, name, random, attempts, ending
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._usual = {"command": 1.0, "mcp": 0.05}
        """How long its last action took."""
        self.killed_in_transaction = 0
        self.complaints = ""
        """What its processes wrote on standard error."""

    def run(self) -> None:
        last = None
        with TemporaryFile() as errors:
            try:
                while not self._ending.is_set():
                    last = self._attempt(last, errors)
                    self._attempts.append(last)
            finally:
                self.kill()
                for process in self._processes.values():
                    process.communicate()
            errors.seek(0)
            self.complaints += errors.read().decode(errors="replace")

    def kill(self) -> None:
        for process in list(self._processes.values()):
            process.kill()

    def _attempt(self, last: Attempt | None, errors: IO[bytes]) -> Attempt:
        undoable = last if last and last.outcome == "acknowledged" and last.kind in UNDOABLE else None
        names = [name for name in KINDS if undoable or name != "undo"]
        (kind,) = self._random.choices(names, [KINDS[name].weight for name in names])
        marker = f"m{self._random.getrandbits(40):010x}"
        if kind == "claim":  # Everyone who claims at about this time wants the same.
            marker = f"subject {len(self._attempts) // _ATTEMPTS_A_SUBJECT}"
        elif kind == "undo" and undoable:
            marker = undoable.marker
        through = "command" if self._random.random() < _SHARE_OF_COMMANDS else "mcp"
        server = self._server(errors) if through == "mcp" else None
        request, started = KINDS[kind].request(marker), time.monotonic()
        outcome, said = self._call(server, request) if server else self._command(request)
        seconds = time.monotonic() - started
        if outcome == "acknowledged":
            self._usual[through] = seconds
        elif outcome == "failed" and kind == "claim" and "claimed by" in said:
            outcome = "beaten"
        return Attempt(self._name, kind, marker, through, outcome, said, seconds)

    def _command(self, request: Request) -> tuple[str, str]:
        process = self._start("command", request.command, stdin=subprocess.DEVNULL, stderr=PIPE)
        with self._at_risk("command", earliest=0.6):  # Until then, Python is starting.
            out, err = (stream.decode(errors="replace") for stream in process.communicate())
        self.complaints += err
        if process.returncode == -signal.SIGKILL:
            return "acknowledged" if out else "killed", out  # What it printed is a promise.
        return "failed" if process.returncode else "acknowledged", out + err

    def _call(self, server: "subprocess.Popen[bytes]", request: Request) -> tuple[str, str]:
        with self._at_risk("mcp", earliest=0):
            reply = _ask(server, "tools/call", {"name": request.tool, "arguments": request.arguments})
        if reply is None:
            return "killed" if server.wait() == -signal.SIGKILL else "failed", "The server ended."
        return "failed" if reply.get("result", {"isError": True}).get("isError") else "acknowledged", str(reply)

    def _server(self, errors: IO[bytes]) -> "subprocess.Popen[bytes]":
        if (server := self._processes.get("mcp")) and server.poll() is None:
            return server
        if server:
            server.communicate()
        server = self._start("mcp", ["mcp"], stdin=PIPE, stderr=errors)
        _ask(server, "initialize", _HANDSHAKE)
        _send(server, {"method": "notifications/initialized"})
        return server

    def _start(self, through: str, arguments: list[str], **streams: Any) -> "subprocess.Popen[bytes]":
        command, site = contextui("--actor", self._name, *arguments), self._site
        process = subprocess.Popen(command, cwd=site.repository, env=site.environment, stdout=PIPE, **streams)
        self._processes[through] = process
        if self._ending.is_set():
            process.kill()
        return process

    @contextmanager
    def _at_risk(self, through: str, earliest: float) -> Iterator[None]:
        """Perhaps kill the process during the action: at any moment, or shortly after it takes the write lock."""
        process, is_over = self._processes[through], Event()
        is_doomed = self._random.random() < _SHARE_DOOMED[through]
        is_aimed = self._random.random() < _SHARE_AIMED and _LOCKS.exists()
        moment = self._random.uniform(earliest, 1.05) * self._usual[through]
        after_locking = self._random.uniform(0, _TRANSACTION_SECONDS)

        def strike() -> None:
            while is_aimed and not _is_writing(process.pid) and not is_over.wait(0.001):
                pass
            if not is_over.wait(after_locking if is_aimed else moment):
                self.killed_in_transaction += _is_writing(process.pid)
                process.kill()

        killer = Thread(target=strike if is_doomed else None)
        killer.start()
        yield
        is_over.set()
        killer.join()


def _is_writing(pid: int) -> bool:
    """SQLite's write lock is byte 120 of the log's index. Only Linux tells who has it."""
    return _LOCKS.exists() and bool(re.search(rf"WRITE +{pid} \S+ 120 120", _LOCKS.read_text()))


def _send(server: "subprocess.Popen[bytes]", message: dict[str, Any]) -> None:
    assert server.stdin
    with suppress(BrokenPipeError):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.stdin.flush()


def _ask(server: "subprocess.Popen[bytes]", method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    assert server.stdout
    _send(server, {"id": 1, "method": method, "params": params})
    line = server.stdout.readline()
    return json.loads(line) if line.endswith(b"\n") else None

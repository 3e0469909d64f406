"""Drives `codex app-server`, the process behind Codex's terminal interface that runs all of its conversations."""

import itertools
import json
import subprocess
import threading
from collections.abc import Callable

from tests.clients.machine import DEADLINE, wait_for
from tests.clients.wire import Json
from tests.clients.workstation import Workstation


class CodexServer:
    def __init__(self, station: Workstation) -> None:
        self._project = str(station.project)
        with (station.folder / "app-server.log").open("a") as log:
            self._process = station.machine.start(
                ["codex", "app-server"], station.project, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        self._ids = itertools.count(1)
        self._received: list[Json] = []
        threading.Thread(target=self._read, daemon=True).start()
        self.call("initialize", clientInfo={"name": "tests", "version": "1"})
        self._send({"method": "initialized"})

    def call(self, method: str, **params: object) -> Json:
        number = next(self._ids)
        self._send({"id": number, "method": method, "params": params})
        reply = self._wait(lambda message: message.get("id") == number and "method" not in message, method)
        assert "result" in reply, reply
        return reply["result"]

    def trust(self) -> None:
        """Trust the project's folder and every hook, by the calls that the terminal interface makes."""
        hooks = self.call("hooks/list", cwds=[self._project])["data"][0]["hooks"]
        values = {
            "projects": {self._project: {"trust_level": "trusted"}},
            "hooks.state": {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks},
        }
        edits = [{"keyPath": key, "value": value, "mergeStrategy": "upsert"} for key, value in values.items()]
        self.call("config/batchWrite", edits=edits, reloadUserConfig=True)

    def start_conversation(self) -> str:
        return self.call("thread/start", cwd=self._project)["thread"]["id"]

    def send(self, conversation: str, prompt: str) -> None:
        """Send a prompt, and wait for the end of its turn."""
        turn = self.call("turn/start", threadId=conversation, input=[{"type": "text", "text": prompt}])["turn"]["id"]
        self._wait(
            lambda message: message.get("method") == "turn/completed" and message["params"]["turn"]["id"] == turn,
            f"the answer to “{prompt}”",
        )

    def end_conversation(self, conversation: str) -> None:
        # A conversation that is only left ends a minute later. Archiving ends it at once.
        self.call("thread/archive", threadId=conversation)

    def close(self) -> None:
        self._process.stdin.close()
        self._process.wait(DEADLINE)

    def _send(self, message: Json) -> None:
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def _read(self) -> None:
        with self._process.stdout as lines:
            for line in lines:
                self._received.append(json.loads(line))

    def _wait(self, matches: Callable[[Json], bool], what: str) -> Json:
        return wait_for(lambda: next(filter(matches, self._received), None), what)

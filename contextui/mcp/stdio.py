"""Starting a server on standard input and output, so that it is ready at once.

Clients send the model's first request without our tools if we are slow, and importing the SDK takes about a second.
So one thread answers the handshake and the lists, while the main thread imports the rest.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any

from contextui.mcp import deferred, listings
from contextui.mcp.handshake import Handshake, Message
from contextui.mcp.tools import Json, Toolset

_HEAD_START_SECONDS = 0.1
"""How long imports wait for the client to list the tools. They hold the interpreter's lock, which slows answers."""
_LONGEST_GREETING = 16_000


def serve(toolset: Toolset, directory: str, **caller_options: Any) -> None:
    """Answer requests until the client closes standard input."""
    # Python's own handler would wait for the thread that reads the input, and so for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    opening = _Opening(Handshake(toolset))
    opening.may_import.wait(_HEAD_START_SECONDS)

    from contextui.actions.agents import Source
    from contextui.mcp.caller import Caller

    caller = Caller(directory, **caller_options)
    if not toolset.is_dialect:
        deferred.import_all()

    def list_resources(client: str) -> Json:
        assert toolset.resources
        try:
            return listings.resources(toolset.resources, lambda: caller.workspace(Source(client)))
        finally:
            caller.close()

    # Claude Code and Gemini CLI wait for this list too, so it comes before the SDK.
    opening.list_resources_with(list_resources)

    from contextui.mcp import protocol

    protocol.serve_stdio(toolset, caller, opening.readline)


class _Opening:
    """Answers the client on a thread, up to the first message that needs the SDK. From there on, the SDK gets all."""

    def __init__(self, handshake: Handshake) -> None:
        self.may_import = Event()
        self._handshake = handshake
        self._input = os.fdopen(os.dup(0), "rb", closefd=False)  # A thread may still be waiting on it at exit.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # So that no child process takes a message.
        self._output = os.dup(1)  # The SDK will point the original at standard error.
        self._for_sdk: SimpleQueue[bytes | None] = SimpleQueue()
        self._unanswered = b""
        self._is_over = False
        self._writing = Lock()
        self._listing = Lock()
        self._list_resources: Callable[[str], Json] | None = None
        self._waiting_for_store: list[Message] = []
        Thread(target=self._answer, name="opening", daemon=True).start()

    def list_resources_with(self, function: Callable[[str], Json]) -> None:
        """Answer the requests for the list of resources, those that are waiting and later ones."""
        self._list_resources = function
        self._answer_from_store()

    def readline(self, limit: int) -> bytes:
        """Return the SDK's next line: first what it must know of the handshake, then all that was not answered."""
        if self._is_over:
            return self._input.readline(limit)
        line = self._for_sdk.get()
        if line is None:
            self._is_over, line = True, self._unanswered
            if len(line) == _LONGEST_GREETING and not line.endswith(b"\n"):
                line += self._input.readline(limit - len(line))
        return line

    def _answer(self) -> None:
        line = b""
        try:
            while message := self._handshake.recognise(line := self._input.readline(_LONGEST_GREETING)):
                if message.result is not None:
                    self._write(self._handshake.reply(message, message.result))
                elif message.id is not None:
                    self._waiting_for_store.append(message)
                    self._answer_from_store()
                if message.replay:
                    self._for_sdk.put(message.replay)
                if message.method == "tools/list":
                    self.may_import.set()
        finally:
            self._unanswered = line
            self._for_sdk.put(None)
            self.may_import.set()

    def _answer_from_store(self) -> None:
        if not self._list_resources:
            return
        with self._listing:
            while self._waiting_for_store:
                request = self._waiting_for_store.pop(0)
                try:
                    reply = self._handshake.reply(request, self._list_resources(request.client))
                except Exception:  # A bug, which must not end the server.
                    from traceback import print_exc

                    print_exc()
                    reply = self._handshake.fault(request)
                self._write(reply)

    def _write(self, line: bytes) -> None:
        # If the client has gone, the input ends too.
        with self._writing, suppress(OSError), os.fdopen(self._output, "wb", closefd=False) as output:
            output.write(line)

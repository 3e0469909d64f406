"""MCP clients of the real server: in this process, or over the standard streams of one of its own."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters, types

from contextui.mcp import protocol
from contextui.mcp.caller import Caller, Executors
from contextui.mcp.native import TOOLSET
from tests.support import TIMEOUT

ERAS = ("legacy", "auto")
SERVER = [sys.executable, "-m", "contextui", "mcp"]
HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


class Agent:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, /, **arguments):
        """Make a call that must succeed, and return its reply."""
        return await self._reply(tool, arguments, failing=False)

    async def fails(self, tool, /, **arguments):
        return await self._reply(tool, arguments, failing=True)

    async def _reply(self, tool, arguments, *, failing):
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert (bool(result.is_error), result.structured_content) == (failing, None), content.text
        return content.text


@asynccontextmanager
async def in_memory(memory, actor="agent", *, client="test-client", mode="legacy", toolset=TOOLSET):
    """Connect to a server in this process that uses the folder, store and clock of `memory`."""
    executors = Executors(Caller(memory.directory, actor=actor, clock=memory.store.clock))
    info = types.Implementation(name=client, version="1")
    try:
        async with Client(protocol.build(toolset, lambda _: executors), mode=mode, client_info=info) as connected:
            yield Agent(connected)
    finally:
        executors.close()


@asynccontextmanager
async def over_stdio(folder, actor="agent", *, mode="auto", command=SERVER, **environment):
    variables = {**os.environ, "CONTEXTUI_ACTOR": actor, **environment}
    server = StdioServerParameters(command=str(command[0]), args=list(map(str, command[1:])), cwd=folder, env=variables)
    async with Client(server, mode=mode) as connected:
        yield Agent(connected)


class Wire:
    """A server whose output is read raw. Every line of it must be JSON-RPC."""

    def __init__(self, folder, *arguments, limit=None, **environment):
        self.process = subprocess.Popen(
            [*SERVER, *map(str, arguments)],
            cwd=folder,
            env={**os.environ, **{name: str(value) for name, value in environment.items()}},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=limit,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, method, params, **envelope):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **envelope}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send(method, params, id=method)
        reply = json.loads(self.process.stdout.readline())
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", method)
        return reply["result"]

    def greet(self):
        self.ask("initialize", **HANDSHAKE)
        self.send("notifications/initialized", {})

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"]

    def hang_up(self):
        """Close the server's input, and return its exit code and remaining output."""
        out, err = self.process.communicate(timeout=TIMEOUT)
        return self.process.returncode, out.decode(), err.decode()


def ids(reply):
    return re.findall(r"\[([\w.-]{6,})\]", reply)

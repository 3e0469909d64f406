"""Serving one agent over standard input and output."""

import asyncio
import json
import os
import re
import signal
from asyncio import to_thread
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from contextui.mcp import protocol
from contextui.mcp.caller import Caller, Executors
from contextui.mcp.tools import Toolset

_GRACE_SECONDS = 1.0
MAX_MESSAGE_BYTES = 16_000_000
"""Enough for a note of the largest size, however it is escaped."""
_END_BYTES = 500
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w .:/-]{1,200}")'


def serve(toolset: Toolset, caller: Caller) -> None:
    """Answer requests until the client closes standard input."""
    executors = Executors(caller)
    server = protocol.build(toolset, lambda _: executors)

    async def run() -> None:
        lines: Any = _read_lines(lambda error: outgoing.send(SessionMessage(error)))
        async with stdio_server(lines) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # Python's own handler would wait for the thread that reads the input, and so for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    protocol.enable_garbage_collection()
    try:
        asyncio.run(run())
    except* BrokenPipeError:
        pass  # The client has gone without closing our input first.
    caller.stop_indexing()
    if not executors.close(_GRACE_SECONDS):
        os._exit(0)  # A write is still waiting for the lock. Its client has gone, and SQLite rolls it back.


async def _read_lines(refuse: Callable[[types.JSONRPCError], Awaitable[None]]) -> AsyncIterator[str]:
    """Yield the lines of standard input. A line over the limit is dropped, and answered through `refuse`.

    The SDK's own reader would hold a line of any length in memory.
    """
    wire = os.fdopen(os.dup(0), "rb", closefd=False)  # A thread may still be waiting on it at exit.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # So that no child process takes a message.
    while line := await to_thread(wire.readline, MAX_MESSAGE_BYTES):
        if len(line) < MAX_MESSAGE_BYTES or line.endswith(b"\n"):
            yield line.decode(errors="replace")
            continue
        start = line[:_END_BYTES]
        while not line.endswith(b"\n") and (more := await to_thread(wire.readline, MAX_MESSAGE_BYTES)):
            line = line[-_END_BYTES:] + more
        await refuse(_refusal(start, line[-_END_BYTES:]))


def _refusal(start: bytes, end: bytes) -> types.JSONRPCError:
    """Return the error for a message that is too long. Clients put its id before the parameters, or last."""
    found = re.search(_ID, start.partition(b'"params"')[0]) or re.search(_ID + rb"[^{}]*\}\s*$", end)
    message = (
        f"That message is over the limit of {MAX_MESSAGE_BYTES // 1_000_000} MB. Nothing was done; send less at a time."
    )
    error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=json.loads(found[1]) if found else None, error=error)

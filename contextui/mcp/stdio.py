"""Serving one agent over standard input and output, until it closes the input."""

import asyncio
import gc
import os
import signal
from typing import Any

from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from contextui.mcp import long_lines, protocol
from contextui.mcp.caller import Caller
from contextui.mcp.lanes import Lanes
from contextui.mcp.tools import Toolset

_GRACE_SECONDS = 1.0


def serve(toolset: Toolset, caller: Caller) -> None:
    lanes = Lanes(caller)
    server = protocol.build(toolset, lambda _: lanes)

    async def run() -> None:
        lines: Any = long_lines.read(lambda error: outgoing.send(SessionMessage(error)))
        async with stdio_server(lines) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # Python's own handler would wait for the thread that reads the input, and so for the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The command line all but turns the collector off, which suits only a short life.
    gc.freeze()
    gc.set_threshold(10_000)
    try:
        asyncio.run(run())
    except* BrokenPipeError:
        pass  # The client has gone without closing our input first.
    caller.stop_indexing()
    if not lanes.close(_GRACE_SECONDS):
        os._exit(0)  # A write is still waiting for the lock, and nobody for its reply. SQLite keeps it out whole.

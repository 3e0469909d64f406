"""Standard input as lines of bounded length. The SDK's own reader would hold a line of any length in memory."""

import json
import os
import re
from asyncio import to_thread
from collections.abc import AsyncIterator, Awaitable, Callable

from mcp import types

MOST_BYTES = 16_000_000
"""Room for a body at its limit, however it is escaped."""
_END_BYTES = 500
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w .:/-]{1,200}")'


async def read(refuse: Callable[[types.JSONRPCError], Awaitable[None]]) -> AsyncIterator[str]:
    """A longer line is dropped, and answered through `refuse`."""
    wire = os.fdopen(os.dup(0), "rb", closefd=False)  # A thread may still be waiting on it at exit.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # So that no child process takes a message.
    while line := await to_thread(wire.readline, MOST_BYTES):
        if len(line) < MOST_BYTES or line.endswith(b"\n"):
            yield line.decode(errors="replace")
            continue
        start = line[:_END_BYTES]
        while not line.endswith(b"\n") and (more := await to_thread(wire.readline, MOST_BYTES)):
            line = line[-_END_BYTES:] + more
        await refuse(_refusal(start, line[-_END_BYTES:]))


def _refusal(start: bytes, end: bytes) -> types.JSONRPCError:
    """Clients put a request's id before its parameters, or last."""
    found = re.search(_ID, start.partition(b'"params"')[0]) or re.search(_ID + rb"[^{}]*\}\s*$", end)
    message = f"That message is over the limit of {MOST_BYTES // 1_000_000} MB. Nothing was done; send less at a time."
    error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=json.loads(found[1]) if found else None, error=error)

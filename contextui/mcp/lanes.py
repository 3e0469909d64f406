"""The threads that calls run on, so that waiting for the store never stops the server from answering."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from contextui.mcp.caller import Caller

T = TypeVar("T")


class Lanes:
    """Writes go in the order that they came in, and reads pass them. Each lane keeps its connection warm."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._reading = ThreadPoolExecutor(1, "reading")
        self._writing = ThreadPoolExecutor(1, "writing")

    async def run(self, job: Callable[[], T], *, read_only: bool) -> T:
        return await asyncio.wrap_future((self._reading if read_only else self._writing).submit(job))

    def close(self, seconds: float | None = None) -> bool:
        """Let what is under way finish. False if that takes longer."""
        last = [self._writing.submit(self.caller.leave)]
        for lane in (self._reading, self._writing):
            last.append(lane.submit(self.caller.close))
            lane.shutdown(wait=False)
        return not wait(last, seconds).not_done

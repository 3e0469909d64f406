"""Slow work, off the screen's thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from threading import Thread
from typing import TypeVar

from contextui.core.workspace import Workspace

T = TypeVar("T")


async def aside(space: Workspace, work: Callable[[Workspace], T]) -> T:
    """On a thread, and so a connection, of its own. Give it a workspace that the screen is not using."""

    def run() -> T:
        with closing(space.store):
            return work(space)

    return await asyncio.to_thread(run)


async def in_daemon_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, whose threads are joined at exit. The work must be safe to abandon at any point."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)

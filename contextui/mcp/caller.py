"""Running an agent's tool calls, on threads that never block the server."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

from contextui.actions import agents
from contextui.actions.agents import UNKNOWN_SOURCE, Agent, Source
from contextui.errors import Action, ContextuiError, Message, NextStep
from contextui.mcp import tools
from contextui.mcp.tools import DIRECTORY, Json, Tool

T = TypeVar("T")


class Reply(NamedTuple):
    """The outcome of a tool call, before it is fitted and worded."""

    text: str | Json
    failed: bool
    notices: list[str]
    news: list[str]
    """What others did since the last call."""


class Caller(Agent):
    """A connected agent whose requests are MCP tool calls."""

    def call(self, tool: Tool, given: Mapping[str, Any], source: Source = UNKNOWN_SOURCE) -> Reply:
        """Run a tool. This never raises: a failure becomes the reply, and the server goes on."""
        space, failed = None, True
        try:
            values = tools.check_arguments(tool.name, tool.parameters, given)
            directory = next((name for name, one in tool.parameters.items() if one is DIRECTORY), None)
            space = self.workspace(source, values.pop(directory, None) if directory else None)
            is_new = not space.project
            if directory and agents.is_outside_projects(space):
                space.notices.add(
                    f"This server was started outside any project. Pass the project's folder as {directory}."
                )
            text, failed = tool.function(space, **values), False
            self.report_project(space, is_new=is_new, is_undo=tool.name == "undo")
        except ContextuiError as error:
            text = error.message
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", tool.name)
            text = Message(
                f"{tool.name} met a fault in contextui ({type(error).__name__}: {error}). ",
                NextStep("Before trying a write again, see in {} whether it was made.", Action("log")),
            )
        if space is None:
            return Reply(text, failed, [], [])
        news = self.finish_call(space)
        return Reply(text, failed, space.notices.take(), news)


class Executors:
    """The two threads that a caller's requests run on, so that waiting for the store never blocks the server.

    Writes run in the order of arrival, and reads do not wait for them. Each thread keeps its own connection.
    """

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self._reading = ThreadPoolExecutor(1, "reading")
        self._writing = ThreadPoolExecutor(1, "writing")

    async def run(self, job: Callable[[], T], *, read_only: bool) -> T:
        return await asyncio.wrap_future((self._reading if read_only else self._writing).submit(job))

    def close(self, seconds: float | None = None) -> bool:
        """Wait for running calls and close the connections. Return False if that takes longer than `seconds`."""
        last = [self._writing.submit(self.caller.leave)]
        for executor in (self._reading, self._writing):
            last.append(executor.submit(self.caller.close))
            executor.shutdown(wait=False)
        return not wait(last, seconds).not_done

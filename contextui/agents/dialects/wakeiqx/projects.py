"""Tools that take a project by name."""

from collections.abc import Callable
from typing import Any

from contextui.agents.server.tools import text
from contextui.memory import visits
from contextui.memory.workspace import Workspace

PROJECT = text("Its name", required=True)


def in_project(function: Callable[..., str]) -> Callable[..., str]:
    """The function gets that project's workspace instead of `project`."""

    def call(space: Workspace, project: str, **arguments: Any) -> str:
        with visits.visit(space, project) as there:
            return function(there, **arguments)

    return call

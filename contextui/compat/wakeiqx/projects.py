"""Tools that take a project by name."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from contextui.compat.wording import line
from contextui.core.places import projects, visits
from contextui.core.workspace import Workspace
from contextui.mcp.tools import text

PROJECT = text("Its name", required=True)


def in_project(function: Callable[..., str]) -> Callable[..., str]:
    """The function gets that project's workspace instead of `project`."""

    def call(space: Workspace, project: str, **arguments: Any) -> str:
        with visits.visit(space, project) as there:
            return function(there, **arguments)

    return call


def project_names(space: Workspace) -> dict[str, str]:
    """By uid. A deleted project's session notes stay, and can still be found."""
    return defaultdict(lambda: "a deleted project", {one.uid: line(one.name, 60) for one in projects.listing(space)})

"""Showing, editing, linking and deleting projects."""

from contextui.core import projects
from contextui.core.projects import current, delete, link, listing, update, workspace_in
from contextui.core.workspace import Workspace
from contextui.errors import Action, NextStep, NotFound
from contextui.model.items import Project

__all__ = ["current", "delete", "link", "listing", "update", "workspace_in"]


def show(space: Workspace, reference: str | None = None) -> Project:
    """Return the project named, or else this folder's."""
    found = current(space) if reference is None else projects.find(space, reference)
    if found is None:
        raise NotFound(
            "This folder has no project yet.", NextStep("Save something, or join one with {}.", Action("project.link"))
        )
    return found

"""Projects. One appears at the first write in a folder; see `Workspace`."""

from dataclasses import replace

from peewee import SQL

from contextui.core import cleaning, loading, references
from contextui.core.loading import Listing
from contextui.core.places import elsewhere, project_removal
from contextui.core.workspace import Workspace
from contextui.errors import Action, NextStep, NotFound
from contextui.model.items import Project
from contextui.model.vocabulary import RECORDS
from contextui.store.models import Record
from contextui.text import counted, quoted


def current(space: Workspace) -> Project | None:
    return loading.load(space, Project, space.project) if space.project else None


def listing(space: Workspace) -> Listing[Project]:
    is_project = Record.record == SQL("'project'")  # A literal uses the index.
    return Listing.of(space, Project, is_project & project_removal.is_listed(), Record.name)


def find(space: Workspace, reference: str) -> Project:
    return loading.load(space, Project, references.resolve(space, reference, "project", anywhere=True).uid)


def update(
    space: Workspace, *, name: str | None = None, description: str | None = None, prefix: str | None = None
) -> Project:
    """Existing issues keep their ids when the prefix changes."""
    given = cleaning.clean(space, "project", {"name": name, "description": description, "prefix": prefix})
    with space.action("edit") as action:
        action.update(space.project, given)
    return loading.load(space, Project, space.project)


def delete(space: Workspace, reference: str, *, everywhere: bool = False) -> Project:
    """Any project, as an undo step of the caller's own. `project_removal.remove` says what goes."""
    project = find(space, reference)
    if project.uid not in listing(space).uids:
        raise NotFound(f"The project {quoted(project.name)} is deleted already. Name another.")
    with elsewhere.in_project(space, project.uid) as there, space.one_step():
        gone = project_removal.remove(there, everywhere=everywhere)
        if there.has_remotes and everywhere:
            space.notices.add("Your teammates lose it too, once you and they have synced.")
        elif there.has_remotes:
            space.notices.add("It is deleted on this machine only, and does not sync until you add a remote again.")
    if counts := [counted(gone[sort], sort) for sort in RECORDS if gone[sort]]:
        space.notices.add(f"With it went {', '.join(counts)}.", NextStep("{} brings it all back.", Action("undo")))
    return replace(project, deleted=True)


def link(space: Workspace, reference: str) -> Project:
    """Attach this folder, such as a second clone, to an existing project."""
    project, former = find(space, reference), current(space)
    with space.store.transaction():
        space.attach(project.uid)
    if former and former.uid != project.uid:
        space.notices.add(f"What was saved here before stays in project {former.id}; linking to that goes back.")
    return loading.load(space, Project, project.uid)

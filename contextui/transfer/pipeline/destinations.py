"""Choosing the project that each imported record goes into.

A source with one project goes into the current project. A source with several keeps them apart, and each is attached to
its folder.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from contextui.core import cleaning, folders
from contextui.core.workspace import Workspace, existing_folder
from contextui.errors import Action, BadInput, Message, NextStep
from contextui.git.location import Location
from contextui.model.records import Fields
from contextui.store import merge, records, replay
from contextui.store.history_queries import IMPORT_VERB
from contextui.store.journal import Transaction
from contextui.text import counted, is_unicode, quoted
from contextui.transfer.pipeline import changes
from contextui.transfer.pipeline.batch import Batch, SourceProject
from contextui.transfer.pipeline.conversion import Cleaned

_NAMES = {"title": "name", "prefix": "issue prefix"}


@dataclass
class Destination:
    """A project of the store, and the records that go into it."""

    space: Workspace
    projects: list[str] = field(default_factory=list)
    """The keys of the source's projects that go here."""
    cleaned: list[Cleaned] = field(default_factory=list)
    description: Fields = field(default_factory=dict)
    """The project's own fields, as the source has them."""


class _FolderlessWorkspace(Workspace):
    """The workspace of a project whose folder is unknown or missing.

    A missing folder is still attached to the project, so the project is found if the folder reappears.
    """

    def __init__(self, caller: Workspace, folder: str | None) -> None:
        super().__init__(caller.store, Path(folder or "project"), actor=caller.actor)
        self._has_folder = bool(folder)

    @cached_property
    def location(self) -> Location:
        return Location(self.directory)

    def _folder(self) -> folders.Match:
        anchor = folders.Anchor(self.directory, None)
        if self._match is None:
            found = folders.find(self.store, self.location, ask_git=False)
            # A folder above it, which may hold many projects, does not count.
            self._match = found if self._has_folder and found.anchor == anchor else folders.Match(anchor, None)
        return self._match._replace(recorded=self._match.project is not None)

    def attach(self, project: str) -> None:
        if self._has_folder:
            super().attach(project)
        else:
            self._chosen_project = project


def choose(space: Workspace, batch: Batch, cleaned: Sequence[Cleaned]) -> list[Destination]:
    """Group the records by the project that they go into."""
    if len(batch.projects) < 2:
        description = _project_fields(space, next(iter(batch.projects.values()))) if batch.projects else {}
        return [Destination(space, list(batch.projects), list(cleaned), description)]
    by_project = defaultdict(list)
    for one in cleaned:
        by_project[one.source.projects[0]].append(one)
    found: dict[object, Destination] = {}
    # Folders of one repository become one project, which the outermost describes, so those come first.
    for key, project in sorted(batch.projects.items(), key=lambda item: len(item[1].folder or "")):
        if project.folder and ("\0" in project.folder or not is_unicode(project.folder)):
            project = batch.projects[key] = project._replace(folder=None)
        if not (project.folder or project.is_callers or by_project[key]):
            continue  # The next import could not recognise the project, and would create it again.
        target = _workspace(space, batch, project, by_project[key])
        same = target.project or (key if isinstance(target, _FolderlessWorkspace) else target.anchor.path)
        destination = found.setdefault(same, Destination(target, description=_project_fields(space, project)))
        destination.projects.append(key)
        destination.cleaned += by_project[key]
    # Inner folders' projects are created first, or one outside git would count as part of the outer folder.
    return list(found.values())[::-1]


@contextmanager
def actions(space: Workspace, destinations: Sequence[Destination]) -> Iterator[list[Transaction]]:
    """Open an action in each destination. Together they are one transaction and one undo step."""
    for one in destinations:
        one.space.preload()
    with space.one_step(), ExitStack() as stack:
        yield [stack.enter_context(one.space.action(IMPORT_VERB)) for one in destinations]


def plan_each(batch: Batch, destinations: Sequence[Destination]) -> list[changes.ChangeSet]:
    """Plan the changes to each destination, after linking the records that span several."""
    targets = {key: one for one in destinations for key in one.projects}
    for one in destinations:
        for source, values in one.cleaned:
            others = (targets[key] for key in source.projects[1:] if key in targets)
            values.update({f"spans:{other.space.project}": True for other in others if other is not one})
    return [changes.plan_changes(one.space, batch, one.cleaned) for one in destinations]


def adopted_fields(destination: Destination, change_set: changes.ChangeSet) -> Fields:
    """Return the name, description and prefix that the project should take from the source.

    A field that was edited in this store is left out.
    """
    space = destination.space
    if not (destination.description and space.project):
        return destination.description
    history = replay.histories(space.store, [space.project])[space.project]
    if len(history) > 1 and not any(step.is_new for step in change_set.steps):
        return {}
    first, now = history[0].fields, merge.fold(history)
    return {name: value for name, value in destination.description.items() if value != now.get(name) == first.get(name)}


def adoption_notices(adopted: Fields, *, dry_run: bool) -> Iterator[str]:
    """Yield a notice if the current project takes the source's name or issue prefix."""
    names = [f"{word} {quoted(adopted[name])}" for name, word in _NAMES.items() if name in adopted]
    if names:
        verb = "would take" if dry_run else "took"
        yield Message(
            f"This project {verb} the source's {' and '.join(names)}. ",
            NextStep("{} sets your own.", Action("project.edit")),
        )


def project_notices(space: Workspace, batch: Batch, targets: Sequence[Destination], *, dry_run: bool) -> Iterator[str]:
    """Yield notices about a source with several projects. Call it before the import creates the new ones."""
    if len(batch.projects) < 2:
        return
    yield f"The source keeps {counted(len(targets), 'project')} apart: {_names(batch, targets[::-1])}."
    if new := sum(one.space is not space and not one.space.project for one in targets):
        yield f"{'This would make' if dry_run else 'This made'} {counted(new, 'project')} besides this folder's."
    if absent := [one for one in targets[::-1] if isinstance(one.space, _FolderlessWorkspace)]:
        yield Message(
            f"No folder was found for {_names(batch, absent)}. ",
            NextStep("{} attaches one.", Action("project.link", "NAME")),
        )


def _names(batch: Batch, destinations: Sequence[Destination]) -> str:
    projects = (batch.projects[one.projects[0]] for one in destinations)
    return ", ".join(project.folder or quoted(project.values.get("name") or "unnamed") for project in projects)


def _workspace(space: Workspace, batch: Batch, project: SourceProject, own: Sequence[Cleaned]) -> Workspace:
    """Return the workspace that one of the source's projects goes into."""
    if project.is_callers:
        return space
    try:
        folder = existing_folder(project.folder) if project.folder and Path(project.folder).is_absolute() else None
    except BadInput:
        folder = None
    target = (
        Workspace(space.store, folder, actor=space.actor) if folder else _FolderlessWorkspace(space, project.folder)
    )
    if folder and target.anchor == space.anchor and space.is_in_own_folder:
        return space
    if not folder and not target.project and (earlier := _imported_into(space, batch, own)):
        return space if earlier == space.project else space.fresh(project=earlier)
    return target


def _imported_into(space: Workspace, batch: Batch, own: Sequence[Cleaned]) -> str | None:
    """Return the project that an earlier import put any of these records into, or None."""
    uids = (changes.derived_uid(batch, one.source.identity) for one in own)
    return next((state.project for state in records.where(space.store, "uid", *uids)), None)


def _project_fields(space: Workspace, project: SourceProject) -> Fields:
    found: Fields = {}
    for name, value in project.values.items():
        try:
            found |= cleaning.clean(space, "project", {name: value})
        except BadInput as error:
            space.notices.add(f"The project's {name} was not taken over. {error}")
    return {name: value for name, value in found.items() if value}

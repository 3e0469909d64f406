"""Which project each record of an import goes into.

A source of one project goes into the caller's. One of several keeps them apart, each attached to its folder.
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
from contextui.store.journal import Transaction
from contextui.store.transfer_queries import IMPORT_VERB
from contextui.text import counted, is_unicode, quoted
from contextui.transfer.pipeline import changes
from contextui.transfer.pipeline.batch import Batch, SourceProject
from contextui.transfer.pipeline.conversion import Cleaned

_NAMES = {"title": "name", "prefix": "issue prefix"}


@dataclass
class Destination:
    space: Workspace
    homes: list[str] = field(default_factory=list)
    cleaned: list[Cleaned] = field(default_factory=list)
    description: Fields = field(default_factory=dict)
    """The project's own fields, as the source has them."""


class _FolderlessWorkspace(Workspace):
    """A project whose folder is unknown or is not there. Should the folder come back, it is this project's."""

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
    if len(batch.homes) < 2:
        description = _project_fields(space, next(iter(batch.homes.values()))) if batch.homes else {}
        return [Destination(space, list(batch.homes), list(cleaned), description)]
    by_home = defaultdict(list)
    for one in cleaned:
        by_home[one.source.homes[0]].append(one)
    found: dict[object, Destination] = {}
    # Outer folders first: of those in one repository, which are one project here, the outermost describes it.
    for key, home in sorted(batch.homes.items(), key=lambda item: len(item[1].folder or "")):
        if home.folder and ("\0" in home.folder or not is_unicode(home.folder)):
            home = batch.homes[key] = home._replace(folder=None)
        if not (home.folder or home.is_callers or by_home[key]):
            continue  # Nothing would tell the next import that this one has made it.
        there = _workspace(space, batch, home, by_home[key])
        same = there.project or (key if isinstance(there, _FolderlessWorkspace) else there.anchor.path)
        destination = found.setdefault(same, Destination(there, description=_project_fields(space, home)))
        destination.homes.append(key)
        destination.cleaned += by_home[key]
    # Inner folders are founded first, since one outside git would otherwise count as part of the outer.
    return list(found.values())[::-1]


@contextmanager
def actions(space: Workspace, destinations: Sequence[Destination]) -> Iterator[list[Transaction]]:
    for one in destinations:
        one.space.preload()
    with space.one_step(), ExitStack() as stack:
        yield [stack.enter_context(one.space.action(IMPORT_VERB)) for one in destinations]


def plan_each(batch: Batch, destinations: Sequence[Destination]) -> list[changes.ChangeSet]:
    places = {key: one for one in destinations for key in one.homes}
    for one in destinations:
        for source, values in one.cleaned:
            others = (places[key] for key in source.homes[1:] if key in places)
            values.update({f"spans:{other.space.project}": True for other in others if other is not one})
    return [changes.plan_changes(one.space, batch, one.cleaned) for one in destinations]


def adopted_fields(destination: Destination, plan: changes.ChangeSet) -> Fields:
    """The source's name, description and prefix for the project, where nobody has set those here."""
    space = destination.space
    if not (destination.description and space.project):
        return destination.description
    history = replay.histories(space.store, [space.project])[space.project]
    if len(history) > 1 and not any(step.is_new for step in plan.steps):
        return {}
    first, now = history[0].fields, merge.fold(history)
    return {name: value for name, value in destination.description.items() if value != now.get(name) == first.get(name)}


def adoption_notices(taken: Fields, *, dry_run: bool) -> Iterator[str]:
    names = [f"{word} {quoted(taken[name])}" for name, word in _NAMES.items() if name in taken]
    if names:
        verb = "would take" if dry_run else "took"
        yield Message(
            f"This project {verb} the source's {' and '.join(names)}. ",
            NextStep("{} sets your own.", Action("project.edit")),
        )


def project_notices(space: Workspace, batch: Batch, places: Sequence[Destination], *, dry_run: bool) -> Iterator[str]:
    """Ask before the import, which makes the projects that are new."""
    if len(batch.homes) < 2:
        return
    yield f"The source keeps {counted(len(places), 'project')} apart: {_names(batch, places[::-1])}."
    if new := sum(one.space is not space and not one.space.project for one in places):
        yield f"{'This would make' if dry_run else 'This made'} {counted(new, 'project')} besides this folder's."
    if absent := [one for one in places[::-1] if isinstance(one.space, _FolderlessWorkspace)]:
        yield Message(
            f"No folder was found for {_names(batch, absent)}. ",
            NextStep("{} attaches one.", Action("project.link", "NAME")),
        )


def _names(batch: Batch, destinations: Sequence[Destination]) -> str:
    homes = (batch.homes[one.homes[0]] for one in destinations)
    return ", ".join(home.folder or quoted(home.values.get("name") or "unnamed") for home in homes)


def _workspace(space: Workspace, batch: Batch, home: SourceProject, own: Sequence[Cleaned]) -> Workspace:
    if home.is_callers:
        return space
    try:
        folder = existing_folder(home.folder) if home.folder and Path(home.folder).is_absolute() else None
    except BadInput:
        folder = None
    there = Workspace(space.store, folder, actor=space.actor) if folder else _FolderlessWorkspace(space, home.folder)
    if folder and there.anchor == space.anchor and space.is_in_own_folder:
        return space
    if not folder and not there.project and (earlier := _imported_into(space, batch, own)):
        return space if earlier == space.project else space.fresh(project=earlier)
    return there


def _imported_into(space: Workspace, batch: Batch, own: Sequence[Cleaned]) -> str | None:
    uids = (changes.derived_uid(batch, one.source.identity) for one in own)
    return next((state.project for state in records.where(space.store, "uid", *uids)), None)


def _project_fields(space: Workspace, home: SourceProject) -> Fields:
    found: Fields = {}
    for name, value in home.values.items():
        try:
            found |= cleaning.clean(space, "project", {name: value})
        except BadInput as error:
            space.notices.add(f"The project's {name} was not taken over. {error}")
    return {name: value for name, value in found.items() if value}

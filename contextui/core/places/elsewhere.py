"""Acting for a moment in the project of another folder or of a record. What is done there is undone there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from contextui.core import loading, references
from contextui.core.workspace import Workspace, existing_folder
from contextui.model.items import Item
from contextui.store import records
from contextui.store.models import Folder

T = TypeVar("T", bound=Item)


@contextmanager
def in_folder(space: Workspace, path: str | None) -> Iterator[Workspace]:
    """The project of a folder, which may be gone if it was known. Without a path, the caller's own."""
    if not path:
        yield space
        return
    folder = Path(os.path.normpath(space.directory / os.path.expanduser(path)))  # noqa: PTH111 (never raises)
    spelled = str(folder).encode(errors="replace").decode()
    known = space.store.value(Folder.select(Folder.project).where(Folder.path == spelled))
    if known and not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        other = space.fresh(project=known)
    else:
        other = Workspace(space.store, existing_folder(folder), actor=space.actor)
    is_own = other.project == space.project and (other.project or other.anchor == space.anchor)
    with _through(space, space if is_own else other) as there:
        yield there


@contextmanager
def in_project(space: Workspace, project: str) -> Iterator[Workspace]:
    """By the project's uid. The caller stays in their session."""
    other = space
    if project != space.project:
        session = space.session()
        other = Workspace(
            space.store, space.directory, actor=space.actor, session=session and session.handle, project=project
        )
    with _through(space, other) as there:
        yield there


@contextmanager
def at_home_of(space: Workspace, sort: type[T], reference: str) -> Iterator[tuple[Workspace, T]]:
    """A record of any project, and the workspace in which to change it."""
    item = find(space, sort, reference)
    with in_project(space, item.project_uid) as home:
        yield home, item


def find(space: Workspace, sort: type[T], reference: str) -> T:
    """This project's record, else any other's. One that was moved away answers to its id where it is now."""
    record = sort.__name__.lower()
    by_id = [one for one in records.where(space.store, "handle", reference) if one.live and one.record == record]
    state = by_id[0] if len(by_id) == 1 else references.resolve(space, reference, record, anywhere=True)
    return loading.load(space, sort, state.uid)


@contextmanager
def _through(space: Workspace, other: Workspace) -> Iterator[Workspace]:
    if other is space:
        yield space
        return
    _ = other.location, other.anchor, other.settings.chosen  # Read now, in case an action of `space` takes the lock.
    with space.through(other) as there:
        yield there

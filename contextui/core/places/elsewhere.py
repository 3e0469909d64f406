"""Acting for a moment in the project of another folder or of a record. What is done there is undone there."""

from collections.abc import Iterator
from contextlib import contextmanager

from contextui.core.workspace import Workspace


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
def _through(space: Workspace, other: Workspace) -> Iterator[Workspace]:
    if other is space:
        yield space
        return
    _ = other.location, other.anchor, other.settings.chosen  # Read now, in case an action of `space` takes the lock.
    with space.delegate_to(other) as there:
        yield there

"""Working in a project that is known by its name, whatever folder the caller is in."""

from collections.abc import Iterator
from contextlib import contextmanager

from contextui.core import fields
from contextui.core.places import projects
from contextui.core.workspace import Workspace
from contextui.errors import Ambiguous
from contextui.store import records
from contextui.text import did_you_mean, fold, quoted

_LISTED = 12


class _Unfounded(Workspace):
    """In a project that does not exist yet. It appears with the first write, or not at all if that fails."""

    def __init__(self, caller: Workspace, name: str) -> None:
        super().__init__(caller.store, caller.directory, actor=caller.actor, project="unfounded")
        self._name = name

    def _ensure_project(self) -> None:
        if (uid := _named(self, self._name)) is None:
            uid = self._create_project(self._name)
            self.notice(f"This started the project {quoted(self._name)}, which has no folder.")
        self._chosen_project = uid


@contextmanager
def visit(space: Workspace, name: str) -> Iterator[Workspace]:
    """The project with that name or id; of several, the folder's own. A new name reads as an empty project."""
    name = fields.required(fields.line)(space, "project's name", name)
    uid = _named(space, name)
    if uid == space.project or (not uid and not space.project and fold(name) == fold(space.anchor.name)):
        yield space
        return
    with space.through(space.fresh(project=uid) if uid else _Unfounded(space, name)) as there:
        yield there
        if not uid and not there.last_operation:
            names = [project.name for project in projects.listing(space)]
            known = f" There are: {', '.join(map(quoted, names[:_LISTED]))}." if names else ""
            space.notice(f"There is no project {quoted(name)} yet.{did_you_mean(name, names) or known}")


def _named(space: Workspace, name: str) -> str | None:
    named = [*records.where(space.store, "name", fold(name)), *records.where(space.store, "handle", name)]
    found = {state.uid: state.handle for state in named if state.record == "project" and state.live}
    if space.project in found:
        return space.project
    if len(found) > 1:
        raise Ambiguous(f"Several projects are called {quoted(name)}. Give one's id: {', '.join(found.values())}.")
    return next(iter(found), None)

"""SaveContext's project tools, and working in the project of another folder or record.

SaveContext names a project by its folder, and lets a session or an issue belong to several. Each record stays stored in
the project where it was made, and a change is undone in that project.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from contextui.actions import sessions
from contextui.compat.savecontext import mapping
from contextui.compat.savecontext.calls import Done, listed, reader, rows, tool
from contextui.core import loading, projects, references
from contextui.core.projects import in_project
from contextui.core.workspace import Workspace, existing_folder, prefix_for
from contextui.errors import BadInput, Conflict, NotFound
from contextui.mcp.tools import Json, count, flag, text
from contextui.model.items import Item, Project
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import HOLDS
from contextui.store import compat_queries, project_queries, records
from contextui.store.project_queries import LEFT_HOME
from contextui.text import quoted

T = TypeVar("T", bound=Item)


def _create(
    space: Workspace,
    project_path: str,
    name: str | None = None,
    description: str | None = None,
    issue_prefix: str | None = None,
) -> Done:
    with in_folder(space, project_path) as there:
        if there.project in projects.listing(there).uids:
            known = _existing(there, project_path)
            raise Conflict(f"{project_path} is in the project {quoted(known.name)}. context_project_update changes it.")
        prefix = issue_prefix or (prefix_for(name) if name else None)
        with there.action("edit"):
            projects.revive(there)
            made = projects.update(there, name=name, description=description, prefix=prefix)
    return Done("Created.", _row(made))


def _list(space: Workspace, limit: int = 50, include_session_count: bool = False) -> Done:
    def row(project: Project) -> Json:
        if not include_session_count:
            return _row(project)
        with projects.in_project(space, project.uid) as there:
            return _row(project) | {"session_count": len(sessions.listing(there))}

    found = projects.listing(space)
    return listed("projects", rows(found, row, limit), len(found))


def _get(space: Workspace, project_path: str) -> Done:
    with in_folder(space, project_path) as there:
        return Done("Found.", _row(_existing(there, project_path)))


def _update(space: Workspace, project_path: str, issue_prefix: str | None = None, **texts: str) -> Done:
    with in_folder(space, project_path) as there:
        _existing(there, project_path)
        return Done("Updated.", _row(projects.update(there, prefix=issue_prefix, **texts)))


def _delete(space: Workspace, project_path: str, confirm: bool) -> Done:
    if not confirm:
        raise BadInput("Nothing was deleted. Call again with confirm=true to delete the project.")
    with in_folder(space, project_path) as there:
        project = _existing(there, project_path)
        gone = projects.delete_contents(there)
    counts = {"issues": "issue", "plans": "plan", "memory": "note", "threads": "thread"}
    data = {f"{name}_deleted": gone[item_type] for name, item_type in counts.items()} | {
        "sessions_unlinked": gone["session"]
    }
    return Done("Deleted. The developer can undo that.", {"deleted": True, **_row(project), **data})


def _existing(there: Workspace, path: str) -> Project:
    if there.project not in projects.listing(there).uids:
        raise NotFound(f"There is no project at {path}. context_project_create makes one.")
    return projects.find(there, there.project)


def _row(project: Project) -> Json:
    return {
        "id": project.id,
        "project_path": next(iter(project.folders), None),
        "name": project.name,
        "description": mapping.clipped(project.description, mapping.ROW_BYTES),
        "issue_prefix": project.prefix,
        **mapping.times(project),
    }


@contextmanager
def in_folder(space: Workspace, path: str | None) -> Iterator[Workspace]:
    """Work in a folder's project, or without a path in the caller's own. A known folder need not exist any more."""
    if not path:
        yield space
        return
    folder = Path(os.path.normpath(space.directory / os.path.expanduser(path)))  # noqa: PTH111 (never raises)
    spelled = str(folder).encode(errors="replace").decode()
    known = compat_queries.project_of_folder(space.store, spelled)
    if known and not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        other = space.fresh(project=known)
    else:
        other = Workspace(space.store, existing_folder(folder), actor=space.actor)
    if other.project == space.project and (other.project or other.anchor == space.anchor):
        yield space
        return
    other.preload()  # Git must be asked before an action of `space` takes the write lock.
    with space.delegate_to(other) as there:
        yield there


@contextmanager
def in_project_of(space: Workspace, item_type: type[T], reference: str) -> Iterator[tuple[Workspace, T]]:
    """Find a record of any project, and yield the workspace in which to change it, and the record."""
    item = find_anywhere(space, item_type, reference)
    with in_project(space, item.project_uid) as home:
        yield home, item


def find_anywhere(space: Workspace, item_type: type[T], reference: str) -> T:
    """Return a record of this project, or else of any other. A moved record is found where it is now."""
    record = item_type.__name__.lower()
    by_id = [one for one in records.where(space.store, "handle", reference) if one.live and one.record == record]
    state = by_id[0] if len(by_id) == 1 else references.resolve(space, reference, record, anywhere=True)
    return loading.load(space, item_type, state.uid)


def project_paths(space: Workspace, item: Item) -> list[str]:
    """Return the folders of the projects that a record belongs to, those of its own project first."""
    return [
        path
        for project in _projects(_state(space, item))
        for path in project_queries.folder_paths(space.store, project)
    ]


def add_to_project(space: Workspace, item: Item, there: Workspace) -> None:
    """Make a record belong to the project of `there` too, creating that project if needed."""
    with space.action("edit") as action, there.action("edit"):
        at_home = there.project == item.project_uid
        action.update(item.uid, {LEFT_HOME: None} if at_home else {f"spans:{there.project}": True})


def remove_from_project(space: Workspace, item: Item, there: Workspace) -> None:
    with space.action("edit") as action:
        projects = _projects(_state(space, item))
        if there.project not in projects:
            raise NotFound(f"The {item.record} {item.id} is not in that project, so nothing was changed.")
        if len(projects) == 1:
            raise BadInput(f"That is the only project of the {item.record} {item.id}. Add another first.")
        at_home = there.project == item.project_uid
        if at_home and item.record != "session":
            raise BadInput(f"{item.id} was made in that project, and stays in it. Only added ones can be removed.")
        action.update(item.uid, {LEFT_HOME: True} if at_home else {f"spans:{there.project}": None})


def _state(space: Workspace, item: Item) -> StoredRecord:
    return records.where(space.store, "uid", item.uid, without=HOLDS)[0]


def _projects(state: StoredRecord) -> list[str]:
    return [*([] if state.fields.get(LEFT_HOME) else [state.project]), *state.members("spans")]


TOOLS = (
    tool(
        "project_create",
        "Make a folder a project. The first write in a folder does that too.",
        _create,
        project_path=mapping.NAME,
        name=text("Default the folder's"),
        description=text(),
        issue_prefix=text("Default the name's first four letters"),
    ),
    reader("project_list", "List every project.", _list, limit=count("Default 50"), include_session_count=flag()),
    reader("project_get", "Read a folder's project.", _get, project_path=mapping.NAME),
    tool(
        "project_update",
        "Change a project. Existing issues keep their ids.",
        _update,
        project_path=mapping.NAME,
        name=text(),
        description=text(),
        issue_prefix=text(),
    ),
    tool(
        "project_delete",
        "Delete a project with its issues, plans and memory. Sessions stay.",
        _delete,
        project_path=mapping.NAME,
        confirm=flag(required=True),
    ),
)

"""Projects, named by their folders."""

from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import Done, listed, reader, rows, tool
from contextui.core.places import elsewhere, project_removal, projects, sessions
from contextui.core.workspace import Workspace, prefix_for
from contextui.errors import BadInput, Conflict, NotFound
from contextui.mcp.tools import Json, count, flag, text
from contextui.model.items import Project
from contextui.text import quoted


def _create(
    space: Workspace,
    project_path: str,
    name: str | None = None,
    description: str | None = None,
    issue_prefix: str | None = None,
) -> Done:
    with elsewhere.in_folder(space, project_path) as there:
        if there.project in projects.listing(there).uids:
            known = _existing(there, project_path)
            raise Conflict(f"{project_path} is in the project {quoted(known.name)}. context_project_update changes it.")
        prefix = issue_prefix or (prefix_for(name) if name else None)
        with there.action("edit"):
            project_removal.revive(there)
            made = projects.update(there, name=name, description=description, prefix=prefix)
    return Done("Created.", _row(made))


def _list(space: Workspace, limit: int = 50, include_session_count: bool = False) -> Done:
    def row(project: Project) -> Json:
        if not include_session_count:
            return _row(project)
        with elsewhere.in_project(space, project.uid) as there:
            return _row(project) | {"session_count": len(sessions.listing(there))}

    found = projects.listing(space)
    return listed("projects", rows(found, row, limit), len(found))


def _get(space: Workspace, project_path: str) -> Done:
    with elsewhere.in_folder(space, project_path) as there:
        return Done("Found.", _row(_existing(there, project_path)))


def _update(space: Workspace, project_path: str, issue_prefix: str | None = None, **texts: str) -> Done:
    with elsewhere.in_folder(space, project_path) as there:
        _existing(there, project_path)
        return Done("Updated.", _row(projects.update(there, prefix=issue_prefix, **texts)))


def _delete(space: Workspace, project_path: str, confirm: bool) -> Done:
    if not confirm:
        raise BadInput("Nothing was deleted. Call again with confirm=true to delete the project.")
    with elsewhere.in_folder(space, project_path) as there:
        project = _existing(there, project_path)
        gone = project_removal.remove(there)
    counts = {"issues": "issue", "plans": "plan", "memory": "note", "threads": "thread"}
    data = {f"{name}_deleted": gone[sort] for name, sort in counts.items()} | {"sessions_unlinked": gone["session"]}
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
        "description": shapes.clipped(project.description, shapes.ROW_BYTES),
        "issue_prefix": project.prefix,
        **shapes.times(project),
    }


TOOLS = (
    tool(
        "project_create", "Make a folder a project. The first write in a folder does that too.", _create,
        project_path=words.NAME, name=text("Default the folder's"), description=text(),
        issue_prefix=text("Default the name's first four letters"),
    ),
    reader("project_list", "List every project.", _list, limit=count("Default 50"), include_session_count=flag()),
    reader("project_get", "Read a folder's project.", _get, project_path=words.NAME),
    tool(
        "project_update", "Change a project. Existing issues keep their ids.", _update,
        project_path=words.NAME, name=text(), description=text(), issue_prefix=text(),
    ),
    tool(
        "project_delete", "Delete a project with its issues, plans and memory. Sessions stay.", _delete,
        project_path=words.NAME, confirm=flag(required=True),
    ),
)  # fmt: skip

"""Sessions and issues that belong to several projects. Each stays stored in the one where it was made."""

from peewee import SQL, fn

from contextui.core.checkpointing.frozen import HOLDS
from contextui.core.derived import Sql
from contextui.core.places import folders
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.model.items import Item
from contextui.store import records
from contextui.store.models import Link, Record
from contextui.store.records import State

_LEFT_HOME = "left_home"


def belonging(space: Workspace, record: str) -> Sql:
    """The undeleted records of one sort that belong to this project."""
    own = Record.select(Record.uid).where(
        Record.project == space.project,
        Record.record == record,
        Record.deleted_at.is_null(),
        fn.json_extract(Record.extra, f"$.{_LEFT_HOME}").is_null() if record == "session" else SQL("1"),
    )
    visiting = Link.select(Link.source).where(Link.kind == "spans", Link.target == space.project)
    return Record.uid.in_(own + visiting) & (Record.record == record) & Record.deleted_at.is_null()


def paths(space: Workspace, item: Item) -> list[str]:
    """The folders of its projects, its own first."""
    return [path for project in _projects(_state(space, item)) for path in folders.paths_of(space.store, project)]


def add(space: Workspace, item: Item, there: Workspace) -> None:
    """`there` is a workspace in the other project, which this makes if need be."""
    with space.action("edit") as action, there.action("edit"):
        at_home = there.project == item.project_uid
        action.update(item.uid, {_LEFT_HOME: None} if at_home else {f"spans:{there.project}": True})


def remove(space: Workspace, item: Item, there: Workspace) -> None:
    with space.action("edit") as action:
        projects = _projects(_state(space, item))
        if there.project not in projects:
            raise NotFound(f"The {item.record} {item.id} is not in that project, so nothing was changed.")
        if len(projects) == 1:
            raise BadInput(f"That is the only project of the {item.record} {item.id}. Add another first.")
        at_home = there.project == item.project_uid
        if at_home and item.record != "session":
            raise BadInput(f"{item.id} was made in that project, and stays in it. Only added ones can be removed.")
        action.update(item.uid, {_LEFT_HOME: True} if at_home else {f"spans:{there.project}": None})


def _state(space: Workspace, item: Item) -> State:
    return records.where(space.store, "uid", item.uid, without=HOLDS)[0]


def _projects(state: State) -> list[str]:
    return [*([] if state.get(_LEFT_HOME) else [state.project]), *state.members("spans")]

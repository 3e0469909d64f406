"""Sessions and issues that belong to several projects. Each stays stored in the one where it was made."""

from peewee import SQL, fn

from contextui.core.workspace import Workspace
from contextui.store.conditions import Sql
from contextui.store.models import Link, Record

LEFT_HOME = "left_home"


def belonging(space: Workspace, record: str) -> Sql:
    """The undeleted records of one sort that belong to this project."""
    own = Record.select(Record.uid).where(
        Record.project == space.project,
        Record.record == record,
        Record.deleted_at.is_null(),
        fn.json_extract(Record.extra, f"$.{LEFT_HOME}").is_null() if record == "session" else SQL("1"),
    )
    visiting = Link.select(Link.source).where(Link.kind == "spans", Link.target == space.project)
    return Record.uid.in_(own + visiting) & (Record.record == record) & Record.deleted_at.is_null()

"""The ids, keys and names that begin with what has been typed, for completing it."""

from collections.abc import Sequence

from peewee import SQL, fn

from contextui.core.workspace import Workspace
from contextui.store.conditions import Sql
from contextui.store.models import Record
from contextui.text import fold, lead

_ENOUGH_FOR_A_LEAD = 1000


def completions(
    space: Workspace, typed: str, sorts: Sequence[str], *, deleted: bool = False, limit: int
) -> list[tuple[str, str]]:
    """Names, then ids, each with its record's title. Newest first."""
    among = Record.record.in_(sorts) & Record.deleted_at.is_null(not deleted)
    named = Record.record.in_(("note", "checkpoint", "session", "project"))
    names = _found(space, among & named, fn.coalesce(Record.key, Record.title), Record.name, typed, limit)
    return names + _found(space, among, Record.handle, fn.lower(Record.handle), typed, limit)


def key_completions(space: Workspace, typed: str, *, limit: int) -> list[tuple[str, str]]:
    among = Record.key.is_null(False) & Record.deleted_at.is_null()
    return _found(space, among, Record.key, Record.name, typed, limit)


def _found(space: Workspace, among: Sql, alias: Sql, folded: Sql, typed: str, limit: int) -> list[tuple[str, str]]:
    here = (Record.project == space.project) | (Record.record == SQL("'project'"))
    query = (
        Record.select(alias, Record.title, fn.substr(Record.body, 1, _ENOUGH_FOR_A_LEAD))
        .where(here, among, Record.gone.is_null(), fn.instr(folded, fold(typed)) == 1)
        .order_by(Record.touched_at.desc())
        .limit(limit)
    )
    return [(name, title or lead(body or "")) for name, title, body in space.store.run(query)]

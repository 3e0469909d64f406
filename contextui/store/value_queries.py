"""The values that records have in the fields of a filter, for completion."""

from collections.abc import Collection
from typing import Any

from peewee import SQL, ModelSelect, fn

from contextui.store import conditions
from contextui.store.conditions import View
from contextui.store.models import Link, Record

_SAMPLE = 2_000
"""How many of the latest records of each type are read, so that a keystroke never waits for a large store."""
_COLUMNS = {
    "by": Record.actor,
    "branch": Record.branch,
    "key": Record.key,
    "id": Record.handle,
    "channel": fn.json_extract(Record.extra, "$.channel"),
    "assignee": conditions.ASSIGNEE,
}
_POINTERS = {"plan": Record.plan, "parent": Record.parent, "session": Record.session, "context": Record.scope}
_LINKS = {"tag": ("tag", fn.json_extract(Link.value, "$")), "file": ("cites", Link.target)}


def common_values(view: View, field: str, types: Collection[str]) -> list[str]:
    """Return a filter field's values among the latest records of these types, commonest first."""
    found = []
    query: ModelSelect[Any]
    for record in types:
        live = conditions.in_project(view, record) & Record.deleted_at.is_null()
        latest = Record.select(Record.uid).where(live).order_by(Record.touched_at.desc()).limit(_SAMPLE)
        if field in _LINKS:
            kind, value = _LINKS[field]
            query = Link.select(value).where(Link.kind == kind, Link.source.in_(latest))
        elif field in _POINTERS:
            named = Record.alias()
            query = Record.select(named.title).join(named, on=named.uid == _POINTERS[field])
            query = query.where(Record.uid.in_(latest))
        elif field in _COLUMNS:
            query = Record.select(_COLUMNS[field]).where(Record.uid.in_(latest))
        else:
            return []
        found += view.store.column(query.group_by(SQL("1")).order_by(fn.count().desc(), SQL("1")))
    return [value for value in dict.fromkeys(found) if value and isinstance(value, str)]

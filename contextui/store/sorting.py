"""The SQL order for each field that lists can be sorted by."""

from peewee import SQL, Case, fn

from contextui.model.vocabulary import ISSUE_STATUSES, SORTS, THREAD_STATES, choose
from contextui.store import conditions
from contextui.store.conditions import Sql, View
from contextui.store.models import Claim, Record, Use

# An id that ends in a number, such as SHOP-a1b2.10, sorts by that number.
_STEM = "rtrim(handle, '0123456789')"
_ID = f"lower(iif({_STEM} GLOB '*[-.]', {_STEM} || format('%012d', substr(handle, length({_STEM}) + 1)), handle))"
_TITLE_LENGTH = 100
_DENSE = ("age", "created", "updated", "priority", "kind", "type")
"""The fields that every record has. Their order has no NULLS LAST, which would keep SQLite from using an index."""


def order(view: View, record: str, sort: str) -> list[Sql]:
    """Return the ORDER BY terms for `FIELD`, or for `-FIELD` to reverse it. Records without a value come last.

    Ties keep the list's usual order: most urgent and then oldest for issues, and otherwise newest.
    """
    name = choose("sort field", sort.strip().removeprefix("-"), SORTS[record])
    is_reversed = sort.strip().startswith("-") != (name == "age")
    key, nulls = _key(view, record, name), None if name in _DENSE else "LAST"
    ties: list[Sql] = (
        [Record.priority, Record.touched_at, Record.n] if record == "issue" else [Record.touched_at.desc()]
    )
    if name in ("age", "created", "updated"):
        ties = [Record.n.desc() if is_reversed else Record.n]
    return [key.desc(nulls=nulls) if is_reversed else key.asc(nulls=nulls), *ties]


def _key(view: View, record: str, name: str) -> Sql:
    match name:
        case "age":
            return Record.created_at if record == "issue" else Record.touched_at
        case "status" if record == "thread":
            return _position(conditions.thread_state(view), THREAD_STATES)
        case "status":
            return _position(conditions.issue_status(view), ISSUE_STATUSES)
        case "holder":
            return fn.lower(Case(None, [(conditions.is_claimed(view), conditions.claim_field(view, Claim.actor))]))
        case "reads":
            return fn.coalesce(Use.select(Use.reads).where(Use.note == Record.uid), 0)
        case "title" if record == "note":
            return fn.lower(fn.ltrim(fn.substr(Record.body, 1, _TITLE_LENGTH), "#*->` \n"))
    return {
        "id": SQL(_ID),
        "created": Record.created_at,
        "updated": Record.updated_at,
        "priority": Record.priority,
        "kind": Record.kind,
        "type": Record.kind,
        "title": Record.name,
        "key": Record.name,
        "author": fn.lower(Record.actor),
        "assignee": fn.lower(conditions.ASSIGNEE),
        "epic": conditions.epic_name(),
    }[name]


def _position(value: Sql, among: tuple[str, ...]) -> Sql:
    return Case(value, [(name, index) for index, name in enumerate(among)])

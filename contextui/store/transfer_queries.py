"""Queries for import and export.

`handles_in_use` is SQL text: the bulk import is timed, and Peewee cannot write the `+` that steers the query planner.
"""

from collections.abc import Sequence

from peewee import fn

from contextui.store import conditions, records
from contextui.store.checkpoint_queries import IS_AUTOMATIC
from contextui.store.conditions import View
from contextui.store.database import Store
from contextui.store.models import Link, Operation, Record

IMPORT_VERB = "import"


def import_operations(store: Store, project: str) -> dict[str, str | None]:
    """Return the uid of each import into the project, with the git commit that it was made at."""
    query = Operation.select(Operation.uid, Operation.commit)
    return dict(store.run(query.where(Operation.project == project, Operation.verb == IMPORT_VERB)))


def recent_import_commits(store: Store, project: str, *, other_than: str, limit: int) -> list[str]:
    """Return the git commits that the latest imports were made at, newest first."""
    return store.column(
        Operation.select(Operation.commit)
        .where(Operation.project == project, Operation.verb == IMPORT_VERB, Operation.commit != other_than)
        .group_by(Operation.commit)
        .order_by(fn.max(Operation.clock).desc())
        .limit(limit)
    )


def operation_time(store: Store, uid: str) -> int:
    return int(store.value(Operation.select(Operation.at).where(Operation.uid == uid)))


def imported_records(store: Store, project: str) -> list[tuple[str, str, str, int]]:
    """Return the uid, `imported_from`, `imported_as` and creation time of each record that has an `imported_from`."""
    origin, alias = (fn.json_extract(Record.extra, f"$.{name}") for name in ("imported_from", "imported_as"))
    query = Record.select(Record.uid, origin, alias, Record.created_at)
    return store.run(query.where(Record.project == project, origin.is_null(False)))


def handles_in_use(store: Store, project: str, handles: Sequence[str]) -> list[str]:
    """Return those of the ids that the project's records already have."""
    query = "SELECT handle FROM record WHERE handle IN (SELECT value FROM json_each(?)) AND +project = ?"
    return store.column(query, [records.encode(handles), project])


def issue_placements(view: View) -> list[tuple[str, str | None, str | None, float | None]]:
    """Return the uid, parent, plan and position of each undeleted issue."""
    query = Record.select(Record.uid, Record.parent, Record.plan, Record.position)
    return view.store.run(query.where(conditions.live(view, "issue")))


def blocker_links(view: View) -> list[tuple[str, str]]:
    """Return the uids of an undeleted issue and of its blocker, for each such link."""
    issues = Record.select(Record.uid).where(conditions.live(view, "issue"))
    query = Link.select(Link.source, Link.target).where(Link.kind == "blocked_by", Link.source.in_(issues))
    return view.store.run(query)


def project_wide_notes(view: View) -> list[str]:
    """Return the uids of the undeleted notes, except traces and those limited to a session or context branch."""
    query = Record.select(Record.uid).where(conditions.live(view, "note"), Record.scope.is_null())
    return view.store.column(query.where(Record.kind != "trace"))


def records_to_export(view: View, record: str) -> list[str]:
    """Return the uids of the undeleted records of one type, oldest first, without automatic checkpoints."""
    live = conditions.live(view, record)
    if record == "note":
        return conditions.select_uids(view.store, live, Record.created_at, Record.touched_at, Record.uid)
    return conditions.select_uids(view.store, live & ~IS_AUTOMATIC, Record.created_at, Record.handle)

"""The queries that only the MCP dialects need."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from peewee import JOIN, SQL, fn

from contextui.model.vocabulary import ISSUE_LINKS
from contextui.store import conditions, project_queries
from contextui.store.conditions import Sql, View, select_uids
from contextui.store.database import Store
from contextui.store.filter_queries import Filter
from contextui.store.models import Claim, Folder, Link, Record, Use, each, literal

IssueOrder = Literal["priority", "created", "updated"]


class NoteCounts(NamedTuple):
    unexpired: int
    expired: int
    oldest: int | None
    """When the least recently saved unexpired note was saved."""


class IssueCriteria(NamedTuple):
    """Criteria for selecting issues that the filter grammar cannot express. A criterion that is None does not apply."""

    text: str | None = None
    """Text that the issue contains literally."""
    holder: str | None = None
    has_children: bool | None = None
    has_links: bool | None = None
    created_within: int | None = None
    """A duration up to now, in microseconds, as is `updated_within`."""
    updated_within: int | None = None
    all_projects: bool = False


# Notes by kind, for devmcp. `hidden` holds the row numbers of the notes that context branches hide.


def notes_of_kinds(
    view: View, kinds: Collection[str], hidden: Collection[int], *, expired: bool, superseded: bool
) -> list[str]:
    """Return the uids of the notes of these kinds, the last saved first, with expired and superseded ones if asked."""
    condition = _of_kinds(view, kinds, hidden)
    if not expired:
        condition &= ~conditions.is_expired(view)
    if not superseded:
        condition &= Record.superseded_by.is_null()
    return select_uids(view.store, condition)


def note_of_kinds_with_id(view: View, kinds: Collection[str], hidden: Collection[int], id: str) -> str | None:
    """Return the uid of the note with this id, if it is of one of these kinds."""
    return next(iter(select_uids(view.store, _of_kinds(view, kinds, hidden) & (Record.handle == id))), None)


def count_notes_of_kinds(view: View, kinds: Collection[str], hidden: Collection[int]) -> NoteCounts:
    expired = conditions.is_expired(view)
    query = Record.select(
        fn.count().filter(~expired), fn.count().filter(expired), fn.min(Record.touched_at).filter(~expired)
    )
    return NoteCounts(*view.store.run(query.where(_of_kinds(view, kinds, hidden)))[0])


def _of_kinds(view: View, kinds: Collection[str], hidden: Collection[int]) -> Sql:
    return conditions.live(view, "note") & Record.kind.in_(kinds) & conditions.is_visible(hidden)


# Notes by key, for SaveContext. `session` is a session's uid, or None for the project's own notes.


def keyed_notes(wanted: Filter, session: str | None) -> list[str]:
    """Return the uids of a session's matching notes, or of the project's that have a key, newest first."""
    parts = [_current_in_scope(wanted.view, session), *map(wanted.holds, wanted.query.terms)]
    if session is None:
        parts.append(Record.key.is_null(False))
    return select_uids(wanted.view.store, conditions.all_of(parts))


def keyed_note(view: View, session: str | None, *, folded_key: str, id: str, namespace: str | None) -> str | None:
    """Return the uid of the note that has this key, or that has no key and this id.

    If several notes match, a note in `namespace` is preferred, and then a note in no namespace.
    """
    named = (Record.name == folded_key) | ((Record.handle == id) & Record.key.is_null())
    order = (Record.namespace >> namespace).desc(), Record.namespace.is_null(False), Record.touched_at.desc()
    return next(iter(select_uids(view.store, _current_in_scope(view, session) & named, *order)), None)


def _current_in_scope(view: View, session: str | None) -> Sql:
    scope = Record.scope == session if session else conditions.in_project(view, "note") & Record.scope.is_null()
    return scope & Record.deleted_at.is_null() & Record.superseded_by.is_null() & ~conditions.is_expired(view)


# Sessions, checkpoints and folders, for SaveContext.


def find_sessions(view: View, statuses: Collection[str], text: str, *, all_projects: bool) -> list[str]:
    """Return the uids of sessions, the last resumed first. `text` must be part of the name or description."""
    place = _in_any_project(view.store, "session") if all_projects else project_queries.belonging(view, "session")  # type: ignore[arg-type,unused-ignore]
    return select_uids(view.store, place & Record.status.in_(list(statuses)) & _containing(text))


def find_checkpoints(
    view: View, text: str = "", *, session: str | None = None, all_projects: bool = False
) -> list[str]:
    """Return the uids of checkpoints, newest first. `text` must be part of the name or summary, or of the session's.

    With `session`, they are that session's checkpoints in every project.
    """
    store = view.store
    place = _in_any_project(store, "checkpoint") if session or all_projects else conditions.live(view, "checkpoint")
    if session:
        place &= Record.session == session
    if text:
        sessions = select_uids(store, _in_any_project(store, "session") & _containing(text))
        place &= _containing(text) | Record.session.in_(each(sessions))
    return select_uids(store, place, Record.touched_at.desc(), Record.n)


def session_notes(store: Store, session: str) -> list[str]:
    """Return the uids of a session's undeleted notes, including expired and superseded ones."""
    return store.column(Record.select(Record.uid).where(Record.scope == session, Record.deleted_at.is_null()))


def session_size(view: View, session: str) -> tuple[int, int]:
    """Return how many current notes a session has, and the total size of their bodies in bytes."""
    size = fn.coalesce(fn.sum(fn.length(Record.body.cast("BLOB"))), 0)
    ((count, total),) = view.store.run(Record.select(fn.count(), size).where(_current_in_scope(view, session)))
    return count, total


def project_of_folder(store: Store, path: str) -> str | None:
    """Return the uid of the project that has this exact folder."""
    project: str | None = store.value(Folder.select(Folder.project).where(Folder.path == path))
    return project


def _in_any_project(store: Store, record: str) -> Sql:
    # The indexes begin with the project, so naming every project lets SQLite use one.
    projects = store.column(Record.select(Record.uid).where(Record.record == literal("project")))
    return Record.project.in_(each(projects)) & (Record.record == record) & Record.deleted_at.is_null()


def _containing(text: str) -> Sql:
    return conditions.contains(text) if text else SQL("1")


# Issues and claims, for SaveContext and ContextGit.


def find_issues(wanted: Filter, criteria: IssueCriteria, order: IssueOrder, *, descending: bool) -> list[str]:
    """Return the uids of the matching issues, including closed issues and issues shared from other projects."""
    view = wanted.view
    anywhere = (Record.record == "issue") & Record.deleted_at.is_null()
    place = anywhere if criteria.all_projects else project_queries.belonging(view, "issue")  # type: ignore[arg-type,unused-ignore]
    condition = conditions.all_of([place, *map(wanted.holds, wanted.query.terms), *_issue_conditions(view, criteria)])
    column = {"priority": 0 - Record.priority, "created": Record.created_at, "updated": Record.updated_at}[order]
    tie_break = Record.n.desc() if descending and order != "priority" else Record.n
    return select_uids(view.store, condition, column.desc() if descending else column, tie_break)


def _issue_conditions(view: View, criteria: IssueCriteria) -> list[Sql]:
    found = []
    if criteria.text:
        found.append(conditions.contains(criteria.text))
    if criteria.holder:
        holder = fn.coalesce(conditions.claim_field(view, Claim.actor), conditions.ASSIGNEE)
        found.append(fn.lower(holder) == fn.lower(criteria.holder))
    for is_wanted, exists in ((criteria.has_children, _has_children()), (criteria.has_links, _has_links())):
        if is_wanted is not None:
            found.append(exists if is_wanted else ~exists)
    for duration, column in (
        (criteria.created_within, Record.created_at),
        (criteria.updated_within, Record.updated_at),
    ):
        if duration is not None:
            found.append(column >= max(view.now() - duration, 0))
    return found


def _has_children() -> Sql:
    child = Record.alias()
    return fn.EXISTS(child.select(SQL("1")).where(child.parent == Record.uid, child.deleted_at.is_null()))


def _has_links() -> Sql:
    other = Record.alias()
    links = Link.select(SQL("1")).join(other, on=other.uid == Link.target)
    return fn.EXISTS(links.where(Link.source == Record.uid, Link.kind.in_(ISSUE_LINKS), other.deleted_at.is_null()))


def blocked_issues(view: View) -> list[str]:
    """Return the uids of the project's blocked issues, oldest first."""
    unclosed = conditions.live(view, "issue") & (Record.status != "closed")
    return select_uids(view.store, unclosed & (conditions.issue_status(view) == "blocked"), Record.n)


def set_claim_text(view: View, subject: str, text: str) -> None:
    """Change the displayed text of a claim that is on free text rather than on an issue."""
    view.store.run(Claim.update(text=text).where(Claim.project == view.project, Claim.subject == subject))


# Causes and reads, for WakeIQX.


def current_notes(view: View, hidden: Collection[int]) -> list[str]:
    """Return the uids of the project's current notes."""
    return select_uids(view.store, conditions.is_current_note(view, hidden))


def action_types(view: View, hidden: Collection[int]) -> dict[str, str | None]:
    """Return the action type of each of the project's current notes, by uid."""
    query = Record.select(Record.uid, fn.json_extract(Record.extra, "$.action_type"))
    return dict(view.store.run(query.where(conditions.is_current_note(view, hidden))))


def stated_causes(store: Store) -> dict[str, str]:
    """Return the uid of each note's stated cause, for the undeleted notes of all projects."""
    query = Record.select(Record.uid, Record.caused_by)
    return dict(store.run(query.where(Record.caused_by.is_null(False), Record.deleted_at.is_null())))


def longest_unread(view: View, hidden: Collection[int], limit: int, among: Sequence[str] | None = None) -> list[str]:
    """Return the uids of the notes that have gone unread the longest. Notes never read come first, oldest first.

    They are chosen from `among`, or else from the project's current notes other than traces.
    """
    if among is None:
        wanted = conditions.is_current_note(view, hidden) & (Record.kind != "trace")
    else:
        wanted = Record.uid.in_(among)
    query = Record.select(Record.uid).join(Use, JOIN.LEFT_OUTER, on=Use.note == Record.uid).where(wanted)
    return view.store.column(query.order_by(fn.coalesce(Use.read_at, 0), Record.touched_at).limit(limit))

"""Turning a parsed filter into SQL."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from peewee import OP, SQL, Case, Expression, NodeList, fn

from contextui.clock import parse_moment
from contextui.core import derived, drift, scopes
from contextui.core.derived import Sql
from contextui.core.work import trees
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import filters
from contextui.model.filters import Query, Term
from contextui.model.vocabulary import PLAN_STATUSES, PRIORITIES
from contextui.store import fts, text_conflicts
from contextui.store.models import Link, Record, each
from contextui.text import fold, quoted

_NAMED_SORTS: dict[str | None, str] = {"plan": "plan", "parent": "issue", "session": "session", "context": "branch"}


def read(space: Workspace, text: str | Query) -> Query:
    """Parse a filter, unless that is done, and pass its hints on to the user."""
    if isinstance(text, Query):
        return text
    parsed = filters.parse(text)
    if parsed.size > filters.MAX_VALUES:
        raise BadInput(
            f"A filter has at most {filters.MAX_VALUES:,} values. Use fewer, or a pattern such as key:pay-*."
        )
    for hint in parsed.hints:
        space.notice(f"{hint} It was taken as text.")
    for term in parsed.terms:
        if sort := _NAMED_SORTS.get(term.field):
            for reference in term.values:
                if not space.store.run(_named(reference).limit(1)):
                    space.notice(f"No {sort} has the id or whole title {quoted(reference)}.")
    return parsed


def matching(space: Workspace, record: str, wanted: Query) -> Sql:
    """The project's records of one sort that match, less the hidden ones that the filter does not ask for."""
    conditions = [derived.in_project(space, record), undeleted(wanted)]
    if record == "note":
        conditions += [unexpired(space, wanted), in_sight(space, wanted)]
        if not _asks_for_hidden(wanted):
            conditions.append(Record.superseded_by.is_null())
    return all_of([*conditions, *(holds(space, term) for term in wanted.terms)])


def undeleted(wanted: Query) -> Sql:
    return Record.gone.is_null() if wanted.mentions("is", "deleted") else Record.deleted_at.is_null()


def unexpired(space: Workspace, wanted: Query) -> Sql:
    if _asks_for_hidden(wanted):
        return SQL("1")
    return (Record.record != "note") | ~derived.is_expired(space)


def in_sight(space: Workspace, wanted: Query, *, with_abandoned: bool = False) -> Sql:
    """Less what context branches hide from the caller, unless the filter names a branch or a record."""
    if wanted.mentions("context") or wanted.mentions("id"):
        return SQL("1")
    return derived.is_in_sight(space, with_abandoned=with_abandoned)


def holds(space: Workspace, term: Term) -> Sql:
    if term.field is None:
        condition = _has_text(term)
    elif term.field == "id":
        condition = Record.handle.in_(each(term.values)) | Record.external_id.in_(each(term.values))
    else:
        condition = any_of(_FIELDS[term.field](space, value) for value in term.values)
    return ~fn.coalesce(condition, 0) if term.negated else condition


def lookups(term: Term) -> list[Sql]:
    """For text that the indexes alone decide, subqueries that between them give the `n` of each record that has it."""
    return [] if term.field or term.negated or ends_in_signs(term.values[0]) else _sources(term)


def ends_in_signs(text: str) -> bool:
    """C++ and C# are not the word C."""
    return re.search(r"\w[+#]+$", text) is not None


def contains(text: str) -> Sql:
    """Literal text, for what has no words in it or depends on its punctuation."""
    columns = (Record.body, Record.title, Record.key, Record.handle)
    return any_of(fn.instr(fn.lower(column), fn.lower(text)) > 0 for column in columns)


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _joined([SQL("1"), *conditions], " AND ")


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _joined(list(conditions) or [SQL("0")], " OR ")


def _joined(conditions: list[Sql], glue: str) -> Sql:
    if len(conditions) > 50:  # SQLite refuses a chain of a thousand, but not a tree.
        conditions = [_joined(conditions[::2], glue), _joined(conditions[1::2], glue)]
    return NodeList(conditions, glue, parens=True)


def _asks_for_hidden(wanted: Query) -> bool:
    """Asking for one hidden sort shows all of it, also those hidden for a second reason."""
    return any(wanted.mentions("is", hidden) for hidden in ("expired", "superseded", "deleted"))


def _has_text(term: Term) -> Sql:
    (text,) = term.values
    if not (sources := _sources(term)):
        return contains(text)
    condition = any_of(map(Record.n.in_, sources))
    return condition & contains(text) if ends_in_signs(text) else condition


def _sources(term: Term) -> list[Sql]:
    (text,) = term.values
    if not (tokens := fts.tokens(text)[: filters.MAX_TERMS]):
        return []
    may_be_unfinished = not term.is_phrase and not term.negated
    sources = [fts.with_beginnings(tokens)] * may_be_unfinished
    if not may_be_unfinished or len(tokens) > 1 or len(tokens[0]) > 2:  # A shorter word begins all its inflections.
        sources.append(fts.with_phrase(tokens))
    return sources + [SQL("(SELECT n FROM record WHERE handle = ?)", [text])] * (len(text) > 3)


def _glob(column: Sql, pattern: str) -> Sql:
    return Expression(column, OP.LIKE, pattern[:1000].replace("[", "[[]"))  # Peewee's LIKE is SQLite's GLOB.


def _named(reference: str) -> Sql:
    """The uids of the records that have this id or name."""
    other = Record.alias()
    return other.select(other.uid).where((other.handle == reference) | (other.name == fold(reference)))


def _linked(kind: str, condition: Sql) -> Sql:
    return Record.uid.in_(Link.select(Link.source).where(Link.kind == kind, condition))


def _cites(space: Workspace, path: str) -> Sql:
    path = path.removeprefix("./").rstrip("/")
    patterns = [path + ending for ending in ("", ":*", "/*")]
    moved = [one for one in drift.check(space) if one.place != one.citation]
    now = [one.note for one in moved if any(fnmatchcase(one.place, form.replace("[", "[[]")) for form in patterns)]
    return _linked("cites", any_of(_glob(Link.target, pattern) for pattern in patterns)) | Record.uid.in_(each(now))


def _since(space: Workspace, time: str) -> Sql:
    """Tagging a note does not make it recent; any change to the rest does."""
    changed_at = Case(Record.record, [("note", Record.touched_at)], Record.updated_at)
    return changed_at >= parse_moment(time, space.now())


def _status(space: Workspace, status: str) -> Sql:
    thread_states = ("live", "stale", "expired-watch") if status == "open" else (status,)
    conditions = [
        (Record.record == "issue") & (derived.issue_status(space) == status),
        (Record.record == "thread") & derived.thread_state(space).in_(thread_states),
        (Record.record == "checkpoint") & (fn.replace(Record.status, "-", "_") == status),
    ]
    if status in PLAN_STATUSES:
        plans = space.store.column(Record.select(Record.uid).where(derived.live(space, "plan")))
        conditions.append(Record.uid.in_(each(t.uid for t in trees.grow(space, plans) if t.status == status)))
    return any_of(conditions)


def _is(space: Workspace, flag: str) -> Sql:
    match flag:
        case "pinned":
            return Record.pinned.is_null(False)
        case "drifted":
            return derived.is_drifted(space)
        case "expired":
            return (Record.record == "note") & derived.is_expired(space)
        case "superseded":
            return Record.superseded_by.is_null(False)
        case "conflicted":
            return Record.uid.in_(
                each({*scopes.conflicting_ids(space), *text_conflicts.conflicted_records(space.store)})
            )
        case "ready":
            return (Record.record == "issue") & derived.is_ready(space)
    return Record.deleted_at.is_null(False)


_FIELDS: dict[str, Callable[[Workspace, str], Sql]] = {
    "kind": lambda _, kind: Record.kind == kind,
    "tag": lambda _, tag: _linked("tag", Link.target == fold(tag)),
    "key": lambda _, pattern: Record.key.is_null(False) & _glob(Record.name, fold(pattern)),
    "type": lambda _, sort: (Record.kind == sort) & (Record.record == "issue") | (Record.record == sort),
    "plan": lambda _, reference: Record.plan.in_(_named(reference)),
    "parent": lambda _, reference: Record.parent.in_(_named(reference)),
    "status": _status,
    "priority": lambda _, priority: Record.priority == PRIORITIES.index(priority),
    "branch": lambda _, pattern: _glob(Record.branch, pattern),
    "context": lambda _, reference: Record.scope.in_(_named(reference)),
    "session": lambda _, reference: Record.session.in_(_named(reference)),
    "channel": lambda _, name: fn.lower(fn.json_extract(Record.extra, "$.channel")) == fn.lower(name),
    "by": lambda _, name: _glob(fn.lower(Record.actor), name.lower()) | (Record.actor == name),
    "since": _since,
    "file": _cites,
    "is": _is,
}

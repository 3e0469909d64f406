"""Questions about issues that the filter grammar cannot put: by their ties, age and holder, in any order."""

from peewee import SQL, fn

from contextui.core import derived, filters
from contextui.core.derived import Sql
from contextui.core.loading import Listing
from contextui.core.places import spans
from contextui.core.workspace import Workspace
from contextui.model.items import Issue
from contextui.model.vocabulary import ISSUE_LINKS, choose
from contextui.store.models import Claim, Link, Record

_RISING = {"priority": 0 - Record.priority, "created": Record.created_at, "updated": Record.updated_at}


def find(
    space: Workspace,
    filter: str = "",
    *,
    text: str | None = None,
    holder: str | None = None,
    has_children: bool | None = None,
    has_links: bool | None = None,
    created_within: int | None = None,
    updated_within: int | None = None,
    order: str = "created",
    descending: bool = True,
    all_projects: bool = False,
) -> Listing[Issue]:
    """Closed ones too, and those that other projects share with this. `text` is literal; the spans are durations."""
    everywhere = (Record.record == "issue") & Record.deleted_at.is_null()
    conditions = [everywhere if all_projects else spans.belonging(space, "issue")]
    conditions += [filters.holds(space, term) for term in filters.read(space, filter).terms]
    if text:
        conditions.append(filters.contains(text))
    if holder:
        conditions.append(fn.lower(derived.claim_field(space, Claim.actor)) == fn.lower(holder))
    for wanted, tie in ((has_children, _has_children()), (has_links, _has_links())):
        if wanted is not None:
            conditions.append(tie if wanted else ~tie)
    for duration, column in ((created_within, Record.created_at), (updated_within, Record.updated_at)):
        if duration is not None:
            conditions.append(column >= max(space.now() - duration, 0))
    rising = _RISING[choose("order", order, _RISING)]
    ties = Record.n.desc() if descending and order != "priority" else Record.n
    return Listing.of(space, Issue, filters.all_of(conditions), rising.desc() if descending else rising, ties)


def _has_children() -> Sql:
    child = Record.alias()
    return fn.EXISTS(child.select(SQL("1")).where(child.parent == Record.uid, child.deleted_at.is_null()))


def _has_links() -> Sql:
    other = Record.alias()
    links = Link.select(SQL("1")).join(other, on=other.uid == Link.target)
    return fn.EXISTS(links.where(Link.source == Record.uid, Link.kind.in_(ISSUE_LINKS), other.deleted_at.is_null()))

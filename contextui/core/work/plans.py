"""Plans: a document, and an ordered tree of issues."""

from collections.abc import Sequence
from typing import NamedTuple

from contextui.core import cleaning, filters, loading, references
from contextui.core.loading import Listing
from contextui.core.work import issues, outline, trees
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, Message, NextStep, Option
from contextui.model.filters import Query
from contextui.model.items import Item, Plan
from contextui.model.records import Fields
from contextui.store import records
from contextui.store.journal import Transaction
from contextui.text import fold

ORDER_DOES_NOT_BLOCK = Message(
    "Order alone blocks nothing: a later step can be taken while an earlier one is in progress. ",
    NextStep("To make one wait, use {}.", Action("issue.link", "LATER", Option("blocked_by", "EARLIER"))),
)


class _CheckedStep(NamedTuple):
    fields: Fields
    children: list["_CheckedStep"]


def create_plan(
    space: Workspace,
    title: str,
    body: str | None = None,
    *,
    success_criteria: str | None = None,
    status: str | None = None,
    tags: Sequence[str] = (),
    with_steps: bool = True,
) -> Plan:
    """`with_steps`, those in the Markdown `body` become the plan's issues; ticked items are closed."""
    given = cleaning.clean(space, "plan", {"title": title, "body": body, "status": status or "active"})
    document = outline.parse(given.get("body") or "")
    given |= cleaning.clean(space, "plan", {"success_criteria": success_criteria or document.success_criteria})
    given |= cleaning.retagged(None, add=cleaning.tags(space, tags))
    steps = [_checked(space, step) for step in document.steps if with_steps]
    with space.action("plan.create") as action:
        _warn_of_namesake(space, given["title"])
        plan = create(action, "plan", given)
        _write_steps(space, action, steps, plan.uid, None)
    return loading.load(space, Plan, plan.uid)


def advise_on_order(space: Workspace, plan: trees.Node) -> None:
    """For a new plan whose steps stand in a row, with none waiting for another."""
    nodes = list(plan.walk())
    if any(node.total > 1 for node in nodes) and not any(node.status == "blocked" for node in nodes):
        space.notices.add(ORDER_DOES_NOT_BLOCK)


def set_status(space: Workspace, plans: Sequence[str], status: str) -> list[Plan]:
    given = cleaning.clean(space, "plan", {"status": status})
    with space.action("edit") as action:
        uids = [action.update(plan.uid, given).uid for plan in references.resolve_all(space, plans, "plan")]
    return loading.load_all(space, Plan, uids)


def listing(space: Workspace, filter: str = "") -> Listing[Plan]:
    return Listing.of(space, Plan, filters.matching(space, "plan", filters.read(space, filter)))


def tree(space: Workspace, reference: str) -> trees.Node:
    """A plan or an issue, with everything under it."""
    state = references.resolve(space, reference, "plan", "issue", fragment=True, deleted=True)
    return trees.grow(space, [state.uid])[0]


def matching_nodes(space: Workspace, filter: str | Query) -> set[str]:
    """The uids of the plans and issues that a filter matches."""
    wanted = filters.read(space, filter)
    listings = (Listing.of(space, Item, filters.matching(space, record, wanted)) for record in ("plan", "issue"))
    return {uid for found in listings for uid in found.uids}


def _warn_of_namesake(space: Workspace, title: str) -> None:
    named = records.where(space.store, "name", fold(title))
    uids = [one.uid for one in named if one.record == "plan" and one.live and one.project == space.project]
    if unfinished := [tree for tree in trees.grow(space, uids) if tree.status in ("draft", "active")]:
        other = unfinished[-1]
        space.notices.add(
            f"The plan {other.id} ({other.done}/{other.total} done) has the same title, so there are now two.",
            NextStep("If you meant that one, {} takes this back.", Action("undo")),
        )


def _checked(space: Workspace, step: outline.Step) -> _CheckedStep:
    values = step.as_issue() | {"status": step.status}
    return _CheckedStep(cleaning.clean(space, "issue", values), [_checked(space, child) for child in step.children])


def _write_steps(
    space: Workspace, action: Transaction, steps: list[_CheckedStep], plan: str, parent: str | None
) -> None:
    for position, step in enumerate(steps, 1):
        issue = issues.write_new(
            space, action, step.fields | {"plan": plan, "parent": parent, "position": float(position)}
        )
        _write_steps(space, action, step.children, plan, issue.uid)

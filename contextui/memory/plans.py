"""Plans: a document, and an ordered tree of issues."""

from collections.abc import Sequence
from typing import NamedTuple

from contextui.memory import fields, filters, issues, loading, outline, references, trees
from contextui.memory.items import Item, Plan
from contextui.memory.loading import Listing
from contextui.memory.workspace import Workspace, create
from contextui.store.journal import Transaction
from contextui.store.records import Fields
from contextui.text import shorten
from contextui.vocabulary import MAX_TITLE_LENGTH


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
) -> Plan:
    """The nested list in the Markdown `body` becomes the plan's issues; ticked items are closed."""
    given = fields.clean(space, "plan", {"title": title, "body": body, "status": status or "active"})
    document = outline.parse(given.get("body") or "")
    given |= fields.clean(space, "plan", {"success_criteria": success_criteria or document.success_criteria})
    given |= fields.retagged(None, add=fields.tags(space, tags))
    steps = [_checked(space, step) for step in document.steps]
    with space.action("plan.create") as action:
        plan = create(action, "plan", given)
        _write_steps(space, action, steps, plan.uid, None)
    return loading.load(space, Plan, plan.uid)


def listing(space: Workspace, filter: str = "") -> Listing[Plan]:
    return Listing.of(space, Plan, filters.matching(space, "plan", filters.read(space, filter)))


def tree(space: Workspace, reference: str) -> trees.Node:
    """A plan or an issue, with everything under it."""
    state = references.resolve(space, reference, "plan", "issue", fragment=True, deleted=True)
    return trees.grow(space, [state.uid])[0]


def matching_nodes(space: Workspace, filter: str) -> set[str]:
    """The uids of the plans and issues that a filter matches."""
    wanted = filters.read(space, filter)
    listings = (Listing.of(space, Item, filters.matching(space, record, wanted)) for record in ("plan", "issue"))
    return {uid for found in listings for uid in found.uids}


def _checked(space: Workspace, step: outline.Step) -> _CheckedStep:
    title = shorten(step.title, MAX_TITLE_LENGTH)
    description = step.description if title == step.title else f"{step.title}\n\n{step.description}"
    values = {"title": title, "description": description, "status": "closed" if step.done else "open"}
    return _CheckedStep(fields.clean(space, "issue", values), [_checked(space, child) for child in step.children])


def _write_steps(
    space: Workspace, action: Transaction, steps: list[_CheckedStep], plan: str, parent: str | None
) -> None:
    for position, step in enumerate(steps, 1):
        issue = issues.write_new(
            space, action, step.fields | {"plan": plan, "parent": parent, "position": float(position)}
        )
        _write_steps(space, action, step.children, plan, issue.uid)

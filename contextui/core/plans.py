"""Plans: creating them from Markdown, saving those approved in an agent's client, and moving them between projects."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from contextui.core import (
    claims,
    cleaning,
    constraints,
    deletion,
    filters,
    issue_trees,
    issues,
    loading,
    projects,
    references,
)
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, BadInput, Conflict, Message, NextStep, Option
from contextui.model.filters import Query
from contextui.model.items import Plan
from contextui.model.records import Fields, StoredPlan, StoredRecord
from contextui.model.vocabulary import ISSUE_LINKS
from contextui.store import issue_queries, records
from contextui.store.journal import Transaction
from contextui.store.records import derived_uid
from contextui.text import fold, lead, quoted

if TYPE_CHECKING:
    from contextui.core.outline import Outline, Step

ORDER_DOES_NOT_BLOCK = Message(
    "Order alone blocks nothing: a later step can be taken while an earlier one is in progress. ",
    NextStep("To make one wait, use {}.", Action("issue.link", "LATER", Option("blocked_by", "EARLIER"))),
)
_COMPARED_PLANS = 10
"""How many unfinished plans are compared with a newly approved plan, to see whether it revises any of them."""


class _CleanedStep(NamedTuple):
    fields: Fields
    children: list["_CleanedStep"]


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
    """Create a plan. With `with_steps`, the steps in the Markdown `body` become issues; ticked ones are closed."""
    given = cleaning.clean(space, "plan", {"title": title, "body": body, "status": status or "active"})
    document = _parse(given.get("body") or "")
    given |= cleaning.clean(space, "plan", {"success_criteria": success_criteria or document.success_criteria})
    given |= cleaning.retagged(None, add=cleaning.tags(space, tags))
    steps = [_cleaned(space, step) for step in document.steps if with_steps]
    with space.action("plan.create") as action:
        _warn_of_same_title(space, given["title"])
        plan = create(action, "plan", given)
        _write_steps(space, action, steps, plan.uid, None)
    return loading.load(space, Plan, plan.uid)


def advise_on_order(space: Workspace, plan: issue_trees.Node) -> None:
    """If a new plan has several steps and none is blocked, explain that order alone blocks nothing."""
    nodes = list(plan.walk())
    if any(node.total > 1 for node in nodes) and not any(node.status == "blocked" for node in nodes):
        space.notices.add(ORDER_DOES_NOT_BLOCK)


def set_status(space: Workspace, plans: Sequence[str], status: str) -> list[Plan]:
    """Set the status of plans, in one action."""
    given = cleaning.clean(space, "plan", {"status": status})
    with space.action("edit") as action:
        uids = [action.update(plan.uid, given).uid for plan in references.resolve_all(space, plans, "plan")]
    return loading.load_all(space, Plan, uids)


def listing(space: Workspace, filter: str = "", *, sort: str | None = None) -> Listing[Plan]:
    """Return the plans that match a filter, newest first unless `sort` names a field."""
    return Listing(space, Plan, filters.bind(space, filter).uids("plan", sort))


def tree(space: Workspace, reference: str) -> issue_trees.Node:
    """Return a plan or an issue with everything under it."""
    state = references.resolve(space, reference, "plan", "issue", fragment=True, deleted=True)
    return issue_trees.load(space, [state.uid])[0]


def matching_nodes(space: Workspace, filter: str | Query) -> set[str]:
    """Return the uids of the plans and issues that a filter matches."""
    wanted = filters.bind(space, filter)
    return {*wanted.uids("plan"), *wanted.uids("issue")}


def _warn_of_same_title(space: Workspace, title: str) -> None:
    named = records.where(space.store, "name", fold(title))
    uids = [plan.uid for plan in StoredPlan.among(named) if plan.live and plan.project == space.project]
    if unfinished := [tree for tree in issue_trees.load(space, uids) if tree.status in ("draft", "active")]:
        other = unfinished[-1]
        space.notices.add(
            f"The plan {other.id} ({other.done}/{other.total} done) has the same title, so there are now two.",
            NextStep("If you meant that one, {} takes this back.", Action("undo")),
        )


def _parse(markdown: str) -> "Outline":
    from contextui.core import outline  # It compiles many patterns, which listing plans need not wait for.

    return outline.parse(markdown)


def _cleaned(space: Workspace, step: "Step") -> _CleanedStep:
    values = step.as_issue() | {"status": step.status}
    return _CleanedStep(cleaning.clean(space, "issue", values), [_cleaned(space, child) for child in step.children])


def _write_steps(
    space: Workspace, action: Transaction, steps: list[_CleanedStep], plan: str, parent: str | None
) -> None:
    for position, step in enumerate(steps, 1):
        issue = issues.write_new(
            space, action, step.fields | {"plan": plan, "parent": parent, "position": float(position)}
        )
        _write_steps(space, action, step.children, plan, issue.uid)


def save_approved(space: Workspace, markdown: str, source: str) -> Plan | None:
    """Save a plan that the user approved in an agent's client, or update the plan that it revises.

    `source` names the client's plan file or conversation. Returns None if the user has deleted this same plan.
    """
    body = cleaning.long_text(space, "plan", markdown.removeprefix("\ufeff"))
    if body is None:
        raise BadInput("The input holds no plan, so none was kept.")
    document = _parse(body)
    title = lead(body).removeprefix("Plan:").strip() or "Plan"
    given = cleaning.clean(space, "plan", {"title": title, "success_criteria": document.success_criteria})
    given |= {"body": body, "approved_in": derived_uid(source) if source else None}
    with space.action("plan.create", automatic=True) as action:
        uid = derived_uid("approved plan", space.project, source, body)
        plan = _earlier_version(space, given, document.steps) or records.get(space.store, uid)
        if plan is None:
            plan = create(action, "plan", given | {"status": "active"}, uid)
            _StepWriter(space, action, plan.uid, set()).write(document.steps)
        elif plan.live and plan.body != body:
            action.verb = "plan.revise"
            action.update(plan.uid, given | {"status": "active"})
            _StepWriter(space, action, plan.uid, _titles_in(plan)).write(document.steps)
    return loading.load(space, Plan, plan.uid) if plan.live else None


def _earlier_version(space: Workspace, given: Fields, steps: Sequence["Step"]) -> StoredPlan | None:
    """Return the unfinished plan that a newly approved plan repeats or revises, if any.

    A revision must match in at least two of source, title and steps. One is not enough, since clients reuse a file for
    many plans, and titles like "Plan" recur.
    """
    new_titles = set(_titles(steps))
    uids = issue_queries.unfinished_plans(space)[:_COMPARED_PLANS]
    for plan in sorted(StoredPlan.among(records.where(space.store, "uid", *uids)), key=lambda one: uids.index(one.uid)):
        if plan.body == given["body"]:
            return plan
        old_titles = _titles_in(plan)
        same_source = given["approved_in"] is not None and plan.approved_in == given["approved_in"]
        same_title = fold(plan.title) == fold(given["title"])
        same_steps = 2 * len(old_titles & new_titles) >= len(old_titles) > 0
        if [same_source, same_title, same_steps].count(True) < 2:
            continue
        # A complete plan that comes up again in another conversation, such as a release, is new work.
        if same_source or not issue_trees.load(space, [plan.uid])[0].complete:
            return plan
    return None


class _StepWriter:
    """Updates a plan's issues to match its text.

    Issues that a user started or added are never deleted, and issues that a user deleted are not created again.
    """

    def __init__(self, space: Workspace, action: Transaction, plan: str, earlier_titles: set[str]) -> None:
        self._space, self._action, self._plan, self._earlier_titles = space, action, plan, earlier_titles
        self._unplaced = list(issue_trees.load(space, [plan])[0].walk())[1:]
        self._removed_by_hand = earlier_titles - {fold(node.title) for node in self._unplaced}

    def write(self, steps: Sequence["Step"]) -> None:
        self._place(steps, None)
        for node in reversed(self._unplaced):  # Children first.
            is_untouched = node.status == "open" and not constraints.pointing_to(self._space.store, "parent", node.uid)
            if is_untouched and fold(node.title) in self._earlier_titles:
                deletion.soft_delete(self._space, self._action, [node.uid])

    def _place(self, steps: Sequence["Step"], parent: str | None) -> None:
        for position, step in enumerate(steps, 1):
            title, values = step.short_title, cleaning.clean(self._space, "issue", step.as_issue())
            values |= {"plan": self._plan, "parent": parent, "position": float(position)}
            if node := next((node for node in self._unplaced if fold(node.title) == fold(title)), None):
                self._unplaced = [other for other in self._unplaced if other is not node]
                issue = self._action.update(node.uid, values)
            elif fold(title) in self._removed_by_hand:
                continue
            else:
                issue = issues.write_new(self._space, self._action, values | {"status": step.status})
            self._place(step.children, issue.uid)


def _titles_in(plan: StoredRecord) -> set[str]:
    return set(_titles(_parse(plan.body).steps))


def _titles(steps: Sequence["Step"]) -> Iterator[str]:
    for step in steps:
        yield fold(step.short_title)
        yield from _titles(step.children)


def move_to_project(space: Workspace, reference: str, project: str) -> Plan:
    """Move a plan to the project with this name or id."""
    target = projects.find(space, project)
    if target.uid == space.project:
        raise BadInput(f"{quoted(target.name)} is this project. Name the one that the plan should go to.")
    with projects.in_project(space, target.uid) as there:
        return move_plan(space, reference, there)


def move_plan(space: Workspace, reference: str, there: Workspace) -> Plan:
    """Move a plan and its issues to the project of `there`, in one undo step.

    A record never changes project, so each is created again there with its old id. Its history stays behind.
    """
    there.preload()
    with space.one_step(), space.action("plan.leave") as leaving, there.action("plan.arrive") as arriving:
        plan = references.resolve(space, reference, "plan")
        if there.project == plan.project:
            return loading.load(space, Plan, plan.uid)
        new = {node.uid: space.store.new_uid() for node in issue_trees.load(space, [plan.uid])[0].walk()}
        for state in records.where(space.store, "uid", *new):
            same_id = records.where(space.store, "handle", state.handle)
            if any(other.live and other.project == there.project for other in same_id):
                raise Conflict(f"That project has a record {state.handle} already, so nothing was moved.")
            claims.end(space, state.uid, force=False)
            arriving.create(new[state.uid], _with_new_uids(state.fields, new) | {f"spans:{there.project}": None})
        for kind in ISSUE_LINKS:
            for old, uid in new.items():
                for other in records.linking_to(space.store, kind, old):
                    if other.uid not in new:
                        leaving.update(other.uid, {f"{kind}:{old}": None, f"{kind}:{uid}": True})
        leaving.update_all({uid: {"deleted_at": leaving.now} for uid in new})
    return loading.load(there, Plan, new[plan.uid])


def _with_new_uids(fields: Fields, new: dict[str, str]) -> Fields:
    """Return a record's fields with each reference to a moved record replaced by its new uid."""
    moved = {}
    for name, value in fields.items():
        kind, _, target = name.partition(":")
        link = f"{kind}:{new[target]}" if target in new else name
        moved[link] = new.get(value, value) if name in ("parent", "plan") else value
    return moved

"""Plans that a user approved in an agent's client. Approving a revised one changes the plan that is kept."""

from collections.abc import Iterator, Sequence

from contextui.core import cleaning, deletion, integrity, loading
from contextui.core.loading import Listing
from contextui.core.work import issues, outline, trees
from contextui.core.work.outline import Step
from contextui.core.workspace import Workspace, create
from contextui.errors import BadInput
from contextui.model.items import Plan
from contextui.model.records import Fields, StoredRecord
from contextui.store import conditions, records
from contextui.store.handles import derived_uid
from contextui.store.journal import Transaction
from contextui.store.models import Record
from contextui.text import fold, lead

_COMPARED_PLANS = 10


def keep(space: Workspace, markdown: str, source: str) -> Plan | None:
    """`source` names the client's plan file or conversation. None if the user has deleted this very plan."""
    body = cleaning.long_text(space, "plan", markdown.removeprefix("\ufeff"))
    if body is None:
        raise BadInput("The input holds no plan, so none was kept.")
    document = outline.parse(body)
    title = lead(body).removeprefix("Plan:").strip() or "Plan"
    given = cleaning.clean(space, "plan", {"title": title, "success_criteria": document.success_criteria})
    given |= {"body": body, "approved_in": derived_uid(source) if source else None}
    with space.action("plan.create", automatic=True) as action:
        uid = derived_uid("approved plan", space.project, source, body)
        plan = _earlier_version(space, given, document.steps) or records.get(space.store, uid)
        if plan is None:
            plan = create(action, "plan", given | {"status": "active"}, uid)
            _Steps(space, action, plan.uid, set()).write(document.steps)
        elif plan.live and plan.get("body") != body:
            action.verb = "plan.revise"
            action.update(plan.uid, given | {"status": "active"})
            _Steps(space, action, plan.uid, _titles_in(plan)).write(document.steps)
    return loading.load(space, Plan, plan.uid) if plan.live else None


def _earlier_version(space: Workspace, given: Fields, steps: Sequence[Step]) -> StoredRecord | None:
    """Two signs of three must agree: clients use one file for several plans, and titles such as "Plan" recur."""
    wanted = set(_titles(steps))
    unfinished = conditions.live(space, "plan") & Record.status.in_(["draft", "active"])
    uids = Listing.of(space, Plan, unfinished).uids[:_COMPARED_PLANS]
    for plan in sorted(records.where(space.store, "uid", *uids), key=lambda plan: uids.index(plan.uid)):
        had = _titles_in(plan)
        signs = (
            given["approved_in"] is not None and plan.get("approved_in") == given["approved_in"],
            fold(plan.get("title")) == fold(given["title"]),
            2 * len(had & wanted) >= len(had) > 0,
        )
        if plan.get("body") == given["body"] or (signs.count(True) > 1 and _is_open_to(space, plan, signs[0])):
            return plan
    return None


def _is_open_to(space: Workspace, plan: StoredRecord, same_source: bool) -> bool:
    """A finished plan that comes up again in another conversation, such as a release, is new work."""
    return same_source or not trees.grow(space, [plan.uid])[0].complete


class _Steps:
    """Brings a plan's issues in line with its text, keeping what has been done to them."""

    def __init__(self, space: Workspace, action: Transaction, plan: str, earlier: set[str]) -> None:
        self._space, self._action, self._plan, self._earlier = space, action, plan, earlier
        self._unplaced = list(trees.grow(space, [plan])[0].walk())[1:]
        self._removed_by_hand = earlier - {fold(node.title) for node in self._unplaced}

    def write(self, steps: Sequence[Step]) -> None:
        self._place(steps, None)
        for node in reversed(self._unplaced):  # Children first.
            is_untouched = node.status == "open" and not integrity.pointing_to(self._space.store, "parent", node.uid)
            if is_untouched and fold(node.title) in self._earlier:
                deletion.bury(self._space, self._action, [node.uid])

    def _place(self, steps: Sequence[Step], parent: str | None) -> None:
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
    return set(_titles(outline.parse(plan.get("body", "")).steps))


def _titles(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield fold(step.short_title)
        yield from _titles(step.children)

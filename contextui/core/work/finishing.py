"""Taking several issues at once, and finishing one with an account of what that set free."""

from typing import NamedTuple

from contextui.core import derived, loading, references
from contextui.core.loading import Listing
from contextui.core.work import claims, issues, trees
from contextui.core.workspace import Workspace
from contextui.errors import Conflict
from contextui.model.items import Issue, Plan
from contextui.store.models import Record, each


class Finished(NamedTuple):
    issue: Issue
    unblocked: list[Issue]
    completed_plan: Plan | None


def claim_several(space: Workspace, most: int, filter: str = "") -> list[Issue]:
    """Pick the first ready issues and claim them, in one step."""
    with space.action("claim"):
        uids = issues.ready(space, filter).uids[:most]
        for uid in uids:
            claims.claim(space, uid)
    return loading.load_all(space, Issue, uids)


def finish(space: Workspace, reference: str) -> Finished:
    """Close an issue as done, which it is not while a blocker or a child is unclosed."""
    with space.action("issue.close"):
        state = references.resolve(space, reference, "issue")
        blockers = loading.load(space, Issue, state.uid).waits_for
        children = [child.id for child in trees.grow(space, [state.uid])[0].children if not child.complete]
        for what, unclosed in (("blockers", blockers), ("children", children)):
            if unclosed and state.get("status") != "closed":
                raise Conflict(
                    f"{state.handle} has unclosed {what}: {', '.join(unclosed)}. "
                    "Finish those first, or set its status to closed to close it regardless."
                )
        unclosed_issues = derived.live(space, "issue") & (Record.status != "closed")
        is_blocked = derived.issue_status(space) == "blocked"
        waiting = Listing.of(space, Issue, unclosed_issues & is_blocked & (Record.uid != state.uid), Record.n).uids
        plans = loading.load_all(space, Plan, filter(None, [state.get("plan")]))
        (closed,) = issues.set_status(space, [state.uid], "closed")
        unfinished = loading.load_all(space, Plan, (plan.uid for plan in plans if plan.status != "completed"))
        return Finished(
            closed,
            Listing.of(space, Issue, Record.uid.in_(each(waiting)) & ~is_blocked, Record.n)[:],
            next((plan for plan in unfinished if plan.status == "completed"), None),
        )

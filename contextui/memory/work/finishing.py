"""Taking several issues at once, and finishing one with an account of what that set free."""

from typing import NamedTuple

from contextui.errors import Conflict
from contextui.memory import integrity, loading, references
from contextui.memory.items import Issue, Plan
from contextui.memory.work import claims, issues
from contextui.memory.workspace import Workspace
from contextui.store import records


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
        blockers = integrity.pointing_to(space.store, "uid", *state.members("blocked_by"))
        children = integrity.pointing_to(space.store, "parent", state.uid)
        for what, others in (("blockers", blockers), ("children", children)):
            unclosed = [other.handle for other in others if other.get("status") != "closed"]
            if unclosed and state.get("status") != "closed":
                raise Conflict(
                    f"{state.handle} has unclosed {what}: {', '.join(unclosed)}. "
                    "Finish those first, or set its status to closed to close it regardless."
                )
        linked = (other.uid for other in records.linking_to(space.store, "blocked_by", state.uid) if other.live)
        waiting = [other.uid for other in loading.load_all(space, Issue, linked) if other.status == "blocked"]
        plans = loading.load_all(space, Plan, filter(None, [state.get("plan")]))
        (closed,) = issues.set_status(space, [state.uid], "closed")
        unfinished = loading.load_all(space, Plan, (plan.uid for plan in plans if plan.status != "completed"))
        return Finished(
            closed,
            [other for other in loading.load_all(space, Issue, waiting) if other.status != "blocked"],
            next((plan for plan in unfinished if plan.status == "completed"), None),
        )

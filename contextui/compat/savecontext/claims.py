"""Claiming issues and letting them go."""

from collections.abc import Sequence

from contextui.actions import claiming
from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import Done, tool
from contextui.compat.savecontext.issue_lists import urgent_and_labelled
from contextui.core.places import elsewhere
from contextui.core.work import claims
from contextui.core.workspace import Workspace
from contextui.errors import Conflict, NotFound
from contextui.mcp import tools
from contextui.mcp.tools import texts
from contextui.model.items import Issue
from contextui.text import counted


def _claim(space: Workspace, issue_ids: list[str]) -> Done:
    outcomes: dict[str, list[str]] = {"claimed": [], "already_claimed": [], "not_claimable": [], "not_found": []}
    for reference in dict.fromkeys(issue_ids):
        try:
            with elsewhere.at_home_of(space, Issue, reference) as (home, issue):
                outcomes[_claimed(home, issue)].append(issue.id)
        except NotFound:
            outcomes["not_found"].append(reference)
    message = f"Claimed {counted(len(outcomes['claimed']), 'issue')}."
    return Done(message, {**outcomes, "your_agent_id": space.actor.name})


def _claimed(space: Workspace, issue: Issue) -> str:
    try:
        claiming.claim(space, issue.uid)
    except Conflict as refusal:
        space.notice(refusal.message)
        return "already_claimed" if any(not one.mine for one in claims.listing(space, issue.uid)) else "not_claimable"
    return "claimed"


def _release(space: Workspace, issue_ids: list[str]) -> Done:
    outcomes: dict[str, list[str]] = {"released": [], "not_owned": [], "not_found": []}
    for reference in dict.fromkeys(issue_ids):
        try:
            with elsewhere.at_home_of(space, Issue, reference) as (home, issue):
                if is_mine := any(one.mine for one in claims.listing(home, issue.uid)):
                    claiming.release(home, issue.uid)
                outcomes["released" if is_mine else "not_owned"].append(issue.id)
        except NotFound:
            outcomes["not_found"].append(reference)
    return Done(f"Released {counted(len(outcomes['released']), 'issue')}.", dict(outcomes))


def _next_block(space: Workspace, count: int = 3, priority_min: int = 0, labels: Sequence[str] = ()) -> Done:
    taken = claiming.claim_several(space, count, urgent_and_labelled(priority_min, labels))
    data = {"issues": [*map(shapes.issue, taken)], "claimed_count": len(taken), "your_agent_id": space.actor.name}
    return Done(f"Claimed {counted(len(taken), 'issue')}.", data)


TOOLS = (
    tool(
        "issue_claim", "Take issues. A claim has one holder, and lapses two hours after their last write.", _claim,
        issue_ids=texts(required=True),
    ),
    tool("issue_release", "Give up your claims on issues.", _release, issue_ids=texts(required=True)),
    tool(
        "issue_get_next_block", "Pick the most urgent ready issues and claim them, in one step.", _next_block,
        count=tools.count("Default 3"), priority_min=words.PRIORITY, labels=texts("All of these"),
    ),
)  # fmt: skip

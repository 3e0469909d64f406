"""The tool `work`: plans, issues and claims."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from contextui.errors import BadInput
from contextui.mcp import replies
from contextui.mcp.deferred import claims, plans, records
from contextui.mcp.deferred import issues as issue_actions
from contextui.mcp.native import markdown
from contextui.mcp.tools import Actions, Tool, objects, text, texts
from contextui.model.documents import quoted_comments
from contextui.model.vocabulary import ISSUE_LINKS, ISSUE_TYPES

if TYPE_CHECKING:
    from contextui.actions.workspace import Workspace

_MOST_STEPS = 100


def _plan(space: Workspace, title: str, body: str | None = None, issues: Sequence[dict[str, Any]] = ()) -> str:
    plan = plans.create(space, title, body, issues=issues)
    steps = replies.some(markdown.steps(plans.tree(space, plan.uid)), str, f'show(ids=["{plan.id}"])', _MOST_STEPS)
    none = f'It has no steps yet. `work(action="create", parent="{plan.id}", issues=[...])` adds them.'
    return "\n".join([markdown.changed("Created", [plan]), *(steps or [none])])


def _create(
    space: Workspace,
    issues: Sequence[dict[str, Any]] = (),
    title: str | None = None,
    body: str | None = None,
    parent: str | None = None,
) -> str:
    if bool(issues) == bool(title) or (issues and body):
        raise BadInput("The action create takes either issues, or the title and body of one. Call again with that.")
    made = issue_actions.create_batch(space, issues or [{"title": title, "description": body}], parent=parent)
    return markdown.changed("Created", made)


def _next(space: Workspace, filter: str = "") -> str:
    details = records.details(space, [claims.claim_next(space, filter)])
    return f"Claimed for you:\n\n{replies.text_page(markdown.record_pages(space, details), 0)}"


def _claim(space: Workspace, ids: list[str]) -> str:
    made = claims.claim_all(space, ids)
    discussions = [
        f"\n### Comments on [{one.issue}]\n\n{quoted_comments(one.comments)}" for one in made if one.comments
    ]
    return "\n".join([*(f"Claimed {markdown.claim_line(one)}" for one in made), *discussions])


def _release(space: Workspace, ids: list[str]) -> str:
    released = claims.release_each(space, ids)
    return "\n".join(
        f"Released {f'[{one.issue}] ' if one.issue else ''}{markdown.short(one.title)}" for one in released
    )


def _close(space: Workspace, ids: list[str], reason: str | None = None) -> str:
    return markdown.changed("Closed", issue_actions.change_status(space, ids, "closed", reason).moved)


def _reopen(space: Workspace, ids: list[str]) -> str:
    return markdown.changed("Reopened", issue_actions.change_status(space, ids, "open").moved)


def _link(space: Workspace, ids: list[str], to: list[str], link: str = "blocked_by") -> str:
    return markdown.changed("Linked", issue_actions.link_all(space, ids, {link: to}))


def _unlink(space: Workspace, ids: list[str], to: list[str], link: str = "blocked_by") -> str:
    return markdown.changed("Unlinked", issue_actions.link_all(space, ids, {link: to}, remove=True))


def _move(space: Workspace, ids: list[str], parent: str) -> str:
    return markdown.changed("Moved", issue_actions.move_all(space, ids, parent))


_ACTIONS = Actions(
    plan=_plan,
    create=_create,
    next=_next,
    claim=_claim,
    release=_release,
    close=_close,
    reopen=_reopen,
    link=_link,
    unlink=_unlink,
    move=_move,
)

WORK = Tool(
    "work",
    "Plans, issues and claims. plan(title, body): body's Markdown list or numbered headings become its issues; "
    "create(issues, parent?); next(filter?): claim the first ready issue; claim/release(ids): issues or any text, "
    "one holder each; close(ids, reason?); reopen(ids); link/unlink(ids, to, link=blocked_by); move(ids, parent).",
    {
        "action": _ACTIONS.parameter,
        "ids": texts(),
        "title": text(),
        "body": text(),
        "issues": objects(
            "All or none. They name each other by ref or title",
            title=text(required=True),
            ref=text(),
            description=text(),
            type=text(choices=ISSUE_TYPES),
            priority=text(),
            assignee=text(),
            tags=texts(),
            parent=text(),
            blocked_by=texts(),
            related=texts(),
            discovered_from=texts(),
        ),
        "parent": text("An issue or plan"),
        "filter": text(),
        "reason": text(),
        "to": texts(),
        "link": text(choices=ISSUE_LINKS),
    },
    _ACTIONS,
)

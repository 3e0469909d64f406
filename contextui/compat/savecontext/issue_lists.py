"""Listing issues."""

from collections.abc import Sequence
from typing import Any

from contextui.clock import DAY, HOUR
from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import Done, listed, reader, rows
from contextui.core.places import elsewhere
from contextui.core.work import issue_queries
from contextui.core.workspace import Workspace
from contextui.mcp.tools import choice, count, flag, real, text, texts
from contextui.model.filters import either
from contextui.model.items import Issue, Item, Plan

_ORDERS = {"priority": "priority", "createdAt": "created", "updatedAt": "updated"}


def _list(space: Workspace, id: str | None = None, status: str | None = None, limit: int = 0, **given: Any) -> Done:
    if id:
        return listed("issues", [shapes.issue(elsewhere.find(space, Issue, id))], 1)
    exact = given.get("priority")
    terms = [
        "-status:closed" if status is None else "" if status == "all" else f"status:{status}",
        "" if exact is None else f"priority:{words.priority_word(exact)}",
        urgent_and_labelled(given.get("priority_min", 0), given.get("labels", []), given.get("priority_max")),
        either("tag", words.labels(given.get("labels_any", []))),
        f"type:{given['issueType']}" if "issueType" in given else "",
        _under(space, "parent", Issue, given.get("parentId")),
        _under(space, "plan", Plan, given.get("planId")),
    ]
    found = issue_queries.find(
        space,
        " ".join(terms),
        text=given.get("search"),
        holder=given.get("assignee"),
        has_children=given.get("has_subtasks"),
        has_links=given.get("has_dependencies"),
        created_within=_span(given.get("created_in_last_days"), given.get("created_in_last_hours")),
        updated_within=_span(given.get("updated_in_last_days"), given.get("updated_in_last_hours")),
        order=_ORDERS[given.get("sortBy", "createdAt")],
        descending=given.get("sortOrder") != "asc",
        all_projects=given.get("all_projects", False),
    )
    return listed("issues", rows(found, shapes.issue_row, limit), len(found))


def _ready(space: Workspace, limit: int = 10, sortBy: str = "priority") -> Done:
    found = issue_queries.find(space, "is:ready", order=_ORDERS[sortBy], descending=sortBy == "priority")
    return listed("issues", rows(found, shapes.issue_row, limit), len(found))


def urgent_and_labelled(least: int, labels: Sequence[str], most: int | None = None) -> str:
    """A filter."""
    priorities = words.priority_words(least, words.MOST_URGENT if most is None else most)
    return " ".join([either("priority", priorities), *(either("tag", [label]) for label in words.labels(labels))])


def _under(space: Workspace, field: str, sort: type[Item], reference: str | None) -> str:
    return either(field, [elsewhere.find(space, sort, reference).id] if reference else [])


def _span(days: float | None, hours: float | None) -> int | None:
    """Of two, the shorter."""
    return min((int(amount * unit) for amount, unit in ((days, DAY), (hours, HOUR)) if amount), default=None)


TOOLS = (
    reader(
        "issue_list", "List issues; by default the unclosed ones, newest first. With id, that one in full.", _list,
        id=text(), status=choice((*words.ISSUE_STATUSES, "all")), priority=words.PRIORITY, priority_min=count(),
        priority_max=count(), issueType=words.ISSUE_TYPE, labels=texts("All of these"),
        labels_any=texts("Any of these"), parentId=text(), planId=text(), has_subtasks=flag(), has_dependencies=flag(),
        sortBy=choice(_ORDERS), sortOrder=choice(("asc", "desc")), limit=count(), all_projects=flag(),
        created_in_last_days=real(), created_in_last_hours=real(), updated_in_last_days=real(),
        updated_in_last_hours=real(), search=text("Part of the title or description"),
        assignee=text("The agent that has claimed it"),
    ),
    reader(
        "issue_get_ready", "List the open issues that nothing blocks and nobody has claimed.", _ready,
        limit=count("Default 10"), sortBy=choice(("priority", "createdAt"), "Most urgent first (default), or oldest"),
    ),
)  # fmt: skip

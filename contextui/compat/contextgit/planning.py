"""Plans. The root of a tree is a plan, and the nodes under it are issues."""

from collections import Counter
from collections.abc import Iterator

from contextui.compat.wording import line
from contextui.core import edits, references
from contextui.core.knowledge import usage
from contextui.core.work import batches, plans, trees
from contextui.core.work.trees import Node
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp import arguments
from contextui.mcp.tools import Json, Parameter, Tool, choice, flag, text
from contextui.model.vocabulary import MAX_DEPTH
from contextui.text import counted

_ISSUE_STATUSES = {"pending": "open", "in_progress": "in_progress", "done": "closed"}
_PLAN_STATUSES = {"pending": "active", "in_progress": "active", "done": "completed"}
_MARKERS = {"done": "✓", "in_progress": "▸", "pending": "○"}
_STATUS = choice(_ISSUE_STATUSES)
_NODE = {
    "title": text(required=True),
    "status": _STATUS,
    "children": Parameter("array", items=Parameter("object", "A node like this one: title, status, children")),
}


def plan(space: Workspace, create: Json | None = None, update: Json | None = None) -> str:
    if create and not update:
        status = _PLAN_STATUSES[create.get("status", "pending")]
        made = batches.create_plan(space, create["title"], list(_entries(create, None, 1)), status)
        tree = plans.tree(space, made.uid)
        levels = Counter(map(_level, tree.walk()))
        heading = (
            f"Made the plan {made.id}, with {counted(levels['step'], 'step')} and {counted(levels['task'], 'task')}."
        )
        return "\n".join([heading, *outline(tree, whole=True)])
    if update and not create:
        target = references.resolve(space, update["handle"], "plan", "issue")
        statuses = _PLAN_STATUSES if target.record == "plan" else _ISSUE_STATUSES
        edits.edit(space, target.uid, {"title": update.get("title"), "status": statuses.get(update.get("status", ""))})
        node = plans.tree(space, target.uid)
        return f"Updated [{node.id}] {line(node.title)}: {_status(node)}."
    raise BadInput("Give exactly one of create and update. Nothing was done.")


def listing(space: Workspace, completed: bool, plan: str | None = None) -> str | Json:
    usage.record_read(space)
    if plan:
        return described(plans.tree(space, plan))
    found = [tree for tree in trees.roots(space) if tree.complete] if completed else unfinished(space)
    lines = [f"- [{tree.id}] {line(tree.title)} ({tree.done}/{tree.total} done)" for tree in found]
    return "\n".join(lines) or f"No {'completed' if completed else 'unfinished'} plans."


def unfinished(space: Workspace) -> list[Node]:
    return [tree for tree in trees.roots(space, closed=False) if not tree.complete and tree.status != "cancelled"]


def outline(tree: Node, *, whole: bool = False) -> list[str]:
    """Unless `whole`, what is inside a complete node is left out."""
    upcoming = tree.next_leaf()

    def lines(node: Node, depth: int) -> Iterator[str]:
        marker = "→" if node is upcoming else _MARKERS[_status(node)]
        progress = f" ({node.done}/{node.total} done)" if node.total else ""
        aside = (
            " (blocked)"
            if node.status == "blocked"
            else f" (claimed by {line(node.claimed_by)})"
            if node.claimed_by
            else ""
        )
        yield f"{'  ' * depth}- {marker} [{node.id}] {line(node.title)}{progress}{aside}"
        for child in node.children if whole or not node.complete else ():
            yield from lines(child, depth + 1)

    return list(lines(tree, 0))


def described(node: Node) -> Json:
    return {
        "handle": node.id,
        "level": _level(node),
        "title": node.title,
        "status": _status(node),
        "progress": {"done": node.done, "total": node.total},
        "children": [described(child) for child in node.children],
    }


def _entries(node: Json, ref: str | None, depth: int) -> Iterator[Json]:
    """Steps may share a title, so each gets a ref."""
    for number, given in enumerate(node.get("children", ()), 1):
        if depth > MAX_DEPTH:
            raise BadInput(f"Trees are at most {MAX_DEPTH} deep. Flatten the plan.")
        child, own = arguments.checked("A plan's node", _NODE, given), f"{ref or 'node'}.{number}"
        status = _ISSUE_STATUSES[child.get("status", "pending")]
        yield {"title": child["title"], "status": status, "ref": own, "parent": ref}
        yield from _entries(child, own, depth + 1)


def _level(node: Node) -> str:
    return "plan" if node.record == "plan" else "step" if node.children else "task"


def _status(node: Node) -> str:
    if node.complete:
        return "done"
    return "in_progress" if any(one.complete or one.status == "in_progress" for one in node.walk()) else "pending"


TOOLS = (
    Tool(
        "project_memory_plan",
        "Make a plan as a tree of steps and tasks, or change one node. Give one of create and update.",
        {
            "create": Parameter("object", fields=_NODE),
            "update": Parameter("object", fields={"handle": text(required=True), "status": _STATUS, "title": text()}),
        },
        plan,
    ),
    Tool(
        "project_memory_plans",
        "List the unfinished plans with their progress, or give one's tree as JSON.",
        {"completed": flag("List the finished ones instead", default=False), "plan": text("A handle or title")},
        listing,
        read_only=True,
    ),
)

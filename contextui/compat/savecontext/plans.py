"""Plans."""

from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import Done, listed, reader, rows, tool
from contextui.core import edits, loading
from contextui.core.places import elsewhere, spans
from contextui.core.work import issue_queries, moving, plans
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp.replies import PAGE_BYTES
from contextui.mcp.tools import Json, choice, count, text
from contextui.model.items import Plan

_STATUSES = ("draft", "active", "completed")


def _create(
    space: Workspace,
    title: str,
    content: str,
    status: str = "draft",
    successCriteria: str | None = None,
    project_path: str | None = None,
) -> Done:
    with elsewhere.in_folder(space, project_path) as there:
        plan = plans.create_plan(
            there, title, content, success_criteria=successCriteria, status=status, with_steps=False
        )
        return Done(f"Created {plan.id}.", {"plan": _row(there, plan)})


def _list(space: Workspace, status: str = "active", project_path: str | None = None, limit: int = 50) -> Done:
    with elsewhere.in_folder(space, project_path) as there:
        found = plans.listing(there, "" if status == "all" else f"status:{status}")
        return listed("plans", rows(found, lambda plan: _row(there, plan), limit), len(found))


def _get(space: Workspace, plan_id: str) -> Done:
    with elsewhere.at_home_of(space, Plan, plan_id) as (home, plan):
        filters = {"epic_count": "type:epic", "linked_issue_count": "", "linked_issue_completed_count": "status:closed"}
        counts = {name: len(issue_queries.find(home, f"plan:{plan.id} {filter}")) for name, filter in filters.items()}
        whole = _row(home, plan) | {"content": shapes.clipped(plan.body, PAGE_BYTES + 4_000) or ""} | counts
    return Done("Found.", {"plan": whole})


def _update(
    space: Workspace,
    id: str,
    title: str | None = None,
    content: str | None = None,
    status: str | None = None,
    successCriteria: str | None = None,
    project_path: str | None = None,
) -> Done:
    values = {"title": title, "body": content, "status": status, "success_criteria": successCriteria}
    if not any(values.values()) and not project_path:
        raise BadInput("There is nothing to change. Give a field, such as status.")
    with elsewhere.at_home_of(space, Plan, id) as (home, plan), elsewhere.in_folder(space, project_path) as there:
        moves = bool(project_path) and there.project != home.project
        there.look_around()
        with home.one_step(), home.action("plan.leave" if moves else "edit"):
            if any(values.values()):
                edits.edit(home, plan.uid, values)
            plan = moving.move_plan(home, plan.uid, there) if moves else loading.load(home, Plan, plan.uid)
        return Done(f"Updated {plan.id}.", {"plan": _row(there if moves else home, plan)})


def _row(space: Workspace, plan: Plan) -> Json:
    return {
        "id": plan.id,
        "short_id": plan.id,
        "title": plan.title,
        "status": plan.status,
        "success_criteria": shapes.clipped(plan.success_criteria, shapes.ROW_BYTES),
        "project_path": next(iter(spans.paths(space, plan)), None),
        **shapes.times(plan),
    }


TOOLS = (
    tool(
        "plan_create", "Save a plan's document. Issues join it by planId.", _create,
        title=words.NAME, content=text("Markdown", required=True), status=choice(_STATUSES, "Default draft"),
        successCriteria=text(), project_path=words.PATH,
    ),
    reader(
        "plan_list", "List plans, newest first.", _list,
        status=choice((*_STATUSES, "all"), "Default active"), project_path=words.PATH, limit=count("Default 50"),
    ),
    reader("plan_get", "Read a plan, with counts of its issues.", _get, plan_id=words.NAME),
    tool(
        "plan_update", "Change the given fields of a plan.", _update,
        id=words.NAME, title=text(), content=text(), status=choice(_STATUSES), successCriteria=text(),
        project_path=text("Move it there, with its issues"),
    ),
)  # fmt: skip

"""Making, changing and ending issues."""

from collections.abc import Mapping, Sequence
from typing import Any

from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import Done, confirm, tool
from contextui.compat.savecontext.links import KINDS
from contextui.core import deletion, edits, loading
from contextui.core.places import elsewhere, spans
from contextui.core.work import batches, finishing, placement
from contextui.core.work import issues as tracker
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp.tools import Json, Parameter, choice, count, flag, objects, text, texts
from contextui.model.items import Issue
from contextui.model.vocabulary import MAX_TITLE_LENGTH
from contextui.text import counted, shorten


def _create(space: Workspace, **given: Any) -> Done:
    made = tracker.create_issue(space, **_values(given), parent=given.get("parentId"), plan=given.get("planId"))
    return Done(f"Created {made.id}.", shapes.issue(made))


def _create_batch(
    space: Workspace, issues: list[Json], planId: str | None = None, dependencies: Sequence[Json] = ()
) -> Done:
    entries: list[Json] = [
        _values(given) | {"ref": f"${index}", "parent": given.get("parentId"), "plan": given.get("planId")}
        for index, given in enumerate(issues)
    ]
    links: list[Json] = [{"dependencyType": "blocks"} | link for link in dependencies]
    for link in links:
        if (last := max(link["issueIndex"], link["dependsOnIndex"])) >= len(entries):
            raise BadInput(
                f"There is no issue at index {last}; they go from 0 to {len(entries) - 1}. Nothing was made."
            )
        entry, target, kind = entries[link["issueIndex"]], f"${link['dependsOnIndex']}", KINDS[link["dependencyType"]]
        entry[kind] = target if kind == "parent" else [*entry.get(kind, []), target]
    made = batches.create_issues(space, entries, plan=planId)
    data = {
        "issues": [shapes.named(issue) | {"index": index} for index, issue in enumerate(made)],
        "dependencies": [
            link | {"issueId": made[link["issueIndex"]].id, "dependsOnId": made[link["dependsOnIndex"]].id}
            for link in links
        ],
        "count": len(made),
        "dependencyCount": len(links),
    }
    return Done(f"Created {counted(len(made), 'issue')}.", data)


def _update(space: Workspace, id: str, issue_title: str, **given: Any) -> Done:
    if not given:
        raise BadInput("There is nothing to change. Give a field, such as status.")
    with (
        elsewhere.at_home_of(space, Issue, id) as (home, issue),
        elsewhere.in_folder(space, given.get("add_project_path")) as joined,
        elsewhere.in_folder(space, given.get("remove_project_path")) as left,
    ):
        confirm(issue, issue_title)
        with home.action("edit"):
            issue = _changed(home, issue, given)
            if "add_project_path" in given:
                spans.add(home, issue, joined)
            if "remove_project_path" in given:
                spans.remove(home, issue, left)
    return Done(f"Updated {issue.id}.", shapes.issue(issue) | {"project_paths": spans.paths(space, issue)})


def _complete(space: Workspace, id: str, issue_title: str) -> Done:
    with elsewhere.at_home_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        done = finishing.finish(home, issue.uid)
    data = {
        "completed": True,
        "closedAt": done.issue.closed_at and words.milliseconds(done.issue.closed_at),
        "closedByAgent": None if issue.status == "closed" else space.actor.name,
        "unblocked_issues": [one.id for one in done.unblocked],
        "completed_plan_id": done.completed_plan and done.completed_plan.id,
    }
    return Done("It was closed already." if issue.status == "closed" else "Closed.", shapes.named(issue) | data)


def _delete(space: Workspace, id: str, issue_title: str) -> Done:
    with elsewhere.at_home_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        deletion.delete(home, [issue.uid])
    return Done("Deleted.", {"deleted": True, **shapes.named(issue)})


def _mark_duplicate(space: Workspace, id: str, issue_title: str, duplicate_of_id: str) -> Done:
    with elsewhere.at_home_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        original = elsewhere.find(home, Issue, duplicate_of_id)
        tracker.mark_duplicate(home, issue.uid, original.uid)
    is_new = original.id not in issue.duplicate_of
    data = {"status": "closed", "duplicate_of_id": original.id, "dependency_created": is_new}
    return Done(f"Closed as a duplicate of {original.id}.", shapes.named(issue) | data)


def _clone(space: Workspace, id: str, issue_title: str, include_labels: bool = True, **given: Any) -> Done:
    with elsewhere.at_home_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        title = given.pop("title", shorten(f"Copy of {issue.title}", MAX_TITLE_LENGTH))
        with home.action("issue.clone"):
            copy = tracker.clone(home, issue.uid, title)
            copy = _changed(home, copy, given if include_labels else {"labels": []} | given)
    return Done(f"Created {copy.id}.", {"original_id": issue.id, "new_issue": shapes.issue(copy)})


def _changed(space: Workspace, issue: Issue, given: Mapping[str, Any]) -> Issue:
    """An issue is always in its parent's plan, so a new parent brings its plan, and a new plan ends the parent."""
    if values := _values(given):
        edits.edit(space, issue.uid, values)
    parent, plan = given.get("parentId"), given.get("planId")
    keeps_parent, keeps_plan = (
        new is None or new.lower() == (old or "").lower() for new, old in ((parent, issue.parent), (plan, issue.plan))
    )
    if not keeps_parent:
        placement.move(space, issue.uid, parent=parent, plan=issue.plan if plan is None and not parent else plan)
    elif not keeps_plan:
        placement.move(space, issue.uid, plan=plan)
        if issue.parent:
            space.notice(f"An issue is in its parent's plan, so {issue.id} has left {issue.parent}.")
    return loading.load(space, Issue, issue.uid)


def _values(given: Mapping[str, Any]) -> Json:
    values = {name: given[name] for name in ("title", "description", "details", "status") if name in given}
    if "issueType" in given:
        values["type"] = given["issueType"]
    if "priority" in given:
        values["priority"] = words.priority_word(given["priority"])
    if "labels" in given:
        values["tags"] = words.labels(given["labels"])
    return values


_NEW = {
    "title": words.NAME,
    "description": text("What and why"),
    "details": text("How"),
    "priority": count("0 to 4, the most urgent. Default 2"),
    "issueType": words.ISSUE_TYPE,
    "parentId": text(),
    "planId": text(),
    "labels": texts(),
}
_CHANGES = {
    "id": words.NAME,
    "issue_title": words.TITLE,
    "title": text(),
    "description": text(),
    "details": text(),
    "status": words.ISSUE_STATUS,
    "priority": words.PRIORITY,
    "issueType": words.ISSUE_TYPE,
    "parentId": text("Empty detaches it", clears=True),
    "planId": text("Empty detaches it", clears=True),
}
_ENTRY = Parameter("object", fields=_NEW | {"parentId": text("An issue, or $N for the entry at index N")})

TOOLS = (
    tool("issue_create", "Create an issue; by default an open task.", _create, **_NEW, status=words.ISSUE_STATUS),
    tool(
        "issue_create_batch", "Create issues and their links, all or none. Indexes count from 0.", _create_batch,
        planId=text("For entries with no parent or plan"), issues=Parameter("array", items=_ENTRY, required=True),
        dependencies=objects(
            issueIndex=count(required=True), dependsOnIndex=count(required=True),
            dependencyType=choice([kind for kind in KINDS if kind != "duplicate-of"], "Default blocks"),
        ),
    ),
    tool(
        "issue_update", "Change the given fields of an issue. Its id never changes.", _update,
        **_CHANGES, add_project_path=text("List it in that project too"), remove_project_path=text(),
    ),
    tool(
        "issue_complete", "Close an issue whose blockers and children are closed, and see what that frees.", _complete,
        id=words.NAME, issue_title=words.TITLE,
    ),
    tool("issue_delete", "Delete an issue. Its children stay.", _delete, id=words.NAME, issue_title=words.TITLE),
    tool(
        "issue_mark_duplicate", "Close an issue as the duplicate of another.", _mark_duplicate,
        id=words.NAME, issue_title=words.TITLE, duplicate_of_id=words.NAME,
    ),
    tool(
        "issue_clone", "Make an open copy of an issue, without its links. Given fields replace the original's.", _clone,
        **_CHANGES, labels=texts(), include_labels=flag("Default true"),
    ),
)  # fmt: skip

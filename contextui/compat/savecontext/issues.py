"""SaveContext's tools for creating, changing, linking and closing issues."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from contextui.actions import records
from contextui.actions.issues import create_batch, create_issue
from contextui.actions.plans import tree
from contextui.actions.workspace import Workspace
from contextui.compat.savecontext import mapping, projects
from contextui.compat.savecontext.calls import Done, confirm, tool
from contextui.core import issues, loading, references
from contextui.errors import BadInput, Conflict
from contextui.mcp.tools import Json, Parameter, choice, count, flag, objects, text, texts
from contextui.model.items import Issue, Plan
from contextui.model.vocabulary import ISSUE_LINKS, MAX_TITLE_LENGTH
from contextui.store import compat_queries
from contextui.text import counted, shorten

_LINK_KINDS = {
    "blocks": "blocked_by",
    "related": "related",
    "parent-child": "parent",
    "discovered-from": "discovered_from",
    "duplicate-of": "duplicate_of",
}
_NEW = {
    "title": mapping.NAME,
    "description": text("What and why"),
    "details": text("How"),
    "priority": count("0 to 4, the most urgent. Default 2"),
    "issueType": mapping.ISSUE_TYPE,
    "parentId": text(),
    "planId": text(),
    "labels": texts(),
}
_CHANGES = {
    "id": mapping.NAME,
    "issue_title": mapping.TITLE,
    "title": text(),
    "description": text(),
    "details": text(),
    "status": mapping.ISSUE_STATUS,
    "priority": mapping.PRIORITY,
    "issueType": mapping.ISSUE_TYPE,
    "parentId": text("Empty detaches it", clears=True),
    "planId": text("Empty detaches it", clears=True),
}
_ENTRY = Parameter("object", fields=_NEW | {"parentId": text("An issue, or $N for the entry at index N")})


class Finished(NamedTuple):
    """A closed issue, with the issues that this unblocked and the plan that it completed."""

    issue: Issue
    unblocked: list[Issue]
    completed_plan: Plan | None


def finish(space: Workspace, reference: str) -> Finished:
    """Close an issue as done. Refuse while one of its blockers or children is not closed."""
    with space.action("issue.close"):
        issue = references.resolve(space, reference, "issue")
        blockers = loading.load(space, Issue, issue.uid).waits_for
        children = [child.id for child in tree(space, issue.uid).children if not child.complete]
        for what, unclosed in (("blockers", blockers), ("children", children)):
            if unclosed and issue.status != "closed":
                raise Conflict(
                    f"{issue.handle} has unclosed {what}: {', '.join(unclosed)}. "
                    "Finish those first, or set its status to closed to close it regardless."
                )
        blocked = compat_queries.blocked_issues(space)
        plans = loading.load_all(space, Plan, filter(None, [issue.plan]))
        (closed,) = issues.set_status(space, [issue.uid], "closed")
        still_blocked = set(compat_queries.blocked_issues(space))
        unfinished = loading.load_all(space, Plan, (plan.uid for plan in plans if plan.status != "completed"))
        return Finished(
            closed,
            loading.load_all(space, Issue, (uid for uid in blocked if uid not in still_blocked and uid != issue.uid)),
            next((plan for plan in unfinished if plan.status == "completed"), None),
        )


def _add_link(space: Workspace, issueId: str, dependsOnId: str, dependencyType: str = "blocks") -> Done:
    kind = _LINK_KINDS[dependencyType]
    with projects.in_project_of(space, Issue, issueId) as (home, issue):
        other, after = projects.find_anywhere(home, Issue, dependsOnId), issue
        if is_new := kind not in _links_between(issue, other):
            if kind == "parent":
                after = issues.move(home, issue.uid, parent=other.uid)
            else:
                after = issues.link(home, issue.uid, kind, [other.uid])
    data = {"created": is_new, "issueId": issue.id, "dependsOnId": other.id, "dependencyType": dependencyType}
    return Done("Linked." if is_new else "They had that link.", data | {"issueBlocked": after.status == "blocked"})


def _remove_link(space: Workspace, issueId: str, dependsOnId: str) -> Done:
    with projects.in_project_of(space, Issue, issueId) as (home, issue):
        other, after = projects.find_anywhere(home, Issue, dependsOnId), issue
        kinds = _links_between(issue, other)
        with home.action("issue.unlink"):
            for kind in kinds:
                if kind == "parent":
                    after = issues.move(home, issue.uid, plan=issue.plan)
                else:
                    after = issues.link(home, issue.uid, kind, [other.uid], remove=True)
    data = {"removed": bool(kinds), "issueId": issue.id, "dependsOnId": other.id}
    freed = issue.status == "blocked" != after.status
    return Done("Unlinked." if kinds else "They had no link.", data | {"issueUnblocked": freed})


def _add_labels(space: Workspace, id: str, labels: list[str]) -> Done:
    return _relabelled(space, id, "addedCount", add=mapping.labels(labels))


def _remove_labels(space: Workspace, id: str, labels: list[str]) -> Done:
    return _relabelled(space, id, "removedCount", remove=labels)


def _relabelled(
    space: Workspace, reference: str, count: str, add: Sequence[str] = (), remove: Sequence[str] = ()
) -> Done:
    with projects.in_project_of(space, Issue, reference) as (home, issue):
        records.tag(home, [issue.uid], add=add, remove=remove)
        tags = loading.load(home, Issue, issue.uid).tags
    data = {"issueId": issue.id, "shortId": issue.id, "labels": mapping.labels(tags)}
    return Done("Changed its labels.", data | {count: abs(len(tags) - len(issue.tags))})


def _links_between(issue: Issue, other: Issue) -> list[str]:
    targets = {kind: getattr(issue, kind) for kind in ISSUE_LINKS} | {"parent": [issue.parent]}
    return [
        kind for kind, ids in targets.items() if other.id in ids or (kind == "related" and issue.id in other.related)
    ]


def _create(space: Workspace, **given: Any) -> Done:
    made = create_issue(space, **_values(given), parent=given.get("parentId"), plan=given.get("planId"))
    return Done(f"Created {made.id}.", mapping.issue(made))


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
        entry, target, kind = (
            entries[link["issueIndex"]],
            f"${link['dependsOnIndex']}",
            _LINK_KINDS[link["dependencyType"]],
        )
        entry[kind] = target if kind == "parent" else [*entry.get(kind, []), target]
    made = create_batch(space, entries, plan=planId)
    data = {
        "issues": [mapping.named(issue) | {"index": index} for index, issue in enumerate(made)],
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
        projects.in_project_of(space, Issue, id) as (home, issue),
        projects.in_folder(space, given.get("add_project_path")) as joined,
        projects.in_folder(space, given.get("remove_project_path")) as left,
    ):
        confirm(issue, issue_title)
        with home.action("edit"):
            issue = _changed(home, issue, given)
            if "add_project_path" in given:
                projects.add_to_project(home, issue, joined)
            if "remove_project_path" in given:
                projects.remove_from_project(home, issue, left)
    return Done(f"Updated {issue.id}.", mapping.issue(issue) | {"project_paths": projects.project_paths(space, issue)})


def _complete(space: Workspace, id: str, issue_title: str) -> Done:
    with projects.in_project_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        done = finish(home, issue.uid)
    data = {
        "completed": True,
        "closedAt": done.issue.closed_at and mapping.milliseconds(done.issue.closed_at),
        "closedByAgent": None if issue.status == "closed" else space.actor.name,
        "unblocked_issues": [one.id for one in done.unblocked],
        "completed_plan_id": done.completed_plan and done.completed_plan.id,
    }
    return Done("It was closed already." if issue.status == "closed" else "Closed.", mapping.named(issue) | data)


def _delete(space: Workspace, id: str, issue_title: str) -> Done:
    with projects.in_project_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        records.delete(home, [issue.uid])
    return Done("Deleted.", {"deleted": True, **mapping.named(issue)})


def _mark_duplicate(space: Workspace, id: str, issue_title: str, duplicate_of_id: str) -> Done:
    with projects.in_project_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        original = projects.find_anywhere(home, Issue, duplicate_of_id)
        issues.mark_duplicate(home, issue.uid, original.uid)
    is_new = original.id not in issue.duplicate_of
    data = {"status": "closed", "duplicate_of_id": original.id, "dependency_created": is_new}
    return Done(f"Closed as a duplicate of {original.id}.", mapping.named(issue) | data)


def _clone(space: Workspace, id: str, issue_title: str, include_labels: bool = True, **given: Any) -> Done:
    with projects.in_project_of(space, Issue, id) as (home, issue):
        confirm(issue, issue_title)
        title = given.pop("title", shorten(f"Copy of {issue.title}", MAX_TITLE_LENGTH))
        with home.action("issue.clone"):
            copy = issues.clone(home, issue.uid, title)
            copy = _changed(home, copy, given if include_labels else {"labels": []} | given)
    return Done(f"Created {copy.id}.", {"original_id": issue.id, "new_issue": mapping.issue(copy)})


def _changed(space: Workspace, issue: Issue, given: Mapping[str, Any]) -> Issue:
    """Apply the given fields to an issue, and return it.

    An issue is always in its parent's plan, so a new parent also sets the plan, and a new plan removes the parent.
    """
    if values := _values(given):
        records.edit(space, issue.uid, values)
    parent, plan = given.get("parentId"), given.get("planId")
    keeps_parent, keeps_plan = (
        new is None or new.lower() == (old or "").lower() for new, old in ((parent, issue.parent), (plan, issue.plan))
    )
    if not keeps_parent:
        issues.move(space, issue.uid, parent=parent, plan=issue.plan if plan is None and not parent else plan)
    elif not keeps_plan:
        issues.move(space, issue.uid, plan=plan)
        if issue.parent:
            space.notices.add(f"An issue is in its parent's plan, so {issue.id} has left {issue.parent}.")
    return loading.load(space, Issue, issue.uid)


def _values(given: Mapping[str, Any]) -> Json:
    values = {name: given[name] for name in ("title", "description", "details", "status") if name in given}
    if "issueType" in given:
        values["type"] = given["issueType"]
    if "priority" in given:
        values["priority"] = mapping.priority_word(given["priority"])
    if "labels" in given:
        values["tags"] = mapping.labels(given["labels"])
    return values


LINK_TOOLS = (
    tool(
        "issue_add_dependency",
        "Make issueId wait for dependsOnId, be its child, or be tied to it otherwise.",
        _add_link,
        issueId=mapping.NAME,
        dependsOnId=mapping.NAME,
        dependencyType=choice(_LINK_KINDS, "Default blocks"),
    ),
    tool(
        "issue_remove_dependency",
        "Remove the links from issueId to dependsOnId.",
        _remove_link,
        issueId=mapping.NAME,
        dependsOnId=mapping.NAME,
    ),
    tool("issue_add_labels", "Add labels to an issue.", _add_labels, id=mapping.NAME, labels=texts(required=True)),
    tool("issue_remove_labels", "Unlabel an issue.", _remove_labels, id=mapping.NAME, labels=texts(required=True)),
)

ISSUE_TOOLS = (
    tool("issue_create", "Create an issue; by default an open task.", _create, **_NEW, status=mapping.ISSUE_STATUS),
    tool(
        "issue_create_batch",
        "Create issues and their links, all or none. Indexes count from 0.",
        _create_batch,
        planId=text("For entries with no parent or plan"),
        issues=Parameter("array", items=_ENTRY, required=True),
        dependencies=objects(
            issueIndex=count(required=True),
            dependsOnIndex=count(required=True),
            dependencyType=choice([kind for kind in _LINK_KINDS if kind != "duplicate-of"], "Default blocks"),
        ),
    ),
    tool(
        "issue_update",
        "Change the given fields of an issue. Its id never changes.",
        _update,
        **_CHANGES,
        add_project_path=text("List it in that project too"),
        remove_project_path=text(),
    ),
    tool(
        "issue_complete",
        "Close an issue whose blockers and children are closed, and see what that frees.",
        _complete,
        id=mapping.NAME,
        issue_title=mapping.TITLE,
    ),
    tool("issue_delete", "Delete an issue. Its children stay.", _delete, id=mapping.NAME, issue_title=mapping.TITLE),
    tool(
        "issue_mark_duplicate",
        "Close an issue as the duplicate of another.",
        _mark_duplicate,
        id=mapping.NAME,
        issue_title=mapping.TITLE,
        duplicate_of_id=mapping.NAME,
    ),
    tool(
        "issue_clone",
        "Make an open copy of an issue, without its links. Given fields replace the original's.",
        _clone,
        **_CHANGES,
        labels=texts(),
        include_labels=flag("Default true"),
    ),
)

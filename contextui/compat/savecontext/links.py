"""Issues' dependencies and labels."""

from contextui.compat.savecontext import words
from contextui.compat.savecontext.calls import Done, tool
from contextui.core import edits, loading
from contextui.core.places import elsewhere
from contextui.core.work import issues, placement
from contextui.core.workspace import Workspace
from contextui.mcp.tools import choice, texts
from contextui.model.items import Issue
from contextui.model.vocabulary import ISSUE_LINKS

KINDS = {
    "blocks": "blocked_by",
    "related": "related",
    "parent-child": "parent",
    "discovered-from": "discovered_from",
    "duplicate-of": "duplicate_of",
}


def _add(space: Workspace, issueId: str, dependsOnId: str, dependencyType: str = "blocks") -> Done:
    kind = KINDS[dependencyType]
    with elsewhere.at_home_of(space, Issue, issueId) as (home, issue):
        other, after = elsewhere.find(home, Issue, dependsOnId), issue
        if is_new := kind not in _ties(issue, other):
            if kind == "parent":
                after = placement.move(home, issue.uid, parent=other.uid)
            else:
                after = issues.link(home, issue.uid, kind, [other.uid])
    data = {"created": is_new, "issueId": issue.id, "dependsOnId": other.id, "dependencyType": dependencyType}
    return Done("Linked." if is_new else "They had that link.", data | {"issueBlocked": after.status == "blocked"})


def _remove(space: Workspace, issueId: str, dependsOnId: str) -> Done:
    with elsewhere.at_home_of(space, Issue, issueId) as (home, issue):
        other, after = elsewhere.find(home, Issue, dependsOnId), issue
        ties = _ties(issue, other)
        with home.action("issue.unlink"):
            for kind in ties:
                if kind == "parent":
                    after = placement.move(home, issue.uid, plan=issue.plan)
                else:
                    after = issues.link(home, issue.uid, kind, [other.uid], remove=True)
    data = {"removed": bool(ties), "issueId": issue.id, "dependsOnId": other.id}
    freed = issue.status == "blocked" != after.status
    return Done("Unlinked." if ties else "They had no link.", data | {"issueUnblocked": freed})


def _add_labels(space: Workspace, id: str, labels: list[str]) -> Done:
    return _relabelled(space, id, "addedCount", add=words.labels(labels))


def _remove_labels(space: Workspace, id: str, labels: list[str]) -> Done:
    return _relabelled(space, id, "removedCount", remove=labels)


def _relabelled(space: Workspace, reference: str, count: str, **change: list[str]) -> Done:
    with elsewhere.at_home_of(space, Issue, reference) as (home, issue):
        edits.tag(home, [issue.uid], **change)
        tags = loading.load(home, Issue, issue.uid).tags
    data = {"issueId": issue.id, "shortId": issue.id, "labels": words.labels(tags)}
    return Done("Changed its labels.", data | {count: abs(len(tags) - len(issue.tags))})


def _ties(issue: Issue, other: Issue) -> list[str]:
    targets = {kind: getattr(issue, kind) for kind in ISSUE_LINKS} | {"parent": [issue.parent]}
    return [
        kind for kind, ids in targets.items() if other.id in ids or (kind == "related" and issue.id in other.related)
    ]


TOOLS = (
    tool(
        "issue_add_dependency", "Make issueId wait for dependsOnId, be its child, or be tied to it otherwise.", _add,
        issueId=words.NAME, dependsOnId=words.NAME, dependencyType=choice(KINDS, "Default blocks"),
    ),
    tool(
        "issue_remove_dependency", "Remove the links from issueId to dependsOnId.", _remove,
        issueId=words.NAME, dependsOnId=words.NAME,
    ),
    tool("issue_add_labels", "Add labels to an issue.", _add_labels, id=words.NAME, labels=texts(required=True)),
    tool("issue_remove_labels", "Unlabel an issue.", _remove_labels, id=words.NAME, labels=texts(required=True)),
)  # fmt: skip

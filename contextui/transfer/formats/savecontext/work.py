"""SaveContext's plans, issues and logged hours."""

import re
from collections import Counter

from contextui.model.vocabulary import ISSUE_STATUSES, ISSUE_TYPES, PLAN_STATUSES, PRIORITIES
from contextui.transfer.formats.databases import Row
from contextui.transfer.formats.savecontext.rows import Reading, homes
from contextui.transfer.intake.incoming import Edge

_STATUSES = {word: word for word in ISSUE_STATUSES} | {"todo": "open", "pending": "open", "done": "closed"}
_TYPES = {word: word for word in ISSUE_TYPES}
_PRIORITIES = {str(number): word for number, word in enumerate(reversed(PRIORITIES))}  # 4 is the most urgent.
_LINKS = {
    "blocks": "blocked_by",
    "parent-child": "parent",
    "related": "related",
    "discovered-from": "discovered_from",
    "duplicate-of": "duplicate_of",
}
_OWNER = ("issue_id", "task_id")


def read(reading: Reading) -> None:
    plans: dict[str, str] = {}
    for row in reading.each("plans"):
        plans |= dict.fromkeys((row.peek("short_id"), row.id), row.id)
        _plan(reading, row)
    labels = reading.grouped("issue_labels", "task_labels", by=_OWNER)
    links = reading.grouped("issue_dependencies", "task_dependencies", by=_OWNER)
    paths = reading.grouped("issue_projects", "task_projects", by=_OWNER)
    rows = {row.id: row for row in reading.database.rows("tasks", "issues")}
    short_ids = Counter(row.peek("short_id").lower() for row in rows.values())
    for row in reading.each("tasks", "issues"):
        edges = [_edge(link) for link in links.pop(row.id, [])]
        parent = next((rows.get(edge.target[-1]) for edge in edges if edge.kind == "parent"), None)
        if parent and row.peek("plan_id") not in ("", parent.peek("plan_id")):
            reading.batch.mapped.add("another plan than its parent's → its parent's; its own in metadata", row)
        elif plan := row.text("plan_id"):
            edges.append(Edge("plan", ("plan", plans.get(plan, plan))))
        handle = _short_id(row, is_unique=short_ids[row.peek("short_id").lower()] == 1)
        tags = [label.text("label") for label in labels.pop(row.id, [])]
        _issue(reading, row, edges, handle, tags, homes(row, paths.pop(row.id, [])))
    reading.report_orphans(labels, links, paths)
    for row in reading.each("time_entries"):
        _hours(reading, row)


def _plan(reading: Reading, row: Row) -> None:
    values = {
        "title": row.text("title").strip() or row.id,
        "body": row.text("content"),
        "success_criteria": row.text("success_criteria"),
        "status": row.choice("status", {word: word for word in PLAN_STATUSES}, "draft"),
    }
    edges, handle = _made_in(reading, row), _short_id(row, is_unique=True)
    reading.add(row, "plan", ("plan", row.id), values, edges=edges, handle=handle, homes=homes(row, []))


def _issue(reading: Reading, row: Row, edges: list[Edge], handle: str, tags: list[str], places: list[str]) -> None:
    status = row.choice("status", _STATUSES, "open")
    if status == "blocked" and any(edge.kind == "blocked_by" for edge in edges):
        status = "open"  # It shows as blocked for just as long as a blocker is open.
    is_closed = status == "closed"
    values = {
        "title": row.text("title").strip() or handle or row.id,
        "description": row.text("description"),
        "details": row.text("details"),
        "type": row.choice("task_type" if row.peek("task_type") else "issue_type", _TYPES, "task"),
        "status": status,
        "priority": row.choice("priority", _PRIORITIES, "normal"),
        "close_reason": row.text("close_reason") if is_closed else None,
    }
    times = ("closed_at", "completed_at", "updated_at", "created_at")
    number = re.search(r"\.([0-9]{1,9})$", handle)
    reading.add(
        row,
        "issue",
        ("issue", row.id),
        values,
        tags=tags,
        edges=edges + _made_in(reading, row),
        handle=handle,
        actor=row.text("created_by_agent"),
        closed_at=next(filter(None, map(row.time, times)), None) if is_closed else None,
        rank=int(number[1]) if number else None,
        homes=places,
    )


def _short_id(row: Row, *, is_unique: bool) -> str:
    """One that cannot be every bearer's id here also stays in the metadata."""
    if not re.fullmatch(r"\w[\w. -]{0,200}", row.peek("short_id")):
        return ""
    return row.text("short_id") if is_unique else row.peek("short_id")


def _made_in(reading: Reading, row: Row) -> list[Edge]:
    session = ("session", row.peek("created_in_session") or row.peek("session_id"))
    if session not in reading.batch.records:
        return []
    row.text("created_in_session")
    return [Edge("session", session, guessed=True)]


def _edge(link: Row) -> Edge:
    kind = link.choice("dependency_type", _LINKS, "related") if link.peek("dependency_type") else "blocked_by"
    return Edge(kind, ("issue", link.text("depends_on_id") or link.text("depends_on_task_id")))


def _hours(reading: Reading, row: Row) -> None:
    reading.batch.mapped.add("time entry → trace, tagged time-entry", row)
    body = f"{row.peek('hours')} h on {row.peek('work_date')}: {row.text('description')}"
    values = {"body": body, "kind": "trace", "priority": "normal", "source": "savecontext"}
    actor, places = row.text("actor"), homes(row, [])
    reading.add(row, "note", ("time", row.id), values, tags=["time-entry"], actor=actor, homes=places)

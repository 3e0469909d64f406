"""Importing SaveContext's database, which holds all projects. Both of its backends write the same format."""

import json
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextui.errors import Action, BadInput, NextStep, with_next_step
from contextui.model.records import EDITABLE
from contextui.model.vocabulary import (
    GIT_STATUS_LABEL,
    HOLDS,
    ISSUE_STATUSES,
    ISSUE_TYPES,
    NOTE_KINDS,
    PLAN_STATUSES,
    PRIORITIES,
    SESSION_STATUSES,
    Progress,
)
from contextui.transfer.formats import databases
from contextui.transfer.formats.databases import Database, Row
from contextui.transfer.pipeline.batch import Batch, Edge, Identity, Incoming, SourceProject, tracked
from contextui.transfer.sources import Source

FILE = ".savecontext/data/savecontext.db"
_MAX_LISTED = 3
_REQUIRED_COLUMNS = {"sessions": ("id", "name"), "context_items": ("session_id", "key", "value")}
_WITH_PATHS = ("sessions", "session_projects", "project_memory", "issues", "tasks", "plans")


def discover(root: Path, home: Path) -> list[Path]:
    """Return the databases that have data for this folder, or for one inside it."""
    return [path for path in _databases(home) if _has_data_for(path, root)]


def explain_absence(root: Path, home: Path) -> str | None:
    """Return a message naming the folders that a SaveContext database has data for, or None if there are none.

    This is called when no database has data for `root`.
    """
    for path in _databases(home):
        if folders := _folders(path):
            more = f" and {len(folders) - _MAX_LISTED:,} more" if len(folders) > _MAX_LISTED else ""
            return with_next_step(
                f"{path} holds nothing for {root}, only for {', '.join(folders[:_MAX_LISTED])}{more}.",
                NextStep("To import it all the same: {}", Action("import", "savecontext", shlex.quote(str(path)))),
            )
    return None


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    source = source.inside("savecontext.db", "data/savecontext.db", FILE)
    with databases.opened(source, batch, "SaveContext", _REQUIRED_COLUMNS) as database:
        reader = _Reader(database, batch, progress)
        for row in database.rows("projects"):
            values = {"name": row.text("name"), "description": row.text("description")}
            values["prefix"] = "".join(filter(str.isalnum, row.text("issue_prefix")))
            path = _folder(row.text("project_path"))
            batch.projects[path] = SourceProject(path or None, {name: value for name, value in values.items() if value})
        _read_context(reader)
        _read_work(reader)
    _add_missing_projects(batch)


def _add_missing_projects(batch: Batch) -> None:
    """Add the projects that records name but the `projects` table lacks, and one for the records that name none."""
    for record in batch.records.values():
        for path in record.projects:
            if path != _NO_PROJECT:
                batch.projects.setdefault(path, SourceProject(path, {}))
    if len(batch.projects) > 1:
        for record in batch.records.values():
            if record.projects[0] == _NO_PROJECT:
                batch.projects[_NO_PROJECT] = SourceProject(None, {"name": "SaveContext, no project"})
                batch.mapped.add("no project → the project “SaveContext, no project”", record)
    else:
        for record in batch.records.values():
            record.projects = []


def _databases(home: Path) -> list[Path]:
    named = (Path(path) for name in ("SC_DB", "SAVECONTEXT_DB") if (path := os.environ.get(name)))
    return [path for path in dict.fromkeys((*named, home / FILE)) if os.path.isfile(path)]  # noqa: PTH113 (Path.is_file raises where access is denied)


def _folders(path: Path) -> list[str]:
    try:
        with databases.opened(
            Source(str(path), path), Batch("savecontext"), "SaveContext", _REQUIRED_COLUMNS
        ) as database:
            paths = {one for table in _WITH_PATHS for one in database.distinct(table, "project_path")}
    except BadInput:
        return []
    return sorted(one for one in paths if Path(one).is_absolute())


def _has_data_for(path: Path, root: Path) -> bool:
    inside = os.path.realpath(root)
    return any(Path(os.path.realpath(one)).is_relative_to(inside) for one in _folders(path))


_NO_PROJECT = ""
"""The project key of records without a project path."""
_SIZE_COLUMNS = ("size", "item_count", "total_size", "chunk_count")
_EMBEDDING_COLUMNS = ("embedded_at", "embedding_status", "embedding_provider", "embedding_model")
_FAST_EMBEDDING_COLUMNS = ("fast_embedded_at", "fast_embedding_status")
_BOOKKEEPING = ("synced_at", "is_synced", "project_id", *_SIZE_COLUMNS, *_EMBEDDING_COLUMNS, *_FAST_EMBEDDING_COLUMNS)
"""Columns that only SaveContext needs. They are not kept in the metadata."""


@dataclass
class _Reader:
    """The database being read, and the batch that its records go into."""

    database: Database
    batch: Batch
    progress: Progress | None

    def each(self, *tables: str) -> Iterator[Row]:
        """Yield the rows of these tables, and report progress."""
        rows = self.database.rows(*tables)
        return tracked(rows, "Reading", self.progress if rows else None)

    def grouped(self, *tables: str, by: tuple[str, ...]) -> dict[str, list[Row]]:
        """Group rows by the id of the record that they belong to, which is in one of the columns `by`.

        Callers pop each group that they use, and pass the remaining groups to `report_orphans`.
        """
        found = defaultdict(list)
        for row in self.database.rows(*tables):
            found[next(filter(None, map(row.text, by)), "")].append(row)
        return found

    def report_orphans(self, *groups: dict[str, list[Row]]) -> None:
        for row in (row for group in groups for rows in group.values() for row in rows):
            self.batch.skipped.add("row that belongs to a record that is missing", row)

    def add(self, row: Row, record: str, identity: Identity, values: dict[str, Any], **more: Any) -> None:
        """Add a record. Call this after reading the row's other columns, since unused columns become the metadata."""
        created, updated = row.time("created_at"), row.time("updated_at")
        incoming = Incoming(
            record=record,
            identity=identity,
            line=row.line,
            name=row.name,
            values=values,
            external_id=row.id,
            created_at=created or updated,
            updated_at=updated or created,
            handle=more.pop("handle", ""),
            **more,
        )
        (incoming.values if "metadata" in EDITABLE[record] else incoming.stored)["metadata"] = row.rest(*_BOOKKEEPING)
        self.batch.add(incoming)


def _folder(path: str) -> str:
    return path.rstrip("/\\") or path


def _project_paths(row: Row, extra: list[Row]) -> list[str]:
    paths = (_folder(one.text("project_path")) for one in (row, *extra))
    return list(dict.fromkeys(filter(None, paths))) or [_NO_PROJECT]


_KINDS = {kind: kind for kind in NOTE_KINDS} | {"task": "reminder"}
_NOTE_PRIORITIES = {word: word for word in PRIORITIES}
_EMPTY = "(empty)"


def _read_context(reader: _Reader) -> None:
    """Read the sessions, their items and checkpoints, and the project memory."""
    paths = reader.grouped("session_projects", by=("session_id",))
    for row in reader.each("sessions"):
        _session(reader, row, paths.pop(row.id, []))
    items = {row.id: _item(reader, row) for row in reader.each("context_items")}
    links = reader.grouped("checkpoint_items", by=("checkpoint_id",))
    for row in reader.each("checkpoints"):
        held = [link.text("context_item_id") for link in links.pop(row.id, [])]
        _checkpoint(reader, row, [items.get(item, ("item", item)) for item in held])
    for row in reader.each("project_memory"):
        projects = _project_paths(row, [])
        values = _note_values(reader, row, row.choice("category", _KINDS, "note"))
        reader.add(row, "note", ("memory", projects[0], row.peek("key")), values, projects=projects)
    reader.report_orphans(paths, links)


def _session(reader: _Reader, row: Row, paths: list[Row]) -> None:
    status = row.choice("status", {word: word for word in SESSION_STATUSES}, "paused")
    reader.add(
        row,
        "session",
        ("session", row.id),
        {
            "name": row.text("name").strip() or row.id,
            "description": row.text("description"),
            "channel": row.text("channel"),
        },
        stored={"status": status, "branch": row.text("branch") or None},
        projects=_project_paths(row, paths),
    )


def _session_of(reader: _Reader, row: Row) -> Incoming | None:
    session = reader.batch.records.get(("session", row.peek("session_id")))
    if session:
        row.text("session_id")
    else:
        reader.batch.mapped.add("session that is missing → the whole project", row)
    return session


def _item(reader: _Reader, row: Row) -> Identity:
    """Add a session's item as a note, and return its identity.

    The identity uses the item's key, since SaveContext changes an item's id on each save.
    """
    identity = ("item", row.peek("session_id"), row.peek("key"))
    session = _session_of(reader, row)
    kind = row.choice("category", _KINDS, "note")
    reader.add(
        row,
        "note",
        identity,
        _note_values(reader, row, kind) | {"channel": row.text("channel")},
        tags=_tags(reader, row),
        stored={"branch": session and session.stored["branch"]},
        edges=[Edge(pointer, session.identity) for pointer in ("scope", "session")] if session else [],
        projects=session.projects[:1] if session else [_NO_PROJECT],
    )
    return identity


def _note_values(reader: _Reader, row: Row, kind: str) -> dict[str, str | None]:
    if not (body := row.text("value")).strip():
        reader.batch.mapped.add(f"empty value → {_EMPTY}", row)
    return {
        "key": row.text("key"),
        "body": body if body.strip() else _EMPTY,
        "kind": kind,
        "priority": row.choice("priority", _NOTE_PRIORITIES, "normal"),
        "ttl": "never" if kind in ("reminder", "error", "scratch") else None,  # Nothing expires in SaveContext.
        "source": "savecontext",
    }


def _tags(reader: _Reader, row: Row) -> list[str]:
    try:
        tags = json.loads(row.peek("tags") or "[]") or []
    except (ValueError, RecursionError):
        tags = None
    if isinstance(tags, list) and all(isinstance(tag, str) for tag in tags):
        row.text("tags")
        return tags
    reader.batch.mapped.add("tags that are no list of texts → metadata", row)
    return []


def _checkpoint(reader: _Reader, row: Row, held: list[Identity]) -> None:
    session = _session_of(reader, row)
    if (row.number("item_count") or 0) > len(held):
        reader.batch.skipped.add("items that a checkpoint had lost in SaveContext already", row)
    name, git_status = row.text("name").strip() or row.id, row.text("git_status")
    reader.add(
        row,
        "checkpoint",
        ("checkpoint", row.id),
        {
            "name": name,
            "status": "in-progress",
            "summary": row.text("description"),
            "remarks": git_status and GIT_STATUS_LABEL + git_status,
        },
        stored={"branch": row.text("git_branch") or None},
        edges=[*([Edge("session", session.identity)] if session else []), *(Edge(HOLDS, item) for item in held)],
        projects=session.projects[:1] if session else [_NO_PROJECT],
    )


_STATUSES = {word: word for word in ISSUE_STATUSES} | {"todo": "open", "pending": "open", "done": "closed"}
_TYPES = {word: word for word in ISSUE_TYPES}
_ISSUE_PRIORITIES = {str(number): word for number, word in enumerate(reversed(PRIORITIES))}  # 4 is the most urgent.
_LINKS = {
    "blocks": "blocked_by",
    "parent-child": "parent",
    "related": "related",
    "discovered-from": "discovered_from",
    "duplicate-of": "duplicate_of",
}
_OWNER = ("issue_id", "task_id")


def _read_work(reader: _Reader) -> None:
    """Read the plans, issues and time entries."""
    plans: dict[str, str] = {}
    for row in reader.each("plans"):
        plans |= dict.fromkeys((row.peek("short_id"), row.id), row.id)
        _plan(reader, row)
    labels = reader.grouped("issue_labels", "task_labels", by=_OWNER)
    links = reader.grouped("issue_dependencies", "task_dependencies", by=_OWNER)
    paths = reader.grouped("issue_projects", "task_projects", by=_OWNER)
    rows = {row.id: row for row in reader.database.rows("tasks", "issues")}
    short_ids = Counter(row.peek("short_id").lower() for row in rows.values())
    for row in reader.each("tasks", "issues"):
        edges = [_edge(link) for link in links.pop(row.id, [])]
        parent = next((rows.get(edge.target[-1]) for edge in edges if edge.kind == "parent"), None)
        if parent and row.peek("plan_id") not in ("", parent.peek("plan_id")):
            reader.batch.mapped.add("another plan than its parent's → its parent's; its own in metadata", row)
        elif plan := row.text("plan_id"):
            edges.append(Edge("plan", ("plan", plans.get(plan, plan))))
        handle = _short_id(row, is_unique=short_ids[row.peek("short_id").lower()] == 1)
        tags = [label.text("label") for label in labels.pop(row.id, [])]
        _issue(reader, row, edges, handle, tags, _project_paths(row, paths.pop(row.id, [])))
    reader.report_orphans(labels, links, paths)
    for row in reader.each("time_entries"):
        _time_entry(reader, row)


def _plan(reader: _Reader, row: Row) -> None:
    values = {
        "title": row.text("title").strip() or row.id,
        "body": row.text("content"),
        "success_criteria": row.text("success_criteria"),
        "status": row.choice("status", {word: word for word in PLAN_STATUSES}, "draft"),
    }
    edges, handle = _session_edges(reader, row), _short_id(row, is_unique=True)
    reader.add(row, "plan", ("plan", row.id), values, edges=edges, handle=handle, projects=_project_paths(row, []))


def _issue(reader: _Reader, row: Row, edges: list[Edge], handle: str, tags: list[str], projects: list[str]) -> None:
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
        "priority": row.choice("priority", _ISSUE_PRIORITIES, "normal"),
        "assignee": row.peek("assigned_to_agent") or None,
        "close_reason": row.text("close_reason") if is_closed else None,
    }
    times = ("closed_at", "completed_at", "updated_at", "created_at")
    number = re.search(r"\.([0-9]{1,9})$", handle)
    reader.add(
        row,
        "issue",
        ("issue", row.id),
        values,
        tags=tags,
        edges=edges + _session_edges(reader, row),
        handle=handle,
        actor=row.text("created_by_agent"),
        closed_at=next(filter(None, map(row.time, times)), None) if is_closed else None,
        rank=int(number[1]) if number else None,
        projects=projects,
    )


def _short_id(row: Row, *, is_unique: bool) -> str:
    """Return the row's short id, or an empty string if it is unusable. A duplicated id also stays in the metadata."""
    if not re.fullmatch(r"\w[\w. -]{0,200}", row.peek("short_id")):
        return ""
    return row.text("short_id") if is_unique else row.peek("short_id")


def _session_edges(reader: _Reader, row: Row) -> list[Edge]:
    """Return the link to the session that a row was created in, if the database has that session."""
    session = ("session", row.peek("created_in_session") or row.peek("session_id"))
    if session not in reader.batch.records:
        return []
    row.text("created_in_session")
    return [Edge("session", session, guessed=True)]


def _edge(link: Row) -> Edge:
    kind = link.choice("dependency_type", _LINKS, "related") if link.peek("dependency_type") else "blocked_by"
    return Edge(kind, ("issue", link.text("depends_on_id") or link.text("depends_on_task_id")))


def _time_entry(reader: _Reader, row: Row) -> None:
    reader.batch.mapped.add("time entry → trace, tagged time-entry", row)
    body = f"{row.peek('hours')} h on {row.peek('work_date')}: {row.text('description')}"
    values = {"body": body, "kind": "trace", "priority": "normal", "source": "savecontext"}
    actor, projects = row.text("actor"), _project_paths(row, [])
    reader.add(row, "note", ("time", row.id), values, tags=["time-entry"], actor=actor, projects=projects)

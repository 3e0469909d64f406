"""Importing ContextGit's `.contextgit/context.db`, or the older database that its `config.json` names."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from contextui.errors import BadInput
from contextui.model.records import EDITABLE
from contextui.model.vocabulary import Progress
from contextui.transfer.formats import databases
from contextui.transfer.formats.databases import Database, Row
from contextui.transfer.pipeline.batch import Batch, Edge, Incoming, SourceProject, tracked
from contextui.transfer.sources import Source

FOLDER = ".contextgit"
_REQUIRED_COLUMNS = {"branches": ("id", "git_branch"), "commits": ("id", "branch_id", "message", "content")}
_PLACEHOLDER_BYTES = 8192
"""A database of at most this size has no data yet."""
_BRANCH_STATUSES = {word: word for word in ("active", "merged", "abandoned")}
_NODE_STATUSES = {"pending": "open", "in_progress": "in_progress", "done": "closed"}
_EXPIRY_REASONS = ("stale-age", "stale-distance", "watch-expired")


def discover(root: Path, home: Path) -> list[Path]:
    with suppress(BadInput, OSError):
        if _database_in(Source(FOLDER, root / FOLDER), home):
            return [root / FOLDER]
    return []


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    if source.path and source.path.suffix.lower() == ".json":
        if not _project_id(source):
            raise BadInput(f"{source.name} is not ContextGit's config.json, which has a projectId. Name {FOLDER}.")
        source = Source(str(source.path.parent), source.path.parent)
    folder = source.folder_inside(FOLDER)
    file = _database_in(folder, Path("~").expanduser()) if folder.is_folder else source
    if file is None:
        raise BadInput(f"{folder.name} holds no context.db, nor a config.json that leads to one. Name the database.")
    with databases.opened(file, batch, "ContextGit", _REQUIRED_COLUMNS) as database:
        projects = database.rows("projects")
        own = _project_id(_config(folder)) if len(projects) > 1 else None
        for row in projects:
            values = {name: row.text(name) for name in ("name", "description") if row.peek(name)}
            batch.projects[row.id] = SourceProject(None, values, is_callers=row.id == own)
        _Reader(database, batch, progress).read()


def _config(folder: Source) -> Source | None:
    path = folder.path / "config.json" if folder.path and folder.is_folder else None
    return Source(str(Path(folder.name, "config.json")), path) if path and path.is_file() else None


def _project_id(config: Source | None) -> str | None:
    found = [values.get("projectId") for _, values in config.json_lines()] if config else []
    return found[0] if found and re.fullmatch(r"[\w-]+", str(found[0] or "")) else None


def _database_in(folder: Source, home: Path) -> Source | None:
    """Return the folder's `context.db` or, if that is only a placeholder, the older database in the home folder."""
    assert folder.path
    local = folder.path / "context.db"
    size = sum(path.stat().st_size for path in (local, Path(f"{local}-wal")) if path.is_file())
    if size <= _PLACEHOLDER_BYTES and (project := _project_id(_config(folder))):
        older = home / FOLDER / "projects" / f"{project}.db"
        if older.is_file():
            return Source(str(older), older)
    return Source(str(Path(folder.name, "context.db")), local) if local.is_file() else None


def _handle(row: Row) -> str:
    """Return the short id that ContextGit shows for a row, which the text of its commits may mention.

    Return an empty string if the id is unusable, such as one that starts with a dash and would be taken for an option.
    """
    start = re.match(r"[A-Za-z0-9][\w-]{5}", row.id, re.ASCII)
    return start[0] if start else ""


class _Reader:
    """Converts the rows of one database into incoming records."""

    def __init__(self, database: Database, batch: Batch, progress: Progress | None) -> None:
        self._database, self._batch, self._progress = database, batch, progress
        self._branches = {row.id: row for row in database.rows("branches")}
        self._saves = {row.id: row for row in database.rows("commits")}
        self._nodes = {row.id: row for row in database.rows("plan_nodes")}
        self._active_branch_counts = Counter(
            (row.peek("project_id"), row.peek("git_branch"))
            for row in self._branches.values()
            if row.peek("status") == "active"
        )

    def read(self) -> None:
        rows = self._database.rows
        tables = (
            (self._branch, self._branches.values()),
            (self._save, self._saves.values()),
            (self._trace, rows("trace")),
            (self._thread, rows("threads", "thread_archive")),
            (self._node, self._nodes.values()),
        )
        for convert, row in tracked([(f, row) for f, table in tables for row in table], "Reading", self._progress):
            convert(row)
        for row in rows("claims"):
            self._batch.skipped.add("claim; claim again what is still being worked on", row, row.text("task"))

    def _branch(self, row: Row) -> None:
        """Add a context branch, unless it is one that ContextGit created automatically for a git branch."""
        status, git_branch = row.choice("status", _BRANCH_STATUSES, "active"), row.peek("git_branch")
        if status == "active" and (not row.peek("parent_branch_id") or row.peek("name") == f"Context: {git_branch}"):
            self._batch.mapped.add("a git branch's own branch → that git branch, on its records", row)
        elif status == "active" and self._active_branch_counts[row.peek("project_id"), git_branch] > 1:
            self._batch.mapped.add("branch that shares its git branch → that git branch, on its records", row)
        else:
            stored = {"status": status, "branch": row.text("git_branch") or None}
            self._add(row, "branch", {"name": row.text("name") or git_branch or row.id}, stored, row.time("merged_at"))

    def _save(self, row: Row) -> None:
        """Add a ContextGit commit as a progress note, or as a trace if it was automatic."""
        commit_type, message = row.peek("commit_type"), row.text("message")
        row.text("summary")  # Discard the summary, which only repeats earlier commits' bodies.
        if commit_type == "branch-init":
            row.text("content")
        # A merge's body may have been written by hand, so it stays, in the metadata.
        content = "" if commit_type in ("branch-init", "merge") else row.text("content")
        if is_routine := commit_type in ("branch-init", "merge", "auto"):
            outcome = "trace" if commit_type == "auto" else "trace of its message"
            self._batch.mapped.add(f"{commit_type} save → {outcome}", row)
        parts = [content] if content.strip().partition("\n")[0] == message.strip() else [message, content]
        self._note(row, "\n\n".join(filter(str.strip, parts)), "trace" if is_routine else "progress")

    def _trace(self, row: Row) -> None:
        self._note(row, row.text("note"), "trace")

    def _note(self, row: Row, body: str, kind: str) -> None:
        sha = row.peek("git_commit_sha").lower()
        commit = row.text("git_commit_sha").lower() if re.fullmatch("[0-9a-f]{7,64}", sha) else None
        branch = self._batch.records.get(("branch", row.peek("branch_id")))
        self._add(
            row,
            "note",
            {"body": body, "kind": kind, "priority": "normal", "source": "contextgit"},
            {"commit": commit, "branch": self._git_branch(row)},
            actor=row.text("agent_id"),
            edges=[Edge("scope", branch.identity)] if branch and branch.stored["status"] != "merged" else [],
        )

    def _thread(self, row: Row) -> None:
        """Add a thread. ContextGit leaves an archived thread's status open, so `archived_reason` decides the status."""
        reason = row.peek("archived_reason")
        if row.text("status") == "closed" or (reason and reason not in _EXPIRY_REASONS):
            status = "closed"
        elif reason:
            status = "archived"
            self._batch.mapped.add(f"{reason} thread → archived", row)
        else:
            status = "open"
        opening, last = (self._saves.get(row.peek(name)) for name in ("opened_in_commit", "last_touched_commit"))
        kind = row.choice("kind", {"open": "open", "watch": "watch"}, "open")
        self._add(
            row,
            "thread",
            {"title": row.text("description"), "kind": kind, "answer": row.text("closed_note")},
            {"status": status, "branch": self._git_branch(row)},
            row.time("archived_at") or row.time("updated_at"),
            actor=opening and opening.peek("agent_id"),
            touched_at=max(row.time("created_at") or 0, (last and last.time("created_at")) or 0) or None,
        )

    def _node(self, row: Row) -> None:
        """Add a plan node: a root as a plan, and any other node as an issue.

        Despite its name, the column `git_commit_sha` holds the ContextGit commit that completed the node.
        """
        status, title = row.choice("status", _NODE_STATUSES, "open"), row.text("title").strip() or row.id
        parent, rank, ended = row.text("parent_id"), row.number("position"), row.time("completed_at")
        row.text("level")
        save = row.text("git_commit_sha")
        extra = {"completed_in_save": save} if save else {}
        if not parent:
            values = {"title": title, "status": "completed" if status == "closed" else "active"}
            self._add(row, "plan", values, {}, ended, extra=extra)
            return
        is_top = parent in self._nodes and not self._nodes[parent].peek("parent_id")
        self._add(
            row,
            "issue",
            {"title": title, "status": status, "type": "task", "priority": "normal"},
            {},
            ended,
            extra=extra,
            edges=[Edge("plan", ("plan", parent)) if is_top else Edge("parent", ("issue", parent))],
            closed_at=(ended or row.time("created_at")) if status == "closed" else None,
            rank=rank,
        )

    def _git_branch(self, row: Row) -> str | None:
        if branch := self._branches.get(row.peek("branch_id")):
            row.text("branch_id")
            return branch.peek("git_branch") or None
        self._batch.mapped.add("branch that is missing → the whole project", row)
        return None

    def _add(
        self,
        row: Row,
        record: str,
        values: dict[str, Any],
        stored: dict[str, Any],
        updated: int | None = None,
        extra: dict[str, str] | None = None,
        **more: Any,
    ) -> None:
        """Add a record. The row's unused columns become its metadata."""
        created = row.time("created_at")
        project = row.text("project_id") or self._branches.get(row.peek("branch_id"), row).peek("project_id")
        if len(self._batch.projects) > 1:
            self._batch.projects.setdefault(project, SourceProject(None, {"name": project or "ContextGit, no project"}))
        metadata = (row.rest("head_commit_id") or {}) | (extra or {})
        (values if "metadata" in EDITABLE[record] else stored)["metadata"] = metadata or None
        incoming = Incoming(
            record=record,
            identity=(record, row.id),
            line=row.line,
            name=row.name,
            values=values,
            stored=stored,
            external_id=row.id,
            handle=_handle(row) if record in ("thread", "plan", "issue") else "",
            created_at=created,
            updated_at=max(updated or 0, created or 0) or None,
            projects=[project],
            **more,
        )
        self._batch.add(incoming)

"""Queries for the briefing. Each reads only the top of an index, so its cost does not grow with the store.

The queries for notes are SQL text, since they name their indexes and run a dozen times for each briefing.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from peewee import SQL

from contextui.markdown import dead_end
from contextui.model.records import StoredNote
from contextui.model.vocabulary import SECTION
from contextui.store import conditions, fts
from contextui.store.conditions import Sql, View
from contextui.store.database import Store
from contextui.store.merge import APPENDED
from contextui.store.models import IS_IMPORTED_NOTE, NOTE_ORIGIN, Record, each

# SQLite uses a partial index only if its condition is written with literals, not with parameters.
_UNCLOSED_ISSUE = "record = 'issue' AND deleted_at IS NULL AND status != 'closed'"
_CURRENT_NOTE = "record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL AND kind != 'trace'"
_CHANGED_SINCE = """
    SELECT record FROM change JOIN operation ON operation.uid = change.operation
    WHERE operation.clock >= ? AND +project = ? GROUP BY record ORDER BY max(change.n) DESC"""
_OPENING_LENGTH = 400
NOTE_ROW = f"""uid, kind, priority, actor, branch, touched_at, substr(body, 1, {_OPENING_LENGTH}),
    key IS NOT NULL, extra ->> 'rationale' IS NOT NULL, dead_end IS NOT NULL,
    EXISTS (SELECT 1 FROM link WHERE source = uid AND link.kind = 'cites')"""
_SUBSTANTIAL_LENGTH = 160
_FINISHED_WORK = """
    SELECT record, count(*) FROM record INDEXED BY record_listing WHERE project = ?
    AND record IN ('issue', 'plan', 'thread') AND deleted_at IS NULL AND status IN ('closed', 'completed') GROUP BY 1"""
_ANSWERED_THREADS = """
    SELECT handle, title, extra ->> 'answer' AS answer, actor, uid IN (SELECT record FROM clash)
    FROM record INDEXED BY record_listing
    WHERE project = ? AND record = 'thread' AND deleted_at IS NULL AND status = 'closed' AND updated_at >= ?
    AND answer IS NOT NULL ORDER BY updated_at DESC"""
_COMMENTED_THREADS = """
    SELECT uid FROM record INDEXED BY record_open
    WHERE project = ? AND record = 'thread' AND deleted_at IS NULL AND status = 'open'
    AND EXISTS (SELECT 1 FROM link WHERE source = uid AND link.kind = 'comment')"""
_IMPORTED_NOTES = f"FROM record INDEXED BY record_imported WHERE project = ? AND {IS_IMPORTED_NOTE}"
_UNEDITED_NOTES = f"""
    SELECT n, {NOTE_ORIGIN}, body {_IMPORTED_NOTES} AND {NOTE_ORIGIN} IN (SELECT value FROM json_each(?))
    AND {_CURRENT_NOTE} AND NOT EXISTS (
        SELECT 1 FROM change CROSS JOIN operation ON operation.uid = change.operation CROSS JOIN json_each(fields)
        WHERE change.record = record.uid AND verb != 'import' AND reverts IS NULL
        AND ltrim(json_each.key, '{APPENDED}') IN ('body', 'rationale', 'what_failed', 'what_worked')
    )"""
_REPLACED_IMPORTS = f"""
    SELECT uid FROM record AS old INDEXED BY record_superseded_by
    WHERE superseded_by IS NOT NULL AND deleted_at IS NULL AND +project = ? AND {IS_IMPORTED_NOTE}
    AND EXISTS (SELECT 1 FROM record WHERE uid = old.superseded_by AND {NOTE_ORIGIN} IS NULL)"""
_MENTIONING = """
    SELECT uid FROM stems CROSS JOIN record ON n = stems.rowid
    WHERE stems MATCH ? AND project = ? AND record = ? AND deleted_at IS NULL ORDER BY stems.rowid DESC LIMIT ?"""


class NoteRow(NamedTuple):
    """As much of a note as it takes to judge whether it will last."""

    uid: str
    kind: str
    priority: int
    actor: str
    branch: str | None
    touched_at: int
    opening: str
    has_key: bool
    has_reason: bool
    has_dead_end: bool
    cites_files: bool

    @classmethod
    def of(cls, note: StoredNote) -> "NoteRow":
        """Return what `NOTE_ROW` selects, for a note that is loaded already."""
        origin = (note.uid, note.kind, note.priority, note.actor, note.branch, note.touched_at)
        cites = any(name.startswith("cites:") for name in note.fields)
        signs = (bool(note.key), bool(note.rationale), bool(dead_end(note.fields)), cites)
        return cls(*origin, note.body[:_OPENING_LENGTH], *signs)


class AnswerRow(NamedTuple):
    handle: str
    question: str
    answer: str
    asker: str
    is_conflicted: bool


class IssueRow(NamedTuple):
    handle: str
    title: str
    priority: int
    assignee: str | None


class ThreadRow(NamedTuple):
    handle: str
    title: str
    kind: str
    state: str


class EligibleNotes:
    """The notes that a briefing may show: not deleted, superseded, expired, a trace or private to someone else.

    `scopes` are the caller's session and context branch. `hidden` holds the row numbers of other notes to leave
    out. With `since`, only notes that were saved or pinned from then on are eligible. The methods that return lists
    give the newest first unless they say otherwise.
    """

    def __init__(self, view: View, scopes: Sequence[str | None], hidden: Sequence[int], since: int | None) -> None:
        self._store, self._project = view.store, view.project
        expired = conditions.is_expired(view)
        self._sql = f"project = ? AND {_CURRENT_NOTE} AND (scope IS NULL OR scope IN (?, ?)) AND NOT {expired.sql}"
        self._parameters = [view.project, *[*scopes, None][:2], *expired.params]
        if hidden:
            self._sql += " AND n NOT IN (SELECT value FROM json_each(?))"
            self._parameters.append(json.dumps(hidden))
        if since is not None:
            self._sql += " AND (touched_at >= ? OR (pinned IS NOT NULL AND updated_at >= ?))"
            self._parameters += [since, since]

    def count(self) -> tuple[int, int]:
        """Return the number of decisions and the number of other notes."""
        query = "SELECT count(*) FILTER (WHERE kind = 'decision'), count(*) FROM record INDEXED BY record_kinds"
        decisions, total = self._store.run(f"{query} WHERE {self._sql}", self._parameters)[0]
        return decisions, total - decisions

    def among(self, uids: list[str]) -> set[str]:
        """Return the uids among these that belong to notes which the briefing may show."""
        query = f"SELECT uid, {self._sql} FROM record WHERE uid IN (SELECT value FROM json_each(?))"
        rows = self._store.run(query, [*self._parameters, json.dumps(uids)])
        return {uid for uid, is_eligible in rows if is_eligible}

    def pinned(self, limit: int) -> list[str]:
        return [note.uid for note in self._newest("record_pinned", "pinned IS NOT NULL", limit)]

    def newest(self, limit: int) -> list[NoteRow]:
        return self._newest("record_listing", "1", limit)

    def urgent(self, limit: int) -> list[NoteRow]:
        """Return up to `limit` critical notes, followed by up to `limit` of high priority."""
        critical = self._newest("record_urgent", "priority < 2 AND priority = 0", limit)
        return critical + self._newest("record_urgent", "priority < 2 AND priority = 1", limit)

    def with_dead_end(self, limit: int) -> list[NoteRow]:
        return self._newest("record_dead_ends", "dead_end IS NOT NULL", limit)

    def of_kind(self, kind: str, limit: int, offset: int = 0) -> list[NoteRow]:
        return self._newest("record_kinds", "kind = ?", limit, kind, offset=offset)

    def promising(self, kind: str, user: str, before: int, limit: int) -> list[NoteRow]:
        """Return the notes of a kind saved before a time that are the user's, or have a key, details or a long text."""
        signs = f"actor = ? OR key IS NOT NULL OR extra IS NOT NULL OR length(body) > {_SUBSTANTIAL_LENGTH}"
        return self._newest("record_kinds", f"kind = ? AND touched_at < ? AND ({signs})", limit, kind, before, user)

    def most_used(self, measure: Literal["reads", "dependents"], minimum: int, limit: int) -> list[str]:
        """Return the notes with the most reads or dependents, highest first.

        Progress and scratch notes are left out: once old they mislead, however often they were read.
        """
        return self._store.column(
            f"SELECT uid FROM use INDEXED BY use_{measure} CROSS JOIN record ON uid = note WHERE home = ? "
            f"AND {measure} >= ? AND {self._sql} AND kind NOT IN ('progress', 'scratch') "
            f"ORDER BY {measure} DESC LIMIT ?",
            [self._project, minimum, *self._parameters, limit],
        )

    def _newest(self, index: str, condition: str, limit: int, *values: object, offset: int = 0) -> list[NoteRow]:
        rows = self._store.run(
            f"SELECT {NOTE_ROW} FROM record INDEXED BY {index} WHERE {self._sql} AND {condition} "
            "ORDER BY touched_at DESC LIMIT ? OFFSET ?",
            [*self._parameters, *values, limit, offset],
        )
        return list(map(NoteRow._make, rows))


def note_origins(view: View) -> list[str]:
    """Return the files and folders that the project's notes were imported from."""
    return view.store.column(f"SELECT DISTINCT {NOTE_ORIGIN} {_IMPORTED_NOTES}", [view.project])


def unedited_notes(view: View, origins: Iterable[str]) -> list[tuple[int, str, str]]:
    """Return the row number, origin and body of each current note from these origins whose text only imports wrote."""
    return view.store.run(_UNEDITED_NOTES, [view.project, json.dumps(list(origins))])


def notes_from(view: View, origin: str) -> list[str]:
    """Return the uids of the notes that were imported from a file."""
    return view.store.column(f"SELECT uid {_IMPORTED_NOTES} AND {NOTE_ORIGIN} = ?", [view.project, origin])


def imported_sections(view: View) -> list[tuple[str, str]]:
    """Return the origin and the headings of each section of a Markdown file that has a note."""
    path = f"'$.metadata.{SECTION}'"
    query = f"SELECT {NOTE_ORIGIN}, extra ->> {path} {_IMPORTED_NOTES} AND json_type(extra, {path}) = 'text'"
    return view.store.run(f"{query} AND deleted_at IS NULL", [view.project])


def replaced_imports(view: View) -> list[str]:
    """Return the uids of the imported notes that a note which was not imported has superseded."""
    return view.store.column(_REPLACED_IMPORTS, [view.project])


def change_times(view: View, handles: Iterable[str | None]) -> dict[str | None, int]:
    """Return when each of the project's records with these ids last changed."""
    query = "SELECT handle, updated_at FROM record WHERE handle IN (SELECT value FROM json_each(?)) AND +project = ?"
    return dict(view.store.run(query, [json.dumps(list(handles)), view.project]))


def mentioning(view: View, record: str, ids: Iterable[str], limit: int) -> list[str]:
    """Return the uids of the newest records of a type whose text has the words of one of these ids."""
    match = " OR ".join(fts.phrase(fts.tokens(id)) for id in ids)
    return view.store.column(_MENTIONING, [match, view.project, record, limit])


def unpinned_note_times(store: Store, handles: Iterable[str | None]) -> dict[str | None, int]:
    """Return when each unpinned note among these ids was last saved."""
    query = Record.select(Record.handle, Record.touched_at).where(
        Record.handle.in_(each(handles)), Record.record == "note", Record.pinned.is_null()
    )
    return dict(store.run(query))


def active_plans(view: View, limit: int) -> list[str]:
    """Return the uids of the newest active plans that have an unclosed issue, or no issue yet."""
    issues = "SELECT 1 FROM record AS issue WHERE issue.plan = record.uid AND issue.deleted_at IS NULL"
    query = f"""
        SELECT uid FROM record WHERE project = ? AND record = 'plan' AND deleted_at IS NULL AND status = 'active'
        AND (EXISTS ({issues} AND issue.status != 'closed') OR NOT EXISTS ({issues}))
        ORDER BY touched_at DESC LIMIT ?"""
    return view.store.column(query, [view.project, limit])


def unclaimed_issues_in_progress(view: View, limit: int) -> list[IssueRow]:
    is_unclaimed = (Record.status == "in_progress") & ~conditions.is_claimed(view)
    return _most_urgent(view, is_unclaimed & (conditions.work_state(view) == "in_progress"), limit)


def ready_issues(view: View, limit: int, caller: str | None) -> list[IssueRow]:
    """Return the most urgent ready issues. With a `caller`, theirs come first and those of others last."""
    found: list[IssueRow] = []
    for is_preferred in conditions.by_preference(caller) if caller else [SQL("1")]:
        if len(found) < limit:
            found += _most_urgent(view, is_preferred & conditions.is_ready(view), limit - len(found))
    return found


def github_issues(view: View, handles: list[str]) -> list[str]:
    """Return those of the ids that belong to issues imported from GitHub."""
    query = """SELECT handle FROM record
        WHERE handle IN (SELECT value FROM json_each(?)) AND +project = ? AND instr(external_id, '#')"""
    return view.store.column(query, [json.dumps(handles), view.project])


def has_assigned_issues(view: View) -> bool:
    """Return whether any unclosed issue may have an assignee. It reads each, but parses none."""
    query = f"SELECT 1 FROM record INDEXED BY record_unclosed WHERE project = ? AND {_UNCLOSED_ISSUE}"
    return bool(view.store.run(f"""{query} AND instr(extra, '"assignee":') LIMIT 1""", [view.project]))


def open_threads_with_comments(view: View) -> list[str]:
    """Return the uids of the threads that are stored as open and have a comment."""
    return view.store.column(_COMMENTED_THREADS, [view.project])


def count_unclosed_issues(view: View) -> int:
    query = f"SELECT count(*) FROM record INDEXED BY record_unclosed WHERE project = ? AND {_UNCLOSED_ISSUE}"
    return int(view.store.value(query, [view.project]))


def count_finished_work(view: View) -> dict[str, int]:
    """Count the closed issues and threads and the completed plans, by type."""
    return dict(view.store.run(_FINISHED_WORK, [view.project]))


def answered_threads(view: View, since: int) -> list[AnswerRow]:
    """Return the threads that were closed with an answer since a time, the latest first."""
    return list(map(AnswerRow._make, view.store.run(_ANSWERED_THREADS, [view.project, since])))


def open_threads(view: View) -> list[ThreadRow]:
    """Return the threads that are stored as open, newest first. Some may be stale or expired."""
    query = (
        Record.select(Record.handle, Record.title, Record.kind, conditions.thread_state(view))
        .where(conditions.live(view, "thread"), Record.status == "open")
        .order_by(Record.touched_at.desc())
    )
    return list(map(ThreadRow._make, view.store.run(query)))


def newest_checkpoint(view: View, git_branch: str | None, since: int, *, automatic: bool) -> str | None:
    """Return the uid of the newest checkpoint made since a time, preferring those made on `git_branch`.

    Automatic checkpoints are considered only if `automatic` is set.
    """
    query = """
        SELECT uid FROM record WHERE project = ? AND record = 'checkpoint' AND deleted_at IS NULL AND touched_at >= ?
        AND (? OR extra ->> 'automatic' IS NULL) AND (? OR branch IS ?) ORDER BY touched_at DESC, n LIMIT 1"""
    found = (view.store.value(query, [view.project, since, automatic, anywhere, git_branch]) for anywhere in (0, 1))
    return next(filter(None, found), None)


def changed_since(view: View, since: int) -> list[str]:
    """Return the uids of the records that changed since a time, most recently changed first.

    That covers plans, issues and threads, and notes only if they are deleted or superseded. A record that was both
    created and deleted in that time is left out.
    """
    uids = view.store.column(_CHANGED_SINCE, [since, view.project])
    has_ended = Record.deleted_at.is_null(False) | Record.superseded_by.is_null(False)
    query = Record.select(Record.uid).where(
        Record.uid.in_(each(uids)),
        Record.gone.is_null(),
        Record.record.in_(("plan", "issue", "thread")) | ((Record.record == "note") & has_ended),
        Record.deleted_at.is_null() | (Record.created_at < since),
    )
    wanted = set(view.store.column(query))
    return [uid for uid in uids if uid in wanted]


def _most_urgent(view: View, condition: Sql, limit: int) -> list[IssueRow]:
    """Return the unclosed issues that meet a condition: most urgent first, then oldest."""
    query = (
        Record.select(Record.handle, Record.title, Record.priority, conditions.ASSIGNEE)
        .where(Record.project == view.project, SQL(_UNCLOSED_ISSUE), condition)
        .order_by(Record.priority, Record.touched_at)
        .limit(limit)
    )
    return list(map(IssueRow._make, view.store.run(query)))

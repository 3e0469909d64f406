"""contextui's own format: a project's whole journal as JSON Lines, which loses nothing and can be merged."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from contextui.core import conflicts, purges
from contextui.core.merge_report import describe_merge
from contextui.core.workspace import Workspace
from contextui.errors import Action, Conflict, Message, NextStep
from contextui.model import fields
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import ISSUE_LINKS, Progress
from contextui.store import ingest, journal, operations, project_queries, purge, records, validation
from contextui.store.ingest import Ingested
from contextui.store.operations import Operation
from contextui.text import counted, quoted
from contextui.transfer.report import Findings, Place, Report, tracked
from contextui.transfer.sources import Source

FORMAT = "contextui"
_VERSION = 1


@dataclass
class _Section:
    """A project's part of the file."""

    line: int
    project: str
    length: int
    projects: object
    operations: list[Operation] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)
    """Where each record is first changed."""


class _DryRunOver(Exception):
    pass


def discover(root: Path, home: Path) -> list[Path]:
    return [path for path in [root / f"{FORMAT}.jsonl"] if path.is_file()]


def lines(space: Workspace, projects: list[str]) -> Iterator[str]:
    """The same operations give the same lines, whichever store they are in."""
    for project in projects:
        numbers, record = operations.all_numbers(space.store, project), records.get(space.store, project)
        first = next(operations.read(space.store, numbers[:1]))
        name = record and record.get("title")
        sizes = {"operations": len(numbers), "projects": len(projects)}
        yield operations.as_line({FORMAT: _VERSION, "project": first["origin"], "name": name, **sizes})
        for operation, problem in map(ingest.prepare_to_send, operations.read(space.store, numbers)):
            if problem:
                space.notices.add(problem)
            yield operations.as_line(operation)


def run(space: Workspace, source: Source, *, dry_run: bool, progress: Progress | None) -> Report:
    """One project goes into the caller's; several stay apart."""
    sections = _read(source, progress)
    report, skipped, mapped = Report(FORMAT, source.name, dry_run, 0, 0, 0, [], []), Findings(), Findings()
    store, is_new_here = space.store, not space.project
    erased = []
    try:
        with space.one_step():
            for section in sections.values():
                project = _home(space, section, alone=len(sections) == 1)
                if is_new_here and len(sections) == 1 and not dry_run:
                    space.attach(project)
                ingest.resolve_forks(store, project, section.operations)
                before = journal.length(store)
                arrival = ingest.apply_operations(store, project, section.operations)
                erased.append(arrival.erased)
                if arrival.operations:
                    conflicts.merge_duplicates(space.for_project(project))
                    origin = journal.Origin(project, *space.actor)
                    space.last_operation = journal.mark_import(store, origin, "import", journal.length(store) - before)
                _account(space, section, arrival, report, skipped, mapped)
            if dry_run:
                raise _DryRunOver
    except _DryRunOver:
        space.last_operation = None
    else:
        for one in erased:
            purges.erase_from_files(space, one)
    purge.finish(store)
    if len(sections) > 1:
        space.notices.add(
            f"The {len(sections)} projects stay apart.",
            NextStep("{} gives a folder to one.", Action("project.link", "NAME")),
        )
    report.skipped, report.mapped = skipped.commonest_first(), mapped.commonest_first()
    return report


def _read(source: Source, progress: Progress | None) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    section = None
    for line, row in tracked(list(source.json_lines()), "Checking", progress):
        if FORMAT in row:
            project, length = row.get("project"), row.get("operations")
            if row[FORMAT] != _VERSION or not fields.is_uid(project) or type(length) is not int:
                raise source.error(line, "This heading is damaged, or a newer contextui wrote it. Upgrade contextui.")
            section = sections.setdefault(str(project), _Section(line, str(project), length, row.get("projects")))
            continue
        if section is None:
            raise source.error(
                line, Message("This is no export of contextui's. ", NextStep("{} writes those.", Action("export")))
            )
        try:
            section.operations.append(operation := validation.checked(row))
        except validation.Invalid as fault:
            raise source.error(line, str(fault)) from None
        for change in operation["changes"]:
            section.lines.setdefault(change["record"], line)
    if not sections:
        raise source.error(1, "The file is empty. Export it again.")
    for section in sections.values():
        if len(section.operations) < max(section.length, 1):
            announced = counted(section.length, "operation")
            raise source.error(section.line, f"{len(section.operations):,} of {announced} follow, so it is cut off.")
        if isinstance(section.projects, int) and len(sections) < section.projects:
            raise source.error(
                section.line, f"{len(sections)} of {section.projects} projects follow, so it is cut off."
            )
    return sections


def _home(space: Workspace, section: _Section, *, alone: bool) -> str:
    known = set(ingest.projects_of(space.store, section.operations).values())
    wanted = space.project if alone and space.project else min(known, default=section.project)
    # Two folders become one project only when the user says so.
    is_anothers = alone and not space.project and project_queries.folder_paths(space.store, wanted)
    for other in records.where(space.store, "uid", *known - (set() if is_anothers else {wanted})):
        raise Conflict(
            f"This store has that project already, as {quoted(other.get('title'))}.",
            NextStep(
                "Import it in that project's folder, or give this folder to it with {}.",
                Action("project.link", other.handle),
            ),
        )
    return wanted


def _account(
    space: Workspace,
    section: _Section,
    arrival: Ingested,
    report: Report,
    skipped: Findings,
    mapped: Findings,
) -> None:
    present = {state.uid: state for state in records.where(space.store, "uid", *section.lines, without="holds")}
    shown = {uid: state for uid, state in present.items() if state.record not in ("project", "note_set")}

    def place(state: StoredRecord) -> Place:
        return Place(section.lines[state.uid], state.handle)

    deleted_there = {
        change["record"]: change["fields"]["deleted_at"]
        for operation in section.operations
        for change in operation["changes"]
        if "deleted_at" in change["fields"]
    }
    for uid, state in shown.items():
        if not state.live and not deleted_there.get(uid) and uid in arrival.after and arrival.after[uid].live:
            mapped.add("The same key and text as a note here, so they became one", place(state))
        elif not state.live and not deleted_there.get(uid):
            skipped.add("Deleted here since, and stays deleted", place(state))
        elif uid not in arrival.after:
            report.unchanged += 1
        elif uid in arrival.before:
            report.updated += 1
            if arrival.before[uid].live and not state.live:
                step = NextStep("{} takes this import back", Action("undo"))
                mapped.add(Message("Deleted there, and so now here; ", step), place(state))
        elif state.live:
            report.created += 1
    arrived = [shown[uid] for uid in arrival.after if uid in shown and shown[uid].live]
    links = [(state, uid) for state in arrived for uid in _links(state)]
    targets = {one.uid: one for one in records.where(space.store, "uid", *{uid for _, uid in links})}
    for state, uid in links:
        if uid not in targets or targets[uid].get("gone"):
            name = targets[uid].handle if uid in targets else uid[:8]
            skipped.add("A link to a record that is purged or not here", place(state), name)
    for state, reason in describe_merge(space, arrival):
        mapped.add(reason, Place(section.lines.get(state.uid, 0), state.handle))


def _links(state: StoredRecord) -> list[str]:
    return [*(uid for kind in ISSUE_LINKS for uid in state.members(kind)), *filter(None, [state.get("caused_by")])]

"""Saves, which are progress notes; traces; and context branches."""

import re
from collections.abc import Sequence

from contextui.actions import merging, saving
from contextui.clock import local_time
from contextui.compat.wording import block, line
from contextui.core import references
from contextui.core.knowledge import branches, notes, usage
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.mcp import replies
from contextui.mcp.tools import Tool, choice, number, text, texts
from contextui.model.filters import either
from contextui.model.items import Note
from contextui.recall import search as searching
from contextui.text import counted, quoted

_WATCH = re.compile(r"\s*(?:\[watch\]|watch:)", re.IGNORECASE)
_MOST_HITS = 20
_BODY_LENGTH = 1_000


def save(
    space: Workspace,
    message: str,
    content: str,
    open_threads: Sequence[str] = (),
    closes_threads: Sequence[str] = (),
    completes_tasks: Sequence[str] = (),
) -> str:
    try:
        references.resolve_all(space, closes_threads, "thread")
    except NotFound as error:
        error.add_context("Nothing was saved. ", " project_memory_threads lists the threads.")
        raise
    note = saving.save(
        space,
        content if content.strip().partition("\n")[0] == message.strip() else f"{message}\n\n{content}",
        kind="progress",
        opens=[subject for subject in open_threads if not _WATCH.match(subject)],
        watches=[subject[mark.end() :] for subject in open_threads if (mark := _WATCH.match(subject))],
        closes=closes_threads,
        completes=completes_tasks,
        releases_claims=True,
    ).note
    return f"Saved.\nID: {note.id}\nMessage: {line(note.title)}"


def trace(space: Workspace, note: str, git_commit_sha: str | None = None) -> str:
    if git_commit_sha and not re.fullmatch(r"[0-9a-fA-F]{4,64}", git_commit_sha := git_commit_sha.strip()):
        raise BadInput(f"git_commit_sha is a commit's hexadecimal id, not {quoted(git_commit_sha)}. Omit it for HEAD.")
    metadata = {"git_commit_sha": git_commit_sha} if git_commit_sha else None
    return f"Traced.\nID: {notes.save(space, note, kind='trace', metadata=metadata, scope='project').note.id}"


def commits(space: Workspace, filter: str = "", *, this_branch: bool) -> Sequence[Note]:
    """What ContextGit calls so: any note but a trace. Those of a merged context branch count on every git branch."""
    names = []
    if this_branch and (here := space.location.branch):
        names = [here, *(one.branch for one in branches.listing(space) if one.status == "merged" and one.branch)]
    return notes.listing(space, f"-kind:trace {filter} {either('branch', names)}")


def retrieve(space: Workspace, tier: str, window: int, offset: int) -> str:
    found = commits(space, this_branch=True) if tier == "commits" else notes.listing(space, "kind:trace")
    usage.record_read(space)
    shown = found[offset : offset + replies.rows_wanted(window)]
    empty = "No saves on this branch yet." if tier == "commits" else "No traces yet."
    return replies.page(map(entry, shown), len(found), offset, empty)


def entry(note: Note, length: int = _BODY_LENGTH) -> str:
    sha = line(str(note.metadata.get("git_commit_sha") or note.commit or "no commit"))
    heading = f"- {local_time(note.saved_at)} {sha if ' ' in sha else sha[:8]} [{note.id}] {line(note.title)}"
    return f"{heading}\n{block(note, length, without_lead=True)}".rstrip()


def search(space: Workspace, query: str, limit: int) -> str:
    found = searching.search(space, query, limit=min(max(limit, 1), _MOST_HITS))
    usage.record_read(space, found.best_uids)
    return "\n".join(map(_hit, found.hits)) or "Nothing matches. Try other or fewer words."


def _hit(hit: searching.Hit) -> str:
    item = hit.item
    heading = f"- {line(item.title)}\n  ID: {item.id} · score {hit.score:.2f} · {getattr(item, 'kind', item.record)}"
    body = block(item, _BODY_LENGTH, without_lead=True) if isinstance(item, Note) else ""
    passage = line(hit.passage)
    is_shown = passage.strip("… ") in line(f"{item.title} {body}", 2 * _BODY_LENGTH)
    return "\n".join(filter(None, (heading, body, "" if is_shown else f"  Match: {passage}")))


def branch(space: Workspace, git_branch: str, name: str | None = None) -> str:
    made = branches.start(space, name or git_branch, on=git_branch)
    return f"Made a context branch.\nID: {made.id}\nName: {made.name}"


def merge(space: Workspace, source_branch_id: str) -> str:
    merged, note = merging.merge_and_record(space, source_branch_id)
    return f"Merged {counted(merged.merged, 'note')} from {merged.branch.name}.\nMerge commit ID: {note.id}"


TOOLS = (
    Tool(
        "project_memory_save",
        "Record a piece of work, with the threads and tasks that it settles; all or nothing. It releases your claims.",
        {
            "message": text("One line", required=True),
            "content": text("What was done and decided, why, and what comes next", required=True),
            "open_threads": texts("Open questions. Begin one with `watch:` for a reminder that soon expires"),
            "closes_threads": texts("Handles or subjects"),
            "completes_tasks": texts("Handles or titles"),
        },
        save,
    ),
    Tool(
        "project_memory_trace",
        "Note one step, such as something tried. Traces can be searched and retrieved, but are never loaded.",
        {"note": text(required=True), "git_commit_sha": text("By default HEAD")},
        trace,
    ),
    Tool(
        "project_memory_retrieve",
        "Page through this git branch's saves, or the project's traces, newest first.",
        {
            "tier": choice(("commits", "trace"), required=True),
            "window": number(default=10),
            "offset": number(default=0),
        },
        retrieve,
        read_only=True,
    ),
    Tool(
        "context_search",
        "Find saves, traces, threads, plans and tasks by words and meaning, best first.",
        {"query": text(required=True), "limit": number(f"1 to {_MOST_HITS}", default=5)},
        search,
        read_only=True,
    ),
    Tool(
        "project_memory_branch",
        "Keep what is saved on a git branch apart from the project's memory until it is merged. Git is not touched.",
        {"git_branch": text(required=True), "name": text("By default the git branch's")},
        branch,
    ),
    Tool(
        "project_memory_merge",
        "Give a context branch's saves to the project.",
        {"source_branch_id": text("Its id or name", required=True)},
        merge,
    ),
)

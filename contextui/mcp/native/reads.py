"""The tools `brief`, `search` and `show`."""

from collections.abc import Callable, Sequence
from typing import Any

from contextui.clock import age
from contextui.core import (
    branches,
    checkpoints,
    claims,
    edits,
    history,
    issues,
    notes,
    plans,
    references,
    sessions,
    threads,
    usage,
)
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp import replies
from contextui.mcp.native import markdown
from contextui.mcp.native.markdown import claim_line
from contextui.mcp.tools import Parameter, Tool, flag, number, text, texts
from contextui.model.items import Item
from contextui.model.vocabulary import SEARCH_MODES, choose
from contextui.recall import briefing, causes, reranking
from contextui.recall import search as searching
from contextui.recall import why as asking

_MOST_TOKENS = 6_000
_HITS = 10
_WALKS = {"chain": causes.chain, "dependents": causes.dependents}


def brief(space: Workspace, task: str | None = None, budget: int | None = None, **when: Any) -> str:
    budget = budget or space.settings["briefing.budget"]
    if budget > _MOST_TOKENS:
        space.notices.add(
            f"A reply holds at most {_MOST_TOKENS:,} tokens, so that was the budget. `list` has the rest."
        )
    return briefing.brief(space, task, budget=min(budget, _MOST_TOKENS), **when).text


def search(space: Workspace, query: str, limit: int | None = None, offset: int = 0, **choices: Any) -> str:
    if choices.get("deep"):
        reranking.prepare(space)
    found = searching.search(space, query, limit=replies.rows_wanted(limit, _HITS), offset=offset, **choices)
    usage.record_read(space, found.best_uids)
    empty = "Nothing matches. Try other or fewer words, or `list` to browse."
    return replies.page((_hit(space, hit) for hit in found.hits), found.total, offset, empty)


def show(space: Workspace, ids: list[str], offset: int = 0, history: bool = False, causes: str | None = None) -> str:
    if causes:
        if history or len(ids) != 1:
            raise BadInput("`causes` takes one note, and no `history`. Call again with one id.")
        return _walk(space, ids[0], choose("causes", causes, _WALKS), offset)
    items = references.show(space, ids)
    if not offset:
        usage.record_read(space, (item.uid for item in items))
    whole = (
        "\n\n".join(markdown.history_page(space, item) for item in items)
        if history
        else markdown.record_pages(space, items)
    )
    return replies.text_page(whole, offset)


def _walk(space: Workspace, reference: str, direction: str, offset: int) -> str:
    def row(step: causes.Step) -> str:
        project = f" In project {markdown.short(step.project)}." if step.project else ""
        link = f"{'Led to' if direction == 'chain' else 'Follows from'} {step.via}"
        inferred = (
            f" ({'inferred: ' * step.is_guess}{markdown.short('; '.join(step.reasons))})" if step.inferred else ""
        )
        return f"{markdown.row(space, step.note)}{project} {link}{inferred}."

    ties = _WALKS[direction](space, causes.start(space, reference))
    usage.record_read(space)
    steps = causes.steps(space, ties[offset : offset + replies.PAGE_LENGTH])
    empty = "It has no known cause." if direction == "chain" else "Nothing depends on it."
    return replies.page(map(row, steps), len(ties), offset, empty)


def _hit(space: Workspace, hit: searching.Hit) -> str:
    replaces = f" It replaces {markdown.short(', '.join(hit.replaces))}, which matched." if hit.replaces else ""
    passage = f"\n  {markdown.short(hit.passage, 200)}" if hit.passage and hit.item.title not in hit.passage else ""
    project = f" In project {markdown.short(hit.project)}." if hit.project else ""
    return markdown.row(space, hit.item) + project + replaces + passage


BRIEF = Tool(
    "brief",
    "Where the project stands: rules, plans, next tasks, decisions, dead ends, open threads. Call it first.",
    {
        "task": text("What you are about to do"),
        "budget": number("Tokens; default 2000"),
        "since": text("Only changes since: 2h, today"),
        "at": text("As of a git commit"),
    },
    brief,
    read_only=True,
    always_loaded=True,
)
SEARCH = Tool(
    "search",
    "Find notes, issues, threads, plans and checkpoints by words and meaning, best first.",
    {
        "query": text('A question, words, "phrases", filter terms of list', required=True),
        "limit": number(),
        "offset": number(),
        "mode": text(choices=SEARCH_MODES),
        "threshold": Parameter("number"),
        "all_projects": flag(),
        "deep": flag(),
    },
    search,
    read_only=True,
    always_loaded=True,
)
SHOW = Tool(
    "show",
    "Records in full, with links and steps.",
    {
        "ids": texts("Ids, keys or titles", required=True),
        "offset": number(),
        "history": flag("Every change instead"),
        "causes": text("What led to a note, or followed", choices=list(_WALKS)),
    },
    show,
    read_only=True,
)


_RECORDS: dict[str, Callable[[Workspace, str], Sequence[Item]]] = {
    "notes": notes.listing,
    "threads": threads.listing,
    "plans": plans.listing,
    "issues": issues.listing,
    "ready": issues.ready,
    "checkpoints": checkpoints.listing,
}
_EMPTY = {
    "threads": 'No thread is live. filter="status:stale,expired-watch,closed" lists others.',
    "issues": 'No issue is unclosed. filter="status:closed" lists the closed ones.',
    "ready": 'No issue is ready. `list(what="issues")` shows what is blocked or claimed.',
}


def _claims(space: Workspace, part: slice) -> tuple[list[str], int]:
    found = claims.listing(space)
    return [f"- {claim_line(claim)}" for claim in found[part]], len(found)


def _rows(space: Workspace, found: Sequence[Item], part: slice) -> tuple[list[str], int]:
    return [markdown.row(space, item) for item in found[part]], len(found)


def _tags(space: Workspace, part: slice) -> tuple[list[str], int]:
    found = list(edits.tags_in_use(space).items())
    return [f"- {markdown.short(tag)} ({count:,})" for tag, count in found[part]], len(found)


def _log(space: Workspace, part: slice) -> tuple[list[str], int]:
    shown = [
        f"- {one.actor} {markdown.short(one.summary)} ({'undone, ' * one.undone}{age(one.at, space.now())})"
        for one in history.log(space, part.stop - part.start, part.start)
    ]
    return shown, history.log_length(space)


_UNFILTERED: dict[str, Callable[[Workspace, slice], tuple[list[str], int]]] = {
    "claims": _claims,
    "sessions": lambda space, part: _rows(space, sessions.listing(space), part),
    "branches": lambda space, part: _rows(space, branches.listing(space), part),
    "tags": _tags,
    "log": _log,
}
_WHAT = (*_RECORDS, *_UNFILTERED)


def browse(space: Workspace, what: str = "notes", filter: str = "", limit: int | None = None, offset: int = 0) -> str:
    what, part = choose("list", what, _WHAT), slice(offset, offset + replies.rows_wanted(limit))
    if what in _RECORDS:
        shown, total = _rows(space, _RECORDS[what](space, filter), part)
    elif filter:
        raise BadInput(f"The list of {what} takes no filter. Call again without it.")
    else:
        shown, total = _UNFILTERED[what](space, part)
    usage.record_read(space)
    return replies.page(
        shown, total, offset, "Nothing matches that filter." if filter else _EMPTY.get(what, "None yet.")
    )


LIST = Tool(
    "list",
    "Page through notes (the default; newest first) or others. ready = issues free to start.",
    {
        "what": text(choices=_WHAT),
        "filter": text(
            "Words and kind: tag: key:GLOB status: type: priority: plan: parent: branch: by: file: since:2d "
            "is:pinned|drifted|superseded|expired|deleted; a,b = either; - negates"
        ),
        "limit": number(),
        "offset": number(),
    },
    browse,
    read_only=True,
)


_MOST_COMMITS = 3


def why(space: Workspace, path: str, offset: int = 0) -> str:
    found = asking.explain(space, path)
    shown = found.entries[offset : offset + replies.PAGE_LENGTH]
    usage.record_read(space, (entry.item.uid for entry in shown))
    rows = [
        f"## {heading}\n" * (entry is entries[0]) + _why_row(space, entry)
        for heading, entries in asking.grouped(shown)
        for entry in entries
    ]
    authors = [f"{one.commit[:7]} {markdown.short(one.subject, 60)}" for one in found.commits[:_MOST_COMMITS]]
    authors = ["uncommitted work"] * bool(found.uncommitted_lines) + authors
    opening = markdown.short(str(found.place)) + (f", last changed by: {'; '.join(authors)}" if authors else "")
    return f"{opening}\n{replies.page(rows, len(found.entries), offset, 'Nothing is remembered about this code.')}"


def _why_row(space: Workspace, entry: asking.Entry) -> str:
    details = [f"{label}: {detail}" for label, detail in entry.details]
    return f"{markdown.row(space, entry.item)}\n  {' · '.join([*details, markdown.short(entry.how)])}"


WHY = Tool(
    "why",
    "Decisions, dead ends and threads behind code. Ask before changing it.",
    {"path": text("FILE[:LINE[-LINE]]", required=True), "offset": number()},
    why,
    read_only=True,
)

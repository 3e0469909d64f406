"""The tools `brief`, `search` and `show`."""

from typing import Any

from contextui.core import references
from contextui.core.knowledge import usage
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp import replies
from contextui.mcp.native import lines, pages
from contextui.mcp.tools import Parameter, Tool, flag, number, text, texts
from contextui.model.vocabulary import SEARCH_MODES, choose
from contextui.recall import briefing, causes, reranking
from contextui.recall import search as searching

_MOST_TOKENS = 6_000
_HITS = 10
_WALKS = {"chain": causes.chain, "dependents": causes.dependents}


def brief(space: Workspace, task: str | None = None, budget: int | None = None, **when: Any) -> str:
    budget = budget or space.settings["briefing.budget"]
    if budget > _MOST_TOKENS:
        space.notice(f"A reply holds at most {_MOST_TOKENS:,} tokens, so that was the budget. `list` has the rest.")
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
    whole = "\n\n".join(pages.history(space, item) for item in items) if history else pages.records(space, items)
    return replies.text_page(whole, offset)


def _walk(space: Workspace, reference: str, direction: str, offset: int) -> str:
    def row(step: causes.Step) -> str:
        project = f" In project {lines.brief(step.project)}." if step.project else ""
        link = f"{'Led to' if direction == 'chain' else 'Follows from'} {step.via}"
        inferred = f" ({'inferred: ' * step.is_guess}{lines.brief('; '.join(step.reasons))})" if step.inferred else ""
        return f"{lines.row(space, step.note)}{project} {link}{inferred}."

    ties = _WALKS[direction](space, causes.start(space, reference))
    usage.record_read(space)
    steps = causes.steps(space, ties[offset : offset + replies.PAGE_LENGTH])
    empty = "It has no known cause." if direction == "chain" else "Nothing depends on it."
    return replies.page(map(row, steps), len(ties), offset, empty)


def _hit(space: Workspace, hit: searching.Hit) -> str:
    replaces = f" It replaces {lines.brief(', '.join(hit.replaces))}, which matched." if hit.replaces else ""
    passage = f"\n  {lines.brief(hit.passage, 200)}" if hit.passage and hit.item.title not in hit.passage else ""
    project = f" In project {lines.brief(hit.project)}." if hit.project else ""
    return lines.row(space, hit.item) + project + replaces + passage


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

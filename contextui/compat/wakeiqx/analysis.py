"""WakeIQX's tools for causes, tiers, scores, pruning and embeddings.

Tiers and scores are computed when asked for, so the tools that would refresh them only report them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from contextui.actions import projects, search, why
from contextui.actions.workspace import Workspace
from contextui.clock import local_time
from contextui.compat.formatting import block, line
from contextui.compat.wakeiqx.contexts import PROJECT, in_project, project_names
from contextui.core import deletion, loading, notes, scopes, summaries, usage
from contextui.errors import BadInput
from contextui.mcp import replies
from contextui.mcp.tools import Tool, count, real, text
from contextui.model.items import Note
from contextui.model.vocabulary import ACTION_TYPES
from contextui.store import compat_queries
from contextui.text import counted

_UNSTATED = "unstated"
_MOST_STEPS = 60
_ID = {"snapshotId": text("A context's ID", required=True)}
_MOST_VALUABLE = 50
_ONE = {"project": PROJECT}


class _CauseCounts(NamedTuple):
    """Figures on a project's current notes and their stated causes."""

    notes: int
    by_action_type: dict[str | None, int]
    causal: int
    """How many notes have an action type, have a cause, or are a cause."""
    roots: int
    """How many of the causal notes have no cause."""
    mean_chain: float
    """The mean length of the chain that ends in a causal note, that note included."""


class _ScoreCounts(NamedTuple):
    notes: int
    mean: float
    by_reason: dict[str, int]


def _count_causes(space: Workspace) -> _CauseCounts:
    types = compat_queries.action_types(space, scopes.hidden_rows(space))
    causes = compat_queries.stated_causes(space.store)
    linked = {*causes, *causes.values()}
    lengths: dict[str, int] = {}
    chains = [_chain_length(uid, causes, lengths) for uid, action in types.items() if action or uid in linked]
    return _CauseCounts(len(types), Counter(types.values()), len(chains), chains.count(1), fmean(chains or [0]))


def _count_scores(space: Workspace) -> _ScoreCounts:
    values = usage.note_values(space, compat_queries.current_notes(space, scopes.hidden_rows(space))).values()
    by_reason = {
        "depended on": sum(one.dependent_count > 0 for one in values),
        "read": sum(one.reads > 0 for one in values),
        "never read": sum(one.reads == 0 for one in values),
        "used in the last day": sum(one.tier in ("active", "recent") for one in values),
    }
    return _ScoreCounts(len(values), fmean([one.value for one in values] or [0]), by_reason)


def _chain_length(uid: str, causes: dict[str, str], lengths: dict[str, int]) -> int:
    path: dict[str, None] = {}
    step: str | None = uid
    while step and step not in lengths and step not in path:  # A merge can leave a cycle.
        path[step] = None
        step = causes.get(step)
    for length, passed in enumerate(reversed(path), lengths.get(step or "", 0) + 1):
        lengths[passed] = length
    return lengths[uid]


def reasoning(space: Workspace, snapshotId: str) -> str:
    note, direct = _causes(space, snapshotId, lambda links: [link for link in links if link.depth == 1])
    row = _rows(space, [step.note for step in direct])
    parent = next((row(step.note) for step in direct if not step.inferred), "none stated")
    inferred = [f"- {row(step.note)} ({line('; '.join(step.reasons))})" for step in direct if step.inferred]
    usage.record_read(space, [note.uid])
    return "\n".join(
        [
            f"ID: {note.id}",
            f"Action type: {note.action_type or _UNSTATED}",
            f"Rationale: {line(note.rationale or 'none stated', 2_000)}",
            f"Summary: {line(summaries.of(space, note).text, 600)}",
            f"Caused by: {parent}",
            f"Dependencies, inferred: {len(inferred)}",
            *inferred,
            "Content:",
            block(note, replies.PAGE_BYTES),
        ]
    )


def chain(space: Workspace, snapshotId: str) -> str:
    note, steps = _causes(space, snapshotId, _root_and_last)
    length = steps[0].depth + 1 if steps else 1
    row = _rows(space, [note, *(step.note for step in steps)])
    rows = [f"{length - step.depth}. {row(step.note)}{' (inferred cause)' if step.is_guess else ''}" for step in steps]
    cut = "; the root and the last are shown" if len(steps) + 1 < length else ""
    return "\n".join([f"{counted(length, 'step')}, root first{cut}:", *rows, f"{length}. {row(note)}"])


def _root_and_last(links: Sequence[why.Link]) -> Sequence[why.Link]:
    # The chain is followed by the note's other likely causes, which this tool leaves out.
    links = links[: next((index + 1 for index, link in enumerate(links) if link.depth == 1), 0)]
    return links if len(links) <= _MOST_STEPS else [links[0], *links[-_MOST_STEPS:]]


def dependents(space: Workspace, snapshotId: str) -> str:
    found = why.dependents(space, snapshotId, all_projects=True, limit=_MOST_STEPS)
    steps = found.items
    row = _rows(space, [step.note for step in steps])
    rows = [f"- {row(step.note)} (follows from {step.via}{', inferred' if step.is_guess else ''})" for step in steps]
    cut = f"; the first {len(steps)} are shown" if len(steps) < found.total else ""
    return "\n".join([f"{counted(found.total, 'dependent')}{cut}:", *rows]) if steps else "Nothing depends on it."


def graph(space: Workspace, limit: int) -> str:
    found = notes.listing(space, "-kind:trace")
    shown = found[: replies.rows_wanted(limit)]
    worth, edges = usage.note_values(space, (note.uid for note in shown)), why.links_among(space, shown)
    nodes = {
        note.id: f"- [{note.id}] {note.action_type or _UNSTATED} · {worth[note.uid].tier} · {line(note.title, 60)}"
        for note in shown
    }
    while True:
        links = [
            f"- {edge.cause} → {edge.effect} {'dependency' if edge.inferred else 'caused_by'}"
            for edge in edges
            if edge.cause in nodes and edge.effect in nodes
        ]
        heading = f"Nodes, newest first: {len(nodes)} of {len(found):,}"
        whole = "\n".join([heading, *nodes.values(), f"Edges, from cause to effect: {len(links)}", *links])
        if replies.fitting(whole, replies.MOST_BYTES) == whole:
            return whole
        nodes.popitem()


def cause_statistics(space: Workspace) -> str:
    found = _count_causes(space)
    return "\n".join(
        [
            "## Causality",
            f"Contexts: {found.notes:,}",
            f"With causality: {found.causal:,}",
            f"Roots: {found.roots:,}",
            f"Mean chain length: {found.mean_chain:.2f}",
            *(f"- {action or _UNSTATED}: {found.by_action_type.get(action, 0):,}" for action in (*ACTION_TYPES, None)),
        ]
    )


def _causes(
    space: Workspace, reference: str, select: Callable[[Sequence[why.Link]], Sequence[why.Link]]
) -> tuple[Note, list[why.Step]]:
    """Return a note, and those of its causes that `select` picks."""
    note = why.find_note(space, reference)
    found = why.chain(space, reference, all_projects=note.metadata.get("crossProject") is True, select=select)
    return note, found.items


def _rows(space: Workspace, found: Sequence[Note]) -> Callable[[Note], str]:
    digests = summaries.of_all(space, found)
    names = project_names(space)
    return lambda note: (
        f"[{note.id}] {names[note.project_uid]} · {note.action_type or _UNSTATED} · "
        f"{local_time(note.created_at)} · {line(digests[note.uid].text)}"
    )


def tiers(space: Workspace) -> str:
    counts = usage.tier_counts(space) | {"expired": len(notes.prunable(space))}
    return "\n".join(["## Tiers", *_count_lines(counts), f"Total: {sum(counts.values()):,}"])


def recalculate(space: Workspace, project: str | None = None) -> str:
    if project:
        return in_project(lambda there: _recalculated([there]))(space, project)
    return _recalculated([there for _, there in _all_projects(space)])


def _recalculated(spaces: list[Workspace]) -> str:
    counts = Counter(dict.fromkeys(usage.TIERS, 0))
    for there in spaces:
        counts.update(usage.tier_counts(there))
    return "\n".join(["Changed: 0. Tiers follow last use, and are always up to date:", *_count_lines(counts)])


def prune(space: Workspace, limit: int) -> str:
    deleted = deletion.prune(space, limit) if space.project else []
    rows = [f"- [{note.id}] {line(note.title, 80)}" for note in deleted[: replies.PAGE_LENGTH]]
    undo_hint = ["The shell command `contextui undo` brings them back."] if deleted else []
    heading = f"Deleted {counted(len(deleted), 'expired context')} in {space.anchor.name}. Dormant ones are kept."
    return "\n".join([heading, *rows, *undo_hint])


def rescore(space: Workspace, staleThreshold: float) -> str:
    found = _count_scores(space)
    return f"Scored {counted(found.notes, 'context')}; the mean is {found.mean / 100:.2f}. Scores never go stale."


def valuable(space: Workspace, minScore: float, limit: int) -> str:
    if minScore > 1:
        raise BadInput(f"minScore is from 0 to 1, not {minScore:g}.")
    best = usage.most_valuable(space, min(max(limit, 1), _MOST_VALUABLE))
    found = loading.load_all(space, Note, (uid for uid, worth in best.items() if worth.value / 100 >= minScore))
    digests = summaries.of_all(space, found)
    usage.record_read(space)
    rows = [
        f"- [{note.id}] {best[note.uid].value / 100:.2f} · {line(digests[note.uid].text, 300)}\n"
        f"  Reasons: {', '.join(best[note.uid].value_reasons)}"
        for note in found
    ]
    highest = "".join(f" The highest is {worth.value / 100:.2f}." for worth in list(best.values())[:1])
    return "\n".join(rows) or f"No context scores {minScore:g} or more.{highest}"


def scores(space: Workspace) -> str:
    found = _count_scores(space)
    rows = [f"Scored: {found.notes:,}", f"Mean score: {found.mean / 100:.2f}", *_count_lines(found.by_reason)]
    return "\n".join(["## Scores", *rows])


def health(space: Workspace) -> str:
    habit = usage.read_first(space)
    weights = ", ".join(f"{part} {most / 100:.2f}" for part, most in usage.WEIGHTS.items())
    learning = (
        f"## Learning\nThe weights are fixed: {weights}.\n"
        f"Read before writing: {habit.count:,} of {habit.total:,} sessions and agent runs"
    )
    return "\n\n".join([tiers(space), cause_statistics(space), scores(space), learning])


def reindex(space: Workspace) -> str:
    made = search.embed(space)
    return f"Embedded: {counted(len(notes.listing(space)), 'context')}. In all projects, {made:,} lacked vectors."


def reindex_all(space: Workspace) -> str:
    made = search.embed(space)
    counts = [(name, len(notes.listing(there))) for name, there in _all_projects(space)]
    heading = f"Embedded: {counted(sum(amount for _, amount in counts), 'context')}; {made:,} records lacked vectors."
    return "\n".join([heading, *(f"- {line(name)}: {amount:,}" for name, amount in counts)])


def _all_projects(space: Workspace) -> Iterator[tuple[str, Workspace]]:
    return ((project.name, space.fresh(project=project.uid)) for project in projects.listing(space))


def _count_lines(counts: dict[str, int]) -> list[str]:
    return [f"- {name}: {amount:,}" for name, amount in counts.items()]


CAUSE_TOOLS = (
    Tool("reconstruct_reasoning", "One context in full, with its reason and causes.", _ID, reasoning, read_only=True),
    Tool("build_causal_chain", "The line of causes from its root to a context.", _ID, chain, read_only=True),
    Tool(
        "get_cross_project_dependents",
        "All that followed from a context, in any project.",
        _ID,
        dependents,
        read_only=True,
    ),
    Tool(
        "get_causal_graph",
        "A project's newest contexts and their links: caused_by is stated, dependency is inferred.",
        {"project": PROJECT, "limit": count("At most 200", default=200)},
        in_project(graph),
        read_only=True,
    ),
    Tool(
        "get_causality_stats",
        "How many contexts have each action type, and how long their chains of stated causes are.",
        {"project": PROJECT},
        in_project(cause_statistics),
        read_only=True,
    ),
)

SCORE_TOOLS = (
    Tool(
        "get_memory_stats",
        "Contexts by last use: active within an hour, recent a day, archived 30 days, then dormant; and the expired.",
        _ONE,
        in_project(tiers),
        read_only=True,
    ),
    Tool(
        "recalculate_memory_tiers",
        "Gives the tiers. They are always up to date, so this is never needed.",
        {"project": text("By default all")},
        recalculate,
        read_only=True,
    ),
    Tool(
        "prune_expired_contexts",
        "Delete, in this folder's project, the contexts whose lifetime is over, oldest first. It can be undone.",
        {"limit": count(default=100)},
        prune,
    ),
    Tool(
        "update_predictions",
        "Scores a project's contexts. Scores are always up to date, so this is never needed.",
        {"project": PROJECT, "staleThreshold": real("Hours; all are scored whatever it is", default=24)},
        in_project(rescore),
        read_only=True,
    ),
    Tool(
        "get_high_value_contexts",
        "The contexts most worth reading, by how lately and often they were used and how much depends on them.",
        {"project": PROJECT, "minScore": real("0 to 1; a new context has 0.3", default=0.6), "limit": count(default=5)},
        in_project(valuable),
        read_only=True,
    ),
    Tool("get_propagation_stats", "The mean score, and what lies behind it.", _ONE, in_project(scores), read_only=True),
    Tool("get_memory_health", "Tier, causality and score figures together.", _ONE, in_project(health), read_only=True),
    Tool("reindex_project", "Make at once any vectors that search by meaning lacks.", _ONE, in_project(reindex)),
    Tool("admin_reindex_all", "Like reindex_project, with a count for every project.", {}, reindex_all),
)

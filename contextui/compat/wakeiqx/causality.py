"""Why a context exists, and what followed from it."""

from collections.abc import Callable, Sequence

from contextui.clock import local_time
from contextui.compat.wakeiqx.projects import PROJECT, in_project, project_names
from contextui.compat.wording import block, line
from contextui.core import summaries
from contextui.core.knowledge import notes, usage, value
from contextui.core.workspace import Workspace
from contextui.mcp import replies
from contextui.mcp.tools import Tool, count, text
from contextui.model.items import Note
from contextui.model.vocabulary import ACTION_TYPES
from contextui.recall import causes, surveys
from contextui.recall.causes import Tie
from contextui.text import counted

_UNSTATED = "unstated"
_MOST_STEPS = 60


def reasoning(space: Workspace, snapshotId: str) -> str:
    note = causes.start(space, snapshotId)
    direct = causes.steps(space, [tie for tie in _chain(space, note) if tie.depth == 1])
    row = _rows(space, [step.note for step in direct])
    parent = next((row(step.note) for step in direct if not step.inferred), "none stated")
    inferred = [f"- {row(step.note)} ({line('; '.join(step.reasons))})" for step in direct if step.inferred]
    usage.record_read(space, [note.uid])
    return "\n".join([
        f"ID: {note.id}",
        f"Action type: {note.action_type or _UNSTATED}",
        f"Rationale: {line(note.rationale or 'none stated', 2_000)}",
        f"Summary: {line(summaries.of(space, note).text, 600)}",
        f"Caused by: {parent}",
        f"Dependencies, inferred: {len(inferred)}",
        *inferred,
        "Content:",
        block(note, replies.PAGE_BYTES),
    ])  # fmt: skip


def chain(space: Workspace, snapshotId: str) -> str:
    note = causes.start(space, snapshotId)
    ties = _chain(space, note)
    # After the line itself come the note's other likely causes, which are no part of it.
    ties = ties[: next((index + 1 for index, tie in enumerate(ties) if tie.depth == 1), 0)]
    steps = causes.steps(space, ties if len(ties) <= _MOST_STEPS else [ties[0], *ties[-_MOST_STEPS:]])
    row = _rows(space, [note, *(step.note for step in steps)])
    rows = [f"{len(ties) + 1 - step.depth}. {row(step.note)}{' (inferred cause)' * step.is_guess}" for step in steps]
    usage.record_read(space)
    cut = "; the root and the last are shown" * (len(steps) < len(ties))
    return "\n".join([f"{counted(len(ties) + 1, 'step')}, root first{cut}:", *rows, f"{len(ties) + 1}. {row(note)}"])


def dependents(space: Workspace, snapshotId: str) -> str:
    ties = causes.dependents(space, causes.start(space, snapshotId), all_projects=True)
    steps = causes.steps(space, ties[:_MOST_STEPS])
    row = _rows(space, [step.note for step in steps])
    rows = [f"- {row(step.note)} (follows from {step.via}{', inferred' * step.is_guess})" for step in steps]
    usage.record_read(space)
    cut = f"; the first {len(steps)} are shown" * (len(steps) < len(ties))
    return "\n".join([f"{counted(len(ties), 'dependent')}{cut}:", *rows]) if ties else "Nothing depends on it."


def graph(space: Workspace, limit: int) -> str:
    found = notes.listing(space, "-kind:trace")
    shown = found[: replies.rows_wanted(limit)]
    worth, edges = value.of(space, (note.uid for note in shown)), surveys.edges(space, shown)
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


def statistics(space: Workspace) -> str:
    found = surveys.causality(space)
    return "\n".join([
        "## Causality",
        f"Contexts: {found.notes:,}",
        f"With causality: {found.causal:,}",
        f"Roots: {found.roots:,}",
        f"Mean chain length: {found.mean_chain:.2f}",
        *(f"- {action or _UNSTATED}: {found.by_action_type.get(action, 0):,}" for action in (*ACTION_TYPES, None)),
    ])  # fmt: skip


def _chain(space: Workspace, note: Note) -> list[Tie]:
    return causes.chain(space, note, all_projects=note.metadata.get("crossProject") is True)


def _rows(space: Workspace, found: Sequence[Note]) -> Callable[[Note], str]:
    digests = summaries.of_all(space, found)
    names = project_names(space)
    return lambda note: (
        f"[{note.id}] {names[note.project_uid]} · {note.action_type or _UNSTATED} · "
        f"{local_time(note.created_at)} · {line(digests[note.uid].text)}"
    )


_ID = {"snapshotId": text("A context's ID", required=True)}

TOOLS = (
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
        in_project(statistics),
        read_only=True,
    ),
)

"""Tiers, scores, pruning and vectors. Tiers and scores are never stored, so refreshing them only reports them."""

from collections import Counter
from collections.abc import Iterator

from contextui.compat.wakeiqx import causality
from contextui.compat.wakeiqx.projects import PROJECT, in_project
from contextui.compat.wording import line
from contextui.core import deletion, loading, summaries
from contextui.core.knowledge import notes, usage, value
from contextui.core.places import projects
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp import replies
from contextui.mcp.tools import Tool, count, real, text
from contextui.model.items import Note
from contextui.recall import surveys
from contextui.recall.meaning.index import index_all
from contextui.text import counted

_MOST_VALUABLE = 50


def tiers(space: Workspace) -> str:
    counts = value.tier_counts(space) | {"expired": len(notes.prunable(space))}
    return "\n".join(["## Tiers", *_counted(counts), f"Total: {sum(counts.values()):,}"])


def recalculate(space: Workspace, project: str | None = None) -> str:
    if project:
        return in_project(lambda there: _recalculated([there]))(space, project)
    return _recalculated([there for _, there in _everywhere(space)])


def _recalculated(spaces: list[Workspace]) -> str:
    counts = Counter(dict.fromkeys(value.TIERS, 0))
    for there in spaces:
        counts.update(value.tier_counts(there))
    return "\n".join(["Changed: 0. Tiers follow last use, and are always up to date:", *_counted(counts)])


def prune(space: Workspace, limit: int) -> str:
    deleted = deletion.prune(space, limit) if space.project else []
    rows = [f"- [{note.id}] {line(note.title, 80)}" for note in deleted[: replies.PAGE_LENGTH]]
    way_back = ["The shell command `contextui undo` brings them back."] * bool(deleted)
    heading = f"Deleted {counted(len(deleted), 'expired context')} in {space.anchor.name}. Dormant ones are kept."
    return "\n".join([heading, *rows, *way_back])


def rescore(space: Workspace, staleThreshold: float) -> str:
    found = surveys.worth(space)
    return f"Scored {counted(found.notes, 'context')}; the mean is {found.mean / 100:.2f}. Scores never go stale."


def valuable(space: Workspace, minScore: float, limit: int) -> str:
    if minScore > 1:
        raise BadInput(f"minScore is from 0 to 1, not {minScore:g}.")
    best = value.best(space, min(max(limit, 1), _MOST_VALUABLE))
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
    found = surveys.worth(space)
    rows = [f"Scored: {found.notes:,}", f"Mean score: {found.mean / 100:.2f}", *_counted(found.by_reason)]
    return "\n".join(["## Scores", *rows])


def health(space: Workspace) -> str:
    habit = usage.read_first(space)
    weights = ", ".join(f"{part} {most / 100:.2f}" for part, most in value.WEIGHTS.items())
    learning = (
        f"## Learning\nThe weights are fixed: {weights}.\n"
        f"Read before writing: {habit.count:,} of {habit.total:,} sessions and agent runs"
    )
    return "\n\n".join([tiers(space), causality.statistics(space), scores(space), learning])


def reindex(space: Workspace) -> str:
    made = index_all(space).embedded
    return f"Embedded: {counted(len(notes.listing(space)), 'context')}. In all projects, {made:,} lacked vectors."


def reindex_all(space: Workspace) -> str:
    made = index_all(space).embedded
    counts = [(name, len(notes.listing(there))) for name, there in _everywhere(space)]
    heading = f"Embedded: {counted(sum(amount for _, amount in counts), 'context')}; {made:,} records lacked vectors."
    return "\n".join([heading, *(f"- {line(name)}: {amount:,}" for name, amount in counts)])


def _everywhere(space: Workspace) -> Iterator[tuple[str, Workspace]]:
    return ((project.name, space.fresh(project=project.uid)) for project in projects.listing(space))


def _counted(counts: dict[str, int]) -> list[str]:
    return [f"- {name}: {amount:,}" for name, amount in counts.items()]


_ONE = {"project": PROJECT}

TOOLS = (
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

"""Making, restoring and resuming from checkpoints."""

from collections.abc import Iterator, Sequence

from contextui.cli.call import PAGE_LENGTH, Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, joined, line, table, wrapped
from contextui.cli.views import changes, pages, rows
from contextui.clock import SECOND, rough_duration
from contextui.core.checkpoint_restore import Restoration
from contextui.core.checkpoint_resume import RemainingItem, Resumption
from contextui.model import documents
from contextui.model.items import Checkpoint
from contextui.text import block_quote, counted


def created(call: Call, made: Checkpoint) -> Iterator[Cell]:
    yield from rows.changed(call, "Created", [made])
    facts = [
        counted(made.note_count, "note"),
        made.branch and f"branch {made.branch}",
        counted(len(made.git.changed_files), "changed file") if made.commit or made.branch else None,
        f"{rough_duration(made.duration_seconds * SECOND)} of work" if made.duration_seconds else None,
    ]
    yield dim(" · ".join(filter(None, facts)))


def counts(call: Call, verb: str, items: Sequence[Checkpoint]) -> Iterator[Cell]:
    opening = line(Span(verb, "green"), " checkpoint ")
    sized: list[list[Cell]] = [[handle(one.id), one.name, dim(counted(one.note_count, "note"))] for one in items]
    yield from (line(opening, row) for row in table(sized, call.width))


def restoration(call: Call, done: Restoration) -> Iterator[Cell]:
    verb = Span("Would restore", "yellow") if done.dry_run else Span("Restored", "green")
    tally = f"{counted(len(done.changes), 'change')}, {counted(done.unchanged, 'note')} unchanged"
    summary = joined([verb, "checkpoint", handle(done.checkpoint.id), f"{done.checkpoint.name}:", tally])
    shown = done.changes if done.dry_run else done.changes[:PAGE_LENGTH]
    more = [dim(f"and {left:,} more")] if (left := len(done.changes) - len(shown)) else []
    skipped = [joined([Span("skipped", "yellow"), one.record, handle(one.id), one.title]) for one in done.skipped]
    blocks: list[list[Cell]] = [[*changes.records(call, shown), *more, *skipped], [*_warnings(call, done.warnings)]]
    yield from pages.spaced([*blocks, [summary]])


def resumption(call: Call, found: Resumption) -> Iterator[Cell]:
    checkpoint = found.checkpoint
    work: list[Cell] = [bold("Remaining Work"), *map(_remaining, found.remaining)] if found.remaining else []
    sections = (part for part in documents.sections(checkpoint) if part[0] != "Remaining Work")
    rest = (pages.section(call, title, block_quote(text)) for title, text in sections)
    top = [pages.heading(call, checkpoint), _warnings(call, found.warnings)]
    yield from pages.spaced([*top, work, *rest, pages.git_state(checkpoint)])


def account(call: Call, markdown: str) -> Iterator[Cell]:
    """What a workflow tells an agent, as a person gets it too."""
    return pages.section(call, None, markdown)


def _warnings(call: Call, sentences: Sequence[str]) -> Iterator[Cell]:
    return (Span(part, "yellow") for sentence in sentences for part in wrapped(f"! {sentence}", call.width))


def _remaining(item: RemainingItem) -> Cell:
    if item.outcome == "open":
        return joined(["○", handle(item.id), item.text])
    marker = Span("✓", "green") if item.outcome == "done" else dim("✗")
    return joined([marker, handle(item.id), dim(item.text), dim(f"({item.outcome} since)")])

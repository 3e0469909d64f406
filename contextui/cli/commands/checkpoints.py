"""Commands for checkpoints, and for resuming from one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

from contextui.actions import checkpoints, records
from contextui.actions.checkpoints import Part, RemainingItem, Restoration, Resumption
from contextui.cli import options
from contextui.cli.call import PAGE_LENGTH, Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, joined, line, spaced, table, wrapped
from contextui.cli.options import CHECKPOINT, FILTER, KIND, NOTE, TAG, TEXT
from contextui.cli.parsing import Group, command
from contextui.cli.views import changes, pages, rows
from contextui.clock import SECOND, rough_duration
from contextui.errors import BadInput
from contextui.model import documents
from contextui.model.items import Checkpoint, to_json
from contextui.text import block_quote, counted, quoted

checkpoint = Group("checkpoint", "Manage checkpoints: frozen sets of notes, with the state of the work.")
_notes = click.argument("notes", metavar="NOTE...", type=NOTE, nargs=-1, required=True)
_tags = click.option(
    "--tag", "tags", type=TAG, multiple=True, help="Select notes with this tag. Repeat for any of several."
)
_kinds = click.option(
    "--kind", "kinds", type=KIND, multiple=True, help="Select notes of this kind. Repeat for any of several."
)
_filter = click.option("--filter", type=FILTER, default="", help="Select notes that match this filter.")


@checkpoint.command()
@click.argument("name", type=TEXT)
@click.argument("notes", metavar="[NOTE]...", type=NOTE, nargs=-1)
@_tags
@_kinds
@click.option("--key", "keys", type=options.KEY, metavar="GLOB", multiple=True, help="Select notes whose key matches.")
@_filter
@click.option("--status", type=TEXT, help="A status line (default: in-progress).")
@click.option("--summary", type=TEXT, help="The text of the Summary section.")
@click.option("--decisions", type=TEXT, help="The text of the Decisions Made section.")
@click.option("--remaining", type=TEXT, multiple=True, help="An item of Remaining Work. Repeatable.")
@click.option("--notes", "remarks", type=TEXT, help="The text of the Notes section.")
def create(call: Call, name: str, **values: Any) -> None:
    """Freeze notes as they are now.

    The checkpoint holds the notes that you name or select; by default the session's, or else the project's.
    Sections that you do not give are drafted from the notes, plans and threads.

    $ contextui checkpoint create before-refactor --tag stripe --remaining "Move the retries to a queue"
    """
    made = checkpoints.create_checkpoint(call.space, name, **values)
    call.reply(made, _created_lines(call, made))


def _created_lines(call: Call, made: Checkpoint) -> Iterator[Cell]:
    yield from rows.changed(call, "Created", [made])
    facts = [
        counted(made.note_count, "note"),
        made.branch and f"branch {made.branch}",
        counted(len(made.git.changed_files), "changed file") if made.commit or made.branch else None,
        f"{rough_duration(made.duration_seconds * SECOND)} of work" if made.duration_seconds else None,
    ]
    yield dim(" · ".join(filter(None, facts)))


@checkpoint.command("list")
@options.filtered
@click.option("--all", "unfolded", is_flag=True, help="Include the earlier automatic checkpoints.")
@options.paged
def list_checkpoints(call: Call, filter: str, unfolded: bool) -> None:
    """List checkpoints, newest first. `resume`, `show` and `diff` accept their numbers.

    $ contextui checkpoint list branch:main
    """
    found = checkpoints.listing(call.space, filter, folded=not unfolded)
    folded = len(checkpoints.listing(call.space, filter)) - len(found)
    numbers = checkpoints.numbers(call.space)
    shown = call.page(found)
    values = [to_json(one) | {"number": numbers.get(one.uid)} for one in shown]
    none_yet = "No checkpoints yet. `contextui checkpoint create NAME` makes one."
    empty = "No checkpoint matches that filter." if filter else none_yet
    hint = f"{counted(folded, 'automatic checkpoint')} folded; --all lists them." if folded else None
    call.reply_page(values, len(found), rows.checkpoints(call, shown, numbers), hint or empty, hint)


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.option("--all", "all_notes", is_flag=True, help="List every note that it holds, as --json always does.")
def show(call: Call, ref: str, all_notes: bool) -> None:
    """Show a checkpoint and its notes, as they were frozen.

    $ contextui checkpoint show before-refactor
    """
    limit = None if all_notes else call.page_length()
    pages.reply(call, records.show(call.space, ref, of_type=Checkpoint, held_limit=limit))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.argument("other", metavar="[REF]", type=CHECKPOINT, required=False)
@options.paged
def diff(call: Call, ref: str, other: str | None) -> None:
    """Compare a checkpoint with another, or with the present.

    $ contextui checkpoint diff before-refactor
    """
    call.reply_list(checkpoints.diff(call.space, ref, other), changes.records, "No note differs.")


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@_notes
def add(call: Call, ref: str, notes: tuple[str, ...]) -> None:
    """Freeze more notes into a checkpoint.

    $ contextui checkpoint add before-refactor webhook-retry
    """
    changed = checkpoints.add(call.space, ref, notes)
    call.reply(changed, _count_lines(call, "Added to", [changed]))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@_notes
def remove(call: Call, ref: str, notes: tuple[str, ...]) -> None:
    """Remove notes from a checkpoint.

    $ contextui checkpoint remove before-refactor fixed-delay
    """
    changed = checkpoints.remove(call.space, ref, notes)
    call.reply(changed, _count_lines(call, "Removed from", [changed]))


def _count_lines(call: Call, verb: str, items: Sequence[Checkpoint]) -> Iterator[Cell]:
    opening = line(Span(verb, "green"), " checkpoint ")
    counts: list[list[Cell]] = [[handle(one.id), one.name, dim(counted(one.note_count, "note"))] for one in items]
    yield from (line(opening, row) for row in table(counts, call.width))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@click.option("--part", "parts", type=options.Value("name=filter"), multiple=True, help="A part to create. Repeatable.")
@click.option("--by-tag", is_flag=True, help="Create one part for each tag.")
def split(call: Call, ref: str, parts: tuple[str, ...], by_tag: bool) -> None:
    """Create new checkpoints from parts of one. The original stays.

    $ contextui checkpoint split sprint-3 --part auth=tag:auth --part picked=id:a1b2c3,d4e5f6
    """
    if not parts and not by_tag:
        raise BadInput("Give each part as --part NAME=FILTER, or use --by-tag.")
    done = checkpoints.split(call.space, ref, [_parse_part(part) for part in parts], by_tag=by_tag)
    lines = _count_lines(call, "Created", done.parts)
    call.reply_page(done.parts, len(done.parts), lines, "", source=done.source, unassigned=done.unassigned)


def _parse_part(text: str) -> Part:
    name, equals, selection = text.partition("=")
    if not equals:
        raise BadInput(f"The part {quoted(text)} has no filter. Write NAME=FILTER, such as auth-work=tag:auth.")
    return Part(name, selection)


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
@_tags
@_kinds
@_filter
@click.option("--exact", is_flag=True, help="Also delete newer notes that the checkpoint would have selected.")
@click.option("--force", is_flag=True, help="Also restore notes that were last changed on another git branch.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
def restore(call: Call, ref: str, **values: Any) -> None:
    """Restore notes to how a checkpoint froze them.

    It restores all the checkpoint's notes, or those that you select. Code, issues and plans are never changed.
    This can be undone.

    $ contextui checkpoint restore before-refactor --kind decision --dry-run
    """
    done = checkpoints.restore(call.space, ref, **values)
    call.reply(done, _restoration_lines(call, done))


def _restoration_lines(call: Call, done: Restoration) -> Iterator[Cell]:
    verb = Span("Would restore", "yellow") if done.dry_run else Span("Restored", "green")
    tally = f"{counted(len(done.changes), 'change')}, {counted(done.unchanged, 'note')} unchanged"
    summary = joined([verb, "checkpoint", handle(done.checkpoint.id), f"{done.checkpoint.name}:", tally])
    shown = done.changes if done.dry_run else done.changes[:PAGE_LENGTH]
    more = [dim(f"and {left:,} more")] if (left := len(done.changes) - len(shown)) else []
    skipped = [joined([Span("skipped", "yellow"), one.record, handle(one.id), one.title]) for one in done.skipped]
    changed: list[Cell] = [*changes.records(call, shown), *more, *skipped]
    yield from spaced([changed, _warning_lines(call, done.warnings), [summary]])


def _warning_lines(call: Call, sentences: Sequence[str]) -> Iterator[Cell]:
    return (Span(part, "yellow") for sentence in sentences for part in wrapped(f"! {sentence}", call.width))


@checkpoint.command()
@click.argument("ref", type=CHECKPOINT)
def export(call: Call, ref: str) -> None:
    """Write a checkpoint as a file in .autodev/checkpoints.

    No file is ever overwritten. The setting checkpoints.export does this for every new checkpoint.

    $ contextui checkpoint export before-refactor
    """
    done = checkpoints.export(call.space, ref)
    verb = Span("Wrote", "green") if done.created else dim("Already in")
    call.reply(done, [joined([verb, done.path])])


@checkpoint.command("issues")
@click.argument("ref", type=CHECKPOINT)
def create_issues(call: Call, ref: str) -> None:
    """Turn a checkpoint's remaining work into issues.

    $ contextui checkpoint issues before-refactor
    """
    made = checkpoints.issues_from_remaining(call.space, ref)
    call.reply_each(made, rows.changed(call, "Created", made), single=False)


@checkpoint.command()
@options.refs(CHECKPOINT)
def delete(call: Call, refs: tuple[str, ...]) -> None:
    """Delete checkpoints. Their notes stay.

    $ contextui checkpoint delete before-refactor
    """
    rows.reply_all_changed(call, "Deleted", checkpoints.delete(call.space, refs), refs)


@command()
@click.argument("ref", type=CHECKPOINT, required=False)
def resume(call: Call, ref: str | None) -> None:
    """Show where a checkpoint left off. This changes nothing.

    REF may be a number from `checkpoint list`. The default is this branch's newest checkpoint, or else the newest.
    Files in .autodev/checkpoints, in any worktree, count as checkpoints too. If the last conversation on this branch
    left no checkpoint, it first shows where that stopped.

    $ contextui resume
    """
    found = checkpoints.resume(call.space, ref)
    call.reply(found, spaced([*_handover_blocks(call, found), _resumption_lines(call, found)]))


def _handover_blocks(call: Call, found: Resumption) -> Iterator[Iterable[Cell]]:
    handovers = found.handover.with_earlier() if found.handover else []
    for name, stopped in zip(documents.HANDOVER_HEADINGS, handovers, strict=False):
        yield [bold(name), *map(dim, wrapped(stopped.heading(call.space.now()), call.width))]
        yield from (pages.section(call, title, block_quote(text)) for title, text in stopped.sections().items())


def _resumption_lines(call: Call, found: Resumption) -> Iterator[Cell]:
    if found.checkpoint is None:
        return
    work: list[Cell] = [bold("Remaining Work"), *map(_remaining_line, found.remaining)] if found.remaining else []
    sections = (part for part in documents.sections(found.checkpoint) if part[0] != "Remaining Work")
    rest = (pages.section(call, title, block_quote(text)) for title, text in sections)
    top = [pages.heading(call, found.checkpoint), _warning_lines(call, found.warnings)]
    yield from spaced([*top, work, *rest, pages.git_state(found.checkpoint)])


def _remaining_line(item: RemainingItem) -> Cell:
    if item.outcome == "open":
        return joined(["○", handle(item.id), item.text])
    marker = Span("✓", "green") if item.outcome == "done" else dim("✗")
    return joined([marker, handle(item.id), dim(item.text), dim(f"({item.remark})")])

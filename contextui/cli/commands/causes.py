"""What led to a note, and what followed from it."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, handle, joined, line, table
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import usage
from contextui.recall import causes
from contextui.recall.causes import Step, Tie

_DEEPEST_INDENT = 8
_stated = click.option("--stated", is_flag=True, help="Leave out the inferred links.")
_all_projects = click.option("--all-projects", is_flag=True, help="Infer links to other projects' notes too.")


@command()
@click.argument("ref", type=options.NOTE)
@_stated
@_all_projects
@options.paged
def chain(call: Call, ref: str, **choices: Any) -> None:
    """List a note's causes, root first.

    Where a note states no cause, the likeliest is inferred, and marked with the reasons.
    """
    note = causes.start(call.space, ref)
    way_out = "Saving it again with --caused-by REF states one."
    _reply(call, causes.chain(call.space, note, **choices), f"{note.id} has no known cause. {way_out}", nested=False)


@command()
@click.argument("ref", type=options.NOTE)
@_stated
@_all_projects
@options.paged
def dependents(call: Call, ref: str, **choices: Any) -> None:
    """List everything that depends on a note, in any project."""
    note = causes.start(call.space, ref)
    _reply(call, causes.dependents(call.space, note, **choices), f"Nothing depends on {note.id}.", nested=True)


def _reply(call: Call, ties: Sequence[Tie], empty: str, *, nested: bool) -> None:
    steps = causes.steps(call.space, call.page(ties))
    usage.record_read(call.space)
    call.reply_page(steps, len(ties), _lines(call, steps, nested=nested), empty)


def _lines(call: Call, steps: Sequence[Step], *, nested: bool) -> Iterator[Line]:
    def cells(step: Step) -> Iterator[list[Cell]]:
        note, indent = step.note, "  " * min(step.depth - 1, _DEEPEST_INDENT) * nested
        place = step.project and Span(f"in {step.project}:", "magenta")
        title = line(indent, joined([place, bold(note.key), rows.titled(note)]))
        yield [handle(note.id), rows.ago(call, note.created_at), rows.word(note.kind), title]
        if step.inferred:
            link = f"{'from' if nested else 'cause of'} {step.via}: {'; '.join(step.reasons)}"
            yield [None, None, None, line(indent, Span("inferred " * step.is_guess, "yellow"), dim(link))]

    yield from table((row for step in steps for row in cells(step)), call.width)

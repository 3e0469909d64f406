"""Commands for reading the journal, and for undoing what it records."""

from collections.abc import Iterator, Sequence

import click

from contextui.actions import history
from contextui.actions.history import Operation, Revision
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, dim, handle, joined, spaced, table
from contextui.cli.parsing import command
from contextui.cli.views import changes, rows
from contextui.errors import BadInput
from contextui.model.items import to_json


@command()
@click.argument("operation", type=options.OPERATION, required=False)
@click.option(
    "--new",
    is_flag=True,
    help="Only what others did since you last looked. It is marked as seen if all of it is shown.",
)
@click.option("--diff", is_flag=True, help="Show what each operation changed.")
@options.paged
def log(call: Call, operation: str | None, new: bool, diff: bool) -> None:
    """List who did what, newest first, or show what one operation changed.

    $ contextui log --new --diff
    """
    if operation is not None:
        if new:
            raise BadInput("Give an operation or --new, not both.")
        one = history.find_operation(call.space, operation)
        call.reply(_with_changes(call, one) if call.as_json else None, _diff_lines(call, one))
        return
    found = history.log(call.space, limit=call.page_length(), offset=call.offset, new=new)
    shown = found.items
    values = [_with_changes(call, one) for one in shown] if diff and call.as_json else shown
    lines = spaced(_diff_lines(call, one) for one in shown) if diff else _operation_rows(call, shown)
    empty = "Nothing is new." if new else "Nothing has happened in this project yet."
    call.reply_page(values, found.total, lines, empty)


def _with_changes(call: Call, operation: Operation) -> object:
    return to_json(operation) | {"changes": history.changes(call.space, operation)}


def _diff_lines(call: Call, operation: Operation) -> Iterator[Cell]:
    found = history.changes(call.space, operation, call.page_length() or -1)
    yield from _operation_rows(call, [operation])
    yield from changes.records(call, found, "  ")
    if left := operation.record_count - len(found):
        yield dim(f"  and {left:,} more; --limit 0 shows all")


def _operation_rows(call: Call, found: Sequence[Operation]) -> Iterator[Line]:
    def row(operation: Operation) -> list[Cell]:
        mark = Span("new", "green") if operation.new else None
        summary = dim(f"(undone) {operation.summary}") if operation.undone else operation.summary
        return [handle(operation.id), rows.ago(call, operation.at), mark, Span(operation.actor, "magenta"), summary]

    yield from table(map(row, found), call.width)


@command("history")
@click.argument("ref", type=options.RECORD)
@options.paged
def show_history(call: Call, ref: str) -> None:
    """Show every change to a record, newest first.

    $ contextui history webhook-retry
    """
    call.reply_list(history.history(call.space, ref), _revision_lines, "It has no history.")


def _revision_lines(call: Call, revisions: Sequence[Revision]) -> Iterator[Cell]:
    return spaced(
        [*_operation_rows(call, [revision.operation]), *changes.fields(call, revision.change, "  ")]
        for revision in revisions
    )


@command()
@click.argument("operation", type=options.OPERATION, required=False)
def undo(call: Call, operation: str | None) -> None:
    """Undo your last action, or anyone's OPERATION from the log.

    $ contextui undo
    """
    _reply(call, history.undo(call.space, operation))


@command()
def redo(call: Call) -> None:
    """Redo what you last undid.

    $ contextui redo
    """
    _reply(call, history.redo(call.space))


def _reply(call: Call, operation: Operation) -> None:
    verb, _, rest = operation.summary.partition(" ")
    call.reply(operation, [joined([Span(verb.capitalize(), "green"), rest])])


@command()
@click.argument("ref", type=options.RECORD)
@click.argument("operation", type=options.OPERATION)
def revert(call: Call, ref: str, operation: str) -> None:
    """Set a record back to how it was after an operation in its history.

    $ contextui revert webhook-retry 4f9c2e1a
    """
    rows.reply_changed(call, "Reverted", history.revert(call.space, ref, operation))

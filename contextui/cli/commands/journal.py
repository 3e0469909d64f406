"""Reading the journal, and going back in it."""

from collections.abc import Iterator, Sequence

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, dim, joined
from contextui.cli.parsing import command
from contextui.cli.views import changes, pages, rows
from contextui.core import edits
from contextui.core import history as activity
from contextui.core import undo as undoing
from contextui.core.history import Operation, Revision
from contextui.errors import BadInput
from contextui.model.items import to_json


@command()
@click.argument("operation", type=options.OPERATION, required=False)
@click.option("--new", is_flag=True, help="Only what others did since you last looked. Marks it seen, if all is shown.")
@click.option("--diff", is_flag=True, help="Show what each operation changed.")
@options.paged
def log(call: Call, operation: str | None, new: bool, diff: bool) -> None:
    """List who did what, newest first; or show one operation's diff."""
    space = call.space
    if operation is not None:
        if new:
            raise BadInput("Give an operation or --new, not both.")
        one = activity.resolve(space, operation)
        call.reply(_with_changes(call, one) if call.as_json else None, _diff(call, one))
        return
    shown, total = activity.log(space, call.page_length(), call.offset, new=new), activity.log_length(space, new=new)
    values = [_with_changes(call, one) for one in shown] if diff and call.as_json else shown
    lines = pages.spaced(_diff(call, one) for one in shown) if diff else changes.operations(call, shown)
    call.reply_page(values, total, lines, "Nothing is new." if new else "Nothing has happened in this project yet.")
    if new and 0 < len(shown) == total:
        activity.mark_seen(space, shown[0])


def _with_changes(call: Call, operation: Operation) -> object:
    return to_json(operation) | {"changes": activity.changes(call.space, operation)}


def _diff(call: Call, operation: Operation) -> Iterator[Cell]:
    found = activity.changes(call.space, operation, call.page_length() or -1)
    yield from changes.operations(call, [operation])
    yield from changes.records(call, found, "  ")
    if left := operation.record_count - len(found):
        yield dim(f"  and {left:,} more; --limit 0 shows all")


@command()
@click.argument("ref", type=options.RECORD)
@options.paged
def history(call: Call, ref: str) -> None:
    """Show every change to a record, newest first."""
    call.reply_list(activity.revisions(call.space, ref), _revisions, "It has no history.")


def _revisions(call: Call, revisions: Sequence[Revision]) -> Iterator[Cell]:
    return pages.spaced(
        [*changes.operations(call, [revision.operation]), *changes.fields(call, revision.change, "  ")]
        for revision in revisions
    )


@command()
@click.argument("operation", type=options.OPERATION, required=False)
def undo(call: Call, operation: str | None) -> None:
    """Take back your last action, or anyone's OPERATION from the log."""
    _reply(call, undoing.undo(call.space, operation))


@command()
def redo(call: Call) -> None:
    """Take back your last undo."""
    _reply(call, undoing.redo(call.space))


def _reply(call: Call, operation: Operation) -> None:
    verb, _, rest = operation.summary.partition(" ")
    call.reply(operation, [joined([Span(verb.capitalize(), "green"), rest])])


@command()
@click.argument("ref", type=options.RECORD)
@click.argument("operation", type=options.OPERATION)
def revert(call: Call, ref: str, operation: str) -> None:
    """Set a record back to how an operation in its history left it."""
    item = edits.revert(call.space, ref, operation)
    call.reply(item, rows.changed(call, "Reverted", [item]))

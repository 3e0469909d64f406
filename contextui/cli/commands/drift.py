"""Notes whose cited code has changed."""

from collections.abc import Iterator

import click

from contextui.cli.call import Call
from contextui.cli.layout import Cell, handle, joined
from contextui.cli.options import NOTE, paged
from contextui.cli.parsing import command
from contextui.cli.views import diffs, pages, rows
from contextui.core import drift_review

_WAYS_ON = "`confirm REF` if it still holds; `edit REF` or `delete REF` if not."


@command()
@click.argument("ref", type=NOTE, required=False)
@paged
def drift(call: Call, ref: str | None) -> None:
    """List the notes whose cited code has changed, with the diffs."""
    if ref is not None:
        one = drift_review.show(call.space, ref)
        call.reply(one, _entry(one), _WAYS_ON if one.drift else f"{one.note.id} has not drifted.")
        return
    found = drift_review.listing(call.space)
    shown = drift_review.with_changes(call.space, call.page(found))
    call.reply_page(shown, len(found), pages.spaced(map(_entry, shown)), "No note has drifted.", _WAYS_ON)


@command()
@click.argument("refs", metavar="REF...", type=NOTE, nargs=-1, required=True)
def confirm(call: Call, refs: tuple[str, ...]) -> None:
    """Say that notes still hold for the code as it is now."""
    notes = drift_review.confirm(call.space, refs)
    lines = rows.changed(call, "Confirmed", notes) if call.space.last_operation else ()
    call.reply_each(notes, lines, single=len(refs) == 1)


def _entry(drifted: drift_review.Drifted) -> Iterator[Cell]:
    yield joined([handle(drifted.note.id), rows.named(drifted.note)], "  ")
    yield from diffs.changes(drifted.drift)

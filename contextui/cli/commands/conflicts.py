"""The conflicts that a merge or a sync leaves."""

from collections.abc import Iterator, Sequence

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, line
from contextui.cli.options import TEXT
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import conflicts as conflicting


@command()
@options.paged
def conflicts(call: Call) -> None:
    """Show the keys and texts that were changed on both sides of a merge or a sync."""
    call.reply_list(conflicting.listing(call.space), _both_sides, "There are no conflicts.")


@command()
@click.argument("ref", type=options.RECORD)
@click.option("--keep", type=options.word("side", conflicting.SIDES), help=options.one_of(conflicting.SIDES))
@click.option("--text", type=TEXT, help="A text that replaces both.")
def resolve(call: Call, ref: str, keep: str | None, text: str | None) -> None:
    """Settle a conflict. The current version is the one that stands for now."""
    kept = conflicting.resolve(call.space, ref, keep, text=text)
    call.reply(kept, rows.changed(call, "Kept", [kept]))


def _both_sides(_: Call, found: Sequence[conflicting.Disagreement]) -> Iterator[Cell]:
    for one in found:
        yield line(
            bold(getattr(one.current, "key", None) or one.current.title), dim(f"  {one.current.record} {one.label}")
        )
        for side, item, text in zip(("current", "other"), (one.current, one.other), one.texts, strict=True):
            where = f", on {item.branch}" if item.branch else ""
            yield line(Span(f"  {side:8}", "yellow"), handle(item.id), dim(f"  {item.actor}{where}"))
            yield from (f"    {part}" for part in text.splitlines())
        yield dim(f"  contextui resolve {one.id} --keep current|other|both")

"""Tagging records, and listing the tags in use."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from contextui.actions import records
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Line, Span, table
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import edits, notes
from contextui.errors import BadInput


@command()
@click.argument("refs", metavar="[REF]...", type=options.RECORD, nargs=-1)
@click.option("--filter", type=options.FILTER, default="", help="Also every note that matches this.")
@click.option("--add", type=options.TAG, multiple=True, help="A tag to add. Repeatable.")
@click.option("--remove", type=options.TAG, multiple=True, help="A tag to remove. Repeatable.")
@click.option("--suggested", is_flag=True, help="Add each note's suggested tags, except those given to --remove.")
def tag(
    call: Call, refs: tuple[str, ...], filter: str, add: tuple[str, ...], remove: tuple[str, ...], suggested: bool
) -> None:
    """Add and remove tags."""
    if not refs and not filter.strip():
        raise BadInput("Name the records to tag, or select notes with --filter.")
    matching = notes.listing(call.space, filter).uids if filter.strip() else []
    items = records.tag(call.space, [*refs, *matching], add=add, remove=remove, suggested=suggested)
    if not items:
        call.notice("No note matches that filter.")
    call.reply_each(items, rows.changed(call, "Tagged", items), single=len(refs) == 1 and not filter)


@command()
@options.paged
def tags(call: Call) -> None:
    """List the tags in use, commonest first."""
    counts = [{"tag": name, "count": count} for name, count in edits.tags_in_use(call.space).items()]
    call.reply_list(counts, _rows, "No tags yet. `contextui tag REF --add TAG` adds one.")


def _rows(call: Call, counts: Sequence[dict[str, Any]]) -> Iterable[Line]:
    digits = max((len(str(entry["count"])) for entry in counts), default=0)
    return table(([f"{entry['count']:{digits}}", Span(entry["tag"], "blue")] for entry in counts), call.width)

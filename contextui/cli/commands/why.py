"""Why code is as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, line, table
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import usage
from contextui.model.items import to_json
from contextui.recall import why as asking
from contextui.recall.why import Entry, Why
from contextui.text import counted

_MOST_COMMITS = 5


@command()
@click.argument("place", metavar="PATH[:LINE]", type=click.Path(readable=False))
@options.paged
def why(call: Call, place: str) -> None:
    """Show the decisions, dead ends and threads behind some code.

    They are found by what they cite and by the commits that wrote it. LINE may be a range, such as 10-20.
    """
    found = asking.explain(call.space, place)
    shown = call.page(found.entries)
    usage.record_read(call.space, (entry.item.uid for entry in shown))
    empty = f"Nothing is remembered about this code. `contextui save TEXT --file {found.place}` cites it."
    place_facts = to_json(replace(found, entries=[]))
    del place_facts["entries"]
    call.reply_page(shown, len(found.entries), _lines(call, found, shown), empty, **place_facts)


def _lines(call: Call, found: Why, shown: Sequence[Entry]) -> Iterator[Cell]:
    yield bold(str(found.place))
    authors: list[list[Cell]] = [
        [
            Span(f"  {one.commit[:7]}", "yellow"),
            rows.ago(call, one.authored_at),
            dim(counted(one.lines, "line")),
            one.subject,
        ]
        for one in found.commits[:_MOST_COMMITS]
    ]
    if found.uncommitted_lines:
        authors.insert(0, [None, None, dim(counted(found.uncommitted_lines, "line")), "Not committed yet"])
    yield from table(authors, call.width)
    if (older := len(found.commits) - _MOST_COMMITS) > 0:
        yield dim(f"  and {counted(older, 'older commit')}")
    for heading, entries in asking.grouped(shown):
        yield ""
        yield bold(heading)
        yield from table((row for entry in entries for row in _cells(call, entry)), call.width)


def _cells(call: Call, entry: Entry) -> Iterator[list[Cell]]:
    yield [line("  ", handle(entry.item.id)), rows.ago(call, entry.item.created_at), rows.named(entry.item)]
    for label, text in entry.details:
        yield [None, None, line(Span(f"{label}: ", "red" if label == "Failed" else "magenta"), text)]
    yield [None, None, dim(entry.how)]

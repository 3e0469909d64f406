"""Why code is as it is."""

from collections.abc import Iterator, Sequence

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, line, table
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.memory import usage
from contextui.memory.items import to_json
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
    shown, total = call.page(found.entries), len(found.entries)
    usage.record_read(call.space, (entry.item.uid for entry in shown))
    aside = f"{len(shown):,} of {total:,}; --limit 0 shows all." if len(shown) < total else None
    empty = f"Nothing is remembered about this code. `contextui save TEXT --file {found.place}` cites it."
    value = to_json(found) | {"items": [entry.flattened() for entry in shown], "total": total}
    call.reply(value, _lines(call, found, shown), aside if total else empty)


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

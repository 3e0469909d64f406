"""Commands that report on a project in figures."""

from collections.abc import Iterator, Mapping

import click

from contextui import charts
from contextui.actions.status import DEFAULT_DAYS, DEFAULT_TOP, Statistics, Valuable, gather, status
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, joined, line, spaced, table
from contextui.cli.parsing import command
from contextui.cli.views import pages, rows
from contextui.text import counted

_BAR_WIDTH = 30
_CHART_HEIGHT = 4


@command("status")
def show_status(call: Call) -> None:
    """Count the project's records, and say whether compacting is due.

    $ contextui status
    """
    found = status(call.space)
    call.reply(found, pages.section(call, None, found.text))


@command()
@click.option("--days", type=options.Count("n"), help=f"Days of activity to chart (default: {DEFAULT_DAYS}).")
@click.option("--top", type=options.Count("n"), help=f"Number of valuable notes to list (default: {DEFAULT_TOP}).")
def stats(call: Call, **counts: int | None) -> None:
    """Chart kinds, tiers and activity, and list the most valuable notes.

    $ contextui stats --days 90
    """
    found = gather(call.space, **options.given(counts))
    if not call.space.project:
        call.reply(found, [], "Nothing is remembered about this folder yet. The first save makes it a project.")
        return
    kinds, tiers = _bars(call, "Kinds", found.by_kind), _bars(call, "Tiers", found.by_tier)
    call.reply(found, spaced([kinds, tiers, _activity(call, found), _valuable(call, found), _read_first(found)]))


def _bars(call: Call, title: str, counts: Mapping[str, int]) -> Iterator[Cell]:
    if most := max(counts.values(), default=0):
        yield line(bold(title), "  ", dim(counted(sum(counts.values()), "live note")))
        digits, room = len(f"{most:,}"), min(_BAR_WIDTH, (call.width or 80) - 20)
        for name, count in counts.items():
            yield line(f"{name:<9}{count:>{digits},} ", Span(charts.bar(count, most, room), "blue"))


def _activity(call: Call, found: Statistics) -> Iterator[Cell]:
    by_day, width = found.actions_by_day, call.width or 80
    total, most = sum(by_day.values()), max(by_day.values())
    days = list(by_day)[-width:]
    step = 2 if 2 * len(days) <= width else 1
    peak = f", at most {most:,} a day" if total else ""
    yield line(bold("Activity"), "  ", dim(f"{counted(total, 'action')} in {counted(len(by_day), 'day')}{peak}"))
    if total:
        yield from (
            Span(text.rstrip(), "blue") for text in charts.columns([by_day[d] for d in days], _CHART_HEIGHT, step)
        )
        yield from map(dim, charts.day_axis(days, step))


def _valuable(call: Call, found: Statistics) -> Iterator[Cell]:
    if found.most_valuable:
        yield bold("Most valuable")
    yield from table(map(_valuable_row, found.most_valuable), call.width)


def _valuable_row(note: Valuable) -> list[Cell]:
    reasons = dim(f"({', '.join(note.value_reasons)})")
    return [handle(note.id), f"{note.value:>3}", rows.word(note.kind), joined([note.title, reasons])]


def _read_first(found: Statistics) -> Iterator[Cell]:
    if (share := found.read_first).total:
        meter = rows.meter(share.count, share.total)
        yield line(bold("Read before writing"), "  ", meter, dim(" sessions and agent runs"))

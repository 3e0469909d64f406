"""A project's memory in figures."""

from collections.abc import Iterator, Mapping

import click

from contextui import charts
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, joined, line, table
from contextui.cli.parsing import command
from contextui.cli.views import pages, rows
from contextui.recall import statistics
from contextui.recall.statistics import Statistics
from contextui.text import counted

_BAR, _COLUMN = 30, 4


@command()
@click.option("--days", type=options.Count("n"), help=f"Days of activity. Default: {statistics.DAYS}.")
@click.option("--top", type=options.Count("n"), help=f"How many valuable notes. Default: {statistics.VALUABLE}.")
def stats(call: Call, **given: int | None) -> None:
    """Chart kinds, tiers, activity and the most valuable notes."""
    found = statistics.gather(call.space, **{name: count for name, count in given.items() if count is not None})
    if not call.space.project:
        call.reply(found, [], "Nothing is remembered about this folder yet. The first save makes it a project.")
        return
    kinds, tiers = _bars(call, "Kinds", found.by_kind), _bars(call, "Tiers", found.by_tier)
    call.reply(found, pages.spaced([kinds, tiers, _activity(call, found), _valuable(call, found), _habit(found)]))


def _bars(call: Call, title: str, counts: Mapping[str, int]) -> Iterator[Cell]:
    if most := max(counts.values(), default=0):
        yield line(bold(title), "  ", dim(counted(sum(counts.values()), "live note")))
        digits, room = len(f"{most:,}"), min(_BAR, (call.width or 80) - 20)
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
        yield from (Span(text.rstrip(), "blue") for text in charts.columns([by_day[d] for d in days], _COLUMN, step))
        yield from map(dim, charts.day_axis(days, step))


def _valuable(call: Call, found: Statistics) -> Iterator[Cell]:
    if found.most_valuable:
        yield bold("Most valuable")
    yield from table(
        (
            [
                handle(note.id),
                f"{note.value:>3}",
                rows.word(note.kind),
                joined([note.title, dim(f"({', '.join(note.value_reasons)})")]),
            ]
            for note in found.most_valuable
        ),
        call.width,
    )


def _habit(found: Statistics) -> Iterator[Cell]:
    if (habit := found.read_first).total:
        meter = rows.meter(habit.count, habit.total)
        yield line(bold("Read before writing"), "  ", meter, dim(" sessions and agent runs"))

"""Searching every sort of record."""

import re
from collections.abc import Iterator
from typing import Any

import click

from contextui.actions import search as searching
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Line, Span, clipped, dim, handle, joined, line, table
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.model.items import Note
from contextui.model.vocabulary import SEARCH_MODES
from contextui.recall.search import DEFAULT_LIMIT, Hit, Results


@command()
@click.argument("text", type=options.FILTER, nargs=-1, required=True)
@click.option("--mode", type=options.word("mode", SEARCH_MODES), default="hybrid", help=options.one_of(SEARCH_MODES))
@click.option(
    "--threshold", type=float, metavar="0-1", help="How alike in meaning a record with none of the words must be."
)
@click.option("--deep", is_flag=True, help="Rerank the best 20: slower and better. Needs sentence-transformers.")
@click.option("--all-projects", is_flag=True, help="Search every project in the store.")
@options.paged_with(str(DEFAULT_LIMIT))
def search(call: Call, text: tuple[str, ...], **choices: Any) -> None:
    """Find records by their words and their meaning, best first.

    Any word may match, typos included. "Phrases" and filter terms such as kind:decision or since:7d must all hold.
    """
    limit = DEFAULT_LIMIT if call.limit is None else call.limit or None
    found = searching.search(
        call.space, " ".join(text), limit=limit, offset=call.offset, progress=call.output.progress, **choices
    )
    empty = "Nothing matches." + ("" if choices["all_projects"] else " --all-projects looks further.")
    call.reply_page(found.hits, found.total, _lines(call, found), empty)


def _lines(call: Call, found: Results) -> Iterator[Line]:
    def row(hit: Hit) -> list[Line]:
        item = hit.item
        sort = rows.word(item.kind if isinstance(item, Note) else item.record)
        state = getattr(item, "state", None) or getattr(item, "status", None)
        ended = dim(f"({state})") if state in ("closed", "completed", "cancelled", "archived") else None
        replaces = Span(f"(replaces {', '.join(hit.replaces)})", "yellow") if hit.replaces else None
        return [
            line(handle(item.id)),
            line(sort),
            joined([(hit.project and Span(f"{hit.project}:", "magenta")) or None, ended, replaces, rows.named(item)]),
        ]

    for hit, heading in zip(found.hits, table(map(row, found.hits), call.width), strict=True):
        yield heading
        if hit.passage and hit.item.title not in hit.passage:
            yield clipped(line("    ", _highlighted(hit.passage, found.words)), call.width)


def _highlighted(passage: str, words: list[str]) -> Line:
    if not words:
        return line(dim(passage))
    parts = re.split(f"({'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})", passage, flags=re.I)
    return [Span(part, "bold" if index % 2 else "dim") for index, part in enumerate(parts)]

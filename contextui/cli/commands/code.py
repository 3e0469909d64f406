"""Commands that relate notes to code: why the code is as it is, and which notes it has drifted from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import click

from contextui.actions import drift, why
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, bold, dim, handle, joined, line, spaced, table, wrapped
from contextui.cli.parsing import command
from contextui.cli.views import pages, rows
from contextui.errors import BadInput
from contextui.model.items import to_json
from contextui.model.past import EditOrigin
from contextui.text import block_quote, counted

_MAX_COMMITS = 5
_DRIFT_HINT = "`confirm REF` if it still holds; `edit REF` or `delete REF` if not."


@command("why")
@click.argument("place", metavar="PATH[:LINE]", type=click.Path(readable=False))
@options.paged
def explain(call: Call, place: str) -> None:
    """Show the decisions, dead ends and threads behind some code.

    They are found by the code that they cite, and by the commits that wrote it. The newest commits come with their
    messages and the conversations that edited the file. LINE may be a range, and PATH::SYMBOL names a function or
    class.

    $ contextui why shop/hooks.py:10-20
    """
    found, total = why.why(call.space, place, limit=call.page_length(), offset=call.offset)
    nothing = "No note or thread is about" if found.has_history else "Nothing is remembered about"
    empty = f"{nothing} this code. `contextui save TEXT --file {found.place}` cites it."
    about_place = to_json(replace(found, entries=[]))
    del about_place["entries"]
    call.reply_page(found.entries, total, _why_lines(call, found), empty, **about_place)


def _why_lines(call: Call, found: why.Why) -> Iterator[Cell]:
    yield bold(str(found.place))
    commits: list[list[Cell]] = []
    if found.uncommitted_lines:
        commits.append([None, None, dim(counted(found.uncommitted_lines, "line")), "Not committed yet"])
    for one in found.commits[:_MAX_COMMITS]:
        commit = Span(f"  {one.commit[:7]}", "yellow")
        commits.append([commit, rows.ago(call, one.authored_at), dim(counted(one.lines, "line")), one.subject])
    yield from table(commits, call.width)
    if (older := len(found.commits) - _MAX_COMMITS) > 0:
        yield dim(f"  and {counted(older, 'older commit')}")
    if found.uncommitted_conversations:
        yield from ("", bold("Not committed yet"))
        yield from _origin_lines(call, found.uncommitted_conversations, is_committed=False)
    for one in found.detailed_commits:
        yield from ("", bold(f"Commit {one.commit[:7]}"))
        yield from _quote_lines(call, f"{one.subject}\n\n{one.body}", "  ")
        yield from _origin_lines(call, one.conversations, is_committed=True)
    for heading, entries in why.grouped(found.entries):
        yield ""
        yield bold(heading)
        yield from table((row for entry in entries for row in _entry_rows(call, entry)), call.width)


def _origin_lines(call: Call, origins: Sequence[EditOrigin], *, is_committed: bool) -> Iterator[Cell]:
    if origins:
        yield from map(dim, wrapped(f"  {why.origins_heading(origins, is_committed=is_committed)}", call.width))
    for one in origins:
        yield line("  ", joined([handle(one.short_id), rows.ago(call, one.edited_at), one.client], "  "))
        for speaker, text in one.quotes:
            yield from _quote_lines(call, f"{speaker}: {text}", "    ")


def _quote_lines(call: Call, text: str, indent: str) -> Iterator[str]:
    width = call.width and call.width - len(indent)
    return (indent + part for row in block_quote(text).split("\n") for part in wrapped(row, width))


def _entry_rows(call: Call, entry: why.Entry) -> Iterator[list[Cell]]:
    yield [line("  ", handle(entry.item.id)), rows.ago(call, entry.item.created_at), rows.named(entry.item)]
    for label, text in entry.details:
        yield [None, None, line(Span(f"{label}: ", "red" if label == "Failed" else "magenta"), text)]
    yield [None, None, dim(entry.how)]


@command("drift")
@click.argument("ref", type=options.NOTE, required=False)
@click.option("--base", metavar="REV", help="Only the notes that the changes since this git revision affect.")
@click.option("--check", is_flag=True, help="Exit with 1 if any note is listed.")
@options.paged
def show_drift(call: Call, ref: str | None, base: str | None, check: bool) -> None:
    """List the notes whose cited code has changed, with the diffs.

    $ contextui drift --base origin/main --check
    """
    if ref is not None and base is not None:
        raise BadInput("Give either a note or --base, not both.")
    if ref is not None:
        one = drift.show(call.space, ref)
        call.reply(one, _drift_lines(one), _DRIFT_HINT if one.drift else f"{one.note.id} has not drifted.")
        has_drifted = bool(one.drift)
    else:
        found = drift.list_drifted(call.space, base=base, limit=call.page_length(), offset=call.offset)
        empty = "No note's code has changed." if base is None else f"The changes since {base} affect no note."
        call.reply_page(found.items, found.total, spaced(map(_drift_lines, found.items)), empty, _DRIFT_HINT)
        has_drifted = found.total > 0
    if check and has_drifted:
        raise click.exceptions.Exit(1)


def _drift_lines(drifted: drift.Drifted) -> Iterator[Cell]:
    yield joined([handle(drifted.note.id), rows.named(drifted.note)], "  ")
    yield from pages.code_changes(drifted.drift)


@command()
@options.refs(options.NOTE)
def confirm(call: Call, refs: tuple[str, ...]) -> None:
    """Confirm that notes still hold for the code as it is now.

    $ contextui confirm webhook-retry
    """
    notes = drift.confirm(call.space, refs)
    lines = rows.changed(call, "Confirmed", notes) if call.space.last_operation else ()
    call.reply_each(notes, lines, single=len(refs) == 1)

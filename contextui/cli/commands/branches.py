"""Context branches, and the conflicts that merging them leaves."""

from collections.abc import Iterator, Sequence

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, handle, line, table
from contextui.cli.options import TEXT
from contextui.cli.parsing import Group, command
from contextui.cli.views import rows
from contextui.memory import branches
from contextui.memory import conflicts as conflicting
from contextui.memory.items import ContextBranch, to_json
from contextui.text import counted

branch = Group("branch", "Keep an experiment's notes apart until it is merged or abandoned.")
_BRANCH = options.reference("branch")


@branch.command()
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="What is being tried.")
def start(call: Call, name: str, description: str | None) -> None:
    """Start a context branch on the present git branch.

    Notes saved there shadow the project's, and are not seen elsewhere. It is merged when that git branch is.
    """
    started = branches.start(call.space, name, description)
    call.reply(started, rows.changed(call, "Started", [started]))


@branch.command()
@click.argument("name", type=_BRANCH, required=False)
def merge(call: Call, name: str | None) -> None:
    """Give a context branch's notes to the project. By default, the one in force."""
    done = branches.merge(call.space, name)
    value = to_json(done.branch) | {"merged": done.merged, "conflicts": done.conflicts}
    call.reply(value, rows.changed(call, f"Merged {counted(done.merged, 'note')} of", [done.branch]))


@branch.command()
@click.argument("name", type=_BRANCH, required=False)
@click.option("--reason", type=TEXT, help="Why it failed. Briefings tell of it.")
def abandon(call: Call, name: str | None, reason: str | None) -> None:
    """Give up a context branch. Search still finds its notes, as things tried."""
    ended = branches.abandon(call.space, name, reason)
    call.reply(ended, rows.changed(call, "Abandoned", [ended]))


@branch.command("list")
@options.paged
def list_branches(call: Call) -> None:
    """List context branches, newest first. `contextui list context:NAME` lists one's notes."""
    branches.merge_landed(call.space)
    empty = "No context branches. `contextui branch start NAME` starts one."
    call.reply_list(branches.listing(call.space), _branch_rows, empty)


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


def _branch_rows(call: Call, items: Sequence[ContextBranch]) -> Iterator[Line]:
    def row(one: ContextBranch) -> list[Cell]:
        notes = dim(counted(one.note_count, "note") if one.note_count else "")
        name = line(Span("→ ", "green") if one.current else "  ", bold(one.name))
        return [
            handle(one.id),
            rows.ago(call, one.created_at),
            rows.word(one.status),
            dim(one.branch or ""),
            notes,
            name,
        ]

    yield from table(map(row, items), call.width)


def _both_sides(_: Call, found: Sequence[conflicting.Disagreement]) -> Iterator[Cell]:
    for one in found:
        yield line(
            bold(getattr(one.current, "key", None) or one.current.title), dim(f"  {one.current.record} {one.field}")
        )
        for side, item, text in zip(("current", "other"), (one.current, one.other), one.texts, strict=True):
            where = f", on {item.branch}" if item.branch else ""
            yield line(Span(f"  {side:8}", "yellow"), handle(item.id), dim(f"  {item.actor}{where}"))
            yield from (f"    {part}" for part in text.splitlines())
        yield dim(f"  contextui resolve {one.id} --keep current|other|both")

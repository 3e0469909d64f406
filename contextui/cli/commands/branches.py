"""Context branches."""

from collections.abc import Iterator, Sequence

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, handle, line, table
from contextui.cli.options import TEXT
from contextui.cli.parsing import Group
from contextui.cli.views import rows
from contextui.core import branches
from contextui.model.items import ContextBranch
from contextui.text import counted

branch = Group("branch", "Keep an experiment's notes apart until it is merged or abandoned.")
_BRANCH = options.reference("branch")


@branch.command()
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="What is being tried.")
def start(call: Call, name: str, description: str | None) -> None:
    """Start a context branch on the present git branch.

    Notes saved there shadow the project's, and are not seen elsewhere. It is merged when that git branch is.
    On a git branch that the team shares, such as the trunk, it takes only your own saves.
    """
    started = branches.start(call.space, name, description)
    call.reply(started, rows.changed(call, "Started", [started]))


@branch.command()
@click.argument("name", type=_BRANCH, required=False)
def merge(call: Call, name: str | None) -> None:
    """Give a context branch's notes to the project. By default, the one in force."""
    done = branches.merge(call.space, name)
    call.reply(done, rows.changed(call, f"Merged {counted(done.merged, 'note')} of", [done.branch]))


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


def _branch_rows(call: Call, items: Sequence[ContextBranch]) -> Iterator[Line]:
    def row(one: ContextBranch) -> list[Cell]:
        notes = dim(counted(one.note_count, "note") if one.note_count else "")
        name = line(Span("→ ", "green") if one.current else "  ", bold(one.name))
        return [
            handle(one.id),
            rows.ago(call, one.created_at),
            rows.word(one.status),
            dim(one.branch or ""),
            dim(one.actor),
            notes,
            name,
        ]

    yield from table(map(row, items), call.width)

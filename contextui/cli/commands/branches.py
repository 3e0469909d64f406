"""Commands for context branches, and for the conflicts that a merge or a sync leaves."""

from collections.abc import Iterator, Sequence

import click

from contextui.actions import branches
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, handle, line, table
from contextui.cli.options import TEXT
from contextui.cli.parsing import Group, command
from contextui.cli.views import rows
from contextui.model.items import ContextBranch
from contextui.text import counted

_BRANCH = options.reference("branch")

branch = Group("branch", "Keep an experiment's notes apart until it is merged or abandoned.")


@branch.command()
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="What you are trying.")
def start(call: Call, name: str, description: str | None) -> None:
    """Start a context branch on the current git branch.

    Notes saved on it override the project's there, and are hidden elsewhere. It is merged when the git branch is.
    On a git branch that the team shares, such as the trunk, only your own saves go to it.

    $ contextui branch start try-queue --description "Retry through a job queue"
    """
    rows.reply_changed(call, "Started", branches.start_branch(call.space, name, description))


@branch.command()
@click.argument("name", type=_BRANCH, required=False)
def merge(call: Call, name: str | None) -> None:
    """Merge a context branch's notes into the project; by default, the current branch's.

    $ contextui branch merge try-queue
    """
    done = branches.merge(call.space, name)
    call.reply(done, rows.changed(call, f"Merged {counted(done.merged, 'note')} of", [done.branch]))


@branch.command()
@click.argument("name", type=_BRANCH, required=False)
@click.option("--reason", type=TEXT, help="Why it failed. Briefings mention this.")
def abandon(call: Call, name: str | None, reason: str | None) -> None:
    """Abandon a context branch. Search still finds its notes, marked as abandoned.

    $ contextui branch abandon try-queue --reason "The queue lost events on restart."
    """
    rows.reply_changed(call, "Abandoned", branches.abandon(call.space, name, reason))


@branch.command("list")
@options.paged
def list_branches(call: Call) -> None:
    """List context branches, newest first. `contextui list context:NAME` lists a branch's notes.

    $ contextui branch list
    """
    empty = "No context branches. `contextui branch start NAME` starts one."
    call.reply_list(branches.list_branches(call.space, merge_landed=True), _branch_rows, empty)


def _branch_rows(call: Call, items: Sequence[ContextBranch]) -> Iterator[Line]:
    def row(one: ContextBranch) -> list[Cell]:
        age, status = rows.ago(call, one.created_at), rows.word(one.status)
        notes = dim(counted(one.note_count, "note") if one.note_count else "")
        name = line(Span("→ ", "green") if one.current else "  ", bold(one.name))
        return [handle(one.id), age, status, dim(one.branch), dim(one.actor), notes, name]

    yield from table(map(row, items), call.width)


@command()
@options.paged
def conflicts(call: Call) -> None:
    """Show the keys and texts that were changed on both sides of a merge or a sync.

    $ contextui conflicts
    """
    call.reply_list(branches.list_conflicts(call.space), _conflict_lines, "There are no conflicts.")


def _conflict_lines(_: Call, found: Sequence[branches.Disagreement]) -> Iterator[Cell]:
    for one in found:
        name = getattr(one.current, "key", None) or one.current.title
        yield line(bold(name), dim(f"  {one.current.record} {one.label}"))
        for side, item, text in zip(("current", "other"), (one.current, one.other), one.texts, strict=True):
            where = f", on {item.branch}" if item.branch else ""
            yield line(Span(f"  {side:8}", "yellow"), handle(item.id), dim(f"  {item.actor}{where}"))
            yield from (f"    {part}" for part in text.splitlines())
        yield dim(f"  contextui resolve {one.id} --keep current|other|both")


@command()
@click.argument("ref", type=options.RECORD)
@click.option("--keep", type=options.word("side", branches.SIDES), help=options.one_of(branches.SIDES))
@click.option("--text", type=TEXT, help="Replace both versions with this text.")
def resolve(call: Call, ref: str, keep: str | None, text: str | None) -> None:
    """Resolve a conflict. The current version is the one in use until then.

    $ contextui resolve webhook-retry --keep other
    """
    rows.reply_changed(call, "Kept", branches.resolve(call.space, ref, keep, text=text))

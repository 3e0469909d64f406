"""Commands for the Inbox."""

import click

from contextui.actions import inbox
from contextui.actions.inbox import InboxEntry
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Span, dim, handle, joined, table
from contextui.cli.parsing import Group
from contextui.cli.views import rows
from contextui.text import counted

_MAX_NAMED = 3
_MAX_LISTED = 20


class _Inbox(Group):
    """A group whose arguments are those of `list`, unless they begin with a subcommand."""

    def reordered(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        lengths = {name: 1 if option.is_flag else 2 for option in options for name in option.opts}
        start = 0
        while start < len(args) and (name := args[start].partition("="))[0] in lengths:
            start += 1 if name[1] else lengths[name[0]]
        return args if start >= len(args) or args[start] in self.commands else [*args[:start], "list", *args[start:]]


group = _Inbox("inbox", "See what needs a person, and mark it as reviewed.")


@group.command("list")
@options.filtered
@options.paged
def list_entries(call: Call, filter: str) -> None:
    """List agents' questions and unreviewed notes, look-alikes, drifted notes and conflicts.

    An entry stays until a person deals with it. `!` marks what to look at first, such as a pin by an agent or its
    change to a person's note. The word `list` can be left out.

    $ contextui inbox list by:codex since:2d
    """
    found = inbox.list_entries(
        call.space, filter, limit=call.page_length(), offset=call.offset, progress=call.output.progress
    )
    lines = table((_row(call, entry) for entry in found.items), call.width)
    call.reply_page(
        found.items, found.total, lines, "Nothing in the Inbox matches." if filter else "Nothing needs you."
    )


def _row(call: Call, entry: InboxEntry) -> list[Cell]:
    item, others = entry.item, entry.ids[1:]
    named = f" ({', '.join(others)})" if 0 < len(others) <= _MAX_NAMED else ""
    summary = Span(f"! {entry.summary}{named}:", "red") if entry.urgent else dim(f"{entry.summary}{named}:")
    return [handle(item.id), entry.reason, rows.ago(call, item.updated_at), joined([summary, rows.named(item)])]


@group.command()
@options.refs(options.reference("note", "thread"), required=False)
@click.option("--all", is_flag=True, help="Mark every note that agents wrote or changed. Questions stay.")
def done(call: Call, refs: tuple[str, ...], all: bool) -> None:
    """Mark what agents wrote as reviewed. Only a person can.

    A note comes back if an agent changes it again. A question stays open, but leaves the Inbox.

    $ contextui inbox done a1b2c3 retry-policy
    """
    marked = inbox.mark_reviewed(call.space, refs, all=all)
    is_listed = 0 < len(marked) <= _MAX_LISTED
    lines = rows.changed(call, "Reviewed", marked) if is_listed else [f"Reviewed {counted(len(marked), 'note')}."]
    call.reply_each(marked, lines, single=False)

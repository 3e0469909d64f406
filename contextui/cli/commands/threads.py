"""Threads."""

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import TEXT, THREAD
from contextui.cli.parsing import Group
from contextui.cli.views import rows
from contextui.core import threads
from contextui.model.vocabulary import THREAD_STATES

_STATES = (*THREAD_STATES, "all")

thread = Group("thread", "Open questions, and things to watch.")


@thread.command("open")
@click.argument("text", type=TEXT)
@click.option("--watch", is_flag=True, help="Something to keep an eye on. It expires by itself.")
def open_thread(call: Call, text: str, watch: bool) -> None:
    """Open a thread, or touch the one on the same subject."""
    opened = threads.open_thread(call.space, text, watch=watch)
    call.reply(opened, rows.changed(call, "Opened", [opened]))


@thread.command()
@click.argument("refs", metavar="REF...", type=THREAD, nargs=-1, required=True)
@click.option("--answer", type=TEXT, help="What was found out.")
def close(call: Call, refs: tuple[str, ...], answer: str | None) -> None:
    """Close threads."""
    closed = threads.close(call.space, refs, answer)
    call.reply_each(closed, rows.changed(call, "Closed", closed), single=len(refs) == 1)


@thread.command("list")
@options.filtered
@click.option("--state", type=options.word("state", _STATES), help=f"{options.one_of(_STATES)} Default: live.")
@options.paged
def list_threads(call: Call, filter: str, state: str | None) -> None:
    """List threads."""
    found = threads.listing(call.space, filter, state)
    shown = call.page(found)
    counts = {} if state or filter else threads.counts(call.space)
    decayed = " and ".join(f"{counts[name]:,} {name}" for name in threads.DECAYED if counts.get(name))
    hidden = f"Not shown: {decayed}. --state all lists them." if decayed else None
    empty = "No thread matches." if state or filter else "No live threads. `contextui thread open TEXT` opens one."
    call.reply_page(shown, len(found), rows.threads(call, shown), hidden or empty, hidden)


@thread.command()
@click.argument("refs", metavar="REF...", type=THREAD, nargs=-1, required=True)
def archive(call: Call, refs: tuple[str, ...]) -> None:
    """Put threads away unanswered."""
    archived = threads.archive(call.space, refs)
    call.reply_each(archived, rows.changed(call, "Archived", archived), single=len(refs) == 1)


@thread.command()
@click.argument("refs", metavar="[REF]...", type=THREAD, nargs=-1)
def restore(call: Call, refs: tuple[str, ...]) -> None:
    """Make threads live again; by default, all stale and expired ones."""
    restored = threads.restore(call.space, refs or None)
    call.reply_each(restored, rows.changed(call, "Restored", restored), single=len(refs) == 1)

"""Commands for threads."""

import click

from contextui.actions import threads
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.options import TEXT, THREAD
from contextui.cli.parsing import Group
from contextui.cli.views import rows
from contextui.model.vocabulary import THREAD_STATES

_STATES = (*THREAD_STATES, "all")

thread = Group("thread", "Track open questions and things to watch.")


@thread.command("open")
@click.argument("text", type=TEXT)
@click.option("--watch", is_flag=True, help="Open a watch instead of a question. A watch expires by itself.")
def open_thread(call: Call, text: str, watch: bool) -> None:
    """Open a thread, or refresh an existing one on the same subject.

    $ contextui thread open "Does Stripe resend events after a timeout?"
    """
    rows.reply_changed(call, "Opened", threads.open_thread(call.space, text, watch=watch))


@thread.command()
@options.refs(THREAD)
@click.option("--answer", type=TEXT, help="What you found out.")
def close(call: Call, refs: tuple[str, ...], answer: str | None) -> None:
    """Close threads.

    $ contextui thread close a1b2c3 --answer "Yes, for up to three days."
    """
    rows.reply_all_changed(call, "Closed", threads.close(call.space, refs, answer), refs)


@thread.command("list")
@options.filtered
@click.option("--state", type=options.word("state", _STATES), help=options.one_of(_STATES, default="live"))
@options.sorted_by("thread")
@options.paged
def list_threads(call: Call, filter: str, state: str | None, sort: str | None) -> None:
    """List threads.

    $ contextui thread list --state stale
    """
    found = threads.listing(call.space, filter, state, sort=sort)
    shown = call.page(found)
    counts = {} if state or filter else threads.counts(call.space)
    decayed = " and ".join(f"{counts[name]:,} {name}" for name in threads.DECAYED if counts.get(name))
    hidden = f"Not shown: {decayed}. --state all lists them." if decayed else None
    empty = "No thread matches." if state or filter else "No live threads. `contextui thread open TEXT` opens one."
    call.reply_page(shown, len(found), rows.threads(call, shown), hidden or empty, hidden)


@thread.command()
@options.refs(THREAD)
def archive(call: Call, refs: tuple[str, ...]) -> None:
    """Archive threads without answering them.

    $ contextui thread archive a1b2c3
    """
    rows.reply_all_changed(call, "Archived", threads.archive(call.space, refs), refs)


@thread.command()
@options.refs(THREAD, required=False)
def restore(call: Call, refs: tuple[str, ...]) -> None:
    """Make threads live again; by default, all stale and expired ones.

    $ contextui thread restore a1b2c3
    """
    rows.reply_all_changed(call, "Restored", threads.restore(call.space, refs or None), refs)

"""Commands for sessions, and for wrapping up, handing off and compacting."""

from itertools import chain

import click

from contextui.actions import sessions, wrap_up
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import dim
from contextui.cli.options import SESSION, TEXT
from contextui.cli.parsing import Group, command
from contextui.cli.views import pages, rows
from contextui.model.items import to_json

_READ_FIRST = {True: "It read memory before writing.", False: "It wrote before reading memory."}
_summary = click.argument("summary", type=TEXT, required=False)
_remaining = click.option(
    "--remaining", type=TEXT, multiple=True, help="An item of Remaining Work (default: the open work). Repeatable."
)

session = Group("session", "Manage sessions: optional, named periods of work.")


@session.command()
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="What the session is for.")
@click.option("--new", is_flag=True, help="Always start a new session, and pause the active one.")
def start(call: Call, name: str, description: str | None, new: bool) -> None:
    """Start a session, or resume your active one or a paused one with this name.

    $ contextui session start refunds --description "Partial refunds through Stripe"
    """
    rows.reply_changed(call, "Now in", sessions.start(call.space, name, description, new=new))


@session.command()
@click.argument("ref", type=SESSION)
def resume(call: Call, ref: str) -> None:
    """Resume a paused or completed session.

    $ contextui session resume refunds
    """
    rows.reply_changed(call, "Resumed", sessions.switch(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION)
def switch(call: Call, ref: str) -> None:
    """Switch to another session, in any project.

    $ contextui session switch invoices
    """
    rows.reply_changed(call, "Switched to", sessions.switch(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION, required=False)
def pause(call: Call, ref: str | None) -> None:
    """Leave your session, or pause the one named.

    $ contextui session pause
    """
    rows.reply_changed(call, "Paused", sessions.pause(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION, required=False)
def end(call: Call, ref: str | None) -> None:
    """Complete your session, or the one named.

    $ contextui session end
    """
    rows.reply_changed(call, "Ended", sessions.end(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION)
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="Also change the description.")
def rename(call: Call, ref: str, name: str, description: str | None) -> None:
    """Rename a session.

    $ contextui session rename refunds partial-refunds
    """
    rows.reply_changed(call, "Renamed", sessions.update(call.space, ref, name=name, description=description))


@session.command()
@click.argument("ref", type=SESSION)
def delete(call: Call, ref: str) -> None:
    """Delete a session. Its notes and checkpoints stay.

    $ contextui session delete refunds
    """
    rows.reply_changed(call, "Deleted", sessions.delete(call.space, ref))


@session.command("list")
@options.paged
def list_sessions(call: Call) -> None:
    """List sessions, most recently resumed first.

    $ contextui session list
    """
    empty = "No sessions yet. `contextui session start NAME` starts one."
    found = sessions.listing(call.space)
    shown = call.page(found)
    values = [to_json(one) | {"read_first": sessions.session_read_first(call.space, one.uid)} for one in shown]
    call.reply_page(values, len(found), rows.sessions(call, shown), empty)


@session.command()
@click.argument("ref", type=SESSION, required=False)
def show(call: Call, ref: str | None) -> None:
    """Show your session, or the one named.

    $ contextui session show refunds
    """
    found = sessions.show(call.space, ref)
    read_first = sessions.session_read_first(call.space, found.uid)
    lines = chain(pages.described(call, found), [] if read_first is None else [dim(_READ_FIRST[read_first])])
    hint = f"`contextui list session:{found.id}` lists its notes."
    call.reply(to_json(found) | {"read_first": read_first}, lines, hint)


@command("wrap-up")
@_summary
@click.option("--name", type=TEXT, help="Name of the checkpoint, and a tag for the notes (default: the session's).")
@_remaining
def wrap_up_work(call: Call, summary: str | None, name: str | None, remaining: tuple[str, ...]) -> None:
    """Save a progress note, tag and checkpoint your notes, and pause the session.

    Your notes are the session's or, without a session, those since your last checkpoint. One `undo` reverts it all.

    $ contextui wrap-up "Retries work; duplicates are next." --remaining "Ignore duplicate events"
    """
    done = wrap_up.wrap_up(call.space, summary, name=name, remaining=remaining)
    call.reply(done, pages.section(call, None, done.text))


@command()
@_summary
@_remaining
def handoff(call: Call, summary: str | None, remaining: tuple[str, ...]) -> None:
    """Wrap up, release your claims, and print what the next agent needs.

    $ contextui handoff "The refund tests still fail."
    """
    done = wrap_up.handoff(call.space, summary, remaining=remaining)
    call.reply(done, pages.section(call, None, done.text))


@command()
@_summary
def compact(call: Call, summary: str | None) -> None:
    """Create a checkpoint, and print what an agent must keep when its conversation is shortened.

    Nothing is deleted, and your session and claims continue.

    $ contextui compact "Halfway through the webhook handler."
    """
    done = wrap_up.compact(call.space, summary)
    call.reply(done, pages.section(call, None, done.text))

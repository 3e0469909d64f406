"""Sessions."""

from itertools import chain

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import dim
from contextui.cli.options import SESSION, TEXT
from contextui.cli.parsing import Group
from contextui.cli.views import pages, rows
from contextui.core import sessions, usage
from contextui.model.items import Session, to_json

session = Group("session", "Named stretches of work. Writing needs none.")


@session.command()
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="What it is for.")
@click.option("--new", is_flag=True, help="Pause the active session, and start another whatever its name.")
def start(call: Call, name: str, description: str | None, new: bool) -> None:
    """Start a session, or resume your active one or a paused one of this name."""
    _reply(call, "Now in", sessions.start(call.space, name, description, new=new))


@session.command()
@click.argument("ref", type=SESSION)
def resume(call: Call, ref: str) -> None:
    """Take up a paused or completed session."""
    _reply(call, "Resumed", sessions.switch(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION)
def switch(call: Call, ref: str) -> None:
    """Leave your session for another, of any project."""
    _reply(call, "Switched to", sessions.switch(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION, required=False)
def pause(call: Call, ref: str | None) -> None:
    """Leave your session, or pause the one named."""
    _reply(call, "Paused", sessions.pause(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION, required=False)
def end(call: Call, ref: str | None) -> None:
    """Complete your session, or the one named."""
    _reply(call, "Ended", sessions.end(call.space, ref))


@session.command()
@click.argument("ref", type=SESSION)
@click.argument("name", type=TEXT)
@click.option("--description", type=TEXT, help="Also change what it is for.")
def rename(call: Call, ref: str, name: str, description: str | None) -> None:
    """Rename a session."""
    _reply(call, "Renamed", sessions.update(call.space, ref, name=name, description=description))


@session.command()
@click.argument("ref", type=SESSION)
def delete(call: Call, ref: str) -> None:
    """Delete a session. Its notes and checkpoints stay."""
    _reply(call, "Deleted", sessions.delete(call.space, ref))


@session.command("list")
@options.paged
def list_sessions(call: Call) -> None:
    """List sessions, last resumed first."""
    empty = "No sessions yet. `contextui session start NAME` starts one."
    found = sessions.listing(call.space)
    shown = call.page(found)
    values = [to_json(one) | {"read_first": usage.session_read_first(call.space, one.uid)} for one in shown]
    call.reply_page(values, len(found), rows.sessions(call, shown), empty)


@session.command()
@click.argument("ref", type=SESSION, required=False)
def show(call: Call, ref: str | None) -> None:
    """Show your session, or the one named."""
    found = sessions.show(call.space, ref)
    read_first = usage.session_read_first(call.space, found.uid)
    habit = {None: [], True: [dim("It read memory before writing.")], False: [dim("It wrote before reading memory.")]}
    lines = chain(pages.page(call, found), habit[read_first])
    aside = f"`contextui list session:{found.id}` lists its notes."
    call.reply(to_json(found) | {"read_first": read_first}, lines, aside)


def _reply(call: Call, verb: str, item: Session) -> None:
    call.reply(item, rows.changed(call, verb, [item]))

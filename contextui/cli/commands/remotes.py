"""Remotes, and exchanging operations with them."""

from collections.abc import Iterator, Sequence

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, bold, dim, line, table
from contextui.cli.parsing import Group, command
from contextui.clock import local_time
from contextui.sync import addresses, engine
from contextui.sync.engine import Standing, Synced
from contextui.sync.remote import RemoteError
from contextui.text import counted

remote = Group("remote", "Where this project's memory is shared. Nothing leaves the machine without one.")
_join = click.option("--join", is_flag=True, help="Go on though the remote seems to hold another repository's memory.")


@remote.command()
@click.argument("name", type=options.NAME)
@click.argument("url", type=options.TEXT)
@click.option("--ref", type=options.NAME, help="For git: the ref or branch to use. Default: refs/contextui/journal.")
@click.option("--public", is_flag=True, help="For git: accept a repository that anyone can read.")
def add(call: Call, name: str, url: str, ref: str | None, public: bool) -> None:
    """Add a remote, or accept the new address of one that has changed.

    URL is git+ and a git remote's name or URL, postgresql://… or http(s)://…
    """
    added = engine.standing(call.space, addresses.add(call.space, name, url, ref, public=public))
    call.reply(added, [line(Span("Added", "green"), f" {added.name}  {added.url}")], "`contextui sync` uses it.")


@remote.command()
@click.argument("name", type=options.NAME)
def remove(call: Call, name: str) -> None:
    """Forget a remote. What it holds stays there."""
    removed = addresses.remove(call.space, name)
    call.reply({"name": removed.name, "url": removed.shown}, [line(Span("Removed", "green"), f" {removed.name}")])


@remote.command("list")
@click.option("--check", is_flag=True, help="Ask each remote now. Otherwise, behind is as of the last contact.")
@options.paged
def list_remotes(call: Call, check: bool) -> None:
    """List the remotes, and by how many operations this store is ahead and behind."""
    known = addresses.listing(call.space)
    for address in known if check else ():
        try:
            engine.check(call.space, address)
        except RemoteError as error:
            call.notice(f"The figures for {address.name} are old. {error}")
    found = [engine.standing(call.space, address) for address in known]
    call.reply_list(found, _rows, "No remotes. `contextui remote add origin git+origin` uses the git remote.")


@command()
@click.argument("name", type=options.NAME, required=False)
@_join
def push(call: Call, name: str | None, join: bool) -> None:
    """Send what a remote lacks. By default, to all of them."""
    _exchange(call, name, pull=False, join=join)


@command()
@click.argument("name", type=options.NAME, required=False)
@_join
def pull(call: Call, name: str | None, join: bool) -> None:
    """Take in what a remote has. By default, from all of them."""
    _exchange(call, name, push=False, join=join)


@command()
@click.argument("name", type=options.NAME, required=False)
@_join
def sync(call: Call, name: str | None, join: bool) -> None:
    """Pull, then push."""
    _exchange(call, name, join=join)


def _exchange(call: Call, name: str | None, **directions: bool) -> None:
    done = engine.sync_all(call.space, name, progress=call.output.progress, **directions)
    call.reply_each(done, (text for one in done for text in _account(one)), single=False)


def _account(done: Synced) -> Iterator[Cell]:
    counts = (("pulled", done.pulled), ("pushed", done.pushed))
    moved = ", ".join(f"{verb} {counted(count, 'operation')}" for verb, count in counts if count)
    yield line(bold(done.remote), "  ", Span(moved, "green") if moved else dim("nothing to exchange"))
    yield from (Span(f"  {sentence}", "yellow") for sentence in done.mended)


def _rows(call: Call, found: Sequence[Standing]) -> Iterator[Line]:
    def row(one: Standing) -> list[Cell]:
        when = f"synced {local_time(one.synced_at)}" if one.synced_at else "never synced"
        return [bold(one.name), f"{one.ahead:,} ahead", f"{one.behind:,} behind", dim(when), one.url]

    yield from table(map(row, found), call.width)

"""Claims."""

from collections.abc import Iterator, Sequence

import click

from contextui.actions import claims as claiming
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Cell, Line, Span, dim, handle, joined, table
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.clock import local_time
from contextui.core import claims
from contextui.core.claims import Claim


@command()
@click.argument("what", metavar="REF|TEXT", type=options.Text("text", "references", "issue"))
@click.option("--ttl", type=options.DURATION, help="How long it outlasts your last write. Default: 2h.")
def claim(call: Call, what: str, ttl: str | None) -> None:
    """Claim an issue, or any work named in words."""
    held = claiming.claim(call.space, what, ttl=ttl)
    until = dim(f"until {local_time(held.expires_at)}")
    call.reply(held, [joined([Span("Claimed", "green"), handle(held.issue), held.title, until])])


@command()
@click.argument("what", metavar="REF|TEXT", type=options.Text("text", "references", "issue"))
@click.option("--force", is_flag=True, help="Also if it is someone else's.")
def release(call: Call, what: str, force: bool) -> None:
    """Give up a claim."""
    ended = claiming.release(call.space, what, force=force)
    call.reply(ended, [joined([Span("Released", "green"), handle(ended.issue), ended.title])])


@command("claims")
@options.paged
def list_claims(call: Call) -> None:
    """List the claims in force."""
    call.reply_list(claims.listing(call.space), _rows, "Nothing is claimed. `contextui issue next` claims some work.")


def _rows(call: Call, found: Sequence[Claim]) -> Iterator[Line]:
    def row(held: Claim) -> list[Cell]:
        holder = Span(held.claimed_by + (" (you)" if held.mine else ""), "magenta")
        return [handle(held.issue), holder, rows.time_left(call, held.expires_at), held.title]

    return table(map(row, found), call.width)

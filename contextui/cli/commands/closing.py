"""Closing a stretch of work."""

import click

from contextui.actions import wrap_up as closing
from contextui.cli.call import Call
from contextui.cli.options import TEXT
from contextui.cli.parsing import command
from contextui.cli.views import checkpoints as views

_summary = click.argument("summary", type=TEXT, required=False)
_remaining = click.option(
    "--remaining", type=TEXT, multiple=True, help="An item of Remaining Work. Repeatable. Default: what is open."
)


@command("wrap-up")
@_summary
@click.option("--name", type=TEXT, help="For the checkpoint and the tag. Default: the session's, else wrap-up.")
@_remaining
def wrap_up(call: Call, summary: str | None, name: str | None, remaining: tuple[str, ...]) -> None:
    """Save a progress note, tag and checkpoint your notes, and pause the session.

    Your notes are the session's or, without one, those since your last checkpoint. One `undo` takes it all back.
    """
    done = closing.wrap_up(call.space, summary, name=name, remaining=remaining)
    call.reply(done, views.account(call, done.text))


@command()
@_summary
@_remaining
def handoff(call: Call, summary: str | None, remaining: tuple[str, ...]) -> None:
    """Wrap up, release your claims, and print what the next agent needs."""
    done = closing.handoff(call.space, summary, remaining=remaining)
    call.reply(done, views.account(call, done.text))


@command()
@_summary
def compact(call: Call, summary: str | None) -> None:
    """Checkpoint, and print what must outlast a shortened conversation.

    Nothing is deleted, and your session and claims go on.
    """
    done = closing.compact(call.space, summary)
    call.reply(done, views.account(call, done.text))

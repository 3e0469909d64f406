"""The command that prints the briefing."""

import click

from contextui.actions import briefing
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import bold
from contextui.cli.parsing import command


@command()
@click.argument("task", type=options.TEXT, nargs=-1)
@click.option("--budget", type=int, metavar="TOKENS", help="Maximum size in tokens (default: briefing.budget, 2000).")
@click.option("--since", type=options.NAME, metavar="TIME", help="Only what changed since a time, such as 2h or today.")
@click.option("--at", type=options.NAME, metavar="REV", help="Show it as it was when this commit was last HEAD.")
def brief(call: Call, task: tuple[str, ...], budget: int | None, since: str | None, at: str | None) -> None:
    """Print what an agent should know first.

    With a TASK, it prefers what is relevant to that task. A token is counted as four bytes.

    $ contextui brief add refunds --budget 1000
    """
    found = briefing.brief(call.space, " ".join(task), budget=budget, since=since, at=at)
    call.reply(found, (bold(text) if text.startswith("#") else text for text in found.text.splitlines()))

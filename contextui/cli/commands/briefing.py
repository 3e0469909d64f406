"""The briefing."""

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import bold
from contextui.cli.parsing import command
from contextui.recall import briefing


@command()
@click.argument("task", type=options.TEXT, nargs=-1)
@click.option("--budget", type=int, metavar="TOKENS", help="The most that it may take. Default: 2000, a setting.")
@click.option("--since", type=options.NAME, metavar="TIME", help="Only what changed since, such as 2h or yesterday.")
@click.option("--at", type=options.NAME, metavar="REV", help="As it stood when that commit was last HEAD.")
def brief(call: Call, task: tuple[str, ...], budget: int | None, since: str | None, at: str | None) -> None:
    """Print what an agent should know first.

    With a TASK, what is relevant to that is favoured. A token is counted as four bytes.
    """
    told = briefing.brief(call.space, " ".join(task), budget=budget, since=since, at=at)
    call.reply(told, (bold(text) if text.startswith("#") else text for text in told.text.splitlines()))

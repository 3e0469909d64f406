"""The command that hands past conversations and commits to an agent."""

import click

from contextui.actions import learning
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import bold
from contextui.cli.parsing import command


@command()
@click.option("--done", type=options.NAME, metavar="TOKEN", help="Mark the portion that ended with TOKEN as learned.")
@click.option(
    "--budget",
    type=int,
    default=learning.DEFAULT_BUDGET,
    metavar="TOKENS",
    help=f"Maximum size in tokens (default: {learning.DEFAULT_BUDGET}).",
)
def learn(call: Call, done: str | None, budget: int) -> None:
    """Print past conversations and commits for an agent to save notes from.

    It prints one portion of what is not yet learned from, corrections and reverts first. It calls no model and saves
    nothing: ask your agent to run it. The same portion comes again until --done passes its token back.

    $ contextui learn
    """
    portion = learning.learn(call.space, done, budget=budget)
    call.reply(portion, (bold(text) if text.startswith("#") else text for text in portion.text.split("\n")))

"""Making the vectors that search by meaning needs."""

import click

from contextui.cli.call import Call
from contextui.cli.parsing import command
from contextui.recall.meaning.index import index_all
from contextui.text import counted


@command()
@click.option("--rebuild", is_flag=True, help="Throw the vectors away first.")
def index(call: Call, rebuild: bool) -> None:
    """Make every record findable by meaning.

    It downloads the model if that is not here yet, and covers every project. The app and the MCP server do the
    same in the background. It can be interrupted, and goes on from there.
    """
    done = index_all(call.space, call.output.progress, anew=rebuild)
    call.reply(
        done, [f"Embedded {counted(done.embedded, 'record')}; {done.total:,} in all have vectors of {done.model}."]
    )

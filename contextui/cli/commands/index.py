"""Making the vectors that search by meaning needs, and a model's summaries."""

import click

from contextui.actions import search
from contextui.cli.call import Call
from contextui.cli.parsing import command
from contextui.model.items import to_json
from contextui.text import counted


@command()
@click.option("--rebuild", is_flag=True, help="Throw the vectors away first.")
def index(call: Call, rebuild: bool) -> None:
    """Make every record findable by meaning, and have notes summarised.

    It downloads the model if that is not here yet, and covers every project. Summaries are asked for only if
    summaries.url is set. The app and the MCP server do the same in the background. It can be interrupted, and goes
    on from there.
    """
    done = search.index(call.space, call.output.progress, rebuild=rebuild)
    lines = []
    if made := done.vectors:
        lines.append(
            f"Embedded {counted(made.embedded, 'record')}; {made.total:,} in all have vectors of {made.model}."
        )
    if done.summaries:
        lines.append(f"Summarised {counted(done.summaries.written, 'note')}.")
    vectors = to_json(made) or {"model": None, "embedded": 0, "total": 0}
    call.reply(vectors | {"summaries": done.summaries}, lines)

"""The MCP server."""

import os

import click
from click.core import ParameterSource

from contextui import compat
from contextui.cli.call import Call
from contextui.cli.parsing import command


@command()
@click.option(
    "--dialect",
    type=click.Choice(list(compat.MODULES), case_sensitive=False),
    help="Serve another tool's names and parameters instead of contextui's own.",
)
def mcp(call: Call, dialect: str | None) -> None:
    """Serve this project's memory to a coding agent.

    The agent's client runs this, and speaks MCP on standard input and output. The project is that of -C, else of
    CLAUDE_PROJECT_DIR, else of the current folder.
    """
    from contextui.mcp import stdio
    from contextui.mcp.caller import Caller

    if call.interactive:
        call.output.aside("Waiting for an MCP client on standard input; Ctrl+D ends. `contextui init` connects one.")
    context = click.get_current_context()
    sources = {level.get_parameter_source("directory") for level in (context, context.find_root())}
    directory = call.directory if ParameterSource.COMMANDLINE in sources else os.getenv("CLAUDE_PROJECT_DIR") or "."
    caller = Caller(directory, actor=call.actor, session=call.session, keep_secrets=call.keep_secrets, indexes=True)
    stdio.serve(compat.toolset(dialect), caller)

"""Hooks, for the help and for completion. `cli.main` runs them without Click, whose usage errors exit with 2."""

from inspect import cleandoc

import click

from contextui import hooks
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.parsing import command
from contextui.hooks.clients import CLIENTS
from contextui.hooks.events import EVENTS, GIT_EVENTS


@command()
@click.argument("event", type=options.word("event", [*EVENTS, *GIT_EVENTS]))
@click.option(
    "--client",
    type=options.word("name", CLIENTS),
    help=f"Whose output shape and size limit to use: {', '.join(CLIENTS)}. Default: told from the input.",
)
@click.option("--home", metavar="FOLDER", help="The store's folder, in place of CONTEXTUI_HOME.")
def hook(call: Call, event: str, client: str | None, home: str | None) -> None:
    """Answer an agent client's hook. `init` installs these.

    It reads the client's JSON from standard input, and always exits with 0.
    """
    folder = None if call.directory == "." else call.directory
    given = {"--client": client, "--actor": call.actor, "--session": call.session, "--home": home, "-C": folder}
    hooks.run([event, *(f"{option}={value}" for option, value in given.items() if value)])


_HELP = {name: event.help for name, event in EVENTS.items()} | GIT_EVENTS
hook.help = "\n\n".join([cleandoc(hook.help or ""), *(f"`{name}`: {text}" for name, text in _HELP.items())])

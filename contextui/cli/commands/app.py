"""Starting the full-screen app."""

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.parsing import command
from contextui.cli.views import rows
from contextui.core import notes
from contextui.core.workspace import Workspace


def open_app(space: Workspace, theme: str | None) -> None:
    from contextui.tui import launch

    launch.run(space, theme)


@command()
@click.option("--theme", type=options.NAME, help="The app's colours.")
def demo(call: Call, theme: str | None) -> None:
    """Open the app on a throwaway sample project.

    Your own store is not touched. Without a terminal, this lists the sample's notes.
    """
    from contextui.actions.demo import sample_project

    with sample_project() as space:
        if call.interactive:
            open_app(space, theme or click.get_current_context().find_root().params["theme"])
        else:
            call.space, call.limit = space, 0
            call.reply_list(notes.listing(space), rows.notes, "The sample has no notes.")

"""Backing up the store."""

import click

from contextui.actions.transfer import back_up
from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.layout import Span, dim, joined
from contextui.cli.parsing import command
from contextui.text import counted


@command()
@click.argument("path", type=options.Value("path", "files"), required=False)
def backup(call: Call, path: str | None) -> None:
    """Write a checked copy of the store, with all its projects.

    PATH is a new file or a folder; by default the store's `backups` folder. Others may go on writing meanwhile.
    """
    made = back_up(call.space, path)
    facts = [counted(made.projects, "project"), counted(made.operations, "operation"), f"{made.bytes / 1e6:,.1f} MB"]
    call.reply(made, [joined([Span("Backed up", "green"), "to", made.path]), dim(" · ".join([*facts, "verified"]))])

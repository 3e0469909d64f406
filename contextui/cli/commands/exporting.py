"""Exporting."""

import io
import sys

import click
from click.core import ParameterSource

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.output import Stream
from contextui.cli.parsing import command
from contextui.errors import BadInput, Conflict, ContextuiError
from contextui.text import visible
from contextui.transfer import exporter


@command("export")
@click.option(
    "--format",
    type=options.word("format", exporter.FORMATS),
    default="contextui",
    help=f"{options.one_of(exporter.FORMATS)} The first is the default.",
)
@click.option("-o", "--output", "path", type=options.FILE, help="The file or folder to write.")
@click.option("--all-projects", is_flag=True, help="Every project of the store.")
@click.option("--force", is_flag=True, help="Overwrite an existing file, or edits that were not imported.")
def export(call: Call, format: str, path: str | None, all_projects: bool, force: bool) -> None:
    """Write the project's memory out.

    contextui is JSON Lines that lose nothing, and markdown is one document to read; without -o they go to standard
    output. devmcp is a folder to edit by hand, by default the project's ai-context. `import` reads contextui and
    devmcp back.
    """
    is_default = click.get_current_context().get_parameter_source("format") is ParameterSource.DEFAULT
    if is_default and path and path.lower().endswith((".md", ".markdown")):
        raise BadInput(
            f"{path} is named like Markdown, but the default format is JSON Lines. "
            "Add --format markdown for a document to read, or --format contextui for one to import."
        )
    if path == "-" or (path is None and format != "devmcp"):
        _print(call, format, exporter.text(call.space, format, all_projects=all_projects))
        return
    try:
        done = exporter.write(call.space, format, path, all_projects=all_projects, force=force)
    except exporter.WouldOverwrite as obstacle:
        if not call.interactive:
            raise Conflict(f"{obstacle} --force overwrites it.") from None
        call.output.notice(str(obstacle))
        if not call.output.confirm("Overwrite it?"):
            raise ContextuiError("Nothing was written.") from None
        done = exporter.write(call.space, format, path, all_projects=all_projects, force=True)
    call.reply(done, [done.summary])


def _print(call: Call, format: str, text: str) -> None:
    if call.output.stdout.is_terminal and not call.as_json:
        call.output.stdout.write(visible(text))
    elif not call.as_json:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # A file's encoding must not depend on the locale.
        Stream(sys.stdout).write(text)
    call.reply({"format": format, "text": text}, [])

"""Writes the command reference: `python -m contextui.cli.reference docs/commands.md`."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from contextui.cli.parsing import Command, Group
from contextui.cli.root import PROGRAM, SECTIONS, contextui

_OPENING = """# Commands

<!-- Made by `python -m contextui.cli.reference docs/commands.md`. Edit the commands' help, not this page. -->

[Scripting](scripting.md) describes the JSON, the exit codes and the environment."""


def markdown() -> str:
    root = click.Context(contextui, info_name=PROGRAM)
    blocks = [_OPENING, *_explained(root, contextui), contextui.epilog or ""]
    for heading, names in SECTIONS.items():
        blocks.append(f"## {heading}")
        for name in names:
            blocks += _entry(root, contextui, name)
    return "\n\n".join(blocks) + "\n"


def _entry(parent: click.Context, group: Group, name: str) -> Iterator[str]:
    command = group.get_command(parent, name)
    assert isinstance(command, Command)
    context = click.Context(command, parent, name)
    yield f"{'###' if group is contextui else '####'} {context.command_path.removeprefix(f'{PROGRAM} ')}"
    if isinstance(command, Group):
        yield f"{command.help} Alone, it runs `{name} list`."
        for inner in command.list_commands(context):
            yield from _entry(context, command, inner)
    else:
        yield from _explained(context, command)


def _explained(context: click.Context, command: Command) -> Iterator[str]:
    yield f"```\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    if rows := command.option_rows(context):
        cells = (f"| `{usage}` | {explanation} |" for usage, explanation in rows)
        yield "\n".join(["| Option | |", "|---|---|", *cells])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(markdown(), encoding="utf-8")

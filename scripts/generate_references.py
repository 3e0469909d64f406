"""Generate the reference pages in docs/ from the code. `make docs` runs this."""

import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

import click

from contextui import compat
from contextui.cli.options import PROGRAM
from contextui.cli.parsing import Command, Group
from contextui.cli.root import SECTIONS, contextui
from contextui.mcp.tools import DIRECTORY, Parameter, Tool
from contextui.settings import SETTINGS
from contextui.tui.keymap import ACTIONS

DOCS = Path(__file__).parents[1] / "docs"
START = "<!-- From here on, `make docs` writes this from the code. -->"
END = "<!-- End of what `make docs` writes. -->"


def commands() -> Iterator[str]:
    root = click.Context(contextui, info_name=PROGRAM)
    yield from _explained(root, contextui)
    yield contextui.epilog or ""
    yield _table(
        ["Section", "Commands"],
        ([heading, " ".join(f"[`{name}`](#{name})" for name in names)] for heading, names in SECTIONS.items()),
    )
    for heading, names in SECTIONS.items():
        yield f"## {heading}"
        for name in names:
            yield from _entry(root, contextui, name)


def keys() -> Iterator[str]:
    for area, actions in groupby(ACTIONS.values(), lambda action: action.area):
        yield f"## {area.capitalize()}"
        yield _table(["Keys", "Action", "Id"], ([_code(*a.keys), a.description, _code(a.id)] for a in actions))


def settings() -> Iterator[str]:
    rows = ([_code(name), _code(json.dumps(one.default)), one.help] for name, one in SETTINGS.items())
    yield _table(["Setting", "Default", "Meaning"], rows)


def tools() -> Iterator[str]:
    native = compat.toolset(None)
    for tool in native.tools:
        yield f"## {tool.name}"
        yield tool.description
        yield _table(["Parameter", "Type", "Meaning"], _parameter_rows(tool.parameters))
    yield "## Prompts"
    yield _table(["Prompt", "Asks the agent to"], ([_signature(one), one.description] for one in native.prompts))
    for name in compat.MODULES:
        yield f"## Dialect {name}"
        yield f"Served by `contextui mcp --dialect {name}`. See [how it differs](dialects.md) from the original."
        yield "\n".join(f"- {_signature(tool)}" for tool in compat.toolset(name).tools)


PAGES = {"commands.md": commands, "keys.md": keys, "settings.md": settings, "tools.md": tools}


def current(name: str) -> str:
    """Return a page's text with its generated part brought up to date."""
    before, rest = (DOCS / name).read_text(encoding="utf-8").split(START)
    return before + "\n\n".join([START, *PAGES[name](), END]) + rest.split(END)[1]


def _entry(parent: click.Context, group: Group, name: str) -> Iterator[str]:
    command = group.get_command(parent, name)
    assert isinstance(command, Command)
    context = click.Context(command, parent, name)
    yield f"{'###' if group is contextui else '####'} {context.command_path.removeprefix(f'{PROGRAM} ')}"
    if isinstance(command, Group):
        yield f"{command.help} Without a subcommand, it runs `{name} list`."
        for inner in command.list_commands(context):
            yield from _entry(context, command, inner)
    else:
        yield from _explained(context, command)


def _explained(context: click.Context, command: Command) -> Iterator[str]:
    yield f"```text\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```text{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    if rows := command.option_rows(context):
        yield _table(["Option", "Meaning"], ([_code(usage), explanation] for usage, explanation in rows))
    if command.examples:
        yield "\n".join(["Example:", "", "```text", *command.examples, "```"])


def _parameter_rows(parameters: Mapping[str, Parameter], prefix: str = "") -> Iterator[list[str]]:
    for name, one in parameters.items():
        if one is DIRECTORY:
            continue
        type_name = f"{one.items.type}s" if one.items else one.type
        choices = f"One of {', '.join(map(_code, one.choices))}" if one.choices else ""
        meaning = ". ".join(filter(None, [one.description, choices]))
        yield [_code(prefix + name), f"{type_name}, required" if one.required else type_name, meaning]
        yield from _parameter_rows(one.items.fields if one.items else one.fields, f"{prefix}{name}[].")


def _signature(tool: Tool) -> str:
    names = (name if one.required else f"{name}?" for name, one in tool.parameters.items())
    return _code(f"{tool.name}({', '.join(names)})")


def _code(*texts: str) -> str:
    return " ".join(f"`{text}`" for text in texts)


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current(page), encoding="utf-8")

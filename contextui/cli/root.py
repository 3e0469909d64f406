"""The `contextui` command itself: which commands there are, and running one."""

import os
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile

import click

from contextui.cli import options
from contextui.cli.call import Call
from contextui.cli.parsing import Command, Group
from contextui.errors import BadInput, ContextuiError

PROGRAM = "contextui"
COMPLETION_VARIABLE = "_CONTEXTUI_COMPLETE"

SECTIONS = {
    "Notes": {
        "save": "notes", "list": "notes", "supersede": "notes", "prune": "notes",
        "chain": "causes", "dependents": "causes",
    },
    "Any record": {
        "search": "search", "show": "records", "links": "records", "edit": "editing", "tag": "tags", "tags": "tags",
        "delete": "records", "undelete": "records", "purge": "records",
    },
    "Work": {
        "thread": "threads", "plan": "plans", "issue": "issues",
        "claim": "claims", "release": "claims", "claims": "claims",
    },
    "Where things stand": {"brief": "briefing", "status": "status", "stats": "stats"},
    "Checkpoints and sessions": {
        "checkpoint": "checkpoints", "resume": "checkpoints", "session": "sessions",
        "wrap-up": "closing", "handoff": "closing", "compact": "closing",
    },
    "Code and git": {"why": "why", "drift": "drift", "confirm": "drift", "branch": "branches"},
    "History": {"log": "journal", "history": "journal", "undo": "journal", "redo": "journal", "revert": "journal"},
    "Agents": {"init": "init", "mcp": "mcp", "hook": "hook"},
    "Sharing": {
        "remote": "remotes", "push": "remotes", "pull": "remotes", "sync": "remotes",
        "conflicts": "conflicts", "resolve": "conflicts", "serve": "serving", "keygen": "serving",
        "import": "importing", "export": "exporting",
    },
    "Set-up": {
        "demo": "app", "project": "projects", "config": "config", "index": "index", "backup": "backup",
        "doctor": "doctor", "completion": "completion",
    },
}  # fmt: skip
"""Each heading of the help, with its commands and their modules. A module is imported when it is needed."""

_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}

_HELP = """A project's memory, for its developers and their coding agents.

With no command, opens the app; without a terminal, prints the briefing.

A REF is a record's id, key, name or title. Commands that only read also take a unique part of one.
`-` as a text or a file reads standard input."""


class Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"contextui.cli.commands.{_MODULES[cmd_name]}")).values()
        named = [member for member in members if isinstance(member, Command) and member.name == cmd_name]
        return named[0]

    def option_rows(self, ctx: click.Context) -> list[tuple[str, str]]:
        return [record for param in self.get_params(ctx) if (record := param.get_help_record(ctx))]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        longest = max(map(len, _MODULES))
        for heading, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{one.name:{longest}}", one.get_short_help_str(200)) for one in commands])
        Command.format_options(self, ctx, formatter)

    def invoke_alone(self, ctx: click.Context) -> None:
        if not ctx.obj.interactive:
            self.invoke_bare(ctx, "brief")
            return
        from contextui.cli.commands.app import open_app

        ctx.obj.at_keyboard = True
        open_app(ctx.obj.space, ctx.params["theme"])


def _print_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from importlib.metadata import version

        ctx.obj.as_json = ctx.obj.output.as_json
        ctx.obj.reply({"version": version(PROGRAM)}, [f"{PROGRAM} {version(PROGRAM)}"])
        ctx.exit()


contextui = Root(
    PROGRAM,
    _HELP,
    epilog="--json, -C, --actor, --session and --keep-secrets may go before or after any command.",
    context_settings={"max_content_width": 100},
    params=[
        click.Option(["--theme"], type=options.NAME, help="The app's colours, for this run."),
        click.Option(
            ["--version"], is_flag=True, expose_value=False, callback=_print_version, help="Show the version and exit."
        ),
    ],
)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    call = Call()
    if arguments and arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    # Parsing may fail before it gets as far as this option.
    call.output.as_json = "--json" in takewhile(lambda given: given != "--", arguments)
    try:
        if instruction := os.environ.get(COMPLETION_VARIABLE):
            from click.shell_completion import shell_complete

            return shell_complete(contextui, {"obj": call}, PROGRAM, COMPLETION_VARIABLE, instruction)
        with contextui.make_context(PROGRAM, list(arguments), obj=call) as context:
            contextui.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        return call.output.fail(_explained(error))
    except ContextuiError as error:
        return call.output.fail(error)
    except KeyboardInterrupt:
        return call.output.interrupted()
    finally:
        call.close()
    return 0


def _explained(error: click.UsageError) -> BadInput:
    cause = " ".join(error.format_message().split())
    way_out = f"See `{error.ctx.command_path if error.ctx else PROGRAM} --help`"
    if isinstance(error, click.NoSuchOption) and (term := _as_filter_term(error)):
        way_out = f"Select with a filter term, such as {term}"
    elif isinstance(error, click.NoSuchOption):
        way_out += ", or put `--` before text that begins with a dash"
    elif "extra argument" in cause:
        way_out += ", and put quotes round text that has spaces"
    return BadInput(f"{cause}{'' if cause.rstrip(')').endswith(('.', '?')) else '.'} {way_out}.")


def _as_filter_term(error: click.NoSuchOption) -> str | None:
    from contextui.model.filters import FIELDS

    name, params = error.option_name.lstrip("-"), error.ctx.command.params if error.ctx else []
    takes_filter = any(isinstance(param, click.Argument) and isinstance(param.type, options.Query) for param in params)
    return f"{name}:VALUE" if takes_filter and name in FIELDS else None

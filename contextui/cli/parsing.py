"""Click's command classes, extended with common options, examples, and arguments that may begin with a dash."""

import re
from collections.abc import Callable
from inspect import cleandoc
from typing import Any

import click

from contextui.cli.layout import bold
from contextui.cli.options import COMMON, Query
from contextui.errors import BadInput

_OPTION_SHAPE = re.compile(r"--?[A-Za-z][\w-]*")
_ATTACHED_FOLDER = re.compile(r"-C[./~]")


def _print_help(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        lines = ctx.get_help().splitlines()
        ctx.obj.output.stdout.print(bold(text) if text.endswith(":") and text[0] != " " else text for text in lines)
        ctx.exit()


_HELP = click.Option(
    ["-h", "--help"], is_flag=True, is_eager=True, expose_value=False, callback=_print_help, help="Show help and exit."
)


class Command(click.Command):
    """A command whose function gets the `Call` first. Lines of its docstring that start with `$ ` are examples."""

    def __init__(self, *arguments: Any, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        text, *self.examples = cleandoc(self.help or "").split("\n$ ")
        self.help = text.rstrip()

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *COMMON]

    def get_help_option(self, ctx: click.Context) -> click.Option:
        return _HELP

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if rows := self.option_rows(ctx):
            with formatter.section("Options"):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:
            with formatter.section("Example" if len(self.examples) == 1 else "Examples"):
                for example in self.examples:
                    formatter.write(f"  {example}\n")  # Not wrapped, so that it can be copied.
        super().format_epilog(ctx, formatter)

    def option_rows(self, ctx: click.Context) -> list[tuple[str, str]]:
        """Return the usage and help of this command's own options. Only the top-level help lists the common ones."""
        records = (param.get_help_record(ctx) for param in self.params if isinstance(param, click.Option))
        return [record for record in records if record]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, self.reordered(ctx, args))
        except click.UsageError as error:
            error.ctx = error.ctx or ctx  # This lets the message point to this command's help.
            raise

    def invoke(self, ctx: click.Context) -> Any:
        ctx.obj.output.as_json = ctx.obj.as_json
        for param in self.params:
            if isinstance(param.type, Query) and param.name and ctx.params[param.name] is not None:
                ctx.params[param.name] = Query.joined(ctx.obj, ctx.params[param.name])
        return self.callback and self.callback(ctx.obj, **ctx.params)

    def reordered(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Put the options first, then `--` and the arguments, so that Click reads `-tag:x` or `- milk` as text."""
        known = {
            name: param
            for param in self.get_params(ctx)
            if isinstance(param, click.Option)
            for name in (*param.opts, *param.secondary_opts)
        }
        options: list[str] = []
        arguments: list[str] = []
        remaining = iter(args)
        for given in remaining:
            if given == "--":
                arguments += remaining
            elif given in known and not known[given].is_flag:
                if (value := next(remaining, None)) is None:
                    return [*options, given]
                options += [given, value]
            elif given.partition("=")[0] in known or _ATTACHED_FOLDER.match(given):
                options.append(given)
            elif not _OPTION_SHAPE.fullmatch(given.partition("=")[0]) or self._is_text(ctx, given, arguments, [*known]):
                arguments.append(given)
            else:
                options.append(given)
        return [*options, "--", *arguments]

    def _is_text(self, ctx: click.Context, given: str, earlier: list[str], known: list[str]) -> bool:
        """Return whether an argument that looks like an unknown option is meant as text."""
        queries = [p for p in self.params if isinstance(p, click.Argument) and isinstance(p.type, Query)]
        if not given.startswith("--"):
            return bool(queries)
        if earlier or not any(query.required for query in queries):
            return False
        from difflib import get_close_matches

        if get_close_matches(given.partition("=")[0], known, cutoff=0.8):
            return False
        ctx.obj.notice(f"{given} is not an option of {self.name}, so it was taken as text.")
        return True


class Group(Command, click.Group):
    """A command with subcommands. Without one, it runs `list`."""

    command_class = Command

    def __init__(self, name: str, help: str, **attributes: Any) -> None:
        super().__init__(name, help=help, invoke_without_command=True, **attributes)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the subcommands. Click's own version would cut a long first sentence short."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, one.get_short_help_str(200)) for name, one in self.commands.items()])

    def reordered(self, ctx: click.Context, args: list[str]) -> list[str]:
        return args

    def invoke(self, ctx: click.Context) -> Any:
        click.Group.invoke(self, ctx)
        if ctx.invoked_subcommand is None:
            self.invoke_default(ctx)

    def invoke_default(self, ctx: click.Context) -> None:
        self.invoke_subcommand(ctx, "list")

    def invoke_subcommand(self, ctx: click.Context, name: str) -> None:
        chosen = self.get_command(ctx, name)
        assert chosen
        with chosen.make_context(name, [], parent=ctx) as inner:
            chosen.invoke(inner)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            from contextui.text import did_you_mean, quoted

            elsewhere = " or ".join(f"`{path}`" for path in _commands_meant(ctx, args[0]))
            hint = f" Did you mean {elsewhere}?" if elsewhere else did_you_mean(args[0], self.list_commands(ctx))
            hint = hint or f" `{ctx.command_path} --help` lists them."
            raise BadInput(f"`{ctx.command_path}` has no command {quoted(args[0])}.{hint}")
        return super().resolve_command(ctx, args)


_SYNONYMS = {"done": "close", "complete": "close", "new": "create", "rm": "delete", "ls": "list", "find": "search"}


def _commands_meant(ctx: click.Context, name: str) -> list[str]:
    """Return the commands that the user may have meant, such as `edit` for `issue edit` or `issue next` for `next`."""
    top = ctx.find_root()
    assert isinstance(top.command, Group) and isinstance(ctx.command, Group)
    if (name := _SYNONYMS.get(name, name)) in ctx.command.list_commands(ctx):
        return [f"{ctx.command_path} {name}"]
    if ctx is not top:
        return [f"{top.command_path} {name}"] if name in top.command.list_commands(top) else []
    commands = (top.command.get_command(top, noun) for noun in top.command.list_commands(top))
    groups = (one for one in commands if isinstance(one, Group) and name in one.commands)
    return [f"{top.command_path} {group.name} {name}" for group in groups]


def command(name: str | None = None) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command)

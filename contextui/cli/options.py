"""The value types, arguments and options that commands share."""

import json
import sys
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from contextui.cli.call import PAGE_LENGTH, Call
from contextui.errors import BadInput
from contextui.model import fields as types
from contextui.model import vocabulary
from contextui.model.fields import Field
from contextui.model.records import EDITABLE

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., Any])
PROGRAM = "contextui"
COMPLETION_VARIABLE = "_CONTEXTUI_COMPLETE"
_MAX_COUNT = 10**12


class Value(click.ParamType[Any]):
    """A text that the action validates. `source` names the function in `completion` that completes it."""

    def __init__(self, name: str, source: str | None = None, *among: str) -> None:
        self.name = name
        self._source = source
        self._among = among

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            value.encode()
        except UnicodeEncodeError:
            self.fail("It is not valid Unicode. Convert it to UTF-8 and try again.", param, ctx)
        return value

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        from contextui.cli import completion

        return completion.suggest(ctx.obj, self._source, incomplete, self._among) if self._source else []


class Text(Value):
    """A text for which `-` means standard input."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "-" and ctx and not ctx.resilient_parsing:
            return read_text(ctx.obj, value)
        return super().convert(value, param, ctx)


class Json(Text):
    """A JSON value."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return json.loads(super().convert(value, param, ctx) or "{}")
        except (ValueError, RecursionError) as error:
            self.fail(f'It is not JSON ({error}). Write an object such as {{"ticket": 12}}.', param, ctx)


class Query(Text):
    """A filter or search text. Any text is valid, even with a leading `-`. A command gets it as one string."""

    @staticmethod
    def joined(call: Call, given: str | tuple[str, ...]) -> str:
        """Return the filter that one or more arguments make up."""
        arguments = [given] if isinstance(given, str) else given
        if not any(":" in argument and " " in argument for argument in arguments):
            return " ".join(arguments)
        from contextui.actions.filters import from_arguments

        return from_arguments(call.space, arguments)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value.encode(errors="replace").decode(), param, ctx)


class Count(Value):
    """A whole number from 0 up."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value.isdecimal():
            self.fail("It must be a whole number from 0 up.", param, ctx)
        return int(value) if len(value) < len(str(_MAX_COUNT)) else _MAX_COUNT


def word(name: str, choices: Collection[str]) -> Value:
    """Return the type of a word that completes to these choices."""
    return Value(name, "choices", *choices)


def reference(*record_types: str) -> Value:
    """Return the type of a reference that completes to records of these types."""
    return Value("ref", "references", *record_types)


NAME = Value("name")
TEXT = Text("text")
JSON = Json("json")
FILTER = Query("filter", "filters")
TAG = Value("tag", "tags")
KEY = Value("key", "keys")
DURATION = Value("duration")
OPERATION = Value("operation", "operations")
CITATION = Value("place", "files")
FILE = click.Path(readable=False, allow_dash=True)
KIND = word("kind", vocabulary.NOTE_KINDS)
PRIORITY = word("priority", vocabulary.PRIORITIES)
RECORD = reference(*vocabulary.RECORDS)
NOTE, THREAD, PLAN, ISSUE = reference("note"), reference("thread"), reference("plan"), reference("issue")
CHECKPOINT, SESSION, PROJECT = reference("checkpoint"), reference("session"), reference("project")
_VALUES = {
    types.IDENTIFIER: NAME,
    types.ACTOR: NAME,
    types.JSON: JSON,
    types.LIFETIME: DURATION,
    types.PRIORITY: PRIORITY,
    types.TIME: Text("date"),
}

PRIORITY_HELP = f"One of {', '.join(vocabulary.PRIORITIES)}; or P0 to P4."
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation. Required without a terminal.")


def one_of(choices: Collection[str], *, default: str | None = None) -> str:
    """Return the help for an option with these choices."""
    return f"One of {', '.join(choices)}" + (f" (default: {default})." if default else ".")


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave. Click passes None or an empty tuple for the others."""
    return {name: value for name, value in values.items() if value not in (None, ())}


def refs(type: Value, *, required: bool = True) -> Callable[[F], F]:
    """Add the argument `refs`, which takes several references."""
    return click.argument("refs", metavar="REF..." if required else "[REF]...", type=type, nargs=-1, required=required)


def fields(*record_types: str, without: Collection[str] = ()) -> Callable[[F], F]:
    """Add an option for each field that users can set on these types of record, from the field table."""

    def add_options(function: F) -> F:
        for record in reversed(record_types):
            prefix = f"{record.capitalize()}: " if len(record_types) > 1 else ""
            for field in reversed(EDITABLE[record].values()):
                if field.name not in without:
                    function = _field_option(field, prefix)(function)
        return function

    return add_options


def _field_option(field: Field[Any], prefix: str) -> Callable[[F], F]:
    described = f"{field.help} {one_of(field.choices)}" if field.choices else field.help
    help = prefix + described[0].lower() + described[1:] if prefix else described
    if field.type == types.FLAG:
        return click.option(field.option, field.name, default=None, help=help)
    if field.choices:
        value = word(field.name.rpartition("_")[2], field.choices)
    else:
        value = KEY if field.name == "key" else _VALUES.get(field.type, TEXT)
    return click.option(field.option, field.name, type=value, help=help)


def check_stdin(call: Call, path: str) -> str:
    """Return the path, after checking that a `-` can be read: standard input must be open and not used yet."""
    if path == "-":
        if call.has_read_stdin:
            raise BadInput("Only one value can come from standard input. Give `-` once.")
        if sys.stdin is None:
            raise BadInput("Standard input is closed. Give the text, or a file, in place of `-`.")
        call.has_read_stdin = True
        if sys.stdin.isatty() and not call.output.as_json:
            call.output.hint("Reading from the keyboard; Ctrl+D on an empty line ends the text.")
    return path


def read_text(call: Call, path: str) -> str:
    """Return the text of a file or, for `-`, of standard input."""
    from contextui.actions import editor

    text = editor.read_text(check_stdin(call, path))
    if not text.strip():  # Most likely, the command that should have produced it failed.
        source = "Standard input" if path == "-" else path
        raise BadInput(f'{source} is empty, so nothing was done. To clear a field, give "" as its value in `edit`.')
    return text


def _store_on_call(ctx: click.Context, param: click.Parameter, value: object) -> None:
    """Store an option on the `Call`. It may be given before or after a subcommand, so an absent one resets nothing."""
    if value is not None and value is not False and param.name:
        setattr(ctx.obj, param.name, value)


def _common_option(*names: str, **attributes: Any) -> click.Option:
    return click.Option(names, expose_value=False, callback=_store_on_call, **attributes)


COMMON = [
    _common_option("--json", "as_json", is_flag=True, help="Print one JSON value, and errors as JSON."),
    _common_option(
        "-C", "directory", type=click.Path(file_okay=False), metavar="DIR", help="Act on the project in this folder."
    ),
    _common_option("--actor", type=NAME, help="The name to record as the author. Also CONTEXTUI_ACTOR."),
    _common_option("--session", type=SESSION, help="Act in this session. Also CONTEXTUI_SESSION."),
    _common_option("--keep-secrets", is_flag=True, help="Store tokens, keys and passwords without masking them."),
]


def paged_with(default: str) -> Callable[[F], F]:
    """Add `--limit` and `--offset`, which `Call.page` applies. `default` is shown in the help."""
    shared: dict[str, Any] = {"type": Count("n"), "expose_value": False, "callback": _store_on_call}
    limit = click.option("--limit", help=f"Show at most N, or all for 0 (default: {default}).", **shared)
    offset = click.option("--offset", help="Skip the first N.", **shared)
    return lambda command: limit(offset(command))


def paged(command: F) -> F:
    return paged_with(f"{PAGE_LENGTH}, or all with --json")(command)


def sorted_by(record: str) -> Callable[[F], F]:
    """Add `--sort`, for a list of this type of record."""
    names = vocabulary.SORTS[record]
    help = f"Sort by {', '.join(names[:-1])} or {names[-1]}, lowest or earliest first. -FIELD reverses the order."
    return click.option("--sort", type=word("field", names), help=help)


def filtered(command: F) -> F:
    """Add a filter, which may be one argument or several."""
    return click.argument("filter", nargs=-1, type=FILTER)(command)

"""The kinds of value, and the options, that commands share."""

import json
import sys
from collections.abc import Callable, Collection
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
_MOST = 10**12


class Value(click.ParamType[Any]):
    """A text that the core checks. `source` names the function in `suggestions` that completes it."""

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
        from contextui.cli import suggestions

        return suggestions.suggest(ctx.obj, self._source, incomplete, self._among) if self._source else []


class Text(Value):
    """Also `-`, for standard input."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "-" and ctx and not ctx.resilient_parsing:
            return read_text(ctx.obj, value)
        return super().convert(value, param, ctx)


class Json(Text):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return json.loads(super().convert(value, param, ctx) or "{}")
        except (ValueError, RecursionError) as error:
            self.fail(f'It is not JSON ({error}). Write an object such as {{"ticket": 12}}.', param, ctx)


class Query(Text):
    """Filters and searches, in which nothing is an error and a leading `-` negates."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value.encode(errors="replace").decode(), param, ctx)


class Count(Value):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value.isdecimal():
            self.fail("It must be a whole number from 0 up.", param, ctx)
        return int(value) if len(value) < len(str(_MOST)) else _MOST


def word(name: str, choices: Collection[str]) -> Value:
    return Value(name, "choices", *choices)


def reference(*sorts: str) -> Value:
    return Value("ref", "references", *sorts)


NAME = Value("name")
TEXT = Text("text")
JSON = Json("json")
FILTER = Query("filter", "filters")
TAG = Value("tag", "tags")
KEY = Value("key", "keys")
DURATION = Value("duration")
OPERATION = Value("operation", "operations")
CITATION = Value("path[:a-b]", "files")
FILE = click.Path(readable=False, allow_dash=True)
KIND = word("kind", vocabulary.NOTE_KINDS)
PRIORITY = word("priority", vocabulary.PRIORITIES)
RECORD = reference(*vocabulary.RECORDS)
NOTE, THREAD, PLAN, ISSUE = reference("note"), reference("thread"), reference("plan"), reference("issue")
CHECKPOINT, SESSION, PROJECT = reference("checkpoint"), reference("session"), reference("project")
_VALUES = {
    types.IDENTIFIER: NAME,
    types.JSON: JSON,
    types.LIFETIME: DURATION,
    types.PRIORITY: PRIORITY,
    types.TIME: Text("date"),
}

PRIORITY_HELP = f"{', '.join(vocabulary.PRIORITIES)}; or P0 to P4."
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first. Required without a terminal.")


def one_of(choices: Collection[str]) -> str:
    return f"One of {', '.join(choices)}."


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


def claim_stdin(call: Call, path: str) -> str:
    """Pass on a path, after checking that it does not ask for standard input a second time."""
    if path == "-":
        if call.has_read_stdin:
            raise BadInput("Only one value can come from standard input. Give `-` once.")
        if sys.stdin is None:
            raise BadInput("Standard input is closed. Give the text, or a file, in place of `-`.")
        call.has_read_stdin = True
        if sys.stdin.isatty() and not call.output.as_json:
            call.output.aside("Reading from the keyboard; Ctrl+D on an empty line ends the text.")
    return path


def read_text(call: Call, path: str) -> str:
    from contextui.transfer import sources

    text = sources.read_text(claim_stdin(call, path))
    if not text.strip():  # Most likely the command that was to write it failed.
        source = "Standard input" if path == "-" else path
        raise BadInput(f'{source} is empty, so nothing was done. To clear a field, give "" as its value in `edit`.')
    return text


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    """Options of the whole call may come at any level, so one that is absent here must not reset them."""
    if value is not None and value is not False and param.name:
        setattr(ctx.obj, param.name, value)


def _of_the_call(*names: str, **attributes: Any) -> click.Option:
    return click.Option(names, expose_value=False, callback=_remember, **attributes)


COMMON = [
    _of_the_call("--json", "as_json", is_flag=True, help="Print one JSON value, and errors as JSON."),
    _of_the_call(
        "-C", "directory", type=click.Path(file_okay=False), metavar="DIR", help="Act on the project in this folder."
    ),
    _of_the_call("--actor", type=NAME, help="Who is acting. Also CONTEXTUI_ACTOR."),
    _of_the_call("--session", type=SESSION, help="Act in this session. Also CONTEXTUI_SESSION."),
    _of_the_call("--keep-secrets", is_flag=True, help="Store tokens, keys and passwords unmasked."),
]


def paged_with(default: str) -> Callable[[F], F]:
    """Add `--limit` and `--offset`, which `Call.page` obeys. `default` is for the help."""
    shared: dict[str, Any] = {"type": Count("n"), "expose_value": False, "callback": _remember}
    limit = click.option("--limit", help=f"Show at most N; 0 for all. Default: {default}.", **shared)
    offset = click.option("--offset", help="Skip the first N.", **shared)
    return lambda command: limit(offset(command))


def paged(command: F) -> F:
    return paged_with(f"{PAGE_LENGTH}, or all with --json")(command)


def filtered(command: F) -> F:
    """Add a filter, which may be one argument or several."""
    return click.argument("filter", nargs=-1, type=FILTER, callback=lambda _, __, words: " ".join(words))(command)

"""What a tool is, whatever carries it: a name, a description, flat parameters and a function that replies."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter as Signed
from inspect import signature
from typing import Any, Literal, NamedTuple

from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.vocabulary import choose
from contextui.text import did_you_mean, is_blank, quoted

Json = dict[str, Any]
Function = Callable[..., str | Json]
"""Takes the workspace, then the arguments by name. A dictionary is sent as JSON text."""


@dataclass(frozen=True)
class Parameter:
    """Its schema has one type and no references, which is all that every client accepts."""

    type: Literal["string", "integer", "number", "boolean", "array", "object"]
    description: str = ""
    choices: Sequence[str] = ()
    """For the schema only, unless `strict`. The core checks words, and also takes other spellings."""
    strict: bool = False
    default: Any = None
    """What the function gets when nothing is given."""
    required: bool = False
    clears: bool = False
    """Whether an empty value means something, if it is required or is the call's only empty argument.

    Otherwise it counts as not given, since some models fill every blank.
    """
    items: "Parameter | None" = None
    fields: Mapping[str, "Parameter"] = field(default_factory=dict)
    """An object without any takes whatever it is given."""

    def schema(self) -> dict[str, Any]:
        parts = {
            "description": self.description,
            "enum": list(self.choices),
            "items": self.items and self.items.schema(),
            "properties": {name: part.schema() for name, part in self.fields.items()},
            "required": [name for name, part in self.fields.items() if part.required],
        }
        default = {} if self.default is None else {"default": self.default}
        return {"type": self.type} | {name: part for name, part in parts.items() if part} | default


def text(description: str = "", **traits: Any) -> Parameter:
    return Parameter("string", description, **traits)


def texts(description: str = "", **traits: Any) -> Parameter:
    return Parameter("array", description, items=text(), **traits)


def choice(choices: Iterable[str], description: str = "", **traits: Any) -> Parameter:
    """A word that the core does not know. The function gets it spelled as in `choices`."""
    return Parameter("string", description, choices=list(choices), strict=True, **traits)


def number(description: str = "", **traits: Any) -> Parameter:
    return Parameter("integer", description, **traits)


def real(description: str = "", **traits: Any) -> Parameter:
    return Parameter("number", description, **traits)


def count(description: str = "", **traits: Any) -> Parameter:
    """A whole number that a foreign schema calls `number`. The function gets an `int`."""
    return Parameter("number", description, strict=True, **traits)


def flag(description: str = "", **traits: Any) -> Parameter:
    return Parameter("boolean", description, **traits)


def objects(description: str = "", /, **fields: Parameter) -> Parameter:
    return Parameter("array", description, items=Parameter("object", fields=fields))


DIRECTORY = text()
"""A parameter, of any name, that moves the caller to another folder. The function does not get it."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Parameter]
    function: Function
    read_only: bool = False
    """Whether it writes nothing on the caller's behalf. It then passes waiting writes, and a read-only key gets it."""
    always_loaded: bool = False
    """Asks clients that load tools on demand to load this one at the start."""

    def schema(self) -> dict[str, Any]:
        return {"properties": {}} | Parameter("object", fields=self.parameters).schema()


class Resource(NamedTuple):
    uri: str
    name: str


class Resources(NamedTuple):
    template: str
    description: str
    listing: Callable[[Workspace], list[Resource]]
    read: Callable[[Workspace, str], str]


@dataclass(frozen=True)
class Toolset:
    """All that one server offers. A prompt is a tool that only reads, and that the person calls."""

    name: str
    instructions: str
    tools: Sequence[Tool]
    prompts: Sequence[Tool] = ()
    resources: Resources | None = None
    is_dialect: bool = False
    """Its agents lack our own tools, so errors and notices name shell commands instead."""
    failure: Callable[[str], Json] | None = None
    """Makes an error's sentence into JSON."""
    destructive: Collection[str] = ()
    """The tools that can delete, remove, overwrite or roll back something. All of it can be undone."""
    merging: Collection[str] = ()
    """The read-only tools that first merge any context branch that has landed, and so cannot tell clients they are."""


class Actions:
    """A tool's function that hands over to one of several, by the argument `action`.

    Each one's signature says which arguments it takes and needs.
    """

    def __init__(self, default: str | None = None, /, **functions: Function) -> None:
        self._default = default
        self._functions = functions

    @property
    def parameter(self) -> Parameter:
        return text(choices=list(self._functions), required=self._default is None)

    def __call__(self, space: Workspace, action: str | None = None, **arguments: Any) -> str | Json:
        action = choose("action", action or self._default or "", self._functions)
        function = self._functions[action]
        _, *taken = signature(function).parameters.values()
        names = [one.name for one in taken]
        if not any(one.kind is Signed.VAR_KEYWORD for one in taken):
            if stray := [name for name, value in arguments.items() if value and name not in names]:
                takes = ", ".join(names) or "no other argument"
                raise BadInput(f"The action {action} has no use for {', '.join(stray)}. It takes {takes}.")
            arguments = {name: value for name, value in arguments.items() if name in names}
        needed = (one.name for one in taken if one.default is Signed.empty and one.kind is not Signed.VAR_KEYWORD)
        if missing := [name for name in needed if name not in arguments]:
            raise BadInput(f"The action {action} needs {' and '.join(missing)}. Call again with that.")
        return function(space, **arguments)


_WANTED = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number from 0 up",
    "boolean": "true or false",
    "array": 'a JSON list, such as ["a", "b"]',
    "object": "a JSON object",
}
_MEANT_AS_JSON = re.compile(r"""\s*(?:\[\s*(?:["'{]|\]\s*$|\d+\s*[,\]])|\{\s*["'])""")
_FLAGS = {"true": True, "false": False, "1": True, "0": False}


def check_arguments(owner: str, parameters: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were really given, each of its parameter's type, and the defaults of the others."""
    values = {name: one.default for name, one in parameters.items() if one.default is not None}
    fills_blanks = sum(map(is_blank, given.values())) > 1
    for name, value in given.items():
        if name not in parameters:
            raise BadInput(
                f"{owner} has no argument {quoted(name)}, so nothing was done.{did_you_mean(name, parameters)} "
                f"It takes: {', '.join(parameters) or 'none'}."
            )
        parameter = parameters[name]
        if value is None or (value == "" and parameter.type != "string"):
            continue
        value = _convert(name, parameter, value)
        if parameter.required:
            is_given = parameter.clears or value not in ("", [])
        else:
            is_given = (parameter.clears and not fills_blanks) or not is_blank(value)
        if is_given:
            values[name] = value
    if missing := [name for name, parameter in parameters.items() if parameter.required and name not in values]:
        raise BadInput(f"{owner} needs {' and '.join(missing)}, so nothing was done. Call again with that.")
    return values


def _convert(name: str, parameter: Parameter, value: Any) -> Any:
    if parameter.type in ("array", "object") and isinstance(value, str) and _MEANT_AS_JSON.match(value):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise _mismatch(name, parameter, value) from None
    if parameter.strict and parameter.type == "number":
        parameter = Parameter("integer")
    match parameter.type, value:
        case "string", str() if parameter.strict and value:
            return choose(name.removeprefix("Each of "), value, parameter.choices)
        case "string", str():
            return value
        case "string", int() | float() if not isinstance(value, bool):
            return str(value)
        case "integer", _ if whole := re.fullmatch(r"\s*([0-9]{1,15})(?:\.0+)?\s*", str(value)):
            return int(whole[1])
        case "number", _ if re.fullmatch(r"\s*[0-9]{0,15}\.?[0-9]{1,20}\s*", str(value)):
            return float(value)
        case "boolean", _ if (word := str(value).strip().lower()) in _FLAGS:
            return _FLAGS[word]
        case "array", _ if parameter.items:
            parts = value if isinstance(value, list) else [value]
            return [_convert(f"Each of {name}", parameter.items, part) for part in parts]
        case "object", dict():
            return check_arguments(name, parameter.fields, value) if parameter.fields else value
    raise _mismatch(name, parameter, value)


def _mismatch(name: str, parameter: Parameter, value: Any) -> BadInput:
    shown = value if isinstance(value, str) else json.dumps(value)
    return BadInput(f"{name} must be {_WANTED[parameter.type]}, not {quoted(shown)}. Call again with that.")

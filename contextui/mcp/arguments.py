"""Checking a call's arguments. Clients send lists, numbers and flags as text, so the schema says what is meant."""

import json
import re
from collections.abc import Mapping
from typing import Any

from contextui.errors import BadInput
from contextui.mcp.tools import Parameter
from contextui.model.vocabulary import choose
from contextui.text import did_you_mean, is_blank, quoted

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


def checked(owner: str, parameters: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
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
        value = _converted(name, parameter, value)
        if parameter.required:
            is_given = parameter.clears or value not in ("", [])
        else:
            is_given = (parameter.clears and not fills_blanks) or not is_blank(value)
        if is_given:
            values[name] = value
    if missing := [name for name, parameter in parameters.items() if parameter.required and name not in values]:
        raise BadInput(f"{owner} needs {' and '.join(missing)}, so nothing was done. Call again with that.")
    return values


def _converted(name: str, parameter: Parameter, value: Any) -> Any:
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
            return [_converted(f"Each of {name}", parameter.items, part) for part in parts]
        case "object", dict():
            return checked(name, parameter.fields, value) if parameter.fields else value
    raise _mismatch(name, parameter, value)


def _mismatch(name: str, parameter: Parameter, value: Any) -> BadInput:
    shown = value if isinstance(value, str) else json.dumps(value)
    return BadInput(f"{name} must be {_WANTED[parameter.type]}, not {quoted(shown)}. Call again with that.")

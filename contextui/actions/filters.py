"""Making a filter from the arguments of a command."""

from collections.abc import Iterable

from contextui.core.filters import NAMING_FIELDS, is_in_use
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import filters
from contextui.model.filters import Term


def from_arguments(space: Workspace, arguments: Iterable[str]) -> str:
    """Join a command's arguments into a filter, and restore the quotes that the shell took from `tag:"two words"`.

    An argument may also be a whole filter, such as `tag:api retry`. It is one term only if its whole value is known.
    """
    return " ".join(_as_one_term(space, argument) or argument for argument in arguments)


def _as_one_term(space: Workspace, argument: str) -> str | None:
    name, _, value = argument.partition(":")
    field = name.removeprefix("-").lower()
    if field not in filters.FIELDS or " " not in value or value.startswith(" ") or '"' in value:
        return None
    for values in ([value], value.split(",")):
        try:
            term = filters.either(field, values)
        except BadInput:
            continue
        spaced = tuple(one for one in values if " " in one)
        if field not in NAMING_FIELDS or is_in_use(space, Term(field, spaced)):
            return f"-{term}" if name.startswith("-") else term
    return None

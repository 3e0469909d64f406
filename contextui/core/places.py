"""Turning a place that a user wrote, such as `src/app.py#L10-L20`, into a place in the project."""

import os
from pathlib import Path

from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.citations import Place, readings
from contextui.text import nearest, quoted

_MAX_SUGGESTIONS = 5


def parse(space: Workspace, text: str) -> Place:
    """Return the place that a text means, with its path as it was written. A file with the literal name wins."""
    possible = readings(text)
    bases = (space.directory, space.root)
    place = next((one for one in possible if any(os.path.lexists(base / one.path) for base in bases)), possible[-1])
    if place.first is not None and not 0 < place.first <= (place.last or 0):
        raise BadInput(f"{quoted(text)} has no valid range of lines. Write one such as {place.path}:10-20.")
    return place


def relative(space: Workspace, name: str) -> str:
    """Return a path relative to the project's root, or an absolute path if it is outside the project.

    `name` is looked for in the working folder first, then in the root.
    """
    here, from_root = (Path(os.path.normpath(base / name)) for base in (space.directory, space.root))
    path = from_root if os.path.lexists(from_root) and not os.path.lexists(here) else here
    if not path.is_relative_to(space.root):
        path = Path(os.path.realpath(path))
    inside: Path = path.relative_to(space.root) if path.is_relative_to(space.root) else path
    return inside.as_posix()


def with_symbol_found(space: Workspace, place: Place) -> Place:
    """Return a place with its symbol's full name and lines. It is unchanged if it has no symbol or no file."""
    if not place.symbol:
        return place
    from contextui.core import cited_files

    if (content := cited_files.read_file(space.root, place.path)) is None:
        return place
    source = content.code(place.path).source
    found = source.find(place.symbol)
    names = list(dict.fromkeys(symbol.name for symbol in found))
    if len(names) == 1:
        return Place(place.path, found[0].first, max(symbol.last for symbol in found), names[0])
    if names:
        listed = ", ".join(names[:_MAX_SUGGESTIONS])
        raise BadInput(f"{quoted(place.path)} has several symbols named {quoted(place.symbol)}. Name one: {listed}.")
    defined = list(dict.fromkeys(symbol.name for symbol in source.symbols))
    near = nearest(place.symbol.rpartition(".")[2], {name.rpartition(".")[2] for name in defined}, _MAX_SUGGESTIONS)
    likely = [name for part in near for name in defined if name.rpartition(".")[2] == part]
    if listed := ", ".join((likely or defined)[:_MAX_SUGGESTIONS]):
        advice = f"Did you mean {listed}?" if likely else f"Its symbols include {listed}."
    else:
        advice = f"Cite its lines instead, as in {place.path}:10-20."
    raise BadInput(f"{quoted(place.path)} has no symbol {quoted(place.symbol)}. {advice}")

"""Reading notes as JSON Lines, one note a line, for saving many at once."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from contextui.core import notes, references
from contextui.core.notes import Draft
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Message, NotFound
from contextui.model.items import Note, NoteOptions
from contextui.text import did_you_mean, lead, quoted
from contextui.transfer.sources import Source

_SETTABLE = ("body", *NoteOptions.__annotations__)
_READ_ONLY = frozenset({field.name for field in dataclasses.fields(Note)} - {*_SETTABLE} | {"created"})
_KNOWN = _READ_ONLY.union(_SETTABLE)


def read_drafts(space: Workspace, source: Source) -> list[Draft]:
    """Return a checked draft of every note in the source, or raise an error that names the first bad line."""
    drafts = []
    for line, item, values in _entries(source):
        try:
            drafts.append(notes.draft(space, _settable(space, values)))
        except BadInput as error:
            raise source.error(line, Message(f"Item {item}: " if item else "", error.message)) from None
    if not drafts:
        raise BadInput(f'{source.name} holds no notes. Give one a line, such as {{"body": "Deploys need a tag"}}.')
    return drafts


def _entries(source: Source) -> Iterator[tuple[int, int | None, Any]]:
    """Yield each note's line, item number and values.

    The item number is the note's position in an `items` list, as contextui prints one, or None outside such a list.
    """
    for line, values in source.json_lines():
        if isinstance(values.get("items"), list) and values.keys() <= {"items", "total"}:
            yield from ((line, number, item) for number, item in enumerate(values["items"], 1))
        else:
            yield line, None, values


def _settable(space: Workspace, values: Any) -> dict[str, Any]:
    """Check a note's field names, and return the values of the fields that users can set."""
    if not isinstance(values, dict):
        raise BadInput("A note must be a JSON object.")
    if values.get("record") not in (None, "note"):
        raise BadInput(f"The record is {quoted(str(values['record']))}; only notes can be saved.")
    for name in values:
        if name not in _KNOWN:
            hint = did_you_mean(name, _SETTABLE) or f" It has: {', '.join(_SETTABLE)}."
            raise BadInput(f"A note has no field {quoted(name)}.{hint}")
    was_printed = "record" in values or "id" in values
    if not was_printed and values.get("title") not in (None, lead(str(values.get("body")))):
        raise BadInput("A note's title is the first line of its body. Put it there.")
    given = {name: value for name, value in values.items() if name not in _READ_ONLY and value != []}
    if was_printed and given.get("caused_by") and not _is_a_note(space, str(given["caused_by"])):
        space.notices.add(f"Left out the cause {quoted(str(given.pop('caused_by')))}, which is no note in this store.")
    return given


def _is_a_note(space: Workspace, reference: str) -> bool:
    try:
        references.resolve(space, reference, "note", anywhere=True)
    except NotFound:
        return False
    return True

"""Formatting users' text for the dialects that reply in plain text."""

from textwrap import indent

from contextui.model.items import Note
from contextui.text import shorten


def line(text: str, length: int = 200) -> str:
    """Return the text on one line of at most `length` characters."""
    return shorten(" ".join(text[: 4 * length].split()), length)


def block(note: Note, length: int, *, without_lead: bool = False) -> str:
    """Return a note's text and reasons, indented so that its headings are not taken for the reply's."""
    body = note.body.strip()
    if without_lead and line(note.title) == note.title and body.partition("\n")[0].strip() == note.title:
        body = body.partition("\n")[2].strip()
    parts = {"Rationale": note.rationale, "What failed": note.what_failed, "What worked": note.what_worked}
    whole = "\n".join(filter(None, [body, *(part and f"{label}: {part}" for label, part in parts.items())]))
    if len(whole) > length:
        whole = f"{whole[:length]}… [{len(whole) - length:,} more characters: `contextui show {note.id}` in a shell]"
    return indent(whole, "    ")

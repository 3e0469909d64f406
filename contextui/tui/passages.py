"""A conversation cut into passages, which are what the reader's cursor moves by, and how each is drawn."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.console import RenderableType

from contextui import markdown
from contextui.actions import timeline
from contextui.model.past import PastTurn
from contextui.text import counted, shorten
from contextui.tui.previews import Document
from contextui.tui.text import paragraph
from contextui.tui.themes import RoleStyles

_SHORT = 400
"""A turn or a list of up to this many characters is one passage."""
_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*\n)+(?![ \t])")  # An indented paragraph belongs to the list item above.
_LIST_ITEM = re.compile(r"\n(?=(?:[-*+]|\d{1,9}[.)]) )")
_FOLDED_LENGTH = 70


class Passage(NamedTuple):
    """A turn, a paragraph of a long turn, or a run of edits with a path on each line."""

    turn: PastTurn
    text: str
    is_first: bool
    """Whether its turn starts with it."""


def cut(turns: Sequence[PastTurn]) -> list[Passage]:
    passages = []
    for is_edit, grouped in groupby(turns, lambda turn: turn.kind == "edit"):
        run = list(grouped)
        if is_edit:
            passages.append(Passage(run[0], "\n".join(dict.fromkeys(turn.text for turn in run)), True))
            continue
        for turn in run:
            parts = [turn.text] if turn.kind == "failure" else paragraphs(turn.text)
            passages += [Passage(turn, text, not index) for index, text in enumerate(parts)]
    return passages


def paragraphs(text: str) -> list[str]:
    """Split a long text into paragraphs, code blocks and the items of long lists. A heading joins what follows it."""
    if len(text) <= _SHORT:
        return [text.strip("\n")]
    parts: list[str] = []
    for part in _blocks(text):
        if parts and markdown.is_heading(parts[-1]) and "\n" not in parts[-1]:
            parts[-1] += f"\n\n{part}"
        elif part.strip():
            parts.append(part)
    return parts or [text]


def best_match(text: str, phrases: Sequence[str]) -> tuple[str, list[str]]:
    """Return the paragraph that has most words of these phrases, and those words as it spells them."""
    found = ((part, timeline.spellings(part, phrases)) for part in paragraphs(text))
    return max(found, key=lambda pair: len(pair[1]))


def render(styles: RoleStyles, passage: Passage, *, is_unfolded: bool) -> RenderableType:
    text = passage.text
    match passage.turn.kind:
        case "prompt":  # It is often pasted output, which Markdown would distort.
            return paragraph(styles, (text, "plain"))
        case "failure":
            return paragraph(styles, ("✗ Failed  ", "bold error"), (text, "muted"))
        case "edit" if "\n" not in text:
            return paragraph(styles, ("· Edited  ", "success"), (text, "muted"))
        case "edit":
            paths = text.split("\n")
            names = shorten(", ".join(path.rpartition("/")[2] for path in paths), _FOLDED_LENGTH)
            listing = "".join(f"\n  {path}" for path in paths) if is_unfolded else f"  {names}"
            heading = f"{'▾' if is_unfolded else '▸'} Edited {counted(len(paths), 'file')}"
            line = paragraph(styles, (heading, "success"), (listing, "muted"))
            line.no_wrap, line.overflow = not is_unfolded, None if is_unfolded else "ellipsis"
            return line
    return Document(text)


def _blocks(text: str) -> Iterator[str]:
    position = 0
    for _, start, end in [*markdown.code_blocks(text), ("", len(text), None)]:
        for part in _BLANK_LINES.split(text[position:start].strip("\n")):
            yield from _LIST_ITEM.split(part) if len(part) > _SHORT else filter(None, [part])
        position = end or len(text)
        yield from filter(None, [text[start:position]])

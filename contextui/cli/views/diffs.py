"""What has changed in the code that a note cites."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from contextui.cli.layout import Cell, Span, dim

if TYPE_CHECKING:
    from contextui.core.drift_review import Change

_STYLES = {"+": "green", "-": "red", "@": "dim"}


def changes(found: Iterable["Change"]) -> Iterator[Cell]:
    for change in found:
        yield Span(change.heading, "yellow")
        yield from (Span(text, _STYLES.get(text[0], "")) for text in change.diff)
        if change.remark:
            yield dim(change.remark)

"""Finding any record by its words or id."""

from collections.abc import Callable, Sequence
from functools import partial

from contextui.memory.items import Item
from contextui.recall.search import search
from contextui.tui.screens.picker import Option, Picker
from contextui.tui.shell import Shell
from contextui.tui.signs import any_record

_MOST = 40


def found(app: Shell, text: str, chosen: Callable[[Item], object]) -> list[Option]:
    return [
        Option(any_record(hit.item), partial(chosen, hit.item)) for hit in search(app.space, text, limit=_MOST).hits
    ]


def find_record(
    app: Shell, heading: str, chosen: Callable[[Item], object], *, within: str = "", first: Sequence[Option] = ()
) -> None:
    """Before anything is typed it lists `first`, then the newest records."""

    def source(typed: str) -> list[Option]:
        if typed.strip():
            return found(app, f"{within} {typed}", chosen)
        return [*first, *found(app, within or "-is:deleted", chosen)]

    app.push_screen(Picker(heading, source, hint="Words, an id, or filters such as kind:decision"))

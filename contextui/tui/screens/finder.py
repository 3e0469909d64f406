"""Finding any record: by its words or id at once, and by meaning a moment later."""

from collections.abc import Callable, Sequence
from functools import partial

from contextui.model.items import Item
from contextui.recall.search import Hit, Results, search
from contextui.tui.screens.picker import Option, Picker
from contextui.tui.shell import Shell
from contextui.tui.signs import any_record
from contextui.tui.text import REST, Cell

_MOST = 30
Chosen = Callable[[Item], object]


def found(app: Shell, text: str, chosen: Chosen, *, everywhere: bool = False) -> list[Option]:
    results = search(app.space, text, limit=_MOST, mode="words", all_projects=everywhere)
    app.space.take_notices()
    return _options(results, chosen)


def meant(app: Shell, text: str, chosen: Chosen, *, everywhere: bool = False) -> list[Option] | None:
    """For another thread than the screen's. None if there is no model to improve on `found` with."""
    space = app.space.fresh()
    try:
        results = search(space, text, limit=_MOST, all_projects=everywhere)
    finally:
        space.store.close()
    for notice in space.take_notices():
        app.call_from_thread(app.say, notice, "warning")
    return None if results.mode == "words" else _options(results, chosen)


def find_record(app: Shell, heading: str, chosen: Chosen, *, within: str = "", first: Sequence[Option] = ()) -> None:
    """Before anything is typed it lists `first`, then the newest records."""
    _find(app, heading, chosen, within, first, everywhere=False)


def find_anywhere(app: Shell) -> None:
    _find(app, "Find in every project", app.reveal, "", (), everywhere=True)


def _find(app: Shell, heading: str, chosen: Chosen, within: str, first: Sequence[Option], *, everywhere: bool) -> None:
    def source(typed: str) -> list[Option]:
        if typed.strip():
            return found(app, f"{within} {typed}", chosen, everywhere=everywhere)
        return [*first, *found(app, within or "-is:deleted", chosen, everywhere=everywhere)]

    def slow_source(typed: str) -> list[Option] | None:
        return meant(app, f"{within} {typed}", chosen, everywhere=everywhere)

    hint = "A question, words, an id, or a filter: kind:fact"
    app.push_screen(Picker(heading, source, hint=hint, slow_source=slow_source))


def _options(results: Results, chosen: Chosen) -> list[Option]:
    return [option for hit in results.hits for option in _rows(hit, chosen)]


def _rows(hit: Hit, chosen: Chosen) -> list[Option]:
    said = [f"in {hit.project}"] if hit.project else []
    said += [f"replaces {', '.join(hit.replaces)}"] if hit.replaces else []
    said += [hit.passage] if hit.passage and hit.item.title not in hit.passage else []
    remark = [Option([Cell("", width=11), Cell(" · ".join(said), "muted", REST)], None)] if said else []
    return [Option(any_record(hit.item), partial(chosen, hit.item)), *remark]

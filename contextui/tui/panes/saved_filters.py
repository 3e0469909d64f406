"""A pane's recent filters, and its views: the filters that the user has saved under a name."""

from functools import partial
from typing import Any

from contextui.actions.live import VIEWS
from contextui.text import quoted
from contextui.tui.base_app import Unavailable
from contextui.tui.panes.base import Pane
from contextui.tui.text import REST, Cell

_MAX_HISTORY = 30


def history(pane: Pane[Any]) -> list[str]:
    """Return the filters that were used in this pane, the latest first."""
    return [one for one in pane.app.state.get(f"{pane.NAME}.history", list[object]()) if isinstance(one, str)]


def add_to_history(pane: Pane[Any], filter: str) -> None:
    if filter:
        pane.app.state.set(f"{pane.NAME}.history", list(dict.fromkeys([filter, *history(pane)]))[:_MAX_HISTORY])


def pick(pane: Pane[Any]) -> None:
    """Open the menu that applies, saves and deletes views, and applies recent filters."""
    from contextui.tui.dialogs import picker

    def apply(filter: str) -> None:
        add_to_history(pane, filter)
        pane.set_filter(filter)

    def ask_which() -> None:
        options = [picker.option(name, partial(_save, pane, name, None), filter) for name, filter in views.items()]
        picker.pick(pane.app, "Delete a view", options)

    views = _views(pane)
    options = [
        picker.Option([Cell(f"{name}  ", "bold"), Cell(filter, "muted", REST)], partial(apply, filter))
        for name, filter in views.items()
    ]
    if pane.filter and pane.filter not in views.values():
        options.append(picker.option("Save this filter as a view…", partial(_ask_name, pane)))
    options += [picker.option(one, partial(apply, one), "recent") for one in history(pane) if one not in views.values()]
    if views:
        options.append(picker.option("Delete a view…", ask_which))
    if not options:
        raise Unavailable("This pane has no saved or recent filters. Type one with {filter}, then {views} saves it.")
    picker.pick(pane.app, f"Views of {pane.NAME.capitalize()}", options)


def _ask_name(pane: Pane[Any]) -> None:
    from contextui.tui.dialogs import picker

    def offer(typed: str) -> list[picker.Option]:
        name = typed.strip() or pane.filter
        verb = "Replace the view" if name in _views(pane) else "Save as"
        return [picker.option(f"{verb} {quoted(name)}", partial(_save, pane, name, pane.filter))]

    pane.app.push_screen(picker.Picker(f"Name the view {pane.filter}", offer, hint="A name", height=1))


def _views(pane: Pane[Any]) -> dict[str, str]:
    stored = pane.app.state.get(f"{pane.NAME}.{VIEWS}", dict[str, object]())
    return {name: filter for name, filter in stored.items() if isinstance(filter, str)}


def _save(pane: Pane[Any], name: str, filter: str | None) -> None:
    """Save a view or, without a filter, delete it. Its filter then joins the recent ones, so nothing is lost."""
    views = _views(pane)
    add_to_history(pane, views.pop(name, ""))
    pane.app.state.set(f"{pane.NAME}.{VIEWS}", views | ({name: filter} if filter else {}))
    pane.app.show_message(f"{'Saved' if filter else 'Deleted'} the view {quoted(name)}.", "success")

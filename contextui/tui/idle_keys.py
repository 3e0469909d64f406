"""Explains a key that does nothing where it was pressed: what the key is for, and where it works."""

from textual import events
from textual.binding import Binding
from textual.widget import Widget

from contextui.text import listed
from contextui.tui.base_app import BaseApp
from contextui.tui.keymap import Action
from contextui.tui.main_screen import MainScreen

_PLACES = {
    "briefing": "in the briefing {briefing}",
    "graph": "in a note's graph {graph}",
    "activity": "in Activity {activity}",
    "reader": "in a text, after a search with {filter}",
    "dialog": "in a form",
}
"""Where the actions of an area work, for the areas that the main screen does not have."""
_MAX_ACTIONS = 2


def explain(app: BaseApp, main: MainScreen, event: events.Key) -> str:
    """Return why a key that no action took does nothing. It is empty if the focused field has a use for the key."""
    if app.focused and _is_for_field(app.focused, event):
        return ""
    key = event.character if event.is_printable and event.character and event.key != "space" else event.key
    actions = [action for action in app.keymap.bound_to(key) if action.area != "reader"] or app.keymap.bound_to(key)
    if not actions:
        way_out = "{help} lists the keys." if app.handler("help") else "{back} closes this."
        return f"[{key}] is not bound to anything. {app.keymap.fill(way_out)}"
    uses = (f"“{action.description}” {app.keymap.fill(_place(app, main, action))}" for action in actions[:_MAX_ACTIONS])
    return f"[{app.keymap.short_name(key)}] does nothing here. It is {', and '.join(uses)}."


def _is_for_field(field: Widget, event: events.Key) -> bool:
    editing = {binding.key for binding in Binding.make_bindings(field.BINDINGS)}
    return event.is_printable or event.key in {*editing, "enter", "left", "right"}


def _place(app: BaseApp, main: MainScreen, action: Action) -> str:
    """Return where an action works, as a template for `Keymap.fill`."""
    panes = [pane for pane in main.panes if app.methods(action.id, main.pane_handlers(pane))]
    if len(panes) == len(main.panes):
        return "on the main screen" + ("" if app.screen is main and not app.focused else ", where {back} leads")
    if panes:
        return "in " + listed(f"{pane.NAME.capitalize()} {{go_to_{pane.NAME}}}" for pane in panes)
    if action.area in app.keymap.actions and action.area not in _PLACES:
        return f"on the screen that {{{action.area}}} opens"
    return _PLACES.get(action.area, "on another screen")

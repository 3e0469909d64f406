"""The actions, listed to be read and run: the help and the palette."""

from collections.abc import Callable

from contextui.memory.items import Item
from contextui.text import fold
from contextui.tui.keymap import EVERYWHERE, Action
from contextui.tui.screens.finder import found
from contextui.tui.screens.picker import Option, Picker, narrowed
from contextui.tui.shell import Shell, View
from contextui.tui.text import REST, Cell

_SECTIONS = {**dict.fromkeys(EVERYWHERE, "Everywhere"), "mark": "Marking", "move": "Moving"}
_COMMANDS = {"connect": "init", "statistics": "stats", "briefing": "brief"}
"""The command line's names for actions, where they are not the id."""
_FILTERS = (
    'words  "a phrase"  -not  tag:a,b  kind:  key:glob*  id:',
    "status:  type:  priority:  plan:  parent:  branch:  by:",
    "session:  file:  since:2d  is:pinned|ready|expired|deleted",
)


def show_help(app: Shell, view: View) -> None:
    sections: dict[str, list[Option]] = {"Here": [], "Everywhere": [], "Marking": [], "Moving": []}
    for action in app.available(view):
        keys = Cell(app.keymap.label(action.id, all_keys=True), "bold primary", 17)
        sections[_SECTIONS.get(action.area, "Here")].append(_option(app, view, action, keys, action.description))
    if app.handler("filter", view):
        sections["Filters"] = [Option([Cell(line, "muted")], None) for line in _FILTERS]
    options = [
        one
        for name, listed in sections.items()
        if listed
        for one in (Option([], None), Option([Cell(name, "bold accent")], None), *listed)
    ][1:]
    app.push_screen(
        Picker("Keys", lambda typed: narrowed(options, typed), hint="Type to narrow the list; enter runs one")
    )


def show_palette(app: Shell, view: View, reveal: Callable[[Item], object]) -> None:
    actions = sorted(app.available(view), key=lambda action: action.area == "app")
    options = [
        _named(
            action,
            _option(
                app, view, action, Cell(f"{action.area}:", "muted", 13), action.description, app.keymap.label(action.id)
            ),
        )
        for action in actions
        if action.area not in ("move", "mark") and action.id != "palette"
    ]

    def source(typed: str) -> list[Option]:
        matching = sorted(narrowed(options, typed), key=lambda one: fold(typed) not in one.cells[-1].text.split())
        shown = [one._replace(cells=one.cells[:-1]) for one in matching]
        return shown + (found(app, typed, reveal) if len(typed.strip()) > 1 else [])

    app.push_screen(Picker("Run an action, or find a record", source, hint="An action, or a record's words or id"))


def _named(action: Action, option: Option) -> Option:
    """With a last cell that is matched but not shown."""
    names = f"{action.id} {action.id.replace('_', '-')} {_COMMANDS.get(action.id, '')}"
    return option._replace(cells=[*option.cells, Cell(names, "plain")])


def _option(app: Shell, view: View, action: Action, first: Cell, description: str, key: str = "") -> Option:
    role = "faint" if action.id in view.unavailable() else "plain"
    return Option([first, Cell(description, role, REST), Cell(f" {key}", "bold primary")], app.handler(action.id, view))

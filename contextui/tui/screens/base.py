"""The base class of full screens."""

from textual import getters

from contextui.actions import history
from contextui.model.items import Item
from contextui.tui.base_app import BaseApp, View
from contextui.tui.widgets.bars import Notice

NARROW = 100
"""Below this many columns, one pane shows at a time."""


class Page(View):
    """A full screen, with the actions that all of them have. A subclass must compose a `Notice`."""

    app = getters.app(BaseApp)

    def show_message(self, message: str, role: str) -> None:
        for notice in self.query_children(Notice):
            notice.show(message, role)

    def leave_for(self, item: Item) -> None:
        """Close this screen, and go to a record on the main screen."""
        self.app.reveal(item)

    def do_palette(self) -> None:
        from contextui.tui.dialogs import palette

        palette.show_palette(self.app, self)

    def do_help(self) -> None:
        from contextui.tui.dialogs import palette

        palette.show_help(self.app, self)

    def do_undo(self) -> None:
        self.app.write(history.undo)

    def do_redo(self) -> None:
        self.app.write(history.redo)

    def do_back(self) -> None:
        self.app.pop_screen()

    def do_suspend(self) -> None:
        self.app.action_suspend_process()

    def do_quit(self) -> None:
        self.app.exit()

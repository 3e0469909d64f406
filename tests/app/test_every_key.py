"""Every key, on every screen, either does something or says why not."""

import pytest
from textual import events
from textual.keys import _character_to_key

from contextui.tui.keymap import ACTIONS
from contextui.tui.screens.base import Page
from contextui.tui.screens.checkpoints import SplitScreen
from contextui.tui.widgets.bars import Notice
from contextui.tui.widgets.rows import RowList
from tests.app.driving import NARROW, running

UNBOUND = ["$", "f9"]
KEYS = [*dict.fromkeys(key for action in ACTIONS.values() for key in action.keys), *UNBOUND]
MOVES = {name for name, action in ACTIONS.items() if action.area == "move"} - {"open", "back"} | {
    "mark_up",
    "mark_down",
}
"""These may do nothing at the end of a list or text."""
LEAVING = {"quit", "suspend", "demo"}


class Explorer:
    """Presses every key on a screen, and then on each new kind of full screen that a key opened."""

    def __init__(self, ui):
        self.ui, self.app = ui, ui.app
        self.silent, self.visited, self._tried, self._writes = [], set(), set(), []
        self.app.write = lambda *arguments, **_: self._writes.append(arguments)  # A write always reports its outcome.

    async def explore(self, path):
        await self._go(path[:1])
        screen, onward = await self._go(path), []
        self.visited.add(type(screen).__name__)
        for key in KEYS:
            methods = self._methods(screen, key)
            if not methods:
                await self._press_idle(path, key)
                continue
            is_shared = methods.keys() <= {"help", "palette"}
            if (attempt := (is_shared or type(screen), tuple(methods.items()))) not in self._tried:
                self._tried.add(attempt)
                if methods.keys().isdisjoint(MOVES | LEAVING):
                    onward += await self._press_handled(path, key)
                    screen = await self._go(path)
        await self.ui.settle()
        for name, longer in onward:
            if name not in self.visited:
                await self.explore(longer)

    def _methods(self, screen, key):
        """Return the code that a key runs, by action. Code that was tried on this kind of screen is not tried again."""
        return {
            action.id: tuple(getattr(one, "__code__", one) for one in self.app.methods(action.id, screen.handlers()))
            for action in self.app.keymap.bound_to(key)
            if self.app.handler(action.id)
        }

    async def _press_idle(self, path, key):
        """Press a key that has no handler. Nothing is drawn in between, which keeps the test quick."""
        self.app.show_message("")
        name = _character_to_key(key) if len(key) == 1 and not key.isalnum() else key
        if not (key.isdigit() and isinstance(self.app.screen, SplitScreen)):  # It binds the digits by itself.
            await self.app.on_event(events.Key(name, key if len(key) == 1 else None))
            if not self.ui.message:
                self.silent.append((*path, key))

    async def _press_handled(self, path, key):
        screen, before = self.app.screen, self._appearance()
        await self.ui.press(key)
        if self.app.screen is screen and self._appearance() == before:
            self.silent.append((*path, key))
        return [(type(self.app.screen).__name__, [*path, key])] if isinstance(self.app.screen, Page) else []

    def _appearance(self):
        messages = [notice.message for notice in self.app.screen.query(Notice)]
        return self.ui.screen_text, messages, len(self._writes)

    async def _go(self, path):
        """Return to the screen at the end of a path of keys, in its first state."""
        if self.app.screen.focused and isinstance(self.app.screen, Page):
            await self.ui.press("escape")
        while len(self.app.screen_stack) > len(path):
            await self.app.pop_screen()
        for rows in self.app.screen.query(RowList):
            if rows.marks:
                rows.unmark()
        if self.app.screen is self.ui.main:
            self.ui.main.enter(self.ui.main.panes[int(path[0]) - 1])
        self.app.show_message("")
        await self.ui.press(*path[len(self.app.screen_stack) :])
        return self.app.screen


@pytest.mark.parametrize("project", ["demo", "memory"])
async def test_every_key_does_something_or_says_why_not(request, project, editor):
    editor("pass")
    async with running(request.getfixturevalue(project), NARROW) as ui:
        explorer = Explorer(ui)
        for pane in "43125":
            await explorer.explore([pane])
        await ui.press(UNBOUND[0])
    assert not explorer.silent
    assert {"InboxScreen", "ActivityScreen", "BriefingScreen", "ToldScreen", "StatisticsScreen"} <= explorer.visited
    assert "TimelineScreen" in explorer.visited and ("ConversationScreen" in explorer.visited) == (project == "demo")


async def test_a_reason_says_what_the_key_is_for_and_where_it_works(memory):
    async with running(memory) as ui:
        await ui.press("M")
        assert ui.message.endswith("“Move under another issue or plan” in Plans [1] and Board [5].")
        await ui.press("$")
        assert ui.message == "[$] is not bound to anything. [?] lists the keys."
        await ui.press("%", "s")
        assert ui.message == "[s] does nothing here. It is “Save a note” on the main screen, where [esc] leads."
        await ui.press("escape", "s", "$", "ctrl+a", "left")
        assert ui.message == ""
        await ui.press("ctrl+n")
        assert "“New plan” on the main screen" in ui.message


async def test_a_write_that_changes_nothing_says_so(memory):
    memory.save("First")
    async with running(memory) as ui:
        await ui.press("!", "enter")
        assert ui.message == "Nothing changed."

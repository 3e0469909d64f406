"""A user who presses keys at random, beside an agent who writes at random."""

import asyncio
from contextlib import suppress
from random import Random
from unittest.mock import patch

from textual import events
from textual.geometry import Size

from contextui import ContextuiError, StoreError
from contextui.store.database import Store
from contextui.tui.dialogs.form import Form
from contextui.tui.dialogs.picker import Picker
from contextui.tui.keymap import ACTIONS
from tests.support import purge

KEYS = sorted({key for action in ACTIONS.values() for key in action.keys} | {*"789", "ctrl+a", "ctrl+u", "ctrl+z"})
SIZES = [(60, 20), (80, 24), (100, 30), (140, 40), (200, 50), (99, 10), (20, 6), (3, 2), (120, 4)]
WORDS = [
    "stripe", "a", "retry", "tag:auth", "kind:", "is:deleted", "-is:ready", "since:2d", "plan:x", "id:", '"', "#db",
    "7d", "never", "[/x]", "[@click=app.quit]", "{open}", "{", "%s", "\\", "日本語", "é́", "shop/auth.py:3",
    "../..", "/",
]  # fmt: skip
PASTES = [
    *WORDS,
    "",
    " ",
    "- one\n  - two\n- [x] three",
    "\x1b]0;title\x07\u202e\0",
    "a\r\nb\tc",
    "👩‍👩‍👧 " * 40,
    "x" * 3000,
]
_SECONDS_TO_HANG = 90


class Monkey:
    def __init__(self, ui, agent, seed):
        self.ui, self.agent, self.random = ui, agent, Random(seed)
        self.screens_seen = set()
        self._rounds_broken = 0

    async def play(self, rounds):
        run_any = Store.run

        def run(store, query, *arguments):
            if self._rounds_broken and not (isinstance(query, str) and query == "ROLLBACK"):
                raise StoreError("The store cannot be read.")
            return run_any(store, query, *arguments)

        with patch.object(Store, "run", run):
            await self._play(rounds)

    async def _play(self, rounds):
        """Each round is a burst of input with no pause in it. What it does is printed, for a failure's report."""
        moves = {self.act: 30, self.answer: 14, self.press: 8, self.meddle: 4, self.click: 3, self.paste: 1}
        moves |= {self.resize: 1, self.break_store: 0.5}
        for _ in range(rounds):
            self._rounds_broken = max(self._rounds_broken - 1, 0)
            async with asyncio.timeout(_SECONDS_TO_HANG):
                for move in self.random.choices(list(moves), list(moves.values()), k=self.random.choice([1, 1, 2, 5])):
                    print(type(self.ui.app.screen).__name__, move.__name__, ascii(move())[:200])
                await self.ui.settle()
            if not self.ui.app.is_running or self.ui.app.return_code:
                return  # Leaving the app raises what stopped it.
            self.screens_seen.add(type(self.ui.app.screen).__name__)
            assert not {"\x1b", "\u202e", "\0"} & set(self.ui.screen_text)

    def act(self):
        """Run a random action of this screen, through the palette if it has no key."""
        view = self.ui.app.views[-1]
        if isinstance(view, Form | Picker):
            return self.answer()
        if view is not self.ui.main and self.random.random() < 0.12:
            return self._send("escape")
        action = self.random.choice(self.ui.app.available(view))
        return self._send(*action.keys[:1] or ["ctrl+p", *action.id, "enter"])

    def answer(self):
        """Fill in the open dialog and close it."""
        word, move = self.random.choice(WORDS), self.random.choice(["tab", "down", "right", "up"])
        keys = [[*word], [*word, "ctrl+s"], [*word, "enter"], [move, *word], [move, "enter"], ["enter"], ["escape"]]
        is_dialog = isinstance(self.ui.app.views[-1], Form | Picker) or self.ui.app.focused
        return self._send(*self.random.choice([*keys, ["escape", "down", "enter"]] if is_dialog else [[move]]))

    def press(self):
        return self._send(self.random.choice(KEYS))

    def paste(self):
        text = self.random.choice(PASTES)
        self.ui.app.post_message(events.Paste(text))
        return text

    def click(self):
        width, height = self.ui.app.size
        x, y = self.random.randrange(width), self.random.randrange(height)
        click = [events.MouseMove, events.MouseDown, events.MouseUp]
        kinds = self.random.choice([click, click, click * 2, [events.MouseScrollDown], [events.MouseScrollUp]])
        for kind in kinds:
            self.ui.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
        return x, y, [kind.__name__ for kind in kinds]

    def resize(self):
        size = Size(*self.random.choice(SIZES))
        self.ui.app._driver._size = size
        self.ui.app.post_message(events.Resize(size, size))
        return size

    def break_store(self):
        """Make every query fail for a few rounds, as on a disk that was removed."""
        self._rounds_broken = 4

    def meddle(self):
        """Have the agent change the record that the user is looking at."""
        memory, text = self.agent, self.random.choice(PASTES)
        uid, name = self.ui.main.pane.cursor.key or "none", f"name-{self.random.randrange(5)}"
        writes = {
            "save": lambda: memory.save(text, key=name, tags=[name]),
            "supersede": lambda: memory.save(text, supersedes=[uid]),
            "thread": lambda: memory.open_thread(text),
            "plan": lambda: memory.create_plan(text, "- one\n  - two\n- three"),
            "child": lambda: memory.create_issue(text, parent=uid),
            "close": lambda: memory.close_issue(uid),
            "checkpoint": lambda: memory.create_checkpoint(name),
            "append": lambda: memory.edit(uid, append=text),
            "delete": lambda: memory.delete(uid),
            "purge": lambda: purge(memory, uid),
            "undo": lambda: memory.undo(),
            "conflict": lambda: _disagree(memory, name, text),
        }
        verb = self.random.choice(list(writes))
        with suppress(ContextuiError):
            writes[verb]()
        return verb, uid, text

    def _send(self, *keys):
        self.ui.send(*keys)
        return keys


def _disagree(memory, key, text):
    memory.save("As it was", key=key, scope="project")
    memory.start_branch(key)
    memory.save(f"One side {text}", key=key)
    memory.save("The other side", key=key, scope="project")
    memory.merge_branch()

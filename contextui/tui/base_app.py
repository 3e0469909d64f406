"""What every screen relies on: keys handled in order, writes off the screen's thread, and messages."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Thread
from typing import Any, TypeVar

from textual.actions import SkipAction
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from contextui.core.history import activity
from contextui.core.sieve import Sieve
from contextui.core.work import holdings
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.model.items import Item
from contextui.tui.keymap import Action, Keymap
from contextui.tui.themes import RoleStyles

T = TypeVar("T")
Hints = list[tuple[str, str]]
"""For the key bar: action ids, each with a word for what it does here."""

_KEYS_WAIT_FOR_A_WRITE = 0.5
# With the Kitty keyboard protocol, Textual gives the keypad's keys names of their own.
_KEYPAD_NAMES = {
    "/": "divide",
    "*": "multiply",
    "-": "subtract",
    "+": "add",
    "=": "equal",
    ".": "decimal",
    ",": "separator",
}


def textual_bindings(keymap: Keymap) -> list[BindingType]:
    """Return a Textual binding for each key of each action.

    They have priority, because Textual runs such a binding to its end before it takes the next key.
    """
    return [
        Binding(name, f"perform({action.id!r}, {key!r})", action.description, priority=True)
        for action in keymap.actions.values()
        for key in action.keys
        for name in filter(None, ("comma" if key == "," else key, _KEYPAD_NAMES.get(key)))
    ]


class Unavailable(ContextuiError):
    """An action that does not apply just now. Its message is one of ours, with `{action}` for a key."""


class View(Screen[None]):
    """A screen of this app."""

    AUTO_FOCUS = ""
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.ready = asyncio.Event()

    def on_mount(self) -> None:
        self.ready.set()  # Textual calls this after the subclasses' own.

    def handlers(self) -> list[object]:
        """Whatever has `do_` methods just now, innermost first."""
        return [self]

    def unavailable(self) -> Collection[str]:
        """The actions to dim. Running one says why."""
        return ()

    def is_text(self, character: str) -> bool:
        """Whether a printable key goes to the focused field, rather than to its action."""
        return True

    def reload(self) -> None:
        """The store has changed."""

    def say(self, message: str, role: str) -> None:
        """Show a message; an empty one clears it."""


class BaseApp(App[str], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    look: RoleStyles

    def __init__(self, space: Workspace, **options: Any) -> None:
        super().__init__(**options)
        self.space = space
        self.keymap = Keymap(space.settings.keymap)
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._writes: set[asyncio.Task[None]] = set()
        self._unwaited_writes: set[asyncio.Task[None]] = set()
        self._mounting: list[Awaitable[Any]] = []
        self.sieve, self._data_version = Sieve(space), space.store.data_version()

    def adopt(self, sieve: Sieve, data_version: int) -> None:
        """Start from what was read ahead, when the store was at that version."""
        self.sieve, self._data_version = sieve, data_version

    @property
    def views(self) -> list[View]:
        return [screen for screen in self.screen_stack if isinstance(screen, View)]

    async def action_perform(self, name: str, key: str) -> None:
        """Run the action that a key is bound to, or pass the key on if it is not for that action just now.

        This waits for earlier keys to take effect and then for its own, so that typing ahead works.
        """
        await self._catch_up()
        if not self.views:  # The app has shut down meanwhile.
            return
        if self._is_for_field(key) or (method := self.handler(name)) is None:
            raise SkipAction
        self.say("")
        with self.reporting():
            if method() is NotImplemented:
                raise SkipAction
        await self._catch_up()

    def handler(self, name: str, view: View | None = None) -> Callable[[], object] | None:
        """The method for an action. One that returns NotImplemented leaves its key to the focused field."""
        methods = (getattr(handler, f"do_{name}", None) for handler in (view or self.views[-1]).handlers())
        return next(filter(None, methods), None)

    def available(self, view: View) -> list[Action]:
        return [action for action in self.keymap.actions.values() if self.handler(action.id, view)]

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show a failure as a sentence."""
        try:
            yield
        except Unavailable as reason:
            self.say(self.keymap.fill(str(reason)), "warning")
        except ContextuiError as error:
            self.say(str(error), "error")

    def say(self, message: str, role: str = "plain") -> None:
        for view in self.views[-1:]:
            view.say(message, role)

    def reveal(self, item: Item) -> None:
        """Put the main screen's cursor on a record."""
        raise NotImplementedError

    def before_next_key(self, mounting: Awaitable[Any]) -> None:
        self._mounting.append(mounting)

    def write(
        self,
        work: Callable[[Workspace], T],
        then: Callable[[T], object] | None = None,
        *,
        failed: Callable[[ContextuiError], object] | None = None,
        note: str = "",
    ) -> None:
        """Change the store, reload, call `then` with the result, and say what was done, with `note`."""
        task = asyncio.create_task(self._write(self.space, work, then, failed, note))
        task.add_done_callback(self._finished)
        self._writes.add(task)
        self._unwaited_writes.add(task)

    def poll(self) -> None:
        with self.reporting():
            if self.space.store.data_version() != self._data_version:
                self.reload()

    def reload(self) -> None:
        with self.reporting():
            self._data_version = self.space.store.data_version()
            fresh = self.space.fresh()
            fresh.settings.chosen  # noqa: B018 (a broken file must leave the last good settings in force)
            self.space = fresh
        self.sieve = Sieve(self.space)
        with self.reporting():
            for view in self.views:
                if view.ready.is_set():
                    view.reload()

    async def idle(self) -> None:
        """Return once every write has ended."""
        while self._writes:
            await asyncio.wait(self._writes)

    def on_unmount(self) -> None:
        self._writer.submit(self.space.store.close)
        self._writer.shutdown()

    def _is_for_field(self, key: str) -> bool:
        """Return whether the key is text for the focused field, or copies what is selected there."""
        if self.focused is None:
            return False
        if key == "ctrl+c":
            return bool(getattr(self.focused, "selected_text", None))
        character = " " if key == "space" else key
        return len(character) == 1 and self.views[-1].is_text(character)

    async def _catch_up(self) -> None:
        """Wait for what earlier keys set off: text going into a field, a write, or a screen opening."""
        if self.views and self.focused:
            await _drained(self.focused)
        if self._unwaited_writes:
            writes, self._unwaited_writes = self._unwaited_writes, set()
            _, slow = await asyncio.wait(writes, timeout=_KEYS_WAIT_FOR_A_WRITE)
            if slow:
                self.say("Writing… If another process holds the store, this waits for it.", "warning")
        while self._mounting:
            await self._mounting.pop(0)
        for view in self.views[-1:]:
            await view.ready.wait()

    async def _write(
        self,
        base: Workspace,
        work: Callable[[Workspace], T],
        then: Callable[[T], object] | None,
        failed: Callable[[ContextuiError], object] | None,
        note: str,
    ) -> None:
        def run() -> tuple[T, str]:
            space = base.fresh()
            return work(space), self._account(space, note)

        try:
            result, account = await asyncio.get_running_loop().run_in_executor(self._writer, run)
        except ContextuiError as error:
            self.reload()
            if failed:
                failed(error)
            else:
                self.say(str(error), "error")
            return
        self.reload()
        with self.reporting():
            if then:
                then(result)
            self.say(account, "success")

    def _account(self, space: Workspace, note: str) -> str:
        sentences = [*holdings.take_losses(space), *space.take_notices(), note]
        if space.last_operation:
            operation = activity.load(space, space.last_operation)
            sentences.insert(0, f"{operation.summary[0].upper()}{operation.summary[1:]}.")
            way_back = {"undo": "Redo with {redo}.", "purge": ""}.get(operation.verb, "Undo with {undo}.")
            sentences.append(self.keymap.fill(way_back))
        return " ".join(filter(None, sentences))

    def _finished(self, task: "asyncio.Task[None]") -> None:
        self._writes.discard(task)
        if not task.cancelled() and task.exception():
            self.call_later(task.result)  # Raised in the app's message loop, a bug stops the app with a traceback.


async def _drained(field: Widget) -> None:
    """Wait until a field has dealt with what was sent to it."""
    done = asyncio.Event()
    if field.call_later(done.set):
        await asyncio.wait([asyncio.create_task(done.wait())], timeout=1)


async def in_thread(space: Workspace, work: Callable[[Workspace], T]) -> T:
    """On a thread, and so a connection, of its own. Give it a workspace that the screen is not using."""

    def run() -> T:
        with closing(space.store):
            return work(space)

    return await asyncio.to_thread(run)


async def in_daemon_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, whose threads are joined at exit. The work must be safe to abandon at any point."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)

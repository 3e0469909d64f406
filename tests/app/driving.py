"""Helpers that drive the app by keyboard and read its screen."""

import asyncio
from contextlib import asynccontextmanager

from textual import events, pilot
from textual.keys import _character_to_key

from contextui.tui.app import create_app
from contextui.tui.widgets.bars import Notice
from contextui.tui.widgets.text_view import TextView
from tests.support import TIMEOUT

WIDE, NARROW, SMALLEST = (140, 40), (80, 24), (60, 20)


async def wait_until_idle(*_):
    """Return once the event loop has nothing to run. Timers and threads are not waited for: use `Driver.until`.

    This replaces the wait in `Pilot.pause`, which sleeps until the process uses little CPU time. That is slow, and
    ends too early on a busy machine.
    """
    ready = asyncio.get_running_loop()._ready
    await asyncio.sleep(0)
    while ready:
        await asyncio.sleep(0)


pilot.wait_for_idle = wait_until_idle


class Driver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def main(self):
        return self.app.main

    @property
    def message(self):
        return self.app.screen.query_one(Notice).message

    @property
    def screen_text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def send(self, *keys):
        """Send keys without waiting between them, as fast typing or a paste into tmux does."""
        for key in keys:
            character = {"space": " "}.get(key, key if len(key) == 1 else None)
            name = _character_to_key(key) if len(key) == 1 and not key.isalnum() else key
            self.app.post_message(events.Key(name, character))

    async def press(self, *keys):
        self.send(*keys)
        await self.settle()

    async def type(self, text, *then):
        await self.press(*({"\n": "enter", " ": "space"}.get(character, character) for character in text), *then)

    async def run(self, action):
        """Run an action from the palette, by its description."""
        await self.press("ctrl+p")
        await self.type(action, "enter")

    async def settle(self):
        """Wait until every key is handled, every write has ended, and the screen shows the result."""
        await self.pilot.pause()
        await self.app.idle()
        self.app.poll()
        await self._lay_out()
        for pager in self.app.screen.query(TextView):
            pager.draw()
        await self._lay_out()

    async def _lay_out(self):
        """Pause until the layout is final, since a widget that is resized may resize others."""
        async with asyncio.timeout(TIMEOUT):
            await self.pilot.pause()
            await wait_until_idle()
            while self.app.is_running and (self.app._resize_timer or self.app.screen._layout_required):
                await self.pilot.pause()
                await wait_until_idle()

    async def count_needs(self):
        """Have the top bar read the Inbox now, rather than at its next check."""
        await self.main.top_bar.check_needs()
        await self.settle()

    async def until(self, condition):
        async with asyncio.timeout(TIMEOUT):
            while not condition():
                await asyncio.sleep(0.02)


@asynccontextmanager
async def running(memory, size=WIDE, theme=None):
    async with create_app(memory.space, theme).run_test(size=size) as pilot:
        driver = Driver(pilot)
        await driver.settle()
        yield driver
        # Unlike quitting, `run_test` removes the screens while keys are still queued.
        await driver.until(lambda: not (driver.app.is_running and driver.app.message_queue_size))


def stored(memory, reference):
    return memory.show(reference)


def titles(listing):
    return [item.title for item in listing]

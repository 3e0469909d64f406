"""Redraw the pictures and the recording in this folder from the demo: `python -m screenshots [NAME...]`."""

import asyncio
import os
import re
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from textual.pilot import Pilot

from contextui.actions.demo import sample_project
from contextui.clock import to_moment
from contextui.tui.app import create_app
from screenshots.recording import Frame, animate

NOW = to_moment(datetime(2026, 3, 10, 15, 0, tzinfo=UTC))
SETTLE_SECONDS = 0.4


class Step(NamedTuple):
    """One frame of the recording. `label` names the keys, and the screen must then show the text `expected`."""

    keys: Sequence[str]
    label: str
    caption: str
    expected: str
    seconds: float = 2.2


PICTURES = {
    "main": ("dark", (124, 38), []),
    "inbox": ("dark", (124, 26), ["0", "j"]),
    "board": ("light", (150, 44), ["5", "z"]),
    "split": ("dark", (140, 28), ["S", "j"]),
    "restore": ("dark", (110, 18), ["r"]),
    "briefing": ("dark", (150, 30), ["b", "j", "j", "j"]),
    "told": ("dark", (140, 26), ["w", "j", "j", "-", *"jjjjj"]),
    "history": ("dark", (140, 26), ["6", "G", "k"]),
    "conversation": ("light", (140, 36), ["6", "G", "k", "enter", "j", "j", "j", "j"]),
    "activity": ("light", (124, 28), ["a", "j"]),
}
TOUR_SIZE = (120, 34)
TOUR = [
    Step([], "contextui", "What your agents know, what they are doing, and what needs you", "Inbox", 3),
    Step(["0"], "0", "The Inbox has everything that needs you. An agent asks a question", "rate-limited"),
    Step(["enter", *"Yes, 60 a minute."], "Enter", "Answer it", "Yes, 60 a minute.", 1.4),
    Step(["enter"], "Enter", "An agent has pinned the opposite of your rule", "Never run migrations", 2.6),
    Step(["r"], "r", "Taken back. Next is chatter, gathered in one entry", "Ran the tests", 1.8),
    Step(["d"], "d", "Deleted. A new decision reverses an old one", "during checkout"),
    Step(["enter"], "Enter", "Replaced. This note cites code that has changed", "leeway=5"),
    Step(["escape", "5", "z"], "Esc 5 z", "The board shows who is working on what", "@codex"),
    Step(["b"], "b", "The briefing is what an agent is told next, with your answer", "Yes, 60 a minute.", 3),
]


@asynccontextmanager
async def open_demo(theme: str, size: tuple[int, int]) -> AsyncIterator[Pilot]:
    with sample_project(lambda: NOW) as space:
        async with create_app(space, theme).run_test(size=size) as pilot:
            await capture(pilot, [])
            yield pilot


async def capture(pilot: Pilot, keys: Sequence[str]) -> str:
    """Press the keys, wait until the screen has stopped changing, and return it as an SVG."""
    await pilot.press(*keys)
    previous = None
    while True:
        await pilot.app.idle()
        await pilot.app.main.top_bar.check_needs()
        for field in pilot.app.screen.query("Input, TextArea"):
            field.cursor_blink = False
        await pilot.pause(SETTLE_SECONDS)
        picture = re.sub(r"terminal-\d+", "terminal", pilot.app.export_screenshot(simplify=True))
        if picture == previous:
            return picture
        previous = picture


async def draw(theme: str, size: tuple[int, int], keys: Sequence[str]) -> str:
    async with open_demo(theme, size) as pilot:
        return await capture(pilot, keys)


async def record() -> str:
    frames = []
    async with open_demo("dark", TOUR_SIZE) as pilot:
        for step in TOUR:
            picture = await capture(pilot, step.keys)
            if step.expected not in re.sub("<.*?>", "", picture).replace("&#160;", " "):
                raise SystemExit(f"The step “{step.caption}” no longer shows “{step.expected}”. Update TOUR.")
            frames.append(Frame(picture, step.label, step.caption, step.seconds))
    return animate(frames, "A tour of contextui")


def main(names: Sequence[str]) -> None:
    known = [*PICTURES, "tour"]
    if unknown := set(names).difference(known):
        raise SystemExit(f"There is no picture named {min(unknown)}. Choose from {', '.join(known)}.")
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as home:  # The user's settings and search model would change the pictures.
        os.environ.update(TZ="UTC", CONTEXTUI_HOME=home, CONTEXTUI_MODEL="none")
        time.tzset()
        for name in names or known:
            path = Path(__file__).with_name(f"{name}.svg")
            path.write_text(asyncio.run(record() if name == "tour" else draw(*PICTURES[name])), encoding="utf-8")
            print(path)


if __name__ == "__main__":
    main(sys.argv[1:])

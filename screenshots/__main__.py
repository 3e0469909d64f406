"""Redraw the pictures in this folder from the demo: `python -m screenshots`."""

import asyncio
import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from contextui.actions.demo import sample_project
from contextui.clock import to_moment
from contextui.tui.app import create_app

NOW = to_moment(datetime(2026, 3, 10, 15, 0, tzinfo=UTC))
PICTURES = {
    "main": ("dark", (124, 38), []),
    "board": ("light", (150, 26), ["5", "z"]),
    "split": ("dark", (110, 18), ["S", "j"]),
    "restore": ("dark", (110, 18), ["r"]),
    "briefing": ("dark", (124, 30), ["b", "j", "j", "j"]),
    "drift": ("dark", (110, 20), ["V"]),
    "activity": ("light", (124, 22), ["a", "j"]),
}


async def draw(theme: str, size: tuple[int, int], keys: list[str]) -> str:
    with sample_project(lambda: NOW) as space:
        app = create_app(space, theme)
        async with app.run_test(size=size) as pilot:
            await pilot.press(*keys)
            await pilot.pause(0.3)
            return re.sub(r"terminal-\d+", "terminal", app.export_screenshot(simplify=True))


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    os.environ["TZ"] = "UTC"
    time.tzset()
    for name, picture in PICTURES.items():
        path = Path(__file__).with_name(f"{name}.svg")
        path.write_text(asyncio.run(draw(*picture)), encoding="utf-8")
        print(path)

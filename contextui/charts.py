"""Small text charts for the app and the command line. They can be read without colour."""

from collections.abc import Sequence
from datetime import date

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def bar(count: int, most: int, width: int) -> str:
    """Return a horizontal bar that is `width` cells long for `most`. Any count above zero gets at least one cell."""
    return "■" * max(round(width * count / most), 1) if count and width > 0 else ""


def columns(counts: Sequence[int], height: int, step: int) -> list[str]:
    """Return the lines of a column chart, top first, with one column for each count and `step` cells between them."""
    most = max(counts, default=0)
    levels = [count and max(round(8 * height * count / most), 1) for count in counts]
    return [
        "".join((_EIGHTHS[min(max(level - 8 * row, 0), 8)] * max(step - 1, 1)).ljust(step) for level in levels)
        for row in reversed(range(height))
    ]


def day_axis(days: Sequence[str], step: int) -> tuple[str, str]:
    """Return the axis line and the labels for a column chart of days. `days` are ISO dates, and the last is today."""
    width = len(days) * step - (step > 1)
    labels = "today".rjust(width)
    for index in range(len(days) - 8, -1, -7):
        day, place = date.fromisoformat(days[index]), index * step
        label = f"{day.day} {day:%b}"
        if not labels[place : place + len(label) + 2].strip():
            labels = labels[:place] + label + labels[place + len(label) :]
    return "─" * width, labels

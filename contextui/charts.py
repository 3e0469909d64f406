"""Small charts as text, for the app and the command line. They say everything by length, and nothing by colour."""

from collections.abc import Sequence
from datetime import date

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def bar(count: int, most: int, width: int) -> str:
    """Whatever is more than nothing shows."""
    return "■" * max(round(width * count / most), 1) if count and width > 0 else ""


def columns(counts: Sequence[int], height: int, step: int) -> list[str]:
    """The lines, from the top, of a column for each count, `step` cells apart."""
    most = max(counts, default=0)
    levels = [count and max(round(8 * height * count / most), 1) for count in counts]
    return [
        "".join((_EIGHTHS[min(max(level - 8 * row, 0), 8)] * max(step - 1, 1)).ljust(step) for level in levels)
        for row in reversed(range(height))
    ]


def day_axis(days: Sequence[str], step: int) -> tuple[str, str]:
    """The rule under the columns of ISO dates that end today, and its labels: one for each week that has room."""
    width = len(days) * step - (step > 1)
    labels = "today".rjust(width)
    for index in range(len(days) - 8, -1, -7):
        day, place = date.fromisoformat(days[index]), index * step
        label = f"{day.day} {day:%b}"
        if not labels[place : place + len(label) + 2].strip():
            labels = labels[:place] + label + labels[place + len(label) :]
    return "─" * width, labels

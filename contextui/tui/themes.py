"""The app's own two themes, beside Textual's."""

from textual.theme import BUILTIN_THEMES, Theme

from contextui.errors import BadInput
from contextui.text import did_you_mean, quoted

OWN = (
    Theme(
        name="contextui-dark",
        primary="#6ea8fe",
        secondary="#4fc1b0",
        accent="#c39bf5",
        success="#7ccf8b",
        warning="#e6b566",
        error="#f2788a",
        foreground="#d9dee8",
        background="#14171f",
        surface="#1d222d",
        panel="#262c3a",
    ),
    Theme(
        name="contextui-light",
        primary="#1f5fcc",
        secondary="#0b7468",
        accent="#7c3fc4",
        success="#1c7534",
        warning="#8f5a00",
        error="#c02640",
        foreground="#22272f",
        background="#fbfaf7",
        surface="#efede7",
        panel="#e4e1d9",
        dark=False,
    ),
)
NAMES = (*(theme.name for theme in OWN), *sorted(BUILTIN_THEMES))


def check(name: str) -> str:
    """The theme's full name; `dark` and `light` are short for our own."""
    full = f"contextui-{name}" if name in ("dark", "light") else name
    if full not in NAMES:
        raise BadInput(f"There is no theme {quoted(name)}.{did_you_mean(name, NAMES)} Use one of: {', '.join(NAMES)}.")
    return full

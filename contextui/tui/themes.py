"""The app's two themes, the styles derived from any theme, and the filter for terminals without Unicode."""

from collections.abc import Mapping

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES, Theme

from contextui.errors import BadInput
from contextui.text import did_you_mean, quoted

OWN_THEMES = (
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
NAMES = (*(theme.name for theme in OWN_THEMES), *sorted(BUILTIN_THEMES))


def check(name: str) -> str:
    """Return a theme's full name, or raise `BadInput`. `dark` and `light` are short for contextui's themes."""
    full = f"contextui-{name}" if name in ("dark", "light") else name
    if full not in NAMES:
        raise BadInput(f"There is no theme {quoted(name)}.{did_you_mean(name, NAMES)} Use one of: {', '.join(NAMES)}.")
    return full


_COLOURS = ("primary", "secondary", "accent", "success", "warning", "error")
_ASCII = str.maketrans("╭╮╰╯┏┓┗┛─━│┃▌▕●○◆◇✓✗→←↑↓▸▾▰▱◷⊘↳‹›·…“”•≠", '++++++++-=||>|*o*-x-><^v>v#-w!`<>-~""*~')
_ASCII |= str.maketrans("├═▁▂▃▄▅▆▇█■≈", "+=_..::####=")


class RoleStyles:
    """Maps roles to styles in the current theme.

    A role is a theme colour such as `primary`, or `plain`, `muted`, `faint`, `bold`, `strike`, `match`, `cursor` or
    `resting` (the cursor of an inactive list). Several roles can be combined with spaces.
    """

    def __init__(self, theme: Theme, variables: Mapping[str, str]) -> None:
        self._styles = {"plain": Style(), "bold": Style(bold=True), "strike": Style(strike=True)}
        self._styles["match"] = Style(bold=True, underline=True)
        is_ours = theme.name.startswith("contextui")  # Other themes need Textual's text-* shades for contrast.
        for name in _COLOURS:
            colour = getattr(theme, name) if is_ours else variables[f"text-{name}"]
            self._styles[name] = Style(color=Color.parse(colour).rich_color)
        if theme.ansi:
            self._styles |= dict.fromkeys(("muted", "faint"), Style(dim=True))
            self._styles |= {"cursor": Style(reverse=True, color="default", dim=False), "resting": Style(bold=True)}
            return
        foreground, background, primary = (
            Color.parse(variables[name]) for name in ("foreground", "background", "primary")
        )
        self._styles |= {
            "muted": Style(color=foreground.blend(background, 0.31, 1).rich_color),
            "faint": Style(color=foreground.blend(background, 0.6, 1).rich_color),
            "cursor": Style(bgcolor=background.blend(primary, 0.24 if theme.dark else 0.16, 1).rich_color),
            "resting": Style(bgcolor=background.blend(foreground, 0.07, 1).rich_color),
        }

    def __getitem__(self, role: str) -> Style:
        if role not in self._styles:
            self._styles[role] = Style.combine(self._styles[part] for part in role.split())
        return self._styles[role]


class AsciiFilter(LineFilter):
    """Replaces the icons and box-drawing characters with ASCII as each line is drawn."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(_ASCII), style, control) for text, style, control in segments]

"""Joins Textual's screenshots into one animated SVG, without scripts or web fonts, which GitHub would block."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate, groupby
from typing import NamedTuple
from xml.etree import ElementTree

_SVG = "{http://www.w3.org/2000/svg}"
_MARGIN, _CAPTION_HEIGHT, _KEY_PADDING, _CAPTION_CHARACTER_WIDTH = 10, 64, 14, 14.5
_STYLE = """
text { font: 20px "Fira Code", "DejaVu Sans Mono", Menlo, Consolas, monospace; font-variant-ligatures: none }
.screen rect { shape-rendering: crispEdges }
.caption { font-size: 24px; fill: #f0f0f0 }
.key { font-size: 24px; font-weight: bold; fill: #16181d; text-anchor: middle }
.frame { visibility: hidden; animation: %gs step-end infinite }
.frame:first-of-type { visibility: visible }
"""


class Frame(NamedTuple):
    """A screenshot, the key that led to it, and how long it is shown."""

    screenshot: str
    key: str
    caption: str
    seconds: float


def animate(frames: Sequence[Frame], title: str) -> str:
    """Return an SVG that shows the frames in a loop. A viewer that does not animate shows the first."""
    area = ElementTree.fromstring(frames[0].screenshot).find(f"{_SVG}defs/{_SVG}clipPath/{_SVG}rect").attrib
    width, height = float(area["width"]) + 2 * _MARGIN, float(area["height"]) + _MARGIN + _CAPTION_HEIGHT
    times = [0, *accumulate(frame.seconds for frame in frames)]
    classes: dict[str, str] = {}
    rules, groups = [_STYLE % times[-1]], []
    for number, frame in enumerate(frames):
        start, end = (time / times[-1] for time in times[number : number + 2])
        rules.append(
            f"@keyframes f{number} {{ 0% {{ visibility: hidden }} {start:.2%} {{ visibility: visible }} "
            f"{end:.2%}, 100% {{ visibility: hidden }} }}"
        )
        progress = (width - 2 * _MARGIN) * end
        groups.append(
            f'<g class="frame" style="animation-name: f{number}">{_caption(frame)}'
            f'<rect y="{height - 5:g}" x="{_MARGIN}" width="{progress:g}" height="3" fill="#7aa2f7"/>'
            f'<g class="screen" transform="translate({_MARGIN} {_CAPTION_HEIGHT})">'
            f"{''.join(_shapes(frame.screenshot, classes))}</g></g>"
        )
    rules += (f".{name} {{ {style} }}" for style, name in classes.items())
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height:g}" role="img">',
            f"<title>{escape(title)}</title>",
            "<style>",
            *rules,
            "</style>",
            f'<rect width="{width:g}" height="{height:g}" rx="10" fill="#2b2f3a"/>',
            *groups,
            "</svg>\n",
        ]
    )


def _caption(frame: Frame) -> str:
    """Draw the key as a keycap, and the caption beside it."""
    left, width = 2 * _MARGIN, len(frame.key) * _CAPTION_CHARACTER_WIDTH + 2 * _KEY_PADDING
    return (
        f'<rect x="{left}" y="13" width="{width:g}" height="38" rx="7" fill="#ffd479"/>'
        f'<text class="key" x="{left + width / 2:g}" y="40">{escape(frame.key)}</text>'
        f'<text class="caption" x="{2 * left + width:g}" y="40">{escape(frame.caption)}</text>'
    )


def _shapes(screenshot: str, classes: dict[str, str]) -> Iterator[str]:
    """Yield a screenshot's backgrounds and texts in a short form, and add their styles to the shared `classes`."""
    styles = dict(re.findall(r"\.(\S+-r\d+) \{ (.*?) \}", screenshot))
    terminal = ElementTree.fromstring(screenshot).find(f"{_SVG}g[@clip-path]")
    cells = (rect.attrib for rect in terminal.findall(f"{_SVG}rect"))
    for (y, height, fill), run in groupby(cells, lambda cell: (cell["y"], cell["height"], cell["fill"])):
        adjacent = list(run)
        width = sum(float(cell["width"]) for cell in adjacent)
        yield f'<rect x="{adjacent[0]["x"]}" y="{y}" width="{width:g}" height="{height}" fill="{fill}"/>'
    for text in terminal.iter(f"{_SVG}text"):
        if text.text.strip():
            name = classes.setdefault(styles[text.get("class")], f"s{len(classes)}")
            place = " ".join(f'{attribute}="{text.get(attribute)}"' for attribute in ("x", "y", "textLength"))
            yield f'<text class="{name}" {place}>{escape(text.text, quote=False)}</text>'

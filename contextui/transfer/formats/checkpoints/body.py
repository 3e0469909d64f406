"""The Markdown of a checkpoint file: its title, its four sections, and any others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from contextui.core.outline import checkbox, label_role
from contextui.text import fold

_NAMES = {
    "summary": r"summary",
    "decisions": r"(?:key )?decisions(?: made)?",
    "remaining": r"remaining(?: work| tasks| steps)?|next steps",
    "notes": r"notes?",
}
_SUFFIX = r"\s*(?:[(（\[【/／:：|–—]|\s-).*"
_TITLE = re.compile(r"(?:working on|completed|checkpoint)\s*[:：]\s*", re.IGNORECASE)
_MARKER = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s+")
_NOTHING = ("none", "nothing", "n/a", "-")
_PARSER = MarkdownIt().disable(["html_block", "inline", "reference"])


@dataclass
class Body:
    title: str | None = None
    sections: dict[str, str] = field(default_factory=dict)
    """Those of `summary`, `decisions`, `remaining` and `notes` that it has."""
    others: list[tuple[str, str]] = field(default_factory=list)


class _Heading(NamedTuple):
    start: int
    end: int
    level: int
    text: str
    section: str | None


def read(text: str) -> Body:
    lines, body = text.split("\n"), Body()
    headings = list(_headings(text))
    # Deeper headings than the four sections' are part of their text.
    depth = min((heading.level for heading in headings if heading.section), default=0)
    first = headings[0] if headings else None
    title = first if first and not first.section and _is_title(first, depth) else None
    met: set[str | None] = {None}
    starts = []
    for heading in headings:
        if heading is title or heading.level <= depth or heading.section not in met:
            starts.append(heading)
            met.add(heading.section)
    opening = [_between(lines, 0, starts[0].start if starts else len(lines))]
    sections: dict[str, list[str]] = {}
    for heading, end in zip(starts, [*(heading.start for heading in starts[1:]), len(lines)], strict=False):
        content = _between(lines, heading.end, end)
        if heading is title:
            body.title = _TITLE.sub("", heading.text, count=1) if _TITLE.match(heading.text) else heading.text
            opening.append(content)
        elif heading.section:
            sections.setdefault(heading.section, []).append(content)
        elif content:
            body.others.append((heading.text, content))
    body.sections = {name: _joined(*contents) for name, contents in sections.items()}
    if summary := _joined(*opening, body.sections.get("summary", "")):
        body.sections["summary"] = summary
    return body


def remaining_items(text: str) -> tuple[list[str], bool]:
    """The unticked items of Remaining Work, and whether they are all that it says.

    They are its top-level list items and steps in bold; failing those, its subheadings; failing those, its lines.
    Nothing under a label such as `Out of scope:` is one, nor a plain item beside an unticked box.
    """
    lines, tokens = text.split("\n"), _PARSER.parse(text)
    found: dict[str, list[range]] = {"items": [], "headings": [], "lines": []}
    in_step = is_excluded = False
    for token, following in pairwise(tokens):
        if not token.map:
            continue
        if token.type in ("heading_open", "paragraph_open") and not token.level:
            is_excluded = label_role(following.content.rpartition("\n")[2]) == "excluded"
        if is_excluded:
            continue
        if token.type == "list_item_open" and token.level == 1 and not in_step:
            is_wrapped = following.type == "paragraph_open" and following.map and following.map[0] == token.map[0]
            found["items"].append(
                range(token.map[0], following.map[1] if is_wrapped and following.map else token.map[0] + 1)
            )
        elif token.type == "heading_open" and not token.level:
            in_step = False
            found["headings"].append(range(token.map[0], token.map[0] + 1))
        elif token.type == "paragraph_open" and not token.level:
            if re.match(r"\*\*(?:step\s*)?\d", following.content, re.IGNORECASE):
                in_step = True  # A list under it gives its details.
                found["items"].append(range(token.map[0], token.map[0] + 1))
            else:
                found["lines"] += (range(number, number + 1) for number in range(*token.map))
    texts = {
        span: _item(lines[span.start : span.stop]) for span in found["items"] or found["headings"] or found["lines"]
    }
    boxes = {span: box for span, item in texts.items() if (box := checkbox(item))}
    unticked = {span: box.text for span, box in boxes.items() if box.status != "closed"}
    work = unticked or {span: item for span, item in texts.items() if span not in boxes}
    told = {number for span in work for number in span}
    is_all = all(number in told for number, line in enumerate(lines) if line.strip())
    return [item for item in work.values() if fold(item).strip("._*()") not in _NOTHING], is_all


def _item(lines: list[str]) -> str:
    item = " ".join(" ".join(lines).split())
    return item[marker.end() :] if (marker := _MARKER.match(item)) else re.sub(r"^#+ ", "", item)


def _headings(text: str) -> Iterator[_Heading]:
    tokens = _PARSER.parse(text)
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and not token.level and token.map:
            words = re.sub(r"^[\W\d_]+|[*_`]", "", fold(inline.content))
            section = next(
                (name for name, names in _NAMES.items() if re.fullmatch(f"(?:{names})(?:{_SUFFIX})?", words)), None
            )
            # A rule straight under a line of text makes it a heading, which its writer seldom meant.
            if section or token.markup != "-" or _TITLE.match(inline.content):
                yield _Heading(token.map[0], token.map[1], int(token.tag[1]), inline.content, section)


def _is_title(heading: _Heading, depth: int) -> bool:
    return not depth or heading.level < depth or heading.level == 1 or bool(_TITLE.match(heading.text))


def _between(lines: list[str], start: int, end: int) -> str:
    return re.sub(r"\A(?:[ \t]*\n)+", "", "\n".join(lines[start:end])).rstrip()


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))

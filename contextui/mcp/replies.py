"""Keeping replies within what clients accept, and saying what was left out."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from contextui.mcp.caller import Reply
from contextui.mcp.tools import Json, Toolset
from contextui.mcp.wording import for_agent, for_dialect
from contextui.text import shorten, visible_line, with_id

T = TypeVar("T")

PAGE_LENGTH = 20
PAGE_BYTES = 16_000
MOST_BYTES = 26_000
"""With notices and news, that stays under 10,000 tokens, where clients warn, and 40,000 characters, where one cuts."""
_MOST_ROWS = 200
_MOST_NOTICES = 8
_LONGEST_ERROR = 2_000
_MOST_FIELDS = 40
_CUTS = (
    *((characters, 1_000) for characters in (20_000, 8_000, 3_000, 1_000)),
    *((500, entries) for entries in (200, 140, 100, 70, 50, 35, 25, 15, 10, 5, 2, 1)),
    (100, 0),
)
"""The longest text and the longest list, tried in turn until JSON fits."""


def fitting(text: str, size: int) -> str:
    """As much of its beginning as fits in so many bytes."""
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


def bounded(text: str, size: int = MOST_BYTES, *, reader: str = "show") -> str:
    """For what has no pages of its own."""
    kept = fitting(text, size)
    left = len(text) - len(kept)
    return f"{kept}\n\n[{left:,} more characters. `{reader}` has each record in full.]" if left else kept


def rows_wanted(limit: int | None, default: int = PAGE_LENGTH) -> int:
    """0 asks for as many as a reply can hold."""
    return default if limit is None else min(limit or _MOST_ROWS, _MOST_ROWS)


def page(lines: Iterable[str], total: int, offset: int, empty: str) -> str:
    """The lines that fit, which start at `offset` of `total`, and the way to the rest."""
    shown: list[str] = []
    room = PAGE_BYTES
    for line in lines:
        room -= len(line.encode(errors="replace")) + 1
        if room < 0 and shown:
            break
        shown.append(line)
    if not shown:
        return f"There are only {total:,}. Call again with a smaller offset." if total else empty
    if (end := offset + len(shown)) < total:
        shown.append(f"\n{offset + 1:,}–{end:,} of {total:,}; {total - end:,} more. Call again with offset={end}.")
    return "\n".join(shown)


def text_page(text: str, offset: int) -> str:
    """A long text from a character on, ending at a line's end where one is near."""
    if offset and offset >= len(text):
        return f"There are only {len(text):,} characters. Call again with a smaller offset."
    part = fitting(text[offset:], PAGE_BYTES)
    if offset + len(part) == len(text):
        return part
    part = part[: part.rfind("\n", len(part) * 9 // 10) + 1 or None]
    end = offset + len(part)
    return f"{part}\n\n[{len(text) - end:,} more characters. Call `show` with the same ids and offset={end}.]"


def some(found: Sequence[T], line: Callable[[T], str], rest: str, most: int = PAGE_LENGTH) -> list[str]:
    """The first few as lines. `rest` is the call that gives the others."""
    lines = [line(one) for one in found[:most]]
    return [*lines, f"And {len(found) - most:,} more: `{rest}`."] if len(found) > most else lines


def bounded_json(data: Json, size: int = MOST_BYTES) -> Json:
    """Long texts are cut first, then long lists. `truncated` says what was."""
    kept = data
    for characters, entries in _CUTS:
        if len(_dumped(kept).encode(errors="replace")) <= size:
            break
        losses: Counter[str] = Counter()
        kept = {name: _cut(part, characters, entries, losses) for name, part in data.items()}
        lost = " and ".join(f"{amount:,} {what}" for what, amount in losses.items())
        kept["truncated"] = f"{lost} did not fit. Ask for less, or run `contextui show ID` in a shell."
    return kept


def written(reply: Reply, toolset: Toolset) -> str:
    """The result, then what the core had to say, then what others did meanwhile."""
    reword = for_dialect if toolset.is_dialect else for_agent
    result = reply.text
    if reply.failed and isinstance(result, str):
        result = shorten(reword(result), _LONGEST_ERROR)
        result = toolset.failure(result) if toolset.failure else result
    notices = [shorten(reword(notice), _LONGEST_ERROR // 4) for notice in reply.notices[:_MOST_NOTICES]]
    if len(reply.notices) > _MOST_NOTICES:
        notices.append(f"And {len(reply.notices) - _MOST_NOTICES:,} more notices.")
    news = [reword(one) for one in reply.news]
    if isinstance(result, str):
        text = bounded(result, reader="contextui show" if toolset.is_dialect else "show").rstrip("\n")
        listed = "\n- ".join(["Since your last call:", *(with_id(None, one) for one in news)]) if news else ""
        whole = "\n\n".join(filter(None, (text, "\n".join(map(visible_line, notices)), listed)))
    else:
        extras = {"notices": notices, "since_your_last_call": news}
        whole = _dumped(bounded_json(result) | {name: part for name, part in extras.items() if part})
    return whole.encode(errors="replace").decode()


def _dumped(data: Json) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _cut(value: Any, characters: int, entries: int, losses: Counter[str]) -> Any:
    match value:
        case str() if len(value) > characters:
            losses["characters"] += len(value) - characters
            return value[:characters] + "…"
        case list() | tuple():
            losses += Counter(entries=len(value) - entries)
            return [_cut(part, characters, entries, losses) for part in value[:entries]]
        case dict():
            fields = list(value.items())[: max(entries, _MOST_FIELDS)]
            losses += Counter(entries=len(value) - len(fields))
            return {str(name)[:characters]: _cut(part, characters, entries, losses) for name, part in fields}
    return value

"""Keeping replies within what clients accept, and saying what was left out."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from contextui.agents.server.caller import Reply
from contextui.agents.server.wording import for_agent
from contextui.text import shorten

T = TypeVar("T")

PAGE_LENGTH = 20
PAGE_BYTES = 16_000
MOST_BYTES = 26_000
"""With notices and news, that stays under 10,000 tokens, where clients warn, and 40,000 characters, where one cuts."""
_MOST_ROWS = 200
_MOST_NOTICES = 8
_LONGEST_ERROR = 2_000


def fitting(text: str, size: int) -> str:
    """As much of its beginning as fits in so many bytes."""
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


def bounded(text: str, size: int = MOST_BYTES) -> str:
    """For what has no pages of its own."""
    kept = fitting(text, size)
    left = len(text) - len(kept)
    return f"{kept}\n\n[{left:,} more characters. `show` has each record in full.]" if left else kept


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


def written(reply: Reply) -> str:
    """The result, then what the core had to say, then what others did meanwhile."""
    text = for_agent(shorten(reply.text, _LONGEST_ERROR)) if reply.failed else reply.text
    notices = [for_agent(shorten(notice, _LONGEST_ERROR // 4)) for notice in reply.notices[:_MOST_NOTICES]]
    if len(reply.notices) > _MOST_NOTICES:
        notices.append(f"And {len(reply.notices) - _MOST_NOTICES:,} more notices.")
    news = ["Since your last call:", *(f"- {for_agent(one)}" for one in reply.news)] if reply.news else []
    blocks = "\n\n".join(filter(None, (bounded(text).rstrip("\n"), "\n".join(notices), "\n".join(news))))
    return blocks.encode(errors="replace").decode()

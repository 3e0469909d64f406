"""A record in one line of a briefing. On one line, no text can pass for a heading or for another record."""

from collections.abc import Callable
from functools import lru_cache

from contextui import markdown
from contextui.model.records import StoredRecord
from contextui.text import fold, lead, shorten, visible_line

LEAD_LENGTH = 100
_TEXTS = ("key", "body", "rationale", "what_worked", "what_failed")
_READ = 4_000
_STATEMENT, _REASON, _DEAD_END, _WHOLE = 280, 240, 200, 700


def _remembered(wording: Callable[[StoredRecord], str]) -> Callable[[StoredRecord], str]:
    """A server words much the same notes for every briefing, which took a quarter of its time."""

    @lru_cache(maxsize=1000)
    def word(*texts: str) -> str:
        return wording(StoredRecord.unsaved({name: text for name, text in zip(_TEXTS, texts, strict=True) if text}))

    return lambda note: word(*((note.get(name) or "")[:_READ] for name in _TEXTS))


def flat(text: str, length: int) -> str:
    *paragraphs, last = text[: 2 * length].replace("\r\n", "\n").strip().split("\n\n")
    # A paragraph without a full stop, such as a title, would run into the next.
    stopped = [f"{one}." if one[-1:].isalnum() or (one[-1:] == "`" != one[-2:-1]) else one for one in paragraphs]
    line = shorten(" ".join(" ".join([*stopped, last]).split()), length)
    return line if line.isprintable() else visible_line(line)


def headline(note: StoredRecord, length: int = LEAD_LENGTH) -> str:
    return _keyed(note, flat(lead(note.get("body", "")), length))


@_remembered
def whole(note: StoredRecord) -> str:
    """For what must be followed to the letter: a rule, a command."""
    return _with_parts(note, _keyed(note, flat(_unmarked(note), _WHOLE)), note.get("rationale", ""))


@_remembered
def reasoned(note: StoredRecord) -> str:
    """The lead, why, what failed and what worked. Where no reason is labelled, the text that follows stands for it."""
    if why := markdown.reason(note.fields):
        return _with_parts(note, headline(note, _STATEMENT), why)
    length = min(len(lead(note.get("body", ""))), _STATEMENT) + _REASON
    return _with_parts(note, _keyed(note, flat(_unmarked(note), length)), "")


def _unmarked(note: StoredRecord) -> str:
    """The text, with its lead in place of its first line."""
    body = note.get("body", "")[: 4 * _WHOLE].strip()
    first, _, rest = body.partition("\n")
    return f"{lead(first)}\n{rest}" if len(first) < _STATEMENT and not markdown.is_fence(first) else body


def _keyed(note: StoredRecord, text: str) -> str:
    key = note.get("key")
    return f"{flat(key, 60)}: {text}" if key and fold(key) != fold(lead(note.get("body", ""))) else text


def _with_parts(note: StoredRecord, text: str, why: str) -> str:
    failed, worked = flat(markdown.dead_end(note.fields), _DEAD_END), flat(note.get("what_worked", ""), _DEAD_END)
    for label, part in (("Why", flat(why, _REASON)), ("Failed", failed), ("Worked", worked)):
        if part.removesuffix("…") not in text:
            text += f" · {label}: {part}"
    return text

"""Comparing and shortening users' text, and making it safe to display."""

import re
import unicodedata
from collections.abc import Iterable

from contextui.markdown import is_fence

_MARKERS = re.compile(r"(?:#{1,6}\s+|>\s*|(?:[-*+]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?)*")
_BOLD_OPENING = re.compile(r"^\*\*([^*]+)\*\*")
_NEGATION = r"(?i)\b(?:not?\b|never|don.?t|avoid|anti|bad|wrong|forbid|prohibit|banned|reject|deprecat|mistake)"
_LINE = re.compile(r"\S[^\r\n]*")
_LEAD_LENGTH = 500

_CONTROLS = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\n\t"}
_CONTROLS[0x7F] = "␡"
_CONTROLS |= {code: f"<U+{code:04X}>" for code in (*range(0x80, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))}
_ONE_LINE = _CONTROLS | {ord("\n"): " ", ord("\t"): " "}


def fold(text: str) -> str:
    """Return the text with letter case and spacing normalised, for comparing it with another."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def is_blank(value: object) -> bool:
    """Return whether a value is only white space, an empty list or an empty object."""
    return not value.strip() if isinstance(value, str) else value in ([], {})


def is_unicode(text: str) -> bool:
    """Return whether the text has no lone surrogates, which stand for undecodable bytes in arguments and file names."""
    return text.encode(errors="replace").decode() == text


def lead(markdown: str) -> str:
    """Return the first line of a Markdown text, without its heading, list or quote markers."""
    for match in _LINE.finditer(markdown):
        line = match[0][: 2 * _LEAD_LENGTH].rstrip()
        if not is_fence(line):
            bare = _BOLD_OPENING.sub(r"\1", _MARKERS.sub("", line, count=1))
            return (bare or line)[:_LEAD_LENGTH]
    return markdown.strip()[:3]


def has_negation(text: str) -> bool:
    """Return whether an English text denies or forbids something."""
    return bool(re.search(_NEGATION, text))


def visible(text: str) -> str:
    """Replace control characters and bidirectional overrides with visible symbols, so that a terminal ignores them."""
    return text.replace("\r\n", "\n").translate(_CONTROLS)


def visible_line(text: str) -> str:
    """Return the `visible` text on one line."""
    return text if text.isprintable() else text.replace("\r\n", "\n").translate(_ONE_LINE)


def block_quote(text: str) -> str:
    """Return stored text as a Markdown quote, so that none of its lines looks like a part of the reply around it."""
    return "\n".join(f"> {line}".rstrip() for line in visible(text).strip("\n").split("\n"))


def with_id(id: str | None, text: str) -> str:
    """Return `[id] text` on one line. Without an id, escape a leading `[` or `#`, which would look like markup."""
    if id:
        return visible_line(f"[{id}] {text}")
    line = visible_line(text).lstrip()
    return f"\\{line}" if line.startswith(("[", "#")) else line


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def shorten_to_bytes(text: str, size: int) -> str:
    data = text.encode()
    return text if len(data) <= size else data[: size - len("…".encode())].decode(errors="ignore").rstrip() + "…"


def quoted(text: str) -> str:
    return f"“{shorten(' '.join(text.split()))}”"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    """Join one or more names as a sentence would: "a, b and c"."""
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def nearest(word: str, choices: Iterable[str], limit: int = 1) -> list[str]:
    """Return the choices that `word` may be a misspelling of, likeliest first."""
    from rapidfuzz import fuzz, process

    found = process.extract(word, list(choices), scorer=fuzz.ratio, processor=str.casefold, limit=limit)
    return [choice for choice, score, _ in found if score >= 60]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, for appending to an error, or "" if none is near."""
    return "".join(f" Did you mean {choice}?" for choice in nearest(word, choices))

"""Formatting notes as single lines of a briefing.

Keeping each note on one line stops stored text from looking like a heading or another record.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from pathlib import PurePosixPath

from contextui import markdown
from contextui.core import origins
from contextui.model.records import EXTRA_NOTE_TEXTS, StoredNote, StoredRecord
from contextui.model.vocabulary import ADR_TAG
from contextui.text import fold, lead, shorten, visible_line

# The maximum lengths of a line's parts, in characters.
_KEY_LENGTH = 60
_HEADLINE_LENGTH = _PATH_LENGTH = 100
_STATEMENT_LENGTH = 280
_REASON_LENGTH = 320
_OUTCOME_LENGTH = 260
_FULL_TEXT_LENGTH = 700
RULE_LENGTH = 120

_FORMATTED_FIELDS = ("key", "imported_from", "body", *(field.stored_as for field in EXTRA_NOTE_TEXTS))
_MAX_READ_LENGTH = 4_000
"""Only this much of each field is read, which bounds the time for a long note and the size of the cache."""
_CACHED_LINES = 1000
_TITLE = re.compile(
    r"\s*(?:#{1,6} .*|<!--.*|.*:\**|.+\n(?:=+|-{3,})|(?:[^\s.!?]+ ){0,2}[^\s.!?]+(?=\r?\n\r?\n))[ \r]*\n"
)
"""A first line that only names a subject: a heading, a lead-in, or up to three words in a paragraph of their own."""
_MARKUP = re.compile(r"(?m)^\s*(?:[#`~|]|[-=*_]{3})|<!--|\*\*")
_NOISE = re.compile(r"<!--(?:(?!<!--|-->).)*+-->|^[ |:]*+[-=*_]{3}[-=*_ |:]*$", re.MULTILINE | re.DOTALL)
_SENTENCE_END = re.compile(r"(?<![.:] \d)\. ")  # The number of a list's item does not end a sentence.
_ITEM_END = re.compile("; ")
_HEADING = re.compile(r"(?m)^#{1,6} +(.*)\s*(^[-*+] .*(?:\n(?:\r?\n)?[-*+] .*|\n[ \t]+\S.*)*)?")
"""A heading, and any bulleted list right under it."""
_BOLD = re.compile(r"(?<![\w`/*])\*\*(?=[\w`])([^*\n]+)\*\*")


def _cached(format_note: Callable[[StoredNote], str]) -> Callable[[StoredNote], str]:
    """Cache a formatting function by the note's text fields.

    Uncached, formatting takes a quarter of a briefing's time.
    """

    @lru_cache(maxsize=_CACHED_LINES)
    def from_texts(*texts: str) -> str:
        fields = {name: text for name, text in zip(_FORMATTED_FIELDS, texts, strict=True) if text}
        return format_note(StoredNote.unsaved(fields))

    @wraps(format_note)
    def from_note(note: StoredNote) -> str:
        return from_texts(*((note.fields.get(name) or "")[:_MAX_READ_LENGTH] for name in _FORMATTED_FIELDS))

    return from_note


def one_line(text: str, length: int) -> str:
    """Return a text as one line of at most `length` characters, with control characters made visible."""
    *paragraphs, last = text[: 2 * length].replace("\r\n", "\n").strip().split("\n\n")
    line = shorten(" ".join(" ".join([*map(_with_full_stop, paragraphs), last]).split()), length)
    return line if line.isprintable() else visible_line(line)


def quotation(text: str, length: int) -> str:
    """Return a text as `one_line` does, in quotation marks that nothing in it can close."""
    return "“{}”".format(one_line(text, length).replace("“", '"').replace("”", '"'))


def has_title(text: str) -> bool:
    """Return whether a text's first line only names its subject."""
    return bool(_TITLE.match(text[:_MAX_READ_LENGTH]))


def file_of(note: StoredRecord) -> str:
    """Return the name of the file that a note was imported from."""
    return one_line(origins.file_name(note.imported_from or ""), _PATH_LENGTH)


def closest_line(note: StoredRecord, text: str) -> str:
    """Return the item or paragraph of a section or an imported file that shares the most words with a text.

    Any other note is known by its first line.
    """
    from contextui.recall.word_evidence import by_stem

    if not (has_title(note.body) or origins.is_from_markdown(note)):
        return lead(note.body)
    prose = re.sub(r"(?m)^(?:#{1,6} |```|~~~).*", "", note.body[:_MAX_READ_LENGTH])
    parts = [
        sentence
        for part in markdown.paragraphs(prose)
        for sentence in (re.split(r"(?<=[.!?])\s+|\n(?![a-z ])", part) if len(part) > _HEADLINE_LENGTH else [part])
    ]
    stems = by_stem(text[:_MAX_READ_LENGTH]).keys()
    return max(parts, key=lambda part: len(stems & by_stem(part)), default=lead(note.body))


def disputed_line(note: StoredRecord, text: str) -> str:
    """Return the line to quote from a note that a text may contradict. For an ADR, that is always its decision."""
    return lead(note.body) if ADR_TAG in note.tags else closest_line(note, text)


def quoted_rule(rule: StoredRecord, text: str) -> str:
    """Return a rule's `disputed_line` as a short quotation."""
    return quotation(disputed_line(rule, text), RULE_LENGTH)


def headline(note: StoredNote, length: int = _HEADLINE_LENGTH) -> str:
    """Return a note's key and first line. If that line is only a title, the text after it is given too."""
    if not (has_title(note.body) or (note.key and note.body.startswith(f"{note.key}\n"))):
        return _with_key(note, one_line(lead(note.body), length))
    body = _plain_body(note)
    return _with_key(note, _sentences(markdown.before_details(body) or lead(note.body), length))


def opening(note: StoredNote) -> str:
    """Return a note's first line with the start of its dead end or reason, for when `with_reason` is too long."""
    failed, reason = markdown.dead_end(note.fields), markdown.reason(note.fields)
    detail = f" · {'Failed' if failed else 'Why'}: {_sentences(failed or reason, _HEADLINE_LENGTH)}"
    return headline(note) + (detail if failed or reason else "")


@_cached
def dead_end(note: StoredNote) -> str:
    """Return what a note says was tried and failed, or "" if it has no dead end."""
    return _sentences(markdown.dead_end(note.fields), _OUTCOME_LENGTH)


@_cached
def first_line(note: StoredNote) -> str:
    return one_line(lead(note.body), _HEADLINE_LENGTH)


@_cached
def full_text(note: StoredNote) -> str:
    """Return a note's key, body and details as one long line. This is for pinned and urgent notes."""
    return _with_details(note, _with_key(note, one_line(_plain_body(note), _FULL_TEXT_LENGTH)), note.rationale or "")


@_cached
def with_reason(note: StoredNote) -> str:
    """Return a note's first line with its reason, what failed and what worked.

    If the note has no rationale or labelled reason, the text after its first line is given instead.
    """
    return abridged(note, _REASON_LENGTH)


def abridged(note: StoredNote, length: int) -> str:
    """Return a note as `with_reason` does, with each part cut to at most `length` characters."""
    statement_length = min(length + length // 2, _STATEMENT_LENGTH)
    if reason := markdown.reason(note.fields):
        return _with_details(note, headline(note, statement_length), reason, length)
    opening = _sentences(_plain_body(note), min(len(lead(note.body)), statement_length) + length)
    return _with_details(note, _with_key(note, opening), "", length)


def _sentences(text: str, length: int) -> str:
    """Return a text as `one_line` does, but cut it after a sentence or a list's item unless that loses over half."""
    line = one_line(text, length)
    if not line.endswith("…"):
        return line
    ends = [*_SENTENCE_END.finditer(line, length // 2)] or [*_ITEM_END.finditer(line, length // 2)]
    return f"{line[: ends[-1].end()]}…" if ends else line


def _with_full_stop(paragraph: str) -> str:
    """End a paragraph such as a title with a full stop, so that it does not run into the next."""
    ends_in_inline_code = paragraph.endswith("`") and not paragraph.endswith("``")
    return f"{paragraph}." if paragraph[-1:].isalnum() or ends_in_inline_code else paragraph


def _plain_body(note: StoredNote) -> str:
    """Return the start of a note's body, without the Markdown that means nothing on one line."""
    body = note.body[: 4 * _FULL_TEXT_LENGTH].strip()
    if "\n" in body and _MARKUP.search(body):
        body = "".join(_plain_parts(body)).strip() or body
    first, _, rest = body.partition("\n")
    return f"{lead(first)}\n{rest}" if len(first) < _STATEMENT_LENGTH and not markdown.is_fence(first) else body


def _plain_parts(body: str) -> Iterator[str]:
    """Yield a text's prose without comments and marks, and each line of its code blocks as inline code."""
    position = 0
    for _, start, end in [*markdown.code_blocks(body), ("", len(body), None)]:
        prose = _BOLD.sub(r"\1", _NOISE.sub("", body[position:start]))
        yield _HEADING.sub(_plain_heading, prose)
        code = body[start:end].split("\n")[1 : -1 if end else None]
        yield " ".join(f"`{line.strip()}`" for line in code if line.strip())
        position = end or len(body)


def _plain_heading(match: re.Match[str]) -> str:
    """Return a heading as a paragraph, or as the start of a sentence that lists the items under it."""
    if not match[2]:
        return f"\n{match[1]}\n\n"
    *items, last = (item.strip() for item in re.split(r"(?m)^[-*+] ", match[2])[1:])
    listed = ";\n".join([*(re.sub(r"(?<!\.)[.;,]\Z", "", item) for item in items), last])
    return f"\n{match[1].strip().rstrip('.:')}:\n{listed}"


def _with_key(note: StoredNote, text: str) -> str:
    """Put a note's key before a text, unless the key only repeats the note's first line or its file's name."""
    origin = note.imported_from or ""
    is_file_name = origins.is_markdown(origin) and note.key == PurePosixPath(origin).stem
    if note.key and not is_file_name and not _repeats(note.key, lead(note.body)):
        return f"{one_line(note.key, _KEY_LENGTH)}: {text}"
    return text


def _repeats(key: str, line: str) -> bool:
    """Return whether a key is a line, or is made of several of its words, as a file's name is made from its title."""
    words = re.findall(r"[^\W_]+", re.sub(r"^\d+|(?<=[a-z])(?=[A-Z])", " ", key).casefold())
    is_slug = len(words) > 2 and set(words) <= set(re.findall(r"[^\W_]+", line.casefold()))
    return is_slug or fold(key) == fold(line) or (len(words) > 1 and fold(line).startswith(" ".join(words)))


def _with_details(note: StoredNote, text: str, reason: str, length: int = _REASON_LENGTH) -> str:
    """Append the reason, what failed and what worked, unless the text already has them."""
    details = {
        "Why": _sentences(reason, length),
        "Failed": _sentences(dead_end(note), length),
        "Worked": _sentences(note.what_worked or "", min(length, _OUTCOME_LENGTH)),
    }
    for label, detail in details.items():
        if detail.rstrip("… ") not in text:
            text += f" · {label}: {detail}"
    return text

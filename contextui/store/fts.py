"""The word index: `stems` ranks and matches inflections, `spellings` completes and corrects.

SQLite only splits at ASCII punctuation and spaces. All other text is brought into that form here,
by one function for records and queries, so the two cannot disagree about what a word is.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from peewee import SQL, Node

from contextui.model.records import SEARCHED_TEXTS, Fields, StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.store.database import Store
from contextui.text import lead

_NAMES = ("key", "title")
_INDEXED = frozenset((*_NAMES, *SEARCHED_TEXTS, "remaining"))

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0003ffff]"
)
# Marks that writers add or leave out at will: accents, Hebrew and Arabic vowels, joiners, emoji modifiers.
_OPTIONAL = (
    range(0x00AD, 0x00AE), range(0x0300, 0x0370), range(0x0591, 0x05C8), range(0x064B, 0x0660),
    range(0x200C, 0x200E), range(0x20D0, 0x2100), range(0xFE00, 0xFE10),
)  # fmt: skip
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_WORD = re.compile(r"[^\x00-/:-@\[-`{-\x7f]+")
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))")
_REST_OF_WORD = re.compile(r"[^\W_]*")


def is_affected(change: Fields) -> bool:
    return change.get("gone") == "purged" or any(name in _INDEXED or name.startswith(("tag:", "+")) for name in change)


def index(store: Store, states: Iterable[StoredRecord]) -> None:
    # FTS5 writes a new segment whenever a row id is lower than the last.
    rows = sorted((state.n, *_document(state)) for state in states if state.record in RECORDS)
    store.run_many("REPLACE INTO stems (rowid, title, body) VALUES (?, ?, ?)", rows)
    store.run_many("REPLACE INTO spellings (rowid, text) VALUES (?1, ?2 || ' ' || ?3)", rows)


def tokens(text: str) -> list[str]:
    """The words of a query, as the index would hold them."""
    return _WORD.findall(_plain(text)[0].lower())


def camel_case_parts(text: str) -> list[str]:
    """The parts of the camelCase words in `text`."""
    parts: list[str] = []
    end = 0
    while hump := _HUMP.search(text, end):  # Several times faster than a pattern that is tried at every word.
        start = hump.start()
        while start > end and text[start - 1].isalnum():
            start -= 1
        rest = _REST_OF_WORD.match(text, hump.end())
        assert rest
        end = rest.end()
        parts += _HUMP.sub(r" \g<0>", text[start:end]).split()
    return parts


def is_unspaced(token: str) -> bool:
    return not token.isascii() and re.match(_UNSPACED, token) is not None


def phrase(words: Iterable[str]) -> str:
    """An FTS5 phrase. Tokens hold no quotes, so none of them can become syntax."""
    return f'"{" ".join(words)}"'


def with_phrase(words: Iterable[str]) -> Node:
    return SQL("(SELECT rowid AS n FROM stems WHERE stems MATCH ?)", [phrase(words)])


def with_beginnings(words: Iterable[str]) -> Node:
    """Records that have, for each of `words`, a word that begins with it."""
    match = " AND ".join(f"{phrase([word])}*" for word in words)
    return SQL("(SELECT rowid AS n FROM spellings WHERE spellings MATCH ?)", [match])


def is_known(store: Store, word: str) -> bool:
    return bool(store.run("SELECT 1 FROM stems WHERE stems MATCH ? LIMIT 1", [phrase([word])]))


def count_matches(store: Store, word: str, most: int) -> int:
    """How many records have a word or an inflection of it, counted no further than `most`."""
    query = "SELECT count(*) FROM (SELECT 1 FROM stems WHERE stems MATCH ? LIMIT ?)"
    return int(store.value(query, [phrase([word]), most]))


def spellings(store: Store, beginning: str) -> list[str]:
    """The indexed words that begin so, commonest first."""
    return store.column(
        "SELECT term FROM vocabulary WHERE term >= ? AND term < ? ORDER BY doc DESC",
        [beginning, beginning + "\U0010ffff"],
    )


def _document(state: StoredRecord) -> tuple[str, str]:
    names = [state.get(name, "") for name in _NAMES]
    if state.record == "note":
        names.append(lead(state.get("body", ""))[:100])
    texts = [*filter(None, map(state.fields.get, SEARCHED_TEXTS)), *sorted(state.members("tag"))]
    texts += [line for line in state.get("remaining", ()) if isinstance(line, str)]
    return _searchable(" ".join(names)), _searchable("\n".join(texts))


def _searchable(text: str) -> str:
    """Parts and endings come after the text, so that they interrupt no phrase."""
    return " ".join([*_plain(text), _plain(" ".join(camel_case_parts(text)))[0]])


def _plain(text: str) -> tuple[str, str]:
    """The text with bare, lower-case letters for what is not ASCII, and unspaced runs cut into overlapping pairs.

    Also the last character of each such run: with those, every character of a run begins some word.
    """
    if text.isascii():
        return text, ""
    endings = []

    def pairs(match: re.Match[str]) -> str:
        run = match[0]
        endings.append(run[-1])
        return f" {' '.join(run[start : start + 2] for start in range(max(len(run) - 1, 1)))} "

    def letters(match: re.Match[str]) -> str:
        bare = unicodedata.normalize("NFC", "".join(map(_bare, match[0])))
        return bare if bare.isascii() else re.sub(f"{_UNSPACED}+", pairs, bare)

    return _NON_ASCII.sub(letters, text), " ".join(endings)


@lru_cache(maxsize=20_000)
def _bare(character: str) -> str:
    """Marks count as letters: in scripts such as Devanagari they are the vowels."""
    is_symbol = unicodedata.category(character)[0] == "S"  # Or ™ would become two letters of the word before.
    parts = character if is_symbol else unicodedata.normalize("NFKD", character).casefold().translate(_STROKED)
    kept = (part for part in parts if not any(ord(part) in span for span in _OPTIONAL))
    return "".join(part if unicodedata.category(part)[0] in "LNM" else " " for part in kept)

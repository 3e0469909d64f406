"""The word index: `stems` ranks and matches inflections, `spellings` completes and corrects."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from peewee import SQL, Node

from contextui.store.database import Store
from contextui.store.records import Fields, State
from contextui.text import lead
from contextui.vocabulary import RECORDS

_NAMES = ("key", "title")
_TEXTS = (
    "body", "details", "what_worked", "what_failed", "rationale", "answer", "close_reason",
    "success_criteria", "decisions", "remarks", "remaining",
)  # fmt: skip
_INDEXED = frozenset((*_NAMES, *_TEXTS, "gone"))

# Scripts that put no spaces between words: kana, Han and Hangul.
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff"
_WORD = re.compile(r"[^\W_]+")
_HUMPED = re.compile(r"\b\w*?(?:[a-z0-9][A-Z]|[A-Z][A-Z][a-z])\w*")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_MARKS = re.compile("[\u0300-\u036f]")


def is_affected(change: Fields) -> bool:
    return any(name in _INDEXED or name.startswith("tag:") for name in change)


def index(store: Store, states: Iterable[State]) -> None:
    rows = [(state.n, *_document(state)) for state in states if state.record in RECORDS]
    store.run_many("REPLACE INTO stems (rowid, title, body) VALUES (?, ?, ?)", rows)
    store.run_many("REPLACE INTO spellings (rowid, text) VALUES (?1, ?2 || ' ' || ?3)", rows)


def tokens(text: str) -> list[str]:
    """The words of a query, as the index would hold them."""
    return _WORD.findall(_unaccented(_segmented(text, for_query=True)).lower())


def humps(text: str) -> list[str]:
    """The parts of the camelCase words in `text`."""
    return [part for word in _HUMPED.findall(text) for part in _HUMP.split(word)]


def is_cjk(token: str) -> bool:
    return not token.isascii() and re.match(f"[{_CJK}]", token) is not None


def phrase(words: Iterable[str]) -> str:
    """An FTS5 phrase. Tokens hold no quotes, so none of them can become syntax."""
    return f'"{" ".join(words)}"'


def with_phrase(words: Iterable[str]) -> Node:
    return SQL("(SELECT rowid FROM stems WHERE stems MATCH ?)", [phrase(words)])


def with_beginnings(words: Iterable[str]) -> Node:
    """Records that have, for each of `words`, a word that begins with it."""
    match = " AND ".join(f"{phrase([word])}*" for word in words)
    return SQL("(SELECT rowid FROM spellings WHERE spellings MATCH ?)", [match])


def is_known(store: Store, word: str) -> bool:
    return bool(store.run("SELECT 1 FROM stems WHERE stems MATCH ? LIMIT 1", [phrase([word])]))


def spellings(store: Store, beginning: str) -> list[str]:
    """The indexed words that begin so, commonest first."""
    return store.column(
        "SELECT term FROM vocabulary WHERE term >= ? AND term < ? ORDER BY doc DESC",
        [beginning, beginning + "\U0010ffff"],
    )


def _document(state: State) -> tuple[str, str]:
    names = [state.get(name, "") for name in _NAMES]
    if state.record == "note":
        names.append(lead(state.get("body", ""))[:100])
    texts = [*(text for name in _TEXTS for text in _strings(state.get(name))), *state.members("tag")]
    return _searchable(" ".join(names)), _searchable("\n".join(texts))


def _strings(value: Any) -> Iterator[str]:
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, str):
            yield part


def _searchable(text: str) -> str:
    return " ".join([_unaccented(_segmented(text, for_query=False)), *humps(text)])


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    bare = unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFD", text)))
    return " ".join(_WORD.findall(bare))  # SQLite would glue emoji newer than its tables to words.


def _segmented(text: str, *, for_query: bool) -> str:
    """Cut CJK runs into overlapping pairs. The index adds a run's last character, so that each begins a token."""
    if text.isascii():
        return text

    def pairs(match: re.Match[str]) -> str:
        run = match[0]
        count = max(len(run) - 1, 1) if for_query else len(run)
        return f" {' '.join(run[start : start + 2] for start in range(count))} "

    return re.sub(f"[{_CJK}]+", pairs, unicodedata.normalize("NFKC", text))

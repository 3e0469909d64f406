"""The full-text index. `stems` is the table for ranking and inflections; `spellings` is for prefixes and typos.

SQLite splits text only at ASCII punctuation and spaces. `_plain` brings both records and queries into that form, so the
two cannot disagree about what a word is. Peewee cannot express FTS5, so the queries are SQL text.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from peewee import SQL, Node

from contextui.model import comments
from contextui.model.records import SEARCHED_TEXTS, Fields, StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.store.models import FTS_TABLES
from contextui.store.sqlite import Connection
from contextui.text import lead

_NAMES = ("key", "title")
_INDEXED = frozenset((*_NAMES, *SEARCHED_TEXTS, "remaining"))
_COUNTED_MATCHES = 200

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0003ffff]"
)
# Marks that writers add or leave out at will.
_OPTIONAL = (
    range(0x00AD, 0x00AE),  # The soft hyphen
    range(0x0300, 0x0370),  # Accents
    range(0x0591, 0x05C8),  # Hebrew vowels
    range(0x064B, 0x0660),  # Arabic vowels
    range(0x200C, 0x200E),  # Joiners
    range(0x20D0, 0x2100),  # Marks on symbols
    range(0xFE00, 0xFE10),  # Variation selectors, as in emoji
)
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_WORD = re.compile(r"[^\x00-/:-@\[-`{-\x7f]+")
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]))")
_REST_OF_WORD = re.compile(r"[^\W_]*")


def is_affected(change: Fields) -> bool:
    """Return whether a change means that its record must be indexed again."""
    return change.get("gone") == "purged" or any(
        name in _INDEXED or name.startswith(("tag:", "+", comments.PREFIX)) for name in change
    )


def index(store: Connection, records: Iterable[StoredRecord]) -> None:
    """Add records to the index, replacing their earlier entries."""
    # They are sorted because FTS5 writes a new segment whenever a row id is lower than the last.
    rows = sorted((record.n, *document(record)) for record in records if record.record in RECORDS)
    store.run_many("REPLACE INTO stems (rowid, title, body) VALUES (?, ?, ?)", rows)
    store.run_many("REPLACE INTO spellings (rowid, text) VALUES (?1, ?2 || ' ' || ?3)", rows)


def remove(store: Connection, records: Collection[StoredRecord]) -> None:
    for table in FTS_TABLES:
        store.run_many(f"DELETE FROM {table} WHERE rowid = ?", ([record.n] for record in records))


def clear(store: Connection) -> None:
    for table in FTS_TABLES:
        store.run(f"DELETE FROM {table}")


def optimize(store: Connection) -> None:
    """Merge the index's segments, which drops the words of deleted rows from them."""
    for table in FTS_TABLES:
        store.run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")


def tokens(text: str) -> list[str]:
    """Return the words of a query as the index would hold them."""
    return _WORD.findall(_plain(text)[0].lower())


def camel_case_parts(text: str) -> list[str]:
    """Return the parts of the camelCase words in a text."""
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
    """Return whether a token is in a script that puts no spaces between words."""
    return not token.isascii() and re.match(_UNSPACED, token) is not None


def phrase(words: Iterable[str]) -> str:
    """Return tokens as an FTS5 phrase. They hold no quotes, so none of them can become syntax."""
    return f'"{" ".join(words)}"'


def with_phrase(words: Iterable[str]) -> Node:
    """Return a subquery for the row numbers of the records that have these words in this order."""
    return SQL("(SELECT rowid AS n FROM stems WHERE stems MATCH ?)", [phrase(words)])


def with_beginnings(words: Iterable[str]) -> Node:
    """Return a subquery for the row numbers of the records that have every one of `words` as a prefix of a word."""
    match = " AND ".join(f"{phrase([word])}*" for word in words)
    return SQL("(SELECT rowid AS n FROM spellings WHERE spellings MATCH ?)", [match])


def is_known(store: Connection, word: str) -> bool:
    """Return whether any record has a word or an inflection of it."""
    return bool(store.run("SELECT 1 FROM stems WHERE stems MATCH ? LIMIT 1", [phrase([word])]))


def count_matches(store: Connection, word: str, most: int) -> int:
    """Return how many records have a word or an inflection of it, counted no further than `most`."""
    query = "SELECT count(*) FROM (SELECT 1 FROM stems WHERE stems MATCH ? LIMIT ?)"
    return int(store.value(query, [phrase([word]), most]))


def estimate_matches(store: Connection, words: Iterable[str], total: int) -> dict[str, int]:
    """Return about how many of the store's `total` records have each word or an inflection of it.

    A common word is counted only in the oldest records, which keeps this quick in a store of any size.
    """
    query = """
        SELECT json_group_object(value, (
            SELECT iif(count(*) < ?2, count(*), ?2 * ?3 / max(rowid))
            FROM (SELECT rowid FROM stems WHERE stems MATCH '"' || value || '"' LIMIT ?2)
        )) FROM json_each(?1)"""
    counts: dict[str, int] = json.loads(store.value(query, [json.dumps(list(words)), _COUNTED_MATCHES, total]))
    return counts


def spellings(store: Connection, beginning: str) -> list[str]:
    """Return the indexed words with this beginning, the most common first."""
    return store.column(
        "SELECT term FROM vocabulary WHERE term >= ? AND term < ? ORDER BY doc DESC",
        [beginning, beginning + "\U0010ffff"],
    )


def document(record: StoredRecord) -> tuple[str, str]:
    """Return the two texts that are indexed for a record: its names, which rank higher, and its other text."""
    names = [record.fields.get(name, "") for name in _NAMES]
    if record.record == "note":
        names.append(lead(record.body)[:100])
    texts = [*filter(None, map(record.fields.get, SEARCHED_TEXTS)), *sorted(record.tags)]
    texts += comments.texts(record.fields)
    texts += [line for line in record.fields.get("remaining", ()) if isinstance(line, str)]
    return searchable(" ".join(names)), searchable("\n".join(texts))


def searchable(text: str) -> str:
    """Return a text as it is indexed. Extra words, such as camelCase parts, come last so that they split no phrase."""
    return " ".join([*_plain(text), _plain(" ".join(camel_case_parts(text)))[0]])


def _plain(text: str) -> tuple[str, str]:
    """Normalise a text for the index: non-ASCII letters lose their case and accents.

    Runs of a script without spaces, such as Chinese, are cut into overlapping pairs of characters. The second value
    returned has the last character of each run, so that every character of a run begins some indexed word.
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
    """Return a character without case and optional marks. Other marks stay: in Devanagari, they are the vowels."""
    is_symbol = unicodedata.category(character)[0] == "S"  # Normalising would turn ™ into the letters TM.
    parts = character if is_symbol else unicodedata.normalize("NFKD", character).casefold().translate(_STROKED)
    kept = (part for part in parts if not any(ord(part) in span for span in _OPTIONAL))
    return "".join(part if unicodedata.category(part)[0] in "LNM" else " " for part in kept)

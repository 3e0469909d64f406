"""Finding the few sentences of a long text that bear most on a question."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from contextui import markdown
from contextui.recall import word_evidence
from contextui.store import fts
from contextui.text import shorten

_SENTENCE_END = re.compile(r"(?<=[.!?]) (?![a-z])")
_PIECE = re.compile(r"\S.{0,239}(?= |$)|\S{240}")
"""A sentence that is longer than this is mostly pasted output, and is taken in pieces."""
_DERIVED_ENDING = re.compile(r"(?<=....)(?:at|ation|ion|ment|er|or|al|l)$")
_DOUBLED_ENDING = re.compile(r"(?<=..)([^\W\d])\1$")


class Excerpt(NamedTuple):
    text: str
    roots: frozenset[str]
    """The question's words that it has."""


@lru_cache(maxsize=20_000)
def root_of(word: str) -> str:
    """Return the start that a word shares with its other forms. The word index stems too, but cannot tell where."""
    return _DOUBLED_ENDING.sub(r"\1", _DERIVED_ENDING.sub("", word_evidence.stem_of(word)))


def possible_roots(texts: Iterable[str], weights: Mapping[str, float]) -> frozenset[str]:
    """Return quickly the roots that the texts may have. It can name too many, but not too few."""
    text = " ".join(texts)
    return frozenset(filter((text if text.isascii() else fts.searchable(text)).lower().__contains__, weights))


def roots_in(text: str, weights: Mapping[str, float]) -> frozenset[str]:
    """Return those of the weighted roots that a text has."""
    if not (starts := tuple(possible_roots([text], weights))):
        return frozenset()
    words = fts.tokens(fts.searchable(text))
    characters = (word[0] for word in words if fts.is_unspaced(word)) if not text.isascii() else ()
    return frozenset(weights.keys() & {*(root_of(word) for word in words if word.startswith(starts)), *characters})


def best(text: str, weights: Mapping[str, float], length: int) -> Excerpt:
    """Return the run of sentences with the greatest weight of words, or else the text's start, on one line.

    It goes on after its last match for as long as `length` allows, since a reason follows what it explains.
    """
    sentences = list(_sentences(text))
    roots = [roots_in(sentence, weights) for sentence in sentences]

    def run_from(start: int) -> tuple[int, int, frozenset[str]]:
        end, room = start + 1, length - len(sentences[start])
        while end < len(sentences) and (room := room - len(sentences[end]) - 1) >= 0:
            end += 1
        return start, end, frozenset().union(*roots[start:end])

    if not sentences:
        return Excerpt("", frozenset())
    if len(text) <= length:
        return Excerpt(" ".join(sentences), frozenset().union(*roots))
    runs = map(run_from, [start for start, found in enumerate(roots) if found] or [0])
    start, end, found = max(runs, key=lambda run: sum(map(weights.__getitem__, sorted(run[2]))))
    shown = " ".join(sentences[start : end + 1])  # The start of a long sentence says more than nothing.
    ending = " …" if end + 1 < len(sentences) else ""
    return Excerpt(("…" if start else "") + shorten(shown + ending, length + 1), found)


def _sentences(text: str) -> Iterator[str]:
    for paragraph in markdown.paragraphs(text):
        for sentence in _SENTENCE_END.split(" ".join(paragraph.split())):
            yield from _PIECE.findall(sentence)

"""The evidence of shared words: how strongly the words of a query point to a text."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from contextui.core.workspace import Workspace
from contextui.recall.word_search import STOP_WORDS
from contextui.store import fts, records
from contextui.store.relevance_queries import Pool, count_notes, count_notes_with

_RANKED_MATCHES = 1000
"""Candidates by words come from the query's rarest words, as many as have about this many matches in all."""

# The evidence of words is BM25, with constants in place of the statistics that would change with the store.
_SATURATION = 0.8
_USUAL_LENGTH = 64
"""About how many words a note has."""
_WINDOW = 150
"""A longer text is scored by its best stretch of this many words."""
_RARE_SHARE = 0.01
"""A word that at most this share of the records has gets the full weight."""
_MIN_RECORDS = 130
"""A smaller store is taken to have this many records, since a few records say little about what is rare."""
_FEW_NOTES_ONE_IN, _MAX_FEW_NOTES = 3, 1000
"""If the project's notes are a smaller part of the store than this, and fewer, rarity is measured among them."""
_DAMPING = 20
"""Added to a query's number of words, so that one shared word of two is not strong evidence."""
_MIN_DAMPING = 6
"""The damping falls to this as a text has nearly all of the query's words, and for a very short failed attempt."""

_COMMON_WORDS = """
    again all also always any because both cannot doesn don each either else even ever every get gets got here if
    instead isn just let lets like ll m make makes may might more most must need needs never no nor not now one only
    other please re same since still such too use used uses using ve very via want wants while without won"""
_IGNORED_WORDS = STOP_WORDS.union(_COMMON_WORDS.split())
"""Words that say nothing about the subject. A small store cannot show that they are common."""

_ENDING = re.compile(r"(?<=...)(?:ie[sd]|ing|ed|es|s|e|y)$")
_ENDINGS = ("", "s", "e", "es", "ed", "ing", "y", "ies", "ied")


class Words:
    """The words of a query, each weighted by its rarity in the store."""

    def __init__(self, space: Workspace, text: str, *, is_stored: bool = False) -> None:
        words = by_stem(text)
        self._counts, shares = _frequencies(space, words.values(), is_stored=is_stored)
        self.weights = {stem: min(math.log(min(shares[word], 1), _RARE_SHARE), 1) for stem, word in words.items()}
        """The weight of each word, from 0 to 1, by its stem."""
        # Looking up each inflection is much faster than stemming every word of every candidate.
        forms = (stem + ending for stem in words for ending in _ENDINGS)
        self._stems = {form: stem for form in forms if (stem := stem_of(form)) in words}

    def candidates(self, pool: Pool, limit: int) -> list[str]:
        """Return the uids of the pool's records that best match the rarest words."""
        by_rarity = sorted((word for word, count in self._counts.items() if count > 0), key=self._counts.__getitem__)
        rare, matches = [], 0
        for word in by_rarity:
            matches += self._counts[word]
            if matches <= _RANKED_MATCHES:
                rare.append(word)
        return pool.matching(rare, by_rarity, limit) if by_rarity else []

    def score(self, text: str, *, is_sentence: bool = False, is_strict: bool = False) -> float:
        """Return the evidence of a text's words, from 0 to 1.

        They count for more in a short text, and as the text has more nearly all of the query, unless it `is_strict`.
        """
        words = tokens(text)
        half_count = _SATURATION * min(max(len(words), _USUAL_LENGTH if is_strict else 0), _WINDOW) / _USUAL_LENGTH
        usual_damping = min(max(len(words), _MIN_DAMPING), _DAMPING) if is_sentence else _DAMPING
        evidence = 0.0
        for start in range(0, max(len(words) - _WINDOW // 2, 1), _WINDOW // 2):
            counts = Counter(filter(None, map(self._stems.get, words[start : start + _WINDOW])))
            total = sum(self.weights[stem] * count / (count + half_count) for stem, count in counts.items())
            coverage = (
                0 if is_strict else sum(map(self.weights.__getitem__, counts)) / (sum(self.weights.values()) or 1)
            )
            damping = usual_damping - (usual_damping - _MIN_DAMPING) * coverage**3
            evidence = max(evidence, total * (1 + _SATURATION) / math.sqrt(len(self.weights) + damping))
        return evidence / (evidence + 1)


def has_every_word(text: str, query: str) -> bool:
    """Return whether each word of a query, or its stem, begins some word of a text."""
    words = f" {' '.join(tokens(text))}"
    return all(f" {stem}" in words for stem in by_stem(query) or tokens(query))


def _frequencies(space: Workspace, words: Iterable[str], *, is_stored: bool) -> tuple[dict[str, int], dict[str, float]]:
    """Return how many records have each word, and what share that is. A query that `is_stored` is not counted."""
    total = records.approximate_count(space.store)
    counts = {word: count - is_stored for word, count in fts.estimate_matches(space.store, words, total).items()}
    shares = {word: max(count, 1) / max(total, _MIN_RECORDS) for word, count in counts.items()}
    # Issues and other projects can outnumber the notes, and make a word that is common in the notes look rare.
    most_notes = min(total // _FEW_NOTES_ONE_IN, _MAX_FEW_NOTES)
    if total > _MIN_RECORDS and (notes := count_notes(space.store, space.project, most_notes)) < most_notes:
        countable = [word for word, count in counts.items() if 1 < count <= _MAX_FEW_NOTES]
        for word, count in count_notes_with(space.store, space.project, countable).items():
            shares[word] = max(count - is_stored, 1) / max(notes, _MIN_RECORDS)
    return counts, shares


def by_stem(text: str) -> dict[str, str]:
    """Return the words of a query that say something about its subject, by their stems."""
    return {stem_of(word): word for word in subject_words(text)}


def subject_words(text: str) -> list[str]:
    return [word for word in tokens(text) if word not in _IGNORED_WORDS]


def stem_of(word: str) -> str:
    return _ENDING.sub("", word)


@lru_cache(maxsize=100)
def tokens(text: str) -> list[str]:
    """Return the words of a text, followed by the parts of those in camel case."""
    return fts.tokens(" ".join([text, *fts.camel_case_parts(text)]))

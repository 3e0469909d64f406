"""Search by words, ranked with BM25. A record matches if it has any word of the query."""

import heapq
import re
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.model.filters import MAX_TERMS
from contextui.model.records import StoredProject
from contextui.store import fts, records
from contextui.store.conditions import ends_in_signs
from contextui.store.search_queries import Scope
from contextui.text import quoted

_STOP_WORDS = """
    a about am an and are as at be been being but by can could did do does for from had has have he her hers him his
    how i in into is it its me my of on or our s she should so some t than that the their them then there these they
    this those to us was we were what when where which who why will with would you your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_TITLE_WEIGHT = 3.0
"""A word in a title, key or first line counts this many times."""
_MAX_PAIRED_WORDS = 16
"""Adjacent pairs among this many query words are also searched for, which favours records with the same word order."""
_MAX_COUNTED_WORDS = 1000
"""The words to search for are chosen among this many of a long text's words."""

# A word that occurs in much of a large store says little and is slow to rank, so common words are dropped.
_COMMON_ONE_IN = 7
"""A word is common if one record in this many has it."""
_MIN_COMMON_MATCHES = 700
"""A common word must also occur in this many records, so no word is dropped below about 5,000 records."""
_MIN_MATCHES = 30
"""If the other words find fewer records than this, the common ones are searched for after all."""

_MIN_COMPLETED_LENGTH = 3
"""An unknown word of at least this length is treated as a prefix of indexed words."""
_MAX_COMPLETIONS = 5
_MAX_CHARACTER_COMPLETIONS = 200
"""Scripts without spaces are indexed as pairs of characters, so one character begins many indexed words."""
_MIN_CORRECTED_LENGTH = 4
"""An unknown word of at least this length is corrected for one typo, or for two from `_TWO_TYPOS_LENGTH` on."""
_TWO_TYPOS_LENGTH = 8

Phrase = tuple[str, ...]
"""One word, or several that must occur together."""


class WordMatches(NamedTuple):
    scores: dict[str, float]
    """BM25 scores, by uid."""
    exact: set[str]
    """The uids of the records that the query names by id, or that contain its literal text such as `C++`."""
    words: list[str]
    """The words that were searched for, with typos corrected."""


def match(space: Workspace, texts: list[str], scope: Scope, is_real_word: Callable[[str], bool]) -> WordMatches:
    """Find the records that match a query's words and phrases. A word that `is_real_word` is never corrected."""
    phrases = _phrases(space, texts, is_real_word)
    uncommon = _without_common_words(space, phrases)
    scores = scope.word_scores(uncommon, _TITLE_WEIGHT) if uncommon else {}
    if len(scores) < _MIN_MATCHES and uncommon != phrases:
        scores = scope.word_scores(phrases, _TITLE_WEIGHT)
    exact = scope.exact_matches(named_by_id(space, texts), _literal_texts(texts, scores))
    return WordMatches(scores, exact, list(dict.fromkeys(word for phrase in phrases for word in phrase)))


def content_words(text: str) -> list[str]:
    """Return the words of a text as the index holds them, without stop words."""
    return [word for word in fts.tokens(text) if word not in STOP_WORDS]


def _phrases(space: Workspace, texts: list[str], is_real_word: Callable[[str], bool]) -> list[Phrase]:
    """Return the query's single words, followed by its phrases and its pairs of adjacent words."""
    in_order: list[str] = []
    words: list[str] = []
    phrases: list[Phrase] = []
    for text in texts:
        tokens = fts.tokens(text)
        in_order += tokens
        words += [*tokens, *fts.tokens(" ".join(fts.camel_case_parts(text)))]
        if len(tokens) > 1:
            phrases.append(tuple(tokens[:MAX_TERMS]))
    phrases += [pair for pair in pairwise(in_order[:_MAX_PAIRED_WORDS]) if STOP_WORDS.isdisjoint(pair)]
    words = _rarest(space, list(dict.fromkeys([word for word in words if word not in STOP_WORDS] or words)))
    spellings = [(spelling,) for word in words for spelling in _spellings(space, word, is_real_word)]
    return [*spellings, *list(dict.fromkeys(phrases))[:MAX_TERMS]]


def _rarest(space: Workspace, words: list[str]) -> list[str]:
    """Return the words or, if there are too many to search for, the rarest of those that some record has."""
    if len(words) <= MAX_TERMS:
        return words
    counts = {word: fts.count_matches(space.store, word, _MIN_MATCHES) for word in words[:_MAX_COUNTED_WORDS]}
    return heapq.nsmallest(MAX_TERMS, filter(counts.get, counts), key=counts.__getitem__)


def _without_common_words(space: Workspace, phrases: list[Phrase]) -> list[Phrase]:
    limit = records.approximate_count(space.store) // _COMMON_ONE_IN
    if len(phrases) < 2 or limit < _MIN_COMMON_MATCHES:
        return phrases
    return [one for one in phrases if len(one) > 1 or fts.count_matches(space.store, one[0], limit) < limit]


def _spellings(space: Workspace, word: str, is_real_word: Callable[[str], bool]) -> list[str]:
    """Return the word itself if it is known, else the indexed words that begin with it, else its correction."""
    if fts.is_unspaced(word):
        return fts.spellings(space.store, word)[:_MAX_CHARACTER_COMPLETIONS] if len(word) == 1 else [word]
    if len(word) < _MIN_COMPLETED_LENGTH or is_real_word(word) or fts.is_known(space.store, word):
        return [word]
    return fts.spellings(space.store, word)[:_MAX_COMPLETIONS] or [_corrected(space, word)]


def _corrected(space: Workspace, word: str) -> str:
    """Return the indexed word that `word` is a typo of, and add a notice. If there is none, return `word` unchanged."""
    if len(word) < _MIN_CORRECTED_LENGTH or not word.isalpha():
        return word
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    typos = 1 if len(word) < _TWO_TYPOS_LENGTH else 2
    for beginning in (word[0], ""):  # The first letter is seldom wrong, and it shortens the list.
        vocabulary = fts.spellings(space.store, beginning)
        if close := process.extract(word, vocabulary, scorer=OSA.distance, score_cutoff=typos, limit=1):
            correction: str = close[0][0]
            space.notices.add(f"Nothing has {quoted(word)}; searched for {quoted(correction)}.")
            return correction
    return word


def _literal_texts(texts: list[str], matched: Collection[str]) -> dict[str, Collection[str] | None]:
    """Return the texts that the word index cannot find, such as `C++` or `***`.

    Each maps to the uids of the records to scan for it, or to None to scan all records.
    """
    literal: dict[str, Collection[str] | None] = {}
    for text in texts:
        if ends_in_signs(text):
            literal[text] = matched
        elif not fts.tokens(text) and (len(texts) == 1 or not text.isascii()):
            literal[text] = None
    return literal


def named_by_id(space: Workspace, texts: list[str]) -> list[str]:
    """Return the uids of the records whose id is in the query. An issue's id may lack the project's prefix."""
    ids = list(texts)
    codes = [text for text in texts if re.fullmatch(r"[A-Za-z]\d\w+", text)]
    if codes and isinstance(project := records.get(space.store, space.project), StoredProject):
        ids += [f"{project.prefix}-{code}" for code in codes]
    return records.uids_with(space.store, "handle", ids) + records.uids_with(space.store, "external_id", texts)

"""Relevance: how much a record bears on a text, as a score from 0 to 1 that means the same in a store of any size.

A score mixes the evidence of shared words with the cosine of the two vectors. Without a search model, the words
decide. Each caller has its own threshold, since the cost of a wrong match differs. `benchmarks/recall.py` measures
the constants here and those thresholds.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from contextui import markdown
from contextui.core import scopes
from contextui.core.workspace import Workspace
from contextui.model.records import SEARCHED_TEXTS, StoredNote, StoredRecord
from contextui.model.vocabulary import HOLDS
from contextui.recall import models
from contextui.recall.word_search import STOP_WORDS
from contextui.store import fts, records
from contextui.store.relevance_queries import Pool, PoolName, count_notes, count_notes_with

if TYPE_CHECKING:
    from contextui.recall.semantic_relevance import QueryVector

_MEANING_WEIGHT = 0.4
_COSINE_PER_EVIDENCE, _CHANCE_EVIDENCE = 1.4, 0.12
"""Without a model the cosine is estimated from the words, so that a threshold lets as few wrong matches through."""
_PARAPHRASE_DISCOUNT = 0.35
"""A score is at least the cosine less this, so that a close paraphrase counts even if it shares no word."""
_MAX_TEXT_LENGTH = 1000
_MAX_RECORD_LENGTH = 400
"""A record that serves as the query is cut to this length. Its start says what it is about, and embeds quickly."""

_CANDIDATES = 12
"""This many of the best matches by words are scored, and as many of the nearest by meaning."""
_RANKED_MATCHES = 1000
"""Candidates by words come from the query's rarest words, as many as have about this many matches in all."""
_MAX_EMBEDDED = 5
"""Vectors that the index lacks, such as those of dead ends, are computed for this many of the best candidates."""
_MAX_GAIN = 0.1
"""Such vectors seldom raise a score by more than this, so candidates further below a threshold do not get them."""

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


class Match(NamedTuple):
    record: StoredRecord
    score: float


class Query:
    """A text, or a record, to find relevant records for.

    By default the search model is used if `models.ready` offers it. With `load_model` True it is also read from disk,
    and with False it is not used. It is never used under the write lock.
    """

    def __init__(self, space: Workspace, subject: str | StoredRecord, *, load_model: bool | None = None) -> None:
        self._space = space
        self._uid = None if isinstance(subject, str) else subject.uid
        self.text = subject[:_MAX_TEXT_LENGTH] if isinstance(subject, str) else _subject(subject)[:_MAX_RECORD_LENGTH]
        self._vector: QueryVector | None = None
        may_use_model = load_model is not False and not space.store.in_transaction
        if may_use_model and (model := models.ready(space.settings, load_now=bool(load_model))):
            from contextui.recall.semantic_relevance import query_vector

            self._vector = query_vector(space, model, self.text, self._uid)

    @property
    def uses_model(self) -> bool:
        return self._vector is not None

    def best(self, among: PoolName, threshold: float, limit: int = 3, *, any_scope: bool = False) -> list[Match]:
        """Return the records of a pool that score at least `threshold`, best first. A record never matches itself.

        `any_scope` includes the notes of the sessions and context branches that the caller does not see.
        """
        space, count = self._space, max(_CANDIDATES, 2 * limit)
        seen, hidden = ([], []) if any_scope else (scopes.lookup_order(space), scopes.hidden_rows(space))
        pool = Pool(space, among, seen, hidden)
        uids = self._words.candidates(pool, count)
        if self._vector:
            uids += pool.among(self._vector.nearest)[:count]
        candidates = records.where(space.store, "uid", *{*uids} - {self._uid}, without=HOLDS)
        return self.among(candidates, threshold)[:limit]

    def among(self, candidates: Collection[StoredRecord], threshold: float) -> list[Match]:
        """Return those of the records that score at least `threshold`, best first and then newest first."""
        by_words = {one.uid: self._evidence(one) for one in candidates}
        cosines = self._vector.stored_cosines(by_words) if self._vector else {}

        def ranked() -> list[Match]:
            matches = [Match(one, _mixed(by_words[one.uid], cosines.get(one.uid))) for one in candidates]
            return sorted(matches, key=lambda match: (-match.score, -match.record.touched_at))

        if self._vector:
            for record, estimate in ranked()[:_MAX_EMBEDDED]:
                if estimate >= threshold - _MAX_GAIN:
                    cosines[record.uid] = self._vector.cosine(record, cosines.get(record.uid))
        return [match for match in ranked() if match.score >= threshold]

    def score_text(self, text: str, cosine: float | None) -> float:
        """Return the relevance of a text whose cosine with the query the caller knows, or cannot know."""
        return _mixed(self._words.score(text), cosine)

    def score_sentence(self, sentence: str) -> float:
        """Return the relevance of one sentence of a note, such as a failed attempt, without the rest."""
        cosine = self._vector.text_cosine(sentence) if self._vector else None
        return _mixed(self._words.score(sentence, is_sentence=True), cosine)

    def _evidence(self, record: StoredRecord) -> float:
        """Return the evidence of a record's words. A failed attempt also counts alone, since a long note dilutes it."""
        whole = self._words.score(" ".join([_text(record), *record.members("cites"), *record.comments.values()]))
        attempts = markdown.failed_attempts(record.fields) if isinstance(record, StoredNote) else []
        return max([whole, *(self._words.score(attempt, is_sentence=True) for attempt in attempts)])

    @cached_property
    def _words(self) -> "_Words":
        return _Words(self._space, self.text, is_stored=self._uid is not None)


class _Words:
    """The words of a query, each weighted by its rarity in the store."""

    def __init__(self, space: Workspace, text: str, *, is_stored: bool) -> None:
        by_stem = _by_stem(text)
        self._counts, shares = _frequencies(space, by_stem.values(), is_stored=is_stored)
        self._weights = {stem: min(math.log(min(shares[word], 1), _RARE_SHARE), 1) for stem, word in by_stem.items()}
        # Looking up each inflection is much faster than stemming every word of every candidate.
        forms = (stem + ending for stem in by_stem for ending in _ENDINGS)
        self._stems = {form: stem for form in forms if (stem := _ENDING.sub("", form)) in by_stem}

    def candidates(self, pool: Pool, limit: int) -> list[str]:
        """Return the uids of the pool's records that best match the rarest words."""
        by_rarity = sorted((word for word, count in self._counts.items() if count > 0), key=self._counts.__getitem__)
        rare, matches = [], 0
        for word in by_rarity:
            matches += self._counts[word]
            if matches <= _RANKED_MATCHES:
                rare.append(word)
        return pool.matching(rare, by_rarity, limit) if by_rarity else []

    def score(self, text: str, *, is_sentence: bool = False) -> float:
        """Return the evidence of a text's words, from 0 to 1."""
        words = _tokens(text)
        half_count = _SATURATION * min(len(words), _WINDOW) / _USUAL_LENGTH
        usual_damping = min(max(len(words), _MIN_DAMPING), _DAMPING) if is_sentence else _DAMPING
        evidence = 0.0
        for start in range(0, max(len(words) - _WINDOW // 2, 1), _WINDOW // 2):
            counts = Counter(filter(None, map(self._stems.get, words[start : start + _WINDOW])))
            total = sum(self._weights[stem] * count / (count + half_count) for stem, count in counts.items())
            coverage = sum(map(self._weights.__getitem__, counts)) / (sum(self._weights.values()) or 1)
            damping = usual_damping - (usual_damping - _MIN_DAMPING) * coverage**3
            evidence = max(evidence, total * (1 + _SATURATION) / math.sqrt(len(self._weights) + damping))
        return evidence / (evidence + 1)


def has_subject(text: str) -> bool:
    """Return whether a text has any word that could say what it is about."""
    return bool(_by_stem(text[:_MAX_TEXT_LENGTH]))


def has_every_word(text: str, query: str) -> bool:
    """Return whether each word of a query, or its stem, begins some word of a text."""
    words = f" {' '.join(_tokens(text))}"
    return all(f" {stem}" in words for stem in _by_stem(query) or _tokens(query))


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


def _by_stem(text: str) -> dict[str, str]:
    """Return the words of a query that say something about its subject, by their stems."""
    return {_ENDING.sub("", word): word for word in _tokens(text) if word not in _IGNORED_WORDS}


@lru_cache(maxsize=100)
def _tokens(text: str) -> list[str]:
    return fts.tokens(" ".join([text, *fts.camel_case_parts(text)]))


def _mixed(by_words: float, cosine: float | None) -> float:
    if cosine is None:
        cosine = _COSINE_PER_EVIDENCE * (by_words - _CHANCE_EVIDENCE)
    mixed = (1 - _MEANING_WEIGHT) * by_words + _MEANING_WEIGHT * max(cosine, 0)
    return max(mixed, cosine - _PARAPHRASE_DISCOUNT)


def _subject(record: StoredRecord) -> str:
    """Return a record's text without how an attempt failed, since unrelated things fail in the same ways."""
    if isinstance(record, StoredNote) and record.what_failed:
        record = record.changed({"what_failed": " ".join(markdown.failed_attempts(record.fields))})
    return _text(record)


def _text(record: StoredRecord) -> str:
    """Return a record's key, title and texts."""
    return "\n".join(filter(None, map(record.fields.get, ("key", "title", *SEARCHED_TEXTS))))

"""Relevance: how much a record bears on a text, as a score from 0 to 1 that means the same in a store of any size.

A score mixes the evidence of shared words with the cosine of the two vectors. Without a search model, the words
decide. Each caller has its own threshold, since the cost of a wrong match differs. `benchmarks/recall.py` measures
the constants here and those thresholds.
"""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from contextui import markdown
from contextui.core import scopes
from contextui.core.workspace import Workspace
from contextui.model.records import SEARCHED_TEXTS, StoredNote, StoredRecord
from contextui.model.vocabulary import HOLDS
from contextui.recall import models
from contextui.recall.word_evidence import Words, subject_words
from contextui.store import records
from contextui.store.relevance_queries import Pool, PoolName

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

_TERSE_WORDS, _DOUBT_PER_WORD, _DOUBT_OF_ERROR = 25, 0.004, 0.025
_MIN_STEP_WORDS = 2
"""A prompt with fewer words that say anything cannot propose an attempt."""

_CANDIDATES = 12
"""This many of the best matches by words are scored, and as many of the nearest by meaning."""
_MAX_EMBEDDED = 5
"""Vectors that the index lacks, such as those of dead ends, are computed for this many of the best candidates."""
_MAX_GAIN = 0.1
"""Such vectors seldom raise a score by more than this, so candidates further below a threshold do not get them."""


class Match(NamedTuple):
    record: StoredRecord
    score: float


class Query:
    """A text, or a record, to find relevant records for.

    By default the search model is used if `models.ready` offers it. With `load_model` True it is also read from disk,
    and with False it is not used. It is never used under the write lock.

    Most prompts have no note at all, and share a word or two with some note by chance. So for a text that `is_prompt`,
    a match gains nothing from the shortness of either.
    """

    def __init__(
        self, space: Workspace, subject: str | StoredRecord, *, load_model: bool | None = None, is_prompt: bool = False
    ) -> None:
        self._space, self._is_prompt = space, is_prompt
        self._uid = None if isinstance(subject, str) else subject.uid
        self.text = subject[:_MAX_TEXT_LENGTH] if isinstance(subject, str) else _subject(subject)
        self._vector: QueryVector | None = None
        may_use_model = load_model is not False and not space.store.in_transaction
        if may_use_model and (model := models.ready(space.settings, load_now=bool(load_model))):
            from contextui.recall.semantic_relevance import query_vector

            self._vector = query_vector(space, model, self.text, self._uid)

    @property
    def uses_model(self) -> bool:
        return self._vector is not None

    def best(self, among: PoolName, threshold: float, limit: int = 3) -> list[Match]:
        """Return the records of a pool that score at least `threshold`, best first."""
        return self.among(self.candidates(among, max(_CANDIDATES, 2 * limit)), threshold)[:limit]

    def candidates(self, among: PoolName, count: int = _CANDIDATES, *, any_scope: bool = False) -> list[StoredRecord]:
        """Return the records of a pool that are worth scoring. A record never matches itself.

        `any_scope` includes the notes of the sessions and context branches that the caller does not see.
        """
        space = self._space
        pool = Pool(space, among, [], []) if any_scope else visible_pool(space, among)
        uids = self._words.candidates(pool, count)
        if self._vector:
            uids += pool.among(self._vector.nearest)[:count]
        return records.where(space.store, "uid", *{*uids} - {self._uid}, without=HOLDS)

    def among(self, candidates: Collection[StoredRecord], threshold: float) -> list[Match]:
        """Return those of the records that score at least `threshold`, best first and then newest first."""
        by_words = {one.uid: self._evidence(one) for one in candidates}
        cosines = self._vector.stored_cosines(by_words) if self._vector else {}
        doubts = {one.uid: _doubt_at_prompt(one) for one in candidates} if self._is_prompt and self._vector else {}

        def ranked() -> list[Match]:
            scores = {uid: _mixed(by_words[uid], cosines.get(uid)) - doubts.get(uid, 0) for uid in by_words}
            matches = [Match(one, scores[one.uid]) for one in candidates]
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
        text = " ".join([_text(record), *record.members("cites"), *record.comments.values()])
        whole = self._words.score(text, is_strict=self._is_prompt)
        attempts = markdown.failed_attempts(record.fields) if isinstance(record, StoredNote) else []
        if self._is_prompt and len(self._words.weights) < _MIN_STEP_WORDS:
            return whole
        return max([whole, *(self._words.score(attempt, is_sentence=True) for attempt in attempts)])

    @cached_property
    def _words(self) -> Words:
        return Words(self._space, self.text, is_stored=self._uid is not None)


def prepare(space: Workspace, record: StoredRecord) -> None:
    """Start embedding a record that is about to be the subject of a `Query`, if the model is available."""
    if (model := models.ready(space.settings)) and models.can_read(model, text := _subject(record)):
        from contextui.recall.vector_index import embed_query

        embed_query(models.load(model), text)


def visible_pool(space: Workspace, name: PoolName) -> Pool:
    """Return a pool without the notes of the sessions and context branches that the caller does not see."""
    return Pool(space, name, scopes.lookup_order(space), scopes.hidden_rows(space))


def _doubt_at_prompt(record: StoredRecord) -> float:
    """Return what to take off a score, since the model finds terse notes and errors close to many prompts."""
    missing_words = max(_TERSE_WORDS - len(subject_words(_text(record))), 0)
    return missing_words * _DOUBT_PER_WORD + (_DOUBT_OF_ERROR if record.fields.get("kind") == "error" else 0)


def _mixed(by_words: float, cosine: float | None) -> float:
    if cosine is None:
        cosine = _COSINE_PER_EVIDENCE * (by_words - _CHANCE_EVIDENCE)
    mixed = (1 - _MEANING_WEIGHT) * by_words + _MEANING_WEIGHT * max(cosine, 0)
    return max(mixed, cosine - _PARAPHRASE_DISCOUNT)


def _subject(record: StoredRecord) -> str:
    """Return a record's text without how an attempt failed, since unrelated things fail in the same ways."""
    if isinstance(record, StoredNote) and record.what_failed:
        record = record.changed({"what_failed": " ".join(markdown.failed_attempts(record.fields))})
    return _text(record)[:_MAX_RECORD_LENGTH]


def _text(record: StoredRecord) -> str:
    """Return a record's key, title and texts."""
    return "\n".join(filter(None, map(record.fields.get, ("key", "title", *SEARCHED_TEXTS))))

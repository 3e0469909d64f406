"""Search by meaning, the fallback to words when there is no model, and the reranking of deep search."""

import heapq
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from contextui.core.workspace import Workspace
from contextui.errors import Action, ContextuiError, Message, NextStep, StoreError
from contextui.model.vocabulary import HOLDS, Progress
from contextui.recall import models
from contextui.recall.models import Model, ModelUnavailable
from contextui.recall.vector_index import VectorIndex, embed_query, passages
from contextui.recall.word_search import STOP_WORDS
from contextui.store import fts, meta_keys, records
from contextui.store.search_queries import Scope
from contextui.text import counted

if TYPE_CHECKING:
    from concurrent.futures import Future

    from contextui.recall.embedders import Embedder, Vectors
    from contextui.recall.nearest_neighbours import Similarity

_NEAREST_PASSAGES = 200
"""This many of the passages nearest to the query are candidates."""
_COMPARED_WORD_MATCHES = 100
"""This many of the best matches by words are also scored by meaning."""
_MAX_COMPARED_EXACTLY = 2000
"""If a filter leaves at most this many records, all are compared with the query, not just the nearest passages."""
_MAX_PASSAGES_IN_SEARCH = 24
"""A search first embeds up to this many waiting passages, so that it finds what was just saved."""
_MAX_PASSAGES_BEFORE_COMMAND = 200
"""A command has no background indexer, so it embeds up to this many waiting passages before it searches."""

# A record with none of the query's words needs a minimum cosine. The more records there are, the closer the nearest
# comes by chance, so the minimum grows with the store: 0.22 at ten records and 0.32 at a thousand.
_BASE_THRESHOLD = 0.17
_THRESHOLD_PER_TENFOLD = 0.05
_MAX_THRESHOLD = 0.38
_CLOSE_MARGIN, _MIN_CLOSE_COSINE = 0.09, 0.36
"""A record whose cosine exceeds the minimum by this much is a close match, and not a weak one."""
_GIBBERISH_THRESHOLD = 0.55
"""The minimum cosine for a query with no real word. To a model, gibberish resembles the ids and hashes in records."""

# A word is taken to be real if the model's tokenizer cuts it into few pieces.
_WORDS_CHECKED = 30
_MIN_TWO_PIECE_LENGTH = 5
_MIN_LETTERS_PER_PIECE = 3.3

_RERANKED_HITS = 20
_RERANKER_WEIGHT = 0.03
"""A hit's score rises by this much for each unit of the cross-encoder's log-odds, which span about 20 units."""


class Request(NamedTuple):
    """A query to match by meaning."""

    text: str
    scope: Scope
    threshold: float | None
    load_model: bool
    """Whether the caller can wait for the model to be read from disk and for new records to be embedded."""
    is_required: bool
    """Whether a missing model is an error, because the search does not also match words."""


class PendingQuery(NamedTuple):
    """A query that is being embedded on another thread."""

    model: Model
    embedder: "Embedder"
    vector: "Future[Vectors]"

    def knows(self, word: str) -> bool:
        """Return whether a word is in the model's vocabulary, and so is not a typo."""
        return self.embedder.token_count(word) == 1


class SemanticMatches(NamedTuple):
    similarities: "dict[str, Similarity]"
    """How similar each matching record is to the query, by uid."""
    unembedded: list[str]
    """The best matches by words that have no vector yet."""
    close_cosine: float | None
    """The cosine that makes a record close even if it shares no word. None if the model cannot read the query."""


def prepare(
    space: Workspace, progress: Progress | None = None, max_passages: int = _MAX_PASSAGES_BEFORE_COMMAND
) -> None:
    """Download and load the search model, and embed the waiting records if they are few.

    This is for callers without a background indexer. A failed download is reported once, and is not tried again for a
    day.
    """
    if (model := models.configured(space.settings)) is None or not space.project:
        return
    if not model.exists:
        from contextui.recall.model_download import download_unless_failed_lately

        try:
            download_unless_failed_lately(model, progress)
        except ModelUnavailable as error:
            _report_fallback(space, model, error)
    try:
        embedder = models.load(model)
    except ModelUnavailable:  # The search meets the same error, and reports it.
        return
    try:
        VectorIndex.of(space.store, model).catch_up(space.store, embedder, max_passages)
    except StoreError as error:
        space.notices.add(error.message)


def start(space: Workspace, request: Request) -> PendingQuery | None:
    """Start embedding the query, so that the caller can match words meanwhile. Return None if there is no model."""
    model = models.required(space.settings) if request.is_required else models.configured(space.settings)
    if model is None or not (space.project or request.scope.all_projects):
        return None
    with _fallback_to_words(space, request, model):
        if embedder := models.load(model) if request.load_model else models.loaded(model):
            return PendingQuery(model, embedder, embed_query(embedder, request.text))
    return None


def match(
    space: Workspace, request: Request, pending: PendingQuery, word_scores: Mapping[str, float]
) -> SemanticMatches | None:
    """Find the records that are close to the query. Return None if the vectors cannot be used."""
    with _fallback_to_words(space, request, pending.model):
        index = VectorIndex.of(space.store, pending.model)
        if request.load_model and (waiting := index.catch_up(space.store, pending.embedder, _MAX_PASSAGES_IN_SEARCH)):
            space.notices.add(
                f"{counted(waiting, 'record')} can so far be found only by words;",
                NextStep("{} fixes that.", Action("index"), for_agents="the rest follows shortly."),
            )
        return _match(space, request, pending, word_scores, index)
    return None


def passage(space: Workspace, uid: str, number: int) -> str:
    """Return the record's passage with this index, or an empty string if the record no longer has that many."""
    (record,) = records.where(space.store, "uid", uid, without=HOLDS)
    return "".join(passages(record)[number : number + 1])


def download_reranker(space: Workspace, progress: Progress | None = None) -> None:
    """Download the cross-encoder if it is missing. A failure is an error, since the user asked for deep search."""
    from contextui.recall.model_download import download

    download(models.reranker(space.settings), progress)


def rerank(
    space: Workspace, query: str | None, scores: Mapping[str, float], matches: SemanticMatches | None
) -> dict[str, float]:
    """Return new scores for the best records, from a cross-encoder that reads the query together with each.

    The new scores stay above the scores of the other records, and below 1, where the exact matches begin.
    """
    model = models.reranker(space.settings)
    best = [uid for uid in heapq.nlargest(_RERANKED_HITS, scores, key=scores.__getitem__) if scores[uid] < 1]
    if len(best) < 2 or query is None:
        models.require_runtime(model)
        return {}
    closest = {uid: similarity.passage for uid, similarity in matches.similarities.items()} if matches else {}
    texts = {
        record.uid: _title_and_passage(passages(record), closest.get(record.uid, 0))
        for record in records.where(space.store, "uid", *best, without=HOLDS)
    }
    odds = dict(zip(texts, models.load_reranker(model).scores(query, list(texts.values())), strict=True))
    lowest_odds, floor = min(odds.values()), scores[best[-1]]
    margins = {uid: scores[uid] - floor + _RERANKER_WEIGHT * (odds[uid] - lowest_odds) for uid in odds}
    scale = (1 - floor) / (1 - floor + _RERANKER_WEIGHT * (max(odds.values()) - lowest_odds))
    return {uid: floor + scale * margin for uid, margin in margins.items()}


def _title_and_passage(parts: list[str], closest: int) -> str:
    """Return the text that the cross-encoder reads for a record: its title and its closest passage.

    `parts[0]` is the title. `parts[1]` already begins with the title, so it is used alone.
    """
    return "\n".join([parts[0], parts[closest]] if 1 < closest < len(parts) else parts[:2][-1:])


def _match(
    space: Workspace, request: Request, pending: PendingQuery, word_scores: Mapping[str, float], index: VectorIndex
) -> SemanticMatches:
    stored = records.approximate_count(space.store) or 1
    best_by_words = heapq.nlargest(_COMPARED_WORD_MATCHES, word_scores, key=word_scores.__getitem__)
    count, also = _NEAREST_PASSAGES, best_by_words
    if request.scope.is_filtered:
        allowed = request.scope.uids()
        if len(allowed) <= _MAX_COMPARED_EXACTLY:
            count, also = 0, allowed
        else:
            count = _NEAREST_PASSAGES * stored // len(allowed)
    nearest = index.nearest(pending.vector.result(), request.scope.projects(), count, also)
    default = _default_threshold(space, pending, request.text, stored)
    threshold = default if request.threshold is None else request.threshold
    kept = [uid for uid in nearest if uid in word_scores]
    if close := [uid for uid, found in nearest.items() if found.cosine >= threshold and uid not in word_scores]:
        kept += request.scope.among(close)
    return SemanticMatches(
        {uid: nearest[uid] for uid in kept},
        [uid for uid in best_by_words if uid not in nearest],
        max(default + _CLOSE_MARGIN, _MIN_CLOSE_COSINE) if models.can_read(pending.model, request.text) else None,
    )


def _default_threshold(space: Workspace, pending: PendingQuery, text: str, records_stored: int) -> float:
    if not any(_is_real_word(space, pending.embedder, word) for word in fts.tokens(text)[:_WORDS_CHECKED]):
        return _GIBBERISH_THRESHOLD
    return min(_BASE_THRESHOLD + _THRESHOLD_PER_TENFOLD * math.log10(records_stored), _MAX_THRESHOLD)


def _is_real_word(space: Workspace, embedder: "Embedder", word: str) -> bool:
    """Return whether the model or the word index knows a word. Words that are not ASCII are assumed to be real."""
    if not word.isalpha() or word in STOP_WORDS:
        return False
    pieces = embedder.token_count(word)
    has_few_pieces = (
        pieces == 1
        or (pieces == 2 and len(word) >= _MIN_TWO_PIECE_LENGTH)
        or len(word) > _MIN_LETTERS_PER_PIECE * pieces
    )
    return (has_few_pieces and len(word) > 1) or not word.isascii() or fts.is_known(space.store, word)


@contextmanager
def _fallback_to_words(space: Workspace, request: Request, model: Model) -> Iterator[None]:
    """Turn a failure of the model or its vectors into a notice, unless the request requires them."""
    try:
        yield
    except (ModelUnavailable, StoreError) as error:
        if request.is_required:
            raise
        _report_fallback(space, model, error)


def _report_fallback(space: Workspace, model: Model, error: ContextuiError) -> None:
    """Add a notice that search uses only words.

    If the model is just not downloaded, as is normal offline, add it once.
    """
    if space.store.get_meta(meta_keys.MODEL_NOTICE) != model.name or model.exists or model.is_local:
        space.notices.add(Message("Searching by words alone. ", error.message))
        # If the store is busy, the notice is merely repeated.
        with suppress(StoreError), space.store.transaction(timeout=0, durable=False):
            space.store.set_meta(meta_keys.MODEL_NOTICE, model.name)

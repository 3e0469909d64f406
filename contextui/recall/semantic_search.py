"""Matching by meaning, and what to do when there is no model to do it with."""

import heapq
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from contextui.core.workspace import Workspace
from contextui.errors import Action, ContextuiError, Message, NextStep, StoreError
from contextui.model.filters import Query
from contextui.model.vocabulary import HOLDS
from contextui.recall import models, passages
from contextui.recall.embedder import Embedder, Vectors
from contextui.recall.models import Model, ModelUnavailable, Progress
from contextui.recall.vector_index import Index
from contextui.recall.word_search import STOP_WORD
from contextui.store import fts, meta_keys, records
from contextui.store.conditions import Sql
from contextui.store.models import Record, each
from contextui.text import counted

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from contextui.recall.nearest_neighbours import Likeness

_NEAREST = 200
_COMPARED = 100
"""How many of the best matches by words are also judged by meaning."""
_BEFORE_A_COMMAND = 200
_COMPARED_OUTRIGHT = 2000
"""When a filter leaves this few records, each is compared, so that the filter applies before any limit."""
_GIBBERISH_THRESHOLD = 0.55


class Readiness(Enum):
    """How long the caller can wait for the model."""

    LOADED = auto()
    """Not at all: it is used only if it is in memory."""
    LOAD = auto()
    """While it is read from disk."""


class Question(NamedTuple):
    wanted: Query
    scope: Sql
    all_projects: bool
    threshold: float | None
    readiness: Readiness
    is_essential: bool
    """Whether having no model is an error, there being no words to fall back on."""

    @property
    def text(self) -> str:
        return " ".join(term.values[0] for term in self.wanted.texts)


class Begun(NamedTuple):
    model: Model
    embedder: Embedder
    vector: "Future[Vectors]"

    def knows(self, word: str) -> bool:
        """Whether it is a word in its own right, and so no typo of one in the store."""
        return self.embedder.piece_count(word) == 1


class Matches(NamedTuple):
    likeness: "dict[str, Likeness]"
    unembedded: list[str]
    """Those of the matches by words that have no vector yet."""


def prepare(space: Workspace, progress: Progress | None = None) -> None:
    """For a command, which has no background: download the model, and make the missing vectors if they are few.

    A failed download is told once, and not tried again for a day.
    """
    if (model := models.chosen(space.settings)) is None or not space.project:
        return
    try:
        if not model.is_here:
            from contextui.recall import model_download

            if not model_download.has_failed_lately(model):
                model_download.download(model, progress)
    except ModelUnavailable as error:
        _say_once(space, model, error)
    with suppress(ModelUnavailable):  # The search meets that too, and says so.
        embedder = models.load(model)
        try:
            Index.of(space.store, model).catch_up(space.store, embedder, _BEFORE_A_COMMAND)
        except StoreError as error:
            space.notices.add(error.message)


def begin(space: Workspace, question: Question) -> Begun | None:
    """Set the model to work on the query, while the caller matches words. None if there is no model to use."""
    model = models.required(space.settings) if question.is_essential else models.chosen(space.settings)
    if model is None or not (space.project or question.all_projects):
        return None
    with _falling_back(space, question, model):
        if embedder := models.loaded(model) if question.readiness is Readiness.LOADED else models.load(model):
            return Begun(model, embedder, _thinker().submit(embedder.query, question.text))
    return None


def match(space: Workspace, question: Question, begun: Begun, by_words: Mapping[str, float]) -> Matches | None:
    """None if search must go by words alone after all."""
    with _falling_back(space, question, begun.model):
        return _match(space, question, by_words, Index.of(space.store, begun.model), begun)
    return None


@cache
def _thinker() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "embedding")


@contextmanager
def _falling_back(space: Workspace, question: Question, model: Model) -> Iterator[None]:
    try:
        yield
    except (ModelUnavailable, StoreError) as error:
        if question.is_essential:
            raise
        _say_once(space, model, error)


def passage(space: Workspace, uid: str, number: int) -> str:
    (state,) = records.where(space.store, "uid", uid, without=HOLDS)
    return "".join(passages.of(state)[number : number + 1])


def _match(space: Workspace, question: Question, by_words: Mapping[str, float], index: Index, begun: Begun) -> Matches:
    store, embedder, text = space.store, begun.embedder, question.text
    best = heapq.nlargest(_COMPARED, by_words, key=by_words.__getitem__)
    if question.readiness is Readiness.LOAD and (waiting := index.catch_up(store, embedder)):
        space.notices.add(
            f"{counted(waiting, 'record')} can so far be found only by words;",
            NextStep("{} mends that.", Action("index"), for_agents="the rest follows shortly."),
        )
    projects = (
        store.column("SELECT uid FROM record WHERE record = 'project'") if question.all_projects else [space.project]
    )
    everything = store.value("SELECT max(n) FROM record") or 1
    count, also = _NEAREST, best
    if any(term.field or term.negated or term.is_phrase for term in question.wanted.terms):
        allowed = store.column(Record.select(Record.uid).where(question.scope))
        if len(allowed) <= _COMPARED_OUTRIGHT:
            count, also = 0, allowed
        else:
            count = _NEAREST * everything // len(allowed)
    near = index.near(begun.vector.result(), projects, count, also)
    threshold = question.threshold
    if threshold is None:
        threshold = _threshold(everything) if _has_a_word(space, embedder, text) else _GIBBERISH_THRESHOLD
    kept = [uid for uid in near if uid in by_words]
    if close := [uid for uid, likeness in near.items() if likeness.cosine >= threshold and uid not in by_words]:
        in_scope = Record.select(Record.uid, question.scope).where(Record.uid.in_(each(close)))
        kept += [uid for uid, holds in store.run(in_scope) if holds]
    return Matches({uid: near[uid] for uid in kept}, [uid for uid in best if uid not in near])


def _threshold(records_stored: int) -> float:
    """The more records there are, the closer the nearest comes by chance."""
    return min(0.17 + 0.05 * math.log10(records_stored), 0.38)


def _has_a_word(space: Workspace, embedder: Embedder, text: str) -> bool:
    """To a model, all gibberish is alike, and like the ids and hashes in real records."""
    for word in fts.tokens(text)[:30]:
        if not word.isalpha() or STOP_WORD.fullmatch(word):
            continue
        pieces = embedder.piece_count(word)
        is_common = pieces == 1 or (pieces == 2 and len(word) > 4) or len(word) > 3.3 * pieces
        if (is_common and len(word) > 1) or not word.isascii() or fts.is_known(space.store, word):
            return True
    return False


def _say_once(space: Workspace, model: Model, error: ContextuiError) -> None:
    name = meta_keys.MODEL_NOTICE
    if space.store.get_meta(name) != model.name or model.is_here or model.is_local:  # Only being offline is normal.
        space.notices.add(Message("Searching by words alone. ", error.message))
        try:
            with space.store.transaction(timeout=0, durable=False):
                space.store.set_meta(name, model.name)
        except StoreError:
            return

"""Matching by meaning, and what to do when there is no model to do it with."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from contextui.errors import StoreError
from contextui.memory.derived import Sql
from contextui.memory.frozen import HOLDS
from contextui.memory.query import Query
from contextui.memory.workspace import Workspace
from contextui.recall.by_words import STOP_WORD
from contextui.recall.meaning import models, passages
from contextui.recall.meaning.embedder import Embedder
from contextui.recall.meaning.index import Index
from contextui.recall.meaning.models import Model, ModelUnavailable, Progress
from contextui.store import records, words
from contextui.store.models import Record
from contextui.text import counted

if TYPE_CHECKING:
    from contextui.recall.meaning.nearest import Likeness

_NEAREST = 200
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


class Matches(NamedTuple):
    likeness: "dict[str, Likeness]"
    unembedded: list[str]
    """Those of the matches by words that have no vector yet."""


def prepare(space: Workspace, progress: Progress | None = None) -> None:
    """Download the model if it is not here. A failure is told once, and not tried again for a day."""
    model = models.chosen(space.settings)
    if model and not model.is_here and space.project:
        from contextui.recall.meaning import downloading

        try:
            if not downloading.has_failed_lately(model):
                downloading.download(model, progress)
        except ModelUnavailable as error:
            _say_once(space, model, error)


def match(space: Workspace, question: Question, by_words: Sequence[str]) -> Matches | None:
    """None if search must go by words alone."""
    model = models.required(space.settings) if question.is_essential else models.chosen(space.settings)
    try:
        if model is None or not (space.project or question.all_projects):
            return None
        embedder = models.loaded(model) if question.readiness is Readiness.LOADED else models.load(model)
        return _match(space, question, by_words, Index.of(space.store, model), embedder) if embedder else None
    except (ModelUnavailable, StoreError) as error:
        if question.is_essential or model is None:
            raise
        _say_once(space, model, error)
        return None


def passage(space: Workspace, uid: str, number: int) -> str:
    (state,) = records.where(space.store, "uid", uid, without=HOLDS)
    return "".join(passages.of(state)[number : number + 1])


def _match(space: Workspace, question: Question, by_words: Sequence[str], index: Index, embedder: Embedder) -> Matches:
    store = space.store
    if question.readiness is Readiness.LOAD and (waiting := index.catch_up(store, embedder)):
        space.notice(f"{counted(waiting, 'record')} can so far be found only by words; `contextui index` mends that.")
    text = " ".join(term.values[0] for term in question.wanted.texts)
    projects = (
        store.column("SELECT uid FROM record WHERE record = 'project'") if question.all_projects else [space.project]
    )
    everything = store.value("SELECT max(n) FROM record") or 1
    count, also = _NEAREST, list(by_words)
    if any(term.field or term.negated or term.is_phrase for term in question.wanted.terms):
        allowed = store.column(Record.select(Record.uid).where(question.scope))
        if len(allowed) <= _COMPARED_OUTRIGHT:
            count, also = 0, allowed
        else:
            count = _NEAREST * everything // len(allowed)
    near = index.near(embedder.query(text), projects, count, also)
    threshold = question.threshold
    if threshold is None:
        threshold = _threshold(everything) if _has_a_word(space, embedder, text) else _GIBBERISH_THRESHOLD
    close = [uid for uid, likeness in near.items() if likeness.cosine >= threshold]
    in_scope = Record.select(Record.uid, question.scope).where(Record.uid.in_(records.each(close)))
    kept = [*(uid for uid, holds in store.run(in_scope) if holds), *by_words]
    return Matches({uid: near[uid] for uid in kept if uid in near}, [uid for uid in by_words if uid not in near])


def _threshold(records_stored: int) -> float:
    """The more records there are, the closer the nearest comes by chance."""
    return min(0.17 + 0.05 * math.log10(records_stored), 0.38)


def _has_a_word(space: Workspace, embedder: Embedder, text: str) -> bool:
    """To a model, all gibberish is alike, and like the ids and hashes in real records."""
    for word in words.tokens(text)[:30]:
        if not word.isalpha() or STOP_WORD.fullmatch(word):
            continue
        pieces = embedder.piece_count(word)
        is_common = pieces == 1 or (pieces == 2 and len(word) > 4) or len(word) > 3.3 * pieces
        if (is_common and len(word) > 1) or not word.isascii() or words.is_known(space.store, word):
            return True
    return False


def _say_once(space: Workspace, model: Model, error: Exception) -> None:
    name = "told-of-model"
    if space.store.recall(name) != model.name or model.is_here or model.is_local:  # Only being offline is normal.
        space.notice(f"Searching by words alone. {error}")
        try:
            with space.store.writing(patience=0, durable=False):
                space.store.remember(name, model.name)
        except StoreError:
            return

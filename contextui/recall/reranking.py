"""Deep search: a cross-encoder reads the query together with each of the best records, and has a say in their order."""

import heapq
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from contextui.core.workspace import Workspace
from contextui.errors import Action, NextStep
from contextui.model.filters import Query
from contextui.model.vocabulary import HOLDS
from contextui.recall import models, passages, semantic_search
from contextui.recall.models import Model, ModelUnavailable, Progress
from contextui.store import records

if TYPE_CHECKING:
    from contextui.recall.embedders import CrossEncoder

_RERANKED = 20
_WEIGHT = 0.03
"""What a unit of the model's log-odds, which span about 20, counts for beside the first score."""
_loading = threading.Lock()
_loaded: "dict[str, CrossEncoder]" = {}


def prepare(space: Workspace, progress: Progress | None = None) -> None:
    """Download the cross-encoder if it is not here. Deep search was asked for, so a failure is an error."""
    from contextui.recall.model_download import download

    download(_chosen(space), progress)


def reranked(
    space: Workspace, wanted: Query, scores: Mapping[str, float], meant: semantic_search.Matches | None
) -> dict[str, float]:
    """New scores for the best records. They stay above the other records', and under those named by their ids."""
    best = [uid for uid in heapq.nlargest(_RERANKED, scores, key=scores.__getitem__) if scores[uid] < 1]
    if len(best) < 2 or not wanted.texts:
        models.require_runtime(_chosen(space))
        return {}
    likeness = meant.likeness if meant else {}
    texts = {
        state.uid: _reading(passages.of(state), likeness[state.uid].passage if state.uid in likeness else 0)
        for state in records.where(space.store, "uid", *best, without=HOLDS)
    }
    query = " ".join(term.values[0] for term in wanted.texts)
    odds = dict(zip(texts, _load(_chosen(space)).scores(query, [*texts.values()]), strict=True))
    lowest, floor = min(odds.values()), scores[best[-1]]
    leads = {uid: scores[uid] - floor + _WEIGHT * (odds[uid] - lowest) for uid in odds}
    squeeze = (1 - floor) / (1 - floor + _WEIGHT * (max(odds.values()) - lowest))
    return {uid: floor + squeeze * lead for uid, lead in leads.items()}


def _reading(parts: list[str], nearest: int) -> str:
    """A record's title and its passage nearest to the query. The first passage begins with the title."""
    return "\n".join([parts[0], parts[nearest]] if 1 < nearest < len(parts) else parts[:2][-1:])


def _chosen(space: Workspace) -> Model:
    name = space.settings["search.reranker"].strip()
    if name.lower() in ("", "none"):
        raise ModelUnavailable(
            "Deep search is off.", NextStep("{} turns it on.", Action("config.unset", "search.reranker"))
        )
    return models.named(name, space.store.home, "search.reranker")


def _load(model: Model) -> "CrossEncoder":
    with _loading:
        if (identity := model.identity) not in _loaded:
            with models.starting(model):
                from contextui.recall.embedders import CrossEncoder

                _loaded.clear()
                _loaded[identity] = CrossEncoder(model.folder)
        return _loaded[identity]

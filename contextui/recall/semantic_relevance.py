"""The part of a relevance score that comes from meaning. This module is imported only when there is a search model."""

from collections.abc import Collection
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from contextui import markdown
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.records import StoredRecord
from contextui.recall import models
from contextui.recall.vector_index import VectorIndex, embed_query, passages

if TYPE_CHECKING:
    from contextui.recall.embedders import Embedder, Vectors

_NEAREST_PASSAGES = 100
_MAX_NEW_PASSAGES = 3
"""Of a record that the index lacks, this many passages are embedded."""
_ATTEMPT_WEIGHT = 0.5
"""The share of a note's cosine that comes from the failed attempt which it records, if there is one."""


class QueryVector:
    """The vector of a query, which is embedded on another thread while the caller matches words."""

    def __init__(self, space: Workspace, model: models.Model, text: str, uid: str | None) -> None:
        self._project = space.project
        self._embedder = models.load(model)
        self._index = VectorIndex.of(space.store, model)
        self._stored = self._index.vector_of(uid) if uid else None
        self._pending = embed_query(self._embedder, text) if self._stored is None else None

    @cached_property
    def nearest(self) -> list[str]:
        """The uids of the project's nearest records, nearest first."""
        found = self._index.nearest(self._vector, [self._project], _NEAREST_PASSAGES)
        return sorted(found, key=lambda uid: -found[uid].text_cosine)

    def stored_cosines(self, uids: Collection[str]) -> dict[str, float]:
        """Return the cosine with the text of each of these records that the index has, by uid."""
        return {uid: found.text_cosine for uid, found in self._index.nearest(self._vector, [], 0, uids).items()}

    def cosine(self, record: StoredRecord, stored: float | None) -> float:
        """Return the cosine with a record, given the one from `stored_cosines`, if any.

        A new text often proposes just what a note says has failed, so that attempt counts for half.
        """
        if stored is None:
            parts = passages(record)
            stored = max(map(self.text_cosine, (parts[1:] or parts)[:_MAX_NEW_PASSAGES]), default=0)
        if attempts := markdown.failed_attempts(record.fields):
            return (1 - _ATTEMPT_WEIGHT) * stored + _ATTEMPT_WEIGHT * max(map(self.text_cosine, attempts))
        return stored

    def text_cosine(self, text: str) -> float:
        return float(_passage_vector(self._embedder, text) @ self._vector)

    @property
    def _vector(self) -> "Vectors":
        vector = self._pending.result() if self._pending else self._stored
        assert vector is not None
        return vector


def query_vector(space: Workspace, model: models.Model, text: str, uid: str | None) -> QueryVector | None:
    """Start embedding a query, unless the index has a vector for `uid`. Return None if words must serve alone."""
    if not models.can_read(model, text):
        return None
    try:
        return QueryVector(space, model, text, uid)
    except StoreError:  # The next search meets the same error, and reports it.
        return None


@lru_cache(maxsize=500)
def _passage_vector(embedder: "Embedder", text: str) -> "Vectors":
    vector: Vectors = embedder.passages([text])[0]
    return vector

"""A store's vectors under the chosen model: making those that are missing, and asking which records are near."""

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from contextui.core.workspace import Workspace
from contextui.model.vocabulary import HOLDS
from contextui.recall import models, passages
from contextui.recall.embedder import Embedder, Vectors
from contextui.recall.models import Model, Progress
from contextui.store import records, vectors
from contextui.store.database import Store
from contextui.store.vectors import RecordVectors, VectorFile

if TYPE_CHECKING:
    from contextui.recall.nearest_neighbours import Likeness, Neighbours

_IN_PASSING = 24
"""The most passages that a search embeds before it answers, so that what was just saved is found."""
_BATCH = 64
_opening = threading.Lock()
_open: "WeakKeyDictionary[Store, tuple[str, Index]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Indexed:
    model: str
    embedded: int
    total: int


class Index:
    def __init__(self, file: VectorFile) -> None:
        self.file = file

    @classmethod
    def of(cls, store: Store, model: Model) -> "Index":
        """Up to date with the journal: no vector in it is of text that has changed."""
        identity = model.identity
        with _opening:
            if _open.get(store, (None,))[0] != identity:
                _open[store] = identity, cls(VectorFile(store, identity))
            index = _open[store][1]
        index.file.follow(store)
        return index

    def near(
        self, vector: Vectors, projects: Iterable[str], count: int, also: Iterable[str] = ()
    ) -> "dict[str, Likeness]":
        return self._neighbours.near(vector, projects, count, also)

    def vector_of(self, uid: str) -> "Vectors | None":
        """That of the start of a record's text, if it has been made."""
        from contextui.recall.nearest_neighbours import unpacked

        data = self.file.of([uid]).get(uid)
        return None if data is None else unpacked(data)[:2][-1]

    def catch_up(self, store: Store, embedder: Embedder, most: int = _IN_PASSING) -> int:
        """Embed what is queued if that is at most so many passages. Returns how many records still wait."""
        if 0 < len(self.file.queued(most + 1)) <= most:
            room, short = most, []
            for one in self._work(store, most):
                if len(one[3]) <= room:
                    room -= len(one[3])
                    short.append(one)
            self.file.put([_made(embedder, *one) for one in short])
        return self.file.queue_length()

    def embed(self, store: Store, embedder: Embedder, limit: int, workers: int = 1) -> int:
        """Embed the newest queued records. Returns how many there were."""
        work = self._work(store, limit)
        if workers == 1:
            self.file.put([_made(embedder, *one) for one in work])
            return len(work)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(workers) as pool:
            made = list(pool.map(lambda one: _made(embedder, *one), work))
        self.file.put(made)
        return len(work)

    @cached_property
    def _neighbours(self) -> "Neighbours":
        from contextui.recall.nearest_neighbours import Neighbours

        return Neighbours(self.file)

    def _work(self, store: Store, limit: int) -> list[tuple[int, str, str, list[str]]]:
        if not (queued := self.file.queued(limit)):
            return []
        states = {state.uid: state for state in records.where(store, "uid", *(uid for _, uid in queued), without=HOLDS)}
        return [
            (change, uid, state.project, passages.of(state)) if (state := states.get(uid)) else (change, uid, "", [])
            for change, uid in queued
        ]


def index_all(space: Workspace, progress: Progress | None = None, *, anew: bool = False) -> Indexed:
    """Download the model if need be, and return once every record of every project has its vectors."""
    from contextui.recall.model_download import download

    store, model = space.store, models.required(space.settings)
    download(model, progress)
    embedder = models.load(model)
    if anew:
        _open.pop(store, None)
    kept = None if anew else VectorFile(store, model.identity).path
    for path in vectors.folder(store).glob("*.db"):
        if path != kept:
            vectors.remove(path)
    index, done = Index.of(store, model), 0
    while count := index.embed(store, embedder, _BATCH, workers=min(os.cpu_count() or 1, 8)):
        done += count
        index.file.follow(store)
        if progress:
            progress("Making vectors", done, done + index.file.queue_length())
    return Indexed(model.name, done, index.file.count())


def _made(embedder: Embedder, change: int, uid: str, project: str, texts: list[str]) -> RecordVectors:
    from contextui.recall.nearest_neighbours import packed

    return RecordVectors(change, uid, project, *(packed(embedder.passages(texts)) if texts else (b"", [])))

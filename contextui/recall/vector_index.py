"""A store's vectors for one model: splitting records into passages, embedding them, and finding the nearest."""

import os
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from contextui.core.workspace import Workspace
from contextui.model import comments
from contextui.model.records import SEARCHED_TEXTS, StoredCheckpoint, StoredNote, StoredRecord
from contextui.model.vocabulary import HOLDS, Progress
from contextui.recall import models
from contextui.recall.models import Model
from contextui.store import records, vectors
from contextui.store.database import Store
from contextui.store.vectors import RecordVectors, VectorFile
from contextui.text import lead

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from contextui.recall.embedders import Embedder, Vectors
    from contextui.recall.nearest_neighbours import Similarity, SketchTable

# Stored vectors depend on how records are split: a change needs a new `_FORMAT` in store/vectors.py.
_PASSAGE_BYTES = 800
"""The most bytes in a passage.

Small models read 256 tokens, and in any script bytes track tokens better than characters do.
"""
_MAX_TITLE_LENGTH = 300
_SENTENCE = re.compile(r"\S.{0,199}?(?:[.!?](?=\s)|[。！？]|$)|\S.{0,199}(?=\s)|\S{1,200}", re.MULTILINE)
"""Matches a sentence or a line, or else as many whole words as fit in 200 characters."""

_BATCH = 64
"""`index_all` stores vectors and reports progress after this many records."""
_MAX_WORKERS = 8

_opening = threading.Lock()
_open_indexes: "WeakKeyDictionary[Store, tuple[str, VectorIndex]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Indexed:
    """How many records a model has just embedded, and how many now have vectors."""

    model: str
    embedded: int
    total: int


class _QueuedRecord(NamedTuple):
    """A record that needs vectors, with the number of the change that queued it."""

    change: int
    uid: str
    project: str
    passages: list[str]


class VectorIndex:
    """The vectors that one model has made of a store's records, and the queue of records waiting to be embedded."""

    def __init__(self, file: VectorFile) -> None:
        self.file = file

    @classmethod
    def of(cls, store: Store, model: Model) -> "VectorIndex":
        """Return a store's index.

        Records whose text has changed first lose their vectors, and are queued for embedding.
        """
        identity = model.identity
        with _opening:
            if store not in _open_indexes or _open_indexes[store][0] != identity:
                _open_indexes[store] = identity, cls(VectorFile(store, identity))
            index = _open_indexes[store][1]
        index.file.follow(store)
        return index

    def nearest(
        self, vector: "Vectors", projects: Iterable[str], count: int, also: Iterable[str] = ()
    ) -> "dict[str, Similarity]":
        """Return the similarity to `vector`, by uid, of the records that own about `count` nearest passages.

        Only these projects are searched. The records in `also` are included if they have vectors, however far away they
        are.
        """
        return self._sketches.nearest(vector, projects, count, also)

    def vector_of(self, uid: str) -> "Vectors | None":
        """Return the vector of the start of a record's text, or None if it has none yet."""
        from contextui.recall.nearest_neighbours import unpack

        data = self.file.of([uid]).get(uid)
        return None if data is None else unpack(data)[:2][-1]

    def catch_up(self, store: Store, embedder: "Embedder", max_passages: int) -> int:
        """Embed queued records, up to `max_passages` passages in all, and return how many records are still queued.

        If more than `max_passages` records are queued, nothing is embedded.
        """
        if 0 < len(self.file.queued(max_passages + 1)) <= max_passages:
            room, embedded = max_passages, []
            for record in self._queued(store, max_passages):
                if len(record.passages) <= room:
                    room -= len(record.passages)
                    embedded.append(_embed(embedder, record))
            self.file.put(embedded)
        return self.file.queue_length()

    def embed(self, store: Store, embedder: "Embedder", limit: int, workers: int = 1) -> int:
        """Embed up to `limit` queued records, newest first, and return how many there were."""
        queued = self._queued(store, limit)
        if workers == 1:
            embedded = [_embed(embedder, record) for record in queued]
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(workers) as pool:
                embedded = list(pool.map(partial(_embed, embedder), queued))
        self.file.put(embedded)
        return len(embedded)

    @cached_property
    def _sketches(self) -> "SketchTable":
        from contextui.recall.nearest_neighbours import SketchTable

        return SketchTable(self.file)

    def _queued(self, store: Store, limit: int) -> list[_QueuedRecord]:
        if not (queued := self.file.queued(limit)):
            return []
        found = {one.uid: one for one in records.where(store, "uid", *(uid for _, uid in queued), without=HOLDS)}
        return [
            _QueuedRecord(change, uid, found[uid].project, passages(found[uid]))
            if uid in found
            else _QueuedRecord(change, uid, "", [])
            for change, uid in queued
        ]


def index_all(space: Workspace, progress: Progress | None = None, *, rebuild: bool = False) -> Indexed:
    """Download the model if necessary, and embed the records of every project. Other models' vectors are deleted."""
    from contextui.recall.model_download import download

    store, model = space.store, models.required(space.settings)
    download(model, progress)
    embedder = models.load(model)
    if rebuild:
        _open_indexes.pop(store, None)
    kept = None if rebuild else VectorFile(store, model.identity).path
    for path in vectors.folder(store).glob("*.db"):
        if path != kept:
            vectors.remove(path)
    index, done = VectorIndex.of(store, model), 0
    while count := index.embed(store, embedder, _BATCH, workers=min(os.cpu_count() or 1, _MAX_WORKERS)):
        done += count
        index.file.follow(store)
        if progress:
            progress("Making vectors", done, done + index.file.queue_length())
    return Indexed(model.name, done, index.file.count())


@lru_cache(maxsize=1)
def embed_query(embedder: "Embedder", text: str) -> "Future[Vectors]":
    """Start embedding a query on another thread, unless it is the last one again."""
    return _executor().submit(embedder.query, text)


def passages(record: StoredRecord) -> list[str]:
    """Return the texts that are embedded for a record: its title, and then its whole text in short passages.

    A record that is nothing but its title has one passage, and a purged record has none. A note's comments are left
    out, since its vectors also decide which notes are alike.
    """
    texts = list(filter(None, map(record.fields.get, SEARCHED_TEXTS)))
    if isinstance(record, StoredCheckpoint):
        texts += [line for line in record.remaining if isinstance(line, str)]
    if isinstance(record, StoredNote):
        key = [re.sub(r"[-_/]+", " ", record.key) + ":"] if record.key else []
        title = " ".join([*key, lead(record.body)[:_MAX_TITLE_LENGTH]])
        whole = "\n".join([" ".join([*key, *texts[:1]]), *texts[1:]])
    else:
        title = record.title
        whole = "\n".join([title, *texts, *comments.texts(record.fields)])
    parts = split_into_passages(whole)
    return parts if len(parts) < 2 and " ".join(parts).split() == title.split() else [title, *parts]


def split_into_passages(text: str) -> list[str]:
    """Split a text, between sentences where possible, into parts short enough for a model to read in full."""
    parts: list[str] = []
    room = 0
    for sentence in _SENTENCE.findall(text):
        size = len(sentence.encode()) + 1
        if size > room:
            parts.append(sentence)
            room = _PASSAGE_BYTES - size
        else:
            parts[-1] += f" {sentence}"
            room -= size
    return parts


@cache
def _executor() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "embedding")


def _embed(embedder: "Embedder", record: _QueuedRecord) -> RecordVectors:
    from contextui.recall.nearest_neighbours import pack

    data, sketches = pack(embedder.passages(record.passages)) if record.passages else (b"", [])
    return RecordVectors(record.change, record.uid, record.project, data, sketches)

"""Finding the records nearest to a vector.

Vectors are kept as bytes. Only their signs are held in memory, a bit for each dimension: comparing those picks a
few hundred candidates, whose vectors are then read and compared exactly.
"""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from contextui.recall.embedder import Vectors
from contextui.store.vectors import VectorFile

_BETTER_SHARE = 0.7
"""Of the title's likeness and the best passage's, how much the better one counts."""
_FEW = 50
"""The mean of this few records is half chance."""


class Likeness(NamedTuple):
    cosine: float
    """That of the part that is most alike."""
    rank: float
    """For ordering: it also weighs the title, and discounts what all the candidates have in common."""
    passage: int
    """Which of the record's `passages` is most alike."""


def packed(vectors: Vectors) -> tuple[bytes, list[bytes]]:
    """Bytes for the vectors, each scaled to use their whole range, and the sketch of each."""
    scaled = vectors * (127 / numpy.abs(vectors).max(axis=1, keepdims=True))
    return len(vectors[0]).to_bytes(4, "little") + scaled.round().astype(numpy.int8).tobytes(), [*map(_sketch, vectors)]


def unpacked(data: bytes) -> Vectors:
    values = numpy.frombuffer(data, numpy.int8, offset=4).reshape(-1, int.from_bytes(data[:4], "little"))
    return _unit(values.astype(numpy.float32))


class Neighbours:
    def __init__(self, file: VectorFile) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._sketches: dict[str, NDArray[numpy.uint64]] = {}

    def near(
        self, vector: Vectors, projects: Iterable[str], count: int, also: Iterable[str] = ()
    ) -> dict[str, Likeness]:
        """The records of about `count` nearest passages in these projects, and those of `also` that have vectors."""
        sketch = numpy.frombuffer(_sketch(vector), numpy.uint64)
        numbers, distances = [numpy.empty(0, numpy.uint64)], [numpy.empty(0, numpy.uint16)]
        for project in projects if count else ():
            table = self._table(project, len(sketch) + 1)
            distance = numpy.zeros(table.shape[1], numpy.uint16)
            for row, word in zip(table[1:], sketch, strict=True):
                distance += numpy.bitwise_count(row ^ word)
            numbers.append(table[0])
            distances.append(distance)
        everything, distance = numpy.concatenate(numbers), numpy.concatenate(distances)
        nearest = everything[numpy.argpartition(distance, count)[:count]] if len(everything) > count else everything
        return _likenesses(vector, self._file.of(also, nearest.tolist()))

    def _table(self, project: str, height: int) -> NDArray[numpy.uint64]:
        """A column for each passage. One whose vector has been dropped stays, and leads to nothing."""
        with self._lock:
            table = self._sketches.get(project, numpy.empty((height, 0), numpy.uint64))
            if newer := self._file.sketches(project, after=int(table[0, -1]) if table.size else 0):
                columns = numpy.frombuffer(newer, "<u8").reshape(-1, height).T
                table = self._sketches[project] = numpy.ascontiguousarray(numpy.hstack([table, columns]))
            return table


def _likenesses(vector: Vectors, stored: dict[str, bytes]) -> dict[str, Likeness]:
    if not stored:
        return {}
    size = len(vector)
    # Not `@`, which wakes a pool of threads; and no copy of the rows, whose memory would take longer than the sums.
    rows = numpy.frombuffer(b"".join(data[4:] for data in stored.values()), numpy.int8).reshape(-1, size)
    values = rows.astype(numpy.float32)
    scales = 1 / numpy.sqrt(numpy.einsum("ij,ij->i", values, values))
    cosines = numpy.einsum("ij,j->i", values, vector) * scales
    # Notes of one project share much, such as its name. Taking that away lets their differences decide.
    common = numpy.einsum("ij,i->j", values, scales) * (len(stored) / (len(stored) + _FEW) / len(rows))
    shared, own_share, length = numpy.einsum("ij,j->i", values, common) * scales, vector @ common, common @ common
    centred = (cosines - shared - own_share + length) / numpy.sqrt(
        (1 - 2 * shared + length) * (1 - 2 * own_share + length)
    )
    counts = numpy.array([(len(data) - 4) // size for data in stored.values()])
    starts = numpy.cumsum(counts) - counts
    titles = centred[starts]
    centred[starts[counts > 1]] = -1  # What is left are the texts; a record of one passage is its own.
    texts, best = (numpy.maximum.reduceat(values, starts) for values in (centred, cosines))
    ranks = _BETTER_SHARE * numpy.maximum(titles, texts) + (1 - _BETTER_SHARE) * numpy.minimum(titles, texts)
    places = numpy.where(cosines == numpy.repeat(best, counts), numpy.arange(len(rows)), len(rows))
    passages = numpy.minimum.reduceat(places, starts) - starts
    return dict(zip(stored, map(Likeness, best.tolist(), ranks.tolist(), passages.tolist()), strict=True))


def _sketch(vector: Vectors) -> bytes:
    bits = numpy.packbits(vector > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def _unit(values: Vectors) -> Vectors:
    unit: Vectors = values / numpy.sqrt(numpy.einsum("...i,...i->...", values, values))[..., None]
    return unit

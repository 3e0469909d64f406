"""Finding the records whose vectors are nearest to a given one, with NumPy.

Vectors are stored with a byte for each dimension. Only their sketches, a sign bit for each dimension, are kept in
memory. Comparing sketches picks a few hundred candidates, whose vectors are then read and compared exactly.
"""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy
from numpy.typing import NDArray

from contextui.store.vectors import VectorFile

if TYPE_CHECKING:
    from contextui.recall.embedders import Vectors

_BETTER_PART_WEIGHT = 0.7
"""A record's score mixes the similarities of its title and its best passage. The higher one has this weight."""
_MEAN_DAMPING = 50
"""Damps the subtraction of the candidates' mean vector, since the mean of a few vectors is mostly chance.

With this many candidates, half of the mean is subtracted.
"""
_HEADER_BYTES = 4
"""Packed vectors begin with their number of dimensions."""


class Similarity(NamedTuple):
    """How close a record is to a vector."""

    cosine: float
    """The cosine of the record's closest passage, for comparing with thresholds."""
    text_cosine: float
    """The same without the title, whose few words match by chance more often than a whole text does."""
    score: float
    """The value to rank by. It also weighs the title, and discounts what all the candidates have in common."""
    passage: int
    """The index of the record's closest passage."""


def pack(vectors: "Vectors") -> tuple[bytes, list[bytes]]:
    """Return a record's vectors as bytes, each scaled to fill a byte's range, and the sketch of each."""
    scaled = vectors * (127 / numpy.abs(vectors).max(axis=1, keepdims=True))
    header = len(vectors[0]).to_bytes(_HEADER_BYTES, "little")
    return header + scaled.round().astype(numpy.int8).tobytes(), list(map(_sketch, vectors))


def unpack(data: bytes) -> "Vectors":
    """Return the vectors that `pack` made these bytes from, scaled to length 1."""
    dimensions = int.from_bytes(data[:_HEADER_BYTES], "little")
    rows = numpy.frombuffer(data, numpy.int8, offset=_HEADER_BYTES).reshape(-1, dimensions).astype(numpy.float32)
    unit: Vectors = rows / numpy.sqrt(numpy.einsum("...i,...i->...", rows, rows))[..., None]
    return unit


class SketchTable:
    """The sketches of a vector file, which are read into memory one project at a time."""

    def __init__(self, file: VectorFile) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._by_project: dict[str, NDArray[numpy.uint64]] = {}

    def nearest(
        self, vector: "Vectors", projects: Iterable[str], count: int, also: Iterable[str]
    ) -> dict[str, Similarity]:
        """Return the similarity to `vector`, by uid, of the records that own about `count` nearest passages.

        Only these projects are searched. The records whose uids are in `also` are compared too.
        """
        sketch = numpy.frombuffer(_sketch(vector), numpy.uint64)
        numbers, distances = [numpy.empty(0, numpy.uint64)], [numpy.empty(0, numpy.uint16)]
        for project in projects if count else ():
            table = self._table(project, len(sketch) + 1)
            hamming = numpy.zeros(table.shape[1], numpy.uint16)
            for row, word in zip(table[1:], sketch, strict=True):
                hamming += numpy.bitwise_count(row ^ word)
            numbers.append(table[0])
            distances.append(hamming)
        candidates = numpy.concatenate(numbers)
        if len(candidates) > count:
            candidates = candidates[numpy.argpartition(numpy.concatenate(distances), count)[:count]]
        stored = self._file.of(also, candidates.tolist())
        return _similarities(vector, stored) if stored else {}

    def _table(self, project: str, height: int) -> NDArray[numpy.uint64]:
        """Return a project's sketches, with a column for each passage: its vector's number and then its sign bits.

        The columns of deleted vectors stay in the table, but their numbers no longer match any vector in the file.
        """
        with self._lock:
            table = self._by_project.get(project, numpy.empty((height, 0), numpy.uint64))
            if newer := self._file.sketches(project, after=int(table[0, -1]) if table.size else 0):
                columns = numpy.frombuffer(newer, "<u8").reshape(-1, height).T
                table = self._by_project[project] = numpy.ascontiguousarray(numpy.hstack([table, columns]))
            return table


def _similarities(vector: "Vectors", stored: dict[str, bytes]) -> dict[str, Similarity]:
    """Compare a vector exactly with the packed vectors of some records. Each record's first vector is its title's."""
    dimensions = len(vector)
    joined = b"".join(data[_HEADER_BYTES:] for data in stored.values())
    rows = numpy.frombuffer(joined, numpy.int8).reshape(-1, dimensions).astype(numpy.float32)
    cosines, centred = _cosines(vector, rows, len(stored))
    counts = numpy.array([(len(data) - _HEADER_BYTES) // dimensions for data in stored.values()])
    starts = numpy.cumsum(counts) - counts
    titles = centred[starts]
    centred[starts[counts > 1]] = -1  # This leaves the texts. A record with one passage uses that as both.
    texts = numpy.maximum.reduceat(centred, starts)
    better, worse = numpy.maximum(titles, texts), numpy.minimum(titles, texts)
    scores = _BETTER_PART_WEIGHT * better + (1 - _BETTER_PART_WEIGHT) * worse
    best = numpy.maximum.reduceat(cosines, starts)
    best_rows = numpy.where(cosines == numpy.repeat(best, counts), numpy.arange(len(rows)), len(rows))
    passages = numpy.minimum.reduceat(best_rows, starts) - starts
    cosines[starts[counts > 1]] = -1
    columns = (best, numpy.maximum.reduceat(cosines, starts), scores, passages)
    return dict(zip(stored, map(Similarity, *(column.tolist() for column in columns)), strict=True))


def _cosines(vector: "Vectors", rows: "Vectors", record_count: int) -> "tuple[Vectors, Vectors]":
    """Return the cosine of a vector with each row, and that cosine after the rows' mean is subtracted from both.

    The notes of one project have much in common, such as its name. Subtracting the mean removes that common part, so
    that their differences decide the ranking.
    """
    # `@` on a matrix would wake a thread pool, and a normalised copy of the rows would take longer than these sums.
    scales = 1 / numpy.sqrt(numpy.einsum("ij,ij->i", rows, rows))
    cosines = numpy.einsum("ij,j->i", rows, vector) * scales
    mean = numpy.einsum("ij,i->j", rows, scales) * (record_count / (record_count + _MEAN_DAMPING) / len(rows))
    rows_dot_mean = numpy.einsum("ij,j->i", rows, mean) * scales
    vector_dot_mean, mean_dot_mean = vector @ mean, mean @ mean
    lengths = numpy.sqrt((1 - 2 * rows_dot_mean + mean_dot_mean) * (1 - 2 * vector_dot_mean + mean_dot_mean))
    return cosines, (cosines - rows_dot_mean - vector_dot_mean + mean_dot_mean) / lengths


def _sketch(vector: "Vectors") -> bytes:
    """Return a vector's sign bits, padded to whole 64-bit words."""
    bits = numpy.packbits(vector > 0).tobytes()
    return bits + bytes(-len(bits) % 8)

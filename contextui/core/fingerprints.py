"""Hashes of a file's tokens, by which cited code is recognised after it has been reformatted or moved."""

import hashlib
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from contextui.source.blocks import DEDENT, INDENT
from contextui.source.parser import Source

Span = tuple[int, int]
"""The first and last line of a range, counted from 1."""

_CONTEXT_TOKENS = 2
"""How many tokens on each side mark the ends of a run that no longer fills its lines."""
_CHECKSUM_MASK = 0xFFFF


class Run(NamedTuple):
    """What it takes to find the tokens of some cited lines again, and to tell them from identical ones.

    Their *scope* is the innermost symbol that contains them, or else the file.
    """

    length: int
    checksum: int
    """A sum over the tokens, which rules out most positions in a search."""
    before: int
    """A checksum of the tokens that precede the run."""
    after: int
    twins: int = 0
    """How many other runs in the scope had the same tokens and the same neighbours."""
    rank: int = 0
    """How many of the twins came earlier."""
    in_scope: int = 0
    """How many other runs in the scope had the same tokens."""
    in_file: int = 0


class Match(NamedTuple):
    """A place where a run's tokens occur."""

    span: Span
    has_same_neighbours: bool


def digest(texts: Iterable[str]) -> str:
    return hashlib.blake2b("\0".join(texts).encode(errors="replace"), digest_size=8).hexdigest()


class Code:
    """A file's tokens and symbols. Symbols are known by the digests of their names, since the journal holds no code."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._texts = [token.text for token in source.tokens]
        self._lines = [token.line for token in source.tokens]

    @cached_property
    def symbols(self) -> dict[str, list[Span]]:
        """The lines of each symbol, by the digest of its name. Overloads share a name."""
        found: dict[str, list[Span]] = {}
        for symbol in self.source.symbols:
            found.setdefault(digest([symbol.name]), []).append((symbol.first, symbol.last))
        return found

    def extent(self, symbol: str | None) -> Span | None:
        """Return the lines from a symbol's first declaration to its last, or None if the file has no such symbol."""
        spans = self.symbols.get(symbol or "")
        return (spans[0][0], max(last for _, last in spans)) if spans else None

    def digest_of(self, symbols: Collection[str] | None = None) -> str:
        """Return the digest of some symbols' tokens, or of all the file's."""
        if symbols is None:
            return digest(self._texts)
        return digest(digest(self.source.between(*span)) for name in symbols for span in self.symbols.get(name, ()))

    def describe(self, span: Span) -> tuple[str, Run, str | None] | None:
        """Return the digest, the `Run` and the enclosing symbol of some lines, or None if they have no tokens."""
        start, end = self._range(*span)
        if start >= end:
            return None
        tokens, own = digest(self._texts[start:end]), (self._lines[start], self._lines[end - 1])
        around = (one for one in reversed(self.source.symbols) if one.first <= own[0] and own[1] <= one.last)
        scope = next((digest([one.name]) for one in around), None)
        run = Run(end - start, self._checksum(start, end), *self._neighbours(start, end))
        near = self.find(tokens, run, scope)
        twins = [match.span for match in near if match.has_same_neighbours]
        counts = len(twins) - 1, twins.index(own), len(near) - 1, len(self.find(tokens, run, None)) - 1
        return tokens, Run(*run[:4], *counts), scope

    def find(self, tokens: str, run: Run, scope: str | None) -> list[Match]:
        """Return the places in a symbol, or in the file, that have a run's tokens.

        Each end must be the end of a line or have the same neighbours, so `x = 30` is not found in `x = 30 * 2`.
        """
        ranges = [self._range(*span) for span in self.symbols[scope]] if scope else [(0, len(self._texts))]
        sums, length, found = self._sums, run.length, []
        for start in (at for low, high in ranges for at in range(low, high - length + 1)):
            end = start + length
            if (sums[end] - sums[start]) & _CHECKSUM_MASK != run.checksum or digest(self._texts[start:end]) != tokens:
                continue
            span = self._lines[start], self._lines[end - 1]
            (line_start, line_end), (before, after) = self._range(*span), self._neighbours(start, end)
            if (start == line_start or before == run.before) and (end == line_end or after == run.after):
                found.append(Match(span, (before, after) == (run.before, run.after)))
        return found

    def covers(self, span: Span, other: Span) -> bool:
        """Return whether a range of lines has all the tokens of another."""
        (start, end), (other_start, other_end) = self._range(*span), self._range(*other)
        return start <= other_start and other_end <= end

    def lines(self, first: int, last: int) -> list[str]:
        """Return the tokens of each line in a range, joined by spaces."""
        return [" ".join(self.source.between(line, line)) for line in range(first, last + 1)]

    @cached_property
    def _sums(self) -> list[int]:
        return list(accumulate((zlib.crc32(text.encode(errors="replace")) for text in self._texts), initial=0))

    def _checksum(self, start: int, end: int) -> int:
        return (self._sums[min(end, len(self._texts))] - self._sums[max(start, 0)]) & _CHECKSUM_MASK

    def _neighbours(self, start: int, end: int) -> tuple[int, int]:
        return self._checksum(start - _CONTEXT_TOKENS, start), self._checksum(end, end + _CONTEXT_TOKENS)

    def _range(self, first: int, last: int) -> tuple[int, int]:
        """Return the positions of the tokens on some lines, without the starts and ends of the blocks around them."""
        start, end = bisect_left(self._lines, first), bisect_right(self._lines, last)
        while start < end and self._texts[start] in (INDENT, DEDENT):
            start += 1
        while start < end and self._texts[end - 1] in (INDENT, DEDENT):
            end -= 1
        return start, end

"""What a runtime offers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[numpy.float32]"


class Embedder(Protocol):
    """Its vectors have length 1. Several threads may call it at once."""

    def passages(self, texts: Sequence[str]) -> Vectors:
        """A row for each."""

    def query(self, text: str) -> Vectors: ...

    def piece_count(self, word: str) -> int:
        """How many tokens it cuts a word into. A word that it knows has few."""

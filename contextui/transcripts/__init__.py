"""Reading agent clients' transcripts, with one module for each client. Nothing here writes, or knows the store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from contextui.transcripts.sources import Batch, Source


def find(folders: Sequence[Path], *, everywhere: bool) -> Iterator[Source]:
    """Yield the transcripts that may be of conversations in or below these folders.

    Unless it looks `everywhere`, this takes a few milliseconds, and may miss old transcripts and those in odd places.
    """
    yield from ()


def refreshed(client: str, place: str) -> Source | None:
    """Return a transcript that was found before as it is now, or None if it is gone."""
    return None


def folder_of(source: Source) -> str | None:
    """Return the folder in which a transcript's conversation began, or None if it does not say yet."""
    return None


def read(source: Source, cursor: str | None) -> Iterator[Batch]:
    """Yield a transcript from a cursor on, in batches of about a megabyte of input."""
    yield from ()


def homes() -> dict[str, Path]:
    """Return where each client that has any transcripts keeps them, by the client's name."""
    return {}

"""Reading agent clients' transcripts, with one module for each client. Nothing here writes, or knows the store."""

import os
from collections.abc import Container, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from contextui import paths
from contextui.transcripts.sources import Batch, Source

_MODULES = {"claude-code": "claude_code", "codex": "codex", "gemini": "gemini", "opencode": "opencode"}


class _Client(Protocol):
    """What each client's module has."""

    def find(
        self, home: Path, folders: Sequence[Path], without: Container[str], *, everywhere: bool
    ) -> Iterator[Source]: ...
    def refreshed(self, place: str) -> Source | None: ...
    def folder_of(self, source: Source) -> str | None: ...
    def read(self, source: Source, cursor: str | None) -> Iterator[Batch]: ...


def find(folders: Sequence[Path], without: Container[str] = (), *, everywhere: bool) -> Iterator[Source]:
    """Yield the transcripts that may be of conversations in or below these folders.

    Unless it looks `everywhere`, this takes a few milliseconds, and may miss old transcripts and those in odd places.
    The files whose paths are in `without` are not even looked at.
    """
    for client, home in homes().items():
        yield from _module(client).find(home, folders, without, everywhere=everywhere)


def refreshed(client: str, place: str) -> Source | None:
    """Return a transcript that was found before as it is now, or None if it is gone."""
    return _module(client).refreshed(place)


def folder_of(source: Source) -> str | None:
    """Return the folder in which a transcript's conversation began, or None if it does not say yet."""
    return source.folder or _module(source.client).folder_of(source)


def read(source: Source, cursor: str | None) -> Iterator[Batch]:
    """Yield a transcript from a cursor on, in batches of about a megabyte of input."""
    return _module(source.client).read(source, cursor)


def homes() -> dict[str, Path]:
    """Return where each client that has any transcripts keeps them, by the client's name."""
    codex = paths.codex_folder()
    places = [
        ("claude-code", paths.claude_folder() / "projects"),
        ("codex", codex / "archived_sessions"),
        ("codex", codex / "sessions"),
        ("gemini", paths.gemini_folder() / "tmp"),
        ("opencode", paths.opencode_data_folder()),
    ]
    return {client: place for client, place in places if os.access(place, os.R_OK)}


def _module(client: str) -> _Client:
    return cast("_Client", import_module(f"{__name__}.{_MODULES[client]}"))

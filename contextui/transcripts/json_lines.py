"""Parsing JSON and JSON Lines that may be huge, damaged or still being written."""

import json
import mmap
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

Entry = dict[str, Any]

_NONBLOCKING = getattr(os, "O_NONBLOCK", 0)
_BUFFER_BYTES = 64 << 10
_PIECE_BYTES = 1 << 20
"""A longer line is read in pieces, and its long strings lose their middles."""
_STRING_END_BYTES = 128 << 10
"""How much is kept at each end of such a string. It is far more than the index keeps of a turn."""
_MAX_BYTES = 32 << 20
"""What is longer than this even then is not parsed."""
_STRING = rb'(?s)"[^"\\]*+(?:\\.[^"\\]*+)*+(?:(")|\\?\Z)'
_BETWEEN_ESCAPES = rb"(?<=[^\\])(?=\\)|(?<=[^\\]{6})|\Z"
_MAX_ATTEMPTS = 100
"""How many places are tried, when looking for an entry in a damaged line or for the last one with a marker."""
_DECODER = json.JSONDecoder(strict=False)


class Line(NamedTuple):
    start: int
    end: int
    entries: list[Entry]
    """There is one, unless the line is blank or damaged."""
    is_damaged: bool


@contextmanager
def opened(path: str | Path) -> Iterator[BinaryIO]:
    """Open a regular file. Anything else raises `OSError`, and a named pipe does not block."""
    with open(path, "rb", _BUFFER_BYTES, opener=lambda name, flags: os.open(name, flags | _NONBLOCKING)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(f"{path} is not a file")
        yield file


def lines(file: BinaryIO, start: int = 0) -> Iterator[Line]:
    """Yield the lines from an offset on, except a last one that is half written. The caller may seek meanwhile."""
    while True:
        file.seek(start)
        data = file.readline(_PIECE_BYTES)
        end = start + len(data)
        if len(data) == _PIECE_BYTES:
            data, end = _shortened(data, file, is_line=True), file.tell()
        if (entry := parsed(text := _decoded(data))) is not None:
            yield Line(start, end, [entry], False)
        elif data.endswith(b"\n"):
            yield Line(start, end, _salvaged(text), not text.isspace())
        else:
            return
        start = end


def document(file: BinaryIO) -> Entry | None:
    """Return the JSON object that fills a file, if one does."""
    data = file.read(_PIECE_BYTES)
    return parsed(_decoded(data if len(data) < _PIECE_BYTES else _shortened(data, file, is_line=False)))


def parsed(text: object) -> Entry | None:
    """Return the JSON object that a text is, if it is one."""
    try:
        value = _DECODER.decode(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def last_with(path: str, marker: str) -> Iterator[Entry]:
    """Yield the last entries that have a marker, the last first. It can also occur in what the agent read."""
    with (
        suppress(OSError, ValueError),  # An empty file cannot be mapped.
        opened(path) as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        start = len(data)
        for _ in range(_MAX_ATTEMPTS):
            if (found := data.rfind(marker.encode(), 0, start)) < 0:
                return
            start = data.rfind(b"\n", 0, found) + 1
            yield from entries_at(file, start)


def entries_at(file: BinaryIO, start: int) -> list[Entry]:
    return next((line.entries for line in lines(file, start)), [])


def text_at(value: object, *names: str) -> str:
    """Return the text at a path of field names, or "" if there is none."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def objects_at(value: object, *names: str) -> list[Entry]:
    """Return the objects in the list at a path of field names."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def texts_in(content: object) -> list[str]:
    """Return the texts of a message's content, which is a string or a list of parts. Thoughts are left out."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) and not part.get("thought") else part for part in parts)
    return [text for text in texts if isinstance(text, str)]


def _shortened(piece: bytes, file: BinaryIO, *, is_line: bool) -> bytes:
    """Read the rest of a line or a file after its first piece, and return it without the middles of long strings."""
    data, unclosed = bytearray(), b""

    def shorten(string: re.Match[bytes]) -> bytes:
        nonlocal unclosed
        kept = string[0] if len(string[0]) < 3 * _STRING_END_BYTES else _without_middle(string[0])
        unclosed = b"" if string[1] else kept
        return kept if string[1] else b""

    while piece:
        if len(data) + len(unclosed) < _MAX_BYTES:
            data += re.sub(_STRING, shorten, unclosed + piece)
        if is_ended := is_line and piece.endswith(b"\n"):
            break
        piece = file.readline(_PIECE_BYTES) if is_line else file.read(_PIECE_BYTES)
    return bytes(data + unclosed) if len(data) + len(unclosed) < _MAX_BYTES else b"too long" + b"\n" * is_ended


def _decoded(data: bytes) -> str:
    return data.decode(errors="replace").removeprefix("\ufeff")


def _without_middle(string: bytes) -> bytes:
    places = (_STRING_END_BYTES, len(string) - _STRING_END_BYTES)
    start, end = (next(re.compile(_BETWEEN_ESCAPES).finditer(string, place)).start() for place in places)
    return string[:start] + rb"\n\u2026\n" + string[end:] if end < len(string) else string


def _salvaged(text: str) -> list[Entry]:
    """Return the whole entries at either end of a line. A client that was killed goes on from where it was cut off."""
    found, end = [], 0
    for _ in range(_MAX_ATTEMPTS):
        if (start := text.find('{"', end)) < 0:
            break
        end = start + 1
        with suppress(ValueError, RecursionError):
            entry, end = _DECODER.raw_decode(text, start)
            if start == 0 or (end >= len(text) - len("\r\n") and text[end:].isspace()):
                found.append(entry)
    return found

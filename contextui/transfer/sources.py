"""The one place that reads users' files: their size, their encoding, and JSON Lines by line number."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from contextui.clock import to_moment
from contextui.errors import BadInput, Message
from contextui.model.vocabulary import MAX_BODY_BYTES, MAX_IMPORT_BYTES
from contextui.text import quoted

MERGE_CONFLICT = "This is a merge conflict marker. Resolve the conflict first."

# UTF-32's marks come first, since one of them begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CHUNK_BYTES = 1 << 20
_GAP = re.compile(r"[\s\ufeff\x1a]*")  # Joining files leaves byte order marks and DOS end marks between lines.
_CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")


@dataclass(frozen=True)
class Source:
    """A file, a folder or, without a path, standard input. Nothing is read until it is asked for."""

    name: str
    path: Path | None
    is_one_text: bool = False

    @property
    def is_folder(self) -> bool:
        return self.path is not None and self.path.is_dir()

    def inside(self, *candidates: str) -> "Source":
        """A folder's first file of these; a file is its own answer."""
        if self.path is None or not self.is_folder:
            return self
        for candidate in candidates:
            try:
                if (self.path / candidate).is_file():
                    return Source(str(Path(self.name, candidate)), self.path / candidate)
            except OSError as error:
                raise _unreadable(self.name, error) from None
        raise BadInput(f"The folder {self.name} holds no {candidates[0]}. Name the file itself.")

    def folder_inside(self, *candidates: str) -> "Source":
        """A folder's first subfolder of these, or else the source itself."""
        if self.path is None or not self.is_folder:
            return self
        try:
            inner = (Source(str(Path(self.name, name)), self.path / name) for name in candidates)
            return next((source for source in inner if source.is_folder), self)
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def text(self) -> str:
        """The content, without a byte order mark and with `\\n` for Windows' line ends."""
        data = self._bytes()
        encoding = _encoding(data)
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            raise self._undecodable(data, encoding, error) from None
        return text.removeprefix("\ufeff").replace("\r\n", "\n")

    def json_lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each object, after the line that it starts on. Indented objects and arrays of objects are read too."""
        return _JsonReader(self, self.text().replace("\r", "\n")).objects()

    def error(self, line: int, problem: str) -> BadInput:
        return BadInput(Message(f"{self.name}, line {line}: ", problem, " Nothing was changed."))

    def _bytes(self) -> bytes:
        if self.is_folder:
            raise BadInput(f"{self.name} is a folder. Name a file.")
        try:
            if self.path is None:
                return self._within_limit(sys.stdin.buffer)
            self._check_size(self.path.stat().st_size)
            with self.path.open("rb") as stream:
                return self._within_limit(stream)
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def _within_limit(self, stream: BinaryIO) -> bytes:
        """A pipe does not tell its size beforehand."""
        chunks, size = [], 0
        while chunk := stream.read(_CHUNK_BYTES):
            self._check_size(size := size + len(chunk))
            chunks.append(chunk)
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if self.is_one_text and size > 4 * (MAX_BODY_BYTES + 1):  # As much as it may take in UTF-32.
            raise BadInput(f"{self.name} is over the limit of 1 MB for a text. Shorten it, or cite it as a file.")
        if size > MAX_IMPORT_BYTES:
            raise BadInput(f"{self.name} is over the limit of 1 GB for a file. Split it into smaller ones.")

    def _undecodable(self, data: bytes, encoding: str, error: UnicodeDecodeError) -> BadInput:
        if encoding == "utf-8" and b"\0" in data[:1024]:
            return BadInput(f"{self.name} is a binary file. Name a text file, unpacked if it is compressed.")
        line = data[: error.start].decode(encoding).count("\n") + 1
        if error.reason in ("unexpected end of data", "truncated data"):
            return self.error(line, "The file ends in the middle of a character. Copy or export it again.")
        problem = f"The byte 0x{data[error.start]:02X} is not {encoding.upper()}. Save the file as UTF-8."
        return self.error(line, problem)


def open_source(path: str) -> Source:
    """A file or folder that exists; `-` is standard input."""
    if path == "-":
        return Source("Standard input", None)
    if not path:
        raise BadInput("The file name is empty. Give a path, or - for standard input.")
    try:
        found = Path(path).expanduser() if path.startswith("~/") else Path(path)
        found.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise BadInput(f"There is no file {path}. Check the path, or give - for standard input.") from None
    except OSError as error:
        raise _unreadable(path, error) from None
    return Source(path, found)


def read_text(path: str) -> str:
    return replace(open_source(path), is_one_text=True).text()


def _unreadable(name: str, error: OSError) -> BadInput:
    return BadInput(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.")


def _encoding(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero in every other byte of its ASCII characters.
    even, odd = data[0:64:2], data[1:64:2]
    if len(odd) > 1 and odd.count(0) > len(odd) / 2 and 0 not in even:
        return "utf-16-le"
    if len(odd) > 1 and even.count(0) > len(even) / 2 and 0 not in odd:
        return "utf-16-be"
    return "utf-8"


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


class _JsonReader:
    def __init__(self, source: Source, text: str) -> None:
        self._source = source
        self._text = text
        self._decode = json.JSONDecoder(parse_constant=_refuse_constant).raw_decode
        self._position = 0
        self._line = 1

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        while self._next_character():
            if self._skip("["):
                yield from self._array()
            else:
                yield self._object()

    def _array(self) -> Iterator[tuple[int, dict[str, Any]]]:
        while not self._skip("]"):
            if not self._next_character():
                raise self._cut_off(self._text.rstrip().count("\n") + 1)
            yield self._object()
            self._skip(",")

    def _object(self) -> tuple[int, dict[str, Any]]:
        line = self._line
        try:
            value, end = self._decode(self._text, self._position)
        except json.JSONDecodeError as error:
            raise self._malformed(error) from None
        except RecursionError:
            raise self._source.error(line, "The JSON is nested too deeply. Flatten it.") from None
        except ValueError:
            raise self._source.error(line, "It holds NaN, Infinity or an endless number. Put that in quotes.") from None
        if not isinstance(value, dict):
            raise self._not_an_object()
        self._advance(end)
        return line, value

    def _malformed(self, error: json.JSONDecodeError) -> BadInput:
        if self._line_at(error.pos - error.colno + 1).startswith(_CONFLICT_MARKERS):
            return self._source.error(error.lineno, MERGE_CONFLICT)
        opening = self._line_at(self._position)
        if not opening.startswith("{"):
            return self._not_an_object()
        # An object that lacks its end is only found out on the line after it.
        unfinished = error.lineno > self._line and opening.strip() != "{"
        if unfinished and self._text[error.pos :].strip():
            return self._source.error(self._line, "The JSON object is not complete. Mend or remove the line.")
        if "\n" not in self._text[error.pos :].rstrip() and not self._text.rstrip().endswith(("}", "]")):
            return self._cut_off(self._text.rstrip().count("\n") + 1)
        if not self._text[error.pos :].strip():
            return self._cut_off(self._line)
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        return self._source.error(error.lineno, f"This is not valid JSON at column {error.colno}: {reason}.")

    def _cut_off(self, line: int) -> BadInput:
        return self._source.error(line, "The JSON is cut off, so the file is incomplete. Copy or export it again.")

    def _not_an_object(self) -> BadInput:
        found = quoted(self._line_at(self._position))
        return self._source.error(self._line, f"Expected JSON Lines, one {{…}} object a line, but found {found}.")

    def _line_at(self, position: int) -> str:
        return self._text[position : position + 200].partition("\n")[0]

    def _next_character(self) -> str:
        gap = _GAP.match(self._text, self._position)
        assert gap
        self._advance(gap.end())
        return self._text[self._position : self._position + 1]

    def _skip(self, character: str) -> bool:
        found = self._next_character() == character
        self._position += found
        return found

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position


PLAUSIBLE_YEARS = range(1971, 9000)
"""Outside these, a time is a placeholder or a mistake."""


def parse_time(written: object) -> datetime | None:
    """An ISO 8601 time, with a zone only if it has one."""
    try:
        when = datetime.fromisoformat(written.strip().upper()) if isinstance(written, str) else None
    except ValueError:
        return None
    return when if when and when.year in PLAUSIBLE_YEARS else None


def parse_moment(written: object) -> int | None:
    """Without a zone, it is in UTC."""
    return to_moment(when if when.tzinfo else when.replace(tzinfo=UTC)) if (when := parse_time(written)) else None

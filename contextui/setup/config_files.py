"""Adding entries to other programs' configuration files, and removing them so that each file is as it was.

`connections.json` holds a receipt for each changed file. A receipt records facts that cannot be read from the file
itself: whether `init` created the file, its folders, an empty table or a permission. It holds none of the file's text.
"""

import codecs
import json
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from contextui.errors import ContextuiError
from contextui.model.items import INTERNAL
from contextui.paths import CONNECTIONS_FILE, write_atomically

Memo = dict[str, str]
"""Facts about a file that an entry saves when it is added, so that removing the entry can restore the file."""

_PRIVATE = 0o600  # Clients keep tokens in their files.


class UnusableFile(Exception):
    """A file that cannot be changed safely. The message is the reason, such as "it is read-only"."""


@dataclass(frozen=True)
class Entry(ABC):
    """Something that `init` puts into a file: the server, its permission, hooks or instructions.

    Adding an entry a second time changes nothing, and removing it restores the file's text. A missing file counts as
    empty text. Any method may raise `UnusableFile`.
    """

    path: Path

    label = ""
    mode = _PRIVATE
    """The permissions of the file, if it has to be created."""

    @abstractmethod
    def add(self, text: str, memo: Memo) -> str: ...

    @abstractmethod
    def remove(self, text: str, memo: Memo) -> str: ...

    def is_in(self, text: str) -> bool:
        return self.remove(text, {}) != text

    def is_installed(self) -> bool:
        try:
            return self.is_in(read_text(self.path))
        except UnusableFile:
            return False

    def is_current(self) -> bool:
        """Return whether the file already has all that adding the entry would give it."""
        try:
            return self.add(text := read_text(self.path), {}) == text
        except UnusableFile:
            return False


@dataclass(frozen=True)
class MarkedBlock(Entry):
    """A block of text between a begin marker and an end marker."""

    body: str
    header: str = ""
    """The text that a newly created file must begin with."""

    label = "instructions"
    markers = ("<!-- contextui:begin -->", "<!-- contextui:end -->")

    def add(self, text: str, memo: Memo) -> str:
        block = "\n".join([self.markers[0], self.body, self.markers[1]]).replace("\n", line_ending(text))
        if span := self._span(text):
            return text[: span[0]] + block + text[span[1] :]
        return self._insert(text or self.header, block)

    def remove(self, text: str, memo: Memo) -> str:
        if not (span := self._span(text)):
            return text
        rest = self._cut(text, *span)
        return "" if rest == self.header else rest

    def _insert(self, text: str, block: str) -> str:
        return append_block(text, block)

    def _cut(self, text: str, start: int, end: int) -> str:
        return cut_block(text, start, end)

    def _span(self, text: str) -> tuple[int, int] | None:
        begins, ends = (list(re.finditer(rf"^{re.escape(one)}(?=[ \t\r]*$)", text, re.M)) for one in self.markers)
        if not begins and not ends:
            return None
        if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
            raise UnusableFile(f"it needs one {self.markers[0]} and, after that, one {self.markers[1]}")
        return begins[0].start(), ends[0].end()


def append_block(text: str, block: str) -> str:
    """Append a block after an empty line. If the text has no final newline, the result has none either."""
    newline = line_ending(text)
    if not text:
        return block + newline
    return text + newline + block + newline if text.endswith("\n") else text + 2 * newline + block


def cut_block(text: str, start: int, end: int) -> str:
    """Remove a block together with the newlines that `append_block` added."""
    newline, head, tail = line_ending(text), text[:start], text[end:]
    if head.endswith("\n" + newline):
        head = head.removesuffix(newline)
    return head + re.sub(r"\A[ \t]*\r?\n", "", tail) if tail else head.removesuffix(newline)


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text or text.endswith("\r") else "\n"


@dataclass
class FileChange:
    """A planned change to one file. `parts` has the labels of the entries that change."""

    client: str
    path: str
    action: Literal["create", "edit", "delete", "skip"] = "skip"
    parts: list[str] = field(default_factory=list)
    reason: str | None = None
    """Why the file is skipped."""
    snippet: str | None = None
    """Only contextui's entries, as they would be written to an empty file."""
    wanted: Sequence[Entry] = field(default=(), metadata=INTERNAL)
    unwanted: Sequence[Entry] = field(default=(), metadata=INTERNAL)

    @property
    def summary(self) -> str:
        sign = "+" if any(entry.label in self.parts for entry in self.wanted) else "-"
        return f"{sign} {', '.join(self.parts)}"

    @property
    def advice(self) -> str:
        """What to do about a skipped file."""
        by_hand = "merge this in by hand:" if self.snippet else "remove contextui's entries by hand."
        return f"Left alone: {self.reason}. Fix that and try again, or {by_hand}"

    def skip(self, reason: str) -> None:
        self.action, self.reason = "skip", reason
        self.parts = [entry.label for entry in self.wanted or self.unwanted]


class _Content(NamedTuple):
    text: str
    bom: bytes = b""

    def encoded(self) -> bytes:
        return self.bom + self.text.encode(errors="surrogateescape")


class _Receipt(TypedDict):
    made: bool
    """Whether we created the file."""
    memo: Memo


class ConfigEditor:
    """Plans and applies changes to files, and keeps their receipts."""

    def __init__(self, home: Path) -> None:
        self._path = home / CONNECTIONS_FILE
        self._receipts: dict[str, _Receipt] = {}
        self._created_folders: list[str] = []
        with suppress(OSError, ValueError):  # Without receipts, removal only leaves empty files behind.
            match json.loads(self._path.read_bytes()):
                case {"files": dict(receipts), "folders": list(folders)}:
                    self._receipts, self._created_folders = receipts, folders

    @property
    def changed_files(self) -> list[Path]:
        return [Path(name) for name in self._receipts]

    def preview(self, client: str, wanted: Sequence[Entry], unwanted: Sequence[Entry] = ()) -> list[FileChange]:
        """Return the changes that would add the `wanted` entries and remove the `unwanted` ones. Nothing is written."""
        changes = []
        for path in dict.fromkeys(entry.path for entry in (*wanted, *unwanted)):
            change = FileChange(client, str(path))
            change.wanted = [entry for entry in wanted if entry.path == path]
            change.unwanted = [entry for entry in unwanted if entry.path == path]
            change.snippet = _snippet(change.wanted)
            try:
                if self._edit(change):
                    changes.append(change)
            except UnusableFile as error:
                if change.wanted or _mentions_contextui(path):
                    change.skip(str(error))
                    changes.append(change)
        return changes

    def apply(self, change: FileChange) -> None:
        """Make a change, or mark it as skipped. The file is read again, since it may have changed after the preview."""
        try:
            if edited := self._edit(change):
                content, receipt = edited
                if change.wanted:
                    self._install(change, content, receipt)
                else:
                    self._uninstall(change, content)
        except UnusableFile as error:
            change.skip(str(error))
        except OSError as error:
            change.skip(f"it cannot be written ({error.strerror})")

    def _edit(self, change: FileChange) -> tuple[_Content, _Receipt] | None:
        """Return the file's new content and receipt, or None if nothing changes. Set the change's action and parts."""
        path, entries = Path(change.path), (*change.unwanted, *change.wanted)
        before = _read(path)
        text, bom = before or _Content("")
        receipt = _Receipt(made=before is None, memo={})
        stored = self._receipts.get(change.path, receipt)
        if any(entry.remove(text, dict(stored["memo"])) != text for entry in entries):
            receipt = deepcopy(stored)
        labels = []
        for entry in entries:
            edited = (entry.add if entry in change.wanted else entry.remove)(text, receipt["memo"])
            if edited != text:
                labels.append(entry.label)
            text = edited
        if not labels:
            return None
        _check_writable(path)
        change.parts = labels
        change.action = "create" if before is None else "delete" if receipt["made"] and not text else "edit"
        return _Content(text, bom), receipt

    def _install(self, change: FileChange, content: _Content, receipt: _Receipt) -> None:
        path = Path(change.path)
        self._receipts[change.path] = receipt
        self._created_folders += [str(folder) for folder in real_path(path).parents if not folder.exists()]
        self._save_receipts()  # Saved first, so that a changed file always has a receipt.
        _write(path, content.encoded(), change.wanted[0].mode)

    def _uninstall(self, change: FileChange, content: _Content) -> None:
        path = Path(change.path)
        if change.action == "delete":
            real_path(path).unlink()
        else:
            _write(path, content.encoded())
        self._receipts.pop(change.path, None)
        self._receipts = {name: receipt for name, receipt in self._receipts.items() if Path(name).exists()}
        for folder in sorted(self._created_folders, reverse=True):
            with suppress(OSError):  # The folder is not empty.
                Path(folder).rmdir()
                self._created_folders.remove(folder)
        self._save_receipts()

    def _save_receipts(self) -> None:
        try:
            if self._receipts:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                stored = {"files": self._receipts, "folders": self._created_folders}
                _write(self._path, json.dumps(stored, indent=2).encode())
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            raise ContextuiError(f"Cannot write {self._path}: {error.strerror}. Check its folder.") from None


def read_text(path: Path) -> str:
    """Return a file's text, which is empty if the file does not exist."""
    content = _read(path)
    return content.text if content else ""


def real_path(path: Path) -> Path:
    """Follow symbolic links. Settings are often links into a dotfiles repository, and must remain links."""
    return Path(os.path.realpath(path))


def display_path(path: Path) -> str:
    """Return a path with `~` in place of the home folder."""
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)


def _read(path: Path) -> _Content | None:
    """Read a file, or return None if it does not exist. Bytes that are not UTF-8 survive being written back."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UnusableFile(f"it cannot be read ({error.strerror})") from None
    if b"\0" in data:
        raise UnusableFile("it is not saved as UTF-8")
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return _Content(data.removeprefix(bom).decode(errors="surrogateescape"), bom)


def _write(path: Path, data: bytes, new_file_mode: int = _PRIVATE) -> None:
    real = real_path(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    write_atomically({real: data}, None if real.exists() else new_file_mode)


def _check_writable(path: Path) -> None:
    """Refuse a read-only file, which an atomic write would replace regardless."""
    real = real_path(path)
    folder = next(parent for parent in real.parents if parent.exists())
    if real.exists() and not (real.stat().st_mode & stat.S_IWUSR and os.access(real, os.W_OK)):
        raise UnusableFile("it is read-only")
    if not os.access(folder, os.W_OK):
        raise UnusableFile(f"{folder} is read-only")


def _snippet(entries: Sequence[Entry]) -> str | None:
    text = ""
    for entry in entries:
        text = entry.add(text, {})
    return text or None


def _mentions_contextui(path: Path) -> bool:
    try:
        return b"contextui" in path.read_bytes().replace(b"\0", b"")  # The file may be UTF-16.
    except OSError:
        return False

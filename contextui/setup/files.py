"""Other programs' files: read as they are, and written whole or not at all."""

import codecs
import os
import stat
from pathlib import Path
from typing import NamedTuple

from contextui.paths import write_atomically


class Unusable(Exception):
    """A file that must be left alone. The message completes "Left alone: ..."."""


class Content(NamedTuple):
    text: str
    bom: bytes = b""

    def encoded(self) -> bytes:
        return self.bom + self.text.encode(errors="surrogateescape")


def read(path: Path) -> Content | None:
    """None if there is no such file. Bytes that are not UTF-8 survive being written back."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Unusable(f"it cannot be read ({error.strerror})") from None
    if b"\0" in data:
        raise Unusable("it is not saved as UTF-8")
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return Content(data.removeprefix(bom).decode(errors="surrogateescape"), bom)


def text_of(path: Path) -> str:
    content = read(path)
    return content.text if content else ""


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text or text.endswith("\r") else "\n"


def target(path: Path) -> Path:
    """Settings are often links into a dotfiles repository, and must stay so."""
    return Path(os.path.realpath(path))


def check_writable(path: Path) -> None:
    """Renaming over a file would get round its being read-only."""
    real = target(path)
    folder = next(parent for parent in real.parents if parent.exists())
    if real.exists() and not (real.stat().st_mode & stat.S_IWUSR and os.access(real, os.W_OK)):
        raise Unusable("it is read-only")
    if not os.access(folder, os.W_OK):
        raise Unusable(f"{folder} is read-only")


def missing_folders(path: Path) -> list[Path]:
    return [parent for parent in target(path).parents if not parent.exists()]


def write(path: Path, data: bytes, mode: int = 0o600) -> None:
    """`mode` is for a new file. Clients keep tokens in theirs."""
    real = target(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    write_atomically({real: data}, stat.S_IMODE(real.stat().st_mode) if real.exists() else mode)


def shown(path: Path) -> str:
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)

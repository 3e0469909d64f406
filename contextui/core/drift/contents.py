"""Reading a project's file: never outside its root, in bounded time, and alike whatever its line ends."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from contextui.core import secrets
from contextui.store.files import STORE_FILE

LARGEST_TEXT = 1 << 20
_LARGEST_READ = 32 << 20
"""Of a larger file, only the size and both ends count."""
_SECRET_NAME = re.compile(
    r"(?:\.env(?:\..+)?|.+\.env|\.(?:envrc|netrc|npmrc|pypirc|pgpass|htpasswd)|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|.+\.(?:pem|key|p12|pfx|jks|keystore|tfvars)|\.?(?:secrets?|credentials)(?:\.(?:json|ya?ml|toml|ini|txt))?)",
    re.IGNORECASE,
)


@dataclass
class Content:
    data: bytes
    """Text without a BOM or carriage returns; of anything else, only a hash."""
    is_text: bool = True

    @classmethod
    def of(cls, raw: bytes) -> "Content":
        if len(raw) > LARGEST_TEXT or b"\0" in raw:
            return cls(hashlib.sha256(raw).hexdigest().encode(), is_text=False)
        return cls(raw.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.removesuffix(b"\n").split(b"\n") if self.data else []

    @cached_property
    def shown(self) -> list[str]:
        """The same lines, fit to keep and to show."""
        text = secrets.mask(b"\n".join(self.lines).decode(errors="replace"), keep_lines=True)[0]
        return text.split("\n") if self.lines and self.is_text else []

    def blob(self, length: int) -> str:
        """The id that git gives this text, in a repository whose ids have this length."""
        hashed = b"blob %d\0%b" % (len(self.data), self.data)
        return hashlib.new("sha256" if length == 64 else "sha1", hashed, usedforsecurity=False).hexdigest()


def digest(lines: Sequence[bytes], key: bytes = b"") -> str:
    return hashlib.blake2b(b"\n".join(lines), digest_size=10, key=key).hexdigest()


def real_file(root: Path, path: str) -> Path | None:
    """None unless it is a regular file of the project, also after following links."""
    try:
        real = Path(os.path.realpath(root / path))
        return real if ".git" not in real.relative_to(root).parts and real.is_file() else None
    except (OSError, ValueError):
        return None


def read(root: Path, path: str) -> Content | None:
    if (file := real_file(root, path)) is None:
        return None
    try:
        size = file.stat().st_size
        # Closing a file of our own store would drop SQLite's locks on it.
        if file.name.endswith((".db", ".db-shm", ".db-wal")) and any(
            (up / STORE_FILE).exists() for up in file.parents[:2]
        ):
            return Content.of(b"\0%d" % size)
        with file.open("rb") as stream:
            if size <= _LARGEST_READ:
                return Content.of(stream.read())
            start = stream.read(LARGEST_TEXT)
            stream.seek(size - LARGEST_TEXT)
            return Content.of(b"%d%b%b" % (size, start, stream.read(LARGEST_TEXT)))
    except OSError:
        return None


def holds_secrets(root: Path, path: str) -> bool:
    """Going by its name, and that of the file that it links to."""
    names = (Path(path).name, Path(real_file(root, path) or path).name)
    return any(_SECRET_NAME.fullmatch(n) and not n.endswith((".example", ".sample", ".template")) for n in names)

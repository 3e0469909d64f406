"""Reading cited files, and recording the versions of code that notes describe.

The journal holds only hashes of cited code. The text that a diff needs comes from a local copy, or from git. This
module is imported only when a file is cited or a cited file has been touched.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from contextui.core import secrets
from contextui.core.workspace import Workspace
from contextui.git import files
from contextui.paths import STORE_FILE
from contextui.store import git_queries, meta_keys

_MAX_TEXT_BYTES = 1 << 20
"""A larger file is treated as binary."""
_MAX_READ_BYTES = 32 << 20
"""A larger file is identified by its size and its two ends."""
_SECRET_NAME = re.compile(
    r"(?:\.env(?:\..+)?|.+\.env|\.(?:envrc|netrc|npmrc|pypirc|pgpass|htpasswd)|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|.+\.(?:pem|key|p12|pfx|jks|keystore|tfvars)|\.?(?:secrets?|credentials)(?:\.(?:json|ya?ml|toml|ini|txt))?)",
    re.IGNORECASE,
)


@dataclass
class Content:
    """A file's content, normalised so that line endings make no difference."""

    data: bytes
    """The text without a BOM or carriage returns. For a binary or very large file, only its hash."""
    is_text: bool = True

    @classmethod
    def of(cls, raw: bytes) -> "Content":
        if len(raw) > _MAX_TEXT_BYTES or b"\0" in raw:
            return cls(hashlib.sha256(raw).hexdigest().encode(), is_text=False)
        return cls(raw.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.removesuffix(b"\n").split(b"\n") if self.data else []

    @cached_property
    def shown(self) -> list[str]:
        """The lines with secrets masked, which are safe to store and to show."""
        text = secrets.mask(b"\n".join(self.lines).decode(errors="replace"), keep_lines=True)[0]
        return text.split("\n") if self.lines and self.is_text else []

    def blob(self, length: int) -> str:
        """Return git's blob id for this text. The `length` of the repository's ids tells which hash it uses."""
        hashed = b"blob %d\0%b" % (len(self.data), self.data)
        return hashlib.new("sha256" if length == 64 else "sha1", hashed, usedforsecurity=False).hexdigest()


def digest(lines: Sequence[bytes], key: bytes = b"") -> str:
    return hashlib.blake2b(b"\n".join(lines), digest_size=10, key=key).hexdigest()


def _real_file(root: Path, path: str) -> Path | None:
    """Resolve a path, following links. Return None unless it is a regular file in the project and outside `.git`."""
    try:
        real = Path(os.path.realpath(root / path))
        return real if ".git" not in real.relative_to(root).parts and real.is_file() else None
    except (OSError, ValueError):
        return None


def read_file(root: Path, path: str) -> Content | None:
    """Return the content of a file in the project, or None if it is missing, unreadable or outside the project."""
    if (file := _real_file(root, path)) is None:
        return None
    try:
        size = file.stat().st_size
        # Closing a file of our own store would drop SQLite's locks on it.
        if _belongs_to_a_store(file):
            return Content.of(b"\0%d" % size)
        with file.open("rb") as stream:
            if size <= _MAX_READ_BYTES:
                return Content.of(stream.read())
            start = stream.read(_MAX_TEXT_BYTES)
            stream.seek(size - _MAX_TEXT_BYTES)
            return Content.of(b"%d%b%b" % (size, start, stream.read(_MAX_TEXT_BYTES)))
    except OSError:
        return None


def _belongs_to_a_store(file: Path) -> bool:
    is_database = file.name.endswith((".db", ".db-shm", ".db-wal"))
    return is_database and any((folder / STORE_FILE).exists() for folder in file.parents[:2])


def holds_secrets(root: Path, path: str) -> bool:
    """Return whether the name of a file, or of the file that it links to, suggests that it holds secrets."""
    names = (Path(path).name, Path(_real_file(root, path) or path).name)
    return any(_SECRET_NAME.fullmatch(n) and not n.endswith((".example", ".sample", ".template")) for n in names)


# Finding lines again in a changed file

Span = tuple[int, int]
"""The first and last line of a range, counted from 1."""

_SLOW_TO_ALIGN = 2000
"""Above this many changed lines, difflib uses its faster and less exact heuristic."""


def _line_checksum(line: bytes) -> int:
    """Return a one-byte checksum, which rules out most lines in a search but does not reveal the line's text."""
    return zlib.crc32(line) & 0xFF


def occurrences(lines: Sequence[bytes], length: int, wanted: str, first: int | None, key: bytes = b"") -> list[int]:
    """Return the first line number of each run of `length` lines that has the `wanted` digest.

    `first` is the `_line_checksum` of the first of those lines, if it is known.
    """
    starts = (at for at in range(len(lines) - length + 1) if first is None or _line_checksum(lines[at]) == first)
    return [at + 1 for at in starts if digest(lines[at : at + length], key) == wanted]


def follow_span(old: Sequence[str], span: Span, new: Sequence[str]) -> Span | None:
    """Return where a range of lines is in the new text, according to a diff, or None if it was removed."""
    low, high = span[0] - 1, span[1]
    kept: list[int] = []
    for tag, old_start, old_end, new_start, new_end in _alignment(old, new):
        if tag == "insert" or old_end <= low or old_start >= high:
            continue
        # If a larger block was rewritten, the span maps only to the corresponding part of it.
        start = new_start + max(low - old_start, 0)
        end = new_end if old_end <= high else min(new_start + high - old_start, new_end)
        kept += [at for at in range(start, end) if new[at].strip()]
    if kept:
        return kept[0] + 1, kept[-1] + 1
    if low < len(old) and old[low].strip() and old.count(old[low]) == new.count(old[low]) == 1:  # Moved and edited.
        start = new.index(old[low])
        return start + 1, min(start + high - low, len(new))
    return None


def _alignment(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int, int, int]]:
    """Return difflib's opcodes for two texts. Their common start and end are skipped, for speed."""
    from difflib import SequenceMatcher

    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middles = old[head:old_end], new[head:new_end]
    matcher = SequenceMatcher(lambda line: not line.strip(), *middles, autojunk=new_end - head > _SLOW_TO_ALIGN)
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in matcher.get_opcodes()),
        ("equal", old_end, len(old), new_end, len(new)),
    ]


# Versions

Originals = dict[str, bytes]
"""Masked, compressed copies of cited files, by blob id."""

_MAX_SINGLE_LOOKUPS = 5
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_lookups: WeakKeyDictionary[Workspace, int] = WeakKeyDictionary()
_committed: WeakKeyDictionary[Workspace, set[str]] = WeakKeyDictionary()


class Version(NamedTuple):
    """A version of cited code that a note was written for, or was later confirmed against."""

    path: str
    digest: str
    first: int | None = None
    last: int | None = None
    opening: int | None = None
    """The `_line_checksum` of the first cited line."""
    repeats: int | None = None
    """How many other times the same lines occurred in the file."""
    blob: str | None = None
    commit: str | None = None
    owner: str | None = None
    """For an ignored or secret file, the id of the worktree's key for `digest`. Other worktrees cannot check it."""

    @property
    def span(self) -> Span | None:
        return (self.first, self.last) if self.first and self.last else None

    def stored(self) -> dict[str, Any]:
        """Return the version as it is stored in a citation's value."""
        return {name: value for name, value in self._asdict().items() if value is not None}


def accepted_versions(value: Any) -> list[Version]:
    """Return the versions in a citation's value, newest first. Unknown keys are ignored."""
    listed = value.get("versions", ()) if isinstance(value, dict) else ()
    known = ({name: one[name] for name in Version._fields if name in one} for one in listed)
    return [Version(**one) for one in known if "path" in one and "digest" in one]


def snapshot(space: Workspace, path: str, span: Span | None, originals: Originals) -> Version | None:
    """Return the present version of a file or of lines in it, or None if they do not exist.

    A copy of the file is added to `originals`, unless it is binary or private (ignored by git, or named like a secret).
    """
    content = read_file(space.root, path)
    if content is None or (span and content.is_text and span[0] > len(content.lines)):
        return None
    first, last = (span[0], min(span[1], len(content.lines))) if span and content.is_text else (None, None)
    cited = content.lines[first - 1 : last] if first else content.lines
    if holds_secrets(space.root, path) or _is_ignored(space, path):
        if not private_key(space):
            git_queries.create_drift_key(space.store)
        key = private_key(space)
        return Version(path, digest(cited, key), first, last, owner=key_owner(key))
    commit = space.location.commit
    version = Version(path, digest(cited), first, last, commit=commit)
    if not content.is_text:
        return version
    blob = content.blob(len(commit or ""))
    originals[blob] = zlib.compress("\n".join(content.shown).encode(), 1)
    if not first:
        return version._replace(blob=blob)
    opening = _line_checksum(cited[0])
    repeats = len(occurrences(content.lines, len(cited), version.digest, opening)) - 1
    return version._replace(blob=blob, opening=opening, repeats=repeats or None)


def old_files(space: Workspace, versions: Iterable[Version]) -> dict[str | None, list[str]]:
    """Return the masked lines of each version's file, by blob id, from our stored copy or else from git."""
    wanted = {one.blob: one for one in versions if one.blob and _OBJECT_ID.fullmatch(one.blob)}
    found: dict[str | None, list[str]] = {}
    for blob in wanted:
        if copy := git_queries.original(space.store, blob):
            found[blob] = zlib.decompress(copy).decode().split("\n")
    # A file that was committed with CRLF or a BOM has a different blob id in git, so it is also asked for by path.
    names = {
        name: blob for blob, one in wanted.items() if blob not in found for name in (blob, committed_name(one)) if name
    }
    for name, raw in files.blobs(space.root, list(names)).items():
        if (content := Content.of(raw)).blob(len(names[name])) == names[name]:
            found[names[name]] = content.shown
    return found


def committed_name(version: Version, path: str | None = None) -> str:
    """Return git's `COMMIT:PATH` name for a file at the version's commit, or "" if it has no commit."""
    return f"{version.commit}:{path or version.path}" if _OBJECT_ID.fullmatch(version.commit or "") else ""


def private_key(space: Workspace) -> bytes:
    """Return this worktree's key for hashing ignored or secret files. It is empty until such a file has been cited."""
    secret = space.store.get_meta(meta_keys.DRIFT_KEY)
    return hashlib.blake2b(f"{secret} {space.root!a}".encode()).digest() if secret else b""


def key_owner(key: bytes) -> str:
    """Return a short public id for a private key."""
    return digest([b"owner"], key)[:8]


def _is_ignored(space: Workspace, path: str) -> bool:
    """Return whether git ignores a file. After a few calls, as in a bulk save, git is asked for the whole tree once."""
    if space.location.root is None:
        return False
    _lookups[space] = _lookups.get(space, 0) + 1
    if _lookups[space] > _MAX_SINGLE_LOOKUPS and space not in _committed:
        _committed[space] = files.committed_files(space.root)
    file = _real_file(space.root, path) or space.root / path
    is_committed = path in _committed.get(space, ()) and file == space.root / path
    return not is_committed and files.status(file) == "ignored"

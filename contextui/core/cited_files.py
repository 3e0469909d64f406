"""What a citation remembers. Its journaled value is hashes; the text that a diff needs stays here, or in git."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary
from zlib import crc32

from contextui.core import secrets
from contextui.core.workspace import Workspace
from contextui.git import files
from contextui.paths import STORE_FILE
from contextui.store import meta_keys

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


Span = tuple[int, int]

_SLOW_TO_ALIGN = 2000


def line_checksum(line: bytes) -> int:
    """Enough to pass over most lines, and too little to tell what one says."""
    return crc32(line) & 0xFF


def occurrences(lines: Sequence[bytes], length: int, wanted: str, first: int | None, key: bytes = b"") -> list[int]:
    """Where the runs with a digest start. `first` is the `line_checksum` of such a run, if known."""
    starts = (at for at in range(len(lines) - length + 1) if first is None or line_checksum(lines[at]) == first)
    return [at + 1 for at in starts if digest(lines[at : at + length], key) == wanted]


def follow_span(old: Sequence[str], span: Span, new: Sequence[str]) -> Span | None:
    """What has become of a span, by a diff of the whole file. None if it was taken out."""
    low, high = span[0] - 1, span[1]
    kept: list[int] = []
    for tag, old_start, old_end, new_start, new_end in _alignment(old, new):
        if tag == "insert" or old_end <= low or old_start >= high:
            continue
        # Of a block that was rewritten together with its neighbours, the span gets only its own share.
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


Originals = dict[str, bytes]
"""Masked, compressed copies of cited files, by blob id."""

_ASKED_SINGLY = 5
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_asked: WeakKeyDictionary[Workspace, int] = WeakKeyDictionary()
_committed: WeakKeyDictionary[Workspace, set[str]] = WeakKeyDictionary()


class Version(NamedTuple):
    """Content that a note has accepted."""

    path: str
    digest: str
    first: int | None = None
    last: int | None = None
    opening: int | None = None
    repeats: int | None = None
    """How many more times the file had the same lines."""
    blob: str | None = None
    commit: str | None = None
    owner: str | None = None
    """For a private file, the worktree whose key is in the digest. No other can judge it, or guess at its text."""

    @property
    def span(self) -> Span | None:
        return (self.first, self.last) if self.first and self.last else None

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


def accepted_versions(value: Any) -> list[Version]:
    """A citation's versions, newest first. What a later program has added to them is passed over."""
    listed = value.get("versions", ()) if isinstance(value, dict) else ()
    known = ({name: one[name] for name in Version._fields if name in one} for one in listed)
    return [Version(**one) for one in known if "path" in one and "digest" in one]


def snapshot(space: Workspace, path: str, span: Span | None, originals: Originals) -> Version | None:
    """What is there now; None if nothing is. A copy of the file is added to `originals`."""
    content = read(space.root, path)
    if content is None or (span and content.is_text and span[0] > len(content.lines)):
        return None
    first, last = (span[0], min(span[1], len(content.lines))) if span and content.is_text else (None, None)
    cited = content.lines[first - 1 : last] if first else content.lines
    standing = "ignored" if holds_secrets(space.root, path) else _standing(space, path)
    if standing == "ignored":
        key = private_key(space) or _new_key(space)
        return Version(path, digest(cited, key), first, last, owner=key_owner(key))
    commit = space.location.commit
    version = Version(path, digest(cited), first, last, commit=commit)
    if not content.is_text:
        return version
    blob = content.blob(len(commit or ""))
    originals[blob] = zlib.compress("\n".join(content.shown).encode(), 1)
    if not first:
        return version._replace(blob=blob)
    opening = line_checksum(cited[0])
    repeats = len(occurrences(content.lines, len(cited), version.digest, opening)) - 1
    return version._replace(blob=blob, opening=opening, repeats=repeats or None)


def save_originals(space: Workspace, originals: Mapping[str, bytes]) -> None:
    space.store.run_many("INSERT OR IGNORE INTO original VALUES (?, ?)", originals.items())


def old_files(space: Workspace, versions: Iterable[Version]) -> dict[str | None, list[str]]:
    """The lines that versions' files had, masked, by blob id. Git is asked once, for those saved on other machines."""
    wanted = {one.blob: one for one in versions if one.blob and _OBJECT_ID.fullmatch(one.blob)}
    found: dict[str | None, list[str]] = {}
    for blob in wanted:
        if copy := space.store.value("SELECT text FROM original WHERE blob = ?", [blob]):
            found[blob] = zlib.decompress(copy).decode().split("\n")
    # A file that was committed with CRLF or a BOM has another id in git than ours.
    names = {
        name: blob for blob, one in wanted.items() if blob not in found for name in (blob, committed_name(one)) if name
    }
    for name, raw in files.blobs(space.root, list(names)).items():
        if (content := Content.of(raw)).blob(len(names[name])) == names[name]:
            found[names[name]] = content.shown
    return found


def committed_name(version: Version, path: str | None = None) -> str:
    """Git's name for a file as it was committed when the version was taken; empty if there was no commit."""
    return f"{version.commit}:{path or version.path}" if _OBJECT_ID.fullmatch(version.commit or "") else ""


def private_key(space: Workspace) -> bytes:
    """This worktree's. Empty until a private file has been cited."""
    secret = space.store.get_meta(meta_keys.DRIFT_KEY)
    return hashlib.blake2b(f"{secret} {space.root!a}".encode()).digest() if secret else b""


def key_owner(key: bytes) -> str:
    return digest([b"owner"], key)[:8]


def _new_key(space: Workspace) -> bytes:
    with space.store.transaction():
        space.store.run("INSERT OR IGNORE INTO local VALUES (?, ?)", [meta_keys.DRIFT_KEY, space.store.new_uid()])
    return private_key(space)


def _standing(space: Workspace, path: str) -> files.Standing:
    """A bulk save asks about the whole tree once, rather than about each file."""
    if space.location.root is None:
        return "uncommitted"
    _asked[space] = _asked.get(space, 0) + 1
    if _asked[space] > _ASKED_SINGLY and space not in _committed:
        _committed[space] = files.committed_files(space.root)
    file = real_file(space.root, path) or space.root / path
    is_committed = path in _committed.get(space, ()) and file == space.root / path
    return "committed" if is_committed else files.standing(file)

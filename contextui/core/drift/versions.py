"""What a citation remembers. Its journaled value is hashes; the text that a diff needs stays here, or in git."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from contextui.core.drift import contents, lines
from contextui.core.drift.contents import Content
from contextui.core.drift.lines import Span
from contextui.core.workspace import Workspace
from contextui.git import tracing

Originals = dict[str, bytes]
"""Masked, compressed copies of cited files, by blob id."""

_KEY = "drift-key"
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


def accepted(value: Any) -> list[Version]:
    """A citation's versions, newest first. What a later program has added to them is passed over."""
    listed = value.get("versions", ()) if isinstance(value, dict) else ()
    known = ({name: one[name] for name in Version._fields if name in one} for one in listed)
    return [Version(**one) for one in known if "path" in one and "digest" in one]


def take(space: Workspace, path: str, span: Span | None, originals: Originals) -> Version | None:
    """What is there now; None if nothing is. A copy of the file is added to `originals`."""
    content = contents.read(space.root, path)
    if content is None or (span and content.is_text and span[0] > len(content.lines)):
        return None
    first, last = (span[0], min(span[1], len(content.lines))) if span and content.is_text else (None, None)
    cited = content.lines[first - 1 : last] if first else content.lines
    standing = "ignored" if contents.holds_secrets(space.root, path) else _standing(space, path)
    if standing == "ignored":
        key = private_key(space) or _new_key(space)
        return Version(path, contents.digest(cited, key), first, last, owner=owner(key))
    commit = space.location.commit
    version = Version(path, contents.digest(cited), first, last, commit=commit)
    if not content.is_text:
        return version
    blob = content.blob(len(commit or ""))
    originals[blob] = zlib.compress("\n".join(content.shown).encode(), 1)
    if not first:
        return version._replace(blob=blob)
    opening = lines.opening(cited[0])
    repeats = len(lines.occurrences(content.lines, len(cited), version.digest, opening)) - 1
    return version._replace(blob=blob, opening=opening, repeats=repeats or None)


def keep(space: Workspace, originals: Mapping[str, bytes]) -> None:
    space.store.run_many("INSERT OR IGNORE INTO original VALUES (?, ?)", originals.items())


def old_files(space: Workspace, versions: Iterable[Version]) -> dict[str | None, list[str]]:
    """The lines that versions' files had, masked, by blob id. Git is asked once, for those saved on other machines."""
    wanted = {one.blob: one for one in versions if one.blob and _OBJECT_ID.fullmatch(one.blob)}
    found: dict[str | None, list[str]] = {}
    for blob in wanted:
        if copy := space.store.value("SELECT text FROM original WHERE blob = ?", [blob]):
            found[blob] = zlib.decompress(copy).decode().split("\n")
    # A file that was committed with CRLF or a BOM has another id in git than ours.
    names = {name: blob for blob, one in wanted.items() if blob not in found for name in (blob, in_commit(one)) if name}
    for name, raw in tracing.blobs(space.root, list(names)).items():
        if (content := Content.of(raw)).blob(len(names[name])) == names[name]:
            found[names[name]] = content.shown
    return found


def in_commit(version: Version, path: str | None = None) -> str:
    """Git's name for a file as it was committed when the version was taken; empty if there was no commit."""
    return f"{version.commit}:{path or version.path}" if _OBJECT_ID.fullmatch(version.commit or "") else ""


def private_key(space: Workspace) -> bytes:
    """This worktree's. Empty until a private file has been cited."""
    secret = space.store.get_meta(_KEY)
    return hashlib.blake2b(f"{secret} {space.root!a}".encode()).digest() if secret else b""


def owner(key: bytes) -> str:
    return contents.digest([b"owner"], key)[:8]


def _new_key(space: Workspace) -> bytes:
    with space.store.transaction():
        space.store.run("INSERT OR IGNORE INTO local VALUES (?, ?)", [_KEY, space.store.new_uid()])
    return private_key(space)


def _standing(space: Workspace, path: str) -> tracing.Standing:
    """A bulk save asks about the whole tree once, rather than about each file."""
    if space.location.root is None:
        return "uncommitted"
    _asked[space] = _asked.get(space, 0) + 1
    if _asked[space] > _ASKED_SINGLY and space not in _committed:
        _committed[space] = tracing.committed_files(space.root)
    file = contents.real_file(space.root, path) or space.root / path
    is_committed = path in _committed.get(space, ()) and file == space.root / path
    return "committed" if is_committed else tracing.standing(file)

"""Reading cited files, recording the versions of code that notes describe, and finding that code again later.

The journal holds only hashes of cited code. The text that a diff needs comes from a local copy, or from git. This
module is imported only when a file is cited or a cited file has been touched.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from posixpath import basename, dirname, splitext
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


def _occurrences(lines: Sequence[bytes], length: int, wanted: str, first: int | None, key: bytes = b"") -> list[int]:
    """Return the first line number of each run of `length` lines that has the `wanted` digest.

    `first` is the `_line_checksum` of the first of those lines, if it is known.
    """
    starts = (at for at in range(len(lines) - length + 1) if first is None or _line_checksum(lines[at]) == first)
    return [at + 1 for at in starts if digest(lines[at : at + length], key) == wanted]


def _follow_span(old: Sequence[str], span: Span, new: Sequence[str]) -> Span | None:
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
        if not _private_key(space):
            git_queries.create_drift_key(space.store)
        key = _private_key(space)
        return Version(path, digest(cited, key), first, last, owner=_key_owner(key))
    commit = space.location.commit
    version = Version(path, digest(cited), first, last, commit=commit)
    if not content.is_text:
        return version
    blob = content.blob(len(commit or ""))
    originals[blob] = zlib.compress("\n".join(content.shown).encode(), 1)
    if not first:
        return version._replace(blob=blob)
    opening = _line_checksum(cited[0])
    repeats = len(_occurrences(content.lines, len(cited), version.digest, opening)) - 1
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
        name: blob for blob, one in wanted.items() if blob not in found for name in (blob, _committed_name(one)) if name
    }
    for name, raw in files.blobs(space.root, list(names)).items():
        if (content := Content.of(raw)).blob(len(names[name])) == names[name]:
            found[names[name]] = content.shown
    return found


def _committed_name(version: Version, path: str | None = None) -> str:
    """Return git's `COMMIT:PATH` name for a file at the version's commit, or "" if it has no commit."""
    return f"{version.commit}:{path or version.path}" if _OBJECT_ID.fullmatch(version.commit or "") else ""


def _private_key(space: Workspace) -> bytes:
    """Return this worktree's key for hashing ignored or secret files. It is empty until such a file has been cited."""
    secret = space.store.get_meta(meta_keys.DRIFT_KEY)
    return hashlib.blake2b(f"{secret} {space.root!a}".encode()).digest() if secret else b""


def _key_owner(key: bytes) -> str:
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


# Comparing versions with the files as they are now, following moved lines

Reader = Callable[[str], Content | None]


class Case(NamedTuple):
    """A citation's stored value, with the results of its last drift check. Those are None if it was never checked."""

    value: Any
    last_path: str | None
    last_watched: str | None
    searched_at: str | None
    """If the file was missing, the commit at which it was searched for."""


class Finding(NamedTuple):
    """Where cited code is now, and how it has changed. `Verdict` explains the values of `change`."""

    path: str
    span: Span | None
    change: str | None


def analyse(
    space: Workspace, cases: Sequence[Case], stamp: Callable[[str], object]
) -> list[tuple[Finding, str] | None]:
    """Return a `Finding` for each citation, with the paths to watch for further changes, one on each line.

    The result is None for a citation that has no readable version.

    `stamp` is called with each path before that path is read.
    """
    key = _private_key(space)
    owners = (None, _key_owner(key))
    accepted = [accepted_versions(case.value) for case in cases]
    comparable = [[one for one in versions if one.owner in owners] for versions in accepted]
    located = _locate(space, list(zip(cases, comparable, strict=True)), stamp)
    by_hash = {one: _compare_hashes(one, path, content, key) for one, (path, content) in located.items()}
    old = old_files(space, (one for one, finding in by_hash.items() if finding is None))
    findings = {one: finding or _compare_lines(one, *located[one], key, old) for one, finding in by_hash.items()}
    return [
        _conclude(case, versions, own, findings) if versions else None
        for case, versions, own in zip(cases, accepted, comparable, strict=True)
    ]


def _locate(
    space: Workspace, cases: list[tuple[Case, list[Version]]], stamp: Callable[[str], object]
) -> dict[Version, tuple[str, Content]]:
    """Return the present path and content of each version's file, following renames. Deleted files are left out."""

    @cache
    def read(path: str) -> Content | None:
        stamp(path)
        return read_file(space.root, path)

    paths: dict[Version, str] = {}
    for case, versions in cases:
        paths |= _at_known_paths(case, versions, read)
    missing = {
        versions[0]: case.searched_at if case.last_path == versions[0].path else None
        for case, versions in cases
        if versions and versions[0] not in paths and not versions[0].owner
    }
    for one in missing:
        stamp(f"{dirname(one.path)}/")
    renamed = _find_renamed(space, missing, read) if missing else {}
    for _, versions in cases:
        if versions and versions[0] in renamed:
            paths |= dict.fromkeys(versions, renamed[versions[0]])
    return {one: (path, content) for one, path in paths.items() if (content := read(path))}


def _at_known_paths(case: Case, versions: list[Version], read: Reader) -> dict[Version, str]:
    """Return a path for each version, if the file exists under any name that the citation is known to have had."""
    names = [one.path for one in versions]
    # The last verdict's path counts only if that verdict was about one of these names.
    if case.last_path and case.last_watched and case.last_watched.split("\n")[0] in names:
        names.append(case.last_path)
    return {one: path for one in versions if (path := next(filter(read, [one.path, *names]), None))}


def _conclude(
    case: Case, accepted: list[Version], comparable: list[Version], findings: Mapping[Version, Finding]
) -> tuple[Finding, str]:
    """Combine the findings on a citation's versions. The code is unchanged if it matches any of them."""
    if comparable and comparable[0] in findings:
        own = [findings[one] for one in comparable]
        finding = next((one for one in own if one.change is None), own[0])
    else:
        finding = Finding(accepted[0].path, accepted[0].span, "deleted" if comparable else None)
    watched = list(dict.fromkeys([*(one.path for one in accepted), finding.path]))
    if finding.change == "deleted":
        watched.append(f"{dirname(finding.path)}/")
    if finding.change != "changed" and case.value.get("absent"):  # The note has accepted that the code is gone.
        finding = finding._replace(change=None)
    return finding, "\n".join(watched)


def _compare_hashes(version: Version, path: str, content: Content, key: bytes) -> Finding | None:
    """Return a version's `Finding` if hashes are enough to decide it, or None if the lines must be compared."""
    span = version.span
    if span is None:
        is_same = digest(content.lines, key if version.owner else b"") == version.digest
        return Finding(path, None, None if is_same else "changed")
    if version.blob and content.blob(len(version.blob)) == version.blob:
        return Finding(path, span, None)
    starts = _starts(version, span, content, key)
    return Finding(path, _shifted(span, starts[0]), None) if len(starts) == 1 and not version.repeats else None


def _compare_lines(
    version: Version, path: str, content: Content, key: bytes, old: Mapping[str | None, list[str]]
) -> Finding:
    """Return the finding for cited lines that have changed, or that occur more than once in the file."""
    span = version.span
    assert span
    if not content.is_text:
        return Finding(path, None, "changed")
    if version.blob in old:
        now = _follow_span(old[version.blob], span, content.shown)
    else:
        now = (span[0], min(span[1], len(content.lines))) if span[0] <= len(content.lines) else None
    starts = _starts(version, span, content, key)
    # If one of several identical blocks is gone, only its position tells whether it was the cited one.
    if len(starts) > (version.repeats or 0) or (
        now and any(start <= now[0] <= now[1] <= _shifted(span, start)[1] for start in starts)
    ):
        return Finding(path, _shifted(span, min(starts, key=lambda start: abs(start - (now or span)[0]))), None)
    return Finding(path, now, "changed") if now else Finding(path, span, "removed")


def _starts(version: Version, span: Span, content: Content, key: bytes) -> list[int]:
    """Return the line numbers at which the file has exactly the cited lines."""
    length = span[1] - span[0] + 1
    return _occurrences(content.lines, length, version.digest, version.opening, key if version.owner else b"")


def _shifted(span: Span, start: int) -> Span:
    return start, start + span[1] - span[0]


# Renamed files

# These limits keep the search for a missing file fast in a large repository.
_MAX_RENAMES = 10  # Successive renames of one file.
_MAX_CANDIDATES = 200  # Files that are compared for each shared trait, such as the name or the extension.
_MAX_MATCHES = 5  # Similar files that are looked up in git's history.
_MAX_DIFFED_COMMITS = 3  # Commits of earlier searches for which git lists the files added since.
_MAX_WALKED = 5000  # Files that are listed in a project without git.
_MIN_SIMILARITY = 0.5
"""The share of lines that two files must have in common to count as a rename. Git uses the same."""


def _find_renamed(space: Workspace, lost: Mapping[Version, str | None], read: Reader) -> dict[Version, str]:
    """Return the new paths of missing files, found in git's history or else by content, with a few git calls in all.

    `lost` maps each missing version to the commit at which its file was last searched for, or to None. A repeated
    search looks only at files that were added since that commit.
    """
    commits = sorted(set(filter(None, lost.values())))
    added = {commit: files.added_since(space.root, commit) for commit in commits[:_MAX_DIFFED_COMMITS]}
    searched = [one for one, commit in lost.items() if added.get(commit or "") is not None]
    unsearched = [one for one, commit in lost.items() if added.get(commit or "") is None]
    found = _by_history(space, unsearched, read) if space.location.commit else {}
    rest = [one for one in unsearched if one not in found]
    if not (rest or searched):
        return found
    if space.location.root is None:
        return _by_content(space, rest, read, list(islice(_walk(space), _MAX_WALKED)), {})
    new = _new_files(space, lost, added.values(), with_recent=bool(rest))
    indexed = files.indexed_blobs(space.root) if rest else {}
    return found | _by_content(space, rest + searched, read, new, indexed)


def _new_files(
    space: Workspace, lost: Collection[Version], added: Iterable[list[str] | None], *, with_recent: bool
) -> list[str]:
    """Return the paths that a missing file may have moved to: uncommitted and newly added files."""
    new = files.uncommitted_additions(space.root) + [path for paths in added for path in paths or ()]
    if with_recent:
        new += files.recent_additions(space.root)
    for folder in _submodules(space, lost):
        inner = files.uncommitted_additions(space.root / folder) + files.recent_additions(space.root / folder)
        new += [f"{folder}/{path}" for path in inner]
    return list(dict.fromkeys(new))


def _by_history(space: Workspace, lost: Collection[Version], read: Reader) -> dict[Version, str]:
    """Follow each file through the renames in git's history to a path that exists now."""
    found: dict[Version, str] = {}
    trail = {one: one.path for one in lost if _is_normalised(one.path)}
    for _ in range(_MAX_RENAMES):
        if not trail:
            break
        renamed = files.renames(space.root, set(trail.values()))
        trail = {one: renamed[path] for one, path in trail.items() if path in renamed and renamed[path].isprintable()}
        found |= {one: path for one, path in trail.items() if read(path)}
        trail = {one: path for one, path in trail.items() if one not in found}
    return found


def _by_content(
    space: Workspace, lost: list[Version], read: Reader, new: list[str], indexed: Mapping[str, str]
) -> dict[Version, str]:
    """Match missing files to similar ones. This finds renames that are not in git's history."""
    related: dict[str | None, list[str]] = {}
    for path in new:
        for trait in (basename(path), f"*{splitext(path)[1]}"):
            related.setdefault(trait, []).append(path)
    for path, blob in indexed.items():
        for trait in (basename(path), blob):
            related.setdefault(trait, []).append(path)
    old = old_files(space, lost)
    similarity = _Similarity(read, old)
    ranked = {}
    for one in lost:
        traits = (one.blob, basename(one.path), f"*{splitext(one.path)[1]}")
        paths = dict.fromkeys(path for trait in traits for path in related.get(trait, ())[:_MAX_CANDIDATES])
        scores = {path: similarity.of(one, path) for path in [*paths, *new[:_MAX_CANDIDATES]] if path.isprintable()}
        similar = [path for path in scores if scores[path] >= _MIN_SIMILARITY]
        ranked[one] = sorted(similar, key=lambda path: -scores[path])[:_MAX_MATCHES]
    return _best_new_names(space, ranked)


def _best_new_names(space: Workspace, ranked: Mapping[Version, list[str]]) -> dict[Version, str]:
    """Return each missing file's best match, leaving out copies: files that already existed alongside it."""
    earlier = [name for one, paths in ranked.items() for path in paths if (name := _committed_name(one, path))]
    existed = files.blobs(space.root, earlier)
    return {
        one: path for one, paths in ranked.items() for path in paths[::-1] if _committed_name(one, path) not in existed
    }


class _Similarity:
    """Scores how likely a file is to be a missing file renamed: 2 if identical, else the share of common lines."""

    def __init__(self, read: Reader, old: Mapping[str | None, list[str]]) -> None:
        self._read = read
        self._old = {blob: _distinct_lines(lines) for blob, lines in old.items()}
        self._new: dict[str, tuple[set[str], set[str]]] = {}

    def of(self, version: Version, path: str) -> float:
        if path not in self._new:
            content = self._read(path)
            self._new[path] = set(), set()
            if content and content.data.strip():
                self._new[path] = (
                    {digest(content.lines), content.blob(40), content.blob(64)},
                    _distinct_lines(content.shown),
                )
        hashes, lines = self._new[path]
        if version.digest in hashes or version.blob in hashes:
            return 2
        before = self._old.get(version.blob)
        return len(before & lines) / max(len(before), len(lines)) if before else 0


def _submodules(space: Workspace, lost: Collection[Version]) -> list[str]:
    """Return the submodule folders that contained any of the missing files."""
    folders = {folder for one in lost if _is_normalised(one.path) for folder in Path(one.path).parents[:-1]}
    return sorted(folder.as_posix() for folder in folders if (space.root / folder / ".git").exists())


def _is_normalised(path: str) -> bool:
    """Return whether a path is relative and has no `..` in it. A path that came by sync may be anything."""
    return not {"", ".."} & {*path.split("/")}


def _distinct_lines(lines: list[str]) -> set[str]:
    return {line.strip() for line in lines} - {""}


def _walk(space: Workspace) -> Iterator[str]:
    """Yield the files of a project that is not in git, skipping hidden folders and `node_modules`."""
    for folder, folders, names in islice(os.walk(space.root), _MAX_WALKED):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name).relative_to(space.root).as_posix() for name in names)

"""Identifiers that a note names in backticks, and whether they have left the repository.

Saving a note searches nothing. Its field `named_code` records the `commit` that it was written at, with hashes of the
names that were `present` or `absent` whatever that commit says, because of uncommitted changes or a confirmation.

The first check finds a file that has each name. After that, the repository is searched only if a name leaves its file.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from weakref import WeakKeyDictionary

from contextui.core import commits
from contextui.core.workspace import Workspace
from contextui.git import files
from contextui.git.commits import next_towards_head
from contextui.model.citations import Verdict, quoted_names
from contextui.model.records import Fields, StoredNote
from contextui.store import git_queries, records

_QUICK_SECONDS = 0.15
"""The most that a briefing or an edit may spend on a search. What is left undecided waits for a thorough one."""
_THOROUGH_SECONDS = 30
_MAX_UNCOMMITTED_FILES = 200
_FILES_A_CALL = 200
_MAX_FILE_BYTES = 1 << 20
_FILES_BEFORE_NARROWING = 50
_FEW_NAMES = 100
"""Looking for up to this many names one by one is faster than splitting every file into words."""
_TREE = "./"
# A name that is left only in a changelog, a comment or exported memory is no longer in the code.
_PROSE_FILE = r"(?i)(?:\.(?:mdc?|mdx|markdown|rst|txt|adoc|jsonl|log|patch|diff)|(?:^|/)(?:readme|changelog|news))\Z"
_COMMENT = r"(?m)(?:^|[ \t])(?://|# |-- |/\*).*|^[ \t]*\* .*"

_uncommitted: WeakKeyDictionary[Workspace, tuple[set[str], set[str]]] = WeakKeyDictionary()


def baseline(space: Workspace, names: Collection[str]) -> Fields:
    """Return the `named_code` of a note that is written now. Only uncommitted files are read."""
    if space not in _uncommitted:
        _uncommitted[space] = _uncommitted_words(space)
    added, removed = (words.intersection(names) for words in _uncommitted[space])
    elsewhere = _Search(space).find(removed) if removed else {}
    return _value(space.location.commit, map(_hashed, added), map(_hashed, removed - elsewhere.keys()))


def extended(space: Workspace, note: StoredNote, names: Collection[str]) -> Fields | None:
    """Return a note's `named_code` once text with these names has been appended, or None if none of them is new."""
    if not (new := set(names) - set(quoted_names(note.body))):
        return None
    start, found = _starting_point(space, note), _Search(space).find(new)
    present, absent = set(map(_hashed, found)), set(map(_hashed, new - found.keys()))
    return _value(start["commit"], {*start["present"], *present}, {*start["absent"], *absent} - present)


def starting_points(space: Workspace, uids: Collection[str]) -> dict[str, Fields]:
    """Return the `named_code` of each note, with every key."""
    notes = StoredNote.among(records.where(space.store, "uid", *uids))
    return {note.uid: _starting_point(space, note) for note in notes}


def accepting(start: Fields, verdict: Verdict) -> Fields:
    """Return a note's `named_code` once it has accepted that the verdict's names are gone."""
    return _value(start["commit"], start["present"], [*start["absent"], *verdict.path.split()])


def missing(note: StoredNote, verdict: Verdict) -> list[str]:
    """Return the names that a verdict reports as gone."""
    return [name for name in quoted_names(note.body) if _hashed(name) in verdict.path.split()]


def words(path: str, data: bytes, among: Collection[str] | None = None) -> set[str]:
    """Return the words in a file's code, or those of them that are `among` some names."""
    if among is not None and len(among) <= _FEW_NAMES and not any(name.encode() in data for name in among):
        return set()
    if len(data) > _MAX_FILE_BYTES or b"\0" in data or re.search(_PROSE_FILE, path):
        return set()
    found = set(re.findall(r"[\w$]+", re.sub(_COMMENT, "", data.decode(errors="replace"))))
    return found if among is None else found.intersection(among)


def judge(
    space: Workspace, outdated: list[Verdict], stamp: Callable[[str], str], *, thorough: bool
) -> list[tuple[Verdict, str]]:
    """Return new verdicts on notes' names, each with the note's version. `stamp` is called before a path is read."""
    search = _Search(space, stamp, thorough=thorough)
    notes = {one.uid: one for one in StoredNote.among(records.where(space.store, "uid", *(v.note for v in outdated)))}
    names = {uid: _watched_names(note) for uid, note in notes.items()}
    reached = _reached(space, [note for uid, note in notes.items() if names[uid]])
    stamp(_TREE)
    witnesses = [path for one in outdated for path in (one.watched or "").split("\n")]
    found, former = _trace(space, search, {uid: notes[uid] for uid in reached}, names, witnesses)
    fresh = []
    for old in (one for one in outdated if one.note in notes):
        if old.note in reached:
            verdict = _verdict(old, former[old.note], found, is_complete=search.is_complete)
        else:
            verdict = old._replace(path="", change=None, watched=_TREE if names[old.note] else "")
        fresh.append((verdict._replace(stamp=verdict.watched and stamp(verdict.watched)), notes[old.note].heads))
    return fresh


def _trace(
    space: Workspace, search: "_Search", notes: dict[str, StoredNote], names: dict[str, list[str]], first: list[str]
) -> tuple[dict[str, str], dict[str, dict[str, str | None]]]:
    """Return a file that has each name now and, for each note, the file that had each of its names then."""
    keys = {(uid, name): _key(note, name) for uid, note in notes.items() for name in names[uid]}
    known = git_queries.cached(space.store, "named", keys.values())
    # A name that was not in the repository for the note needs no search, now or later.
    found = search.find({name for (_, name), key in keys.items() if known.get(key) != ""}, first)
    if search.is_complete:
        lost = {
            uid: [name for name in names[uid] if name not in found and keys[uid, name] not in known] for uid in notes
        }
        learned = {keys[pair]: path for pair, path in search.former_files(notes.values(), lost)}
        git_queries.cache(space.store, named=learned)
        known |= learned
    return found, {uid: {name: known.get(keys[uid, name]) for name in names[uid]} for uid in notes}


def _reached(space: Workspace, notes: list[StoredNote]) -> set[str]:
    """Return the uids of the notes whose commit is in HEAD's history. The others may name code that has yet to come."""
    written_at = {note.uid: note.named_code.get("commit") if note.named_code else note.commit for note in notes}
    in_history = commits.successors(space, filter(None, written_at.values())) if notes else {}
    return {uid for uid, commit in written_at.items() if not commit or commit in in_history}


def _verdict(old: Verdict, former: dict[str, str | None], found: dict[str, str], *, is_complete: bool) -> Verdict:
    """Return a verdict, given the file that each name used to be in: "" if in none, and None if that is not known."""
    lost = {name: path for name, path in former.items() if name not in found and path != ""}
    gone = {name: path for name, path in lost.items() if path and (is_complete or _hashed(name) in (old.path or ""))}
    paths = {found[name] for name, path in former.items() if name in found and path != ""} | {*gone.values()}
    if gone and old.watched:  # A name is most likely to return to the file that it left.
        paths.update(old.watched.split("\n"))
    watched = "\n".join([*sorted(paths - {_TREE}), *[_TREE] * bool(lost)])
    return old._replace(path=" ".join(map(_hashed, gone)), change="removed" if gone else None, watched=watched)


def _hashed(name: str) -> str:
    return records.derived_uid(name)[:12]


def _key(note: StoredNote, name: str) -> str:
    """Return the key under which it is cached whether a name was in the repository for a note."""
    value = note.named_code or {"commit": f"after {note.commit}"}
    return records.derived_uid(str(value.get("commit")), str(_hashed(name) in value.get("present", ())), name)


def _value(commit: str | None, present: Iterable[str], absent: Iterable[str]) -> Fields:
    lists = {"present": sorted(set(present)), "absent": sorted(set(absent))}
    return {"commit": commit} | {name: hashes for name, hashes in lists.items() if hashes}


def _watched_names(note: StoredNote) -> list[str]:
    absent = (note.named_code or {}).get("absent", ())
    if note.named_code == {"commit": None} or not (note.named_code or note.commit):
        return []
    return [name for name in quoted_names(note.body) if not absent or _hashed(name) not in absent]


def _starting_point(space: Workspace, note: StoredNote) -> Fields:
    """Return a note's `named_code`, with every key.

    A note that was imported, or saved in format 1, has none. It may describe changes that were not yet committed, so
    it starts from the next commit.
    """
    value = note.named_code or {"commit": _commit_after(space, note.commit)}
    return {"commit": None, "present": [], "absent": []} | value


def _commit_after(space: Workspace, commit: str | None) -> str | None:
    in_history = commits.successors(space, [commit]).get(commit) if commit else None
    return next_towards_head(space.root, in_history) if in_history and in_history != space.location.commit else None


def _uncommitted_words(space: Workspace) -> tuple[set[str], set[str]]:
    """Return the words that uncommitted changes have added to their files, and those that they have removed."""
    if files.is_clean(space.root):
        return set(), set()
    changed = list((files.changed_since(space.root, space.location.commit) or {}).items())[:_MAX_UNCOMMITTED_FILES]
    old = files.blobs(space.root, [blob for _, blob in changed if blob])
    before = {word for path, blob in changed if blob in old for word in words(path, old[blob])}
    now = {word for path, _ in changed for word in words(path, _read(space, path))}
    return now - before, before - now


def _read(space: Workspace, path: str) -> bytes:
    from contextui.core import cited_files

    content = cited_files.read_file(space.root, path)
    return content.data if content and content.is_text else b""


class _Search:
    """Searches the worktree and its history for names, within one time limit."""

    def __init__(self, space: Workspace, stamp: Callable[[str], object] = str, *, thorough: bool = False) -> None:
        self._space, self._stamp = space, stamp
        self._deadline = time.monotonic() + (_THOROUGH_SECONDS if thorough else _QUICK_SECONDS)
        self.is_complete = True
        """Whether `find` had the time to read every file."""

    def find(self, names: Collection[str], first: Iterable[str] = ()) -> dict[str, str]:
        """Return a file that has each name, leaving out names that none has. The files in `first` are tried first."""
        left, found = set(names), dict[str, str]()
        paths = self._paths(first, left)
        try:
            while left and (path := next(paths, None)):
                self._stamp(path)
                here = words(path, _read(self._space, path), left)
                found |= dict.fromkeys(here, path)
                left -= here
        except TimeoutError:
            self.is_complete = False
        return found

    def former_files(
        self, notes: Iterable[StoredNote], lost: dict[str, list[str]]
    ) -> Iterator[tuple[tuple[str, str], str]]:
        """Yield a note's uid and one of its lost names, with the file that had the name then, or "" if none had.

        Nothing is yielded where git cannot tell, or once the time is up.
        """
        space, wanted = self._space, {name for names in lost.values() for name in names}
        in_blob: dict[str, set[str]] = {}
        removed = cache(lambda commit: self._removed_since(commit, wanted, in_blob))
        after = cache(lambda commit: _commit_after(space, commit))
        with suppress(TimeoutError):
            for note in (one for one in notes if lost[one.uid]):
                self._seconds_left()
                value = note.named_code or {"commit": after(note.commit)}
                commit = value.get("commit")
                then = removed(commit) if commit else None
                if note.named_code and not commit:  # It was written before the first commit.
                    then = {}
                for name in lost[note.uid]:
                    if _hashed(name) in value.get("present", ()):
                        yield (note.uid, name), _TREE
                    elif then is not None:
                        yield (note.uid, name), then.get(name, "")

    def _removed_since(self, commit: str, names: set[str], in_blob: dict[str, set[str]]) -> dict[str, str] | None:
        """Return a file that had each name at a commit. The names are gone now, so only changed files are read."""
        root = self._space.root
        in_history = commits.successors(self._space, [commit]).get(commit)
        changed = files.tracked_changes(root, in_history, self._seconds_left()) if in_history else None
        if changed is None:
            return None
        paths = {blob: path for path, blob in changed.items() if blob and path.isprintable()}
        unread = [blob for blob in paths if blob not in in_blob]
        for start in range(0, len(unread), _FILES_A_CALL):
            self._seconds_left()
            for blob, data in files.blobs(root, unread[start : start + _FILES_A_CALL]).items():
                if had := words(paths[blob], data, names):
                    # The search skips some tracked files, such as those that git is told to treat as binary.
                    had -= words(paths[blob], _read(self._space, paths[blob]), had)
                in_blob[blob] = had
        return {name: path for blob, path in paths.items() for name in in_blob.get(blob, ())}

    def _paths(self, first: Iterable[str], left: set[str]) -> Iterator[str]:
        """Yield the files that may have one of the names that are `left`, a set that shrinks meanwhile."""
        tried = dict.fromkeys(path for path in first if path not in ("", _TREE))
        yield from tried
        while True:
            asked_for = len(left)
            for count, path in enumerate(path for path in self._candidates(left) if path not in tried):
                # Common names are found early. Git then rules out most files for the rest.
                if count >= _FILES_BEFORE_NARROWING and len(left) <= min(asked_for // 2, _FEW_NAMES):
                    break
                self._seconds_left()
                tried[path] = None
                yield path
            else:
                return

    def _candidates(self, names: Collection[str]) -> list[str]:
        root, seconds = self._space.root, self._seconds_left()
        is_few = len(names) <= _FEW_NAMES
        paths = files.with_words(root, names, seconds) if is_few else files.list_files(root, seconds) or None
        if paths is None:
            raise TimeoutError
        return [path for path in paths if path.isprintable() and not re.search(_PROSE_FILE, path)]

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

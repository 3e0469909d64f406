"""Where imported records came from, which tells two sources that use the same names or ids apart.

A record's origin is the path of its source in the project, and so is the same in every clone. For a source outside the
project, a hash stands for the folder, since the journal is shared. Records that the first release imported have none.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from contextui.clock import MINUTE, SECOND
from contextui.core.secrets import mask_name
from contextui.core.workspace import Workspace
from contextui.git import files
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import HOLDS
from contextui.store import handles, merge, meta_keys, records, replay, transfer_queries
from contextui.transfer.pipeline.batch import Batch, Identity, Incoming
from contextui.transfer.pipeline.conversion import Cleaned

ORIGIN = "imported_from"
ALIAS = "imported_as"
"""On a record whose uid does not follow from its identity alone: a hash of that identity."""

_OUTSIDE = "//"
_RECENT_COMMITS = 20
_NEARLY_EQUAL = 90
_COMPARED_LENGTH = 10_000


def origin_of(space: Workspace, path: Path) -> str:
    return _origin(space.root, path.parent.resolve() / path.name)


def alias(record: Incoming) -> str:
    return handles.derived_uid(*(part.encode(errors="replace").decode() for part in record.identity))


def locate(space: Workspace, batch: Batch) -> None:
    """Set each record's origin, and find the files that are older in this checkout than at an earlier import."""
    resolved, root = cache(Path.resolve), space.root.resolve()
    origin = cache(lambda path: _origin(root, resolved(path.parent) / path.name))
    for record in batch.records.values():
        if path := record.file or batch.path:
            record.origin = origin(path)
    head = space.location.commit
    if head and any(one.origin and _is_inside(one.origin) for one in batch.records.values()):
        commits = transfer_queries.recent_import_commits(
            space.store, space.project, other_than=head, limit=_RECENT_COMMITS
        )
        batch.behind = {commit: files.files_behind(root, commit) for commit in commits}


def is_behind(batch: Batch, record: Incoming, commit: str | None) -> bool:
    """Whether the record's file is older in this checkout than at `commit`."""
    files = batch.behind.get(commit or "", set())
    return bool(record.origin) and not files.isdisjoint((record.origin, f"{record.origin}/{record.name}"))


def remember(space: Workspace, batch: Batch) -> None:
    """Note, in this store alone, the folders that the hashes stand for."""
    paths = {record.origin: record.file or batch.path for record in batch.records.values()}
    folders = {
        origin.rpartition("/")[0]: path.parent
        for origin, path in paths.items()
        if origin and path and not _is_inside(origin)
    }
    for name, folder in folders.items():
        space.store.set_meta(meta_keys.IMPORT + name, os.fsencode(folder.resolve()).hex())


def _origin(root: Path, path: Path) -> str:
    if path.is_relative_to(root):
        return _text(path.relative_to(root).as_posix())
    return f"{_OUTSIDE}{handles.derived_uid(_text(str(path.parent)))}/{_text(path.name)}"


def _text(name: str) -> str:
    return mask_name(name.encode(errors="replace").decode())[0]


def _is_inside(origin: str) -> bool:
    return not origin.startswith(_OUTSIDE)


def _similarity(one: str, other: str) -> float:
    from rapidfuzz import fuzz

    return fuzz.ratio(one[:_COMPARED_LENGTH], other[:_COMPARED_LENGTH])


@dataclass
class _Pair:
    """An incoming record, and a stored one that goes by the same identity."""

    space: Workspace
    source: Incoming
    fields: Fields
    state: StoredRecord

    @property
    def earlier_origin(self) -> str | None:
        origin: str | None = self.state.get(ORIGIN)
        return origin

    @property
    def made_apart(self) -> bool:
        times = self.fields.get("created_at"), self.state.get("created_at")
        return self.source.record != "note" and times[0] not in (None, times[1])

    @property
    def made_together(self) -> bool:
        """A date, or a time to the minute, is too easily shared to count. So is a checkpoint's, which is its name."""
        time = self.fields.get("created_at", 0)
        return bool(time % MINUTE) and time == self.state.get("created_at") and self.source.record != "checkpoint"

    @property
    def has_same_text(self) -> bool:
        name = "title" if self.source.record in ("issue", "plan") else "body"
        return self.fields.get(name) == self.state.get(name) or self.fields.get(name) in self.earlier_texts(name)

    @property
    def has_similar_text(self) -> bool:
        body = self.fields.get("body", "")
        return any(
            body.startswith(earlier) or _similarity(body, earlier) >= _NEARLY_EQUAL
            for earlier in self.earlier_texts("body")
        )

    def likeness_of(self, file: Path) -> float:
        """How likely a file is to be the stored note's source."""
        imported_at = transfer_queries.operation_time(self.space.store, self._history[0].operation)
        try:
            text = file.read_text(encoding="utf-8", errors="replace")
            is_edited = file.stat().st_mtime * SECOND > imported_at
        except OSError:
            return 0
        bodies = self.earlier_texts("body")
        if any(text.rstrip().endswith(body) for body in bodies):
            return 100
        # One that has not been edited since the import would have had the same text.
        return max((_similarity(text, body) for body in bodies), default=0) / (1 if is_edited else 100)

    def earlier_texts(self, name: str) -> list[str]:
        return [entry.fields[name] for entry in self._history if entry.fields.get(name)]

    @cached_property
    def _history(self) -> list[merge.Entry]:
        return replay.histories(self.space.store, [self.state.uid])[self.state.uid]


class Recognizer:
    """Finds the stored record that each incoming one updates. When in doubt it finds none, which loses no text."""

    def __init__(self, space: Workspace, uids_of: Callable[[Iterable[Identity]], dict[Identity, str]]) -> None:
        self._space, self._uids_of = space, uids_of
        self._exists = cache(self._source_exists)
        self._arriving: set[str | None] = set()
        self._origins_in_use: Collection[str] = ()

    def uids(self, cleaned: Sequence[Cleaned]) -> dict[Identity, str]:
        """The uid of each record that has an origin: a stored record's, or else a new one."""
        cleaned = [one for one in cleaned if one.source.origin]
        self._arriving = {one.source.origin for one in cleaned}
        plain = self._uids_of(one.source.identity for one in cleaned)
        own = self._uids_of(_own_identity(one.source) for one in cleaned if one.source.is_known_by_path)
        known, times = self._known()
        self._origins_in_use = known.keys()
        # The usual case, of a row that is where it was, needs no comparison.
        found = {
            source.identity: uid
            for source, _ in cleaned
            if not source.file and times.get(uid := plain[source.identity]) == (source.origin, source.created_at)
        }
        pairs, in_use = self._pairs([one for one in cleaned if one.source.identity not in found], known, plain, own)
        doubtful = [pair for pair in pairs if pair.earlier_origin != pair.source.origin]
        agreeing = {pair.source.identity for pair in doubtful if pair.made_together or pair.has_same_text}
        is_copy = 2 * len(agreeing) > len({pair.source.identity for pair in doubtful})
        taken: set[str] = set()
        for pair in sorted(pairs, key=_surest_first):
            if pair.source.identity not in found and pair.state.uid not in taken and self._is_same(pair, is_copy):
                found[pair.source.identity] = pair.state.uid
                taken.add(pair.state.uid)
        for source, _ in cleaned:
            if source.identity not in found:
                is_portable = source.is_known_by_path and _is_inside(source.origin or "")
                is_free = plain[source.identity] not in in_use and not is_portable
                found[source.identity] = plain[source.identity] if is_free else self._new_uid(source)
        return found

    def _new_uid(self, source: Incoming) -> str:
        identity = _own_identity(source)
        while True:
            uid = self._uids_of([identity])[identity]
            if (state := records.get(self._space.store, uid)) is None or state.get("gone"):
                return uid
            identity += ("again",)  # The file that had this path has moved.

    def _known(self) -> tuple[dict[str, list[str]], dict[str, tuple[str, int]]]:
        """The project's records by origin and by alias; and the origin and creation time of each."""
        known: dict[str, list[str]] = defaultdict(list)
        times = {}
        rows = transfer_queries.imported_records(self._space.store, self._space.project)
        for uid, origin, other_name, created_at in rows:
            known[origin].append(uid)
            known[other_name].append(uid)
            times[uid] = origin, created_at
        return known, times

    def _pairs(
        self,
        cleaned: Sequence[Cleaned],
        known: dict[str, list[str]],
        plain: dict[Identity, str],
        own: dict[Identity, str],
    ) -> tuple[list[_Pair], set[str]]:
        """Also returns the uids of all the stored records that it looked at."""
        store = self._space.store
        candidates = []
        for one in cleaned:
            source = one.source
            uids = [plain[source.identity], *known.get(alias(source), ())]
            if source.is_known_by_path:
                uids += [own[_own_identity(source)], *known.get(source.origin or "", ()), *self._in_first_clone(source)]
            candidates += [(one, uid) for uid in dict.fromkeys(uids)]
        states = {one.uid: one for one in records.where(store, "uid", *{uid for _, uid in candidates}, without=HOLDS)}
        return [_Pair(self._space, *one, states[uid]) for one, uid in candidates if uid in states], set(states)

    def _in_first_clone(self, source: Incoming) -> Iterable[str]:
        """A file at the project's top has the folder's name in its identity, and the project has the first folder's."""
        sort, _, name = source.identity
        project = records.get(self._space.store, self._space.project) if source.origin == name else None
        return self._uids_of([(sort, project.get("title"), name)]).values() if project else ()

    def _is_same(self, pair: _Pair, is_copy: bool) -> bool:
        """`is_copy` says that most of this source's records agree with their namesakes here."""
        source, earlier = pair.source, pair.earlier_origin
        if pair.state.get("gone") == "purged":
            return True
        if earlier == source.origin:
            return not pair.made_apart or pair.has_same_text or pair.has_similar_text
        if earlier is None:
            return self._is_same_without_origin(pair, is_copy)
        is_still_there = self._exists(earlier)
        if source.is_known_by_path:
            return not is_still_there and (pair.has_same_text or pair.has_similar_text or is_copy)
        if source.file and earlier in self._arriving:  # It was renamed, and another file has its old name.
            return True
        if pair.made_apart or (
            source.file and is_still_there and _is_inside(earlier) and _is_inside(source.origin or "")
        ):
            return False
        return pair.made_together or pair.has_same_text or is_copy or (not is_still_there and pair.has_similar_text)

    def _is_same_without_origin(self, pair: _Pair, is_copy: bool) -> bool:
        source = pair.source
        if source.file and _is_inside(source.origin or "") and source.is_known_by_path:
            return self._is_closest_namesake(pair)
        if pair.made_together or pair.has_same_text or pair.has_similar_text:
            return True
        first_lines = {text.partition("\n")[0] for text in pair.earlier_texts("body")} if source.file else ()
        return not pair.made_apart and (is_copy or pair.fields.get("body", "").partition("\n")[0] in first_lines)

    def _is_closest_namesake(self, pair: _Pair) -> bool:
        """Of the project's files with this name in a folder of this name, whether this is most like the note."""
        assert pair.source.file
        ending = PurePosixPath(*pair.source.identity[1:]).parts
        files = [file for file in self._project_files[ending[-1]] if file.parts[-len(ending) :] == ending]
        files = [file for file in files if origin_of(self._space, file) not in self._origins_in_use]
        own = pair.source.file.resolve()
        return set(files) <= {own} or max([own, *files], key=pair.likeness_of) == own

    @cached_property
    def _project_files(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for parent, folders, names in os.walk(self._space.root.resolve()):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
            for name in names:
                found[name].append(Path(parent, name))
        return found

    def _source_exists(self, origin: str) -> bool:
        if _is_inside(origin):
            return os.path.exists(self._space.root / origin)  # noqa: PTH110 (unlike Path's, it never raises)
        folder, _, name = origin.rpartition("/")
        known = self._space.store.get_meta(meta_keys.IMPORT + folder)
        return bool(known and os.path.exists(Path(os.fsdecode(bytes.fromhex(known)), name)))  # noqa: PTH110


def _own_identity(source: Incoming) -> Identity:
    if source.is_known_by_path:
        return ("path", source.origin or "")
    return (*source.identity, source.origin or "", str(source.created_at))


def _surest_first(pair: _Pair) -> tuple[bool, ...]:
    is_in_place = pair.earlier_origin == pair.source.origin
    return pair.source.is_known_by_path, pair.made_apart, not is_in_place, not (is_in_place or pair.has_same_text)

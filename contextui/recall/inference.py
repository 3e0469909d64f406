"""Inferring which earlier notes led to a note. Nothing is stored, and no link is better than a wrong one."""

import json
import math
import re
import statistics
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from contextui.clock import HOUR, MINUTE, rough_duration
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.records import StoredRecord
from contextui.recall import models
from contextui.recall.vector_index import Index
from contextui.recall.word_search import STOP_WORD
from contextui.store import fts, records
from contextui.store.vectors import VectorFile

MOST_CAUSES, MOST_EFFECTS = 3, 10
# What is needed with none, one and both of the two supports: a shared file, and nearness in time.
_COSINES = (0.66, 0.55, 0.25)
_SHARED_WORDS, _OVERLAPS = (3, 2, 0), (0.45, 0.25, 0.0)
_STANDS_OUT, _CROWD = 0.15, 30
_NEAR_IN_TIME = HOUR
_READ, _NEAREST, _CANDIDATES = 600, 150, 25
_RARE, _COMMON, _LOOKED_UP = 10, 150, 40
_UNTELLING = re.compile(
    r"\d+|[a-z]{1,2}|all|also|any|add|added|after|before|been|can|each|every|fix|fixed|into|just|must|new|not|now|"
    r"one|only|our|out|should|than|them|then|there|they|use|used|uses|using|will|would|you|"
    r"because|cause|choice|offs|problem|rationale|rejected|trade"  # The templates' labels.
)


class Link(NamedTuple):
    note: StoredRecord
    strength: float
    reasons: list[str]


class _Profile(NamedTuple):
    """What is known of a note's surroundings."""

    telling: dict[str, str]
    """Its words that few other records have, by stem."""
    candidates: list[StoredRecord]
    cosines: dict[str, float]
    """With each candidate, where both have a vector."""
    least_cosine: float


class Inference:
    """For one question: it remembers what it has looked up."""

    def __init__(self, space: Workspace, *, all_projects: bool = False) -> None:
        self._space = space
        self._all_projects = all_projects
        self._profiles: dict[str, _Profile] = {}
        self._uses: dict[str, int] = {}

    def causes(self, note: StoredRecord) -> list[Link]:
        """Strongest first."""
        earlier = self._links(note, later=False)
        return [link for link in earlier if link.note.uid != note.get("caused_by")][:MOST_CAUSES]

    def effects(self, note: StoredRecord) -> list[Link]:
        """The later notes that have this one among their `causes`."""
        later = [link.note for link in self._links(note, later=True)[:MOST_EFFECTS]]
        return [link._replace(note=one) for one in later for link in self.causes(one) if link.note.uid == note.uid]

    def _links(self, note: StoredRecord, *, later: bool) -> list[Link]:
        if not _may_be_linked(note):
            return []
        if note.uid not in self._profiles:
            self._profiles[note.uid] = self._profile(note)
        profile, made, side = self._profiles[note.uid], note.get("created_at"), 1 if later else -1
        others = (other for other in profile.candidates if (other.get("created_at") - made) * side > 0)
        links = filter(None, (_judge(note, other, profile) for other in others))
        return sorted(links, key=lambda link: (-link.strength, abs(link.note.get("created_at") - made)))

    def _profile(self, note: StoredRecord) -> _Profile:
        store = self._space.store
        projects = self._projects if self._all_projects else [note.project]
        own = dict(list(_words(note).items())[:_LOOKED_UP])
        telling = {stem: word for stem, word in own.items() if self._records_with(word) < self._too_many}
        uids = {*self._by_words(list(telling.values()), projects), *self._by_files(note)}
        cosines: dict[str, float] = {}
        with suppress(StoreError):
            if (index := self._index) and (vector := index.vector_of(note.uid)) is not None:
                cosines = {uid: near.cosine for uid, near in index.near(vector, projects, _NEAREST, uids).items()}
        close = sorted((uid for uid in cosines if cosines[uid] >= _COSINES[1]), key=lambda uid: -cosines[uid])
        found = records.where(store, "uid", *self._notes_among([*close[: 2 * _CANDIDATES], *uids]))
        # Where a crowd of records is about as near, being near says nothing.
        least = statistics.median(cosines.values()) + _STANDS_OUT if len(cosines) >= _CROWD else 0
        return _Profile(telling, [one for one in found if _may_be_linked(one)], cosines, least)

    def _notes_among(self, uids: list[str]) -> list[str]:
        query = "SELECT uid FROM record WHERE uid IN (SELECT value FROM json_each(?)) AND +record = 'note'"
        return self._space.store.column(query, [json.dumps(uids)])

    def _records_with(self, word: str) -> int:
        if word not in self._uses:
            query = f"SELECT count(*) FROM (SELECT 1 FROM stems WHERE stems MATCH ? LIMIT {_COMMON})"
            self._uses[word] = self._space.store.value(query, [fts.phrase([word])])
        return self._uses[word]

    def _by_words(self, telling: list[str], projects: list[str]) -> list[str]:
        if not (shared := [fts.phrase([word]) for word in telling if self._uses[word] > 1]):
            return []
        return self._space.store.column(
            "SELECT uid FROM stems CROSS JOIN record ON n = stems.rowid WHERE stems MATCH ? AND record = 'note' "
            "AND deleted_at IS NULL AND project IN (SELECT value FROM json_each(?)) ORDER BY rank LIMIT ?",
            [" OR ".join(shared), json.dumps(projects), _CANDIDATES],
        )

    def _by_files(self, note: StoredRecord) -> list[str]:
        query = (
            "SELECT uid FROM link CROSS JOIN record ON uid = source WHERE link.kind = 'cites' "
            "AND target >= ?1 AND target < ?1 || ';' AND project = ?2 ORDER BY abs(created_at - ?3) LIMIT ?4"
        )
        about = [note.project, note.get("created_at"), _CANDIDATES]
        return [uid for path in sorted(_files(note))[:5] for uid in self._space.store.column(query, [path, *about])]

    @cached_property
    def _too_many(self) -> int:
        """So many records with a word make it tell nothing: one in twenty, within bounds."""
        return min(max(int(self._space.store.value("SELECT max(n) FROM record")) // 20, _RARE), _COMMON)

    @cached_property
    def _projects(self) -> list[str]:
        return self._space.store.column("SELECT uid FROM record WHERE record = 'project'")

    @cached_property
    def _index(self) -> Index | None:
        store, model = self._space.store, models.chosen(self._space.settings)
        return Index.of(store, model) if model and VectorFile(store, model.identity).path.exists() else None


def _judge(note: StoredRecord, other: StoredRecord, profile: _Profile) -> Link | None:
    if note.get("superseded_by") == other.uid or other.get("superseded_by") == note.uid:
        return None
    earlier, later = sorted((note, other), key=lambda one: one.get("created_at"))
    if earlier.get("caused_by") == later.uid:
        return None
    supports, gap = [], later.get("created_at") - earlier.get("created_at")
    if note.project == other.project and (files := _files(note) & _files(other)):
        supports.append(f"both cite {min(files)}")
    if gap < _NEAR_IN_TIME:
        supports.append(f"saved {'moments' if gap < MINUTE else rough_duration(gap)} apart")
    level = len(supports)
    if (cosine := profile.cosines.get(other.uid)) is not None:
        if cosine < max(_COSINES[level], 0 if level == 2 else profile.least_cosine):
            return None
        return Link(other, cosine + 0.1 * level, [f"alike in meaning ({cosine:.2f})", *supports])
    theirs = _words(other)
    shared = [word for stem, word in profile.telling.items() if stem in theirs]
    overlap = len(shared) / math.sqrt(len(_words(note)) * len(theirs)) if shared else 0
    if len(shared) < _SHARED_WORDS[level] or overlap < _OVERLAPS[level]:
        return None
    return Link(other, overlap + 0.1 * level, [f"both say {', '.join(shared[:4])}"] * bool(shared) + supports)


def _may_be_linked(note: StoredRecord) -> bool:
    return note.live and note.get("kind") not in ("trace", "scratch")


def _files(note: StoredRecord) -> set[str]:
    return {re.sub(r":\d+(?:-\d+)?$", "", path) for path in note.members("cites")}


def _words(note: StoredRecord) -> dict[str, str]:
    """By rough stem. What a note is about is said at its start."""
    text = " ".join(note.get(name, "")[:_READ] for name in ("body", "rationale", "what_failed"))[:_READ]
    kept = (word for word in fts.tokens(text) if not (STOP_WORD.fullmatch(word) or _UNTELLING.fullmatch(word)))
    return {re.sub(r"(?<=...)(?:ing|ied|ies|ed|es|s|e|y)$", "", word)[:7]: word for word in kept}

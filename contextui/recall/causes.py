"""The causes of a note and the notes that depend on it.

A link is either stated, by a note's `caused_by`, or inferred from how similar two notes are. Inferred links are worked
out on request and never stored. Their thresholds are strict, since a wrong link is worse than a missing one.
"""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from contextui.clock import HOUR, MINUTE, rough_duration
from contextui.core import loading, references
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, StoreError
from contextui.model.citations import parse_target
from contextui.model.fields import is_uid
from contextui.model.items import SPREAD, Item, Note
from contextui.model.records import StoredNote
from contextui.recall import models
from contextui.recall.vector_index import VectorIndex
from contextui.recall.word_search import content_words
from contextui.store import fts, records, search_queries
from contextui.store.vectors import VectorFile
from contextui.text import quoted

MAX_STEPS = 10_000
_MAX_INFERRED_IN_CHAIN = 3
"""The most inferred links in one chain. Each makes the causes beyond it less likely to be right."""
_MAX_INFERRED_CAUSES, _MAX_INFERRED_EFFECTS = 3, 10
_MAX_GRAPH_DEPTH, _MAX_GRAPH_DEPENDENTS, _MAX_GRAPH_REPLACED = 6, 100, 20

_STATED = "stated"
_THROUGH_DELETED = "stated, through a deleted note"
_BEYOND_INFERRED = "stated, beyond an inferred link"


class _Minimum(NamedTuple):
    """How similar two notes must be for an inferred link: by their vectors or, if either has none, by their words."""

    cosine: float
    shared_words: int
    overlap: float


_MINIMUMS = (_Minimum(0.66, 3, 0.45), _Minimum(0.55, 2, 0.25), _Minimum(0.25, 0, 0.0))
"""The minimums for a pair of notes with zero, one or two clues.

The clues are a shared cited file and closeness in time.

The cosines were chosen for the default search model.
"""
_CLOSE_IN_TIME = HOUR
_CLUE_BONUS = 0.1
"""Each clue adds this to a link's strength."""
_ABOVE_MEDIAN, _MIN_NEIGHBOURS = 0.15, 30
"""Without both clues, a cosine must also be `_ABOVE_MEDIAN` above the median cosine of the note's neighbours.

This applies from `_MIN_NEIGHBOURS` neighbours on. Where many records are about equally close, being close means
nothing.
"""
_NEAREST_PASSAGES = 150
_MAX_CANDIDATES = 25
"""The most candidates that come from shared words, and from each shared file. Twice as many may come from vectors."""
_MAX_FILES = 5
_COMPARED_LENGTH = 600
"""Only this many characters are compared by words, since a note's start says what it is about."""
_WORDS_COUNTED = 40
_MAX_WORDS_IN_REASON = 4
_RARE_ONE_IN, _MIN_RARE_LIMIT, _MAX_RARE_LIMIT = 20, 10, 150
"""Only rare words count: those in fewer than one record in 20, with that limit kept between 10 and 150 records."""
_ENDING = re.compile(r"(?<=...)(?:ing|ied|ies|ed|es|s|e|y)$")
_STEM_LENGTH = 7
_FILLER_WORD = re.compile(
    r"\d+|[a-z]{1,2}|all|also|any|add|added|after|before|been|can|each|every|fix|fixed|into|just|must|new|not|now|"
    r"one|only|our|out|should|than|them|then|there|they|use|used|uses|using|will|would|you|"
    r"because|cause|choice|offs|problem|rationale|rejected|trade"  # The labels in the note templates.
)


class Link(NamedTuple):
    """A note that was reached by following causes or dependents.

    This is a `Step` with uids in place of loaded notes, so that only the links that are shown need to be loaded.
    """

    uid: str
    via: str
    depth: int
    inferred: bool
    reasons: list[str]


@dataclass(frozen=True)
class Step:
    """A cause of a note, or a note that depends on it."""

    note: Note = field(metadata=SPREAD)
    via: str
    """The id of the note that this note is linked to, one step nearer the starting note."""
    depth: int
    inferred: bool
    """Whether any link between this note and the starting note is inferred."""
    reasons: list[str]
    project: str | None
    """The name of the note's project, or None if that is the caller's project."""

    @property
    def is_guess(self) -> bool:
        """Whether the direct link between this note and `via` is inferred."""
        return self.inferred and self.reasons != [_BEYOND_INFERRED]


class Graph(NamedTuple):
    """A note with its nearest causes and dependents, and the notes that it supersedes or is superseded by."""

    note: Note
    causes: list[Step]
    replaced: list[Step]
    successors: list[Step]
    dependents: list[Step]
    is_truncated: bool
    """Whether a limit was reached, so that there may be more."""


def find_note(space: Workspace, reference: str) -> Note:
    """Return the note that a reference names. An id or a uid may be that of a note in another project."""
    if is_uid(reference) and (record := records.get(space.store, reference)) and record.live:
        item = loading.load(space, Item, reference)
    elif records.uids_with(space.store, "handle", [reference]):
        (item,) = references.show(space, [reference])
    else:
        item = loading.load(space, Item, references.resolve(space, reference, "note", fragment=True, deleted=True).uid)
    if not isinstance(item, Note):
        raise BadInput(f"{quoted(reference)} names the {item.record} {item.id}, but this needs a note.")
    return item


def chain(
    space: Workspace, note: Note, *, stated: bool = False, all_projects: bool = False, limit: int = MAX_STEPS
) -> list[Link]:
    """Return a note's chain of causes, root first, followed by the note's other inferred causes.

    The chain follows each note's stated cause or, if it has none, its strongest inferred one.
    """
    inference = Inference(space, all_projects=all_projects)
    current = origin = StoredNote.of(records.get(space.store, note.uid))
    links: list[Link] = []
    seen, inferred_count = {note.uid}, 0

    def unseen_causes(effect: StoredNote) -> list[InferredLink]:
        return [] if stated else [link for link in inference.causes(effect) if link.note.uid not in seen]

    while len(links) < limit:
        cause, reason = _stated_cause(space, current, seen)
        if cause:
            reasons = [_BEYOND_INFERRED if inferred_count else reason]
        elif inferred_count < _MAX_INFERRED_IN_CHAIN and (likely := unseen_causes(current)):
            cause, reasons = likely[0].note, likely[0].reasons
            inferred_count += 1
        else:
            break
        seen.add(cause.uid)
        links.append(Link(cause.uid, current.uid, len(links) + 1, inferred_count > 0, reasons))
        current = cause
    if len(links) == MAX_STEPS:
        space.notices.add(f"The chain is cut off after {MAX_STEPS:,} notes. Ask again from the first of these.")
    return [*reversed(links), *(Link(link.note.uid, note.uid, 1, True, link.reasons) for link in unseen_causes(origin))]


def dependents(
    space: Workspace, note: Note, *, stated: bool = False, all_projects: bool = False, limit: int = MAX_STEPS
) -> list[Link]:
    """Return the notes of any project that depend on a note, each followed by its own dependents.

    Links are inferred only from the note itself. Beyond those, only stated links are followed.
    """
    seen = {note.uid}
    found = _stated_effects(space, Link(note.uid, note.uid, 0, False, []), seen, limit)
    if not stated and len(found) < limit:
        effects = Inference(space, all_projects=all_projects).effects(StoredNote.of(records.get(space.store, note.uid)))
        for effect in sorted(effects, key=lambda effect: effect.note.created_at):
            if effect.note.uid not in seen:
                seen.add(effect.note.uid)
                found.append(Link(effect.note.uid, note.uid, 1, True, effect.reasons))
                found += _stated_effects(space, found[-1], seen, limit - len(found))
    if len(found) >= MAX_STEPS:
        space.notices.add(f"Only the nearest {MAX_STEPS:,} are given. Ask again from one of them.")
    return _depth_first(found[:limit], note.uid)


def steps(space: Workspace, links: Sequence[Link]) -> list[Step]:
    """Load the notes of these links."""
    uids = {uid for link in links for uid in (link.uid, link.via)}
    notes = {note.uid: note for note in loading.load_all(space, Note, uids)}
    other_projects = {note.project_uid for note in notes.values()} - {space.project}
    names = {project.uid: loading.label(project) for project in records.where(space.store, "uid", *other_projects)}
    return [
        Step(notes[uid], notes[via].id, depth, inferred, reasons, names.get(notes[uid].project_uid))
        for uid, via, depth, inferred, reasons in links
    ]


def graph(space: Workspace, uid: str, *, all_projects: bool = False) -> Graph:
    """Return the causes, dependents and other versions of a note, limited to as many as the app can draw."""

    def versions(uids: list[str], reason: str) -> list[Step]:
        return steps(space, [Link(other, uid, 1, False, [reason]) for other in uids])

    note = find_note(space, uid)
    above = chain(space, note, all_projects=all_projects, limit=_MAX_GRAPH_DEPTH)
    below = dependents(space, note, all_projects=all_projects, limit=_MAX_GRAPH_DEPENDENTS)
    replaced = search_queries.predecessors(space.store, uid, _MAX_GRAPH_REPLACED)
    is_truncated = (
        any(link.depth == _MAX_GRAPH_DEPTH for link in above)
        or len(below) == _MAX_GRAPH_DEPENDENTS
        or len(replaced) == _MAX_GRAPH_REPLACED
    )
    return Graph(
        note,
        causes=steps(space, above),
        replaced=versions(replaced, "superseded by this note"),
        successors=versions(search_queries.successors(space.store, uid), "supersedes this note"),
        dependents=steps(space, below),
        is_truncated=is_truncated,
    )


def _stated_cause(space: Workspace, note: StoredNote, seen: set[str]) -> tuple[StoredNote | None, str]:
    """Return a note's nearest undeleted stated cause and the reason for the link. Deleted notes are added to `seen`."""
    reason = _STATED
    while (
        (uid := note.caused_by) and uid not in seen and isinstance(cause := records.get(space.store, uid), StoredNote)
    ):
        if cause.live:
            return cause, reason
        seen.add(uid)
        note, reason = cause, _THROUGH_DELETED
    return None, reason


def _stated_effects(space: Workspace, start: Link, seen: set[str], limit: int) -> list[Link]:
    """Return the stated dependents of a note, nearest first, and add them to `seen`.

    The dependents of a deleted note are linked to the nearest undeleted note above it.
    """
    found: list[Link] = []
    level = {start.uid: start}
    while level and len(found) < limit:
        above, level = level, {}
        for uid, cause, is_live in search_queries.effects(space.store, above, MAX_STEPS + 1):
            if uid in seen or len(found) >= limit:
                continue
            seen.add(uid)
            parent = level[uid] = above[cause]
            if is_live:
                reason = _STATED if parent.uid == cause else _THROUGH_DELETED
                reasons = [_BEYOND_INFERRED if parent.inferred else reason]
                level[uid] = Link(uid, parent.uid, parent.depth + 1, parent.inferred, reasons)
                found.append(level[uid])
    return found


def _depth_first(links: list[Link], root: str) -> list[Link]:
    children = defaultdict(list)
    for link in links:
        children[link.via].append(link)
    ordered, stack = [], children[root][::-1]
    while stack:
        ordered.append(stack.pop())
        stack += children[ordered[-1].uid][::-1]
    return ordered


# Inferred links


class InferredLink(NamedTuple):
    """A note that seems to be a cause or an effect of another."""

    note: StoredNote
    strength: float
    reasons: list[str]


class _Profile(NamedTuple):
    """The data needed to compare a note with the notes that might be linked to it."""

    rare_words: dict[str, str]
    """The note's words that few other records have, by stem."""
    candidates: list[StoredNote]
    cosines: dict[str, float]
    """The note's cosine with each nearby record, by uid. It is empty if the note has no vector."""
    min_cosine: float
    """The cosine at which a record stands out from the note's other neighbours."""


class Inference:
    """Infers links between notes from their stored vectors and their words, without loading the search model.

    An instance caches its lookups, so create a new one for each request.
    """

    def __init__(self, space: Workspace, *, all_projects: bool = False) -> None:
        self._space = space
        self._all_projects = all_projects
        self._profiles: dict[str, _Profile] = {}
        self._word_counts: dict[str, int] = {}

    def causes(self, note: StoredNote) -> list[InferredLink]:
        """Return the earlier notes that seem to have led to a note, strongest first, except its stated cause."""
        earlier = self._links(note, later=False)
        return [link for link in earlier if link.note.uid != note.caused_by][:_MAX_INFERRED_CAUSES]

    def effects(self, note: StoredNote) -> list[InferredLink]:
        """Return the later notes that have this note among their `causes`."""
        later = [link.note for link in self._links(note, later=True)[:_MAX_INFERRED_EFFECTS]]
        return [link._replace(note=one) for one in later for link in self.causes(one) if link.note.uid == note.uid]

    def _links(self, note: StoredNote, *, later: bool) -> list[InferredLink]:
        if not _may_be_linked(note):
            return []
        if note.uid not in self._profiles:
            self._profiles[note.uid] = self._profile(note)
        profile, direction = self._profiles[note.uid], 1 if later else -1
        others = (other for other in profile.candidates if (other.created_at - note.created_at) * direction > 0)
        links = filter(None, (_compare(note, other, profile) for other in others))
        return sorted(links, key=lambda link: (-link.strength, abs(link.note.created_at - note.created_at)))

    def _profile(self, note: StoredNote) -> _Profile:
        store = self._space.store
        projects = self._projects if self._all_projects else [note.project]
        words = list(_words_by_stem(note).items())[:_WORDS_COUNTED]
        rare_words = {stem: word for stem, word in words if self._records_with(word) < self._rare_limit}
        related: set[str] = set()
        if shared := [word for word in rare_words.values() if self._records_with(word) > 1]:
            related.update(search_queries.notes_with_any_word(store, shared, projects, _MAX_CANDIDATES))
        for path in sorted(_cited_files(note))[:_MAX_FILES]:
            related.update(search_queries.notes_citing(store, path, note, _MAX_CANDIDATES))
        cosines = self._cosines(note, projects, related)
        close = sorted((uid for uid in cosines if cosines[uid] >= _MINIMUMS[1].cosine), key=lambda uid: -cosines[uid])
        uids = search_queries.notes_among(store, [*close[: 2 * _MAX_CANDIDATES], *related])
        candidates = list(filter(_may_be_linked, StoredNote.among(records.where(store, "uid", *uids))))
        min_cosine = statistics.median(cosines.values()) + _ABOVE_MEDIAN if len(cosines) >= _MIN_NEIGHBOURS else 0
        return _Profile(rare_words, candidates, cosines, min_cosine)

    def _cosines(self, note: StoredNote, projects: list[str], also: set[str]) -> dict[str, float]:
        try:
            if self._index is None or (vector := self._index.vector_of(note.uid)) is None:
                return {}
            nearest = self._index.nearest(vector, projects, _NEAREST_PASSAGES, also)
        except StoreError:  # The vector file cannot be used, so notes are compared by their words.
            return {}
        return {uid: similarity.cosine for uid, similarity in nearest.items()}

    def _records_with(self, word: str) -> int:
        if word not in self._word_counts:
            self._word_counts[word] = fts.count_matches(self._space.store, word, _MAX_RARE_LIMIT)
        return self._word_counts[word]

    @cached_property
    def _rare_limit(self) -> int:
        limit = records.approximate_count(self._space.store) // _RARE_ONE_IN
        return min(max(limit, _MIN_RARE_LIMIT), _MAX_RARE_LIMIT)

    @cached_property
    def _projects(self) -> list[str]:
        return search_queries.project_uids(self._space.store)

    @cached_property
    def _index(self) -> VectorIndex | None:
        store, model = self._space.store, models.configured(self._space.settings)
        return VectorIndex.of(store, model) if model and VectorFile(store, model.identity).path.exists() else None


def _compare(note: StoredNote, other: StoredNote, profile: _Profile) -> InferredLink | None:
    """Return an inferred link from `note` to `other` if they are similar enough. `profile` is the profile of `note`."""
    earlier, later = sorted((note, other), key=lambda one: one.created_at)
    if note.superseded_by == other.uid or other.superseded_by == note.uid or earlier.caused_by == later.uid:
        return None
    clues = _clues(earlier, later)
    minimum, bonus = _MINIMUMS[len(clues)], _CLUE_BONUS * len(clues)
    if (cosine := profile.cosines.get(other.uid)) is not None:
        if cosine < minimum.cosine or (len(clues) < 2 and cosine < profile.min_cosine):
            return None
        return InferredLink(other, cosine + bonus, [f"alike in meaning ({cosine:.2f})", *clues])
    theirs = _words_by_stem(other)
    shared = [word for stem, word in profile.rare_words.items() if stem in theirs]
    overlap = len(shared) / math.sqrt(len(_words_by_stem(note)) * len(theirs)) if shared else 0
    if len(shared) < minimum.shared_words or overlap < minimum.overlap:
        return None
    reasons = [f"both say {', '.join(shared[:_MAX_WORDS_IN_REASON])}", *clues] if shared else clues
    return InferredLink(other, overlap + bonus, reasons)


def _clues(earlier: StoredNote, later: StoredNote) -> list[str]:
    """Return the signs, apart from their texts, that two notes belong together."""
    clues = []
    if earlier.project == later.project and (files := _cited_files(earlier) & _cited_files(later)):
        clues.append(f"both cite {min(files)}")
    if (gap := later.created_at - earlier.created_at) < _CLOSE_IN_TIME:
        clues.append(f"saved {'moments' if gap < MINUTE else rough_duration(gap)} apart")
    return clues


def _may_be_linked(note: StoredNote) -> bool:
    return note.live and note.kind not in ("trace", "scratch")


def _cited_files(note: StoredNote) -> set[str]:
    return {parse_target(target).path for target in note.cites}


def _words_by_stem(note: StoredNote) -> dict[str, str]:
    """Return the meaningful words at the start of a note, by their rough stems."""
    texts = (note.body, note.rationale or "", note.what_failed or "")
    words = content_words(" ".join(text[:_COMPARED_LENGTH] for text in texts)[:_COMPARED_LENGTH])
    return {_ENDING.sub("", word)[:_STEM_LENGTH]: word for word in words if not _FILLER_WORD.fullmatch(word)}

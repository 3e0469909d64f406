"""The causes of a note and the notes that depend on it.

A link is either stated, by a note's `caused_by`, or inferred. Inferred links are worked out on request and never
stored. Their rules are strict, since a wrong link is worse than a missing one.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from contextui import markdown
from contextui.clock import HOUR
from contextui.core import keywords, loading, references
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import citations
from contextui.model.fields import is_uid
from contextui.model.items import SPREAD, Item, Note
from contextui.model.records import StoredNote
from contextui.recall import relevance
from contextui.store import fts, records, search_queries
from contextui.text import lead, quoted

MAX_STEPS = 10_000
_MAX_INFERRED_IN_CHAIN = 3
"""The most inferred links in one chain. Each makes the causes beyond it less likely to be right."""
_MAX_INFERRED_CAUSES, _MAX_INFERRED_EFFECTS = 3, 10
_MAX_GRAPH_DEPTH, _MAX_GRAPH_DEPENDENTS, _MAX_GRAPH_REPLACED = 6, 100, 20

_STATED = "stated"
_THROUGH_DELETED = "stated, through a deleted note"
_BEYOND_INFERRED = "stated, beyond an inferred link"


class _Minimum(NamedTuple):
    """The relevance that an inferred link needs, without and with a clue such as a shared file."""

    alone: float
    with_clue: float


_LIKELY, _POSSIBLE, _UNLIKELY = _Minimum(0.42, 0.28), _Minimum(0.5, 0.42), _Minimum(math.inf, 0.45)
_MINIMUMS = {
    "error": {"decision": _LIKELY, "progress": _LIKELY, "reminder": _LIKELY, "config": _POSSIBLE, "note": _POSSIBLE},
    "decision": {"progress": _LIKELY, "reminder": _LIKELY, "error": _POSSIBLE, "config": _POSSIBLE, "note": _POSSIBLE},
    "fact": {"decision": _Minimum(0.5, 0.35), "progress": _UNLIKELY},
    "reminder": {"progress": _LIKELY},
    "note": {"decision": _POSSIBLE, "progress": _UNLIKELY, "note": _UNLIKELY},
}
"""Which kind of note can lead to which, and the relevance that it takes.

Relevance alone shows only a shared subject. Two decisions or two facts on one subject are seldom cause and effect.
"""
_KINDS_BY_ACTION: dict[str | None, str] = {"research": "fact", "decision": "decision", "file_edit": "progress"}
_PROBLEM = re.compile(
    r"\b(?:fail|error|bug|broke|crash|hangs?\b|leak|slow|latency|timeout|times? out|flaky|exhaust|can(?:no|')t)", re.I
)
"""A plain note counts as an error if its first line has one of these words, unless it starts with `Fix`."""
_MIN_SHARED_TOPICS = 2
"""An effect's first line or reason must take up this many of the topic words in its cause's first line."""
_MAX_RECORDS_BETWEEN, _MAX_TIME_BETWEEN = 2, HOUR
"""A note follows another directly if its author saved it this soon afterwards, with this few records in between."""
_MAX_CANDIDATES = 12
_MAX_WORDS_IN_REASON = 4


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
    reasons: list[str]


class Inference:
    """Infers links between notes. It compares only their words, so that every front end gives the same links at once.

    An instance caches its lookups, so create a new one for each request.
    """

    def __init__(self, space: Workspace, *, all_projects: bool = False) -> None:
        self._space = space
        self._projects = search_queries.project_uids(space.store) if all_projects else []
        self._matches: dict[str, list[tuple[StoredNote, float]]] = {}

    def causes(self, note: StoredNote) -> list[InferredLink]:
        """Return the earlier notes that seem to have led to a note, strongest first, except its stated cause."""
        links = (_link(other, note, score) for other, score in self._related(note) if other.uid != note.caused_by)
        return list(filter(None, links))[:_MAX_INFERRED_CAUSES]

    def effects(self, note: StoredNote) -> list[InferredLink]:
        """Return the later notes that have this note among their `causes`."""
        later = [other for other, _ in self._related(note) if _minimum(note, other)][:_MAX_INFERRED_EFFECTS]
        return [link._replace(note=one) for one in later for link in self.causes(one) if link.note.uid == note.uid]

    def _related(self, note: StoredNote) -> list[tuple[StoredNote, float]]:
        """Return the notes that are most relevant to a note, with their scores, best first."""
        if note.uid not in self._matches:
            self._matches[note.uid] = sorted(self._search(note), key=lambda match: -match[1]) if note.live else []
        return self._matches[note.uid]

    def _search(self, note: StoredNote) -> Iterator[tuple[StoredNote, float]]:
        for project in self._projects or [note.project]:
            space = self._space if project == self._space.project else self._space.for_project(project)
            for record, score in relevance.Query(space, note, load_model=False).best("notes", 0, _MAX_CANDIDATES):
                yield StoredNote.of(record), score


def _minimum(cause: StoredNote, effect: StoredNote) -> _Minimum | None:
    """Return the relevance that a link between two notes needs, or None if the first cannot have led to the second."""
    are_versions = cause.superseded_by == effect.uid or effect.superseded_by == cause.uid
    if are_versions or cause.created_at >= effect.created_at or cause.caused_by == effect.uid:
        return None
    title = lead(cause.body)
    if cause.kind == effect.kind and fts.tokens(title)[:1] == fts.tokens(lead(effect.body))[:1]:
        return None  # They are two of a series, such as "Review PR 12" and "Review PR 14".
    is_problem = cause.kind == "note" and _PROBLEM.search(title) and not title.startswith("Fix")
    return _MINIMUMS.get("error" if is_problem else _kind(cause), {}).get(_kind(effect))


def _kind(note: StoredNote) -> str:
    """Return a note's kind or, for a plain note, the kind that its action type suggests."""
    return _KINDS_BY_ACTION.get(note.action_type, "note") if note.kind == "note" else note.kind


def _link(cause: StoredNote, effect: StoredNote, score: float) -> InferredLink | None:
    """Return a link to `cause`, if it probably led to `effect`."""
    if (minimum := _minimum(cause, effect)) is None:
        return None
    clues = list(_clues(cause, effect))
    if score < (minimum.with_clue if clues else minimum.alone):
        return None
    topics = keywords.topic_stems(lead(cause.body))
    words = fts.tokens(f"{lead(effect.body)} {markdown.reason(effect.fields) or ''}")
    shared = list({keywords.stem(word): word for word in words if keywords.stem(word) in topics}.values())
    if len(shared) < _MIN_SHARED_TOPICS:
        return None
    return InferredLink(cause, [f"both say {', '.join(shared[:_MAX_WORDS_IN_REASON])}", *clues])


def _clues(cause: StoredNote, effect: StoredNote) -> Iterator[str]:
    """Yield the signs, apart from their texts, that two notes belong together."""
    if cause.project == effect.project and (files := _cited_files(cause) & _cited_files(effect)):
        yield f"both cite {min(files)}"
    is_next = 0 <= (effect.n or 0) - (cause.n or 0) - 1 <= _MAX_RECORDS_BETWEEN and cause.actor == effect.actor
    if is_next and effect.created_at - cause.created_at < _MAX_TIME_BETWEEN:
        yield "saved one after the other"


def _cited_files(note: StoredNote) -> set[str]:
    return {citations.parse_target(target).path for target in note.cites}

"""Search over every sort of record, by words and by meaning together."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

from contextui.core import filters, loading
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.filters import Query
from contextui.model.items import SPREAD, Item
from contextui.model.vocabulary import RECORDS, SEARCH_MODES, choose
from contextui.recall import excerpts, reranking, semantic_search, word_search
from contextui.recall.semantic_search import Readiness
from contextui.recall.word_search import Matches
from contextui.store import records
from contextui.store.conditions import Sql, all_of
from contextui.store.models import Record

DEFAULT_LIMIT = 20
_COUNTED_AS_READ = 3
_WORDS_SHARE = 0.5
_WEAK_MATCH = 20.0
"""BM25 is scaled by its best score plus this, so that the best of some poor matches does not pass for a good one."""


@dataclass(frozen=True)
class Hit:
    item: Item = field(metadata=SPREAD)
    score: float
    """Higher is better. A close match is near 0.7, and a record named by its id over 1."""
    passage: str
    """The part of its text that matches best, if any does."""
    replaces: list[str] = field(default_factory=list)
    """The ids of the superseded notes that matched, and that this stands in for."""
    project: str | None = None
    """The name of its project, if that is not the caller's."""


class Results(NamedTuple):
    hits: list[Hit]
    total: int
    words: list[str]
    """What was looked for, with typos corrected: for highlighting."""
    mode: str
    """`words` when there was no model to go by."""

    @property
    def best_uids(self) -> list[str]:
        """The hits that count as read."""
        return [hit.item.uid for hit in self.hits[:_COUNTED_AS_READ]]


def search(
    space: Workspace,
    text: str,
    *,
    limit: int | None = DEFAULT_LIMIT,
    offset: int = 0,
    all_projects: bool = False,
    mode: str = "hybrid",
    threshold: float | None = None,
    deep: bool = False,
    readiness: Readiness = Readiness.LOAD,
) -> Results:
    """Best first. Filters and quoted phrases in `text` must all hold; with no words, the newest come first.

    A record that shares no word with `text` needs a cosine of `threshold`, which by default suits the store's size.
    `deep` has a cross-encoder reorder the best, once `reranking.prepare` has fetched it.
    """
    mode = choose("mode", mode, SEARCH_MODES)
    if threshold is not None and not 0 <= threshold <= 1:
        raise BadInput(f"A threshold is from 0 to 1, not {threshold}.")
    wanted = filters.read(space, text)
    scope = _scope(space, wanted, all_projects=all_projects)
    matches, meant = Matches({}, set(), []), None
    if wanted.texts:
        question = semantic_search.Question(wanted, scope, all_projects, threshold, readiness, mode == "meaning")
        begun = None if mode == "words" else semantic_search.begin(space, question)
        if mode != "meaning":
            matches = word_search.match(space, wanted, scope, begun.knows if begun else lambda _: False)
        meant = semantic_search.match(space, question, begun, matches.scores) if begun else None
        scores = _fused(matches, meant)
    else:
        newest = Record.select(Record.uid).where(scope).order_by(Record.touched_at.desc())
        scores = dict.fromkeys(space.store.column(newest) if wanted.terms else (), 0.0)
    replaced = {} if wanted.mentions("is", "superseded") else _hand_to_successors(space, scores)
    if deep:
        scores |= reranking.reranked(space, wanted, scores, meant)
    ranked = heapq.nlargest(len(scores) if limit is None else offset + limit, scores, key=scores.__getitem__)
    hits = [
        Hit(
            item,
            round(scores[item.uid], 4),
            _passage(space, item, matches, meant),
            replaced.get(item.uid, []),
            _project(space, item),
        )
        for item in loading.load_all(space, Item, ranked[offset:])
    ]
    return Results(hits, len(scores), matches.sought, "words" if meant is None else mode)


def _scope(space: Workspace, wanted: Query, *, all_projects: bool) -> Sql:
    required = [term for term in wanted.terms if term.field or term.negated or term.is_phrase]
    bound = filters.bind(space, wanted)
    conditions = [Record.record.in_(RECORDS), bound.undeleted(), bound.unexpired()]
    conditions.append(bound.visible(with_abandoned=True))
    if not all_projects:
        conditions.append(Record.project == space.project)
    return all_of([*conditions, *(filters.holds(space, term) for term in required)])


def _fused(matches: Matches, meant: semantic_search.Matches | None) -> dict[str, float]:
    """Mixing scores ranks better than mixing ranks, which forgets by how much a record won."""
    best = max(matches.scores.values(), default=0.0) or 1.0
    if meant is None:
        scores = {uid: 0.7 * score / best for uid, score in matches.scores.items()}
    else:
        per_point, share = _WORDS_SHARE / (best + _WEAK_MATCH), 1 - _WORDS_SHARE if matches.scores else 1
        # A record without a vector is taken to mean the query as well as its words suggest.
        ranks = [likeness.rank for uid, likeness in meant.likeness.items() if uid in matches.scores]
        supposed = share * max(ranks, default=0.6) / best
        scores = {uid: per_point * score for uid, score in matches.scores.items()}
        for uid in meant.unembedded:
            scores[uid] += max(supposed, 0) * matches.scores[uid]
        for uid, likeness in meant.likeness.items():
            scores[uid] = scores.get(uid, 0.0) + share * max(likeness.rank, 0)
    for uid in matches.exact:
        scores[uid] = scores.get(uid, 0.0) + 1
    return scores


def _project(space: Workspace, item: Item) -> str | None:
    other = None if item.project_uid == space.project else records.get(space.store, item.project_uid)
    return other.get("title") if other else None


def _passage(space: Workspace, item: Item, matches: Matches, meant: semantic_search.Matches | None) -> str:
    if found := excerpts.with_words(item, matches.sought):
        return found
    likeness = meant and meant.likeness.get(item.uid)
    return excerpts.without_title(item, semantic_search.passage(space, item.uid, likeness.passage)) if likeness else ""


def _hand_to_successors(space: Workspace, scores: dict[str, float]) -> dict[str, list[str]]:
    """Give each superseded note's score to its newest successor. Returns what each successor replaces."""
    rows = space.store.run(
        "SELECT uid, superseded_by, handle FROM record INDEXED BY record_superseded_by "
        "WHERE superseded_by IS NOT NULL AND deleted_at IS NULL"
    )
    successors = {uid: successor for uid, successor, _ in rows}
    replaced: dict[str, list[str]] = {}
    for uid, _, handle in rows:
        if uid in scores:
            newest, seen = uid, set()
            while newest in successors and newest not in seen:
                seen.add(newest)
                newest = successors[newest]
            score = scores.pop(uid)
            scores[newest] = max(scores.get(newest, 0.0), score)
            replaced.setdefault(newest, []).append(handle)
    return replaced

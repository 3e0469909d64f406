"""Search over every type of record. It combines the matches by words and by meaning into one ranked list."""

import heapq
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from contextui import markdown
from contextui.clock import SECOND
from contextui.core import filters, loading, search_text
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model import documents
from contextui.model.filters import MAX_TERMS, Query
from contextui.model.items import SPREAD, Item, Note
from contextui.model.records import StoredNote, StoredRecord
from contextui.model.vocabulary import SEARCH_MODES, choose
from contextui.recall import formatting, look_alikes, relevance, semantic_search, word_evidence, word_search
from contextui.recall.semantic_search import SemanticMatches
from contextui.recall.word_search import WordMatches
from contextui.store import records, search_queries
from contextui.store.search_queries import Scope
from contextui.text import shorten

DEFAULT_LIMIT = 20
_HITS_COUNTED_AS_READ = 3

# The weights were chosen on the queries of the search quality benchmark.
_WORDS_WEIGHT = 0.5
"""The share of a score that comes from BM25. The rest comes from the similarity of the vectors."""
_BM25_DAMPING = 20.0
"""BM25 is divided by its best score plus this, so that the best of some poor matches does not look like a good one."""
_BEST_WORDS_ONLY_SCORE = 0.7
"""Without a search model, the best match gets this score, which is about what a close match gets with a model."""
_ASSUMED_SIMILARITY = 0.6
"""The similarity assumed for the best match by words, if no match by words has a vector yet."""
_EXACT_BONUS = 1
"""This is added for a match by id or by literal text such as `C++`, which puts that match above all others."""

_MAX_NEWER_NOTES = 2
"""At most this many newer look-alikes are put before one hit."""
_SIMILAR_SCORE = 0.85
_MAX_NAMES, _CLOSE_WITHOUT_NAMES = 2, 0.7
"""If a query has a few capitalised names, such as Redis, a hit with none of them is weak unless it has this cosine."""
_CLOSE = 0.25
"""A hit is weak if it is less relevant than this, and lacks one of the query's words."""

_EXCERPT_LENGTH = 160
_EXCERPT_LEAD_IN = 40
"""An excerpt of a long line starts about this many characters before the first matching word."""
_MIN_STEM_LENGTH, _MAX_ENDING_LENGTH = 4, 3
"""To find an excerpt, each query word is cut to a stem: up to 3 letters are dropped, but at least 4 are kept.

The word index stores no text, so it cannot supply excerpts itself.
"""
_MAX_TITLE_OFFSET = 80
"""An excerpt skips a record's title if it starts within this many characters, which leaves room for a note's key."""


@dataclass(frozen=True)
class Hit:
    """A record that a search found."""

    item: Item = field(metadata=SPREAD)
    score: float
    """Higher is better. A close match is near 0.7, and a record named by its id is over 1."""
    weak: bool
    """Whether it is probably not what was asked for, although nothing matched better."""
    passage: str
    """The part of the record's text that matches best, or an empty string."""
    replaces: list[str] = field(default_factory=list)
    """The ids of the superseded notes that matched the query, and that this note is returned in place of."""
    project: str | None = None
    """The name of the record's project, or None if that is the caller's project."""
    outdated_by: str | None = None
    """The id of a newer note that looks like this one and may replace it."""
    contradicts: str | None = None
    """The id of a note that looks like this one, if the older of the two outranks the newer."""


class Results(NamedTuple):
    """One page of hits, best first, and the total number of hits on all pages."""

    hits: list[Hit]
    total: int
    words: list[str]
    """The words that were searched for, with typos corrected, for highlighting."""
    mode: str
    """The mode that was used, which is `words` if no search model was available."""

    @property
    def best_uids(self) -> list[str]:
        """The uids of the first few hits that are not weak, which the usage statistics count as read."""
        return [hit.item.uid for hit in self.hits[:_HITS_COUNTED_AS_READ] if not hit.weak]


class _Judge:
    """Tells weak hits from close ones. A hit's own score cannot, since it is relative to the best hit's."""

    def __init__(
        self, space: Workspace, texts: list[str], by_words: WordMatches, by_meaning: SemanticMatches | None
    ) -> None:
        self._space, self._exact, self._typed = space, by_words.exact, " ".join(texts)
        self._corrected = " ".join(by_words.words) or self._typed
        self._query = relevance.Query(space, self._corrected, load_model=False)
        self._by_meaning = by_meaning
        self._names = [word for word in texts[1:] if re.fullmatch(r"[A-Z]\w+\W?", word)]
        if len(self._names) > _MAX_NAMES:
            self._names = []

    def close_uids(self, items: list[Item], replaced: dict[str, list[str]], newer: dict[str, StoredNote]) -> set[str]:
        """Return the uids of the close hits, and of the newer notes that may replace those."""
        close = {item.uid for item in items if self._is_close(item, replaced.get(item.uid, []))}
        return close | {newer[uid].uid for uid in close if uid in newer}

    def _is_close(self, item: Item, replaced_ids: list[str]) -> bool:
        """Return whether a hit, or a superseded note that it stands in for, is close to the query."""
        if (is_close := self._is_close_itself(item)) or not replaced_ids:
            return is_close
        replaced = records.uids_with(self._space.store, "handle", replaced_ids)
        return any(map(self._is_close_itself, loading.load_all(self._space, Item, replaced)))

    def _is_close_itself(self, item: Item) -> bool:
        if not self._typed or item.uid in self._exact:
            return True
        cosine, is_close_in_meaning = None, False
        if (found := self._by_meaning) and found.close_cosine and item.uid in found.similarities:
            cosine = found.similarities[item.uid].text_cosine
            is_close_in_meaning = cosine >= (_CLOSE_WITHOUT_NAMES if self._names else found.close_cosine)
        return is_close_in_meaning or self._is_close_by_words(item, cosine)

    def _is_close_by_words(self, item: Item, cosine: float | None) -> bool:
        name = item.key or "" if isinstance(item, Note) else item.title
        text = "\n".join([name, *(text for _, text in documents.sections(item)), *item.tags])
        if self._names and not any(word_evidence.has_every_word(text, one) for one in self._names):
            return False
        return self._query.score_text(text, cosine) >= _CLOSE or any(
            word_evidence.has_every_word(text, query) for query in {self._typed, self._corrected}
        )


def search(
    space: Workspace,
    text: str | Query,
    *,
    limit: int | None = DEFAULT_LIMIT,
    offset: int = 0,
    all_projects: bool = False,
    mode: str = "hybrid",
    threshold: float | None = None,
    deep: bool = False,
    load_model: bool = True,
    compare: bool = True,
) -> Results:
    """Find records, best first. `search_text` says what in the text must match. Filters alone list the newest first.

    A record that shares no word with `text` needs a cosine of at least `threshold`, whose default grows with the
    store's size. `deep` reranks the best hits, and needs `semantic_search.download_reranker` to have run. Without
    `load_model`, the search model is used only if it is already in memory. Without `compare`, only the look-alikes
    that were found before are marked.
    """
    mode = choose("mode", mode, SEARCH_MODES)
    if threshold is not None and not 0 <= threshold <= 1:
        raise BadInput(f"A threshold is from 0 to 1, not {threshold}.")
    wanted = filters.bind(space, search_text.read(space, text, all_projects=all_projects))
    scope = Scope(wanted, all_projects=all_projects)
    texts = [term.values[0] for term in wanted.query.texts]
    if texts:
        opening = " ".join(texts[:MAX_TERMS])
        request = semantic_search.Request(opening, scope, threshold, load_model, is_required=mode == "meaning")
        by_words, by_meaning = _match(space, texts, request, mode, is_pasted=wanted.query.is_pasted)
        scores = _combined_scores(by_words, by_meaning)
    else:
        by_words, by_meaning = WordMatches({}, set(), []), None
        scores = dict.fromkeys(scope.newest_first() if wanted.query.terms else (), 0.0)
    replaced = {} if wanted.query.mentions("is", "superseded") else _move_scores_to_successors(space, scores)
    if deep:
        scores |= semantic_search.rerank(space, opening if texts else None, scores, by_meaning)
    ranked = heapq.nlargest(len(scores) if limit is None else offset + limit, scores, key=scores.__getitem__)
    newer = _put_newer_notes_first(space, scope, ranked, scores, compare=compare)
    items = loading.load_all(space, Item, ranked[offset : None if limit is None else offset + limit])
    close = _Judge(space, texts, by_words, by_meaning).close_uids(items, replaced, newer)
    rivals = look_alikes.rivals(space, [item.uid for item in items]) if newer else {}
    outdated_by = {uid: note.handle for uid, note in newer.items() if note.uid not in rivals.get(uid, ())}
    places = {uid: place for place, uid in enumerate(ranked)}

    def rival_of(uid: str) -> str | None:
        """Return the rival that matches the query best, since a section of rules may have one for each rule."""
        ids = rivals.get(uid, {})
        return ids[min(ids, key=lambda other: (places.get(other, len(places)), ids[other]))] if ids else None

    hits = [
        Hit(
            item,
            round(scores[item.uid], 4),
            item.uid not in close,
            _excerpt_with_words(item, by_words.words) or _excerpt_by_meaning(space, item, by_meaning),
            replaced.get(item.uid, []),
            _other_project_name(space, item),
            outdated_by.get(item.uid),
            rival_of(item.uid),
        )
        for item in items
    ]
    if hits and not offset and not close:
        space.notices.add("Nothing is close; these are only weak matches.")
    return Results(hits, len(scores), by_words.words, "words" if by_meaning is None else mode)


def _match(
    space: Workspace, texts: list[str], request: semantic_search.Request, mode: str, *, is_pasted: bool
) -> tuple[WordMatches, SemanticMatches | None]:
    """Match the words while the model embeds the query on another thread, and then match by meaning."""
    pending = None if mode == "words" else semantic_search.start(space, request)
    if mode == "meaning":
        by_words = WordMatches({}, set(), [])
    else:
        is_real_word = pending.knows if pending and not is_pasted else lambda _: is_pasted
        by_words = word_search.match(space, texts, request.scope, is_real_word)
    return by_words, semantic_search.match(space, request, pending, by_words.scores) if pending else None


def _combined_scores(by_words: WordMatches, by_meaning: SemanticMatches | None) -> dict[str, float]:
    """Return each record's score, by uid.

    Mixing scores works better than mixing ranks, which loses the margin by which a record won.
    """
    bm25 = by_words.scores
    best = max(bm25.values(), default=0.0) or 1.0
    if by_meaning is None:
        scores = {uid: _BEST_WORDS_ONLY_SCORE * score / best for uid, score in bm25.items()}
    else:
        bm25_weight = _WORDS_WEIGHT / (best + _BM25_DAMPING)
        meaning_weight = 1 - _WORDS_WEIGHT if bm25 else 1
        scores = {uid: bm25_weight * score for uid, score in bm25.items()}
        # A record without a vector is assumed to be as similar to the query as its words suggest.
        known = [similarity.score for uid, similarity in by_meaning.similarities.items() if uid in bm25]
        assumed = max(meaning_weight * max(known, default=_ASSUMED_SIMILARITY) / best, 0)
        for uid in by_meaning.unembedded:
            scores[uid] += assumed * bm25[uid]
        for uid, similarity in by_meaning.similarities.items():
            scores[uid] = scores.get(uid, 0.0) + meaning_weight * max(similarity.score, 0)
    for uid in by_words.exact:
        scores[uid] = scores.get(uid, 0.0) + _EXACT_BONUS
    return scores


def _move_scores_to_successors(space: Workspace, scores: dict[str, float]) -> dict[str, list[str]]:
    """Give each superseded note's score to its newest successor, and return the ids that each successor replaces."""
    superseded = search_queries.superseded_notes(space.store)
    successors = {note.uid: note.successor for note in superseded}
    replaced: dict[str, list[str]] = {}
    for note in superseded:
        if note.uid not in scores:
            continue
        newest, seen = note.uid, set()
        while newest in successors and newest not in seen:
            seen.add(newest)
            newest = successors[newest]
        score = scores.pop(note.uid)
        scores[newest] = max(scores.get(newest, 0.0), score)
        replaced.setdefault(newest, []).append(note.handle)
    return replaced


def _put_newer_notes_first(
    space: Workspace, scope: Scope, ranked: list[str], scores: dict[str, float], *, compare: bool
) -> dict[str, StoredNote]:
    """Put the note that may replace a hit next to it, and return those notes by the uids that they may replace.

    This changes `ranked` and `scores`. The newer note takes the older one's score, and need not match the query's
    words, but it must pass the filters. An exact match keeps its place.
    """
    newer = look_alikes.newer_notes(space, ranked, compare=compare)
    if not (outdated := [uid for uid in ranked if uid in newer and scores[uid] < _EXACT_BONUS]):
        return newer
    brought = outdated
    for _ in range(_MAX_NEWER_NOTES):  # A newer note may be outdated itself.
        if brought := list({newer[uid].uid for uid in brought if uid in newer}):
            newer |= look_alikes.newer_notes(space, brought, compare=False)
    allowed = set(scope.among({note.uid for note in newer.values()}))
    successors = {uid: note for uid, note in newer.items() if note.uid in allowed}
    runs = {
        note.uid: _with_successors(note, successors, scores) for note in records.where(space.store, "uid", *outdated)
    }
    for uid in outdated:
        scores |= {one: max(scores.get(one, 0.0), scores[uid]) for one in runs[uid]}
    ranked[:] = dict.fromkeys(one for uid in ranked for one in runs.get(uid, [uid]))
    return newer


def _with_successors(note: StoredRecord, successors: dict[str, StoredNote], scores: dict[str, float]) -> list[str]:
    """Return the uids of a hit and of the newer notes that may replace it, in the order in which to show them."""
    if (first := successors.get(note.uid)) is None:
        return [note.uid]
    # The order of notes within one batch says little about which holds, so it only decides between similar scores.
    is_same_batch = first.heads == note.heads and first.touched_at - note.touched_at < SECOND
    if is_same_batch and scores.get(first.uid, 0.0) < _SIMILAR_SCORE * scores[note.uid]:
        return [note.uid, first.uid]
    run = [note.uid]
    while run[0] in successors and len(run) <= _MAX_NEWER_NOTES:
        run.insert(0, successors[run[0]].uid)
    return run


def _other_project_name(space: Workspace, item: Item) -> str | None:
    project = None if item.project_uid == space.project else records.get(space.store, item.project_uid)
    return project.title if project else None


def _excerpt_with_words(item: Item, words: list[str]) -> str:
    """Return an excerpt of the record's line that has the most of `words`, or an empty string if no line has any.

    Under a heading, which a hit already shows, it is the line with the most of the other words, or else the first.
    """
    if not words:
        return ""
    stems = {word[: max(_MIN_STEM_LENGTH, len(word) - _MAX_ENDING_LENGTH)].lower() for word in words}
    lines = (line.strip().removeprefix("> ") for _, text in documents.sections(item) for line in text.splitlines())
    shown = set()
    if isinstance(item, Note) and formatting.has_title(item.body):
        shown = set(filter(next(lines).lower().__contains__, stems))
        lines = (line for line in lines if re.search(r"\w", line) and not markdown.is_fence(line))

    def rank(line: str) -> tuple[int, int]:
        found = set(filter(line.lower().__contains__, stems))
        return len(found - shown), len(found)

    best = max(lines, key=rank, default="")
    positions = [position for position in map(best.lower().find, stems) if position >= 0]
    if not (positions or shown):
        return ""
    lead_in = max(min(positions, default=0) - _EXCERPT_LEAD_IN, 0)
    start = best.rfind(" ", 0, lead_in) + 1 if len(best) > _EXCERPT_LENGTH else 0
    return ("…" if start else "") + shorten(best[start:], _EXCERPT_LENGTH)


def _excerpt_by_meaning(space: Workspace, item: Item, by_meaning: SemanticMatches | None) -> str:
    """Return the start of the passage that is closest to the query, without the title, which a hit already shows."""
    if by_meaning is None or item.uid not in by_meaning.similarities:
        return ""
    passage = semantic_search.passage(space, item.uid, by_meaning.similarities[item.uid].passage)
    before, title, after = passage.partition(item.title)
    return shorten((after if title and len(before) < _MAX_TITLE_OFFSET else passage).lstrip(" .:"), _EXCERPT_LENGTH)

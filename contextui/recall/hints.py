"""Hints about a newly saved note: that it is much like another, or that it proposes something that already failed."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from contextui import markdown
from contextui.core import loading, scopes
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.records import StoredNote, StoredRecord
from contextui.recall import models
from contextui.recall.word_search import content_words
from contextui.store import fts, records, search_queries
from contextui.text import quoted

if TYPE_CHECKING:
    from contextui.recall.embedders import Vectors

_COMPARED_LENGTH = 160
"""Only this many characters are compared, since a note's start says what it is about."""
_MAX_CANDIDATES = 8
_NEAREST_PASSAGES = 40
"""Candidates by meaning come from the records that own this many passages nearest to the new note."""

# Candidates by words share the note's rarest words. Ranking by common words would take as long as a search.
_WORDS_COUNTED = 16
_RAREST_WORDS = 6
_COMMON_MATCHES = 150
"""A word that occurs in this many records is not rare."""

_DUPLICATE_COSINE = 0.8
_DUPLICATE_OVERLAP = 0.6
"""If no record reaches `_DUPLICATE_COSINE`, a duplicate must share this fraction of the two notes' word stems."""
_MIN_STEMS = 3
"""A note with fewer stems is too short to compare by words."""

_MAX_DEAD_ENDS = 200
"""This many of the newest dead ends are compared by words."""
_ATTEMPT_OVERLAP = 2 / 3
"""A note repeats a failed attempt if it has more than this share of the attempt's stems."""
_ATTEMPT_COSINE = 0.55
"""A note also repeats a failed attempt if their vectors have at least this cosine."""
_ATTEMPT_NOTE_COSINE = 0.4
"""A failed attempt is embedded only if the note that records it has at least this cosine with the new note."""

_END_OF_ATTEMPT = re.compile(
    r"[,;:\n(]|\.\s|\s(?:which|because|but|since|as it|[-–—]|hits?|fail(?:s|ed)|breaks|broke|"
    r"caus(?:es|ed)|trip(?:s|ped)|gave|gives|le(?:d|ads) to|time[sd] out|is|are|was|were|d(?:id|oes)(?: not|n't))\b"
)
"""Matches where a dead end stops saying what was tried and starts saying how it failed."""
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")
_STEM_LENGTH = 5
_FILLER_WORDS = frozenset(("use", "using", "used", "try", "tried", "trying", "all", "just", "now"))


class _NewNote(NamedTuple):
    """A new note, with the data needed to compare it with other notes."""

    note: StoredNote
    text: str
    """The part of the note's body that is compared."""
    cosines: dict[str, float]
    """The note's cosine with each of the nearest records, by uid. This is empty if the search model is not loaded."""
    embed: "Callable[[str], Vectors] | None"


def for_note(space: Workspace, uid: str) -> list[str]:
    """Return the hints for a note. Notes are compared by words, and also by meaning if the search model is loaded."""
    note = records.get(space.store, uid)
    if not isinstance(note, StoredNote) or note.kind in ("trace", "progress", "scratch"):
        return []
    new = _NewNote(note, _compared_text(note), {}, None)
    if (model := models.configured(space.settings)) and (embedder := models.loaded(model)):
        embed = cache(embedder.query)
        new = new._replace(cosines=_nearest_cosines(space, model, embed(new.text)), embed=embed)
    return [*_duplicate_hint(space, new), *_dead_end_hint(space, new)]


def _nearest_cosines(space: Workspace, model: models.Model, vector: "Vectors") -> dict[str, float]:
    from contextui.recall.vector_index import VectorIndex

    try:
        found = VectorIndex.of(space.store, model).nearest(vector, [space.project], _NEAREST_PASSAGES)
    except StoreError:  # The note is already saved, and words still give hints.
        return {}
    return {uid: found[uid].cosine for uid in sorted(found, key=lambda uid: -found[uid].cosine)[:_MAX_CANDIDATES]}


def _duplicate_hint(space: Workspace, new: _NewNote) -> Iterator[str]:
    scores = {uid: cosine for uid, cosine in new.cosines.items() if cosine >= _DUPLICATE_COSINE}
    scores = scores or _duplicates_by_words(space, new.text)
    if current := _current_notes(space, [uid for uid in scores if uid != new.note.uid]):
        (other,) = records.where(space.store, "uid", max(current, key=scores.__getitem__))
        yield f"This is much like [{other.handle}] {quoted(loading.label(other))}; supersede it?"


def _duplicates_by_words(space: Workspace, text: str) -> dict[str, float]:
    """Return the records that share most of their word stems with a text, as a map from uid to the shared fraction."""
    if len(own := _stems(text)) < _MIN_STEMS:
        return {}
    others = records.where(space.store, "n", *_rows_with_rare_words(space, text))
    stems = {other.uid: _stems(_compared_text(other)) for other in others}
    overlaps = {uid: len(own & theirs) / len(own | theirs) for uid, theirs in stems.items()}
    return {uid: overlap for uid, overlap in overlaps.items() if overlap >= _DUPLICATE_OVERLAP}


def _rows_with_rare_words(space: Workspace, text: str) -> list[int]:
    words = list(dict.fromkeys(content_words(text)))[:_WORDS_COUNTED]
    counts = {word: fts.count_matches(space.store, word, _COMMON_MATCHES) for word in words}
    rarest = sorted((word for word in words if counts[word] > 1), key=counts.__getitem__)[:_RAREST_WORDS]
    if rare := [word for word in rarest if counts[word] < _COMMON_MATCHES]:
        return search_queries.best_rows_with_any(space.store, rare, _MAX_CANDIDATES)
    return search_queries.newest_rows_with_all(space.store, rarest, _MAX_CANDIDATES) if rarest else []


def _dead_end_hint(space: Workspace, new: _NewNote) -> Iterator[str]:
    dead_ends = search_queries.newest_dead_ends(space.store, space.project, _MAX_DEAD_ENDS)
    dead_ends += search_queries.dead_ends_among(space.store, new.cosines)
    known_to_fail = _stems(markdown.dead_end(new.note.fields))
    for uid, handle, text in dict.fromkeys(dead_ends):
        attempt = _END_OF_ATTEMPT.split(text, maxsplit=1)[0]
        if uid == new.note.uid or _stems(attempt) <= known_to_fail:
            continue
        if _repeats(new, attempt, uid) and _current_notes(space, [uid]):
            yield f"This was tried and failed: [{handle}] {quoted(text)}."
            return


def _repeats(new: _NewNote, attempt: str, recorded_in: str) -> bool:
    """Return whether a new note proposes `attempt`, which the note with the uid `recorded_in` records as failed."""
    tried = _stems(attempt)
    if len(tried & _stems(new.text)) > _ATTEMPT_OVERLAP * len(tried):
        return True
    if new.embed is None or new.cosines.get(recorded_in, 0) < _ATTEMPT_NOTE_COSINE:
        return False
    return float(new.embed(attempt) @ new.embed(new.text)) >= _ATTEMPT_COSINE


def _compared_text(record: StoredRecord) -> str:
    """Return the start of a record's body, without any part that describes a failed attempt."""
    body = record.body[: 4 * _COMPARED_LENGTH]
    return body.replace(markdown.dead_end({"body": body}), "")[:_COMPARED_LENGTH]


@lru_cache(maxsize=1000)
def _stems(text: str) -> frozenset[str]:
    """Return rough stems of a text's words: common endings are removed, and long words are cut short."""
    return frozenset(_ENDING.sub("", word)[:_STEM_LENGTH] for word in content_words(text) if word not in _FILLER_WORDS)


def _current_notes(space: Workspace, uids: list[str]) -> list[str]:
    return search_queries.current_notes(space, scopes.hidden_rows(space), uids) if uids else []

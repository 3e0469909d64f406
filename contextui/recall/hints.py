"""What a save answers back: that a note is much like another, or proposes what was tried and failed."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache

from contextui import markdown
from contextui.core import loading, scopes
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.records import StoredRecord
from contextui.recall import models
from contextui.recall.embedder import Vectors
from contextui.recall.word_search import STOP_WORD
from contextui.store import conditions, fts, records
from contextui.store.models import Record, each
from contextui.text import quoted

_READ = 160
"""Characters of a note. What it is about is said at its start."""
_RARE, _RAREST = 150, 6
_CANDIDATES, _DEAD_ENDS = 8, 200
_SHARED_WORDS, _ALIKE = 0.6, 0.8
_ATTEMPT_ALIKE = 0.55
_END_OF_ATTEMPT = re.compile(
    r"[,;:\n(]|\.\s|\s(?:which|because|but|since|as it|[-–—]|hits?|fail(?:s|ed)|breaks|broke|"
    r"caus(?:es|ed)|trip(?:s|ped)|gave|gives|le(?:d|ads) to|time[sd] out|is|are|was|were|d(?:id|oes)(?: not|n't))\b"
)
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")
_FILLER = frozenset(("use", "using", "used", "try", "tried", "trying", "all", "just", "now"))


def for_note(space: Workspace, uid: str) -> list[str]:
    """By meaning if the model is in memory already, and by words in any case."""
    note = records.get(space.store, uid)
    if note is None or note.get("kind") in ("trace", "progress", "scratch"):
        return []
    model = models.chosen(space.settings)
    embedder = models.loaded(model) if model else None
    embed = cache(embedder.query) if embedder else None
    text = _proposal(note)
    near: dict[str, float] = {}
    if model and embed:
        from contextui.recall.vector_index import Index

        with suppress(StoreError):
            found = Index.of(space.store, model).near(embed(text), [space.project], 5 * _CANDIDATES)
            closest = sorted(found, key=lambda other: -found[other].cosine)[:_CANDIDATES]
            near = {other: found[other].cosine for other in closest}
    return [*_likenesses(space, note, text, near), *_dead_ends(space, note, text, near, embed)]


def _likenesses(space: Workspace, note: StoredRecord, text: str, near: dict[str, float]) -> Iterator[str]:
    own = _stems(text)
    alike = {uid: cosine for uid, cosine in near.items() if cosine >= _ALIKE}
    for other in () if alike else records.where(space.store, "n", *_sharing_rare_words(space, text)):
        theirs = _stems(_proposal(other))
        if len(own) > 2 and (shared := len(own & theirs) / len(own | theirs)) >= _SHARED_WORDS:
            alike[other.uid] = max(shared, alike.get(other.uid, 0))
    if current := _current(space, [uid for uid in alike if uid != note.uid]):
        (other,) = records.where(space.store, "uid", max(current, key=alike.__getitem__))
        yield f"This is much like [{other.handle}] {quoted(loading.label(other))}; supersede it?"


def _dead_ends(
    space: Workspace, note: StoredRecord, text: str, near: dict[str, float], embed: Callable[[str], Vectors] | None
) -> Iterator[str]:
    own = _stems(text)
    columns = "SELECT uid, handle, dead_end FROM record"
    rows = space.store.run(
        f"{columns} INDEXED BY record_dead_ends WHERE project = ? AND dead_end IS NOT NULL AND deleted_at IS NULL "
        "ORDER BY touched_at DESC LIMIT ?",
        [space.project, _DEAD_ENDS],
    )
    rows += [row for uid in near for row in space.store.run(f"{columns} WHERE uid = ? AND dead_end NOT NULL", [uid])]
    known = _stems(markdown.dead_end(note.fields))
    for uid, handle, dead_end in dict.fromkeys(rows):
        attempt = _END_OF_ATTEMPT.split(dead_end, maxsplit=1)[0]
        tried = _stems(attempt)
        if uid == note.uid or not tried or tried <= known:
            continue
        is_same = len(tried & own) > 2 / 3 * len(tried)
        if not is_same and embed and near.get(uid, 0) >= _ATTEMPT_ALIKE - 0.15:
            is_same = float(embed(attempt) @ embed(text)) >= _ATTEMPT_ALIKE
        if is_same and _current(space, [uid]):
            yield f"This was tried and failed: [{handle}] {quoted(dead_end)}."
            return


def _proposal(note: StoredRecord) -> str:
    """A note's start, less what it says has failed."""
    body = str(note.get("body", ""))[: 4 * _READ]
    return body.replace(markdown.dead_end({"body": body}), "")[:_READ]


@lru_cache(maxsize=1000)
def _stems(text: str) -> frozenset[str]:
    """Roughly: endings are cut off, and long words cut short."""
    tokens = (word for word in fts.tokens(text) if not STOP_WORD.fullmatch(word))
    return frozenset(_ENDING.sub("", word)[:5] for word in tokens if word not in _FILLER)


def _sharing_rare_words(space: Workspace, text: str) -> list[int]:
    """Ranking by common words would take as long as a search."""
    telling = [word for word in dict.fromkeys(fts.tokens(text)) if not STOP_WORD.fullmatch(word)][:16]
    uses = {fts.phrase([word]): fts.count_matches(space.store, word, _RARE) for word in telling}
    rarest = sorted((phrase for phrase in uses if uses[phrase] > 1), key=uses.__getitem__)[:_RAREST]
    if rare := [phrase for phrase in rarest if uses[phrase] < _RARE]:
        query = "SELECT rowid FROM stems WHERE stems MATCH ? ORDER BY rank LIMIT ?"
        return space.store.column(query, [" OR ".join(rare), _CANDIDATES])
    query = "SELECT rowid FROM stems WHERE stems MATCH ? ORDER BY rowid DESC LIMIT ?"
    return space.store.column(query, [" AND ".join(rarest), _CANDIDATES]) if rarest else []


def _current(space: Workspace, uids: list[str]) -> list[str]:
    if not uids:
        return []
    query = Record.select(Record.uid, conditions.is_current_note(space, scopes.hidden_rows(space)))
    return [uid for uid, holds in space.store.run(query.where(Record.uid.in_(each(uids)))) if holds]

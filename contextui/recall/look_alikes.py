"""Finding look-alikes: each new or changed note is compared once with the other notes of its project."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, permutations
from typing import TYPE_CHECKING

from contextui.core import lasting, look_alikes, origins, overrides
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.records import StoredNote, StoredRecord
from contextui.model.vocabulary import ADR_TAG, NOT_IN_FORCE_TAG, SECTION, Progress
from contextui.recall import models
from contextui.store import look_alike_queries, records, search_queries
from contextui.store.look_alike_queries import BY_MEANING, BY_WORDS
from contextui.text import lead

if TYPE_CHECKING:
    from contextui.recall.relevance import Match

# Calling a valid note outdated misleads too, so these ask for more than the hint after a save does.
_THRESHOLD, _MARGIN_WEIGHT = 0.73, 2
"""A match's relevance plus its weighted margin over the other best matches must reach the threshold."""
_NEIGHBOURS = 3
"""The margin is taken over the mean of this many other matches, and a note has at most this many look-alikes."""
_CHANCE_SCORE = 0.2
"""The score assumed for those other matches if there are too few."""
_MIN_SCORE = (_THRESHOLD + _MARGIN_WEIGHT * _CHANCE_SCORE) / (1 + _MARGIN_WEIGHT)
_SURCHARGE = 0.2
"""Added to the threshold if both notes have keys, as a change to a named note is usually saved under its key.

It is also added for replacing an error by another kind of note, which more often just explains the error.
"""
_PARALLEL_RATIO, _MAX_LEAD = 0.5, 200
"""Two first lines follow one pattern if this share of their words line up."""
_WORD = re.compile(r"\w+")
_ARTICLE = re.compile(r"\A(?:the|an?|our) ")
_VALUE = re.compile(
    r"\d|(?:one|two|three|four|five|six|seven|eight|nine|ten|once|twice|always|never|no|not|all|do|don|is|are)\Z"
)
"""Matches a word that gives an amount or turns a statement round, and so is no subject."""
_CANDIDATES = 6
_MAX_CHATTER_LENGTH = 400
_MAX_UNEMBEDDED = 8
"""While more records than this lack vectors, notes are compared by words, and by meaning again later."""

# A briefing or a search compares a few notes in passing. Each comparison takes longer in a larger store.
_MOST_IN_PASSING = 60
_FEWEST_IN_PASSING = 2
_RECORDS_READ_IN_PASSING = 20_000
# `catch_up` takes some seconds at most, and leaves the rest to the indexer.
_MOST_IN_COMMAND = 1000
_MOST_PASSAGES_IN_COMMAND = 1000
_BATCH = 32
"""`compare_waiting` stores its results and reports progress after this many notes."""


def pairs_with(space: Workspace, uids: Sequence[str], *, compare: bool = True) -> list[look_alikes.Pair]:
    """Return the unsettled pairs that have one of `uids` on either side, newest first.

    With `compare`, a few waiting notes are compared first, so give the most important uids first. It never waits for
    the write lock.
    """
    found = compare_in_passing(space, uids) if compare else []
    found += look_alike_queries.pairs_with(space.store, uids)
    given = set(uids)
    return look_alikes.unsettled(space, (pair for pair in found if not given.isdisjoint(pair)))


def newer_notes(space: Workspace, uids: Sequence[str], *, compare: bool = True) -> dict[str, StoredNote]:
    """Map the uid of each doubtful note in `pairs_with` to the newest note that may replace it, or that outranks it."""
    pairs = look_alikes.by_authority(space, pairs_with(space, uids, compare=compare))
    if not (newest := look_alikes.newest_by_older(pairs)):
        return {}
    notes = {note.uid: note for note in StoredNote.among(records.where(space.store, "uid", *set(newest.values())))}
    return {older: notes[newer] for older, newer in newest.items()}


def rivals(space: Workspace, uids: Sequence[str]) -> dict[str, dict[str, str]]:
    """Map both notes of each overruled pair in `pairs_with` to the notes that they may contradict: ids, by uid."""
    pairs = sorted(look_alikes.overruled(space, pairs_with(space, uids, compare=False)))
    ids = {note.uid: note.handle for note in records.where(space.store, "uid", *{*chain(*pairs)})}
    found: dict[str, dict[str, str]] = {}
    for uid, other in chain.from_iterable(map(permutations, pairs)):
        found.setdefault(uid, {})[other] = ids[other]
    return found


def catch_up(space: Workspace, progress: Progress | None = None) -> None:
    """Load the search model and compare the latest waiting notes, for a caller without a background indexer."""
    from contextui.recall import semantic_search

    semantic_search.prepare(space, progress, max_passages=_MOST_PASSAGES_IN_COMMAND)
    compare_waiting(space, _MOST_IN_COMMAND, progress)


def compare_all(space: Workspace, progress: Progress | None = None) -> None:
    """Compare the waiting notes of every project."""
    for project in search_queries.project_uids(space.store):
        compare_waiting(space.for_project(project), progress=progress)


def waiting_project(space: Workspace) -> str | None:
    """Return the uid of a project in the store that has notes to compare, if there is one."""
    store, method = space.store, _method(space)
    projects = search_queries.project_uids(store)
    return next((project for project in projects if look_alike_queries.waiting(store, project, method, 1)), None)


def compare_waiting(space: Workspace, limit: int | None = None, progress: Progress | None = None) -> int:
    """Compare up to `limit` of the project's waiting notes, the latest first, and return how many there were."""
    store, method = space.store, _method(space)
    since = look_alike_queries.position(store)
    uids = look_alike_queries.waiting(store, space.project, method, limit or records.approximate_count(store))
    for start in range(0, len(uids), _BATCH):
        found = _compare(space, uids[start : start + _BATCH], method)
        with store.transaction(durable=False):
            look_alike_queries.record(store, found, method, since)
        if progress:
            progress("Comparing notes", min(start + _BATCH, len(uids)), len(uids))
    return len(uids)


def count_waiting(space: Workspace) -> int:
    """Return how many of the project's notes have not been compared at all."""
    return look_alike_queries.count_waiting(space.store, space.project, BY_WORDS)


def compare_in_passing(space: Workspace, shown: Sequence[str] = ()) -> list[tuple[str, str]]:
    """Compare all waiting notes if they are few, and otherwise the first few that are shown. Return the new pairs."""
    store, method = space.store, _method(space)
    affordable = _RECORDS_READ_IN_PASSING // (records.approximate_count(store) or 1)
    limit = min(max(affordable, _FEWEST_IN_PASSING), _MOST_IN_PASSING)
    since = look_alike_queries.position(store)
    if not (uids := look_alike_queries.waiting(store, space.project, method, limit + 1)):
        return []
    if len(uids) > limit:
        new = look_alike_queries.waiting(store, space.project, BY_WORDS, limit + 1)
        due = look_alike_queries.due_among(store, space.project, method, shown)
        uids = list(dict.fromkeys([*(new if len(new) <= limit else ()), *due]))[:limit]
    if found := _compare(space, uids, method):
        with suppress(StoreError), store.transaction(timeout=0, durable=False):
            look_alike_queries.record(store, found, method, since)
    return [(note, other) for note, others in found.items() for other in others]


def _method(space: Workspace) -> int:
    """Return `BY_MEANING` if the search model is ready and nearly all records have vectors, and else `BY_WORDS`."""
    if (model := models.ready(space.settings)) is None:
        return BY_WORDS
    from contextui.recall.vector_index import VectorIndex

    try:
        unembedded = VectorIndex.of(space.store, model).file.queued(_MAX_UNEMBEDDED + 1)
    except StoreError:  # The next search meets the same error, and reports it.
        return BY_WORDS
    return BY_WORDS if len(unembedded) > _MAX_UNEMBEDDED else BY_MEANING


def _compare(space: Workspace, uids: Sequence[str], method: int) -> dict[str, list[str]]:
    """Return the look-alikes of each of these notes, and of any other note that had to be compared again for them."""
    found: dict[str, list[str]] = {}
    for note in StoredNote.among(records.where(space.store, "uid", *uids)):
        if _is_chatter(note):
            found[note.uid] = []
            continue
        if copy := look_alike_queries.last_copy(space.store, note.uid):
            found[note.uid] = [copy]
            continue
        matches, found[note.uid] = _look_alikes(space, note, method)
        # The note that decides on a pair may have been compared before this one arrived.
        close = [other for other, score in matches if score >= _MIN_SCORE and _decides(other, note)]
        for other in close if origins.is_written_rule(note) else close[:1]:
            is_done = other.uid in (*uids, *found)
            if not (is_done or look_alike_queries.was_compared_after(space.store, other.uid, note.uid, method)):
                found[other.uid] = _look_alikes(space, other, method)[1]
    return found


def _decides(note: StoredRecord, other: StoredRecord) -> bool:
    """Return whether a note's matches can make it a pair with another: if it is newer, or the other is a written rule.

    Editing its file makes a rule the newer note, and from its side a match seldom stands out from the other sections.
    """
    return _age_key(other) < _age_key(note) or (not note.imported_from and origins.is_written_rule(other))


def _look_alikes(space: Workspace, note: StoredRecord, method: int) -> "tuple[list[Match], list[str]]":
    """Return a note's best matches, and the uids of its look-alikes."""
    from contextui.recall import rule_matches
    from contextui.recall.relevance import Query

    query = Query(space, note, load_model=None if method == BY_MEANING else False)
    # A note is compared once for all callers. Each is shown only the pairs that it can see.
    candidates = query.candidates("lasting notes", any_scope=True)
    best = query.among(candidates, _CHANCE_SCORE)[:_CANDIDATES]
    matches = [match for match in best if not _is_chatter(match.record)][: _NEIGHBOURS + 1]
    rules = rule_matches.among(space, note, candidates, uses_model=method == BY_MEANING)
    rules = [
        other
        for other in rules
        if "error" not in (note.kind, other.kind) and not (_is_chatter(other) or _are_kept_together(note, other))
    ]
    return matches, [*_replaced(note, matches), *(other.uid for other in rules)]


def _is_chatter(note: StoredRecord) -> bool:
    """Return whether a note only narrates work, so that it neither replaces anything nor needs replacing."""
    has_substance = any(note.fields.get(name) for name in ("key", "pinned", "rationale", "what_failed"))
    is_one_line = len(note.body) <= _MAX_CHATTER_LENGTH and "\n" not in note.body.strip()
    return is_one_line and not has_substance and lasting.is_chatter(note.body)


def _replaced(note: StoredRecord, matches: "list[Match]") -> list[str]:
    """Return the uids of the notes, among a note's best matches, that it may replace or contradict.

    A match must be nearly the same text, or stand out from the next best. A note that is equally near several others
    only shares their topic or their template.
    """
    scores = [match.score for match in matches] + [_CHANCE_SCORE] * (_NEIGHBOURS + 1 - len(matches))
    replaced = []
    for other, score in matches[:_NEIGHBOURS]:
        margin = score - (sum(scores) - score) / _NEIGHBOURS
        # An error often cites the fact or decision that explains it, and does not replace that.
        may_replace = _decides(note, other) and (note.kind != "error" or other.kind == "error")
        surcharge = _SURCHARGE if other.kind == "error" != note.kind or _have_keys(note, other) else 0
        may_replace = may_replace and NOT_IN_FORCE_TAG not in note.tags and not _are_kept_together(note, other)
        may_replace = may_replace and not any(overrides.is_about_section(*pair) for pair in permutations((note, other)))
        if may_replace and score + _MARGIN_WEIGHT * margin >= _THRESHOLD + surcharge:
            replaced.append(other)
    return [
        other.uid for other in replaced if other.uid != note.fields.get("caused_by") and not _are_parallel(note, other)
    ]


def _are_kept_together(*notes: StoredRecord) -> bool:
    """Return whether notes are from files whose authors meant all to hold.

    Those are different ADRs or sections from one imported folder, and a manifest's facts beside any other file's.
    """
    if any(generated := [*map(origins.is_from_manifest, notes)]):
        return all(is_generated or note.imported_from for note, is_generated in zip(notes, generated, strict=True))
    folders = {note.imported_from.rpartition("/")[0] if note.imported_from else note.uid for note in notes}
    is_curated = any(ADR_TAG in note.tags or SECTION in (note.metadata or {}) for note in notes)
    return is_curated and len(folders) == 1 and len({note.body.partition("\n")[2] or note.body for note in notes}) > 1


def _have_keys(*notes: StoredRecord) -> bool:
    return all(note.fields.get("key") for note in notes)


def _are_parallel(one: StoredRecord, other: StoredRecord) -> bool:
    """Return whether two notes say the same sort of thing about different subjects, such as two servers' ports.

    Their first lines are alike, except for a word that the other note lacks: at the start, or before another value.
    """
    from difflib import SequenceMatcher

    from contextui.recall.word_evidence import has_every_word

    first, second = (_WORD.findall(_ARTICLE.sub("", lead(note.body)[:_MAX_LEAD].lower())) for note in (one, other))
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    if matcher.ratio() < _PARALLEL_RATIO or not changes:
        return False
    kind, start, end, other_start, other_end = changes[0]
    own, theirs = first[start:end], second[other_start:other_end]
    later = [word for _, since, until, _, _ in changes[1:] for word in first[since:until]]
    return (
        kind == "replace"
        and (start == 0 or any(map(_VALUE.match, later)))
        and not any(map(_VALUE.match, [*own, *theirs]))
        and not has_every_word(other.body, " ".join(own))
        and not has_every_word(one.body, " ".join(theirs))
    )


def _age_key(note: StoredRecord) -> tuple[int, int]:
    return note.touched_at, note.n or 0

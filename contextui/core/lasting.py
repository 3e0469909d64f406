"""Tells lasting knowledge from routine notes, such as an agent's account of what it has just done.

A note earns points for signs that it will still matter next month, and loses them for narration. No single sign
decides. The word lists are English; a note in another language is judged by its other signs.
"""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from contextui.clock import DAY
from contextui.core import scopes
from contextui.core.workspace import Workspace
from contextui.model.records import StoredNote
from contextui.model.vocabulary import NORMAL
from contextui.store.briefing_queries import EligibleNotes, NoteRow

SOLID = 2
"""A note with this many points is clearly worth a line."""
_SURPLUS_WEIGHT, _MAX_SURPLUS = 0.1, 4
"""Points beyond `SOLID` add little to a rank. Among sound notes the newer comes first, as it may overrule the older."""
_DOUBTFUL, _WORTHLESS = 1, -3
"""A note is routine if it has fewer points than the first amid narration, or no more than the second anywhere."""

# The points for each sign.
_REASON, _DEAD_END, _BY_PERSON, _KEY, _CITATION, _WARNING_KIND = 4, 4, 2, 1, 1, 1
_RULE, _EXPLANATION, _STATEMENT, _ELABORATION = 2, 1, 1, 1
_NARRATION, _MOST_FOR_PASSING_WORDS = -2, -2
_SUBSTANTIAL_LENGTHS = (55, 120)
"""A point for each of these lengths that a note's distinct words reach together."""
_ELABORATION_WORDS = 8
"""A later sentence elaborates if it has this many words, and none of them narrates."""
_PASSING_WORD_WEIGHT = 12
"""A note loses a point if one in this many of its words is about the present moment."""
_RECENCY, _HALF_RECENCY_AGE = 2, 14 * DAY
_AMID_NARRATION_PENALTY = 1.5
_TEMPLATE_PENALTIES = ((30, 2.5), (5, 0.5))
"""What a note's rank loses if at least this many notes open or end as it does."""

_NEIGHBOURS = 8
"""A note is amid narration if a good share of this many notes on each side of it narrate."""
_NARRATED_SHARE, _MIN_NARRATED = 0.4, 5
_VARIANT_SHARE, _MIN_STOCK_PHRASE_USES = 0.15, 20
_TEMPLATE_WORDS = 4
_PHRASE_WORDS, _MIN_CHATTER_PHRASE_USES, _SHORT_NARRATION_WORDS = 3, 3, 6
_MIN_NARRATED_REPEATS, _MIN_NUMBERED_REPEATS = 3, 50
"""Narration collapses soon. Notes that differ only in a number may be a table of facts, so it takes many more."""
_CACHED_TEXTS = 5000
_MAX_JUDGED = _CACHED_TEXTS
"""How many notes `chatter` judges. Their wordings stay cached while someone types a filter."""
_PAGE, _MAX_PAGES = 200, 3
"""`chatter_test` judges a note with the others on its page. Older notes are judged alone, which is quicker."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RULES = _words("always never must mustn't cannot because otherwise unless prefers dislikes requires forbidden")
_RULES_AND_CONDITIONS = _RULES | _words("when whenever if should")
_EXPLANATIONS = _words("so since instead rather means only don't doesn't can't avoid should whenever every except")
_STATES = _words(
    "is are isn't aren't has have does do can may uses use needs lives live takes runs holds returns goes comes gets "
    "keeps stays belongs defaults depends expects allows fails breaks causes makes requires means must"
)
_PASSING = _words(
    "now just currently still again yet far today next moment looks seems fine good great ok okay passed passing green "
    "done finished completed successfully moving continue continuing proceed proceeding waiting ready progress turn "
    "session step asked said requested confirmed i i'm i'll i've me my let's nothing everything expected"
)
_OUTCOMES = _words("pass passes work works working builds compiles fixed clean")
_LEAD_INS = _words("just now also then still currently successfully quickly briefly finally already first we re have")
_ASIDES = _words("i i'm i'll i've i'd let let's we're we'll we've ok okay alright great perfect thanks sure will going")
_LABELS = _words("done next status update progress todo wip good")
_IRREGULAR_PAST = _words(
    "ran reran read reread wrote rewrote made took went got saw did began built rebuilt sent had spent left"
)
_CONCLUSIONS = _words("decided chose picked agreed adopted switched settled rejected learned learnt discovered")
_DETERMINERS = _words("the a an all some my its their this that these those each every no it")
_SPEAKERS, _SPEECH = _words("user assistant agent"), _words("asked asks said says wanted told replied is has")
_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation.replace("'", "") + "—–“”…", " ") | {"’": "'"})
_CLAUSE_END, _SENTENCE_END = re.compile(r"[.!?;:,]\s|\n"), re.compile(r"[.!?]\s|\n")
_CHANGE = re.compile(
    r"^(?:we |i )?(?:moved|changed|replaced|renamed|removed|dropped|reverted|migrated|upgraded|downgraded|raised|"
    r"lowered|increased|reduced|enabled|disabled)\b|\w now \w|\b(?:instead|no longer|from (?:now|here) on)\b|"
    r"^we (?:will|shall) (?:not|never|always|only|use|store|keep|adopt|support|require)\b",
    re.IGNORECASE,
)
"""Matches the words that announce a change to how things are."""
_ATTEMPT = re.compile(
    r"(?:we |i )?(?:tried|attempted|considered|evaluated|experimented|benchmarked|profiled)\b.*?"
    r"(?:[.;:,]\s| (?:but|and it|which|-+) |[—–])\s*\w+ \w"
)
"""Matches the start of a note that says what was tried and what came of it."""
_PATH = re.compile(r"(?<!\S)\S[^\s./]*[./]\S+")
_NUMBERED = re.compile(r"\b[a-f]*+\d\w*")


class _Wording(NamedTuple):
    """What a note's text alone says about it."""

    points: float
    narrates: bool
    shape: str
    """Its words, with numbers and hashes masked."""
    opening: str
    ending: str


@dataclass(slots=True)
class Appraisal:
    """How likely a note is to matter to a later conversation."""

    note: NoteRow
    wording: _Wording
    points: float
    rank: float = 0
    """Its points adjusted for age and for following a template. The highest is shown first."""
    is_amid_narration: bool = False
    alike: int = 1
    """How many notes open or end as it does, itself included."""
    repeats: int = 0
    """How many older notes it stands for, because they say much the same."""

    @property
    def is_doubtful(self) -> bool:
        return self.is_amid_narration and self.points < SOLID

    @property
    def is_routine(self) -> bool:
        needed = SOLID if self.wording.narrates else _DOUBTFUL
        return self.points <= _WORTHLESS or (self.is_amid_narration and self.points < needed)


def appraise(note: NoteRow, is_by_person: bool) -> Appraisal:
    """Return a note's points, without regard to the notes around it."""
    # A heading such as "Testing" narrates nothing, and the sections of one file share the start of theirs.
    under_heading = note.opening.partition("\n")[2].strip() if note.opening.startswith("# ") else ""
    wording = _wording(under_heading or note.opening)
    points = (
        wording.points
        + _REASON * note.has_reason
        + _DEAD_END * note.has_dead_end
        + _BY_PERSON * is_by_person
        + _KEY * note.has_key
        + _CITATION * (note.cites_files and not wording.narrates)
        + _WARNING_KIND * (note.kind in ("error", "reminder"))
    )
    return Appraisal(note, wording, points)


def is_chatter(text: str) -> bool:
    """Return whether a text, judged alone, only narrates. "Moved the queue to Redis" says more than that."""
    wording = _wording(text)
    return wording.narrates and wording.points < _DOUBTFUL and not _CHANGE.search(text)


def narrates(text: str) -> bool:
    """Return whether a text reports work and announces no change, whatever else it says."""
    return _wording(text).narrates and not _CHANGE.search(text)


def chatter_among(notes: Sequence[NoteRow]) -> set[str]:
    """Return the uids of the agents' notes that are safe to offer for deletion.

    Real notes are saved amid chatter too, and some of them narrate: "Fixed the race by locking the file". So a note
    must be plain narration, or begin with a stock phrase of the chatter around it.
    """
    timeline = sorted((appraise(note, False) for note in notes), key=lambda one: -one.note.touched_at)
    # Chatter that is found by its stock phrases shows how far the run goes, so a second look finds more.
    found = _chatter_in(timeline)
    for one in timeline:
        if one.note.uid in found:
            one.wording = one.wording._replace(narrates=True)
    return found | _chatter_in(timeline) if found else found


def _chatter_in(timeline: list[Appraisal]) -> set[str]:
    _mark_runs_of_narration(timeline)
    bare = [one for one in timeline if _is_bare(one.note) and (one.is_amid_narration or one.note.kind != "progress")]
    found = {one.note.uid for one in bare if _is_plain_narration(one)}
    amid = [one for one in bare if one.is_amid_narration and not _CHANGE.search(one.note.opening)]
    # An agent ends many lines alike, as with "moving on". Such a tail gives away a line that has no other sign.
    tails = Counter(_tail(one) for one in amid if one.note.uid in found)
    found.update(one.note.uid for one in amid if _tail(one) and tails[_tail(one)] >= _MIN_CHATTER_PHRASE_USES)
    return found | _with_stock_openings(amid, found)


def _with_stock_openings(amid: list[Appraisal], chatter: set[str]) -> set[str]:
    """Return the notes that begin with a repeated phrase, which known chatter uses or which mostly narrates."""
    found: set[str] = set()
    by_phrase: dict[str, list[Appraisal]] = defaultdict(list)
    for one in amid:
        by_phrase[_phrase(one)].append(one)
    for uses in by_phrase.values():
        known = sum(one.note.uid in chatter for one in uses)
        passing = sum(one.wording.narrates or not _PASSING.isdisjoint(one.wording.shape.split()) for one in uses)
        if (known and len(uses) >= _MIN_CHATTER_PHRASE_USES) or passing >= max(_MIN_CHATTER_PHRASE_USES, len(uses) / 2):
            found.update(one.note.uid for one in uses if one.points <= SOLID)
    return found


def _is_plain_narration(one: Appraisal) -> bool:
    """Return whether a note narrates, and is too short to hold a lesson or dwells on the present moment."""
    text = one.note.opening
    is_short = len(_CLAUSE_END.split(text, 1)[0].split()) <= _SHORT_NARRATION_WORDS and ": " not in text
    return is_chatter(text) and not _may_be_rule(one) and (is_short or one.points < _NARRATION)


def _is_bare(note: NoteRow) -> bool:
    """Return whether a note is one line, and nobody gave it a key, a reason, a dead end or a high priority."""
    has_more = note.has_key or note.has_reason or note.has_dead_end or note.priority < NORMAL
    return not has_more and "\n" not in note.opening.strip()


def _phrase(one: Appraisal) -> str:
    """Return the start of a note's first clause with paths masked, or the whole clause if the note may be a rule."""
    words = _wording(_PATH.sub("0", _CLAUSE_END.split(one.note.opening, 1)[0].rstrip("."))).shape.split()
    return " ".join(words if _may_be_rule(one) else words[:_PHRASE_WORDS])


def _tail(one: Appraisal) -> str:
    """Return the start of a note's last clause, unless it has only one or may be a rule."""
    _, *later = _CLAUSE_END.split(one.note.opening.strip())
    return " ".join(_wording(later[-1]).shape.split()[:_PHRASE_WORDS]) if later and not _may_be_rule(one) else ""


def _may_be_rule(one: Appraisal) -> bool:
    return not _RULES_AND_CONDITIONS.isdisjoint(one.wording.shape.split())


def ranked(appraisals: Sequence[Appraisal], now: int) -> list[Appraisal]:
    """Compare notes with each other, and return them best first. Of a set of repeats, only the newest is returned."""
    newest_first = sorted(appraisals, key=lambda one: -one.note.touched_at)
    _mark_runs_of_narration(newest_first)
    _mark_variants_of_narration(newest_first)
    kept = _without_repeats(newest_first)
    openings, endings = Counter(one.wording.opening for one in kept), Counter(one.wording.ending for one in kept)
    for one in kept:
        one.alike = max(openings[one.wording.opening], endings[one.wording.ending]) + one.repeats
        penalty = next((lost for count, lost in _TEMPLATE_PENALTIES if one.alike >= count), 0.0)
        recency = _RECENCY * _HALF_RECENCY_AGE / (_HALF_RECENCY_AGE + max(now - one.note.touched_at, 0))
        surplus = min(max(one.points - SOLID, 0), _MAX_SURPLUS)
        penalty += _AMID_NARRATION_PENALTY * one.is_amid_narration * (1 - surplus / _MAX_SURPLUS)
        one.rank = min(one.points, SOLID) + _SURPLUS_WEIGHT * surplus + recency - penalty
    return sorted(kept, key=lambda one: -one.rank)


def chatter(space: Workspace) -> set[str]:
    """Return the uids of the unpinned notes that only narrate work, among the project's newest `_MAX_JUDGED`."""
    eligible = EligibleNotes(space, scopes.lookup_order(space), scopes.hidden_rows(space), None)
    return chatter_among(eligible.newest(_MAX_JUDGED)).difference(eligible.pinned(_MAX_JUDGED))


def chatter_test(newest_first: Sequence[StoredNote]) -> Callable[[StoredNote], bool]:
    """Return a test of whether one of these notes is chatter. It judges only as many notes as its answers need."""
    pages = {note.uid: index // _PAGE for index, note in enumerate(newest_first[: _PAGE * _MAX_PAGES])}

    @cache
    def chatter_on(page: int) -> set[str]:
        return chatter_among([NoteRow.of(note) for note in newest_first[page * _PAGE : (page + 1) * _PAGE]])

    def test(note: StoredNote) -> bool:
        found = chatter_on(pages[note.uid]) if note.uid in pages else chatter_among([NoteRow.of(note)])
        return note.uid in found and not note.pinned

    return test


def count_solid(appraisals: Sequence[Appraisal]) -> int:
    """Count the notes that are clearly worth a line. Those that open or end alike count once."""
    solid = [one.wording for one in appraisals if one.points >= SOLID and not one.wording.narrates]
    return min(len({one.opening for one in solid}), len({one.ending for one in solid}))


def _mark_runs_of_narration(timeline: list[Appraisal]) -> None:
    """Mark the notes amid narration. Chatter comes in runs, which give away the lines that have no sign of it."""
    # Progress notes are meant to narrate, so they say nothing about their neighbours.
    judged = [0, *accumulate(one.note.kind != "progress" for one in timeline)]
    narrated = [0, *accumulate(one.wording.narrates for one in timeline if one.note.kind != "progress")]
    for one, position in zip(timeline, judged, strict=False):
        start, end = max(position - _NEIGHBOURS, 0), min(position + _NEIGHBOURS + 1, judged[-1])
        one.is_amid_narration = narrated[end] - narrated[start] >= max(_NARRATED_SHARE * (end - start), _MIN_NARRATED)


def _mark_variants_of_narration(appraisals: list[Appraisal]) -> None:
    """Count a note as narration if it is amid narration, and its opening is common there or often narrates."""
    amid = [one for one in appraisals if one.is_amid_narration]
    openings = Counter(one.wording.opening for one in amid)
    narrated = Counter(one.wording.opening for one in amid if one.wording.narrates)
    for one in amid:
        count = openings[one.wording.opening]
        if not one.wording.narrates and (
            count >= _MIN_STOCK_PHRASE_USES or narrated[one.wording.opening] >= _VARIANT_SHARE * count
        ):
            one.wording, one.points = one.wording._replace(narrates=True), one.points + _NARRATION


def _without_repeats(newest_first: list[Appraisal]) -> list[Appraisal]:
    groups: dict[tuple[int, str], list[Appraisal]] = defaultdict(list)
    for one in newest_first:
        if one.wording.narrates and not (one.note.has_reason or one.note.has_dead_end):
            groups[_MIN_NARRATED_REPEATS, one.wording.shape if one.points >= SOLID else one.wording.opening].append(one)
        else:
            groups[_MIN_NUMBERED_REPEATS, one.wording.shape].append(one)
    kept = []
    for (minimum, _), group in groups.items():
        if len(group) >= minimum:
            group[0].repeats = len(group) - 1
            del group[1:]
        kept += group
    return kept


@lru_cache(maxsize=_CACHED_TEXTS)
def _wording(text: str) -> _Wording:
    text = text.lower()
    words = [word if word.isalpha() else _NUMBERED.sub("0", word) for word in text.translate(_PUNCTUATION).split()]
    distinct = set(words)
    passing = _PASSING_WORD_WEIGHT * len(distinct & _PASSING) / max(len(words), 1)
    first_clause = _CLAUSE_END.split(text, 1)[0].translate(_PUNCTUATION).split()
    is_lesson = passing < 1 and bool(_ATTEMPT.match(text))
    opens_as_story = not is_lesson and _opens_as_narration(first_clause)
    if not opens_as_story and distinct & (_PASSING | _OUTCOMES) == {"now"}:  # "We use pnpm now" announces a change.
        passing = 0
    narrates = opens_as_story or passing >= -_MOST_FOR_PASSING_WORDS
    elaborates = any(map(_elaborates, _SENTENCE_END.split(text)[1:]))
    length = len("".join(distinct).encode())
    points = (
        sum(length >= needed for needed in _SUBSTANTIAL_LENGTHS[: 1 if narrates else None])
        + max(_RULE * bool(distinct & _RULES), _EXPLANATION * bool(distinct & _EXPLANATIONS))
        + _STATEMENT * bool(not narrates and distinct & _STATES)
        + _ELABORATION * elaborates
        + _NARRATION * opens_as_story / (1 + elaborates)
        + max(-passing, _MOST_FOR_PASSING_WORDS)
    )
    opening, ending = " ".join(words[:_TEMPLATE_WORDS]), " ".join(words[-_TEMPLATE_WORDS:])
    return _Wording(points, narrates, " ".join(words), opening, ending)


def _elaborates(sentence: str) -> bool:
    words = sentence.translate(_PUNCTUATION).split()
    return len(words) >= _ELABORATION_WORDS and _PASSING.isdisjoint(words) and not _opens_as_narration(words)


def _opens_as_narration(clause: list[str]) -> bool:
    """Return whether a first clause reports an action, as "Ran the tests" does, rather than stating how things are."""
    while clause and clause[0] in _LEAD_INS:
        clause = clause[1:]
    first, second, third = [*clause, "", "", ""][:3]
    if first in _CONCLUSIONS or second in _CONCLUSIONS or second == "that":
        return False
    is_reported_speech = (first in _SPEAKERS and second in _SPEECH) or (second in _SPEAKERS and third in _SPEECH)
    if first in _ASIDES or (first in _LABELS and not third) or is_reported_speech:
        return True
    return _opens_with_verb(clause, first, second)


def _opens_with_verb(clause: list[str], first: str, second: str) -> bool:
    is_past = first in _IRREGULAR_PAST or (first.endswith("ed") and not first.endswith("eed"))
    if is_past and second in _DETERMINERS:
        return True
    # In "Archived tasks are read-only" and "Archiving a task frees its id", the first word is part of the subject.
    has_own_verb = not _STATES.isdisjoint(clause) or any(
        word.endswith("s") and following in _DETERMINERS for word, following in pairwise(clause)
    )
    return (is_past or first.endswith("ing")) and not has_own_verb

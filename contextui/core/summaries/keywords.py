"""Ranking a note's words as tags: by their use in it, their rarity in the store, and the project's own tags."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from contextui.core.summaries import terms
from contextui.core.summaries.sentences import Passage
from contextui.store import words
from contextui.store.database import Store

FEWEST, MOST = 3, 5
_LOOKED_UP = 24
_ROLES = {"sentence": 1.0, "item": 0.8, "heading": 0.6, "code": 0.25}
_OPENING, _IN_USE = 3.0, 2.5
# Hops from one tag to the next, so that the cost is in the number of tags and not of tagged records.
_TAGS = """
WITH RECURSIVE tag (name) AS (
    SELECT min(target) FROM link WHERE kind = 'tag'
    UNION ALL SELECT (SELECT min(target) FROM link WHERE kind = 'tag' AND target > name) FROM tag WHERE name NOT NULL
)
SELECT (
    SELECT value ->> '$' FROM link CROSS JOIN record ON uid = source
    WHERE link.kind = 'tag' AND target = tag.name AND project = ? AND deleted_at IS NULL
) FROM tag
"""

Stems = tuple[str, ...]


class Keywords(NamedTuple):
    tags: list[str]
    weights: dict[str, float]
    """How much each stem says about the note."""


class Lexicon:
    """What a project's store knows of words. It remembers its look-ups, so one serves a batch of notes."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._counts: dict[str, int] = {}

    def keywords(self, key: str, passages: Sequence[Passage]) -> Keywords:
        weighted = [(key.replace("-", " "), _OPENING / 2)]
        weighted += [(one.text, _ROLES[one.role] if index else _OPENING) for index, one in enumerate(passages)]
        uses, spellings = _uses(weighted)
        in_use = self._tags_in(weighted)
        likeliest = sorted(uses, key=lambda term: -uses[term])[:_LOOKED_UP]
        scores = {term: math.log1p(uses[term]) * self._rarity(spellings[term]) for term in likeliest}
        weights = {term[0]: score for term, score in scores.items() if len(term) == 1}
        for term, use in in_use.items():
            spellings[term] = self._tags[term]
            scores[term] = math.log1p(use) * _IN_USE * max(self._rarity(spellings[term]), 0.5)
        return Keywords([spellings[term] for term in _best(scores)], weights)

    def completed(self, given: Sequence[str], extracted: Sequence[str]) -> list[str]:
        """A model's tags in the project's spelling, less repeats, and made up to three with extracted ones."""
        tags: dict[Stems, str] = {}
        for index, tag in enumerate([*given, *extracted]):
            term = _term(tag)
            is_repeat = any({*term} >= {*other} or {*term} <= {*other} for other in tags)
            if not is_repeat and len(tags) < (MOST if index < len(given) else FEWEST):
                tags[term] = self._tags.get(term, tag)
        return list(tags.values())

    @cached_property
    def _tags(self) -> dict[Stems, str]:
        return {_term(tag): tag for tag in self._store.column(_TAGS, [self._project]) if tag}

    @cached_property
    def _size(self) -> int:
        return self._store.value("SELECT max(n) FROM record") or 1

    def _tags_in(self, weighted: Sequence[tuple[str, float]]) -> dict[Stems, float]:
        """The project's tags that the text has, in any inflection."""
        found: dict[Stems, float] = {}
        lengths = sorted(set(map(len, self._tags)) - {0})
        for text, weight in weighted if lengths else ():
            stems = terms.stems(f"{text} , {' '.join(words.humps(text))}")
            for length in lengths:
                for start in range(len(stems) - length + 1):
                    if (term := tuple(stems[start : start + length])) in self._tags:
                        found[term] = found.get(term, 0) + weight
        return found

    def _rarity(self, spelling: str) -> float:
        """Up to 1. A word that next to no other record has scores less again: as a tag it would group nothing."""
        count = max(min(map(self._count, words.tokens(spelling)), default=1), 1)
        size, enough = self._size + 20, 3 + self._size / 150
        return math.log(size / max(count, enough)) / math.log(size / enough) * math.pow(min(count / enough, 1), 0.2)

    def _count(self, word: str) -> int:
        if word not in self._counts:
            self._counts[word] = self._store.value("SELECT doc FROM vocabulary WHERE term = ?", [word]) or 0
        return self._counts[word]


def _term(spelling: str) -> Stems:
    """C, C# and C++ are the same to the index, but not as tags."""
    return (spelling.lower(),) if spelling.endswith(("+", "#")) else tuple(terms.stems(spelling))


def _uses(weighted: Sequence[tuple[str, float]]) -> tuple[dict[Stems, float], dict[Stems, str]]:
    """How much each term is used, and its likeliest spelling. Two words that recur together are a term too."""
    forms: dict[str, float] = {}
    pairs: Counter[Stems] = Counter()
    pair_forms: dict[Stems, tuple[str, float]] = {}
    for text, weight in weighted:
        before = ""
        for word, promise in terms.candidates(text):
            if word:
                forms[word] = forms.get(word, 0) + promise * (weight if promise > 0.2 else min(weight, 1))
            if before and promise >= 0.6 and word != before:
                pairs[pair := _term(f"{before} {word}")] += 1
                spelling, use = pair_forms.get(pair, (f"{before}-{word}", 0))
                pair_forms[pair] = spelling, use + weight
            before = word if promise >= 1 else ""
    for pair, (spelling, use) in pair_forms.items():
        if pairs[pair] > 1:
            forms[spelling] = forms.get(spelling, 0) + use * 1.2
    uses: dict[Stems, float] = {}
    spellings: dict[Stems, str] = {}
    for form in sorted(forms, key=lambda form: -forms[form]):
        if term := _term(form):
            uses[term] = uses.get(term, 0) + forms[form]
            spellings.setdefault(term, form)
    return uses, spellings


def _best(scores: dict[Stems, float]) -> list[Stems]:
    """No two that share a word, and past the third only those that are nearly as good."""
    chosen: list[Stems] = []
    for term in sorted(scores, key=lambda term: -scores[term]):
        if len(chosen) == MOST or (len(chosen) >= FEWEST and scores[term] < 0.7 * scores[chosen[FEWEST - 1]]):
            break
        if not any(_overlap(term, other) for other in chosen):
            chosen.append(term)
    return chosen


def _overlap(one: Stems, other: Stems) -> bool:
    return any(a == b or (min(len(a), len(b)) > 4 and (a in b or b in a)) for a in one for b in other)

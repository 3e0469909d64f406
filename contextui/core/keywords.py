"""The words that say what a text is about, and the tags to suggest for a note.

A suggestion is one of the project's tags, a name such as SQLite, or a phrase that the project's records repeat. Other
words make poor tags, so many notes get no suggestion.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from contextui.store import fts, records, summary_queries
from contextui.store.database import Store

_FUNCTION_WORDS = """
    a about above across after again against all almost along already also although always am among an and another
    any anything are aren around as at away back be because been before behind being below between beyond both but
    by can cannot could couldn did didn do does doesn doing don done down during each eg either else enough etc even
    ever every everything few for from further had has hasn have haven having he her here him his how however ie if
    in inside instead into is isn it its itself just least less let like many may maybe me might more most much must
    my neither never no none nor not nothing now of off often ok on once one only onto or other others otherwise our
    out outside over own per rather same several she should shouldn since so some something sometimes still such
    than that the their them then there therefore these they this those though through thus to too under unless
    until up upon us very via vs was wasn we well were what whatever when whenever where whether which while who
    whose why will with within without won would wouldn yes yet you your
    aber auch auf aus bei das dass dem den der des die ein eine einem einen einer für ist mit nach nicht noch nur
    oder sich sind und vom von weil wenn werden wie wir wird zu zum zur au aux avec ce dans de des du en est et la
    le les nous pas pour que qui sont sur un une como con del el las los para por se una
"""
# These name no subject. In a young store, rarity alone cannot rule them out.
_VAGUE_WORDS = """
    able accept acceptance active actual add address affect ago allow alternative appear apply approach ask assume
    available avoid bad base basic become begin behavior behaviour benefit best better big break bring broken call
    capability case cause change check choice choose chose clarify clean clear close cmd code come common complete
    comprehensive confirm consider contain context continue correct could create criteria current custom day decide
    decision default define description detail detect determine different direct due easy empty enable end enhance
    ensure entire err error example exist expect extra fact fail failure false feature file final find fine finish
    first five fix follow found four full fully func function functionality future general get give given go goal
    goes good got handle happen hard help high hold hour idea ignore impact implement implementation important
    improve include incorrect info information internal introduce investigate involve issue item keep kept key kind
    know large last late later leave left level lib likely line list little live long look lose lost low made main
    make manual match mean mention minute miss mode move multiple name necessary need new next nil non normal note
    null number occur old open option order original overview part pass past people phase pkg place point possible
    post potential pre present prevent previous problem proceed produce proper propose provide put ran rationale
    read ready real reason receive reduce refer reference reject related remain remove replace report require
    requirement result return right root run say scope second see seem seen send sent set show side similar simple
    single small solution special specific src start stay step stop string stuff sub successful suggest summary
    support sure take task tell ten thing think third three time tmp today todo told top total trade true try turn
    twice two type unknown update usage use useful user value various verify want way week went whole wip work write
    written wrong year
"""
_ABBREVIATIONS = {
    "authentication": "auth",
    "authenticat": "auth",
    "configuration": "config",
    "databas": "db",
    "dependency": "dep",
    "documentation": "doc",
    "environment": "env",
    "kubernet": "k8s",
    "performanc": "perf",
    "postgresql": "postgr",
    "repository": "repo",
    "synchronization": "sync",
    "synchronisation": "sync",
}
"""Short forms by stem, so that a note on authentication is offered the project's tag `auth`."""

MAX_TAGS = 5
_MAX_NEW_TAGS = 3
"""The most suggestions that the project does not use as tags yet."""
_MAX_TAG_LENGTH = 24
_MIN_USES = 2
"""A note is about a term that it uses this many times. A use in its key or first sentence counts as this many."""
_BRIEF_NOTE_PASSAGES = 4
"""A note of at most this many passages is about any of the project's tags that it mentions."""
_MAX_LOOKUPS = 12
"""How many of a note's pairs of words are looked up in the word index."""
_MIN_PHRASE_RECORDS = 3
_MIN_COHESION = 0.3
"""A pair of words is a phrase if this share of the records that have its rarer word have the pair."""

_NOT_PROSE = re.compile(r"\b\w++://\S+|\[secret\]|`[^`]*+`")
_WORD = re.compile(r"(?<![\w./@$<'’-])[^\W\d_][^\W_]*+(?:\+\+|#)?(?![\w/(=@-]|\.\w)")
"""A word that is no part of a path, a flag, an id or an identifier."""
_ACRONYM = re.compile(r"[A-Z]{3,5}|[A-Z]{2,3}[a-z]{2,5}|[A-Z]?[a-z]{1,6}(?:OS|S?QL|DB|RPC)|[A-Z]{1,4}(?:[1-9]|\+\+|#)")
"""The shapes of JWT, SQLite, macOS, S3 and C++."""
_PROPER_NOUN = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}+(?: [A-Z][a-z]{2,}+){0,2}+(?![\w/(=@-]|\.\w)")
"""Capitalised words within a sentence."""
_SIGNED = re.compile(r"\b\w(?:\+\+|#)")
_NOT_A_NOUN = re.compile(r"...(?:[^e]ed|ly|able|ful|ous)$")

Stems = tuple[str, ...]


class Passage(NamedTuple):
    """A sentence, list item, heading or line of code from a note."""

    text: str
    role: Literal["sentence", "item", "heading", "code"]
    under: str = ""
    """The heading directly above it, if any."""


def stems_of(text: str) -> list[str]:
    """Return the stems of a text's words, which is the form in which tags and sentences are compared."""
    return [stem(token) for token in fts.tokens(text)]


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Return a rough stem, which is the same for `retry`, `retries` and `retrying`. Users never see it."""
    for ending, replacement in (("ies", "y"), ("ied", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""), ("e", "")):
        if word.endswith(ending) and len(word) - len(ending) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(ending) + replacement
            break
    word = word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
    return _ABBREVIATIONS.get(word, word)


def topic_stems(text: str) -> set[str]:
    """Return the stems of the words that can name a subject, including the parts of identifiers."""
    words = {*fts.tokens(text), *fts.tokens(" ".join(fts.camel_case_parts(text)))}
    return {stem(word) for word in words if _is_topic(word)}


def content_stems(text: str) -> set[str]:
    """Return the stems of all words but those that only serve the grammar."""
    return {stem(word) for word in fts.tokens(text) if word not in _function_words()}


def _is_topic(word: str) -> bool:
    return len(word) > 1 and not word[0].isdigit() and word not in _function_words() and stem(word) not in _vague()


@cache
def _function_words() -> frozenset[str]:
    return frozenset(_FUNCTION_WORDS.split())


@cache
def _vague() -> frozenset[str]:
    return frozenset(map(stem, _VAGUE_WORDS.split()))


class Lexicon:
    """The word frequencies of a store and the tags of a project. It caches look-ups, so reuse it for many notes."""

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._count = cache(lambda word: summary_queries.count_records_with_word(store, word))

    def tags(self, key: str, passages: Sequence[Passage]) -> list[str]:
        """Return the tags to suggest for the note with this key and these passages, the project's own first."""
        prose = [one.text for one in passages if one.role != "code"]
        texts = [*[key, *prose[:1]] * _MIN_USES, *prose[1:]]
        min_uses = 1 if len(prose) <= _BRIEF_NOTE_PASSAGES else _MIN_USES
        existing = [tag for tag, uses in Counter(self._tags_in(texts)).most_common() if uses >= min_uses]
        texts = [_NOT_PROSE.sub(" , ", text) for text in texts]
        phrases = filter(self._is_phrase, _repeated(pair for text in texts for pair in _pairs(text))[:_MAX_LOOKUPS])
        new = _distinct([*existing, *phrases, *_repeated(_names(texts))])
        return [*existing, *[tag for tag in new if tag not in existing][:_MAX_NEW_TAGS]][:MAX_TAGS]

    def respelt(self, tags: Sequence[str]) -> list[str]:
        """Return a language model's tags in the project's spelling, without repeats."""
        return list({_term(tag): self._tags.get(_term(tag), tag) for tag in tags}.values())

    def weights(self, passages: Sequence[Passage]) -> dict[str, float]:
        """Return the importance of a note's most used words, by stem. Rare words matter more."""
        words = Counter(word for one in passages for word in fts.tokens(one.text) if _is_topic(word))
        return {
            stem(word): math.log1p(uses) * math.log1p(self._size / max(self._count(word), 1))
            for word, uses in words.most_common(2 * _MAX_LOOKUPS)
        }

    @cached_property
    def _tags(self) -> dict[Stems, str]:
        return {_term(tag): tag for tag in summary_queries.project_tags(self._store, self._project)}

    @cached_property
    def _size(self) -> int:
        return records.approximate_count(self._store) or 1

    def _tags_in(self, texts: Sequence[str]) -> Iterator[str]:
        """Yield a tag of the project each time that a text uses it, in any inflection."""
        lengths = sorted(set(map(len, self._tags)) - {0})
        for text in texts if lengths else ():
            stems = [*stems_of(f"{text} {' '.join(fts.camel_case_parts(text))}"), *_SIGNED.findall(text.lower())]
            terms = (tuple(stems[at : at + length]) for length in lengths for at in range(len(stems) - length + 1))
            yield from filter(None, map(self._tags.get, terms))

    def _is_phrase(self, pair: str) -> bool:
        words = fts.tokens(pair)
        needed = max(_MIN_PHRASE_RECORDS, math.ceil(_MIN_COHESION * min(map(self._count, words))))
        return fts.count_matches(self._store, " ".join(words), needed) >= needed


def _term(tag: str) -> Stems:
    """Return a tag's stems. C# and C++ are kept whole, since the word index would reduce both to C."""
    return (tag.lower(),) if tag.endswith(("+", "#")) else tuple(stems_of(tag))


def _pairs(text: str) -> Iterator[str]:
    """Yield the adjacent words that could be a noun phrase, joined as a tag."""
    for first, second in pairwise(_WORD.finditer(text)):
        one, other = first[0].lower(), second[0].lower()
        is_adjacent = text[first.end() : second.start()] == " " and not fts.is_unspaced(one)
        if is_adjacent and one != other and _is_topic(one) and _is_topic(other) and not _NOT_A_NOUN.search(other):
            yield f"{one}-{other}"


def _names(texts: Sequence[str]) -> Iterator[str]:
    """Yield the names in a note, such as `jwt` or `apple-silicon`. A word that it also has in lower case is none."""
    written = {word for text in texts for word in _WORD.findall(text)}
    for text in texts:
        words = _WORD.findall(text)
        is_title_case = sum(map(str.istitle, words)) > len(words) / 2 + 1
        for name in [*filter(_ACRONYM.fullmatch, words), *(() if is_title_case else _PROPER_NOUN.findall(text))]:
            if any(_is_topic(word) and word not in written for word in name.lower().split()):
                yield name.lower().replace(" ", "-")


def _repeated(terms: Iterable[str]) -> list[str]:
    return [term for term, uses in Counter(terms).most_common() if uses >= _MIN_USES and len(term) <= _MAX_TAG_LENGTH]


def _distinct(tags: Iterable[str]) -> list[str]:
    """Return the tags that share no word with an earlier one."""
    found: list[str] = []
    for tag in tags:
        if all(set(_term(tag)).isdisjoint(_term(earlier)) for earlier in found):
            found.append(tag)
    return found

"""Keyword extraction, which suggests tags for a note.

A word ranks by its shape (how much its spelling alone looks like a tag), by how much the note uses it, by its rarity in
the store, and by whether the project already uses it as a tag.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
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
# These become tags only when a note has nothing better. In a young store, rarity alone cannot rule them out.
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

_NEVER_TAGS = frozenset(_FUNCTION_WORDS.split())
"""Function words of English, and the commonest of German, French and Spanish."""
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


_NOISE = re.compile(r"\b\w++://\S+|\[secret\]|(?<=\w)['’](?:t|s|ll|re|ve|d|m)\b|(?<=\w)\.(?:py|go|[jt]sx?|rs|md|txt)\b")
_TOKEN = re.compile(r"[^\W_]+(?:[-_][^\W_]+)*(?:\+\+|#)?")
_MAX_TAG_LENGTH = 24
_BREAK = ("", 0.0)
# Wide character ranges take milliseconds to compile, so these are compiled only for text that is not ASCII.
_EAST_ASIAN = "[\u3005\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]+"
_RUNS = "[\u30a1-\u30fa\u30fc]{2,}|[\u3005\u4e00-\u9fff]{2,}|[\uac00-\ud7af]{2,}"
_CHINESE_FUNCTION_WORDS = (
    "我们|你们|他们|因为|所以|如果|但是|可以|需要|使用|已经|没有|这个|那个|进行|通过|导致|之后|之前|时候|必须|应该|"
    "[的了是在和与或把被也都就而这那很请吗呢]"
)
_KOREAN_PARTICLE = "(?<=..)(?:에서는|에서|으로|에게|[은는이가을를에의와과로도])$"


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


def candidates(text: str) -> Iterator[tuple[str, float]]:
    """Yield each word that could be a tag, with a score for its shape. An empty word marks a break in a phrase."""
    text = _NOISE.sub(" , ", text)
    if not text.isascii():
        for run in re.findall(_RUNS, text):
            yield from _east_asian_candidates(run)
        text = re.sub(_EAST_ASIAN, " , ", text)
    end = 0
    for match in _TOKEN.finditer(text):
        if text[end : match.start()] != " ":
            yield _BREAK
        end = match.end()
        yield from _token_candidates(match[0], is_first=not match.start())


def _token_candidates(token: str, *, is_first: bool) -> Iterator[tuple[str, float]]:
    """Yield the candidates in one token. An identifier such as `max_retries` also yields its parts."""
    parts = [piece for part in re.split("[-_]", token) for piece in fts.camel_case_parts(part) or [part]]
    if len(parts) == 1 or (token.isalnum() and len(token) <= 10 and min(map(len, parts)) < 4):  # SQLite, macOS
        is_capitalised = not token[is_first:].islower()
        score = _shape_score(token.lower()) * (1.3 if is_capitalised else 1)
        yield (token.lower(), score) if score else _BREAK
    else:
        yield _BREAK
        yield from _identifier_candidates(token, parts)


def _identifier_candidates(token: str, parts: list[str]) -> Iterator[tuple[str, float]]:
    scores = [_shape_score(part.lower()) for part in parts]
    if any(char.isdigit() for char in token) and not all(scores):  # An id, such as bd-44d0.
        return
    if len(token) <= _MAX_TAG_LENGTH and len(parts) <= 3 and max(scores) == 1 and min(map(len, parts)) > 1:
        reads_well = not token.isalnum() or (len(parts) == 2 and token[0].isupper())  # max_retries, TypeScript
        yield token.lower(), 0.8 if reads_well else 0.3
    for part, score in zip(parts, scores, strict=True):
        yield _BREAK
        yield (part.lower(), score * 0.6) if score else _BREAK
    yield _BREAK


@lru_cache(maxsize=20_000)
def _shape_score(word: str) -> float:
    """Score a word from 0 to 1 for how much its form alone suggests a good tag."""
    if word in _NEVER_TAGS or not 2 <= len(word) <= _MAX_TAG_LENGTH or word[0].isdigit():
        return 0
    if not word.isalpha():  # s3, utf8, k8s and c++, but no hash or version.
        return 1 if re.fullmatch(r"(?!v\d|p\d)[a-z]+(?:\d{1,3}|\+\+|#)|k8s|i18n|l10n|a11y|e2e", word) else 0
    if fts.is_unspaced(word):
        return 0
    if stem(word) in _vague() or word.endswith("ly"):
        return 0.12
    if word.endswith(("ed", "able", "ful", "ous")) and len(word) > 5:
        return 0.35
    return 0.6 if len(word) == 2 or word.endswith("ing") else 1


@lru_cache(maxsize=1)
def _vague() -> frozenset[str]:
    return frozenset(map(stem, _VAGUE_WORDS.split()))


def _east_asian_candidates(run: str) -> Iterator[tuple[str, float]]:
    """Yield the likely words in a run of Korean, Japanese or Chinese text.

    There is no dictionary, so a word is a run of one script. Long Chinese runs are cut into two or three characters.
    """
    if run[0] >= "\uac00":
        found = [] if run.endswith(("다", "요")) else [(re.sub(_KOREAN_PARTICLE, "", run), 1.0)]
    elif "\u30a1" <= run[0] <= "\u30fc":
        found = [(run, 1.2)]
    else:
        found = []
        for piece in re.split(_CHINESE_FUNCTION_WORDS, run):
            while len(piece) > 1:
                size = 3 if len(piece) == 3 or piece[2:3] in tuple("库器池率性化表") else 2
                found.append((piece[:size], 1.0))
                piece = piece[size:]
    for word, score in found:
        yield word[:_MAX_TAG_LENGTH], score
        yield _BREAK


MIN_TAGS, MAX_TAGS = 3, 5
_RUNNER_UP_SHARE = 0.7
"""After the first `MIN_TAGS` tags, a further tag needs this share of the lowest score among them."""
_MAX_LOOKUPS = 24
"""How many of a note's terms are looked up in the word index."""
# How much one use of a word counts: by where it is, in the first passage, and if the project has it as a tag.
_ROLE_WEIGHTS = {"sentence": 1.0, "item": 0.8, "heading": 0.6, "code": 0.25}
_OPENING_WEIGHT = 3.0
_EXISTING_TAG_WEIGHT = 2.5

Stems = tuple[str, ...]


class Passage(NamedTuple):
    """A sentence, list item, heading or line of code from a note."""

    text: str
    role: Literal["sentence", "item", "heading", "code"]
    under: str = ""
    """The heading directly above it, if any."""


class Keywords(NamedTuple):
    """The result of analysing one note."""

    tags: list[str]
    weights: dict[str, float]
    """The importance of each stem in the note."""


class Lexicon:
    """The word frequencies of a store and the tags of a project.

    Look-ups are cached, so reuse it for a batch of notes.
    """

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        self._counts: dict[str, int] = {}

    def keywords(self, key: str, passages: Sequence[Passage]) -> Keywords:
        """Return the suggested tags and word weights of the note with this key and these passages."""
        weighted = [(key.replace("-", " "), _OPENING_WEIGHT / 2)]
        weighted += [
            (one.text, _ROLE_WEIGHTS[one.role] if index else _OPENING_WEIGHT) for index, one in enumerate(passages)
        ]
        uses, spellings = _term_weights(weighted)
        in_use = self._tags_in(weighted)
        likeliest = sorted(uses, key=lambda term: -uses[term])[:_MAX_LOOKUPS]
        scores = {term: math.log1p(uses[term]) * self._rarity(spellings[term]) for term in likeliest}
        weights = {term[0]: score for term, score in scores.items() if len(term) == 1}
        for term, use in in_use.items():
            spellings[term] = self._tags[term]
            scores[term] = math.log1p(use) * _EXISTING_TAG_WEIGHT * max(self._rarity(spellings[term]), 0.5)
        return Keywords([spellings[term] for term in _best(scores)], weights)

    def completed(self, given: Sequence[str], extracted: Sequence[str]) -> list[str]:
        """Combine the tags `given` by a language model with the `extracted` keywords.

        Tags take the project's spelling, and repeats are dropped. Keywords are added only to reach `MIN_TAGS`.
        """
        tags: dict[Stems, str] = {}
        for index, tag in enumerate([*given, *extracted]):
            term = _term(tag)
            is_repeat = any({*term} >= {*other} or {*term} <= {*other} for other in tags)
            if not is_repeat and len(tags) < (MAX_TAGS if index < len(given) else MIN_TAGS):
                tags[term] = self._tags.get(term, tag)
        return list(tags.values())

    @cached_property
    def _tags(self) -> dict[Stems, str]:
        return {_term(tag): tag for tag in summary_queries.project_tags(self._store, self._project)}

    @cached_property
    def _size(self) -> int:
        return records.approximate_count(self._store) or 1

    def _tags_in(self, weighted: Sequence[tuple[str, float]]) -> dict[Stems, float]:
        """Return the project's tags that occur in the text, in any inflection, with the weight of their uses."""
        found: dict[Stems, float] = {}
        lengths = sorted(set(map(len, self._tags)) - {0})
        for text, weight in weighted if lengths else ():
            stems = stems_of(f"{text} , {' '.join(fts.camel_case_parts(text))}")
            for length in lengths:
                for start in range(len(stems) - length + 1):
                    if (term := tuple(stems[start : start + length])) in self._tags:
                        found[term] = found.get(term, 0) + weight
        return found

    def _rarity(self, spelling: str) -> float:
        """Score a word's rarity, up to 1. A word that almost no record has scores less, as it would group nothing."""
        count = max(min(map(self._count, fts.tokens(spelling)), default=1), 1)
        size, enough = self._size + 20, 3 + self._size / 150
        return math.log(size / max(count, enough)) / math.log(size / enough) * math.pow(min(count / enough, 1), 0.2)

    def _count(self, word: str) -> int:
        if word not in self._counts:
            self._counts[word] = summary_queries.count_records_with_word(self._store, word)
        return self._counts[word]


def _term(spelling: str) -> Stems:
    """Return a tag's stems. C# and C++ are kept whole, since the word index would reduce both to C."""
    return (spelling.lower(),) if spelling.endswith(("+", "#")) else tuple(stems_of(spelling))


def _term_weights(weighted: Sequence[tuple[str, float]]) -> tuple[dict[Stems, float], dict[Stems, str]]:
    """Return each term's total weight and its commonest spelling. A recurring pair of words is a term too."""
    forms: dict[str, float] = {}
    pairs: Counter[Stems] = Counter()
    pair_forms: dict[Stems, tuple[str, float]] = {}
    for text, weight in weighted:
        before = ""
        for word, score in candidates(text):
            if word:
                forms[word] = forms.get(word, 0) + score * (weight if score > 0.2 else min(weight, 1))
            if before and score >= 0.6 and word != before:
                pairs[pair := _term(f"{before} {word}")] += 1
                spelling, use = pair_forms.get(pair, (f"{before}-{word}", 0))
                pair_forms[pair] = spelling, use + weight
            before = word if score >= 1 else ""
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
    """Return the top terms, no two of which share a word. Beyond `MIN_TAGS`, only close runners-up are added."""
    chosen: list[Stems] = []
    for term in sorted(scores, key=lambda term: -scores[term]):
        is_weak = len(chosen) >= MIN_TAGS and scores[term] < _RUNNER_UP_SHARE * scores[chosen[MIN_TAGS - 1]]
        if is_weak or len(chosen) == MAX_TAGS:
            break
        if not any(_overlap(term, other) for other in chosen):
            chosen.append(term)
    return chosen


def _overlap(one: Stems, other: Stems) -> bool:
    return any(a == b or (min(len(a), len(b)) > 4 and (a in b or b in a)) for a in one for b in other)

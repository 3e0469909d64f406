"""The words of a text that could name its subject: in prose, in identifiers and in scripts without spaces."""

import re
from collections.abc import Iterator
from functools import lru_cache

from contextui.core.summaries.common_words import ABBREVIATIONS, FUNCTION_WORDS, VAGUE_WORDS
from contextui.store import words

_NOISE = re.compile(r"\b\w++://\S+|\[secret\]|(?<=\w)['’](?:t|s|ll|re|ve|d|m)\b|(?<=\w)\.(?:py|go|[jt]sx?|rs|md|txt)\b")
_TOKEN = re.compile(r"[^\W_]+(?:[-_][^\W_]+)*(?:\+\+|#)?")
_LONGEST = 24
# Compiled only for text that is not ASCII, since wide ranges take milliseconds.
_EAST_ASIAN = "[\u3005\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]+"
_RUNS = "[\u30a1-\u30fa\u30fc]{2,}|[\u3005\u4e00-\u9fff]{2,}|[\uac00-\ud7af]{2,}"
_CHINESE_JOINTS = (
    "我们|你们|他们|因为|所以|如果|但是|可以|需要|使用|已经|没有|这个|那个|进行|通过|导致|之后|之前|时候|必须|应该|"
    "[的了是在和与或把被也都就而这那很请吗呢]"
)
_KOREAN_PARTICLE = "(?<=..)(?:에서는|에서|으로|에게|[은는이가을를에의와과로도])$"


def stems(text: str) -> list[str]:
    """The text as it is compared with tags and with other sentences."""
    return [stem(token) for token in words.tokens(text)]


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Enough to take `retry`, `retries` and `retrying` for one word. It is never shown."""
    for ending, replacement in (("ies", "y"), ("ied", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""), ("e", "")):
        if word.endswith(ending) and len(word) - len(ending) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(ending) + replacement
            break
    word = word[:-1] if len(word) > 3 and word[-1] == word[-2] else word
    return ABBREVIATIONS.get(word, word)


def candidates(text: str) -> Iterator[tuple[str, float]]:
    """Each possible tag, with how much its shape suggests a subject. An empty one stands for a break in a phrase."""
    text = _NOISE.sub(" , ", text)
    if not text.isascii():
        for run in re.findall(_RUNS, text):
            yield from _east_asian(run)
        text = re.sub(_EAST_ASIAN, " , ", text)
    end = 0
    for match in _TOKEN.finditer(text):
        if text[end : match.start()] != " ":
            yield "", 0
        end = match.end()
        yield from _spaced(match[0], is_first=not match.start())


def _spaced(token: str, *, is_first: bool) -> Iterator[tuple[str, float]]:
    parts = [piece for part in re.split("[-_]", token) for piece in words.humps(part) or [part]]
    if len(parts) == 1 or (token.isalnum() and len(token) <= 10 and min(map(len, parts)) < 4):  # SQLite, macOS
        promise = _promise(token.lower()) * (1.3 if not token[is_first:].islower() else 1)
        yield (token.lower(), promise) if promise else ("", 0)
        return
    promises = [_promise(part.lower()) for part in parts]
    yield "", 0
    if any(char.isdigit() for char in token) and not all(promises):  # An id, such as bd-44d0.
        return
    if len(token) <= _LONGEST and len(parts) <= 3 and max(promises) == 1 and min(map(len, parts)) > 1:
        reads_well = not token.isalnum() or (len(parts) == 2 and token[0].isupper())  # max_retries, TypeScript
        yield token.lower(), 0.8 if reads_well else 0.3
    for part, promise in zip(parts, promises, strict=True):
        yield "", 0
        yield (part.lower(), promise * 0.6) if promise else ("", 0)
    yield "", 0


@lru_cache(maxsize=20_000)
def _promise(word: str) -> float:
    if word in FUNCTION_WORDS or not 2 <= len(word) <= _LONGEST or word[0].isdigit():
        return 0
    if not word.isalpha():  # s3, utf8, k8s and c++, but no hash or version.
        return 1 if re.fullmatch(r"(?!v\d|p\d)[a-z]+(?:\d{1,3}|\+\+|#)|k8s|i18n|l10n|a11y|e2e", word) else 0
    if words.is_unspaced(word):
        return 0
    if stem(word) in _vague() or word.endswith("ly"):
        return 0.12
    if word.endswith(("ed", "able", "ful", "ous")) and len(word) > 5:
        return 0.35
    return 0.6 if len(word) == 2 or word.endswith("ing") else 1


@lru_cache(maxsize=1)
def _vague() -> frozenset[str]:
    return frozenset(map(stem, VAGUE_WORDS))


def _east_asian(run: str) -> Iterator[tuple[str, float]]:
    """Without a dictionary, a word is a run of one script; a long Chinese run is taken two characters at a time."""
    if run[0] >= "\uac00":
        found = [] if run.endswith(("다", "요")) else [(re.sub(_KOREAN_PARTICLE, "", run), 1.0)]
    elif "\u30a1" <= run[0] <= "\u30fc":
        found = [(run, 1.2)]
    else:
        found = []
        for piece in re.split(_CHINESE_JOINTS, run):
            while len(piece) > 1:
                size = 3 if len(piece) == 3 or piece[2:3] in tuple("库器池率性化表") else 2
                found.append((piece[:size], 1.0))
                piece = piece[size:]
    for word, promise in found:
        yield word[:_LONGEST], promise
        yield "", 0

"""Cutting Markdown into sentences, and picking those that sum it up."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from contextui.core.summaries import terms
from contextui.text import lead, shorten

LENGTH = 240
_ITEM = re.compile(r"(?:[-*+>]|\d{1,3}[.)])\s")
_LABEL = re.compile(r"\**[A-Z][\w -]{1,24}\**:")
_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?![a-z(])|(?<=[。！？])")
_TELLING = re.compile(
    r"\b(?:because|instead|cause[sd]?|problem|fix|solution|decided|decision|chose|choice|rationale|summary|goal|"
    r"should|must|fails?|so that)\b",
    re.IGNORECASE,
)


class Passage(NamedTuple):
    text: str
    role: Literal["sentence", "item", "heading", "code"]
    under: str = ""
    """The heading that it comes right after."""


def split(markdown: str) -> list[Passage]:
    passages: list[Passage] = []
    for block in _blocks(markdown):
        under = passages[-1].text if passages and passages[-1].role == "heading" else ""
        if block.role in ("heading", "code"):
            passages.append(block)
            continue
        for sentence in filter(None, _END.split(re.sub(r"\[([^\[\]]+)\]\([^()\s]+\)", r"\1", block.text))):
            passages.append(
                Passage(sentence.replace("**", "") if " **" in f" {sentence}" else sentence, block.role, under)
            )
            under = ""
    return passages


def summary(passages: Sequence[Passage], weights: Mapping[str, float]) -> str:
    """The opening, and then the sentences that say most about the note's subject, in their own order."""
    if len(whole := _joined([passage.text for passage in passages])) <= LENGTH:
        return whole
    prose = [p for p in passages if p.role != "code" and not (p.role == "heading" and len(p.text.split()) < 3)]
    opening, *rest = prose or passages
    chosen = {-1: shorten(opening.text, LENGTH)}
    said = set(terms.stems(opening.text))
    scores = {index: _score(passage, index, weights, said) for index, passage in enumerate(rest[:60])}
    best = max(scores.values(), default=0)
    for index in sorted(scores, key=lambda index: -scores[index]):
        room = LENGTH - len(_joined([*chosen.values(), ""])) - 1
        if scores[index] <= best / 2 or len(chosen) == 3:
            break
        if len(rest[index].text) <= room or (len(chosen) == 1 and room > 100):
            chosen[index] = shorten(rest[index].text, room)
    return _joined([chosen[index] for index in sorted(chosen)])


def _score(passage: Passage, index: int, weights: Mapping[str, float], said: set[str]) -> float:
    stems = set(terms.stems(passage.text))
    if passage.role == "heading" or len(stems) < 4 or len(stems - said) < len(stems) / 2:
        return 0
    substance: float = sum(weights.get(stem, 0) for stem in stems) ** 0.5 / len(stems) ** 0.2
    is_telling = _TELLING.search(f"{passage.under} {passage.text}")
    is_fragment = passage.role == "item" or passage.text.endswith(":")
    spaced = passage.text.split()
    substance *= (sum(word.strip(".,:;()").isalpha() for word in spaced) / len(spaced)) ** 2  # Not paths and flags.
    return substance * (1.5 if is_telling else 1) * (0.55 if is_fragment else 1) * (1 + 2 / (index + 2))


def _joined(texts: Sequence[str]) -> str:
    """A title or an item has no full stop, and would run into the next."""
    stopped = [f"{text}." if text[-1:].isalnum() or text[-1:] in ")`'\"" else text for text in texts[:-1]]
    return re.sub(":$", "…", " ".join([*stopped, *texts[-1:]]).replace("。 ", "。"))


def _blocks(markdown: str) -> Iterator[Passage]:
    """A line goes on in the next only if it looks wrapped, since people also write one thought a line."""
    in_code, open_block = False, None
    for raw in markdown.splitlines():
        line = " ".join(raw.split())
        is_fence = line.startswith(("```", "~~~"))
        in_code ^= is_fence
        is_heading = line.startswith("#") and line.lstrip("#").startswith(" ")
        is_prose = bool(line) and not (in_code or is_fence or is_heading or line.startswith("|"))
        goes_on = is_prose and not (_ITEM.match(line) or _LABEL.match(line))
        if open_block and goes_on and len(open_block.text) > (55 if line[0].islower() else 68):
            open_block = open_block._replace(text=f"{open_block.text} {line}")
            continue
        if open_block:
            yield open_block
            open_block = None
        if is_fence or not line.strip("-=*_|: "):
            continue
        if in_code or line.startswith("|"):
            yield Passage(line, "code")
        elif is_heading or (line.rstrip("*").endswith(":") and len(line) < 25):
            yield Passage(lead(line), "heading")
        elif _ITEM.match(line):
            open_block = Passage(lead(line), "item")
        else:
            open_block = Passage(line, "sentence")
    if open_block:
        yield open_block

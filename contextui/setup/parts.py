"""What `init` can put into a file, and the kind that suits any text: a block between two marks."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from contextui.setup.files import Unusable, line_end

Memo = dict[str, str]
"""What a part must know about a file as it found it, in order to leave it so."""


@dataclass(frozen=True)
class Part(ABC):
    """Adding twice is adding once, and removing undoes it. A missing file is empty text. May raise `Unusable`."""

    path: Path

    label = ""
    mode = 0o600
    """For a file that has to be made."""

    @abstractmethod
    def add(self, text: str, memo: Memo) -> str: ...

    @abstractmethod
    def remove(self, text: str, memo: Memo) -> str: ...

    def is_in(self, text: str) -> bool:
        return self.remove(text, {}) != text


@dataclass(frozen=True)
class Section(Part):
    body: str
    opening: str = ""
    """What a new file must begin with."""

    label = "instructions"
    marks = ("<!-- contextui:begin -->", "<!-- contextui:end -->")

    def add(self, text: str, memo: Memo) -> str:
        block = "\n".join([self.marks[0], self.body, self.marks[1]]).replace("\n", line_end(text))
        if span := self._span(text):
            return text[: span[0]] + block + text[span[1] :]
        return self._placed(text or self.opening, block)

    def remove(self, text: str, memo: Memo) -> str:
        if not (span := self._span(text)):
            return text
        rest = self._cut(text, *span)
        return "" if rest == self.opening else rest

    def _placed(self, text: str, block: str) -> str:
        return appended(text, block)

    def _cut(self, text: str, start: int, end: int) -> str:
        return without(text, start, end)

    def _span(self, text: str) -> tuple[int, int] | None:
        begins, ends = (list(re.finditer(rf"^{re.escape(mark)}(?=[ \t\r]*$)", text, re.M)) for mark in self.marks)
        if not begins and not ends:
            return None
        if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
            raise Unusable(f"it needs one {self.marks[0]} and, after that, one {self.marks[1]}")
        return begins[0].start(), ends[0].end()


def appended(text: str, block: str) -> str:
    """After an empty line. A text with no final line end still has none, which is how `without` knows."""
    newline = line_end(text)
    if not text:
        return block + newline
    return text + newline + block + newline if text.endswith("\n") else text + 2 * newline + block


def without(text: str, start: int, end: int) -> str:
    newline, head, tail = line_end(text), text[:start], text[end:]
    if head.endswith("\n" + newline):
        head = head.removesuffix(newline)
    return head + re.sub(r"\A[ \t]*\r?\n", "", tail) if tail else head.removesuffix(newline)

"""Reading a plan's steps from Markdown: its numbered headings, or else its nested lists."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import dedent
from typing import TYPE_CHECKING

from contextui.errors import BadInput
from contextui.memory.work import headings
from contextui.memory.work.headings import NO_WORK, Heading
from contextui.store.records import Fields
from contextui.text import shorten
from contextui.vocabulary import MAX_DEPTH, MAX_TITLE_LENGTH

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Block

_CHECKBOX = re.compile(r"\[([ xX])\]\s+")
_LISTS = ("bullet_list", "ordered_list")


@dataclass
class Step:
    title: str = ""
    paragraphs: list[str] = field(default_factory=list)
    done: bool = False
    children: list["Step"] = field(default_factory=list)

    @property
    def description(self) -> str:
        return "\n\n".join(self.paragraphs)

    @property
    def status(self) -> str:
        return "closed" if self.done else "open"

    @property
    def short_title(self) -> str:
        return shorten(self.title, MAX_TITLE_LENGTH)

    def as_issue(self) -> Fields:
        """A title that has to be cut is kept whole in the description."""
        whole = [] if self.short_title == self.title else [self.title]
        return {"title": self.short_title, "description": "\n\n".join([*whole, *self.paragraphs]) or None}


@dataclass
class Outline:
    steps: list[Step]
    success_criteria: str
    """The section under a heading of that name, else under one such as Verification. Its list holds no steps."""


def parse(markdown: str) -> Outline:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    source = markdown.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # A list takes two levels of the parser's nesting; one level more than ours lets us see the excess.
    tokens = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_DEPTH + 6}).disable("inline").parse(source)
    return _Reader(source.split("\n")).outline(list(_sections(SyntaxTreeNode(tokens).children)))


def _sections(blocks: Sequence["Block"]) -> Iterator[tuple[Heading, list["Block"]]]:
    """Each heading with its blocks, of which it is the first. What comes before any goes with the title."""
    starts = [index for index, block in enumerate(blocks) if block.type == "heading"]
    read = headings.read([(int(blocks[index].tag[1]), blocks[index].children[0].content) for index in starts])
    for heading, start, end in zip([Heading(0, "", "title"), *read], [0, *starts], [*starts, None], strict=True):
        yield heading, list(blocks[start:end])


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def outline(self, sections: list[tuple[Heading, list["Block"]]]) -> Outline:
        by_headings = any(heading.role == "step" for heading, _ in sections)
        plan = Step()
        within: list[tuple[int, Step]] = []
        aside: dict[str, list[Block]] = {role: [] for role in NO_WORK}
        for heading, blocks in sections:
            within = [(level, step) for level, step in within if level < heading.level]
            if heading.role == "step":
                step = Step(heading.text)
                (within[-1][1] if within else plan).children.append(step)
                within.append((heading.level, step))
                self._fill(step, blocks[1:], len(within), bullets_are_steps=False)
            elif within and heading.role in NO_WORK:
                _describe(within[-1][1], self._source(blocks))
            elif within:
                self._fill(within[-1][1], blocks, len(within), bullets_are_steps=False)
            elif heading.role in NO_WORK:
                aside[heading.role] += blocks[1:]
            elif not by_headings or heading.role != "other":
                self._fill(plan, blocks, 0, bullets_are_steps=not by_headings)
        if not plan.children:  # The plan is about testing.
            self._fill(plan, aside.pop("checks"), 0, bullets_are_steps=True)
        return Outline(plan.children, self._source(aside["criteria"] or aside.get("checks", [])))

    def _fill(self, step: Step, blocks: Sequence["Block"], depth: int, *, bullets_are_steps: bool) -> None:
        for block in blocks:
            if block.type in _LISTS:
                details = []
                for item in block.children:
                    if bullets_are_steps or block.type == "ordered_list" or _has_checkbox(item):
                        step.children += self._steps(item, depth + 1, bullets_are_steps=bullets_are_steps)
                    else:
                        details.append(self._source([item]))
                _describe(step, "\n".join(details))
            elif block.type == "blockquote":
                self._fill(step, block.children, depth, bullets_are_steps=bullets_are_steps)
            elif depth == 0:
                continue  # The plan's own text stays in its body.
            elif block.type in ("fence", "code_block"):
                _describe(step, f"```{block.info}\n{block.content}```")
            elif block.type != "hr":
                _add_text(step, block.children[0].content if block.children else block.content)

    def _steps(self, item: "Block", depth: int, *, bullets_are_steps: bool) -> list[Step]:
        if depth > MAX_DEPTH:
            raise BadInput(f"Trees are at most {MAX_DEPTH} deep. Flatten the list.")
        step = Step()
        self._fill(step, item.children, depth, bullets_are_steps=bullets_are_steps)
        if not step.title and step.paragraphs:
            step.title, _, rest = step.description.partition("\n")
            step.paragraphs = [rest]
        return [step] if step.title else step.children

    def _source(self, blocks: Sequence["Block"]) -> str:
        texts = (dedent("\n".join(self._lines[slice(*block.map)])).strip("\n") for block in blocks if block.map)
        return "\n\n".join(texts).strip()


def _has_checkbox(item: "Block") -> bool:
    opening = next((node.content for node in item.walk() if node.type == "inline"), "")
    return bool(_CHECKBOX.match(opening))


def _add_text(step: Step, text: str) -> None:
    if not step.title:
        if box := _CHECKBOX.match(text):
            step.done, text = box[1] != " ", text[box.end() :]
        step.title, _, text = text.partition("\n")
    _describe(step, text)


def _describe(step: Step, text: str) -> None:
    if text.strip():
        step.paragraphs.append(text.strip())

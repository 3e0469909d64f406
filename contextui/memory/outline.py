"""Reading a plan's steps from a nested Markdown list."""

import re
from dataclasses import dataclass, field

from contextui.errors import BadInput
from contextui.vocabulary import MAX_DEPTH

_CHECKBOX = re.compile(r"\[([ xX])\]\s+")
_CRITERIA = re.compile(r"(success|acceptance) criteria:?", re.IGNORECASE)
_PROSE = re.compile(
    r"(key |critical |open |known |relevant |affected )?(risks?|notes?|context|background|(non-?)?goals|assumptions|"
    r"constraints|questions|references|alternatives|decisions|trade-?offs|files|out of scope|overview|summary)"
    r"( considered| and mitigations?| to (change|modify))?:?",
    re.IGNORECASE,
)


@dataclass
class Step:
    title: str = ""
    description: str = ""
    done: bool = False
    children: list["Step"] = field(default_factory=list)


@dataclass
class Outline:
    steps: list[Step]
    success_criteria: str
    """The section under a heading of that name. Its list holds no steps."""


def parse(markdown: str) -> Outline:
    from markdown_it import MarkdownIt

    source = markdown.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # A list takes two levels of the parser's nesting; one level more than ours lets us see the excess.
    tokens = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_DEPTH + 6}).disable("inline").parse(source)
    lines = source.split("\n")
    stack = [Step()]
    criteria: list[str] = []
    in_criteria = in_prose = False
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            heading = tokens[index + 1].content.strip("*_ ")
            in_criteria, in_prose = bool(_CRITERIA.fullmatch(heading)), bool(_PROSE.fullmatch(heading))
        elif in_prose:
            continue
        elif in_criteria:
            if token.level == 0 and token.map:
                criteria += lines[slice(*token.map)]
        elif token.type == "list_item_open":
            if len(stack) > MAX_DEPTH:
                raise BadInput(f"Trees are at most {MAX_DEPTH} deep. Flatten the list.")
            stack.append(Step())
        elif token.type == "list_item_close":
            step = stack.pop()
            stack[-1].children += [step] if step.title else step.children
        elif len(stack) > 1 and token.content:
            _add_text(stack[-1], token.content if token.type == "inline" else f"```{token.info}\n{token.content}```")
    return Outline(stack[0].children, "\n".join(criteria).strip())


def _add_text(step: Step, text: str) -> None:
    if not step.title:
        if box := _CHECKBOX.match(text):
            step.done, text = box[1] != " ", text[box.end() :]
        step.title, _, text = text.partition("\n")
    step.description = f"{step.description}\n\n{text.strip()}".strip()

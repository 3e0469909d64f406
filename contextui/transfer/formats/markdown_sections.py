"""Dividing a Markdown text into sections, and choosing each one's kind of note."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from contextui.markdown import code_blocks
from contextui.transfer.formats.markdown_text import without_code, without_paste_artifacts

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_LABEL_LENGTH = 80
_LABEL_LEVEL = 2
_OWN_BLOCK = re.compile(r"^<!-- contextui:(begin|end) -->[ \t]*$", re.MULTILINE)
_NOT_KNOWLEDGE = re.compile(
    r"^(?:(?:[-*] )?@(?:[~./][^\s]*|[^\s]+\.(?:mdc?|markdown|txt|json|toml|ya?ml)|[A-Z]+)"
    r"|This file provides guidance to [^\n]{0,80} when working (?:with|in|on) [\w ]{0,40}\.)[ \t]*(?:\n|\Z)",
    re.MULTILINE,
)
"""A line that imports another file, or the sentence that clients put at the top of a new rule file."""
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.DOTALL)
_MARKER = r"\s*+(?:(?:[-*+]|\d+[.)])(?: +\[ \])?(?: +|$))?"
_FILLER = re.compile(
    rf"\s*#+(?: .*)?|[\s=*_|:-]*|{_MARKER}(?:[*_]*+[\w ]{{1,40}}[*_]*+:[*_]*+ *+)?[*_]*+"
    r"(?:\[[^\[\]]*\]|\{\{?[^{}\":]*\}\}?|TODO|TBD|N/A|\.\.\.|…|\(?to be [\w ]{1,30}\)?)[*_.]*"
    rf"|{_MARKER}(?:\*\*)?(?:\[[^\[\]]*\]\(#[^()]*\)|</?[\w-]+>|)(?:\*\*)?",
    re.IGNORECASE,
)
"""A line that says nothing by itself: a heading, a rule, a placeholder, an entry of a table of contents or a tag."""
_INDEX_ENTRY = re.compile(rf"{_MARKER}(?:\*\*)?\[[^\]]*\]\([^)]+\.md(?:#[^)]*)?\).*")
_CONTENTS = re.compile(r"\W*(?:table of contents|contents|toc)\W*", re.IGNORECASE)
_DECISION = re.compile(r"decision(?: outcome)?", re.IGNORECASE)
_RECORD_PART = re.compile(
    r"status|date|context|problem|decision|rationale|consequences|consider|options|alternatives|pros|implementation",
    re.IGNORECASE,
)
_MEMORIES = re.compile(r"(?:\w+ )?(?:added|saved) memories|memories", re.IGNORECASE)
MEMORY_LIST = re.compile(r"^#+ +(?:(?:\w+ )?(?:added|saved) )?memories *$", re.IGNORECASE | re.MULTILINE)

_CURRENT_WORK = (
    r"(?:current|active) (?:work focus|work|focus|task|sprint)s?|current (?:project )?(?:status|state|progress)"
    r"|active context|recent (?:change|work|update)s?|(?:immediate )?next steps?|to ?dos?(?: list)?"
    r"|(?:(?:project|product|development|implementation) )?(?:roadmap|progress)|(?:work )?in progress"
    r"|(?:what s |what is )?left to (?:build|do)"
    r"|future (?:work|plan|idea|feature|improvement|enhancement|consideration|direction)s?"
)
_PROGRESS = re.compile(
    rf"(?:{_CURRENT_WORK})(?: (?:and )?(?:{_CURRENT_WORK}))*|(?:open|pending) (?:decision|question)s(?: .*)?"
)
"""A whole heading that is about current work. One that only mentions such words may be above lasting rules."""
_ASIDE = re.compile(r"\([^()]*\)|(?::| [-–—] ).*|\d+")
"""The parts of a heading that do not change its subject, as in `3. Next steps (June)` or `Current focus: refunds`."""
_KINDS = {
    "error": r"gotchas?|pitfalls?|known (?:issue|bug|problem|limitation)s?|troubleshooting|caveats?|workarounds?"
    r"|common (?:issue|error|mistake|problem)s|footguns?",
    "decision": r"(?<!open )(?<!pending )decisions|decision log",
    "command": r"commands?|scripts",
    "config": r"config(?:uration)?|settings|environment|env vars",
    "fact": r"patterns|preferences|conventions|learnings|lessons",
}
_INHERITED = ("error", "progress", "decision")
"""The kinds that a heading passes on to a subsection with any ordinary heading."""
_SHELL = re.compile(r"\s*[`~]+ *(?:bash|sh|shell|zsh|console|powershell|ps1|cmd|bat)\b")


class Heading(NamedTuple):
    """A heading, with the index of its first line and of the line after it."""

    level: int
    text: str
    start: int
    end: int


class Section(NamedTuple):
    """A part of a text that can stand alone."""

    headings: tuple[str, ...]
    """Its own heading, after those that it is under."""
    start: int
    """The index of its first line."""
    text: str
    is_memory: bool = False
    """Whether it is one item of a list of independent memories."""

    @property
    def name(self) -> str:
        digest = f" #{hashlib.blake2b(self.text.encode(), digest_size=3).hexdigest()}" if self.is_memory else ""
        return " › ".join(self.headings) + digest


class Document:
    """A Markdown text, parsed when first needed. It is always divided under the paths of headings in `divided`."""

    def __init__(self, text: str, divided: Collection[tuple[str, ...]] = ()) -> None:
        self.text, self.lines, self._divided = text, text.split("\n"), divided

    @cached_property
    def headings(self) -> list[Heading]:
        """The headings. In a text with no subheadings, a short line that introduces a list counts as one."""
        found, labels = [], []
        for index, token in enumerate(tokens := self._tokens):
            if token.level or not token.map or token.type not in ("heading_open", "paragraph_open"):
                continue
            text = _plain(tokens[index + 1].content)
            is_label = len(text) <= _MAX_LABEL_LENGTH and "\n" not in text and not text.endswith(".")
            if token.type == "heading_open" and (token.markup[0] == "#" or is_label):  # Else a rule follows prose.
                found.append(Heading(int(token.tag[1]), text, *token.map))
            elif is_label and any(one.type.endswith("list_open") for one in tokens[index + 3 : index + 4]):
                labels.append(Heading(_LABEL_LEVEL, text, *token.map))
        is_flat = [one.level for one in found] in ([], [1])
        return sorted(found + labels, key=lambda one: one.start) if is_flat and len(labels) > 2 else found

    def between(self, start: int, end: int) -> str:
        return re.sub(r"\A\s*\n", "", "\n".join(self.lines[start:end])).rstrip()

    def under(self, heading: Heading) -> str:
        """Return the text under a heading, with its subsections."""
        later = (one.start for one in self.headings if one.start > heading.start and one.level <= heading.level)
        return self.between(heading.end, next(later, len(self.lines)))

    def sections(self, length: int, *, is_memory_list: bool = False) -> list[Section]:
        """Return the sections that say something.

        A section keeps its subsections unless it is longer than `length`, or they are of different kinds.
        """
        found = self._divide((), 0, len(self.lines), self.headings, length, is_memory_list)
        return [one for one in found if has_content(one.text) and not any(map(_CONTENTS.fullmatch, one.headings[-1:]))]

    @cached_property
    def _tokens(self) -> list["Token"]:
        return _parser().parse(without_paste_artifacts(self.text))

    @cached_property
    def _items(self) -> dict[int, int]:
        """The end of each outermost item of a bulleted list, by its start."""
        items = (one for one in self._tokens if one.type == "list_item_open" and one.level == 1 and not one.info)
        return {one.map[0]: one.map[1] for one in items if one.map}

    def _divide(
        self, path: tuple[str, ...], start: int, end: int, inner: Sequence[Heading], length: int, is_memory_list: bool
    ) -> Iterator[Section]:
        has_kinds = any(_named_kind(one.text) in _INHERITED or _MEMORIES.fullmatch(one.text) for one in inner)
        must_divide = has_kinds or is_memory_list or path in self._divided
        is_whole = len(self.between(start, end)) <= length and not must_divide
        if path and inner and [one.level for one in inner if _DECISION.fullmatch(one.text)] == [inner[0].level]:
            # An entry in a log of decisions would lose its status if it were divided.
            is_whole |= all(one.level > inner[0].level or _RECORD_PART.match(one.text) for one in inner)
        children: list[int] = []
        for index, heading in enumerate(() if is_whole else inner):
            if not children or heading.level <= inner[children[-1]].level:
                children.append(index)
        own_end = inner[0].start if children else end
        if is_memory_list or any(map(_MEMORIES.fullmatch, path[-1:])):
            yield from self._memories(path, start, own_end)
        else:
            yield Section(path, start, _without_rule(self.between(start, own_end)))
        for index, after in pairwise([*children, len(inner)]):
            child, stop = inner[index], inner[after].start if after < len(inner) else end
            below = inner[index + 1 : after]
            yield from self._divide((*path, child.text), child.end, stop, below, length, is_memory_list)

    def _memories(self, path: tuple[str, ...], start: int, end: int) -> list[Section]:
        """Return a section for each item of a list. Items that depend on other text stay together with it."""
        items, line = [], start
        while line < end:
            if stop := self._items.get(line):
                items.append(Section(path, line, self.between(line, stop), is_memory=True))
            elif not _FILLER.fullmatch(self.lines[line]):
                return [Section(path, start, _without_rule(self.between(start, end)))]
            line = max(stop or 0, line + 1)
        return [item for item in items if not _INDEX_ENTRY.fullmatch(item.text)]


def knowledge(text: str) -> str:
    """Remove contextui's own instructions and the lines that import other files, unless they are in a code block."""
    if "@" not in text and "contextui:" not in text and "provides guidance" not in text:
        return text
    prose = without_code(text)
    spans = [match.span() for match in _NOT_KNOWLEDGE.finditer(prose)]
    marks = pairwise(_OWN_BLOCK.finditer(prose))
    spans += [(begin.start(), end.end()) for begin, end in marks if (begin[1], end[1]) == ("begin", "end")]
    parts, position = [], 0
    for start, end in sorted(spans):
        parts.append(text[position:start])
        position = max(position, end)
    return "".join([*parts, text[position:]])


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text)


def has_content(text: str) -> bool:
    """Return whether a text has more than headings, comments, a table of contents and placeholders."""
    lines = re.sub(r"(?m)^.+\n=+[ \t]*$", "", without_comments(text)).split("\n")
    return not all(_FILLER.fullmatch(line.rstrip()) for line in lines)


def is_index(text: str) -> bool:
    """Return whether a text has only headings and a list of links to other files."""
    return "](" in text and all(_INDEX_ENTRY.fullmatch(line) or _FILLER.fullmatch(line) for line in text.split("\n"))


def kind_of(names: Sequence[str], text: str) -> str | None:
    """Return the kind of note that a section's names suggest, if any. They are its file's name and its headings."""
    kinds = [kind for name in reversed(names) if (kind := _named_kind(name))]
    if inherited := next((kind for kind in kinds if kind in _INHERITED), None):
        # A memory bank keeps what was learned among its progress.
        return "fact" if inherited == "progress" and kinds[0] == "fact" else inherited
    shell = sum((end or len(text)) - start for _, start, end in code_blocks(text) if _SHELL.match(text, start))
    if kinds and (kinds[0] != "command" or "`" in text):
        return kinds[0]
    return "command" if 2 * shell > len(text) else None


@lru_cache
def _named_kind(name: str) -> str | None:
    words = _words(name)
    kind = next((kind for kind, pattern in _KINDS.items() if re.search(rf"\b(?:{pattern})\b", words)), None)
    return "progress" if kind != "error" and _PROGRESS.fullmatch(_words(_ASIDE.sub("", name))) else kind


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _plain(heading: str) -> str:
    return without_comments(heading).replace("**", "").strip().rstrip(":：")


def _without_rule(text: str) -> str:
    """Remove the horizontal rule that separates a section from the next."""
    rest, _, last = text.rpartition("\n")
    return rest.rstrip() if re.fullmatch(r"-{3,}|\*{3,}|_{3,}", last) else text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")

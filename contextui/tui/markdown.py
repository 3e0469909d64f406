"""Markdown, rendered so that code-like text stays as it was written."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.segment import Segment
from rich.text import Text

from contextui.text import visible

# These would swallow `Vec<T>`, backslashes and `[name]: value`, or decode `&#x202e;` after it was made safe.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": 200})
    .enable(["table", "strikethrough"])
    .disable(["entity", "escape", "reference", "image", "autolink", "link"])
)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.text.plain, style="markdown.h2")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(Text(self.text.plain.rstrip("\n"), style="markdown.code"), (0, 0, 0, 2))


class Document(Markdown):
    elements = {**Markdown.elements, "heading_open": _Heading, "fence": _Code, "code_block": _Code}

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(visible(source))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"
            elif token.markup.startswith("_"):  # As in __init__.py.
                token.type, token.tag, token.content = "text", "", token.markup

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = iter(super().__rich_console__(console, options))
        if (first := next(parts, None)) not in (None, Segment.line()):  # Rich puts an empty line before any list.
            yield first or ""
        yield from parts

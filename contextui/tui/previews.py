"""Renders records, diffs and Markdown for the preview and the detail views."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from contextui.actions import checkpoints, records
from contextui.actions.history import FieldChange, RecordChange, diff_lines
from contextui.actions.records import Details, Value
from contextui.actions.workspace import Workspace
from contextui.model import documents
from contextui.model.items import Checkpoint, Item, Note, Plan
from contextui.model.past import PastCommit, PastConversation, commit_source, conversation_source
from contextui.text import counted, quoted, visible, visible_line
from contextui.tui.keymap import Keymap
from contextui.tui.text import KIND_ROLES, highlight_changes, is_inactive, paragraph
from contextui.tui.themes import RoleStyles

if TYPE_CHECKING:
    from contextui.actions.drift import Change


# Rendering Markdown takes time in proportion to its length. So a preview shows only the start of a text, and a very
# long text is shown plain.
_PREVIEW_CHARACTERS = 3_000
_MAX_MARKDOWN_CHARACTERS = 30_000
_MAX_CHANGES, _MAX_LINES, _MAX_NOTES = 100, 200, 200
_PREVIEW_CITATIONS, _PREVIEW_CODE_LINES, _MAX_CITATIONS = 4, 12, 20  # Other citations are only named.
_MAX_INLINE_VALUE = 39  # A change to a longer value is shown as a diff.
_CHANGE_SIGNS = {"added": ("+", "success"), "removed": ("-", "error"), "changed": ("~", "warning")}
_LINE_ROLES = {"+": "success", "-": "error"}


# HTML and the disabled rules would swallow `Vec<T>`, backslashes and `[name]: value`, or decode `&#x202e;` into a
# control character after the text was sanitised.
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
    """Markdown, rendered so that code-like text stays as it was written."""

    elements = {**Markdown.elements, "heading_open": _Heading, "fence": _Code, "code_block": _Code}

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(visible(source))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"
            elif token.markup.startswith("_"):  # Keep the underscores in names such as __init__.py.
                token.type, token.tag, token.content = "text", "", token.markup

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts = iter(super().__rich_console__(console, options))
        if (first := next(parts, None)) not in (None, Segment.line()):  # Rich puts an empty line before any list.
            yield first or ""
        yield from parts


def heading(item: Item) -> str:
    """Return the title for the border around a record: its id, after its key if it has one."""
    return f"{item.key} · {item.id}" if isinstance(item, Note) and item.key else item.id


def record(
    space: Workspace, styles: RoleStyles, item: Item, *, whole: bool, keymap: Keymap | None = None
) -> Iterator[RenderableType]:
    """Yield the preview of a record. Unless `whole`, long texts are cut. With a `keymap`, it also suggests keys."""
    (details,) = records.details(space, [item], with_contents=False)
    if isinstance(item, Note):
        yield from _note(space, styles, item, details, whole=whole, keymap=keymap)
        return
    yield from _header(styles, details)
    is_resumable = isinstance(item, Checkpoint) and not item.deleted
    if is_resumable:
        yield from _resumption(space, styles, item)
    for name, text in documents.sections(item):
        if not (is_resumable and name == "Remaining Work"):
            yield from _section(styles, name)
            yield _markdown(styles, text, whole=whole)
    if isinstance(item, Checkpoint):
        yield from _contents(space, styles, item, whole=whole)


def note_text(styles: RoleStyles, note: Note) -> Iterator[RenderableType]:
    """Yield a note's metadata and text, without links or anything derived."""
    yield _facts(styles, note)
    yield from sections(styles, note)


def sections(styles: RoleStyles, item: Item, *, without: str = "") -> Iterator[RenderableType]:
    """Yield a record's texts, each under its heading, apart from the one headed `without`."""
    for name, text in documents.sections(item):
        if name != without:
            yield from _section(styles, name)
            yield _markdown(styles, text, whole=True)


def cited_code(
    space: Workspace, styles: RoleStyles, note: Note, *, whole: bool = False, keymap: Keymap | None = None
) -> Iterator[RenderableType]:
    """Yield the code that a note cites as it is now, with line numbers. Unless `whole`, only its first lines."""
    if not note.files:
        return
    from contextui.actions.cited_code import Excerpt, citations, read

    most, max_lines = (_MAX_CITATIONS, _MAX_LINES) if whole else (_PREVIEW_CITATIONS, _PREVIEW_CODE_LINES)
    for index, citation in enumerate(citations(space, note)):
        place = citation.place
        lines, remark = read(space, note, citation, max_lines) if index < most else Excerpt({})
        if index <= most:
            yield Text()
        yield paragraph(
            styles,
            ("≠ " if citation.change and note.drifted else "", "bold warning"),
            (str(place), "bold primary"),
            (
                f"  lines {place.first}-{place.last}" if place.symbol and lines and place.first != place.last else "",
                "muted",
            ),
            _key(keymap if whole and not index else None, "open_code", "opens"),
        )
        digits = len(str(max(lines, default=0)))
        for number, text in lines.items():
            yield _line(styles, (f"{number:>{digits}}  ", "muted"), (text, "plain"))
        if remark:
            yield paragraph(styles, (f"… {remark}" if lines else remark, "muted"))


def source_name(space: Workspace, note: Note) -> tuple[str, str] | None:
    """Return a name and a title for the conversation or commit that a note was learned from, if it names one."""
    if not note.source or not note.source.startswith((conversation_source(""), commit_source(""))):
        return None
    from contextui.actions import timeline

    match timeline.find(space, note.source):
        case PastConversation() as found:
            return f"a conversation with {found.client}", quoted(found.title)
        case PastCommit() as found:
            return f"commit {found.commit[:7]}", quoted(found.subject)
    return f"a {note.source.partition(':')[0]}", "that has not been read on this machine"


def learned_from(space: Workspace, styles: RoleStyles, note: Note, keymap: Keymap | None) -> Iterator[RenderableType]:
    """Yield the line that names a note's source, if it has one."""
    label = ("learned from ", "muted")
    if source := source_name(space, note):
        yield paragraph(
            styles, label, (source[0], "primary"), (f" {source[1]}", "plain"), _key(keymap, "follow", "opens")
        )
    elif note.source:
        yield paragraph(styles, label, (note.source, "plain"))


def code_change(styles: RoleStyles, change: "Change") -> Iterator[RenderableType]:
    """Yield the diff of some code that a note cites."""
    yield paragraph(styles, (change.heading, "bold warning"))
    grid = _diff_grid(2)
    lines = [("", line) if line[0] == "@" else (line[0], line[1:].expandtabs(4)) for line in change.diff]
    for sign, text in _diff_texts(styles, lines):
        grid.add_row(paragraph(styles, (sign, _LINE_ROLES.get(sign, "muted"))), text)
    yield grid
    if change.remark:
        yield paragraph(styles, (change.remark, "muted"))


def changes(styles: RoleStyles, listed: Sequence[RecordChange], total: int | None = None) -> Iterator[RenderableType]:
    """Yield the changes to records, field by field. If `listed` is incomplete, `total` is the full count."""
    for change in listed[:_MAX_CHANGES]:
        sign, role = _CHANGE_SIGNS[change.change]
        yield _line(styles, (f"{sign} ", f"bold {role}"), (f"{change.id} ", role), (change.title, "bold"))
        for field in change.fields:
            yield from _field_change(styles, field)
        if change.fields:
            yield Text()
    if (left_out := (total or len(listed)) - min(len(listed), _MAX_CHANGES)) > 0:
        yield paragraph(styles, (f"… and {counted(left_out, 'more record')}", "muted"))


def bullets(styles: RoleStyles, lines: Sequence[str], total: int) -> RenderableType:
    """Return a list of lines, which are the first of `total`."""
    grid = _diff_grid(2)
    for line in lines:
        grid.add_row(paragraph(styles, ("• ", "muted")), paragraph(styles, (line, "plain")))
    if total > len(lines):
        grid.add_row("", paragraph(styles, (f"… and {total - len(lines):,} more", "muted")))
    return grid


def warnings(styles: RoleStyles, sentences: Sequence[str]) -> Iterator[RenderableType]:
    for sentence in sentences:
        yield paragraph(styles, (f"! {sentence}", "warning"))


def _note(
    space: Workspace, styles: RoleStyles, note: Note, details: Details, *, whole: bool, keymap: Keymap | None
) -> Iterator[RenderableType]:
    """Yield a note's text first, then who saved it, when and why, and then its code. Only warnings come before it."""
    if note.drifted:
        yield paragraph(styles, ("≠ The code that it cites has changed.", "warning"), _key(keymap, "drift", "reviews"))
    if is_inactive(note):
        yield paragraph(styles, ("✗ This note is no longer in force.", "warning"))
    yield _markdown(styles, note.body, whole=whole)
    yield Text()
    yield _facts(styles, note)
    yield from _relations(styles, details)
    yield from learned_from(space, styles, note, keymap)
    summary = None if note.deleted else details.summary
    if summary and summary.saves_reading:
        yield paragraph(styles, ("model's summary ", "muted"), (summary.text, "plain"))
    for name, text in documents.sections(note):
        if name not in (None, "Files"):
            yield from _section(styles, name)
            yield _markdown(styles, text, whole=whole)
    yield from cited_code(space, styles, note, whole=whole, keymap=keymap)
    for change in details.drift:
        yield Text()
        yield from code_change(styles, change)
    if summary and details.value:
        yield Text()
        yield paragraph(styles, (_use(details.value), "muted"))
    if summary and summary.new_tags:
        tags = " ".join(f"#{tag}" for tag in summary.new_tags)
        yield paragraph(styles, ("suggested ", "muted"), (tags, "secondary"), _key(keymap, "accept_tags", "accepts"))


def _use(value: Value) -> str:
    """Return a sentence about how much a note has been used."""
    *reasons, last_use = value.value_reasons
    sentence = ", ".join([*reasons, last_use] if value.reads else [*reasons, "not read yet"])
    return f"{sentence[0].upper()}{sentence[1:]}."


def _header(styles: RoleStyles, details: Details) -> Iterator[RenderableType]:
    """Yield the lines above the text of a record that has a title."""
    item = details.item
    yield paragraph(styles, (item.title, "bold"))
    yield _facts(styles, item)
    if isinstance(item, Plan) and item.next:
        yield paragraph(styles, ("next  ", "muted"), (f"{item.next.id} ", "primary"), (item.next.title, "plain"))
    yield from _relations(styles, details)


def _relations(styles: RoleStyles, details: Details) -> Iterator[RenderableType]:
    for relation in details.relations:
        title = (relation.title, "muted" if relation.closed else "plain")
        yield paragraph(styles, (f"{relation.label} ", "muted"), (f"{relation.id} ", "primary"), title)


def _line(styles: RoleStyles, *parts: tuple[str, str]) -> Text:
    return Text.assemble(
        *((visible_line(text), styles[role]) for text, role in parts), no_wrap=True, overflow="ellipsis"
    )


def _section(styles: RoleStyles, name: str | None) -> Iterator[RenderableType]:
    yield Text()
    if name:
        yield paragraph(styles, (name, "bold " + {"Failed": "error", "Worked": "success"}.get(name, "primary")))


def _facts(styles: RoleStyles, item: Item) -> Text:
    first, *rest = documents.facts(item)
    parts = [(first, KIND_ROLES.get(first, "secondary"))]
    for fact in rest:
        parts += [
            ("\n" if fact is item.actor else " · ", "faint"),
            (fact, "accent" if fact.startswith("#") else "muted"),
        ]
    return paragraph(styles, *parts)


def _key(keymap: Keymap | None, action: str, verb: str) -> tuple[str, str]:
    key = keymap and keymap.label(action)
    return f"  [{key}] {verb}" if key else "", "muted"


def _markdown(styles: RoleStyles, text: str, *, whole: bool) -> RenderableType:
    if not whole and len(text) > _PREVIEW_CHARACTERS:
        return Document(text[:_PREVIEW_CHARACTERS] + "…")
    return Document(text) if len(text) <= _MAX_MARKDOWN_CHARACTERS else paragraph(styles, (text, "plain"))


def _resumption(space: Workspace, styles: RoleStyles, checkpoint: Item) -> Iterator[RenderableType]:
    resumed = checkpoints.preview_resume(space, checkpoint.uid)
    yield from warnings(styles, resumed.warnings)
    if resumed.remaining:
        yield from _section(styles, "Remaining Work")
    for work in resumed.remaining:
        if work.outcome == "open":
            yield paragraph(styles, ("○ ", "muted"), (work.text, "plain"))
        else:
            sign = ("✓ ", "success") if work.outcome == "done" else ("✗ ", "muted")
            yield paragraph(styles, sign, (f"{work.text} ({work.remark})", "muted"))


def _contents(space: Workspace, styles: RoleStyles, checkpoint: Checkpoint, *, whole: bool) -> Iterator[RenderableType]:
    git = checkpoint.git
    if git.changed_files:
        yield from _section(styles, "Changed files")
        yield paragraph(styles, ("\n".join(git.changed_files[:_MAX_NOTES]), "muted"))
    if 0 < checkpoint.note_count <= _MAX_NOTES or (whole and checkpoint.note_count):
        yield from _section(styles, f"Holds {counted(checkpoint.note_count, 'note')}")
        for note in checkpoints.held_notes(space, checkpoint.uid, _MAX_NOTES):
            yield _line(styles, (f"{note.id} ", "muted"), (note.title, "plain"))
        if checkpoint.note_count > _MAX_NOTES:
            yield paragraph(styles, (f"… and {checkpoint.note_count - _MAX_NOTES:,} more", "muted"))


def _field_change(styles: RoleStyles, change: FieldChange) -> Iterator[RenderableType]:
    sides = [text for text in (change.before, change.after) if text is not None]
    if change.field not in ("body", "description") and all(
        len(text) <= _MAX_INLINE_VALUE and "\n" not in text for text in sides
    ):
        yield _short_change(styles, change)
        return
    if change.field != "body":
        yield paragraph(styles, (f"    {change.label}:", "muted"))
    lines = diff_lines(change)
    grid = _diff_grid(4)
    if len(lines) > _MAX_LINES:
        lines = [*lines[:_MAX_LINES], ("…", "")]
    for sign, text in _diff_texts(styles, lines):
        grid.add_row(paragraph(styles, (f"  {sign} ", _LINE_ROLES.get(sign, "muted"))), text)
    yield grid


def _diff_texts(styles: RoleStyles, lines: Sequence[tuple[str, str]]) -> list[tuple[str, Text]]:
    """Style the lines of a diff, each given with its sign, and highlight the words that changed."""
    texts = [
        (sign, paragraph(styles, (text[:_PREVIEW_CHARACTERS], _LINE_ROLES.get(sign, "muted")))) for sign, text in lines
    ]
    for _, group in groupby(texts, key=lambda line: line[0] in _LINE_ROLES):
        run = list(group)
        highlight_changes(styles, *([text for sign, text in run if sign == side] for side in "-+"))
    return texts


def _short_change(styles: RoleStyles, change: FieldChange) -> Text:
    """Return a change to a short value as one line: `label: before → after`."""
    if change.after is None:
        return paragraph(styles, (f"  - {change.label}: ", "muted"), (change.before or "", "error"))
    after = (change.after, "success")
    if change.before is None:
        return paragraph(styles, (f"  + {change.label}: ", "muted"), after)
    return paragraph(styles, (f"    {change.label}: ", "muted"), (change.before, "error"), (" → ", "muted"), after)


def _diff_grid(margin: int) -> Table:
    """Return a two-column table in which long lines wrap beside their + or - sign."""
    grid = Table.grid()
    grid.add_column(no_wrap=True, min_width=margin)
    grid.add_column(overflow="fold")
    return grid

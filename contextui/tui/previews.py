"""What the preview shows of a record, and how changes are drawn."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from contextui.core import checkpoint_resume, checkpoints, relations, summaries, usage
from contextui.core.history.differences import FieldChange, RecordChange, diff_lines
from contextui.core.workspace import Workspace
from contextui.model import documents
from contextui.model.items import Checkpoint, Item, Note, Plan
from contextui.text import counted, visible, visible_line
from contextui.tui.icons import KIND_ROLES
from contextui.tui.keymap import Keymap
from contextui.tui.text import paragraph
from contextui.tui.themes import RoleStyles

if TYPE_CHECKING:
    from contextui.core.drift_review import Change


_GLANCE, _MOST_MARKDOWN = 3_000, 30_000
"""Characters. Rendering takes time in proportion, so a glance shows the start, and a long text is left plain."""
_MOST_CHANGES, _MOST_LINES, _MOST_NOTES = 100, 200, 200
_CHANGE_SIGNS = {"added": ("+", "success"), "removed": ("-", "error"), "changed": ("~", "warning")}
_LINE_ROLES = {"+": "success", "-": "error"}


def heading(item: Item) -> str:
    return f"{item.key} · {item.id}" if isinstance(item, Note) and item.key else item.id


def record(
    space: Workspace, look: RoleStyles, item: Item, *, whole: bool, keymap: Keymap | None = None
) -> Iterator[RenderableType]:
    """With a `keymap`, it names the main screen's keys for what it suggests."""
    if not isinstance(item, Note):
        yield paragraph(look, (item.title, "bold"))
    yield _facts(look, item)
    if isinstance(item, Note) and item.drifted:
        yield paragraph(look, ("≠ The code that it cites has changed.", "warning"), _key(keymap, "drift", "reviews"))
    if isinstance(item, Plan) and item.next:
        yield paragraph(look, ("next  ", "muted"), (f"{item.next.id} ", "primary"), (item.next.title, "plain"))
    for relation in relations.relations(space, item):
        role = "muted" if relation.closed else "plain"
        yield _line(look, (f"{relation.label} ", "muted"), (f"{relation.id} ", "primary"), (relation.title, role))
    summary = summaries.of(space, item) if isinstance(item, Note) and not item.deleted else None
    if summary and summary.saves_reading:
        yield paragraph(look, ("model's summary " if summary.model else "summary ", "muted"), (summary.text, "plain"))
    is_resumable = isinstance(item, Checkpoint) and not item.deleted
    if is_resumable:
        yield from _resumption(space, look, item)
    for name, text in documents.sections(item):
        if not (is_resumable and name == "Remaining Work"):
            yield from _section(look, name)
            yield _markdown(look, text, whole=whole)
    if isinstance(item, Checkpoint):
        yield from _contents(space, look, item, whole=whole)
    if isinstance(item, Note) and item.drifted:
        from contextui.core import drift_review

        for change in drift_review.changes(space, [item]).get(item.uid, ()):
            yield Text()
            yield from code_change(look, change)
    if summary:  # What was worked out comes after what was written.
        yield Text()
        if summary.new_tags:
            tags = " ".join(f"#{tag}" for tag in summary.new_tags)
            yield _line(look, ("suggested ", "muted"), (tags, "secondary"), _key(keymap, "accept_tags", "accepts"))
        yield from (paragraph(look, (use.summary, "muted")) for use in usage.note_values(space, [item.uid]).values())


def note_text(look: RoleStyles, note: Note) -> Iterator[RenderableType]:
    yield _facts(look, note)
    for name, text in documents.sections(note):
        yield from _section(look, name)
        yield _markdown(look, text, whole=True)


def code_change(look: RoleStyles, change: "Change") -> Iterator[RenderableType]:
    yield paragraph(look, (change.heading, "bold warning"))
    grid = _hanging(2)
    for line in change.diff:
        role = _LINE_ROLES.get(line[0], "muted")
        sign, text = ("", line) if line[0] == "@" else (line[0], line[1:].expandtabs(4))
        grid.add_row(paragraph(look, (sign, role)), paragraph(look, (text, role)))
    yield grid
    if change.remark:
        yield paragraph(look, (change.remark, "muted"))


def changes(look: RoleStyles, listed: Sequence[RecordChange], total: int | None = None) -> Iterator[RenderableType]:
    for change in listed[:_MOST_CHANGES]:
        sign, role = _CHANGE_SIGNS[change.change]
        yield _line(look, (f"{sign} ", f"bold {role}"), (f"{change.id} ", role), (change.title, "bold"))
        for field in change.fields:
            yield from _field_change(look, field)
        yield Text()
    if (left_out := (total or len(listed)) - min(len(listed), _MOST_CHANGES)) > 0:
        yield paragraph(look, (f"… and {counted(left_out, 'more record')}", "muted"))


def warnings(look: RoleStyles, sentences: Sequence[str]) -> Iterator[RenderableType]:
    for sentence in sentences:
        yield paragraph(look, (f"! {sentence}", "warning"))


def _line(look: RoleStyles, *parts: tuple[str, str]) -> Text:
    return Text.assemble(*((visible_line(text), look[role]) for text, role in parts), no_wrap=True, overflow="ellipsis")


def _section(look: RoleStyles, name: str | None) -> Iterator[RenderableType]:
    yield Text()
    if name:
        yield paragraph(look, (name, "bold " + {"Failed": "error", "Worked": "success"}.get(name, "primary")))


def _facts(look: RoleStyles, item: Item) -> Text:
    first, *rest = documents.facts(item)
    parts = [(first, KIND_ROLES.get(first, "secondary"))]
    for fact in rest:
        parts += [
            ("\n" if fact is item.actor else " · ", "faint"),
            (fact, "accent" if fact.startswith("#") else "muted"),
        ]
    return paragraph(look, *parts)


def _key(keymap: Keymap | None, action: str, verb: str) -> tuple[str, str]:
    key = keymap and keymap.label(action)
    return f"  [{key}] {verb}" if key else "", "muted"


def _markdown(look: RoleStyles, text: str, *, whole: bool) -> RenderableType:

    if not whole and len(text) > _GLANCE:
        return Document(text[:_GLANCE] + "…")
    return Document(text) if len(text) <= _MOST_MARKDOWN else paragraph(look, (text, "plain"))


def _resumption(space: Workspace, look: RoleStyles, checkpoint: Item) -> Iterator[RenderableType]:
    resumed = checkpoint_resume.resume(space, checkpoint.uid)
    yield from warnings(look, resumed.warnings)
    if resumed.remaining:
        yield from _section(look, "Remaining Work")
    for work in resumed.remaining:
        if work.outcome == "open":
            yield paragraph(look, ("○ ", "muted"), (work.text, "plain"))
        else:
            sign = ("✓ ", "success") if work.outcome == "done" else ("✗ ", "muted")
            yield paragraph(look, sign, (f"{work.text} ({work.outcome} since)", "muted"))


def _contents(space: Workspace, look: RoleStyles, checkpoint: Checkpoint, *, whole: bool) -> Iterator[RenderableType]:
    git = checkpoint.git
    if git.changed_files:
        yield from _section(look, "Changed files")
        yield paragraph(look, ("\n".join(git.changed_files[:_MOST_NOTES]), "muted"))
    if 0 < checkpoint.note_count <= _MOST_NOTES or (whole and checkpoint.note_count):
        yield from _section(look, f"Holds {counted(checkpoint.note_count, 'note')}")
        for note in checkpoints.held_notes(space, checkpoint.uid, _MOST_NOTES):
            yield _line(look, (f"{note.id} ", "muted"), (note.title, "plain"))
        if checkpoint.note_count > _MOST_NOTES:
            yield paragraph(look, (f"… and {checkpoint.note_count - _MOST_NOTES:,} more", "muted"))


def _field_change(look: RoleStyles, change: FieldChange) -> Iterator[RenderableType]:
    sides = [text for text in (change.before, change.after) if text is not None]
    if change.field not in ("body", "description") and all(len(text) < 40 and "\n" not in text for text in sides):
        before = [] if change.before is None else [(change.before, "error")]
        after = [] if change.after is None else [(change.after, "success")]
        between = [(" → ", "muted")] if before and after else []
        label = f"  {'-' if not after else '+' if not before else ' '} {change.label}: "
        yield paragraph(look, (label, "muted"), *before, *between, *after)
        return
    if change.field != "body":
        yield paragraph(look, (f"    {change.label}:", "muted"))
    lines = diff_lines(change)
    grid = _hanging(4)
    for sign, text in lines[:_MOST_LINES] + [("…", "")] * (len(lines) > _MOST_LINES):
        role = _LINE_ROLES.get(sign, "muted")
        grid.add_row(paragraph(look, (f"  {sign} ", role)), paragraph(look, (text[:_GLANCE], role)))
    yield grid


def _hanging(margin: int) -> Table:
    """For lines that wrap beside a sign."""
    grid = Table.grid()
    grid.add_column(no_wrap=True, min_width=margin)
    grid.add_column(overflow="fold")
    return grid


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

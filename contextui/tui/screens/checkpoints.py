"""The screens and forms for splitting, restoring, comparing and resuming checkpoints, and for wrapping up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical

from contextui.actions import checkpoints, wrap_up
from contextui.actions.checkpoints import Part, Restoration, Resumption, Split
from contextui.actions.status import status
from contextui.actions.workspace import Workspace
from contextui.errors import NotFound
from contextui.model import documents, filters
from contextui.model.items import Checkpoint, Item
from contextui.text import counted, shorten
from contextui.tui import previews
from contextui.tui.base_app import BaseApp, Unavailable
from contextui.tui.dialogs.form import Form, FormValues
from contextui.tui.dialogs.picker import confirm
from contextui.tui.dialogs.record_forms import REMAINING
from contextui.tui.screens.base import NARROW, Page
from contextui.tui.screens.inbox import InboxScreen
from contextui.tui.screens.master_detail import Checklist, TextScreen
from contextui.tui.text import KIND_ROLES, REST, Cell, Row, checkbox, paragraph, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.fields import Field
from contextui.tui.widgets.rows import MarkableList, RowList
from contextui.tui.widgets.text_view import TextView

_SPLIT_HINTS = [
    ("0-9", "to part"),
    ("open", "split"),
    ("new", "new part"),
    ("mark", "mark"),
    ("edit", "rename"),
    ("delete", "drop part"),
    ("next_pane", "parts"),
    ("back", "back"),
    ("help", "help"),
]
_MAX_NOTES_OF_EACH_PART, _MAX_NOTES_OF_ONE_PART = 5, 200
_RESTORE_OPTIONS = {"exact": "delete newer notes", "force": "other branches' too"}
_MAX_TAGS_LENGTH = 19
_SUMMARY = Field("summary", hint="what was done; drafted if empty")


@dataclass
class _Draft:
    """A part of a split that the user is still editing."""

    name: str
    filter: str = ""
    """The tag filter that this part was proposed from. It is cleared once the user changes the part's notes."""
    notes: set[str] = field(default_factory=set)


class SplitScreen(Page):
    """Splits a checkpoint: its notes are on one side, and on the other the parts, with what each will hold."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (NARROW, "-wide")]
    DESCRIPTIONS = {
        "open": "Split",
        "new": "Move to a new part",
        "edit": "Rename the part",
        "delete": "Drop the part",
        "move_right": "Move to the selected part",
    }
    BINDINGS = [Binding(str(number), f"move_to_part({number})", priority=True) for number in range(10)]

    def __init__(self, source: Checkpoint) -> None:
        super().__init__()
        space = self.app.space
        self._source = source
        self._notes = {note.uid: note for note in checkpoints.held_notes(space, source.uid)}
        self._new_key = map(str, count())
        proposed = checkpoints.propose(space, source.uid, suggested=True)
        self.parts = {next(self._new_key): _Draft(part.name, part.filter, set(part.notes or ())) for part in proposed}
        self._guesses = {uid: part.name for part in proposed for uid in part.guessed}
        """For each untagged note, the suggested tag by which it was put in a part."""
        self.note_rows = MarkableList(self._note_row, empty="This checkpoint holds no notes.\n{back} goes back.")
        self.part_rows = RowList(
            self._part_row, id="parts", empty="No tags to propose parts from.\n{new} makes a part."
        )
        self._side: RowList = self.note_rows.add_class("-active")
        self._top_line = Line(classes="top")
        self.preview = TextView()
        self._edited = False

    def compose(self) -> ComposeResult:
        self.note_rows.border_title, self.part_rows.border_title = title("Notes"), title("Parts")
        yield self._top_line
        outcome = Vertical(self.part_rows.add_class("-resting"), self.preview, id="outcome")
        yield Container(self.note_rows, outcome, classes="sides")
        yield Notice()
        yield KeyBar(_SPLIT_HINTS)

    def on_mount(self) -> None:
        self.note_rows.show(list(self._notes))
        self._redraw()

    def handlers(self) -> list[object]:
        return [self, self._side]

    def action_move_to_part(self, number: int) -> None:
        """Move the chosen notes to the part with this number, or with 0 out of every part."""
        with self.app.showing_errors():
            if number > len(self.parts):
                raise Unavailable(f"There is no part {number}. {{new}} makes one of the marked notes.")
            self._move(list(self.parts.values())[number - 1] if number else None)

    def on_row_list_moved(self) -> None:
        marked = len(self.note_rows.marks)
        self.note_rows.border_subtitle = title(f"● {marked:,} marked" if marked else f"{len(self._notes):,}")
        only = self.part_rows.cursor.key if self._side is self.part_rows else None
        self.preview.show(only, lambda: "What it will create", lambda: self._outcome(only))

    def on_row_list_clicked(self, message: RowList.Clicked) -> None:
        if message.rows is not self._side:
            self.do_next_pane()

    def do_next_pane(self) -> None:
        self._side.remove_class("-active")
        self._side = (self.part_rows if self._side is self.note_rows else self.note_rows).add_class("-active")
        self._side.changed()

    do_previous_pane = do_left = do_right = do_next_pane

    def do_preview_up(self) -> None:
        self.preview.do_page_up()

    def do_preview_down(self) -> None:
        self.preview.do_page_down()

    def do_move_right(self) -> None:
        """Move the chosen notes to the selected part. Unlike the digits, this reaches parts past the ninth."""
        self._move(self.parts[self._selected()])

    def do_new(self) -> None:
        def add(name: str) -> None:
            key = next(self._new_key)
            self.parts[key] = _Draft(name)
            self._move(self.parts[key])
            self.part_rows.go(len(self.parts))

        self._ask_name(f"New part of {counted(len(self.note_rows.chosen()), 'note')}", "", add)

    def do_edit(self) -> None:
        part = self.parts[self._selected()]

        def rename(name: str) -> None:
            part.name, self._edited = name, True
            self._redraw()

        self._ask_name("Rename the part", part.name, rename)

    def do_delete(self) -> None:
        del self.parts[self._selected()]
        self._edited = True
        self._redraw()

    def do_open(self) -> None:
        parts = [Part(part.name, part.filter, list(part.notes)) for part in self.parts.values() if part.notes]
        if not parts:
            raise Unavailable("No part has any notes. {new} makes one of the marked notes.")
        self.app.write(lambda space: checkpoints.split(space, self._source.uid, parts), self._finished)

    do_submit = do_open

    def do_back(self) -> None:
        if self.note_rows.marks:
            self.note_rows.unmark()
        else:
            self._leave(super().do_back)

    def do_quit(self) -> None:
        self._leave(super().do_quit)

    def _leave(self, leave: Callable[[], None]) -> None:
        if self._edited:
            confirm(self.app, "Leave without splitting?", "No, stay", "Yes, leave", leave)
        else:
            leave()

    def _finished(self, split: Split) -> None:
        if self.app.screen is self:
            self.leave_for(split.parts[0])

    def _selected(self) -> str:
        if self.part_rows.cursor.key is None:
            raise Unavailable("There is no part yet. {new} makes one.")
        return self.part_rows.cursor.key

    def _ask_name(self, heading: str, name: str, then: Callable[[str], None]) -> None:
        def checked(space: Workspace, entered: FormValues) -> str:
            return checkpoints.clean_name(space, entered["name"])

        self.app.push_screen(Form(heading, [Field("name", name)], checked, then, verb="name it"))

    def _move(self, target: _Draft | None) -> None:
        """Put the chosen notes in `target` and in no other part."""
        chosen = set(self.note_rows.chosen())
        for part in self.parts.values():
            notes = part.notes | chosen if part is target else part.notes - chosen
            if notes != part.notes:
                part.notes, part.filter, self._edited = notes, "", True
        if self.note_rows.marks:
            self.note_rows.unmark()
        else:
            self.note_rows.do_down()
        self._redraw()

    def _redraw(self) -> None:
        self.part_rows.show(list(self.parts))
        self.part_rows.styles.height = max(len(self.parts), 2) + 2
        self.note_rows.refresh()
        loose = len(self._notes.keys() - {uid for part in self.parts.values() for uid in part.notes})
        tally = (
            Cell(f"{counted(loose, 'note')} in no part ", "warning") if loose else Cell("every note placed ", "success")
        )
        self._top_line.show([Cell(" Split  ", "bold primary"), Cell(self._source.name, "plain", REST), tally])

    def _outcome(self, only: str | None) -> Iterator[RenderableType]:
        """Yield each new checkpoint with its first few notes or, given a part's key, that one with many more."""
        styles, limit = self.app.role_styles, _MAX_NOTES_OF_ONE_PART if only else _MAX_NOTES_OF_EACH_PART
        parts = [part for key, part in self.parts.items() if part.notes and only in (None, key)]
        for part in parts:
            yield paragraph(styles, (part.name, "bold"), (f"  {counted(len(part.notes), 'note')}", "muted"))
            titles = (note.title for uid, note in self._notes.items() if uid in part.notes)
            yield previews.bullets(styles, list(islice(titles, limit)), len(part.notes))
            yield Text()
        remark = "The original stays as it is." if parts else "A part without notes is not created."
        yield paragraph(styles, (remark, "muted"))

    def _note_row(self, uid: str) -> Row:
        note = self._notes[uid]
        numbers = ",".join(str(number) for number, part in enumerate(self.parts.values(), 1) if uid in part.notes)
        guess = self._guesses.get(uid)
        tags = f" #{guess}?" if guess else "".join(f" #{tag}" for tag in note.tags)
        return [
            Cell(f" {numbers or '·':<2} ", "bold accent" if numbers else "muted"),
            Cell(note.kind, KIND_ROLES.get(note.kind, "muted"), 9),
            Cell(note.title, "plain", REST),
            Cell(" " + shorten(tags, _MAX_TAGS_LENGTH), "muted" if guess else "accent", needs=80),
        ]

    def _part_row(self, key: str) -> Row:
        part = self.parts[key]
        size = Cell(f" {len(part.notes):,}", "secondary") if part.notes else Cell(" empty, left out", "muted")
        return [Cell(f"{list(self.parts).index(key) + 1:>2} ", "bold accent"), Cell(part.name, "plain", REST), size]


class RestoreScreen(Checklist):
    """Previews restoring a checkpoint, with checkboxes that narrow or widen what is restored."""

    HINTS = [("open", "restore"), ("mark", "switch on or off"), ("next_pane", "scroll")]

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(RowList(self._row))
        self._checkpoint = checkpoint
        self._counts: dict[str, int] = {}
        """The number of notes with each tag and kind, keyed by a filter such as `tag:api`."""
        self._off = set(_RESTORE_OPTIONS)
        self.plan: Restoration | None = None

    def reload(self) -> None:
        self._counts = checkpoints.note_groups(self.app.space, self._checkpoint.uid)
        self.rows.show([*self._counts, *_RESTORE_OPTIONS])
        self._preview()

    def switch(self, key: str) -> None:
        self._off ^= {key}
        self.rows.refresh()
        self._preview()

    def do_open(self) -> None:
        if not (self.plan and self.plan.changes):
            raise Unavailable("Nothing would change. {back} goes back.")
        self.app.write(lambda space: self._restore(space, dry_run=False), self._restored)

    do_submit = do_open

    def _restored(self, _: Restoration) -> None:
        if self.app.screen is self:
            self.do_back()

    def _restore(self, space: Workspace, *, dry_run: bool) -> Restoration:
        return checkpoints.restore(
            space,
            self._checkpoint.uid,
            filter=" ".join(f"-{switch}" for switch in self._counts if switch in self._off),
            exact="exact" not in self._off,
            force="force" not in self._off,
            dry_run=dry_run,
        )

    def _preview(self) -> None:
        plan = self.plan = self._restore(self.app.space, dry_run=True)
        tally = f"{counted(len(plan.changes), 'note')} to change · {plan.unchanged:,} as frozen "
        name = Cell(self._checkpoint.name, "plain", REST)
        self.top_line.show([Cell(" Restore  ", "bold primary"), name, Cell(tally, "muted")])
        self.detail.show(None, lambda: "What would change", lambda: self._changes(plan))

    def _row(self, switch: str) -> Row:
        is_on = switch not in self._off
        box = checkbox(is_on)
        if switch in _RESTORE_OPTIONS:
            return [box, Cell(_RESTORE_OPTIONS[switch], "warning" if is_on else "muted", REST)]
        (term,) = filters.parse(switch).terms
        label, role = (f"#{term.values[0]}", "accent") if term.field == "tag" else (term.values[0], "plain")
        return [box, Cell(label, role if is_on else "muted", REST), Cell(f" {self._counts[switch]:,}", "muted")]

    def _changes(self, plan: Restoration) -> Iterator[RenderableType]:
        styles = self.app.role_styles
        if plan.warnings:
            yield from previews.warnings(styles, plan.warnings)
            yield Text()
        if not plan.changes:
            yield paragraph(styles, ("Nothing would change.\n", "muted"))
        yield from previews.changes(styles, plan.changes)
        for change in plan.skipped:
            yield paragraph(styles, ("skipped ", "warning"), (f"{change.id} {change.title}", "muted"))


def compare(app: BaseApp, earlier: Checkpoint, later: Checkpoint | None = None) -> None:
    """Show how the notes changed from one checkpoint to another, or to the present."""

    def differences() -> Iterator[RenderableType]:
        changes = checkpoints.diff(app.space, earlier.uid, later.uid if later else None)
        yield from previews.changes(app.role_styles, changes)
        if not changes:
            yield paragraph(app.role_styles, ("Their notes are the same.", "muted"))

    app.push_screen(TextScreen("Compare", differences, f"{earlier.name} → {later.name if later else 'now'}"))


def resume(app: BaseApp, read: Callable[[Item], object]) -> None:
    """Show the checkpoint to resume from. `read` is given a stored one, unless a conversation has gone on from it."""
    space = app.space.fresh()
    try:
        found = checkpoints.resume(space)
    except NotFound:
        raise Unavailable("There is no checkpoint to do that to. {checkpoint} makes one.") from None
    notices = space.notices.take()
    if found.checkpoint and not (found.file or found.handover):
        read(found.checkpoint)
        app.show_message(" ".join(notices), "warning")
        return
    blocks = [documents.handover(found.handover, space.now())] if found.handover else []
    blocks += _resume_blocks(found.checkpoint, found) if found.checkpoint else []
    app.push_screen(TextScreen("Resume", lambda: "\n\n".join([*blocks, "---", *notices] if notices else blocks)))


def _resume_blocks(checkpoint: Checkpoint, found: Resumption) -> list[str]:
    work = [
        f"- {item.text}" if item.outcome == "open" else f"- {item.text} ({item.remark})" for item in found.remaining
    ]
    blocks = [f"## {checkpoint.name}", " · ".join(documents.facts(checkpoint))]
    blocks += [f"> {warning}" for warning in found.warnings]
    blocks += ["### Remaining Work", "\n".join(work)] if work else []
    blocks += [f"### {title}\n\n{text}" for title, text in documents.sections(checkpoint) if title != "Remaining Work"]
    return blocks


def ask_wrap_up(app: BaseApp) -> None:
    def work(space: Workspace, entered: FormValues) -> wrap_up.Closing:
        remaining = entered["remaining"].splitlines()
        return wrap_up.wrap_up(space, entered["summary"], name=entered["name"], remaining=remaining)

    def show(done: wrap_up.Closing) -> None:
        app.reveal(done.checkpoint)
        if done.affected:
            ids = ",".join(one.note.id for one in done.affected)
            app.push_screen(InboxScreen(f"is:drifted id:{ids}", heading="Your edits changed the code under these"))

    name = Field("name", hint="of the checkpoint; the session's if empty")
    app.push_screen(Form("Wrap up", [_SUMMARY, name, REMAINING], work, show))


def ask_handoff(app: BaseApp) -> None:
    def work(space: Workspace, entered: FormValues) -> str:
        return wrap_up.handoff(space, entered["summary"], remaining=entered["remaining"].splitlines()).text

    app.push_screen(Form("Hand off", [_SUMMARY, REMAINING], work, lambda text: _show_report(app, "Handoff", text)))


def compact(app: BaseApp) -> None:
    app.write(wrap_up.compact, lambda done: _show_report(app, "Compact", done.text))


def show_status(app: BaseApp) -> None:
    app.push_screen(TextScreen("Status", lambda: status(app.space).text))


def _show_report(app: BaseApp, heading: str, text: str) -> None:
    app.push_screen(TextScreen(heading, lambda: text))

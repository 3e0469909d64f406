"""The form dialog."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical

from contextui import errors
from contextui.actions import records
from contextui.actions.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.text import visible, visible_line
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.dialogs import palette
from contextui.tui.dialogs.picker import Dialog, confirm
from contextui.tui.text import REST, Cell, restore_controls, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.fields import Choice, Field, LineInput, TagInput, TextInput, added_and_removed, split_tags
from contextui.tui.widgets.text_view import Source, TextView

T = TypeVar("T")

_MIN_LABEL_WIDTH = 11
_WIDTH_FOR_PREVIEW, _HEIGHT_FOR_PREVIEW = 100, 30


class FormValues(dict[str, Any]):
    """The values of a submitted form, by field name. `tags` is a list, and `changed` has only the edited fields."""

    def __init__(
        self, values: Mapping[str, Any], changed: Sequence[str], *, is_retry: bool, removed_tags: Sequence[str]
    ) -> None:
        super().__init__(values)
        self.changed = {name: self[name] for name in changed}
        self.is_retry = is_retry
        """Whether the form was submitted again after a conflict."""
        self.removed_tags = removed_tags
        """The tags that were typed with a minus."""


class Form(Dialog, Generic[T]):
    """A dialog of fields. Submitting it runs `work` as a write, and it stays open until that succeeds.

    `draft` overrides the fields' initial values. `templates` maps each value of the field `kind` to a starting text for
    the multi-line field. `preview` is a text to consult, shown beside or below the fields if there is room.
    `remark` is a line above the fields, and `note` is added to the message after saving.
    """

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDTH_FOR_PREVIEW, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-low"), (_HEIGHT_FOR_PREVIEW, "-high")]

    def __init__(
        self,
        heading: str,
        fields: Sequence[Field],
        work: Callable[[Workspace, FormValues], T],
        then: Callable[[T], object] | None = None,
        *,
        draft: Mapping[str, str] | None = None,
        templates: Mapping[str, str] | None = None,
        note: str = "",
        verb: str = "save",
        preview: Source | None = None,
        preview_heading: str = "",
        remark: str = "",
    ) -> None:
        super().__init__()
        self._heading, self._work, self._then, self._note = heading, work, then, note
        self._verb, self._remark = verb, remark
        self.preview = TextView() if preview else None
        self._preview_source, self._preview_heading = preview or list, preview_heading
        self._fields = {field.name: field for field in fields}
        self._templates = templates or {}
        self._known_tags: dict[str, int] = {}
        if "tags" in self._fields:
            with self.app.showing_errors():  # The form may hold a draft that a failing store has just refused.
                self._known_tags = records.tags_in_use(self.app.space)
        self.inputs = {f.name: self._input(f, (draft or {}).get(f.name, f.value)) for f in fields}
        self._long = next((widget for widget in self.inputs.values() if isinstance(widget, TextInput)), None)
        self._labels = {name: Line() for name in self.inputs}
        self._suggestions = Line()
        self._notice, self._keys = Notice(), KeyBar()
        self._saving = self._conflicted = False
        self._captions = {field.name: field.label or field.name.replace("_", " ").capitalize() for field in fields}
        longest = max(
            (len(self._captions[name]) for name in self.inputs if self.inputs[name] is not self._long), default=0
        )
        width = max(_MIN_LABEL_WIDTH, longest + 1)
        for label in self._labels.values():
            label.styles.width = width
        self._suggestions.styles.padding = (0, 0, 0, width)

    def compose(self) -> ComposeResult:
        if self.preview is None:
            yield from self._box()
            return
        # Textual sets this class only after the first layout, which would wrap the text for the wrong width.
        self.set_class(self.app.size.width >= _WIDTH_FOR_PREVIEW, "-wide")
        with Container(classes="with-preview"):
            yield from self._box()
            yield self.preview

    def _box(self) -> ComposeResult:
        with Vertical(classes=f"dialog form {'-tall' if self._long else ''}") as box:
            box.border_title = title(self._heading)
            if self._remark:
                yield Line(Cell(self._remark, "muted", REST), classes="remark")
            for name, widget in self.inputs.items():
                if widget is self._long:
                    yield widget
                    continue
                classes = "field -long" if isinstance(widget, TextInput) else "field"
                yield Horizontal(self._labels[name], widget, classes=classes)
                if name == "tags":
                    yield self._suggestions
            yield self._notice
            yield self._keys

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.inputs.values())))
        for field in self.query(TextInput):
            field.move_cursor(field.document.end)
        if self.preview:
            self.preview.show(None, lambda: self._preview_heading, self._preview_source)
        self._update_hints()

    def show_message(self, message: str, role: str) -> None:
        self._notice.show(message, role)

    def on_descendant_focus(self) -> None:
        self._update_hints()

    def on_input_changed(self) -> None:
        self._update_hints()

    def _fill_template(self) -> None:
        """Put the chosen kind's template in the multi-line field, unless the user has typed in that field."""
        if self._templates and self._long and self._long.text in ("", *self._templates.values()):
            self._long.text = self._templates.get(self._text("kind"), "")
            self._long.move_cursor((0, len(self._long.document.get_line(0))))

    def do_next_pane(self) -> None:
        if not (isinstance(self.focused, TagInput) and self.focused.complete()):
            self.focus_next()

    def do_previous_pane(self) -> None:
        self.focus_previous()

    def do_up(self) -> Any:
        return NotImplemented if isinstance(self.focused, TextInput) else self.focus_previous()

    def do_down(self) -> Any:
        return NotImplemented if isinstance(self.focused, TextInput) else self.focus_next()

    def do_page_up(self) -> Any:
        return self.preview.do_page_up() if self.preview and self.preview.display else NotImplemented

    def do_page_down(self) -> Any:
        return self.preview.do_page_down() if self.preview and self.preview.display else NotImplemented

    def do_open(self) -> Any:
        if isinstance(self.focused, TextInput):
            return NotImplemented
        return self.focus_next() if self._enter_advances() else self.do_submit()

    def do_help(self) -> None:
        palette.show_help(self.app, self)

    def do_form_editor(self) -> None:
        field = self.focused if isinstance(self.focused, TextInput) else self._long
        if field is None:
            raise Unavailable("This form has no long text to write.")
        if (edited := self.app.edit_text(field.text)) is not None:
            field.text = visible(edited.removesuffix("\n"))

    def do_submit(self) -> None:
        if self._saving:
            return
        values: dict[str, Any] = {name: restore_controls(self._text(name), f.value) for name, f in self._fields.items()}
        removed: list[str] = []
        if "tags" in values:
            present = split_tags(self._fields["tags"].value, self._known_tags)
            values["tags"], removed = added_and_removed(split_tags(values["tags"], self._known_tags), present)
        entered = FormValues(values, self._changed(), is_retry=self._conflicted, removed_tags=removed)
        self._saving = True
        self.app.write(lambda space: self._work(space, entered), self._saved, failed=self.show_error, note=self._note)

    def do_back(self) -> None:
        if self._saving:
            raise Unavailable("This is being saved.")
        if self._changed():
            confirm(self.app, "Discard what you typed?", "No, keep editing", "Yes, discard it", self.close)
        else:
            self.close()

    def show_error(self, error: ContextuiError) -> None:
        """Show why the write failed, and let the user submit again."""
        self._saving = False
        self._conflicted = isinstance(error, errors.StaleEdit)
        way_out = self.app.keymap.fill(" {submit} again saves over that.") if self._conflicted else ""
        self.show_message(f"{error}{way_out}", "error")

    def _saved(self, result: T) -> None:
        self.close()
        if self._then:
            self._then(result)

    def _input(self, field: Field, value: str) -> TextInput | LineInput | Choice:
        if field.is_long:
            return TextInput(visible(value), field.hint)
        if field.options:
            return Choice(value, field.options, self._fill_template)
        if field.name == "tags":
            return TagInput(visible_line(value), self._known_tags, field.hint)
        return LineInput(visible(value).replace("\n", "␊"), field.hint)

    def _text(self, name: str) -> str:
        widget = self.inputs[name]
        if isinstance(widget, TextInput):
            return widget.text
        return widget.value.replace("␊", "\n") if "\n" in self._fields[name].value else widget.value

    def _changed(self) -> list[str]:
        return [name for name, field in self._fields.items() if self._text(name) != visible(field.value)]

    def _enter_advances(self) -> bool:
        return any(field.enter_advances and self.inputs[name] is self.focused for name, field in self._fields.items())

    def _update_hints(self) -> None:
        focused = self.focused
        for name, caption in self._captions.items():
            self._labels[name].show([Cell(caption, "bold primary" if self.inputs[name] is focused else "muted")])
        self._suggestions.show(focused.suggestions() if isinstance(focused, TagInput) else [])
        is_long = isinstance(focused, TextInput)
        hints: Hints = [("submit" if is_long or self._enter_advances() else "open", self._verb)]
        if isinstance(focused, TagInput):
            hints.append(("next_pane", "complete"))
        elif len(self.inputs) > 1:
            hints.append(("next_pane", "next field"))
        if isinstance(focused, Choice):
            hints.append(("←→", "change"))
        elif is_long:
            hints.append(("form_editor", "editor"))
        self._keys.show_hints([*hints, ("back", "cancel")])

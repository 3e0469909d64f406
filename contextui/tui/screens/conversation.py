"""The reader of a past conversation, in which a passage can become a note."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from contextui.actions import past, records, timeline
from contextui.errors import ContextuiError
from contextui.model.items import Note
from contextui.model.past import PastConversation, conversation_source
from contextui.text import counted
from contextui.tui import passages, past_previews
from contextui.tui.base_app import BaseApp, Unavailable
from contextui.tui.dialogs import picker
from contextui.tui.screens.base import Page
from contextui.tui.text import REST, Cell, record_row, title
from contextui.tui.widgets.bars import KeyBar, Line, Notice
from contextui.tui.widgets.passage_list import PassageList
from contextui.tui.widgets.text_view import TextView

WATCH_SECONDS = 1.0
"""How often the index is checked for changes, which polling the store would not detect."""

_WIDTH_FOR_DETAILS = 130
_MAX_NOTES = 200
_HINTS = [("save", "make a note"), ("filter", "search"), ("mark", "mark"), ("copy", "copy"), ("delete", "forget")]
_FORGOTTEN = "This conversation has been forgotten.\n{back} goes back."


class ConversationScreen(Page):
    """A conversation's passages, and on a wide screen its notes and files beside them.

    It opens at the best match for `phrases`. With `highlights`, that is a search which can be continued.
    """

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDTH_FOR_DETAILS, "-wide")]
    DESCRIPTIONS = {
        "save": "Make a note of the passage, or of the marked ones",
        "open": "Fold or unfold a run of edits",
        "filter": "Search the conversation",
        "copy": "Copy the passage, or the marked ones",
        "follow": "Go to one of its notes",
        "delete": "Forget the conversation for good",
    }

    def __init__(
        self, conversation: PastConversation, phrases: Sequence[str] = (), *, highlights: bool = False
    ) -> None:
        super().__init__()
        self._conversation, self._phrases, self._highlights = conversation, phrases, highlights
        self.rows = PassageList(conversation.client, _FORGOTTEN).add_class("-active")
        self.detail = TextView()
        self.rows.border_title = title(" · ".join(filter(None, (conversation.client, conversation.branch))))

    def compose(self) -> ComposeResult:
        heading = Cell(" Conversation  ", "bold primary")
        yield Line(heading, Cell(self._conversation.title, "plain", REST), classes="top")
        yield Container(self.rows, self.detail, classes="sides")
        yield Notice()
        yield KeyBar([*_HINTS, ("back", "back"), ("help", "help")])

    def handlers(self) -> list[object]:
        return [self.rows, self]

    def on_mount(self) -> None:
        self.set_interval(WATCH_SECONDS, self._follow_index)
        with self.app.showing_errors():
            self.reload()
            if turn := timeline.best_turn(self.app.space, self._conversation, self._phrases):
                text, words = passages.best_match(turn, self._phrases)
                self.rows.go_to_text(turn, text)
                self.rows.search(" ".join(words) if self._highlights else "")

    def reload(self) -> None:
        space, styles = self.app.space, self.app.role_styles
        found = timeline.find(space, timeline.source_of(self._conversation))
        self.set_class(found is None, "-empty")
        if isinstance(found, PastConversation):
            self._conversation = found
        self.rows.show_passages(passages.cut(timeline.turns(space, self._conversation)))
        self.detail.show(
            None,
            lambda: self._conversation.short_id,
            lambda: past_previews.beside_reader(space, styles, self._conversation, self._notes()),
        )

    def do_save(self) -> None:
        from contextui.tui.dialogs import record_forms

        text, source = self.rows.chosen_text(), conversation_source(self._conversation.id)
        self.app.push_screen(record_forms.new_note(self.app.space, lambda _: self.rows.unmark(), text, source))

    def do_copy(self) -> None:
        self.app.copy_text(self.rows.chosen_text(), counted(len(self.rows.chosen()), "passage"))

    do_copy_markdown = do_copy

    def do_follow(self) -> None:
        pick_note(self.app, self._notes())

    def do_delete(self) -> None:
        ask_to_forget(self.app, self._conversation, self._leave)

    def do_preview_up(self) -> None:
        self.detail.do_page_up()

    def do_preview_down(self) -> None:
        self.detail.do_page_down()

    def _follow_index(self) -> None:
        """Show the new turns of a conversation that is still going on."""
        with suppress(ContextuiError):
            if timeline.find(self.app.space, timeline.source_of(self._conversation)) not in (None, self._conversation):
                self.reload()

    def _notes(self) -> list[str]:
        return timeline.notes_of(self.app.space, self._conversation)

    def _leave(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()


def pick_note(app: BaseApp, uids: Sequence[str]) -> None:
    """Offer the notes of a conversation or commit, and go to the chosen one."""
    if not (notes := records.load_all(app.space, Note, uids[:_MAX_NOTES])):
        raise Unavailable("It has no notes.")
    picker.pick(app, "Go to", [picker.Option(record_row(note), partial(app.reveal, note)) for note in notes])


def ask_to_forget(app: BaseApp, conversation: PastConversation, then: Callable[[], object] = str) -> None:
    def forget() -> None:
        note = "Forgot the conversation. Its notes stay."
        app.write(lambda space: past.forget_conversation(space, conversation.id), lambda _: then(), note=note)

    remarks = ["It is erased, and never read again.", "The client's own transcript stays."]
    question = "Forget for good? This cannot be undone"
    picker.confirm(app, question, "No, keep it", "Yes, forget it", forget, conversation.title, remarks)

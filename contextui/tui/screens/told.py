"""The screen that shows what each of the agents' conversations was told, and marks notes as unhelpful."""

from collections.abc import Collection

from contextui.actions import records, told
from contextui.model.items import Note
from contextui.model.vocabulary import UNHELPFUL_TAG
from contextui.text import counted
from contextui.tui import tellings
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.screens.master_detail import MasterDetail
from contextui.tui.tellings import Node, Place
from contextui.tui.text import REST, Cell
from contextui.tui.widgets.rows import MarkableList

_PAGE = 40
"""How many conversations are read at a time. The list is read again at every hook, so it grows only on demand."""
_EMPTY = (
    "No agent has been told anything here yet.\n\n"
    "Each conversation will be listed with its briefing, and with the notes that came up at its prompts and failed "
    "commands.\n\n{connect} connects an agent."
)
_RECORD_HINTS = [("open", "go to it"), ("edit", "edit"), ("delete", "delete"), ("undo", "undo"), ("left", "fold")]


class ToldScreen(MasterDetail):
    """Conversations, newest first, each with its tellings, beside the preview of the row at the cursor."""

    rows: MarkableList
    HINTS: Hints = []
    DESCRIPTIONS = {"open": "Go to the record, or fold or unfold the row", "left": "Fold", "right": "Unfold"}

    def __init__(self) -> None:
        super().__init__(MarkableList(lambda key: self._places[key].row, empty=_EMPTY), "Newest first")
        self.rows.wraps_at_cursor = False  # The preview has the whole text.
        self.act_on_records(self._uids_of)
        self._limit, self._total = _PAGE, 0
        self._conversations: list[Node] = []
        self._places: dict[str, Place] = {}
        self._is_open: dict[str, bool] = {}

    def reload(self) -> None:
        found, was_empty = told.list_conversations(self.app.space, limit=self._limit), not self._places
        self._total = found.total
        self._conversations = [
            tellings.conversation_node(self.app, one, starts_open=one.unasked_count > 0) for one in found.items
        ]
        if was_empty and found.items:
            self._is_open[found.items[0].id] = True
        self._list()
        if was_empty:
            self._select_first_note()
        count = counted(found.total, "conversation") if found.total else ""
        self.top_line.show([Cell(" What agents were told  ", "bold primary"), Cell(count, "muted", REST)])

    def unavailable(self) -> Collection[str]:
        return {*super().unavailable(), *([] if self._chosen_notes() else ["unhelpful"])} - {"connect"}

    def on_row_list_moved(self) -> None:
        cursor = self.rows.cursor
        place = self._places.get(cursor.key or "")
        self.HINTS = self._hints(place)
        if place:
            self.detail.show(cursor.key, lambda: place.node.heading, place.node.preview)
        if self._limit < self._total and len(cursor.keys) - cursor.index <= cursor.height:
            self._limit *= 2
            with self.app.showing_errors():
                self.reload()

    def do_open(self) -> None:
        place = self._current()
        if (record := place.node.record) is None:
            self._fold(place, is_open=not place.is_open)
        elif record.item:
            self.leave_for(record.item)
        else:
            raise Unavailable("That record no longer exists.")

    def do_right(self) -> None:
        self._fold(self._current(), is_open=True)

    def do_left(self) -> None:
        """Fold the row at the cursor, or else the one that it is under."""
        place = self._current()
        self._fold(place if place.is_open or place.parent is None else self._places[place.parent], is_open=False)

    def do_unhelpful(self) -> None:
        """Tag the marked notes or the one at the cursor as unhelpful, or untag them if they all are."""
        if not (notes := self._chosen_notes()):
            raise Unavailable("Only a note can be marked as unhelpful. Put the cursor on one.")
        uids, is_tagged = [note.uid for note in notes], all(map(told.is_unhelpful, notes))
        add, remove = ([], [UNHELPFUL_TAG]) if is_tagged else ([UNHELPFUL_TAG], [])
        self.app.write(
            lambda space: records.tag(space, uids, add=add, remove=remove),
            lambda _: self.rows.unmark(),
            note="It is no longer marked as unhelpful." if is_tagged else tellings.UNHELPFUL,
        )

    def do_connect(self) -> None:
        from contextui.tui.screens.setup import ConnectScreen

        self.app.push_screen(ConnectScreen(self.app.space))

    def _list(self) -> None:
        self._places = {place.node.key: place for place in tellings.unfold(self._conversations, self._is_open)}
        self.rows.marks = {key: None for key in self.rows.marks if key in self._places}
        self.rows.show(list(self._places))

    def _select_first_note(self) -> None:
        """Put the cursor on the newest conversation's last unasked record, which is what a person comes to judge."""
        for key, place in list(self._places.items())[1:]:
            if place.node.record:
                self.rows.cursor.select(key)
            if place.node.record or not place.depth:
                return

    def _fold(self, place: Place, *, is_open: bool) -> None:
        if not place.node.children:
            raise Unavailable("There is nothing under this row.")
        self._is_open[place.node.key] = is_open
        self.rows.cursor.select(place.node.key)
        self._list()

    def _current(self) -> Place:
        if self.rows.cursor.key is None:
            raise Unavailable("There is no conversation here yet. {back} goes back.")
        return self._places[self.rows.cursor.key]

    def _chosen_notes(self) -> list[Note]:
        chosen = (self._places[key].node.record for key in self.rows.chosen())
        return list({one.id: one.item for one in chosen if one and isinstance(one.item, Note)}.values())

    def _uids_of(self, key: str) -> list[str]:
        record = self._places[key].node.record
        return [record.item.uid] if record and record.item else []

    def _hints(self, place: Place | None) -> Hints:
        if place is None:
            return [("connect", "connect an agent")]
        if record := place.node.record:
            return [("unhelpful", "helpful again" if record.unhelpful else "unhelpful"), *_RECORD_HINTS]
        fold = [("open", "fold" if place.is_open else "unfold")] if place.node.children else []
        return [*fold, ("unhelpful", "unhelpful"), ("undo", "undo")]

"""The screen that shows who changed what: in the whole project, or in one record."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from contextui.actions import history, records
from contextui.actions.history import Operation, RecordChange
from contextui.clock import age, local_time, parse_moment, to_moment
from contextui.model import filters
from contextui.model.items import Item
from contextui.text import counted, fold, shorten
from contextui.tui import previews
from contextui.tui.base_app import Unavailable
from contextui.tui.dialogs import picker
from contextui.tui.screens.base import NARROW
from contextui.tui.screens.master_detail import LONG_ROW_BREAKPOINTS, MasterDetail
from contextui.tui.text import REST, Cell, Row, paragraph, record_row, wrap_row
from contextui.tui.widgets.rows import MARGINS, MarkableList, row_lines

_PAGE = 100
_BATCH = 40
"""How many operations are loaded at once. A filter loads one batch and then lets keys through."""
_MAX_ROW_LINES = 4
_ACTOR_WIDTH = 12
_MAX_WHOLE_RECORDS = 20
"""In an operation on more records, those that it added or removed are shown by their titles alone."""
_FILTER_FIELDS = (None, "by", "since", "until")
_HINTS = [
    ("open", "go to it"),
    ("undo", "take back"),
    ("filter", "filter"),
    ("edit", "edit"),
    ("delete", "delete"),
    ("mark", "mark"),
    ("see_all", "all seen"),
]
_HISTORY_HINTS = [("restore", "revert to this"), ("undo", "take back"), ("filter", "filter"), ("next_pane", "scroll")]


class _Searched(NamedTuple):
    """What a filter looks at in an operation."""

    actor: str
    at: int
    text: str


class _OperationList(MarkableList):
    """A list whose rows wrap rather than cut a record's name. It remembers which rows have been in view."""

    wraps_at_cursor = False  # Every row wraps.

    def __init__(self, draw: Callable[[str], Row]) -> None:
        super().__init__(draw)
        self._shown: set[str] = set()
        self._in_view: set[str] = set()

    @property
    def shown(self) -> set[str]:
        return self._shown | self._in_view

    def go(self, index: int) -> None:
        self._shown |= self._in_view  # Painting alone does not count, since the first paint may be at another size.
        super().go(index)

    def fit(self, width: int, height: int) -> None:
        cursor = self.cursor
        wrapped = partial(wrap_row, width=width - MARGINS, max_lines=_MAX_ROW_LINES)
        cursor.lay_out(height, lambda index: row_lines(index, wrapped(self.row(cursor.keys[index]))))
        self._in_view = {cursor.keys[line.row] for line in cursor.lines if line}


class ActivityScreen(MasterDetail):
    """Operations, newest first, each with its changes: all of the project's, or with `item` one record's history.

    Leaving the project's list marks the operations that were in view as seen.
    """

    HORIZONTAL_BREAKPOINTS = LONG_ROW_BREAKPOINTS
    FILTERS = True
    DESCRIPTIONS = {
        "undo": "Take back the selected operation, whoever made it",
        "open": "Go to its record",
        "restore": "Revert the record to this version",
        "filter": "Filter by words, by:name or since:2d",
    }

    def __init__(self, item: Item | None = None) -> None:
        self._list = _OperationList(self._row)
        super().__init__(self._list, "Versions" if item else "Newest first")
        self.act_on_records(self._subjects)
        self.HINTS = _HISTORY_HINTS if item else _HINTS
        self._item = item
        self._uids: list[str] = []
        self._limit = 2 * _PAGE
        self._loaded: dict[str, Operation] = {}
        self._versions: dict[str, RecordChange] = {}
        self._searched: dict[str, _Searched] = {}
        self._matching: list[str] = []
        self._position = 0
        """How many of `_uids` have been tested against the filter."""
        self._own_steps: list[str] = []
        """The operations that the user has made here since the cursor last moved. Undo takes these back first."""
        self._acted_at: str | None = None
        self._new_count = 0
        self.withheld = ("see_all", "history") if item else ("restore",)

    def reload(self) -> None:
        space, known = self.app.space, set(self._uids[:_PAGE])
        self._loaded = {}
        if self._item:
            self._versions = {one.operation.uid: one.change for one in history.history(space, self._item.uid)}
        else:
            self._new_count = history.unseen_count(space)
        self._fetch_uids()
        arrived = history.load_all(space, list(takewhile(lambda uid: uid not in known, self._uids[:_BATCH])))
        if known:
            self._own_steps += [one.uid for one in reversed(arrived) if one.is_own and not one.reverts]
        self.refilter()

    def refilter(self) -> None:
        self._matching, self._position = [], 0
        if not self.filter_text:
            self._searched = {}
        elif any(term.field not in _FILTER_FIELDS for term in filters.parse(self.filter_text).terms):
            self.app.show_message("Operations are filtered by words, by:name, since:2d and until:1w.", "warning")
        self._list_more()

    def on_row_list_moved(self) -> None:
        cursor = self.rows.cursor
        if cursor.key != self._acted_at and self._acted_at in cursor.keys:
            self._own_steps = []
        self._acted_at = cursor.key
        if key := cursor.key:
            self.detail.show(key, lambda: self._operation(key).id, lambda: self._details(self._operation(key)))
        if self._wants_more():
            with self.app.showing_errors():
                self._list_more()

    def on_unmount(self) -> None:
        if self._new_count:
            with self.app.showing_errors():
                history.mark_each_seen(self.app.space, self._list.shown)
            if self.app.is_running:
                self.app.reload()  # The top bar counts the new operations.

    def do_open(self) -> None:
        items = self._records(self._current().uid)
        if not items:
            raise Unavailable("This operation has no record to go to.")
        if len(items) == 1:
            self.app.reveal(items[0])
        else:
            options = [picker.Option(record_row(item), partial(self.app.reveal, item)) for item in items]
            picker.pick(self.app, "Go to", options)

    def do_undo(self) -> None:
        """Undo what the user has just done here, or else the marked or selected operations, whoever made them."""
        own = [one for one in history.load_all(self.app.space, self._own_steps) if not one.undone][:1]
        marked = history.load_all(self.app.space, list(self.rows.marks))
        chosen = marked or own or [self._current()]
        if any(operation.is_claim and not operation.is_own for operation in chosen):
            raise Unavailable("Only its holder can take back a claim. “List and release claims” in {palette} ends one.")
        self.app.write(lambda space: history.undo_all(space, chosen), lambda _: self._list.unmark())

    def do_restore(self) -> None:
        assert self._item
        record, operation = self._item.uid, self._current().uid
        self.app.write(lambda space: history.revert(space, record, operation), lambda _: self.rows.do_top())

    def do_see_all(self) -> None:
        if not self._new_count:
            raise Unavailable("Nothing is new.")
        history.mark_seen(self.app.space, self._operation(self._uids[0]))
        self.app.reload()

    def _fetch_uids(self) -> None:
        self._uids = list(self._versions) if self._item else history.activity_uids(self.app.space, self._limit)

    def _wants_more(self) -> bool:
        """Return whether the cursor is near the end of the list, and there are older operations to add to it."""
        has_more = self._position < len(self._uids) or (not self._item and len(self._uids) == self._limit)
        return has_more and len(self._matching) < self.rows.cursor.index + _PAGE

    def _list_more(self) -> None:
        """Extend the list with older operations. After loading a batch it stops, and the list's message resumes it."""
        terms, now = filters.parse(self.filter_text).terms, self.app.space.now()
        tests = [(_test_for(term, now), term.negated) for term in terms if term.field in _FILTER_FIELDS]
        unread: Collection[str] = ()
        while self._wants_more() and not unread:
            if self._position == len(self._uids):
                self._limit *= 4
                self._fetch_uids()
            batch = self._uids[self._position : self._position + _BATCH]
            if unread := [uid for uid in batch if tests and uid not in self._searched]:
                self._read_for_filter(unread)
            self._matching += [uid for uid in batch if all(test(self._searched[uid]) != no for test, no in tests)]
            self._position += len(batch)
        self._show_state()
        self.rows.show(list(self._matching))

    def _read_for_filter(self, uids: Collection[str]) -> None:
        for one in history.load_all(self.app.space, uids):
            titles = [item.title for item in self._records(one.uid)] if one.record_count > 1 else []
            text = "\n".join([f"{one.actor} {one.summary}", "undone" if one.undone else "", *titles])
            self._searched[one.uid] = _Searched(fold(one.actor), to_moment(one.at), fold(text))

    def _show_state(self) -> None:
        is_searching = self._wants_more()
        nothing = (
            "Nothing matches.\n{back} clears the filter." if self.filter_text else "Nothing has happened here yet."
        )
        self.rows.empty = "Searching…" if is_searching else nothing
        progress = Cell(f"searched {self._position:,}… " if is_searching else "", "muted")
        if item := self._item:
            self.top_line.show([Cell(f" History of {item.id}  ", "bold primary"), Cell(item.title, "plain", REST)])
        else:
            news = f"   ● {self._new_count:,} new since you last looked" if self._new_count else ""
            self.top_line.show([Cell(" Activity", "bold primary"), Cell(news, "accent", REST), progress])

    def _operation(self, uid: str) -> Operation:
        if uid not in self._loaded:
            cursor = self.rows.cursor
            nearby = [key for key in cursor.keys[cursor.top : cursor.top + _BATCH] if key not in self._loaded]
            self._loaded |= {one.uid: one for one in history.load_all(self.app.space, [uid, *nearby])}
        return self._loaded[uid]

    def _current(self) -> Operation:
        if self.rows.cursor.key is None:
            raise Unavailable("There is no operation to do that to.")
        return self._operation(self.rows.cursor.key)

    def _subjects(self, uid: str) -> Sequence[str]:
        return [self._item.uid] if self._item else history.subject_uids(self.app.space, uid)

    def _records(self, uid: str) -> list[Item]:
        """Return the first few records that an operation is about."""
        return records.load_all(self.app.space, Item, self._subjects(uid)[:_PAGE])

    def _row(self, uid: str) -> Row:
        operation, is_roomy = self._operation(uid), self.app.size.width >= NARROW
        return [
            Cell("● " if operation.new else "  ", "accent"),
            Cell(shorten(operation.actor, _ACTOR_WIDTH), "secondary", _ACTOR_WIDTH if is_roomy else None),
            Cell(" "),
            Cell(operation.summary, "muted" if operation.undone else "plain", REST),
            Cell(" undone" if operation.undone else "", "warning"),
            Cell(f"{age(operation.at, self.app.space.now()):>5}", "muted"),
        ]

    def _details(self, operation: Operation) -> Iterator[RenderableType]:
        space, styles = self.app.space, self.app.role_styles
        size = counted(operation.record_count, "record") if operation.record_count > 1 else ""
        facts = filter(None, (local_time(operation.at), operation.branch, size, operation.undone and "undone"))
        yield paragraph(styles, (operation.actor, "secondary"), *((f" · {fact}", "muted") for fact in facts))
        yield Text()
        if self._item:
            yield from previews.changes(styles, [self._versions[operation.uid]])
        elif operation.record_count:
            changes = history.changes(space, operation, _PAGE)
            if len(changes) > _MAX_WHOLE_RECORDS:
                changes = [one if one.change == "changed" else replace(one, fields=[]) for one in changes]
            yield from previews.changes(styles, changes, operation.record_count)
        else:
            for item in self._records(operation.uid)[:1]:
                yield from previews.record(space, styles, item, whole=False)


def _test_for(term: filters.Term, now: int) -> Callable[[_Searched], bool]:
    """Return the test for one term of a filter, ignoring its negation."""
    if term.field in ("since", "until"):
        moment = parse_moment(term.values[0], now)
        return lambda one: (one.at >= moment) == (term.field == "since")
    values = [fold(value) for value in term.values]
    return lambda one: any(value in (one.actor if term.field else one.text) for value in values)

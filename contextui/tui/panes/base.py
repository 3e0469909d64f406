"""The base class of the main screen's panes."""

from contextlib import suppress
from copy import deepcopy
from typing import ClassVar, Generic, TypeVar

from contextui.actions import records
from contextui.actions.live import AppState
from contextui.actions.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.model import filters
from contextui.model.items import Item
from contextui.text import counted, quoted, shorten
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.keymap import ACTIONS
from contextui.tui.record_actions import RecordActions
from contextui.tui.text import Row, match_pattern, title, wrap_row
from contextui.tui.widgets.rows import MARGINS, MarkableList

T = TypeVar("T", bound=Item)
_READ_AHEAD = 15  # Rows above and below the view that are loaded with it.
_MAX_MEASURED_ROWS, _MAX_TITLE_LINES = 8, 3  # A longer list is taken to need two lines a row.
_ACTIONS_WITHOUT_RECORD = (
    "new",
    "new_plan",
    "claim_next",
    "show_all",
    "restore_threads",
    "prune",
    "sort",
    "table",
    "group",
)


class Pane(MarkableList, Generic[T]):
    """A filtered list of records.

    It holds only uids, and loads the records of the rows in view.
    """

    NAME: ClassVar[str]
    EMPTY: ClassVar[str]
    HINTS: ClassVar[Hints]
    REMEMBERED: ClassVar[tuple[str, ...]] = ()
    """The attributes that are kept between runs, besides the filter and the cursor. Their values are JSON."""
    HOLDS: ClassVar[tuple[str, ...]]
    """The types of record that it lists."""
    item_type: type[T]
    wraps_at_cursor = False  # The preview has the whole title.

    def __init__(self) -> None:
        super().__init__(id=self.NAME, empty=self.EMPTY)
        self.filter = ""
        self.is_stale = True
        self.shows_name = True
        """Whether the pane's name is in its border. Otherwise it is in the tabs."""
        self._failure = self._title = self._subtitle = self._matched = ""
        self._summary: list[str] = []
        self._items: dict[str, T] = {}
        self._unfiltered_count: int | None = None
        self.actions = RecordActions(
            self,
            self.current,
            holds=self.HOLDS,
            select=self.reveal_if_listed,
            show_new=self.reveal,
            warning=self.hidden_marks_notice,
        )
        self.targets, self.apply, self.choose = self.actions.targets, self.actions.apply, self.actions.choose
        self._defaults: dict[str, object] = {}
        self._remembered_uid = ""
        """Where the cursor goes once the pane is loaded."""

    @property
    def heading(self) -> str:
        return f"{self.app.keymap.label(f'go_to_{self.NAME}')} {self.NAME.capitalize()}".strip()

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to show: no record, no filter and no error."""
        return not (self.filter or self._failure or self.has_rows())

    @property
    def is_collapsed(self) -> bool:
        """Whether only the top border shows."""
        return self.has_class("-collapsed")

    def wanted_height(self, width: int) -> int:
        """Return how many lines the pane could use at this width. A filter may hide rows only for a moment."""
        count = max(len(self.cursor.keys), self._unfiltered_count or 0)
        if not count:
            return len(self.empty_lines().splitlines())
        if not self.filter and count <= _MAX_MEASURED_ROWS:
            with suppress(ContextuiError):  # Drawing the rows will report it.
                return sum(len(wrap_row(self.row(key), width - MARGINS, _MAX_TITLE_LINES)) for key in self.cursor.keys)
        return 2 * count

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        """Return the uids of the records that match a filter."""
        raise NotImplementedError

    def cells(self, item: T) -> Row:
        """Return the row for a record."""
        raise NotImplementedError

    def count(self, space: Workspace, filter: str) -> int:
        return len(self.cursor.keys if filter == self.filter else self.fetch(space, filter))

    def hints(self) -> Hints:
        return self.HINTS

    def subtitle(self) -> str:
        """Return the text that the bottom border shows after the count."""
        return ""

    def prepare_filter(self) -> None:
        """Preload the data for filtering, in the pause before the user types the first letter."""

    def activated(self) -> None:
        """Adjust the cursor after the user has come here from another pane."""

    def unavailable(self) -> list[str]:
        """Return the ids of the actions to dim."""
        if self.cursor.key:
            return []
        return [
            "open",
            *self.actions.unavailable(),
            *(name for name in ACTIONS if hasattr(self, f"do_{name}") and name not in _ACTIONS_WITHOUT_RECORD),
        ]

    def reload(self) -> None:
        self._items, self._unfiltered_count, self.is_stale = {}, None, False
        self._list()
        uid, self._remembered_uid = self._remembered_uid, ""
        if uid and not self._failure and uid in self.listed():
            self.select(uid)

    def remember(self, state: AppState) -> None:
        """Note the user's place in this pane."""
        for name in ("filter", *self.REMEMBERED):
            state.set(f"{self.NAME}.{name.lstrip('_')}", getattr(self, name))
        state.set(f"{self.NAME}.cursor", self._remembered_uid or self.cursor.key or "")

    def recall(self, state: AppState) -> None:
        """Go back to the place that `remember` noted, or else to the defaults. It shows at the next reload."""
        self._defaults = self._defaults or {name: deepcopy(getattr(self, name)) for name in self.REMEMBERED}
        for name, default in self._defaults.items():
            setattr(self, name, state.get(f"{self.NAME}.{name.lstrip('_')}", deepcopy(default)))
        self._use_filter(state.get(f"{self.NAME}.filter", ""))
        self._remembered_uid = state.get(f"{self.NAME}.cursor", "")
        self.marks, self.is_stale = {}, True

    def set_filter(self, text: str) -> None:
        if text.strip() != self.filter:
            self._use_filter(text)
            self._list()

    def reveal(self, item: Item) -> None:
        """Put the cursor on a record, changing the filter if it hides the record."""
        for filter in (self.filter, "", self.filter_for(item)):
            self.set_filter(filter)
            if self.select(item.uid):
                break
        self.changed()

    def filter_for(self, item: Item) -> str:
        """Return a filter that shows a record which is hidden by default."""
        return f"id:{item.id}{' is:deleted' if item.deleted else ''}"

    def select(self, uid: str) -> bool:
        return self.cursor.select(uid)

    def listed(self) -> list[str]:
        """Return the uids of all the records that match the filter."""
        return self.cursor.keys

    def has_rows(self) -> bool:
        return bool(self.listed())

    def nearby_uids(self, uid: str) -> list[str]:
        """Return the uids that are worth loading in the same query as this one."""
        top = self.cursor.top
        return self.cursor.keys[max(0, top - _READ_AHEAD) : top + self.cursor.height + _READ_AHEAD]

    def item(self, uid: str) -> T:
        if uid not in self._items:
            wanted = [key for key in dict.fromkeys([uid, *self.nearby_uids(uid)]) if key not in self._items]
            self._items |= {item.uid: item for item in records.load_all(self.app.space, self.item_type, wanted)}
        return self._items[uid]

    def row(self, key: str) -> Row:
        return self.cells(self.item(key))

    def current(self) -> T:
        """Return the record at the cursor, or raise `Unavailable`."""
        if self.cursor.key is None:
            raise Unavailable(f"There is nothing in {self.NAME.capitalize()} to do that to. {{new}} makes something.")
        return self.item(self.cursor.key)

    def hidden_marks_notice(self) -> str:
        """Return a warning if the filter hides some of the marked rows."""
        hidden = len(self.marks.keys() - set(self.listed()))
        return f"That includes {counted(hidden, 'marked row')} that the filter hides." if hidden else ""

    def empty_lines(self) -> str:
        fill = self.app.keymap.fill
        if self._failure:
            return self._failure
        if self.filter:
            return f"Nothing matches {quoted(self.filter)}.\n" + fill("{back} clears the filter.")
        return fill(self.empty)

    def _update_counts(self) -> None:
        space = self.app.space
        shown = self.count(space, self.filter)
        if self.filter and self._unfiltered_count is None:
            self._unfiltered_count = self.count(space, "")
        everything = self._unfiltered_count or 0
        total = f" of {everything:,}" if shown <= everything else ""  # A filter can also show hidden records.
        self._matched = f"/{shorten(self.filter, 24)}  {shown:,}{total}" if self.filter else ""
        self._summary = [f"{shown:,}" if shown and not self.filter else "", self.subtitle()]
        self.update_border()

    def border_facts(self) -> list[str]:
        """Return what the bottom border says, apart from the count of marks."""
        return list(self._summary)

    def update_border(self) -> None:
        heading = "  ".join(filter(None, (self.heading if self.shows_name else "", self._matched)))
        marked = f"● {len(self.marks):,} marked" if self.marks else ""
        subtitle = " · ".join(filter(None, (marked, *self.border_facts())))
        if self.is_collapsed:
            heading, subtitle = f"─ {heading}  {subtitle or ('none' if self.is_empty else '')} ", ""
        if (heading, subtitle) != (self._title, self._subtitle):  # Setting a title repaints the pane.
            self._title, self._subtitle = heading, subtitle
            self.border_title, self.border_subtitle = title(heading), title(subtitle)

    def reveal_if_listed(self, item: Item) -> None:
        self.select(item.uid)
        self.changed()

    def _use_filter(self, text: str) -> None:
        self.filter = text.strip()
        self.matches = match_pattern(term.values[0] for term in filters.parse(text).texts)
        self.set_class(bool(self.filter), "-filtered")

    def _list(self) -> None:
        try:
            self.show(self.fetch(self.app.space, self.filter))
            self._update_counts()
            self._failure = ""
        except ContextuiError as error:
            self._failure = str(error)
            self.show([])

"""The Inbox: everything that needs a person, with the evidence beside each entry and a key for each verdict."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, partial

from contextui.actions import branches, history, inbox, records
from contextui.actions.inbox import GROUPS, Entry
from contextui.actions.workspace import Workspace
from contextui.clock import age, to_datetime
from contextui.model.items import Item, Note, Thread
from contextui.text import shorten
from contextui.tui.base_app import Hints, Unavailable
from contextui.tui.dialogs.form import Form
from contextui.tui.evidence import Evidence, disagreement
from contextui.tui.record_actions import RecordActions
from contextui.tui.screens.master_detail import MasterDetail
from contextui.tui.text import REST, Cell, Row, wrap_row
from contextui.tui.widgets.fields import Field
from contextui.tui.widgets.rows import MARGINS, MarkableList, RowLine, row_lines

_SECTIONS = {
    "question": ("Questions", Cell("? ", "accent bold")),
    "alert": ("Look at these first", Cell("! ", "error bold")),
    "chatter": ("Chatter", Cell("")),
    "conflict": ("Two versions", Cell("~ ", "error")),
    "similar": ("May repeat or contradict", Cell("≈ ", "secondary")),
    "drifted": ("Code has changed", Cell("≠ ", "warning bold")),
}
"""The heading and the icon of each type of entry, apart from agents' ordinary writes."""
_OTHER_SECTION = "New from agents"
_TAKE_BACK = ("reject", "take back")
_WRITE_HINTS = [("open", "keep"), _TAKE_BACK, ("edit", "edit"), ("delete", "delete"), ("mark_all", "mark all")]
_GROUP_HINTS = [("open", "list"), ("delete", "delete all"), ("done", "keep all")]
_SIMILAR_HINTS = [("keep_current", "new only"), ("keep_other", "old only"), ("merge", "merge"), ("edit", "edit")]
_HINTS: dict[str, Hints] = {
    "question": [("open", "answer"), ("done", "set aside"), ("archive", "archive")],
    "conflict": [("keep_current", "current"), ("keep_other", "other"), ("keep_both", "both"), ("edit", "combine")],
    "similar": [("open", "new replaces old"), ("keep_both", "keep both"), *_SIMILAR_HINTS[1:]],
    "drifted": [("open", "still true"), ("supersede", "replace"), ("delete", "retire"), ("edit", "edit")],
    **dict.fromkeys(GROUPS, _GROUP_HINTS),
}
_MARKED_HINTS = [("open", "keep all"), ("delete", "delete"), _TAKE_BACK, ("merge", "merge"), ("tag", "tag")]
_OUTCOMES = dict(zip(("close it", "close it and save a decision", "leave it open"), inbox.ANSWERS, strict=True))
_EMPTY = "Nothing needs you.\nAgents' questions and notes, look-alikes, drift and conflicts will be listed here."
_NO_MATCH = "Nothing like that needs you.\n{back} goes back."
_LOADED_AT_ONCE = 50
_PAINT_SECONDS = 0.1
_MAX_TITLE_LINES, _MIN_WRAPPING_HEIGHT = 3, 18


def _choices(entry: Entry) -> Hints:
    """Return the verdicts on look-alikes that have no usual one."""
    left, right = ("keep the note", "keep the rule") if entry.is_dispute else ("new only", "old only")
    return [("keep_current", left), ("keep_other", right), ("keep_both", "both hold")]


class _Entries(MarkableList):
    """A list with a heading above each section. `section_of` returns the section of a key."""

    def __init__(self, draw: Callable[[str], Row], section_of: Callable[[str], str]) -> None:
        super().__init__(draw)
        self._section_of = section_of
        self.wrapped = cache(lambda key, width, most: wrap_row(draw(key), width - MARGINS, most))
        """Returns a row's lines. Clear its cache when the rows may have changed."""

    def fit(self, width: int, height: int) -> None:
        """Wrap every title if the list is tall. The queue is read from the top, so few rows need to be in view."""

        def lines_of(index: int) -> list[RowLine]:
            most = height - 1 if index == self.cursor.index else _MAX_TITLE_LINES
            return row_lines(index, self.wrapped(self.cursor.keys[index], width, most), self._heading(index))

        if _MIN_WRAPPING_HEIGHT <= height < len(self.cursor.keys) * _MAX_TITLE_LINES:
            self.cursor.lay_out(height, lines_of)
        else:
            self.fit_cursor(self.cursor, width, height, self._heading)

    def _heading(self, index: int) -> Row | None:
        keys = self.cursor.keys
        section = self._section_of(keys[index])
        return None if index and self._section_of(keys[index - 1]) == section else [Cell(section, "bold muted")]


class InboxScreen(MasterDetail):
    """The queue beside the evidence for the entry at the cursor.

    With a `filter` it is a view for one purpose, which starts at the record `start` and does not keep its place.
    `queue` saves reading the entries, if the caller has them already.
    """

    rows: _Entries
    FILTERS = True
    WRITES_OFTEN = True
    HINTS: Hints = []
    DESCRIPTIONS = {
        "open": "Give the usual verdict, which the key bar names",
        "done": "Keep it as it is, and take it out of the Inbox",
        "left": "Fold a batch",
        "right": "List the notes of a batch",
    }

    def __init__(
        self, filter: str = "", *, start: str | None = None, heading: str = "Inbox", queue: list[Entry] | None = None
    ) -> None:
        super().__init__(_Entries(self._row, self._section), heading)
        self._purpose, self._start = filter, start
        self._queue, self._read_with = queue or [], None if queue is None else self.app.space
        self._entries: dict[str, Entry] = {}
        self._items: dict[str, Item] = {}
        self._unfolded = set() if filter else set(map(str, self.app.state.get("inbox.unfolded", [])))
        self.filter_text = filter or self.app.state.get("inbox.filter", "")
        self.act_on_records(self._uids_of)

    def unavailable(self) -> Collection[str]:
        """Return nothing while there are entries. Their hints suit them, and checking would load each record."""
        return () if self.rows.cursor.keys or not self.actions else self.actions.unavailable()

    def reload(self) -> None:
        space, is_first = self.app.space, not self.ready.is_set()
        if self._read_with is not space:  # The app takes a new workspace whenever something has changed.
            self._queue = inbox.entries(space, thorough=is_first and "is:drifted" in self._purpose)
            self._read_with, self._items = space, {}
        self._entries = {}
        self.rows.wrapped.cache_clear()
        for entry in inbox.filtered(space, self._queue, self.filter_text):
            self._entries[entry.key] = entry
            if entry.key in self._unfolded:
                self._entries |= {member.key: member for member in entry.members()}
        self.rows.marks = {key: None for key in self.rows.marks if key in self._entries}
        self.rows.empty = _NO_MATCH if self.filter_text else _EMPTY
        self.rows.show(list(self._entries))
        if is_first:
            self._resume()
        counts = " · ".join([f"{len(self._queue):,}", *inbox.tally(self._queue)]) if self._queue else ""
        self.top_line.show([Cell(" Inbox  ", "bold primary"), Cell(counts, "muted", REST)])

    def on_row_list_moved(self) -> None:
        app, cursor = self.app, self.rows.cursor
        if not self._purpose:
            app.state.set("inbox.cursor", cursor.key or "")
            app.state.set("inbox.filter", self.filter_text)
            app.state.set("inbox.unfolded", sorted(self._unfolded))
        entry = self._entries.get(cursor.key or "")
        with app.showing_errors():
            self.HINTS = [*self._hints(entry), ("mark", "mark"), ("undo", "undo")] if entry else [("undo", "undo")]
        if entry:
            self.detail.show(entry.key, partial(inbox.summary, entry), partial(Evidence, app, entry))

    def do_inbox(self) -> None:
        if not self.filter_text:
            raise Unavailable("This is the Inbox. {back} goes back.")
        self.set_filter("")

    def do_save(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_note(self.app.space, lambda _: None))

    def do_back(self) -> None:
        """Fold the batch at the cursor, if it is open, before anything else that Esc clears."""
        if self.rows.cursor.key and not self.rows.marks and self._open_group():
            self.do_left()
        elif self._purpose and self.filter_text == self._purpose and not self.rows.marks:
            self.app.pop_screen()
        else:
            super().do_back()

    def do_undo(self) -> None:
        """Undo, and go to the entry that comes back."""
        known = set(self._entries)

        def select_restored(_: object) -> None:
            self.rows.cursor.select(next((key for key in self._entries if key not in known), ""))
            self.rows.changed()

        self.app.write(history.undo, select_restored)

    def do_open(self) -> None:
        entry = self._current()
        if self.rows.marks:
            self.do_done()
        elif entry.type == "question":
            self._ask_for_answer()
        elif entry.type in GROUPS:
            self._unfolded ^= {entry.key}
            self.reload()
        elif entry.type == "similar" and not entry.needs_choice and not inbox.caution(self.app.space, entry):
            self.do_keep_current()
        else:
            self.do_done()

    def do_right(self) -> None:
        if (entry := self._current()).type not in GROUPS:
            raise Unavailable("Only a batch unfolds. {next_pane} scrolls the evidence.")
        self._unfolded.add(entry.key)
        self.reload()

    def do_left(self) -> None:
        if not (group := self._open_group()):
            raise Unavailable("There is no batch to fold here.")
        self._unfolded.remove(group.key)
        self.rows.cursor.select(group.key)
        self.reload()

    def do_done(self) -> None:
        chosen = self._chosen()
        disputed = next((entry for entry in chosen if entry.needs_choice), None)
        if others := [entry for entry in chosen if entry.type != "question" and not entry.needs_choice]:
            notes = ["The questions stay."] if any(entry.type == "question" for entry in chosen) else []
            notes += ["Notes that may contradict others stay, for you to choose."] if disputed else []
            self._judge(others, lambda space: inbox.accept(space, others), " ".join(notes))
        elif disputed:
            choices = (f"{{{action}}} {label}" for action, label in _choices(disputed))
            raise Unavailable(f"You must choose: {', '.join(choices)}.")
        else:
            self._judge(chosen, lambda space: inbox.accept(space, chosen), "It stays open among the threads.")

    def do_reject(self) -> None:
        if not (writes := [entry for entry in self._chosen() if entry.is_write]):
            raise Unavailable("That takes back what an agent saved or changed. {delete} deletes any record.")
        self._judge(writes, lambda space: inbox.reject(space, writes))

    def do_keep_current(self) -> None:
        self._keep("current")

    def do_keep_other(self) -> None:
        self._keep("other")

    def do_keep_both(self) -> None:
        self._keep("both")

    def do_merge(self) -> None:
        uids = list(dict.fromkeys(uid for entry in self._chosen() for uid in entry.uids))
        if len(uids) < 2:
            raise Unavailable("Merging takes a group of look-alikes, or several marked notes.")
        RecordActions(self.rows, self._subject, chosen=lambda: uids).do_supersede()

    def do_edit(self) -> None:
        entry = self._current()
        if self.actions and (self.rows.marks or entry.type != "conflict"):
            self.actions.do_edit()
            return
        conflict = disagreement(self.app, entry)
        field = Field("body", "\n\n".join(conflict.texts), is_long=True)
        self.app.push_screen(
            Form("Combine", [field], lambda space, given: branches.resolve(space, conflict.id, text=given["body"]))
        )

    def _open_group(self) -> Entry | None:
        """Return the unfolded batch that the cursor is on or in."""
        uid = self._current().uids[0]
        groups = (self._entries[key] for key in self._unfolded & self._entries.keys())
        return next((group for group in groups if uid in group.uids), None)

    def _keep(self, side: str) -> None:
        """Keep one or both sides of each chosen conflict or group of look-alikes."""
        if not (pairs := [entry for entry in self._chosen() if entry.type in ("conflict", "similar")]):
            raise Unavailable("That chooses between look-alikes, or between the two versions of a conflict.")
        stands = side == "other" and all(entry.is_dispute for entry in pairs)
        self._judge(pairs, lambda space: inbox.keep(space, pairs, side), "The rule stands." if stands else "")

    def _judge(self, entries: Sequence[Entry], work: Callable[[Workspace], object], note: str = "") -> None:
        """Move on at once, and write the verdict. If the write fails, the reload brings the entries back."""
        judged = {entry.key for entry in entries}
        self.rows.marks = {}
        self.rows.show([key for key in self.rows.cursor.keys if key not in judged])
        painted = asyncio.Event()

        async def write() -> None:
            """Wait for the next entry to be drawn, since the reload after a write would hold that up."""
            with suppress(TimeoutError):
                await asyncio.wait_for(painted.wait(), _PAINT_SECONDS)
            self.app.write(work, note=note)

        self.call_after_refresh(painted.set)
        self.app.before_next_key(write())

    def _ask_for_answer(self) -> None:
        question = self._subject()
        assert isinstance(question, Thread)
        fields = [Field("answer"), Field("then", next(iter(_OUTCOMES)), options=list(_OUTCOMES))]
        self.app.push_screen(
            Form(
                f"Answer {question.actor}",
                fields,
                lambda space, given: inbox.answer(space, question, given["answer"], _OUTCOMES[given["then"]]),
                note=f"It is in {question.actor}'s next briefing.",
                verb="send",
                preview=partial(Evidence, self.app, self._current()),
                preview_heading="The question",
                remark="It can also become a decision, or leave the question open.",
            )
        )

    def _resume(self) -> None:
        wanted = (key for key, entry in self._entries.items() if self._start in entry.uids)
        self.rows.cursor.select(next(wanted, "") if self._purpose else self.app.state.get("inbox.cursor", ""))

    def _hints(self, entry: Entry) -> Hints:
        if self.rows.marks:
            return _MARKED_HINTS
        if entry.key in self._unfolded:
            return [("open", "fold"), *_GROUP_HINTS[1:]]
        hints = _HINTS.get(entry.type, _WRITE_HINTS)
        if entry.needs_choice:
            hints = [*_choices(entry), ("merge", "merge")]
        elif entry.type == "similar" and inbox.caution(self.app.space, entry):
            hints = [("open", "keep both"), *_SIMILAR_HINTS]
        return [*hints[:3], _TAKE_BACK, *hints[3:]] if entry.is_write and entry.reason != "written" else hints

    def _current(self) -> Entry:
        if self.rows.cursor.key is None:
            raise Unavailable("There is nothing here that needs you. {back} goes back.")
        return self._entries[self.rows.cursor.key]

    def _chosen(self) -> list[Entry]:
        return [self._entries[key] for key in self.rows.marks] or [self._current()]

    def _uids_of(self, key: str) -> Sequence[str]:
        """Return the records that a record action applies to: all of a batch, or the subject of any other entry."""
        entry = self._entries[key]
        return entry.uids if entry.type in GROUPS else entry.uids[:1]

    def _subject(self) -> Item:
        return self._item(self._current().uids[0])

    def _item(self, uid: str) -> Item:
        if uid not in self._items:
            cursor = self.rows.cursor
            nearby = (self._entries[key].uids[0] for key in cursor.keys[cursor.top : cursor.top + _LOADED_AT_ONCE])
            loaded = records.load_all(self.app.space, Item, {uid, *nearby} - self._items.keys())
            self._items |= {item.uid: item for item in loaded}
        return self._items[uid]

    def _section(self, key: str) -> str:
        return _SECTIONS.get(self._entries[key].section, (_OTHER_SECTION,))[0]

    def _row(self, key: str) -> Row:
        entry = self._entries[key]
        if entry.type in GROUPS:
            icon, text = Cell("▾ " if key in self._unfolded else "▸ ", "primary"), inbox.summary(entry)
            actor, when = "several" if ", " in entry.actor else entry.actor, to_datetime(entry.at)
        else:
            item = self._item(entry.uids[0])
            icon = _SECTIONS[entry.section][1] if entry.section in _SECTIONS else Cell("  " if entry.actor else "  · ")
            text, actor = item.title, entry.actor or item.actor
            when = to_datetime(entry.at) if entry.at else item.saved_at if isinstance(item, Note) else item.updated_at
        return [
            icon,
            Cell(text, "plain", REST),
            Cell(f" {shorten(actor, 12)}", "muted", needs=56),
            Cell(f" {age(when, self.app.space.now()):>3}", "muted"),
        ]

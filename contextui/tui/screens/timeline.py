"""History: one timeline of the project's conversations and commits, with their notes."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.widgets import Static

from contextui.actions import timeline
from contextui.actions.timeline import COMMIT, CONVERSATION, Entry, Timeline
from contextui.actions.workspace import Workspace
from contextui.clock import age
from contextui.errors import ContextuiError
from contextui.model import filters
from contextui.model.items import Note
from contextui.model.past import PastCommit, PastConversation
from contextui.text import counted, shorten
from contextui.tui import past_previews
from contextui.tui.base_app import BaseApp, Hints, Unavailable, in_daemon_thread
from contextui.tui.screens.conversation import WATCH_SECONDS, ConversationScreen, ask_to_forget, pick_note
from contextui.tui.screens.master_detail import MasterDetail
from contextui.tui.text import REST, Cell, Row, paragraph, title
from contextui.tui.widgets.rows import RowList

_LOADED_AT_ONCE = 60
_NAME_WIDTH = 11
_MAX_SOUGHT_WORDS = 40
_TYPES = {"": "Newest first", CONVERSATION: "Conversations only", COMMIT: "Commits only"}
_WAITING = {
    "": "There are no conversations or commits here yet.",
    CONVERSATION: "There are no conversations here yet.",
    COMMIT: "There are no commits here yet.",
}
_SOURCES = (
    "Commits are listed here, and so are your conversations with Claude Code, Codex, Gemini CLI and OpenCode in "
    "this folder."
)
_NO_PROJECT = "Conversations and older commits are read once this is a project. contextui init makes it one."
_SWITCHED_OFF = {
    "history.conversations": "New conversations are not read: the setting {} is off.",
    "history.commits": "Only the latest commits are listed: the setting {} is off.",
}
_STILL_READING = "Still reading. Older conversations and commits will appear."
_HINTS = [("filter", "search"), ("follow", "notes"), ("show_all", "one type")]


class TimelineScreen(MasterDetail):
    """Conversations and commits, newest first. The cursor starts on the one whose source is `start`."""

    FILTERS = True
    HINTS: Hints = []
    DESCRIPTIONS = {
        "open": "Read the conversation, or see the briefing as it was at the commit",
        "filter": "Search by words, by:name or since:2d",
        "follow": "Go to one of its notes",
        "show_all": "List only conversations, only commits, or both",
        "delete": "Forget the conversation for good",
    }

    def __init__(self, start: str = "") -> None:
        super().__init__(RowList(self._row), _TYPES[""])
        self.rows.wraps_at_cursor = False  # The details have the whole text.
        self._start, self._type = start, ""
        self._timeline: Timeline | None = None
        self._entries: dict[str, Entry | None] = {}
        self._is_watching = False
        self._read_with: Workspace | None = None
        self._reading_state = ""
        """Why the index is not up to date, if it is not."""
        self._gap_lines = Static(markup=False, id="gaps")

    @property
    def timeline(self) -> Timeline:
        if self._timeline is None:
            raise Unavailable("The history could not be read. {back} goes back.")
        return self._timeline

    def sides(self) -> ComposeResult:
        yield self._gap_lines
        yield from super().sides()

    def reload(self) -> None:
        self._timeline, self._entries = Timeline(self.app.space, self._timeline), {}
        self._list()
        start, self._start = self._start, ""
        if start and not self.rows.cursor.select(start):
            self.app.show_message("That commit is not listed. It is unread, or on no local branch.", "warning")

    def refilter(self) -> None:
        if any(term.field not in timeline.FILTER_FIELDS for term in filters.parse(self.filter_text).terms):
            self.app.show_message("The history is searched by words, by:name, since:2d and until:1w.", "warning")
        source = self.rows.cursor.key
        self._list()
        if self.rows.cursor.key != source:
            self.rows.do_top()

    def unavailable(self) -> Collection[str]:
        source = self.rows.cursor.key
        if source is None:
            return ["open", "follow", "delete", "copy"]
        has_notes = self._timeline and source in self._timeline.notes
        return [*([] if has_notes else ["follow"]), *([] if source.startswith(CONVERSATION) else ["delete"])]

    def on_mount(self) -> None:
        self.set_interval(WATCH_SECONDS, self._start_watching)
        self.call_after_refresh(self._start_watching)

    def on_row_list_moved(self) -> None:
        source = self.rows.cursor.key or ""
        if source.startswith(CONVERSATION):
            self.HINTS = [("open", "read"), *_HINTS, ("delete", "forget")]
        else:
            self.HINTS = [("open", "briefing then"), *_HINTS, ("copy", "copy the hash")]
        if source:
            self.detail.show(source, partial(self._heading, source), partial(self._details, source))

    def do_open(self) -> None:
        entry = self._current()
        if isinstance(entry, PastConversation):
            self.app.push_screen(ConversationScreen(entry, self._phrases(), highlights=True))
        else:
            from contextui.tui.screens.briefing import BriefingScreen

            self.app.push_screen(BriefingScreen(entry.commit))

    def do_copy(self) -> None:
        entry = self._current()
        if isinstance(entry, PastCommit):
            self.app.copy_text(entry.commit, "the commit's hash")
        else:
            self.app.copy_text(entry.id, "the conversation's id")

    def do_follow(self) -> None:
        pick_note(self.app, self.timeline.notes.get(timeline.source_of(self._current()), []))

    def do_delete(self) -> None:
        if not isinstance(entry := self._current(), PastConversation):
            raise Unavailable("Only a conversation can be forgotten. The commits follow git.")
        ask_to_forget(self.app, entry)

    def do_show_all(self) -> None:
        types = list(_TYPES)
        self._type = types[(types.index(self._type) + 1) % len(types)]
        self.rows.border_title = title(_TYPES[self._type])
        self.refilter()

    async def check_index(self) -> None:
        """Read what is new for a moment, on a thread, and list whatever the index has gained from any reader."""
        if self._is_watching or self.app.screen is not self:
            return
        space, before = self.app.space, self._reading_state
        if before or self._read_with is not space:  # The app takes a new workspace whenever something has changed.
            self._is_watching, self._read_with = True, space
            try:
                is_done = await in_daemon_thread(space.fresh(), timeline.read_more)
                self._reading_state = "" if is_done else _STILL_READING
            except ContextuiError as error:
                self._reading_state = str(error)
            self._is_watching = False
        with suppress(ContextuiError):
            if self._timeline is None or timeline.index_stamp(self.app.space) != self._timeline.stamp:
                self.reload()
            elif before != self._reading_state:
                self._show_state()

    def _list(self) -> None:
        self.rows.show(self.timeline.sources(self.filter_text, self._type))
        self._show_state()

    def _start_watching(self) -> None:
        self.run_worker(self.check_index())

    def _phrases(self) -> list[str]:
        return [term.values[0] for term in filters.parse(self.filter_text).texts]

    def _gaps(self) -> list[str]:
        """Return why some conversations or commits may be missing, a sentence for each reason."""
        if not self.app.space.project:
            return [_NO_PROJECT]
        off = [_SWITCHED_OFF[name].format(name) for name in self.timeline.switched_off()]
        return [*off, *filter(None, [self._reading_state])]

    def _show_state(self) -> None:
        counts = [counted(self.timeline.count(type), type.rstrip(":")) for type in (CONVERSATION, COMMIT)]
        matches = f"{len(self.rows.cursor.keys):,} found among " if self.filter_text else ""
        self.top_line.show([Cell(" History  ", "bold primary"), Cell(matches + " and ".join(counts), "muted", REST)])
        self._gap_lines.update(paragraph(self.app.role_styles, ("\n".join(self._gaps()), "warning")))
        self._gap_lines.display = bool(self._gaps())
        nothing = f"{_WAITING[self._type]}\n\n{_SOURCES}"
        self.rows.empty = "Nothing matches.\n{back} clears the search." if self.filter_text else nothing

    def _entry(self, source: str) -> Entry | None:
        if source not in self._entries:
            cursor = self.rows.cursor
            nearby = {source, *cursor.keys[max(cursor.top - _LOADED_AT_ONCE, 0) : cursor.top + 2 * _LOADED_AT_ONCE]}
            wanted = nearby - self._entries.keys()
            self._entries |= {**dict.fromkeys(wanted), **self.timeline.load(wanted)}
        return self._entries[source]

    def _current(self) -> Entry:
        if (entry := self._entry(self.rows.cursor.key) if self.rows.cursor.key else None) is None:
            raise Unavailable("There is no conversation or commit to do that to.")
        return entry

    def _row(self, source: str) -> Row:
        entry, count = self._entry(source), len(self.timeline.notes.get(source, ()))
        if entry is None:  # It has left the index, and the next reload drops its row.
            return []
        if isinstance(entry, PastCommit):
            icon = Cell("✗ ", "warning") if entry.reverted_by else Cell("○ ", "muted")
            name, when = Cell(entry.commit[:7], "muted", _NAME_WIDTH), entry.authored_at
            text = Cell(entry.subject, "muted" if entry.caveats else "plain", REST)
        else:
            icon, name = (
                Cell("› ", "bold secondary"),
                Cell(shorten(entry.client, _NAME_WIDTH), "secondary", _NAME_WIDTH),
            )
            text, when = Cell(entry.title, "plain", REST), entry.ended_at
        notes = Cell(f" {counted(count, 'note')}" if count else "", "accent")
        return [icon, name, Cell(" "), text, notes, Cell(f"{age(when, self.app.space.now()):>5}", "muted")]

    def _heading(self, source: str) -> str:
        entry = self._entry(source)
        if isinstance(entry, PastCommit):
            return f"Commit {entry.commit[:7]}"
        return f"Conversation {entry.short_id}" if entry else ""

    def _details(self, source: str) -> Iterable[RenderableType]:
        space, styles, entry = self.app.space, self.app.role_styles, self._entry(source)
        notes: Sequence[str] = self.timeline.notes.get(source, [])
        if isinstance(entry, PastCommit):
            return past_previews.commit(space, styles, entry, notes)
        return past_previews.conversation(space, styles, entry, notes, self._phrases()) if entry else []


def open_source(app: BaseApp, note: Note) -> None:
    """Open the conversation that a note was learned from at its closest passage, or the timeline at its commit."""
    entry = timeline.find(app.space, note.source or "")
    if entry is None:
        raise Unavailable("Its source is not in this machine's history. It may be someone else's, or forgotten.")
    if isinstance(entry, PastConversation):
        app.push_screen(ConversationScreen(entry, note.body.split()[:_MAX_SOUGHT_WORDS]))
    else:
        app.push_screen(TimelineScreen(timeline.source_of(entry)))

"""Renders what a person needs to see in order to judge an entry of the Inbox."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from contextui.actions import branches, drift, inbox, records
from contextui.actions.branches import Disagreement
from contextui.actions.inbox import Entry
from contextui.clock import ago, local_time
from contextui.model.items import Item, Note
from contextui.tui import previews
from contextui.tui.base_app import BaseApp, Unavailable
from contextui.tui.text import KIND_ROLES, highlight_changes, paragraph

_MIN_PAIRED_WIDTH = 56
_MAX_MEMBERS = 400
_MAX_COMPARED = 4


class _Pair:
    """Two texts side by side, or one above the other if there is too little room."""

    def __init__(self, left: Iterable[RenderableType], right: Iterable[RenderableType]) -> None:
        self._sides = Group(*left), Group(*right)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if options.max_width < _MIN_PAIRED_WIDTH:
            yield from (self._sides[0], Text(), self._sides[1])
            return
        grid = Table.grid(padding=(0, 3), expand=True)
        for _ in self._sides:
            grid.add_column(ratio=1, overflow="fold")
        grid.add_row(*self._sides)
        yield grid


class Evidence:
    """The text beside one entry. Iterating reads the store."""

    def __init__(self, app: BaseApp, entry: Entry) -> None:
        self._app, self._space, self._styles, self._entry = app, app.space, app.role_styles, entry

    def __iter__(self) -> Iterator[RenderableType]:
        entry = self._entry
        if entry.type == "conflict":
            yield from self._conflict(disagreement(self._app, entry))
            return
        items = records.load_all(self._space, Item, entry.uids[:_MAX_MEMBERS])
        if entry.type in inbox.GROUPS:
            yield from self._members(items)
            return
        if entry.is_write:
            yield from self._change()
        if entry.type == "similar":
            yield from self._look_alikes(items)
        else:
            yield from self._drift(items[0]) if entry.type == "drifted" else self._write(items)

    def _change(self) -> Iterator[RenderableType]:
        """Yield the reason for an alert, and what an agent has changed in a note that was there before."""
        if self._entry.section == "alert":
            yield paragraph(self._styles, (f"! {self._entry.actor} {self._entry.deed}.\n", "bold error"))
        change = inbox.unreviewed_change(self._space, self._entry.uids[0])
        if change and change.change == "changed" and change.fields:
            yield from previews.changes(self._styles, [change])

    def _write(self, items: Sequence[Item]) -> Iterator[RenderableType]:
        item, *replaced = items
        if replaced:
            is_whole = any(isinstance(one, Note) and one.superseded_by for one in replaced)
            label = "replaced" if is_whole else "partly replaced"
            yield _Pair(self._record(item, "new"), self._records(replaced, label))
        elif isinstance(item, Note) and (others := inbox.look_alikes_of(self._space, [item.uid])):
            yield _Pair(self._record(item, "this"), self._records(records.load_all(self._space, Item, others), "like"))
        else:
            yield from self._record(item)
        yield from self._code(item)

    def _look_alikes(self, items: Sequence[Item]) -> Iterator[RenderableType]:
        if caution := inbox.caution(self._space, self._entry):
            yield paragraph(self._styles, (f"! {caution}\n", "warning"))
        left, right = ("note", "rule") if self._entry.is_dispute else ("new", "old")
        yield _Pair(self._record(items[0], left), self._records(items[1:], right))
        yield from self._code(items[0])

    def _drift(self, note: Item) -> Iterator[RenderableType]:
        yield from self._record(note)
        yield from self._code(note)

    def _code(self, item: Item) -> Iterator[RenderableType]:
        """Yield how the code that a note cites has changed, or else that code."""
        changes = drift.changes(self._space, [item], in_context=True).get(item.uid, ())
        for change in changes:
            yield Text()
            yield from previews.code_change(self._styles, change)
        if isinstance(item, Note) and not changes:
            yield from previews.cited_code(self._space, self._styles, item)

    def _members(self, items: Sequence[Item]) -> Iterator[RenderableType]:
        advice = "{open} lists them, to judge some one by one. {delete} deletes them all, and {done} keeps them all.\n"
        yield paragraph(self._styles, (self._app.keymap.fill(advice), "muted"))
        yield paragraph(self._styles, ("\n".join(f"· {item.title}" for item in items), "plain"))
        if more := len(self._entry.uids) - len(items):
            yield paragraph(self._styles, (f"… and {more:,} more", "muted"))

    def _conflict(self, conflict: Disagreement) -> Iterator[RenderableType]:
        what = "Two notes want the same key." if conflict.field == "key" else f"Its {conflict.label} has two versions."
        yield paragraph(self._styles, (f"{what}\n", "muted"))
        current, other = (paragraph(self._styles, (text, "plain")) for text in conflict.texts)
        highlight_changes(self._styles, [current], [other])
        yield _Pair(
            [self._version("current", conflict.current), current], [self._version("other", conflict.other), other]
        )

    def _version(self, label: str, item: Item) -> Text:
        facts = " · ".join(filter(None, (item.actor, item.branch, local_time(item.updated_at))))
        return paragraph(self._styles, (f"{label}  ", "bold primary"), (f"{facts}\n", "muted"))

    def _records(self, items: Sequence[Item], label: str) -> Iterator[RenderableType]:
        for item in items[:_MAX_COMPARED]:
            yield from self._record(item, label)
            yield Text()
        for item in items[_MAX_COMPARED:]:
            yield paragraph(self._styles, (f"{label}  ", "bold primary"), (item.title, "plain"))

    def _record(self, item: Item, label: str = "") -> Iterator[RenderableType]:
        """Yield a record's author and age, its text and its comments."""
        styles, now = self._styles, self._space.now()
        is_note = isinstance(item, Note)
        kind, when = (item.kind, item.saved_at) if isinstance(item, Note) else ("question", item.created_at)
        states = [name for name in ("pinned", "deleted") if getattr(item, name, False)]
        facts = [item.actor, ago(when, now), *states, previews.heading(item), *(f"#{tag}" for tag in item.tags)]
        yield paragraph(
            styles,
            (f"{label}  " if label else "", "bold primary"),
            (kind, KIND_ROLES.get(kind, "secondary")),
            (f" · {' · '.join(facts)}", "muted"),
        )
        if not is_note:
            yield paragraph(styles, (f"\n{item.title}", "bold"))
        yield from previews.sections(styles, item, without="Files")
        if isinstance(item, Note) and item.source:
            yield Text()
            keymap = self._app.keymap if item.uid == self._entry.uids[0] else None
            yield from previews.learned_from(self._space, styles, item, keymap)


def disagreement(app: BaseApp, entry: Entry) -> Disagreement:
    """Return the conflict that a verdict on an entry settles."""
    for conflict in branches.list_conflicts(app.space):
        if conflict.other.uid == entry.uids[0]:
            return conflict
    raise Unavailable("That conflict has been settled meanwhile.")

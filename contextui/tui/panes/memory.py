"""The panes for notes, threads and checkpoints."""

from collections.abc import Callable
from pathlib import Path

from contextui.actions import live, notes, threads
from contextui.actions.workspace import Workspace
from contextui.clock import age, rough_duration, to_moment
from contextui.model.items import Checkpoint, Item, Note, Thread
from contextui.text import counted
from contextui.tui.base_app import Unavailable
from contextui.tui.panes.base import Pane
from contextui.tui.text import KIND_ROLES, REST, Cell, Row, is_inactive, note_icon


class MemoryPane(Pane[Note]):
    """The notes."""

    NAME = "memory"
    EMPTY = (
        "Nothing is remembered here yet.\n\n{save} saves a note.  {demo} opens a sample project.\n"
        "{connect} connects a coding agent."
    )
    HINTS = [
        ("save", "save"),
        ("edit", "edit"),
        ("tag", "tag"),
        ("checkpoint", "checkpoint"),
        ("filter", "filter"),
        ("undo", "undo"),
        ("mark", "mark"),
    ]
    HOLDS = ("note",)
    item_type = Note

    def __init__(self, selected_checkpoint: Callable[[], Checkpoint]) -> None:
        super().__init__()
        self._selected_checkpoint = selected_checkpoint

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        return live.filter_notes(self.app.filter_cache, filter)

    def prepare_filter(self) -> None:
        self.app.filter_cache.prepare("note")

    def cells(self, item: Note) -> Row:
        return [
            note_icon(item),
            Cell(f" {item.kind:<9}", KIND_ROLES.get(item.kind, "muted")),
            Cell(item.key or "", "bold", 15, needs=64),
            Cell(" ", needs=64),
            Cell(item.title, "muted" if is_inactive(item) else "plain", REST),
            Cell(" unmerged" if item.unmerged else "", "warning"),
            Cell("".join(f" #{tag}" for tag in item.tags), "accent", 19, needs=96),
            Cell(f" {item.actor}", "muted", 13, needs=125),
            Cell(f"{age(item.saved_at, self.app.space.now()):>5}", "muted"),
        ]

    def filter_for(self, item: Item) -> str:
        assert isinstance(item, Note)
        hidden_as = "deleted" if item.deleted else "superseded" if item.superseded_by else "expired"
        return f"id:{item.id} is:{hidden_as}"

    def do_new(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_note(self.app.space, self.reveal))

    def do_add_to_checkpoint(self) -> None:
        from contextui.actions import checkpoints

        uid = self._selected_checkpoint().uid
        self.apply(lambda space, uids: checkpoints.add(space, uid, uids))

    def do_remove_from_checkpoint(self) -> None:
        from contextui.actions import checkpoints

        uid = self._selected_checkpoint().uid
        self.apply(lambda space, uids: checkpoints.remove(space, uid, uids))

    def do_prune(self) -> None:
        """List the expired notes. If they are already listed, delete them."""
        if not notes.prune(self.app.space, dry_run=True):
            raise Unavailable("No note has expired.")
        if self.filter == "is:expired":
            self.app.write(notes.prune)
        else:
            self.set_filter("is:expired")
            self.app.show_message("These have expired. Run the action again to delete them.", "warning")


class ThreadsPane(Pane[Thread]):
    """The open questions and watches."""

    NAME = "threads"
    EMPTY = "No open questions.\n{new} opens a thread."
    HINTS = [
        ("new", "new"),
        ("done", "close"),
        ("show_all", "show all"),
        ("restore", "restore"),
        ("archive", "archive"),
        ("filter", "filter"),
        ("undo", "undo"),
    ]
    REMEMBERED = ("_shows_all",)
    HOLDS = ("thread",)
    item_type = Thread
    _shows_all = False

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        return threads.listing(space, filter, "all" if self._shows_all else None).uids

    def subtitle(self) -> str:
        counts = threads.counts(self.app.space)
        stale = sum(counts[state] for state in threads.DECAYED)
        return "all" if self._shows_all else f"+{stale} stale" if stale else ""

    def cells(self, item: Thread) -> Row:
        now = self.app.space.now()
        icon = Cell("◷ ", "secondary") if item.kind == "watch" else Cell("? ", "warning")
        if item.state != "live":
            icon = Cell("✓ ", "success") if item.state == "closed" else icon._replace(role="muted")
            return [icon, Cell(item.title, "muted", REST), Cell(f" {item.state}", "muted")]
        left = item.expires_at and f"{rough_duration(to_moment(item.expires_at) - now)} left"
        return [icon, Cell(item.title, "plain", REST), Cell(f" {left or age(item.touched_at, now)}", "muted")]

    def filter_for(self, item: Item) -> str:
        assert isinstance(item, Thread)
        return f"{super().filter_for(item)} status:{item.state}"

    def do_new(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_thread(self.reveal))

    def do_restore(self) -> None:
        self.apply(threads.restore)

    def do_restore_threads(self) -> None:
        self.app.write(threads.restore)

    def do_show_all(self) -> None:
        self._shows_all = not self._shows_all
        self.reload()


class CheckpointsPane(Pane[Checkpoint]):
    """The checkpoints. Most automatic ones are hidden until the user shows all."""

    NAME = "checkpoints"
    EMPTY = "No checkpoints.\n{checkpoint} freezes your notes as they are."
    HINTS = [
        ("checkpoint", "new"),
        ("split", "split"),
        ("restore", "restore"),
        ("compare", "compare"),
        ("open", "read"),
        ("undo", "undo"),
        ("make_issues", "make issues"),
    ]
    REMEMBERED = ("_shows_all",)
    HOLDS = ("checkpoint",)
    item_type = Checkpoint
    _shows_all = False

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        return live.filter_checkpoints(space, filter, folded=not self._shows_all)

    def subtitle(self) -> str:
        folded = len(live.filter_checkpoints(self.app.space, self.filter)) - len(self.cursor.keys)
        return "all" if self._shows_all else f"+{folded} automatic" if folded > 0 else ""

    def nearby_uids(self, uid: str) -> list[str]:
        return []  # Loading a checkpoint reads the journal, so load only the rows in view.

    def cells(self, item: Checkpoint) -> Row:
        space = self.app.space
        is_here = item.branch == space.location.branch
        return [
            Cell("↳ " if item.split_from else "◇ ", "secondary"),
            Cell(item.name, "muted" if item.automatic else "plain", REST),
            Cell(f" {item.status}", "muted", 14, needs=70),
            Cell(f" {'this branch' if is_here and item.branch else item.branch or ''}", "muted", 13, needs=40),
            Cell(f"{item.note_count:>5,}", "secondary"),
            Cell(f"{age(item.created_at, space.now()):>5}", "muted"),
        ]

    def current(self) -> Checkpoint:
        if self.is_stale:
            self.reload()
        if self.cursor.key is None:
            raise Unavailable("There is no checkpoint to do that to. {checkpoint} makes one.")
        return super().current()

    def do_show_all(self) -> None:
        self._shows_all = not self._shows_all
        self.reload()

    def do_compare(self) -> None:
        from contextui.tui.screens.checkpoints import compare

        chosen = sorted((one for one in self.targets() if isinstance(one, Checkpoint)), key=lambda one: one.created_at)
        if len(chosen) > 2:
            raise Unavailable("Mark two checkpoints to compare them, or none to compare this one with now.")
        compare(self.app, *chosen)

    def do_export_checkpoint(self) -> None:
        from contextui.actions import checkpoints

        uids = [checkpoint.uid for checkpoint in self.targets()]

        def export(space: Workspace) -> None:
            done = [checkpoints.export(space, uid) for uid in uids]
            what = Path(done[0].path).name if len(done) == 1 else counted(len(done), "file")
            outcome = "Wrote" if any(one.created for one in done) else "Already written:"
            space.notices.add(f"{outcome} {what} in {checkpoints.FOLDER}.")

        self.app.write(export)

    def do_make_issues(self) -> None:
        from contextui.actions import checkpoints

        checkpoint = self.current()
        self.app.write(lambda space: checkpoints.issues_from_remaining(space, checkpoint.uid))

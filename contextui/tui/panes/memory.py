"""The notes."""

from collections.abc import Callable

from contextui.clock import age
from contextui.core import checkpoints, deletion, edits, notes
from contextui.core.workspace import Workspace
from contextui.model.items import Checkpoint, Item, Note
from contextui.tui import later
from contextui.tui.panes.base import Pane
from contextui.tui.shell import Unavailable
from contextui.tui.signs import KIND_ROLES, is_spent, note_sign
from contextui.tui.text import REST, Cell, Row


class MemoryPane(Pane[Note]):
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
    sort = Note

    def __init__(self, selected_checkpoint: Callable[[], Checkpoint]) -> None:
        super().__init__()
        self._selected_checkpoint = selected_checkpoint

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        listing, keep = self.app.sieve.split(filter, notes.listing, "note")
        return keep(listing.uids)

    def expect_filter(self) -> None:
        self.app.sieve.prepare("note")

    def cells(self, item: Note) -> Row:
        return [
            note_sign(item),
            Cell(f" {item.kind:<9}", KIND_ROLES.get(item.kind, "muted")),
            Cell(item.key or "", "bold", 15, needs=64),
            Cell(" ", needs=64),
            Cell(item.title, "muted" if is_spent(item) else "plain", REST),
            Cell(" unmerged" * item.unmerged, "warning"),
            Cell("".join(f" #{tag}" for tag in item.tags), "accent", 19, needs=96),
            Cell(f" {item.actor}", "muted", 13, needs=125),
            Cell(f"{age(item.saved_at, self.app.space.now()):>5}", "muted"),
        ]

    def filter_for(self, item: Item) -> str:
        assert isinstance(item, Note)
        hidden_as = "deleted" if item.deleted else "superseded" if item.superseded_by else "expired"
        return f"id:{item.id} is:{hidden_as}"

    def do_new(self) -> None:
        self.app.push_screen(later.forms.new_note(self.app.space, self.reveal))

    def do_supersede(self) -> None:
        def show_successor(note: Item) -> None:
            self.unmark()
            self.reveal(note)

        self.app.push_screen(later.forms.new_note(self.app.space, show_successor, supersedes=self.targets()))

    def do_pin(self) -> None:
        pinned = not all(note.pinned for note in self.targets())
        self.apply(lambda space, uids: edits.edit_all(space, uids, {"pinned": pinned}))

    def do_accept_tags(self) -> None:
        from contextui.core import summaries

        self.apply(summaries.accept_tags)

    def do_confirm(self) -> None:
        from contextui.core import drift_review

        self.apply(drift_review.confirm)

    def do_add_to_checkpoint(self) -> None:
        uid = self._selected_checkpoint().uid
        self.apply(lambda space, uids: checkpoints.add(space, uid, uids))

    def do_remove_from_checkpoint(self) -> None:
        uid = self._selected_checkpoint().uid
        self.apply(lambda space, uids: checkpoints.remove(space, uid, uids))

    def do_priority(self) -> None:
        self.choose_priority()

    def do_prune(self) -> None:
        if not notes.prunable(self.app.space):
            raise Unavailable("No note has expired.")
        if self.filter == "is:expired":
            self.app.write(deletion.prune)
        else:
            self.set_filter("is:expired")
            self.app.say("These have expired. Run the action again to delete them.", "warning")

"""The checkpoints."""

from pathlib import Path

from contextui.clock import age
from contextui.core import checkpoint_resume, checkpoints
from contextui.core.checkpoint_files import FOLDER
from contextui.core.workspace import Workspace
from contextui.model.items import Checkpoint
from contextui.text import counted
from contextui.tui import later
from contextui.tui.panes.base import Pane
from contextui.tui.shell import Unavailable
from contextui.tui.text import REST, Cell, Row


class CheckpointsPane(Pane[Checkpoint]):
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
    sort = Checkpoint
    _shows_all = False

    def fetch(self, space: Workspace, filter: str) -> list[str]:
        return checkpoints.listing(space, filter, folded=not self._shows_all).uids

    def aside(self) -> str:
        folded = len(checkpoints.listing(self.app.space, self.filter)) - len(self.cursor.keys)
        return "all" if self._shows_all else f"+{folded} automatic" if folded > 0 else ""

    def around(self, uid: str) -> list[str]:
        return []  # Each reads its sections from the journal, so only those in view are loaded.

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
        chosen = sorted(self.targets(), key=lambda checkpoint: checkpoint.created_at)
        if len(chosen) > 2:
            raise Unavailable("Mark two checkpoints to compare them, or none to compare this one with now.")
        later.comparison.compare(self.app, *chosen)

    def do_export_checkpoint(self) -> None:
        uids = [checkpoint.uid for checkpoint in self.targets()]

        def export(space: Workspace) -> None:
            done = [checkpoints.export(space, uid) for uid in uids]
            what = Path(done[0].path).name if len(done) == 1 else counted(len(done), "file")
            space.notice(f"{'Wrote' if any(one.created for one in done) else 'Already written:'} {what} in {FOLDER}.")

        self.app.write(export)

    def do_make_issues(self) -> None:
        checkpoint = self.current()
        self.app.write(lambda space: checkpoint_resume.issues_from_remaining(space, checkpoint.uid))

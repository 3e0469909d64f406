"""Restoring a checkpoint: what would change, with switches to narrow or widen that."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from contextui.core import checkpoint_restore, checkpoint_split, checkpoints
from contextui.core.checkpoint_restore import Restoration
from contextui.core.workspace import Workspace
from contextui.model import filters
from contextui.model.items import Checkpoint
from contextui.text import counted
from contextui.tui import previews
from contextui.tui.screens.two_sided import Checklist
from contextui.tui.shell import Unavailable
from contextui.tui.signs import switch_sign
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import RowList

_OPTIONS = {"exact": "delete newer notes", "force": "other branches' too"}


class RestoreScreen(Checklist):
    HINTS = [("open", "restore"), ("mark", "switch on or off"), ("next_pane", "scroll")]

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(RowList(self._row))
        self._checkpoint = checkpoint
        self._counts: dict[str, int] = {}
        """Each tag and kind, as a filter, with its number of notes."""
        self._off = set(_OPTIONS)
        self.plan: Restoration | None = None

    def reload(self) -> None:
        space, uid = self.app.space, self._checkpoint.uid
        self._counts = {part.filter: len(part.notes or ()) for part in checkpoint_split.propose(space, uid)}
        kinds = Counter(filters.either("kind", [note.kind]) for note in checkpoints.held_notes(space, uid))
        self._counts |= dict(kinds.most_common())
        self.rows.show([*self._counts, *_OPTIONS])
        self._preview()

    def switch(self, key: str) -> None:
        self._off ^= {key}
        self.rows.refresh()
        self._preview()

    def do_open(self) -> None:
        if not (self.plan and self.plan.changes):
            raise Unavailable("Nothing would change. {back} goes back.")
        self.app.write(lambda space: self._restore(space, dry_run=False), self._restored)

    do_submit = do_open

    def _restored(self, _: Restoration) -> None:
        if self.app.screen is self:
            self.do_back()

    def _restore(self, space: Workspace, *, dry_run: bool) -> Restoration:
        return checkpoint_restore.restore(
            space,
            self._checkpoint.uid,
            filter=" ".join(f"-{switch}" for switch in self._counts if switch in self._off),
            exact="exact" not in self._off,
            force="force" not in self._off,
            dry_run=dry_run,
        )

    def _preview(self) -> None:
        plan = self.plan = self._restore(self.app.space, dry_run=True)
        tally = f"{counted(len(plan.changes), 'note')} to change · {plan.unchanged:,} as frozen "
        name = Cell(self._checkpoint.name, "plain", REST)
        self.top_line.show([Cell(" Restore  ", "bold primary"), name, Cell(tally, "muted")])
        self.pager.show(None, lambda: "What would change", lambda: self._changes(plan))

    def _row(self, switch: str) -> Row:
        is_on = switch not in self._off
        box = switch_sign(is_on)
        if switch in _OPTIONS:
            return [box, Cell(_OPTIONS[switch], "warning" if is_on else "muted", REST)]
        (term,) = filters.parse(switch).terms
        label, role = (f"#{term.values[0]}", "accent") if term.field == "tag" else (term.values[0], "plain")
        return [box, Cell(label, role if is_on else "muted", REST), Cell(f" {self._counts[switch]:,}", "muted")]

    def _changes(self, plan: Restoration) -> Iterator[RenderableType]:
        look = self.app.look
        if plan.warnings:
            yield from previews.warnings(look, plan.warnings)
            yield Text()
        if not plan.changes:
            yield paragraph(look, ("Nothing would change.\n", "muted"))
        yield from previews.changes(look, plan.changes)
        for change in plan.skipped:
            yield paragraph(look, ("skipped ", "warning"), (f"{change.id} {change.title}", "muted"))

"""The difference between two checkpoints, or one and the present."""

from collections.abc import Iterator

from rich.console import RenderableType

from contextui.core import checkpoints
from contextui.model.items import Checkpoint
from contextui.tui import previews
from contextui.tui.screens.reading import TextScreen
from contextui.tui.shell import Shell
from contextui.tui.text import paragraph


def compare(app: Shell, earlier: Checkpoint, later: Checkpoint | None = None) -> None:
    def differences() -> Iterator[RenderableType]:
        changes = checkpoints.diff(app.space, earlier.uid, later.uid if later else None)
        yield from previews.changes(app.look, changes)
        if not changes:
            yield paragraph(app.look, ("Their notes are the same.", "muted"))

    app.push_screen(TextScreen("Compare", differences, f"{earlier.name} → {later.name if later else 'now'}"))

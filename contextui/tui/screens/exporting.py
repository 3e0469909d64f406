"""The form for exporting."""

from contextui.errors import Conflict, ContextuiError
from contextui.exchange import exporting
from contextui.memory.workspace import Workspace
from contextui.tui.screens.form import Entered, Form
from contextui.tui.widgets.fields import Field

_FIELDS = [
    Field("format", "contextui", options=list(exporting.FORMATS)),
    Field("path", hint="from the project's root; the format's usual name if empty"),
    Field("projects", "this one", options=["this one", "all"]),
]


class ExportForm(Form[None]):
    def __init__(self) -> None:
        super().__init__("Export", _FIELDS, self._export)
        self._refused: dict[str, str] | None = None

    def refuse(self, error: ContextuiError) -> None:
        if isinstance(error, exporting.WouldOverwrite):
            error = Conflict(f"{error} {self.app.keymap.fill('{open} again overwrites it.')}")
        super().refuse(error)

    def _export(self, space: Workspace, entered: Entered) -> None:
        typed = entered["path"].strip()
        path = typed if typed.startswith("~/") else str(space.root / typed) if typed else None
        everything, force = entered["projects"] == "all", self._refused == dict(entered)
        try:
            space.notice(exporting.write(space, entered["format"], path, all_projects=everything, force=force).summary)
        except exporting.WouldOverwrite:
            self._refused = dict(entered)
            raise

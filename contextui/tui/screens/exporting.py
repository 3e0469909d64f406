"""The form for exporting."""

from contextui.core.workspace import Workspace
from contextui.errors import Conflict, ContextuiError
from contextui.transfer import exporting
from contextui.tui.screens.form import Entered, Form
from contextui.tui.widgets.fields import Field, typed_path

_FIELDS = [
    Field("format", "contextui", options=list(exporting.FORMATS)),
    Field("path", hint="from the project's root; optional"),
    Field("projects", "this one", options=["this one", "all"]),
]


class ExportForm(Form[None]):
    def __init__(self) -> None:
        super().__init__("Export", _FIELDS, self._export, verb="export")
        self._refused: dict[str, str] | None = None

    def refuse(self, error: ContextuiError) -> None:
        if isinstance(error, exporting.WouldOverwrite):
            error = Conflict(f"{error} {self.app.keymap.fill('{open} again overwrites it.')}")
        super().refuse(error)

    def _export(self, space: Workspace, entered: Entered) -> None:
        path = typed_path(space.root, entered["path"]) if entered["path"].strip() else None
        everything, force = entered["projects"] == "all", self._refused == dict(entered)
        try:
            space.notice(exporting.write(space, entered["format"], path, all_projects=everything, force=force).summary)
        except exporting.WouldOverwrite:
            self._refused = dict(entered)
            raise

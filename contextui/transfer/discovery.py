"""Finding other tools' data in and around a project, and what importing each would bring."""

from dataclasses import dataclass, field
from pathlib import Path

from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.transfer import importing
from contextui.transfer.reading import open_source
from contextui.transfer.report import Progress, Report


@dataclass(frozen=True)
class Offer:
    format: str
    path: str
    preview: Report | None
    problem: str | None
    """Why there is no preview."""
    notices: list[str] = field(default_factory=list)
    """What else importing it would do, such as making other projects."""

    @property
    def has_news(self) -> bool:
        return self.preview is not None and bool(self.preview.created or self.preview.updated)


def find(space: Workspace) -> list[tuple[str, str]]:
    """Formats and paths. It is quick, since it reads no more than it takes to know a source."""
    formats = importing.FORMATS if space.is_in_own_folder else ()
    return [(format, str(path)) for format in formats for path in importing.places(format, space.root, Path.home())]


def offer(space: Workspace, format: str, path: str, progress: Progress | None = None) -> Offer:
    """A source that cannot be read is an offer too, so that it hides no other."""
    apart = space.fresh()
    try:
        preview = importing.run(apart, format, open_source(path), dry_run=True, progress=progress)
    except ContextuiError as error:
        return Offer(format, path, None, str(error))
    return Offer(format, path, preview, None, apart.notices.take())


def offers(space: Workspace, progress: Progress | None = None) -> list[Offer]:
    found = find(space)
    for format in importing.FORMATS.keys() - {format for format, _ in found} if space.is_in_own_folder else ():
        if explanation := importing.explain_absence(format, space.root):
            space.notices.add(explanation)
    return [offer(space, format, path, progress) for format, path in found]

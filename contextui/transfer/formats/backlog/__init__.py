"""Backlog.md's folder of tasks, drafts, milestones, decisions and documents."""

from contextlib import suppress
from pathlib import Path

from contextui.errors import BadInput
from contextui.transfer.formats.backlog import files
from contextui.transfer.formats.backlog.records import Converter
from contextui.transfer.formats.checkpoints import front_matter
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.reading import CONFLICT, Source
from contextui.transfer.report import Progress, tracked

_ROOT_CONFIG = "backlog.config.yml"


def discover(root: Path, home: Path) -> list[Path]:
    with suppress(BadInput, OSError):
        for name in _folder_names(root):
            if any(next((root / name / sort).glob("*-[0-9]* - *.md"), None) for sort in files.SORTS):
                return [root / name]
    return []


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    config: front_matter.Values = {}
    if source.path and source.is_folder:
        source = source.folder_inside(*_folder_names(source.path))
        assert source.path
        top = source.path.resolve()
        is_part = top.name.lower() in files.SORTS  # Only its tasks, say.
        if not is_part and not any((top / name).is_dir() for name in files.SORTS):
            raise BadInput(f"{source.name} is not a Backlog.md folder, which has tasks/ in it. Name that folder.")
        top = top.parent if is_part else top
        batch.path = top
        config = _config(top / "config.yml") or _config(top.parent / _ROOT_CONFIG)
        found = [(Source(str(path), path), path.relative_to(top)) for path in files.paths(source.path.resolve())]
    else:
        batch.path = source.path
        found = [(source, Path(Path(source.name).name))]
    statuses = config.get("statuses", [])
    converter = Converter(batch, statuses[-1] if statuses else None)
    for one, place in tracked(found, "Reading", progress):
        if file := files.load(one, place, batch):
            converter.add(file)
    converter.link()
    if not batch.records:
        what = "holds no Backlog.md file" if source.is_folder else "is not a Backlog.md file"
        raise BadInput(f"{source.name} {what}. One is Markdown whose front matter has an id and a title.")


def _folder_names(root: Path) -> list[str]:
    return [*_config(root / _ROOT_CONFIG).get("backlog_directory", []), "backlog", ".backlog"]


def _config(path: Path) -> front_matter.Values:
    if not path.is_file():
        return {}
    source = Source(str(path), path)
    text = source.text()
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("<<<<<<<"):
            raise source.error(number, CONFLICT)
    return front_matter.split(f"---\n{text.removeprefix('---')}\n---\n")[0]

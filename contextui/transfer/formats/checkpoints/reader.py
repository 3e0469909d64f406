"""Checkpoint files as incoming records."""

import os
import re
from datetime import datetime
from pathlib import Path

from contextui.clock import to_moment
from contextui.core.checkpoint_files import FOLDER, ID_KEY, unescaped
from contextui.errors import BadInput
from contextui.model.vocabulary import MAX_TITLE_LENGTH
from contextui.text import fold, shorten
from contextui.transfer.formats import marks, times
from contextui.transfer.formats.checkpoints import body, files, front_matter
from contextui.transfer.formats.checkpoints.files import File
from contextui.transfer.formats.checkpoints.front_matter import Values
from contextui.transfer.intake.incoming import Batch, Edge, Identity, Incoming, Original
from contextui.transfer.reading import Source
from contextui.transfer.report import Progress, tracked

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_LONGEST_SECONDS = 10**9
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(d(?:ays?)?|h(?:ou)?(?:rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"


def discover(root: Path, home: Path) -> list[Path]:
    """The project's own, and gstack's, whose folder is named `OWNER-REPOSITORY`."""
    projects = Path(os.environ.get("GSTACK_HOME") or home / ".gstack") / "projects"
    named = [
        path for path in sorted(projects.glob("*/checkpoints")) if f"-{path.parent.name}".endswith(f"-{root.name}")
    ]
    return [folder for folder in (root / FOLDER, *named) if any(folder.glob("*.md"))]


def read(source: Source, batch: Batch, progress: Progress | None) -> None:
    folder = source.folder_inside(FOLDER, "checkpoints")
    batch.path = folder.path and (folder.path if folder.is_folder else folder.path.parent).resolve()
    for file in tracked(files.newest_first(folder) if folder.is_folder else [files.of(source)], "Reading", progress):
        if record := incoming(file, batch):
            batch.add(record)
    if not batch.records:
        what = "holds no checkpoint file" if folder.is_folder else "is not a checkpoint file"
        raise BadInput(
            f"{folder.name} {what}. One is Markdown, named like 20260302-091500-title.md, "
            "with sections such as Summary and Remaining Work."
        )


def incoming(file: File, batch: Batch) -> Incoming | None:
    """None, and a finding, for a file that is no checkpoint."""
    text = marks.read(file.source)
    matter, markdown = front_matter.split(text)
    if ID_KEY not in matter:  # In one of ours, this could turn a user's text into a heading.
        matter, markdown = front_matter.split(marks.as_typed(text))
    found, written_at = body.read(markdown), _take_time(matter)
    has_shape = bool(found.sections.keys() - {"summary"}) and bool(matter) and fold(file.stem) != "readme"
    if not text.strip() or not (file.clock or written_at or has_shape):
        batch.skipped.add("file without a time in its name or front matter" if text.strip() else "empty file", file)
        return None
    uid = _take(matter, ID_KEY)
    # A file that was begun as a copy of one of ours has another clock, and is a checkpoint of its own.
    is_as_exported = uid and written_at and file.clock in (None, written_at.replace(tzinfo=None))
    sections = {name: unescaped(text) if uid else text for name, text in found.sections.items()}
    work, is_all = body.remaining_items(found.sections.get("remaining", ""))
    items = [shorten(item, MAX_TITLE_LENGTH) for item in work]
    others = list(found.others)
    if others:
        batch.mapped.add("further sections → Notes", file)
    if not is_all or items != work:
        others.insert(0, ("Remaining Work in full", sections["remaining"]))
        batch.mapped.add("details of Remaining Work → Notes", file)
    status, previous = _take(matter, "status"), _take(matter, "prev_checkpoint", "continues_from", "supersedes")
    stored = {
        "branch": _take(matter, "branch"),
        "commit": _take_commit(matter),
        "duration_seconds": _take_duration(matter),
        "git": {"changed_files": matter.pop("files_modified", [])},
        "remaining": items,
        "file": file.name,
    }
    title = found.title or _take(matter, "title") or file.slug.replace("-", " ").strip() or "untitled"
    if rest := [f"- {key}: {'; '.join(values)}" for key, values in matter.items() if values]:
        others.append(("Front matter", "\n".join(rest)))
        batch.mapped.add("further front matter → Notes", file)
    remarks = [sections.get("notes"), *(f"#### {heading}\n\n{content}" for heading, content in others)]
    moment = file.moment or (to_moment(written_at) if written_at else None)
    return Incoming(
        record="checkpoint",
        identity=_identity(file) if file.clock else (title, str(written_at), file.stem),
        line=file.line,
        name=file.name,
        values={
            "name": title,
            "status": shorten(status or "in-progress", MAX_TITLE_LENGTH),
            "summary": sections.get("summary"),
            "decisions": sections.get("decisions"),
            "remarks": "\n\n".join(filter(None, remarks)),
        },
        stored=stored,
        edges=[Edge("previous", _named(previous), guessed=True)] if previous else [],
        original=Original(uid, to_moment(written_at)) if is_as_exported and uid and written_at else None,
        created_at=moment,
        updated_at=moment,
    )


def _identity(file: File) -> Identity:
    return (fold(file.stem),)


def _named(link: str) -> Identity:
    """The file that a link names, which may be a path, with a remark after it."""
    return (fold(re.split(r"[/\\]", re.split(r"\.md\b", link, flags=re.IGNORECASE)[0])[-1]),)


def _take(matter: Values, *keys: str) -> str | None:
    key = next((key for key in keys if matter.get(key)), None)
    return " ".join(" ".join(matter.pop(key)).split()) if key else None


def _take_time(matter: Values) -> datetime | None:
    if when := times.parsed(" ".join(matter.get("timestamp", []))):
        del matter["timestamp"]
    return when


def _take_commit(matter: Values) -> str | None:
    for key in ("head", "commit"):
        if match := re.match(r"[0-9a-f]{7,64}\b", said := " ".join(matter.get(key, [])).lower()):
            if match[0] == said:
                del matter[key]
            return match[0]
    return None


def _take_duration(matter: Values) -> int | None:
    """One that cannot be read stays in the front matter, and so does a bare number whose key names no unit."""
    for key in ("session_duration_s", "session_duration"):
        said = " ".join(matter.get(key, [])).lower().lstrip("~ ")
        if key.endswith("_s") and re.fullmatch(r"\d{1,9}(?:\.\d{1,2})?", said):
            said += "s"
        if said in ("unknown", "n/a"):
            del matter[key]
        elif re.fullmatch(rf"(?:{_SPAN}[ ,]*)+", said):
            seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_SPAN, said))
            if seconds <= _LONGEST_SECONDS:
                del matter[key]
                return round(seconds)
    return None

"""Backlog.md's folders, and each file as front matter and sections."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from contextui.errors import BadInput
from contextui.markdown import fence_marker
from contextui.transfer.formats import marks, times
from contextui.transfer.formats.checkpoints import front_matter
from contextui.transfer.intake.incoming import Batch
from contextui.transfer.reading import CONFLICT, Source

SORTS = {
    "tasks": "task",
    "completed": "task",
    "drafts": "draft",
    "milestones": "milestone",
    "decisions": "decision",
    "docs": "doc",
}
_BY_PREFIX = {"draft": "draft", "m": "milestone", "decision": "decision", "doc": "doc"}
_NAME = re.compile(r"([^\W\d][\w]*-[0-9]+(?:\.[0-9]+)*)(?: - (.*))?", re.DOTALL)
_MARKER = re.compile(r"[ \t]*<!--\s*([A-Z_:]+):(BEGIN|END)\s*-->\s*", re.IGNORECASE)
_HEADING = re.compile(r"##[ \t]++(.*)")


@dataclass
class File:
    name: str
    sort: str
    is_archived: bool
    id: str
    title: str
    matter: front_matter.Values
    """What has not been taken yet."""
    body: str
    line: int = 0

    def take(self, *keys: str) -> str:
        return " ".join(self.take_list(*keys))

    def take_list(self, *keys: str) -> list[str]:
        return next((self.matter.pop(key) for key in keys if self.matter.get(key)), [])

    def take_time(self, batch: Batch, *keys: str) -> int | None:
        """Backlog.md writes UTC, without saying so."""
        if not (key := next((key for key in keys if self.matter.get(key)), None)):
            return None
        if moment := times.moment(" ".join(self.matter[key])):
            del self.matter[key]
        else:
            batch.mapped.add(f"{key} that is no ISO date → metadata", self)
        return moment

    def rest(self) -> dict[str, str | list[str]] | None:
        lists = ("assignee", "modified_files", "references", "documentation")
        return {key: v if key in lists or len(v) > 1 else v[0] for key, v in self.matter.items() if v} or None

    def sections(self) -> list[tuple[str, str]]:
        """Headings and texts, less the markers. What comes before any heading has an empty one."""
        found: list[tuple[str, list[str]]] = [("", [])]
        inside = None
        for line, is_code in _lines(self.body):
            if marker := _MARKER.fullmatch(line):
                inside = marker[1] if marker[2].upper() == "BEGIN" else None
            elif not (inside or is_code) and (heading := _HEADING.fullmatch(line)):
                found.append((heading[1].rstrip(" \t#:"), []))
            else:
                found[-1][1].append(line)
        return [(heading, text) for heading, lines in found if (text := "\n".join(lines).strip("\n").rstrip())]


def paths(folder: Path) -> list[Path]:
    """Archived files come last, so that of two with one id the current one keeps it."""

    def refuse(error: OSError) -> None:
        raise BadInput(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    found = []
    for top, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(top, name) for name in names if name.lower().endswith(".md") and not name.startswith(".")]
    return sorted(found, key=lambda path: (path.relative_to(folder).parts[0].lower() == "archive", path))


def load(source: Source, place: Path, batch: Batch) -> File | None:
    """`place` is its path from the backlog's folder. None for a file that is no record."""
    folders = [part.lower() for part in place.parts[:-1]]
    text = marks.read(source)
    matter, body = front_matter.split(text)
    head = text.removesuffix(body)
    if "\x1b" in head or "\xa0" in head:  # Pasted from a terminal or a web page, and they would hide a key.
        matter, _ = front_matter.split(marks.as_typed(head))
    named = _NAME.fullmatch(place.stem)
    file = File(str(place), "", folders[:1] == ["archive"], "", "", matter, body)
    file.id = file.take("id").strip() or (named[1] if named else "")
    file.title = file.take("title").strip() or (named[2] or "" if named else place.stem).replace("-", " ") or file.id
    by_id = _BY_PREFIX.get(file.id.partition("-")[0].lower(), "task")
    file.sort = next((SORTS[name] for name in folders if name in SORTS), by_id)
    if not file.id and (file.sort != "doc" or place.stem.lower() == "readme"):
        if place.stem.lower() != "readme":
            batch.skipped.add("file without an id", file)
        return None
    if file.sort == "doc" and not text.strip():
        batch.skipped.add("empty file", file)
        return None
    _check_whole(source, text, needs_matter=file.sort != "doc" and body == text)
    return file


def _check_whole(source: Source, text: str, *, needs_matter: bool) -> None:
    conflict = opened = None
    for number, (line, is_code) in enumerate(_lines(text), 1):
        if line.startswith("<<<<<<<") and not is_code:
            conflict = conflict or number
        elif line.startswith(">>>>>>>") and conflict:
            raise source.error(conflict, CONFLICT)
        elif marker := _MARKER.fullmatch(line):
            opened = number if marker[2].upper() == "BEGIN" and not is_code else None
    cut_off = "so the file is cut off. Mend it, or restore it from git."
    if re.match(r"\s*---+[ \t]*\nid:", text) and len(re.findall(r"^(?:---+|\.\.\.)[ \t]*$", text, re.MULTILINE)) < 2:
        raise source.error(1, f"The front matter has no end, {cut_off}")
    if needs_matter:
        raise source.error(1, "There is no front matter, so the file is cut off or not Backlog.md's. Mend or move it.")
    if opened:
        raise source.error(opened, f"This section has no end, {cut_off}")


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each, and whether it is fenced code. A section's end also ends a fence that was left open."""
    fence = None
    for line in text.split("\n"):
        mark = "" if line.startswith("    ") else fence_marker(line.lstrip(" "))
        marker = _MARKER.fullmatch(line)
        yield line, fence is not None
        if fence and (mark.startswith(fence) or (marker and marker[2].upper() == "END")):
            fence = None
        elif mark and not fence:
            fence = mark

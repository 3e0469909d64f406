"""Origins: how an imported record names the file or folder that it came from.

An origin is the path of the source within the project, so it is the same in every clone. For a source outside the
project, a hash replaces the folder's path, since the journal is shared with others.
"""

import re
from contextlib import suppress
from pathlib import Path

from contextui.clock import SECOND
from contextui.core.secrets import mask_name
from contextui.errors import Action
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import ADR_TAG, MANIFEST_TAG, NOT_IN_FORCE_TAG, SECTION
from contextui.store import records
from contextui.text import visible_line

OUTSIDE = "//"

_CLOCK_TOLERANCE = 2 * SECOND
"""Some file systems round a file's time down by this much."""
_RULE_FILE = re.compile(r"rules|instructions|(?:AGENTS|CLAUDE|GEMINI)[\w.]*\.md$")


def origin_of(root: Path, path: Path) -> str:
    """Return the origin of the records in a file or folder, whose parent and `root` must be resolved."""
    if path.is_relative_to(root):
        return _masked(path.relative_to(root).as_posix())
    return f"{OUTSIDE}{records.derived_uid(_masked(str(path.parent)))}/{_masked(path.name)}"


def is_inside(origin: str) -> bool:
    return not origin.startswith(OUTSIDE)


def is_markdown(origin: str) -> bool:
    """Return whether an origin is a Markdown file, such as `CLAUDE.md` or `.cursorrules`."""
    return origin.lower().endswith((".md", ".markdown", ".mdc", "rules"))


def has_changed_since(root: Path, origin: str, moment: int) -> bool:
    """Return whether a file of the project was written after a time. If not, an import then read another copy."""
    with suppress(OSError):
        return (root / origin).stat().st_mtime * SECOND >= moment - _CLOCK_TOLERANCE
    return True


def import_again(root: Path, directory: Path, origin: str) -> Action:
    """Return the action that imports a Markdown file of the project at `root` again, when run in `directory`."""
    path = origin if directory == root else str(root / origin)
    return Action("import", "markdown", visible_line(path))


def is_rule_file(origin: str) -> bool:
    """Return whether an origin is a file of instructions for agents."""
    return bool(_RULE_FILE.search(origin))


def is_from_markdown(note: StoredRecord) -> bool:
    """Return whether a note was imported from a Markdown file."""
    return is_markdown(note.imported_from or "")


def is_written_rule(note: StoredRecord) -> bool:
    """Return whether a note was imported from an ADR that is in force, a log of decisions or a rule file."""
    origin = note.imported_from or ""
    is_decision = ADR_TAG in note.tags or (note.kind == "decision" and SECTION in (note.metadata or {}))
    return is_markdown(origin) and (is_decision or is_rule_file(origin)) and NOT_IN_FORCE_TAG not in note.tags


def is_rule_section(note: StoredRecord) -> bool:
    """Return whether a note was imported from a rule file, and so may hold several rules that are unrelated."""
    return is_written_rule(note) and is_rule_file(note.imported_from or "") and ADR_TAG not in note.tags


def is_from_manifest(note: StoredRecord) -> bool:
    """Return whether `init` saved this note from a manifest file. Such a note is not the user's own work."""
    return MANIFEST_TAG in note.tags and bool(note.fields.get("source"))


def file_name(origin: str) -> str:
    """Return an origin as it is shown, which is without the hash that stands for a folder outside the project."""
    return origin if is_inside(origin) else origin.rpartition("/")[2]


def _masked(name: str) -> str:
    return mask_name(name.encode(errors="replace").decode())[0]

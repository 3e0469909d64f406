"""Writing checkpoints as Markdown files in the project. The `transfer` package reads such files."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from contextui.core import loading
from contextui.core.folders import refuse_symlink
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError, Message
from contextui.markdown import FENCES
from contextui.model.items import SPREAD, Checkpoint
from contextui.model.records import StoredCheckpoint
from contextui.model.vocabulary import DETACHED, HOLDS
from contextui.store import records

FOLDER = ".autodev/checkpoints"
ID_KEY = "contextui_id"

_SLUG_LENGTH = 60
_MARKUP = rf"(?:#{{1,6}}(?:[ \t]|$)|(?:=+|-+)[ \t]*$|{'|'.join(FENCES)}|<!--)"
_STRUCTURE = re.compile(rf"^([ \t]*)(?=\\*{_MARKUP})", re.MULTILINE)
_ESCAPED = re.compile(rf"^([ \t]*)\\(?=\\*{_MARKUP})", re.MULTILINE)
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z][A-Za-z0-9_./-]*")


@dataclass(frozen=True)
class Export:
    """The result of exporting a checkpoint."""

    checkpoint: Checkpoint = field(metadata=SPREAD)
    path: str
    created: bool
    """False if the file already existed."""


def export(space: Workspace, checkpoint: Checkpoint) -> Export:
    """Write a checkpoint's file. Nothing is overwritten: if a different file has the name, a number is added."""
    folder, content = space.root / FOLDER, _document(space, checkpoint).encode()
    (state,) = records.where(space.store, "uid", checkpoint.uid, without=HOLDS)
    try:
        source = folder / Path(StoredCheckpoint.of(state).file).name
        if source.is_file() and checkpoint.updated_at == checkpoint.created_at:  # Imported, and not changed since.
            return Export(checkpoint, str(source), created=False)
        refuse_symlink(space.root, folder)
        folder.mkdir(parents=True, exist_ok=True)
        stem = _stem(checkpoint)
        paths = (folder / (f"{stem}-{number}.md" if number > 1 else f"{stem}.md") for number in count(1))
        while not (created := _create(path := next(paths), content)):
            if path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == content:
                break
    except OSError as error:
        raise ContextuiError(
            f"Cannot write to {folder}: {error.strerror}. Fix that, and export the checkpoint {checkpoint.id} again."
        ) from None
    return Export(checkpoint, str(path), created)


def export_if_wanted(space: Workspace, checkpoint: Checkpoint) -> None:
    """Export a new checkpoint if `checkpoints.export` is set. A failure adds a notice instead of raising an error."""
    if space.settings["checkpoints.export"]:
        try:
            space.notices.add(f"Wrote {FOLDER}/{Path(export(space, checkpoint).path).name}.")
        except ContextuiError as error:
            space.notices.add(Message("The checkpoint is saved, but has no file. ", error.message))


def unescaped(text: str) -> str:
    """Return the text of an exported section without the backslashes that exporting added."""
    return _ESCAPED.sub(r"\1", text)


def _create(path: Path, content: bytes) -> bool:
    """Create a file, or return False if it already exists."""
    try:
        stream = path.open("xb")
    except FileExistsError:
        return False
    try:
        with stream:
            stream.write(content)
    except OSError:
        path.unlink()  # A partial file could be mistaken for a whole checkpoint.
        raise
    return True


def _stem(checkpoint: Checkpoint) -> str:
    """Return the file name without its extension: the creation time and a slug of the checkpoint's name."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", checkpoint.name.casefold()) if not unicodedata.combining(c)
    )
    slug = re.sub(r"[^a-z0-9.]+", "-", letters).strip("-.")[:_SLUG_LENGTH].rstrip("-.")
    return f"{checkpoint.created_at.astimezone():%Y%m%d-%H%M%S}-{slug or 'untitled'}"


def _document(space: Workspace, checkpoint: Checkpoint) -> str:
    sections = {
        "Summary": _escaped(checkpoint.summary),
        "Decisions Made": _escaped(checkpoint.decisions),
        "Remaining Work": "\n".join(f"{n}. {' '.join(text.split())}" for n, text in enumerate(checkpoint.remaining, 1)),
        "Notes": _escaped(checkpoint.remarks),
    }
    blocks = [_front_matter(space, checkpoint)]
    closing = " ##" if checkpoint.name.endswith("#") else ""  # Markdown strips trailing hashes from a heading.
    blocks.append(f"## Working on: {' '.join(checkpoint.name.split())}{closing}")
    blocks += [part for heading, text in sections.items() for part in (f"### {heading}", text) if part]
    return "\n\n".join(blocks) + "\n"


def _front_matter(space: Workspace, checkpoint: Checkpoint) -> str:
    branch = checkpoint.branch or (checkpoint.commit and DETACHED)
    files = "".join(f"\n  - {_scalar(path)}" for path in checkpoint.git.changed_files)
    front = {
        "status": f" {_scalar(checkpoint.status)}",
        "branch": branch and f" {_scalar(branch)}",
        "timestamp": f" {checkpoint.created_at.astimezone().isoformat(timespec='seconds')}",
        "session_duration_s": checkpoint.duration_seconds is not None and f" {checkpoint.duration_seconds}",
        "files_modified": files or " []",
        "head": checkpoint.commit and f" {_scalar(checkpoint.commit)}",
        "prev_checkpoint": (previous := _previous_name(space, checkpoint)) and f" {_scalar(previous)}",
        ID_KEY: f" {_scalar(checkpoint.uid)}",
    }
    return "---\n" + "".join(f"{key}:{value}\n" for key, value in front.items() if value) + "---"


def _previous_name(space: Workspace, checkpoint: Checkpoint) -> str | None:
    """Return the name of the previous checkpoint's file, if it has one."""
    states = records.where(space.store, "handle", checkpoint.previous, without=HOLDS) if checkpoint.previous else []
    names = (f"{_stem(previous)}.md" for previous in loading.describe(space, Checkpoint, states))
    return next((name for name in names if (space.root / FOLDER / name).is_file()), None)


def _scalar(text: str) -> str:
    """Return a one-line YAML scalar that every reader takes as text. PyYAML would leave `1e3` unquoted."""
    if _PLAIN.fullmatch(text):
        return text
    import yaml

    return str(yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30)).strip()


def _escaped(text: str) -> str:
    """Escape the lines that Markdown could read as a heading, or that could hide the next heading.

    Most lines inside a closed code block are left as they are.
    """
    text = re.sub(r"\r\n?", "\n", text).strip("\n")
    if not _STRUCTURE.search(text):
        return text
    from markdown_it import MarkdownIt

    parser, lines = MarkdownIt().disable("html_block"), text.split("\n")
    fences = (token.map for token in parser.parse(f"{text}\n\n# End") if token.type == "fence" and token.map)
    code = {number for start, end in fences if end <= len(lines) for number in range(start, end)}
    # Tools that read line by line ignore fences, so a line that looks like one of our headings is escaped in code too.
    outside_code = "\n".join(
        line if number in code and not line.lstrip().startswith(("##", "\\")) else _STRUCTURE.sub(r"\1\\", line)
        for number, line in enumerate(lines)
    )
    headings = [t.map for t in parser.parse(f"{outside_code}\n\n# End") if t.type == "heading_open" and not t.level]
    return outside_code if headings == [[len(lines) + 1, len(lines) + 2]] else _STRUCTURE.sub(r"\1\\", text)

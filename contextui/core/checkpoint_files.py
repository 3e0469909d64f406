"""Writing checkpoints as Markdown files. `exchange.formats.checkpoints` reads them."""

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
from contextui.model.vocabulary import HOLDS
from contextui.store import records

FOLDER = ".autodev/checkpoints"
ID_KEY = "contextui_id"
DETACHED = "HEAD"
"""What the files call the branch when there is none. Git allows no branch of that name."""

_SLUG_LENGTH = 60
_MARKUP = rf"(?:#{{1,6}}(?:[ \t]|$)|(?:=+|-+)[ \t]*$|{'|'.join(FENCES)}|<!--)"
_STRUCTURE = re.compile(rf"^([ \t]*)(?=\\*{_MARKUP})", re.MULTILINE)
_ESCAPED = re.compile(rf"^([ \t]*)\\(?=\\*{_MARKUP})", re.MULTILINE)
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z][A-Za-z0-9_./-]*")


@dataclass(frozen=True)
class Export:
    checkpoint: Checkpoint = field(metadata=SPREAD)
    path: str
    created: bool
    """False if the file was there already."""


def export(space: Workspace, checkpoint: Checkpoint) -> Export:
    """Never overwrites: where the name is taken by other content, it gains a number."""
    folder, content = space.root / FOLDER, _document(space, checkpoint).encode()
    (state,) = records.where(space.store, "uid", checkpoint.uid, without=HOLDS)
    try:
        source = folder / Path(state.get("file", "")).name
        if source.is_file() and checkpoint.updated_at == checkpoint.created_at:  # Imported, and not changed since.
            return Export(checkpoint, str(source), created=False)
        refuse_symlink(space.root, folder)
        folder.mkdir(parents=True, exist_ok=True)
        paths = (folder / f"{_stem(checkpoint)}{f'-{number}' * (number > 1)}.md" for number in count(1))
        while not (created := _create(path := next(paths), content)):
            if path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == content:
                break
    except OSError as error:
        raise ContextuiError(
            f"Cannot write to {folder}: {error.strerror}. Mend that, and export the checkpoint {checkpoint.id} again."
        ) from None
    return Export(checkpoint, str(path), created)


def export_if_wanted(space: Workspace, checkpoint: Checkpoint) -> None:
    """For one just made. It is safe in the store, so a file that cannot be written is only told of."""
    if space.settings["checkpoints.export"]:
        try:
            space.notices.add(f"Wrote {FOLDER}/{Path(export(space, checkpoint).path).name}.")
        except ContextuiError as error:
            space.notices.add(Message("The checkpoint is saved, but has no file. ", error.message))


def unescaped(text: str) -> str:
    """A section of one of our files, as its author gave it."""
    return _ESCAPED.sub(r"\1", text)


def _create(path: Path, content: bytes) -> bool:
    try:
        stream = path.open("xb")
    except FileExistsError:
        return False
    try:
        with stream:
            stream.write(content)
    except OSError:
        path.unlink()  # Half a file would be resumed as if it were whole.
        raise
    return True


def _stem(checkpoint: Checkpoint) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", checkpoint.name.casefold()) if not unicodedata.combining(c)
    )
    slug = re.sub(r"[^a-z0-9.]+", "-", letters).strip("-.")[:_SLUG_LENGTH].rstrip("-.")
    return f"{checkpoint.created_at.astimezone():%Y%m%d-%H%M%S}-{slug or 'untitled'}"


def _document(space: Workspace, checkpoint: Checkpoint) -> str:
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
    sections = {
        "Summary": _escaped(checkpoint.summary),
        "Decisions Made": _escaped(checkpoint.decisions),
        "Remaining Work": "\n".join(f"{n}. {' '.join(text.split())}" for n, text in enumerate(checkpoint.remaining, 1)),
        "Notes": _escaped(checkpoint.remarks),
    }
    blocks = ["---\n" + "".join(f"{key}:{value}\n" for key, value in front.items() if value) + "---"]
    closing = " ##" * checkpoint.name.endswith("#")  # Markdown drops the last run of these from a heading.
    blocks.append(f"## Working on: {' '.join(checkpoint.name.split())}{closing}")
    blocks += [part for heading, text in sections.items() for part in (f"### {heading}", text) if part]
    return "\n\n".join(blocks) + "\n"


def _previous_name(space: Workspace, checkpoint: Checkpoint) -> str | None:
    """The file of the checkpoint before it, if that has one."""
    states = records.where(space.store, "handle", checkpoint.previous, without=HOLDS) if checkpoint.previous else []
    names = (f"{_stem(previous)}.md" for previous in loading.describe(space, Checkpoint, states))
    return next((name for name in names if (space.root / FOLDER / name).is_file()), None)


def _scalar(text: str) -> str:
    """Text to every YAML reader, on one line. PyYAML's own choice would leave `1e3` bare, a number in YAML 1.2."""
    if _PLAIN.fullmatch(text):
        return text
    import yaml

    return str(yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30)).strip()


def _escaped(text: str) -> str:
    """With a backslash before whatever could start a section or hide the next. Closed code blocks stay code."""
    text = re.sub(r"\r\n?", "\n", text).strip("\n")
    if not _STRUCTURE.search(text):
        return text
    from markdown_it import MarkdownIt

    parser, lines = MarkdownIt().disable("html_block"), text.split("\n")
    fences = (token.map for token in parser.parse(f"{text}\n\n# End") if token.type == "fence" and token.map)
    code = {number for start, end in fences if end <= len(lines) for number in range(start, end)}
    # Readers that go by lines see no fences, so a line like one of our headings is escaped in code too.
    gentle = "\n".join(
        line if number in code and not line.lstrip().startswith(("##", "\\")) else _STRUCTURE.sub(r"\1\\", line)
        for number, line in enumerate(lines)
    )
    headings = [t.map for t in parser.parse(f"{gentle}\n\n# End") if t.type == "heading_open" and not t.level]
    return gentle if headings == [[len(lines) + 1, len(lines) + 2]] else _STRUCTURE.sub(r"\1\\", text)

"""Erasing purged text from the files that contextui writes beside the store: drafts, checkpoints and devmcp's pages."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from contextui.core import checkpoint_files
from contextui.core.places import folders
from contextui.core.places.links import refuse_link
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.git.worktree import worktrees
from contextui.paths import DRAFTS_DIR
from contextui.store import copied_text, records, replay
from contextui.store.purge import Erased
from contextui.store.purge_rules import PLACEHOLDER
from contextui.store.records import encode

_CHECKPOINT = re.compile(rf'(?s)(---\r?\n.*?\n{checkpoint_files.ID_KEY}: "?([0-9a-f]{{32}})"?\r?\n---\r?\n)(.*)')
_PREVIOUS = re.compile(r"(?m)^prev_checkpoint: .*\n")
_HEADING = re.compile(r"(?m)^(### .*|## Working on: )")
_QUOTING = ("drafted_summary", "drafted_decisions", "drafted_remarks", "remaining")
_ENTRY = re.compile(r"(?m)^(?=### )")
_TIME_LENGTH = len("20260101-120000")


def erase(space: Workspace, erased: Erased) -> None:
    """Call this once the purge is committed. Exports that were made to some other place are not known."""
    if not erased.texts:
        return
    home = space.store.home
    _rewrite(space, erased, home, DRAFTS_DIR, _draft)
    for root in _roots(space, erased):
        _rewrite(space, erased, root, checkpoint_files.FOLDER, _checkpoint)
        _rewrite(space, erased, root, "ai-context", _devmcp_page)


def _roots(space: Workspace, erased: Erased) -> list[Path]:
    projects = {state.project for state in records.where(space.store, "uid", *erased.records, *erased.copies)}
    known = (Path(path) for project in projects for path in folders.paths_of(space.store, project))
    return sorted({space.root, *known, *worktrees(space.location)})


def _rewrite(
    space: Workspace,
    erased: Erased,
    root: Path,
    folder: str,
    rewritten: Callable[[Workspace, Erased, str, str], tuple[str, str]],
) -> None:
    """`rewritten` takes a file's name and content, and gives the new ones. A file with no content is deleted."""
    for path in sorted((root / folder).glob("*.md")):
        try:
            old = path.read_bytes().decode(errors="surrogateescape")
            name, new = rewritten(space, erased, path.name, old)
            if (name, new) == (path.name, old):
                continue
            refuse_link(root, path)
            if not new.strip():
                path.unlink()
            else:
                path.write_bytes(new.encode(errors="surrogateescape"))
                path.rename(path.with_name(name))
        except (OSError, BadInput):
            space.notices.add(f"{path} cannot be changed, and may still hold purged text. Check it, or delete it.")
        else:
            kept = "" if root == space.store.home else " If it was committed, the repository's history still has it."
            space.notices.add(f"Erased purged text in {root / folder}.{kept}")


def _draft(space: Workspace, erased: Erased, name: str, content: str) -> tuple[str, str]:
    return name, copied_text.remove_from_document(content, erased.texts, is_related=False)


def _checkpoint(space: Workspace, erased: Erased, name: str, content: str) -> tuple[str, str]:
    """A checkpoint's name is also in its file's name, which the next one's file repeats."""
    if not (parts := _CHECKPOINT.match(content)):
        return name, content
    front, uid, body = parts.groups()
    if uid in erased.records:
        return name, ""
    history = replay.histories(space.store, [uid]).get(uid, [])
    affected = erased.records | erased.copies
    if any(entry.fields.get("previous") in affected for entry in history):
        front = _PREVIOUS.sub("", front)
    quotes = encode([entry.fields.get(field) for entry in history for field in _QUOTING])
    if uid in affected or any(other in quotes for other in affected):
        old, body = body, "".join(_sections_without(erased, body))
        if old.split("\n")[:2] != body.split("\n")[:2]:
            name = f"{name[:_TIME_LENGTH]}-purged-{space.store.new_uid()[:6]}.md"
    return name, front + body


def _sections_without(erased: Erased, body: str) -> Iterator[str]:
    for index, part in enumerate(_HEADING.split(body)):
        left = part if index % 2 else copied_text.remove_from_document(part, erased.texts, is_related=True)
        yield left or part.replace(part.strip(), PLACEHOLDER if part else "")


def _devmcp_page(space: Workspace, erased: Erased, name: str, content: str) -> tuple[str, str]:
    """An entry goes by its note's key or id. Another note may have the same key, so its text must match too."""
    notes = records.where(space.store, "uid", *erased.records, *erased.copies)
    purged = erased.texts | {note.handle for note in notes if note.uid in erased.records}
    copying = {note.get("key") or note.handle for note in notes if note.uid in erased.copies}
    head, *entries = _ENTRY.split(content)
    for entry in entries:
        heading, _, rest = entry.partition("\n")
        key = heading.removeprefix("###").strip()
        left = (
            copied_text.remove_from_document(rest, erased.texts, is_related=True) if key in purged | copying else rest
        )
        if key in copying or left == rest:
            head += f"{heading}\n{left}" if left != rest else entry
    return name, head

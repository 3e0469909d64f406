"""Creating, comparing, splitting, restoring and resuming from checkpoints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from contextui.actions.arguments import Ref, as_optional_reference, as_reference
from contextui.core import checkpoint_files, checkpoint_notes, checkpoints, cleaning, deletion, resumption, usage
from contextui.core.checkpoint_files import FOLDER
from contextui.core.checkpoint_notes import Part, Restoration, Split, propose, restore
from contextui.core.checkpoints import (
    add,
    create_checkpoint,
    held_notes,
    listing,
    numbers,
    preview,
    remove,
)
from contextui.core.differences import RecordChange
from contextui.core.resumption import RemainingItem, Resumption, issues_from_remaining
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.model import filters
from contextui.model.items import Item

__all__ = [
    "FOLDER",
    "Part",
    "RemainingItem",
    "Restoration",
    "Resumption",
    "Split",
    "add",
    "create_checkpoint",
    "held_notes",
    "issues_from_remaining",
    "listing",
    "numbers",
    "preview",
    "propose",
    "remove",
    "restore",
]


def diff(space: Workspace, ref: Ref, other: Ref | None = None) -> list[RecordChange]:
    """Return how the notes changed from a checkpoint to another, or to the present."""
    return checkpoint_notes.diff(space, as_reference(ref), as_optional_reference(other))


def split(space: Workspace, ref: Ref, parts: Sequence[Part] = (), *, by_tag: bool = False) -> Split:
    """Split a checkpoint by creating a new checkpoint for each part.

    The original is kept. `by_tag` adds a part for each tag.
    """
    source = as_reference(ref)
    tagged = checkpoint_notes.by_tag(space, source) if by_tag else []
    return checkpoint_notes.split(space, source, [*parts, *tagged])


def resume(space: Workspace, ref: Ref | None = None, *, cited: bool = False) -> Resumption:
    """Return a stored checkpoint or a checkpoint file, with its remaining work. This counts as a read in `usage`.

    Without `ref`, it adds where the last conversation stopped, if that left no checkpoint. With `cited`, the lines that
    were drafted from notes start with the notes' ids.
    """
    from contextui.recall.past import handover
    from contextui.transfer import resume as resuming

    stopped = handover.find(space) if ref is None else None
    try:
        found = resuming.resume(space, as_optional_reference(ref), cited=cited)
    except NotFound:
        if stopped is None:
            raise
        found = Resumption(None, [], [], file=None, handover=None)
    if stopped and found.file and found.checkpoint and found.checkpoint.created_at >= stopped.ended_at:
        stopped = None
    usage.record_read(space)
    return replace(found, handover=stopped)


def export(space: Workspace, reference: str) -> checkpoint_files.Export:
    """Write a checkpoint as a Markdown file in the project."""
    return checkpoint_files.export(space, checkpoints.show(space, reference))


def delete(space: Workspace, refs: Sequence[str]) -> list[Item]:
    """Delete checkpoints. Their notes stay."""
    return deletion.delete(space, refs, "checkpoint")


def preview_resume(space: Workspace, ref: Ref) -> Resumption:
    """Like `resume`, but only for a stored checkpoint, and without counting as a read."""
    return resumption.resume(space, as_reference(ref))


def note_groups(space: Workspace, ref: Ref) -> dict[str, int]:
    """Return filters for each tag and then each kind among a checkpoint's notes, with how many notes each matches."""
    source = as_reference(ref)
    by_tag = {part.filter: len(part.notes or ()) for part in propose(space, source)}
    by_kind = Counter(filters.either("kind", [note.kind]) for note in held_notes(space, source))
    return by_tag | dict(by_kind.most_common())


def clean_name(space: Workspace, name: str) -> str:
    """Return a checkpoint's name as it would be saved, or raise `BadInput`."""
    return str(cleaning.clean(space, "checkpoint", {"name": name})["title"])

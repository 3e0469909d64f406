"""Resuming from a checkpoint in the store or in a checkpoint file. A file is only read, not imported."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from contextui.core import checkpoints, resumption
from contextui.core.checkpoint_files import FOLDER
from contextui.core.resumption import Resumption
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, BadInput, Message, NextStep, NotFound
from contextui.git import worktree
from contextui.model.records import StoredCheckpoint, StoredRecord
from contextui.model.vocabulary import DETACHED
from contextui.store import records
from contextui.text import fold, quoted
from contextui.transfer.sources import Source, encodable

# The parsers are imported inside functions, so that a project without checkpoint files does not load them.
if TYPE_CHECKING:
    from contextui.transfer.formats.checkpoints import CheckpointFile

_MAX_LISTED = 8


class _Choice(NamedTuple):
    """A checkpoint that could be resumed, and the file that it was found through."""

    record: StoredRecord
    file: "CheckpointFile | None" = None


def resume(space: Workspace, reference: str | None = None, *, cited: bool = False) -> Resumption:
    """Resume from the checkpoint that `reference` names, or else from the latest. Nothing is changed.

    With `cited`, the lines that are drafted from notes start with their ids.
    """
    if not (found := _files(space)):
        return resumption.resume(space, reference, cited=cited)
    record, file = _latest(space, found) if reference is None else _named(space, found, reference)
    resumed = resumption.resume_from(space, StoredCheckpoint.of(record), cited=cited)
    if file is None or record.n is not None:
        return resumed
    space.notices.add(
        f"Read from {file.source.name}.", NextStep("{} keeps such files in the store.", Action("import", "checkpoints"))
    )
    return replace(resumed, file=file.source.name)


def _files(space: Workspace) -> "list[CheckpointFile]":
    """Return the checkpoint files of all worktrees, newest first. Where names repeat, this worktree's file wins."""
    by_name: dict[str, CheckpointFile] = {}
    for root in dict.fromkeys([space.root, *worktree.worktrees(space.location)]):
        folder = Source(encodable(str(root / FOLDER)), root / FOLDER)
        try:
            if folder.is_folder:
                from contextui.transfer.formats.checkpoints import newest_first

                for file in newest_first(folder):
                    by_name.setdefault(file.name, file)
        except (BadInput, OSError):
            space.notices.add(f"Passed over {folder.name}, which cannot be read. Check its permissions.")
    return sorted(by_name.values(), key=lambda file: (file.moment or 0, file.stem), reverse=True)


def _latest(space: Workspace, found: "list[CheckpointFile]") -> _Choice:
    """Return the newest checkpoint, preferring those of the current git branch."""
    best = _Choice(stored) if (stored := checkpoints.latest(space)) else None
    for file in found:
        if best and file.moment and _rank(space, best) > (True, file.moment):
            continue  # It cannot win, so it is not read.
        for choice in _read(space, file):
            if choice.record.n is None and (best is None or _rank(space, choice) > _rank(space, best)):
                best = choice
    return best or _Choice(checkpoints.find(space))


def _named(space: Workspace, found: "list[CheckpointFile]", reference: str) -> _Choice:
    """Return the checkpoint that an id, a file name or part of a title names."""
    part, failure = fold(reference), None
    choices = []
    try:
        choices.append(_Choice(stored := checkpoints.find(space, reference)))
        if part.strip("[]") in (stored.handle.lower(), stored.uid) or (part.isdecimal() and len(part) < 6):
            return choices[0]
    except NotFound as error:
        failure = error
    name = part.replace("\\", "/").rpartition("/")[2] if part.endswith(".md") else part
    for file in found:
        for choice in _read(space, file):
            if name in (fold(file.name), fold(file.stem)):
                return choice
            if part in fold(file.stem) or part in _title(choice):
                choices.append(choice)
    exact = [choice for choice in choices if part == _title(choice) or (choice.file and part == fold(choice.file.slug))]
    if failure and not exact and (not choices or isinstance(failure, Ambiguous)):
        raise failure
    return _best_of_one_title(space, exact or choices, reference)


def _best_of_one_title(space: Workspace, choices: list[_Choice], reference: str) -> _Choice:
    """Return the best of the matches, or raise `Ambiguous` if their titles differ."""
    if len(set(map(_title, choices))) > 1:
        titles = {choice.record.handle: choice.record.title for choice in choices}
        names = [f"{handle} {quoted(title)}" for handle, title in titles.items()]
        listed = "; ".join(names if len(names) <= _MAX_LISTED else [*names[:_MAX_LISTED], "and more"])
        raise Ambiguous(f"{quoted(reference)} matches several checkpoints: {listed}. Use an id or a file's name.")
    return max(choices, key=lambda choice: _rank(space, choice))


def _read(space: Workspace, file: "CheckpointFile") -> Iterator[_Choice]:
    """Yield the checkpoint for a file, if it has one: the stored record, or else the record an import would create."""
    from contextui.transfer.formats.checkpoints import read_file
    from contextui.transfer.pipeline import changes, conversion
    from contextui.transfer.pipeline.batch import Batch

    batch, masked = Batch("checkpoints"), space.notices.masked_secrets
    try:
        incoming = read_file(file, batch)
    except BadInput as error:
        space.notices.add(Message("Passed over a checkpoint file. ", error.message))
        return
    if incoming is None or incoming.created_at is None:
        return
    uid = changes.uids_of(space, batch, [incoming.identity])[incoming.identity]
    exported, imported = changes.find_original(space, incoming), records.get(space.store, uid)
    if known := exported or (imported if imported and imported.gone != "unmade" else None):
        if known.live:  # A deleted or purged checkpoint does not come back through its file.
            yield _Choice(known, file)
    elif cleaned := conversion.clean(space, batch, incoming):
        space.notices.masked_secrets = masked  # Nothing is stored, so masking needs no notice.
        fields = cleaned.fields | {"record": "checkpoint", "handle": file.stem, "actor": "file"}
        yield _Choice(StoredRecord(None, uid, space.project, "", fields), file)


def _rank(space: Workspace, choice: _Choice) -> tuple[bool, int]:
    branch = choice.record.branch
    return (None if branch == DETACHED else branch) == space.location.branch, choice.record.touched_at


def _title(choice: _Choice) -> str:
    return fold(choice.record.title)

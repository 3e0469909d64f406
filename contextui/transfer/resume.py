"""Resuming from the store's checkpoints and from files alike. A file is only read, never imported."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from contextui.core import checkpoint_resume, checkpoints
from contextui.core.checkpoint_files import DETACHED, FOLDER
from contextui.core.checkpoint_resume import Resumption
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, BadInput, NextStep, NotFound
from contextui.git import worktree
from contextui.model.records import StoredCheckpoint, StoredRecord
from contextui.store import records
from contextui.text import fold, quoted
from contextui.transfer.formats import checkpoint_files
from contextui.transfer.formats.checkpoint_files import CheckpointFile
from contextui.transfer.sources import Source

_LISTED = 8


class _Choice(NamedTuple):
    state: StoredRecord
    file: CheckpointFile | None = None


def resume(space: Workspace, reference: str | None = None, *, cited: bool = False) -> Resumption:
    """Changes nothing. With `cited`, the lines drafted from notes start with their ids."""
    if not (found := _files(space)):
        return checkpoint_resume.resume(space, reference, cited=cited)
    state, file = _latest(space, found) if reference is None else _named(space, found, reference)
    resumed = checkpoint_resume.resume_from(space, StoredCheckpoint.of(state), cited=cited)
    if file is None or state.n is not None:
        return resumed
    space.notices.add(
        f"Read from {file.source.name}.", NextStep("{} keeps such files in the store.", Action("import", "checkpoints"))
    )
    return replace(resumed, file=file.source.name)


def _files(space: Workspace) -> list[CheckpointFile]:
    """Those of every worktree, newest first. Of several with one name, this worktree's counts."""
    by_name: dict[str, CheckpointFile] = {}
    for root in dict.fromkeys([space.root, *worktree.worktrees(space.location)]):
        folder = Source(str(root / FOLDER).encode(errors="replace").decode(), root / FOLDER)
        try:
            for file in checkpoint_files.newest_first(folder) if folder.is_folder else ():
                by_name.setdefault(file.name, file)
        except (BadInput, OSError):
            space.notices.add(f"Passed over {folder.name}, which cannot be read. Check its permissions.")
    return sorted(by_name.values(), key=lambda file: (file.moment or 0, file.stem), reverse=True)


def _latest(space: Workspace, found: list[CheckpointFile]) -> _Choice:
    best = _Choice(stored) if (stored := checkpoints.latest(space)) else None
    for file in found:
        if best and file.moment and _rank(space, best) > (True, file.moment):
            continue  # It cannot win, so it is not read.
        for choice in _read(space, file):
            if choice.state.n is None and (best is None or _rank(space, choice) > _rank(space, best)):
                best = choice
    return best or _Choice(checkpoints.find(space))


def _named(space: Workspace, found: list[CheckpointFile], reference: str) -> _Choice:
    part, failure = fold(reference), None
    choices = []
    try:
        choices.append(_Choice(stored := checkpoints.find(space, reference)))
        if part.strip("[]") in (stored.handle.lower(), stored.uid) or (part.isdecimal() and len(part) < 6):
            return choices[0]
    except NotFound as error:
        failure = error
    name = part.replace("\\", "/").rpartition("/")[2] if part.endswith(".md") else part
    for choice in (choice for file in found for choice in _read(space, file)):
        assert choice.file
        if name in (fold(choice.file.name), fold(choice.file.stem)):
            return choice
        if part in fold(choice.file.stem) or part in _title(choice):
            choices.append(choice)
    exact = [choice for choice in choices if part == _title(choice) or (choice.file and part == fold(choice.file.slug))]
    if failure and not exact and (not choices or isinstance(failure, Ambiguous)):
        raise failure
    choices = exact or choices
    if len(set(map(_title, choices))) > 1:
        names = list({choice.state.handle: quoted(choice.state.get("title")) for choice in choices}.items())
        listed = "; ".join(map(" ".join, names[:_LISTED])) + "; and more" * (len(names) > _LISTED)
        raise Ambiguous(f"{quoted(reference)} matches several checkpoints: {listed}. Use an id or a file's name.")
    return max(choices, key=lambda choice: _rank(space, choice))


def _read(space: Workspace, file: CheckpointFile) -> Iterator[_Choice]:
    """What a file stands for, if anything: the store's record of it, or else the one that an import would make."""
    from contextui.transfer.formats.checkpoints import read_file
    from contextui.transfer.pipeline import changes, conversion
    from contextui.transfer.pipeline.batch import Batch

    batch, masked = Batch("checkpoints"), space.notices.masked_secrets
    try:
        record = read_file(file, batch)
    except BadInput as error:
        space.notices.add(f"Passed over a checkpoint file. {error}")
        return
    if record is None or record.created_at is None:
        return
    uid = changes.uids_of(space, batch, [record.identity])[record.identity]
    exported, imported = changes.find_original(space, record), records.get(space.store, uid)
    if known := exported or (imported if imported and imported.get("gone") != "unmade" else None):
        if known.live:  # One that was deleted or purged does not come back through its file.
            yield _Choice(known, file)
    elif cleaned := conversion.clean(space, batch, record):
        space.notices.masked_secrets = masked  # Nothing is stored, so there is nothing to tell.
        fields = cleaned.fields | {"record": "checkpoint", "handle": file.stem, "actor": "file"}
        yield _Choice(StoredRecord(None, uid, space.project, "", fields), file)


def _rank(space: Workspace, choice: _Choice) -> tuple[bool, int]:
    branch = choice.state.get("branch")
    return (None if branch == DETACHED else branch) == space.location.branch, choice.state.get("touched_at")


def _title(choice: _Choice) -> str:
    return fold(choice.state.get("title"))

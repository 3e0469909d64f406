"""Keeping the index of conversations in step with the clients' transcripts."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from time import monotonic

from contextui import markdown, transcripts
from contextui.clock import DAY
from contextui.core import folders, secrets
from contextui.core.workspace import Workspace
from contextui.git import worktree
from contextui.model.past import Turn
from contextui.model.vocabulary import Progress
from contextui.store import meta_keys, past_conversations, project_queries
from contextui.store.past_conversations import TranscriptRow
from contextui.store.past_file import PastFile
from contextui.store.records import derived_uid
from contextui.transcripts.sources import Source

_RECENT = 14 * DAY
"""In passing, only the transcripts that changed within this time are checked for more."""
_LENGTHS = {"summary": 30_000, "plan": 30_000, "failure": 1_000, "edit": 1_000}
_USUAL_LENGTH = 12_000
"""A longer turn is mostly something pasted, and is cut in the middle."""


def catch_up(
    space: Workspace, file: PastFile, deadline: float | None, progress: Progress | None = None, *, everywhere: bool
) -> bool:
    """Read what is new in the transcripts, newest first, until a `time.monotonic` deadline.

    Return whether nothing is left. Unless it looks `everywhere`, old transcripts may be passed over.
    """
    area = _Area(space, file)
    due = sorted(_changed(space, file, area, everywhere=everywhere), key=lambda pair: -pair[0].changed_at)
    for done, (source, known) in enumerate(due):
        if _has_passed(deadline):
            return False
        if progress:
            progress("Reading conversations", done, len(due))
        if not _read(space, file, area, source, known, deadline):
            return False
    if progress and due:
        progress("Reading conversations", len(due), len(due))
    return True


def is_forgotten(space: Workspace, id: str) -> bool:
    return space.store.get_meta(meta_keys.FORGOTTEN + derived_uid(id)) is not None


class _Area:
    """The folders in which the project's conversations take place: its worktrees, past and present."""

    def __init__(self, space: Workspace, file: PastFile) -> None:
        known = json.loads(file.get_state("roots") or "[]")
        present = [space.root, *worktree.worktrees(space.location)]
        present += map(Path, project_queries.folder_paths(space.store, space.project))
        self._space = space
        self.roots = [Path(root) for root in dict.fromkeys([*known, *map(str, present)])]
        if len(self.roots) > len(known):
            file.set_state("roots", json.dumps(list(map(str, self.roots))))
        self._verdicts: dict[str, bool] = {}

    def holds(self, folder: str) -> bool:
        """Return whether a folder, which may be gone, is in the project and not in another one that is inside it."""
        if folder not in self._verdicts:
            self._verdicts[folder] = self._holds(Path(os.path.realpath(folder)))
        return self._verdicts[folder]

    def relative(self, path: str) -> str | None:
        """Return a file's path from the top of its worktree, or None if it is outside the project."""
        real = Path(os.path.realpath(path))
        root = self._root_of(real)
        return real.relative_to(root).as_posix() if root and real != root else None

    def _root_of(self, path: Path) -> Path | None:
        return next((root for root in self._deepest_first if path.is_relative_to(root)), None)

    @cached_property
    def _deepest_first(self) -> list[Path]:
        return sorted(self.roots, key=lambda root: -len(root.parts))

    def _holds(self, folder: Path) -> bool:
        if (root := self._root_of(folder)) is None:
            return False
        if folders.holds_home(root):  # Nearly every conversation on the machine would be below it.
            return folder == root
        nearest = next((one for one in (folder, *folder.parents) if one.is_relative_to(root) and one.is_dir()), None)
        return nearest is None or self._space.moved_to(nearest).project == self._space.project


def _changed(
    space: Workspace, file: PastFile, area: _Area, *, everywhere: bool
) -> Iterator[tuple[Source, TranscriptRow | None]]:
    """Yield the transcripts that are new or have changed, each with what is known of it."""
    found = {source.place: source for source in transcripts.find(area.roots, everywhere=everywhere)}
    known = past_conversations.transcripts(file, found, 0 if everywhere else space.now() - _RECENT)
    for row in known.values():
        if row.place not in found and (source := transcripts.refreshed(row.client, row.place)):
            found[row.place] = source
    past_conversations.drop_transcripts(file, known.keys() - found.keys())
    for place, source in found.items():
        row_or_none = known.get(place)
        if row_or_none is None or (
            row_or_none.stamp != source.stamp if row_or_none.is_ours else everywhere and area.holds(row_or_none.folder)
        ):
            yield source, row_or_none


def _read(
    space: Workspace, file: PastFile, area: _Area, source: Source, known: TranscriptRow | None, deadline: float | None
) -> bool:
    """Read a transcript on from where it was left. Return False if the time ran out."""
    if (folder := known.folder if known else transcripts.folder_of(source)) is None:
        return True
    row = known or TranscriptRow(source.place, source.client, folder, False, source.changed_at)
    row = row._replace(is_ours=row.is_ours or area.holds(folder), changed_at=source.changed_at, stamp=None)
    for batch in transcripts.read(source, row.cursor) if row.is_ours else ():
        turns = list(_cleaned(area, batch.turns))
        with file.transaction():
            if is_forgotten(space, batch.conversation):
                break
            branch = batch.branch and secrets.mask(batch.branch)[0]
            number = past_conversations.add_turns(file, batch.conversation, row, branch, turns)
            row = row._replace(cursor=batch.cursor, conversation=number, skipped_lines=batch.skipped_lines)
            past_conversations.put_transcript(file, row)
        if _has_passed(deadline):
            return False
    past_conversations.put_transcript(file, row._replace(stamp=source.stamp))
    return True


def _cleaned(area: _Area, turns: Sequence[Turn]) -> Iterator[Turn]:
    """Yield turns masked and cut to length, without the edits of files outside the project."""
    for turn in turns:
        text = None
        with suppress(ValueError):  # A path can hold a null character.
            text = area.relative(turn.text) if turn.kind == "edit" else turn.text
        if text:
            # Masking comes before the cut, which could leave half of a secret that is no longer recognised.
            yield turn._replace(text=markdown.abridged(secrets.mask(text)[0], _LENGTHS.get(turn.kind, _USUAL_LENGTH)))


def _has_passed(deadline: float | None) -> bool:
    return deadline is not None and monotonic() > deadline

"""Checkpoints, sessions, and closing a stretch of work."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from contextui.actions import closing
from contextui.actions.closing import Closing, Compaction
from contextui.api.calls import Calls, Ref, Refs, optional, page, reference, several
from contextui.core import checkpoint_restore, checkpoint_split, checkpoints
from contextui.core.checkpoint_restore import Restoration
from contextui.core.checkpoint_resume import Resumption
from contextui.core.checkpoint_split import Split
from contextui.core.history.differences import RecordChange
from contextui.core.places import sessions
from contextui.model.items import Checkpoint, Session
from contextui.transfer.formats.checkpoints import resuming


class Checkpoints(Calls):
    def create_checkpoint(
        self, name: str, *, notes: Refs = (), filter: str = "", status: str | None = None, summary: str | None = None,
        decisions: str | None = None, remaining: Sequence[str] = (), remarks: str | None = None,
    ) -> Checkpoint:  # fmt: skip
        """Freeze the notes named or matching; by default the session's, or else the project's."""
        with self._call() as space:
            return checkpoints.create_checkpoint(
                space, name, notes=several(notes), filter=filter, status=status, summary=summary,
                decisions=decisions, remaining=remaining, remarks=remarks,
            )  # fmt: skip

    def checkpoints(
        self, filter: str = "", *, all: bool = False, limit: int | None = None, offset: int = 0
    ) -> list[Checkpoint]:
        """Newest first. `all` includes the earlier automatic ones."""
        with self._call() as space:
            return page(checkpoints.listing(space, filter, folded=not all), limit, offset)

    def diff(self, ref: Ref, other: Ref | None = None) -> list[RecordChange]:
        """From a checkpoint to another, or to the present."""
        with self._call() as space:
            return checkpoints.diff(space, reference(ref), optional(other))

    def split(self, ref: Ref, parts: Mapping[str, str]) -> Split:
        """`parts` maps each new checkpoint's name to its filter."""
        with self._call() as space:
            return checkpoint_split.split(
                space, reference(ref), [checkpoint_split.Part(*part) for part in parts.items()]
            )

    def restore(
        self, ref: Ref, *, filter: str = "", exact: bool = False, force: bool = False, dry_run: bool = False
    ) -> Restoration:
        with self._call() as space:
            return checkpoint_restore.restore(
                space, reference(ref), filter=filter, exact=exact, force=force, dry_run=dry_run
            )

    def resume(self, ref: Ref | None = None) -> Resumption:
        with self._call() as space:
            return resuming.resume(space, optional(ref))

    def export_checkpoint(self, ref: Ref) -> Path:
        """Write it as a file in `.autodev/checkpoints`."""
        with self._call() as space:
            return Path(checkpoints.export(space, reference(ref)).path)

    def start_session(self, name: str, description: str | None = None, *, new: bool = False) -> Session:
        with self._call() as space:
            return sessions.start(space, name, description, new=new)

    def end_session(self) -> Session:
        with self._call() as space:
            return sessions.end(space)

    def sessions(self) -> list[Session]:
        with self._call() as space:
            return sessions.listing(space)[:]

    def wrap_up(self, summary: str | None = None, *, name: str | None = None, remaining: Sequence[str] = ()) -> Closing:
        """Save a progress note, tag and checkpoint the caller's notes, and pause the session."""
        with self._call() as space:
            return closing.wrap_up(space, summary, name=name, remaining=remaining)

    def handoff(self, summary: str | None = None, *, remaining: Sequence[str] = ()) -> Closing:
        """Wrap up and release the caller's claims. Its `text` is for the next agent."""
        with self._call() as space:
            return closing.handoff(space, summary, remaining=remaining)

    def compact(self, summary: str | None = None) -> Compaction:
        with self._call() as space:
            return closing.compact(space, summary)

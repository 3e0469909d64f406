"""Writing notes, and what can be done to a record of any sort."""

from collections.abc import Sequence
from typing import Any, Unpack

from contextui.actions import saving
from contextui.api.calls import Calls, Ref, Refs, check_page, optional, page, reference, several
from contextui.core import cleaning, deletion, drift_review, edits, notes, references, usage
from contextui.core.drift_review import Drifted
from contextui.core.history import activity, undo
from contextui.core.history.activity import Operation, Revision
from contextui.model.items import Item, Note, NoteOptions


class Records(Calls):
    def save(
        self, body: str, *, opens: Sequence[str] = (), closes: Refs = (), completes: Refs = (),
        **options: Unpack[NoteOptions],
    ) -> Note:  # fmt: skip
        """Save a note, or update the one with this `key`. It may also open and close threads, and close issues."""
        with self._call() as space:
            titles = cleaning.strings("threads to open", opens)
            return saving.save(
                space, body, opens=titles, closes=several(closes), completes=several(completes), **options
            ).note

    def notes(self, filter: str = "", *, limit: int | None = None, offset: int = 0) -> list[Note]:
        """Live notes, newest first."""
        with self._call() as space:
            return page(notes.listing(space, filter), limit, offset)

    def supersede(self, old: Ref, new: Ref | None) -> Note:
        """Mark `old` as replaced by `new`; with None, as current again."""
        with self._call() as space:
            return notes.supersede(space, reference(old), optional(new))

    def prune(self, *, dry_run: bool = False) -> list[Note]:
        """Delete the expired notes."""
        with self._call() as space:
            return notes.prunable(space)[:] if dry_run else deletion.prune(space)

    def drift(self) -> list[Drifted]:
        """The notes whose cited code has changed, each with its diffs."""
        with self._call() as space:
            return drift_review.with_changes(space, drift_review.listing(space)[:])

    def confirm(self, refs: Refs) -> list[Note]:
        """Say that notes still hold for the code as it is now."""
        with self._call() as space:
            return drift_review.confirm(space, several(refs))

    def show(self, ref: Ref) -> Item:
        with self._call() as space:
            (item,) = references.show(space, [reference(ref)])
            usage.record_read(space, [item.uid])
            return item

    def edit(self, ref: Ref, *, append: str | None = None, **values: Any) -> Item:
        """Set fields, named as on the record. An empty text clears one."""
        with self._call() as space:
            return edits.edit(space, reference(ref), values, append=append)

    def tag(self, refs: Refs, *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> list[Item]:
        with self._call() as space:
            return edits.tag(space, several(refs), add=add, remove=remove)

    def delete(self, refs: Refs) -> list[Item]:
        with self._call() as space:
            return deletion.delete(space, several(refs))

    def undelete(self, refs: Refs) -> list[Item]:
        with self._call() as space:
            return deletion.undelete(space, several(refs))

    def log(self, *, limit: int | None = None, offset: int = 0) -> list[Operation]:
        """Newest first."""
        check_page(limit, offset)
        with self._call() as space:
            return activity.log(space, limit or None, offset)

    def history(self, ref: Ref) -> list[Revision]:
        with self._call() as space:
            return activity.history(space, reference(ref))

    def undo(self, operation: str | None = None) -> Operation:
        """Take back an operation, named by its id; by default the caller's last."""
        with self._call() as space:
            return undo.undo(space, operation)

    def redo(self) -> Operation:
        with self._call() as space:
            return undo.redo(space)

"""Reading the journal, and undoing what it records."""

from collections.abc import Sequence

from contextui.actions.arguments import Page, Ref, as_reference, check_page
from contextui.core import history as activity
from contextui.core.differences import FieldChange, RecordChange, diff_lines
from contextui.core.edits import revert
from contextui.core.history import (
    Operation,
    Revision,
    activity_uids,
    changed_uids,
    changes,
    load_all,
    mark_each_seen,
    mark_seen,
    subject_uids,
)
from contextui.core.undo import redo, undo
from contextui.core.workspace import Workspace
from contextui.text import counted

__all__ = [
    "FieldChange",
    "Operation",
    "RecordChange",
    "Revision",
    "activity_uids",
    "changed_uids",
    "changes",
    "diff_lines",
    "load_all",
    "mark_each_seen",
    "mark_seen",
    "redo",
    "revert",
    "subject_uids",
    "undo",
]


def log(space: Workspace, *, limit: int | None = None, offset: int = 0, new: bool = False) -> Page[Operation]:
    """Return a page of the project's operations, newest first.

    `new` returns only other actors' operations that the caller has not seen. If they all fit on the page, they are
    marked as seen.
    """
    check_page(limit, offset)
    shown, total = activity.log(space, limit or None, offset, new=new), activity.log_length(space, new=new)
    if new and 0 < len(shown) == total:
        mark_seen(space, shown[0])
    return Page(shown, total)


def unseen_count(space: Workspace) -> int:
    """Return how many of other actors' operations the caller has not seen."""
    return activity.log_length(space, new=True)


def undo_all(space: Workspace, operations: Sequence[Operation]) -> None:
    """Undo all of these operations in the order given, or none if one cannot be undone. Each gets its own undo."""
    space.preload()
    with space.store.transaction():
        for operation in operations:
            undo(space, operation.uid)
    if len(operations) > 1:
        space.notices.add(f"That is the last of {counted(len(operations), 'operation')} taken back.")


def find_operation(space: Workspace, reference: str) -> Operation:
    """Return the operation with this id."""
    return activity.resolve(space, reference)


def history(space: Workspace, ref: Ref) -> list[Revision]:
    """Return every change to a record, newest first."""
    return activity.revisions(space, as_reference(ref))


def last_operation(space: Workspace) -> Operation | None:
    """Return the operation that this workspace wrote last, if it has written any."""
    return activity.load(space, space.last_operation) if space.last_operation else None

"""Reading the journal, and undoing what it records."""

from contextui.actions.arguments import Page, Ref, as_reference, check_page
from contextui.core import history as activity
from contextui.core.differences import FieldChange, RecordChange, diff_lines
from contextui.core.edits import revert
from contextui.core.history import Operation, Revision, changed_uids, changes, mark_seen
from contextui.core.undo import redo, undo
from contextui.core.workspace import Workspace

__all__ = [
    "FieldChange",
    "Operation",
    "RecordChange",
    "Revision",
    "changed_uids",
    "changes",
    "diff_lines",
    "mark_seen",
    "redo",
    "revert",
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


def find_operation(space: Workspace, reference: str) -> Operation:
    """Return the operation with this id."""
    return activity.resolve(space, reference)


def history(space: Workspace, ref: Ref) -> list[Revision]:
    """Return every change to a record, newest first."""
    return activity.revisions(space, as_reference(ref))


def last_operation(space: Workspace) -> Operation | None:
    """Return the operation that this workspace wrote last, if it has written any."""
    return activity.load(space, space.last_operation) if space.last_operation else None

"""Creating, listing, closing, linking and moving issues."""

from collections.abc import Mapping, Sequence
from typing import Any

from contextui.core import issues
from contextui.core.issues import (
    IssueOptions,
    board,
    change_status,
    clone,
    create_issue,
    link_all,
    listing,
    mark_duplicate,
    move,
    move_all,
    nudge,
    ready,
    set_status,
)
from contextui.core.workspace import Workspace
from contextui.model.items import Issue

__all__ = [
    "IssueOptions",
    "board",
    "change_status",
    "clone",
    "create_issue",
    "link_all",
    "listing",
    "mark_duplicate",
    "move",
    "move_all",
    "nudge",
    "ready",
    "set_status",
]


def create_batch(
    space: Workspace, entries: Sequence[Mapping[str, Any]], *, parent: str | None = None, plan: str | None = None
) -> list[Issue]:
    """Create all these issues or none. `parent` and `plan` apply to entries that have neither."""
    return issues.create_issues(space, entries, parent=parent, plan=plan)


def create_from_file(space: Workspace, path: str, *, parent: str | None = None, plan: str | None = None) -> list[Issue]:
    """Create all the issues of a JSON Lines file, or none."""
    from contextui.transfer import sources

    entries = [values for _, values in sources.open_source(path).json_lines()]
    return create_batch(space, entries, parent=parent, plan=plan)

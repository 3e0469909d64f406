"""The commits of the current branch with their notes, and memory as it was at one of them."""

from contextui.core import time_travel
from contextui.core.time_travel import COMMITS_PER_PAGE, PastWorkspace, TimelineCommit, commit_page, notes_by_commit
from contextui.core.workspace import Workspace

__all__ = ["COMMITS_PER_PAGE", "TimelineCommit", "commit_page", "notes_by_commit"]


def open_at(space: Workspace, commit: str) -> Workspace:
    """Return a read-only workspace as of a commit. The caller must close its store."""
    return PastWorkspace(space, time_travel.point_of(space, commit))

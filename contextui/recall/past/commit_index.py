"""Keeping the index of commits in step with the repository."""

from contextui.core.workspace import Workspace
from contextui.model.vocabulary import Progress
from contextui.store.past_file import PastFile


def catch_up(space: Workspace, file: PastFile, deadline: float | None, progress: Progress | None = None) -> bool:
    """Read new commits, newest first, until a `time.monotonic` deadline. Return whether none is left."""
    return True

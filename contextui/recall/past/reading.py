"""Opening a project's index of its past, and bringing it up to date."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic

from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.model.vocabulary import Progress
from contextui.recall.past import commit_index, conversation_index
from contextui.store.past_file import PastFile

_PASSING_SECONDS = 0.1
"""How long a command that needs the index spends on reading what is new. It does not wait for a backlog."""


def has_past(space: Workspace) -> bool:
    """Return whether a workspace has an index. That of a server's guest, or of an earlier commit, has none."""
    return bool(space.project) and space.is_in_own_folder


@contextmanager
def opened(space: Workspace, *, conversations: bool = True, commits: bool = True) -> Iterator[PastFile]:
    """Open the index of a workspace that `has_past`, after reading for a moment what is new in the named parts."""
    assert has_past(space)
    with closing(PastFile(space.store.home, space.project)) as file:
        # If another process is reading, or the disk cannot be written to, what is there must do.
        with suppress(StoreError), file.busy_timeout(_PASSING_SECONDS):
            if conversations and space.settings["history.conversations"]:
                conversation_index.catch_up(space, file, monotonic() + _PASSING_SECONDS, everywhere=False)
            if commits and space.settings["history.commits"]:
                commit_index.catch_up(space, file, monotonic() + _PASSING_SECONDS)
        yield file


def catch_up(space: Workspace, progress: Progress | None = None, seconds: float | None = None) -> bool:
    """Read all that is new, wherever it is, or as much as `seconds` allow. Return whether nothing is left."""
    if not has_past(space):
        return True
    deadline, is_done = None if seconds is None else monotonic() + seconds, True
    with closing(PastFile(space.store.home, space.project)) as file:
        if space.settings["history.conversations"]:
            is_done = conversation_index.catch_up(space, file, deadline, progress, everywhere=True)
        if space.settings["history.commits"]:
            is_done &= commit_index.catch_up(space, file, deadline, progress)
    return is_done

"""Noticing that a conversation has done real work and saved nothing about it.

The work is read from git, so that no hook has to run at each edit or command.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

from contextui.clock import SECOND
from contextui.core.conversations import Conversation
from contextui.git import commits, worktree
from contextui.store import conversation_queries
from contextui.store.conversation_queries import ConversationRow

_MANY_EDITS = 6
"""A file counts as one edit for each turn in which it changed."""
_MAX_FILES, _MAX_HEAD_MOVES = 200, 100
_GIT_TIMEOUT_SECONDS = 1
_REMINDER = (
    "contextui: {} since this conversation began, and nothing is saved. "
    "If that took a decision or hit a dead end, `save` it with the reason; if not, ignore this."
)


def reminder(conversation: Conversation) -> str:
    """Count the edits since the last call, and return the reminder if it is due. It is due once at most."""
    space, state = conversation.space, conversation.state
    # The server of an unverified agent is another actor than its hooks, so anyone's save counts.
    root, instance = space.location.root, None if space.actor.is_unverified else space.actor.instance
    if not root or state.is_reminded or conversation.is_new:
        return ""
    if conversation_queries.has_saved(space.store, state.project, instance, state.started_at):
        conversation.update(is_reminded=True)
        return ""
    if space.location.commit != state.commit and _has_committed(root, state):
        work = "work was committed"
    else:
        files = _files_in(root, worktree.uncommitted_files(root, _GIT_TIMEOUT_SECONDS))
        edits = state.edits + sum(_changed_at(file) >= state.seen_at for file in islice(files, _MAX_FILES))
        conversation.update(edits=edits)
        if edits < _MANY_EDITS:
            return ""
        work = "many edits were made"
    conversation.update(is_reminded=True)
    text = _REMINDER.format(work)
    return text if conversation.record("reminder", text, only_once=True) else ""


def _has_committed(root: Path, state: ConversationRow) -> bool:
    """Return whether a commit was made here since a conversation began. One that was pulled does not count."""
    moves = commits.head_moves(root, _MAX_HEAD_MOVES)
    since = takewhile(lambda move: move.commit != state.commit and move.second >= state.started_at // SECOND, moves)
    return any(move.made_it for move in since)


def _files_in(root: Path, paths: Iterable[str]) -> Iterator[Path]:
    """Yield the files that git lists. It lists a new folder as a whole."""
    for path in paths:
        yield from (root / path).rglob("*") if path.endswith("/") else [root / path]


def _changed_at(file: Path) -> float:
    with suppress(OSError):
        return file.lstat().st_mtime * SECOND
    return 0

"""The tool `thread`."""

from contextui.core.knowledge import threads
from contextui.core.workspace import Workspace
from contextui.mcp.native import lines
from contextui.mcp.tools import Actions, Tool, text, texts


def _open(space: Workspace, title: str) -> str:
    return lines.changed("Opened", [threads.open_thread(space, title)])


def _watch(space: Workspace, title: str) -> str:
    return lines.changed("Watching", [threads.open_thread(space, title, watch=True)])


def _close(space: Workspace, ids: list[str], answer: str | None = None) -> str:
    return lines.changed("Closed", threads.close(space, ids, answer))


def _archive(space: Workspace, ids: list[str]) -> str:
    return lines.changed("Archived", threads.archive(space, ids))


def _restore(space: Workspace, ids: list[str] | None = None) -> str:
    return lines.changed("Restored", threads.restore(space, ids))


_ACTIONS = Actions(open=_open, watch=_watch, close=_close, archive=_archive, restore=_restore)

THREAD = Tool(
    "thread",
    "Questions that stay in the briefing until answered. open(title); watch(title): expires in days; "
    "close(ids, answer?); archive(ids); restore(ids?): revive stale ones.",
    {"action": _ACTIONS.parameter, "title": text(), "ids": texts(), "answer": text()},
    _ACTIONS,
)

"""The tool `session`."""

from collections.abc import Sequence

from contextui.actions import closing
from contextui.actions.status import status
from contextui.core.knowledge import branches
from contextui.core.places import sessions
from contextui.core.workspace import Workspace
from contextui.mcp.native import lines
from contextui.mcp.tools import Actions, Tool, text, texts
from contextui.mcp.wording import for_agent


def _status(space: Workspace) -> str:
    return for_agent(status(space).text)


def _wrap_up(
    space: Workspace, summary: str | None = None, remaining: Sequence[str] = (), name: str | None = None
) -> str:
    return for_agent(closing.wrap_up(space, summary, name=name, remaining=remaining).text)


def _handoff(space: Workspace, summary: str | None = None, remaining: Sequence[str] = ()) -> str:
    return for_agent(closing.handoff(space, summary, remaining=remaining).text)


def _compact(space: Workspace, summary: str | None = None) -> str:
    return for_agent(closing.compact(space, summary).text)


def _start(space: Workspace, name: str, description: str | None = None) -> str:
    return lines.changed("In", [sessions.start(space, name, description)])


def _switch(space: Workspace, name: str) -> str:
    return lines.changed("In", [sessions.switch(space, name)])


def _pause(space: Workspace) -> str:
    return lines.changed("Left", [sessions.pause(space)])


def _end(space: Workspace) -> str:
    return lines.changed("Ended", [sessions.end(space)])


def _start_branch(space: Workspace, name: str, description: str | None = None) -> str:
    return lines.changed("Started", [branches.start(space, name, description)])


def _merge_branch(space: Workspace, name: str | None = None) -> str:
    return lines.changed("Merged", [branches.merge(space, name).branch])


def _abandon_branch(space: Workspace, name: str | None = None, reason: str | None = None) -> str:
    return lines.changed("Abandoned", [branches.abandon(space, name, reason)])


_ACTIONS = Actions(
    wrap_up=_wrap_up, handoff=_handoff, compact=_compact, status=_status,
    start=_start, switch=_switch, pause=_pause, end=_end,
    start_branch=_start_branch, merge_branch=_merge_branch, abandon_branch=_abandon_branch,
)  # fmt: skip

SESSION = Tool(
    "session",
    "wrap_up(summary, remaining?): record progress and checkpoint before you stop; handoff: the same, for another "
    "agent; compact(summary?): when context runs low; status. Optional named sessions: start/switch(name), pause, end. "
    "start_branch(name) keeps an experiment's notes apart.",
    {
        "action": _ACTIONS.parameter,
        "summary": text(),
        "remaining": texts(),
        "name": text(),
        "description": text(),
        "reason": text(),
    },
    _ACTIONS,
)

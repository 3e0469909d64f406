"""The events, and what each does. A handler imports what it needs, so that no event pays for another."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from contextui.agents.hooks.payloads import Payload

if TYPE_CHECKING:
    from contextui.memory.workspace import Workspace

_SAME_AGENT_GOES_ON = ("clear", "resume")


class Event(NamedTuple):
    client_name: str
    """Claude Code's name for it."""
    help: str
    handle: Callable[["Workspace", Payload, int], str | None]
    """Returns the text for the model, if any, in at most so many bytes."""
    needs_input: bool = True


def _session_start(space: "Workspace", payload: Payload, most_bytes: int) -> str:
    from contextui.workflows import conversations

    compacted = payload.text("source") == "compact"
    return conversations.opening(space, payload.conversation, most_bytes, compacted=compacted)


def _pre_compact(space: "Workspace", payload: Payload, _: int) -> None:
    from contextui.memory import compactions

    compactions.checkpoint(space, payload.conversation)


def _post_compact(space: "Workspace", payload: Payload, _: int) -> None:
    from contextui.memory import compactions

    compactions.keep_summary(space, payload.conversation, payload.text("compact_summary"))


def _session_end(space: "Workspace", payload: Payload, _: int) -> None:
    from contextui.memory import sessions

    if payload.text("reason") not in _SAME_AGENT_GOES_ON:
        sessions.depart(space)


def _plan_approved(space: "Workspace", payload: Payload, _: int) -> str | None:
    from contextui.workflows import conversations

    if payload.text("tool_name") not in ("", "ExitPlanMode"):  # Some clients ignore a hook's matcher.
        return None
    text = payload.text("tool_response", "plan") or payload.text("tool_input", "plan")
    return conversations.plan_approved(space, text, payload.text("tool_response", "file_path") or payload.conversation)


EVENTS = {
    "session-start": Event("SessionStart", "Print the briefing.", _session_start, needs_input=False),
    "pre-compact": Event("PreCompact", "Make an automatic checkpoint.", _pre_compact),
    "post-compact": Event("PostCompact", "Keep the client's summary with that checkpoint.", _post_compact),
    "session-end": Event("SessionEnd", "Pause the agent's session and release its claims.", _session_end),
    "plan-approved": Event("PostToolUse", "Keep an approved plan as a plan.", _plan_approved),
}

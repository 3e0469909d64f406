"""The hook events, and which fields of a client's input each one passes to its action."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from contextui.hooks.clients import Payload

if TYPE_CHECKING:
    from contextui.actions.workspace import Workspace


_SAME_AGENT_GOES_ON = ("clear", "resume")
_EDITING_TOOLS = ("", "Edit", "Write", "MultiEdit", "NotebookEdit", "apply_patch")
_PATCHED = r"(?m)^\*\*\* (?:Update|Delete) File: (.+?)\r?$"


class Event(NamedTuple):
    """An event of an agent client."""

    client_name: str
    """Claude Code's name for the event."""
    help: str
    handle: Callable[["Workspace", Payload, int], str | None]
    """The handler returns the text for the model, if any, within the given number of bytes."""
    needs_input: bool = True
    is_work: bool = False
    """Whether the event shows that the agent is working, and can add text to its conversation."""

    def run(self, space: "Workspace", payload: Payload, most_bytes: int) -> str | None:
        """Handle the event. One that is work also renews the agent's claims, and first reports any that it lost."""
        if not self.is_work:
            return self.handle(space, payload, most_bytes)
        from contextui.actions import workspace

        losses = "".join(f"{sentence}\n" for sentence in workspace.finish_call(space, is_work=True))
        losses = losses.encode()[: most_bytes // 4].decode(errors="ignore")
        return losses + (self.handle(space, payload, most_bytes - len(losses.encode())) or "")


# Each handler imports the actions itself, so that a hook in a folder without a store loads none of them.


def _session_start(space: "Workspace", payload: Payload, most_bytes: int) -> str:
    from contextui.actions import hooks

    return hooks.start_conversation(
        space, payload.conversation, most_bytes, compacted=payload.text("source") == "compact"
    )


def _pre_compact(space: "Workspace", payload: Payload, _: int) -> None:
    from contextui.actions import hooks

    hooks.before_compaction(space, payload.conversation)


def _post_compact(space: "Workspace", payload: Payload, _: int) -> None:
    from contextui.actions import hooks

    hooks.after_compaction(space, payload.conversation, payload.text("compact_summary"))


def _session_end(space: "Workspace", payload: Payload, _: int) -> None:
    from contextui.actions import hooks

    if payload.text("reason") not in _SAME_AGENT_GOES_ON:
        hooks.end_conversation(space)


def _plan_approved(space: "Workspace", payload: Payload, _: int) -> str | None:
    from contextui.actions import hooks

    if payload.text("tool_name") not in ("", "ExitPlanMode"):  # Some clients ignore a hook's matcher.
        return None
    text = payload.text("tool_response", "plan") or payload.text("tool_input", "plan")
    return hooks.plan_approved(space, text, payload.text("tool_response", "file_path") or payload.conversation)


def _before_edit(space: "Workspace", payload: Payload, _: int) -> str | None:
    if payload.text("tool_name") not in _EDITING_TOOLS:
        return None
    from contextui.actions import hooks

    path = payload.text("tool_input", "file_path") or payload.text("tool_input", "notebook_path")
    paths = [path] if path else re.findall(_PATCHED, payload.text("tool_input", "command"))
    listener = payload.conversation + payload.text("agent_id")  # A subagent has not seen its parent's reminders.
    return hooks.before_edit(space, listener, paths, payload.text("tool_input", "old_string"))


EVENTS = {
    "session-start": Event("SessionStart", "Print the briefing.", _session_start, needs_input=False, is_work=True),
    "pre-compact": Event("PreCompact", "Make an automatic checkpoint.", _pre_compact),
    "post-compact": Event("PostCompact", "Keep the client's summary with that checkpoint.", _post_compact),
    "session-end": Event("SessionEnd", "Pause the agent's session and release its claims.", _session_end),
    "plan-approved": Event("PostToolUse", "Keep an approved plan as a plan.", _plan_approved, is_work=True),
    "before-edit": Event("PreToolUse", "Print what cites the file, once a conversation.", _before_edit, is_work=True),
}


GIT_EVENTS = {
    "post-commit": "From git: bind the notes saved on the way to the new commit.",
    "post-merge": "From git: merge the context branches whose git branch has landed.",
    "post-rewrite": "From git: follow the commits that amend or rebase has replaced.",
}

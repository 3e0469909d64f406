"""Wording next steps for agents: as calls of our own tools, or as shell commands where there is no tool."""

from collections.abc import Callable

from contextui.errors import Action, ActionName, Message, NextStep, Option

TOOL_CALLS: dict[ActionName, str] = {
    "branch.list": 'list(what="branches")',
    "branch.merge": 'session(action="merge_branch")',
    "branch.start": 'session(action="start_branch", name=...)',
    "brief": "brief()",
    "checkpoint.create": 'checkpoint(action="create", name=...)',
    "claims": 'list(what="claims")',
    "compact": 'session(action="compact")',
    "confirm": 'edit(action="confirm", ids=["{}"])',
    "conflicts": 'list(what="notes", filter="is:conflicted")',
    "conversation.list": 'search(query=..., in="conversations")',
    "edit": "edit",
    "history": "show(ids=[...], history=true)",
    "issue.link": 'work(action="link", ids=["{}"], to=["{}"])',
    "issue.list": 'list(what="issues")',
    "issue.next": 'work(action="next")',
    "learn": 'session(action="learn", done="{}")',
    "log": 'list(what="log")',
    "redo": "undo(redo=true)",
    "resume": 'checkpoint(action="resume", name="{}")',
    "save": 'save(body="{}", supersedes=["{}"])',
    "search": "search(query=...)",
    "session.list": 'list(what="sessions")',
    "session.start": 'session(action="start", name=...)',
    "show": 'show(ids=["{}"])',
    "similar": 'list(what="similar")',
    "supersede": 'edit(ids=["{}"], superseded_by="{}")',
    "undelete": 'edit(action="undelete", ids=["{}"])',
    "undo": "undo()",
}
"""The tool call for each action that has one.

Each `{}` takes the action's next argument. If the first is in a list, it also takes any surplus arguments.
"""

FLAGGED_CALLS = {("similar", "dismiss"): 'edit(action="dismiss", ids=["{}"])'}
"""The tool call for each action with a flag that has one."""

_PARAMETERS = {"add": "add_tags", "remove": "remove_tags", "remaining": "`remaining`"}
"""The tool parameter for each option that has one."""


def for_agent(text: str) -> str:
    """Return the text with its next steps worded for an agent that has our own tools."""
    return _reworded(text, lambda step: step.for_agents, _as_tool_call)


def for_dialect(text: str, own_wording: Callable[[NextStep], str | None] = lambda _: None) -> str:
    """Return the text with its next steps worded for an agent that has another product's tools."""
    return _reworded(text, lambda step: own_wording(step) or step.for_dialects or step.for_agents, _as_shell_command)


def _reworded(
    part: str | NextStep, instead: Callable[[NextStep], NextStep | str | None], word: Callable[[Action | Option], str]
) -> str:
    if isinstance(part, Message):
        return "".join(_reworded(inner, instead, word) for inner in part.parts)
    if isinstance(part, str):
        return part
    replacement = instead(part)
    return part.worded(word) if replacement is None else _reworded(replacement, instead, word)


def _as_tool_call(named: Action | Option) -> str:
    if isinstance(named, Option):
        if (named.name, named.value) == ("remaining", "none"):
            return 'remaining=["none"]'
        return _PARAMETERS.get(named.name, str(named))
    flags = [one.name for one in named.arguments if isinstance(one, Option) and one.value is None]
    given = (one.value if isinstance(one, Option) else one for one in named.arguments)
    values = [value for value in given if value is not None]
    call = FLAGGED_CALLS.get((named.name, " ".join(flags))) if flags else TOOL_CALLS.get(named.name)
    if call is None or len(values) < call.count("{}"):  # There is no call for `undelete` without an id.
        return _as_shell_command(named)
    listed = len(values) - call.count("{}") + 1 if call.partition("{}")[0].endswith('["') else 1
    first = '", "'.join(values[:listed])
    return f"`{call.format(first, *values[listed:])}`"


def _as_shell_command(named: Action | Option) -> str:
    return f"{named} (a shell command)" if isinstance(named, Action) else str(named)

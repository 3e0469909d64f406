"""Prompts, which clients offer as slash commands, and resources, which a person can attach to a message.

A prompt writes nothing itself. It asks the agent to, since only the agent knows what happened in the conversation.
"""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from contextui.errors import NotFound
from contextui.mcp import replies, wording
from contextui.mcp.deferred import checkpoints, issues, learning, notes, plans, threads
from contextui.mcp.native import markdown, reads
from contextui.mcp.native.checkpoints import resume
from contextui.mcp.tools import Resource, Resources, Tool, text
from contextui.model import filters
from contextui.model.items import Item
from contextui.text import quoted

if TYPE_CHECKING:
    from contextui.actions.workspace import Workspace

_SAVE_FIRST = (
    "1. With contextui's `save`, record each decision (with its reason and what was rejected), dead end and fact "
    "from this conversation that is not in memory yet. Name finished issues in `completes`, and unanswered questions "
    "in `opens`.\n"
)
_BRIEFING = "contextui://briefing"
_RECORD = "contextui://record/"
_OF_EACH_LIST = 15


def _resume(space: Workspace, checkpoint: str | None = None) -> str:
    blocks = [
        "Pick up the work on this project. Below is what its memory holds. Tell me in a few lines where things stand "
        "and what you would do next, and mention any warning.",
        replies.bounded(resume(space, checkpoint), replies.PAGE_BYTES)
        if checkpoint or checkpoints.listing(space)
        else "",
        reads.brief(space),
    ]
    return "\n\n".join(filter(None, blocks))


def _wrap_up(_: Workspace) -> str:
    return (
        f"Wrap up this stretch of work.\n{_SAVE_FIRST}"
        '2. Call `session(action="wrap_up")` with a `summary` of what was done and the `remaining` steps, in order.\n'
        "3. Tell me the checkpoint's name and what is left."
    )


def _handoff(_: Workspace) -> str:
    return (
        f"Hand this work over to an agent that has not seen this conversation.\n{_SAVE_FIRST}"
        '2. Call `session(action="handoff")` with a `summary` of where the work stands, including anything '
        "uncommitted or failing, and the `remaining` steps, each clear enough to start on.\n"
        "3. Show me its reply."
    )


def _tag_and_checkpoint(_: Workspace, tag: str, name: str | None = None) -> str:
    return (
        f"Gather the notes about {quoted(tag)} into a checkpoint.\n"
        "1. Find them with contextui's `search` and `list`.\n"
        f"2. Call `edit` once, with their ids and {tag!r} in `add_tags`.\n"
        f'3. Call `checkpoint(action="create")` with the name {name or tag!r}, the filter '
        f"{filters.either('tag', [tag])!r} and a `summary`.\n"
        "4. Tell me which notes went in, and which you were unsure of."
    )


def _learn(space: Workspace) -> str:
    return wording.for_agent(learning.learn(space).text)


PROMPTS = (
    Tool(
        "resume",
        "Pick up from the last checkpoint and the briefing",
        {"checkpoint": text("Its name. Default: this branch's newest")},
        _resume,
    ),
    Tool("wrap-up", "Save what was learned, checkpoint and pause", {}, _wrap_up),
    Tool(
        "tag-and-checkpoint",
        "Tag the notes on one subject and freeze them",
        {"tag": text("The subject", required=True), "name": text("The checkpoint's name. Default: the tag")},
        _tag_and_checkpoint,
    ),
    Tool("handoff", "Leave what the next agent needs", {}, _handoff),
    Tool("learn", "Save notes from past conversations and commits", {}, _learn),
)


def _list_resources(space: Workspace) -> list[Resource]:
    """Return the records most likely to be wanted. The URI template reaches all the others."""
    lists = (
        notes.listing(space, "is:pinned"),
        plans.listing(space, "status:active"),
        threads.listing(space),
        issues.listing(space),
        notes.listing(space, "-kind:trace"),
        checkpoints.listing(space),
    )
    items: dict[str, Item] = {item.id: item for found in lists for item in found[:_OF_EACH_LIST]}
    records = (
        Resource(_RECORD + quote(id), f"{item.record}: {markdown.short(item.title, 80)}") for id, item in items.items()
    )
    return [Resource(_BRIEFING, "The briefing"), *records]


def _read_resource(space: Workspace, uri: str) -> str:
    if uri == _BRIEFING:
        return reads.brief(space)
    if not uri.startswith(_RECORD):
        raise NotFound(f"There is no resource {quoted(uri)}. Ask for {_BRIEFING} or {_RECORD}ID.")
    return reads.show(space, [unquote(uri.removeprefix(_RECORD))])


RESOURCES = Resources(f"{_RECORD}{{id}}", "Any record, by its id or key", _list_resources, _read_resource)

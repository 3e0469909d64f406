"""Records as resources, which a person can attach to a message."""

from urllib.parse import quote, unquote

from contextui.core.checkpointing import checkpoints
from contextui.core.knowledge import notes, threads
from contextui.core.work import issues, plans
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.mcp.native import markdown, reads
from contextui.mcp.tools import Resource, Resources
from contextui.model.items import Item
from contextui.text import quoted

_BRIEFING = "contextui://briefing"
_RECORD = "contextui://record/"
_OF_EACH_LIST = 15


def _listing(space: Workspace) -> list[Resource]:
    """Those likeliest to be wanted. The template reaches the rest."""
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


def _read(space: Workspace, uri: str) -> str:
    if uri == _BRIEFING:
        return reads.brief(space)
    if not uri.startswith(_RECORD):
        raise NotFound(f"There is no resource {quoted(uri)}. Ask for {_BRIEFING} or {_RECORD}ID.")
    return reads.show(space, [unquote(uri.removeprefix(_RECORD))])


RESOURCES = Resources(f"{_RECORD}{{id}}", "Any record, by its id or key", _listing, _read)

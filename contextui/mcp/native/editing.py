"""The tools `edit` and `undo`."""

from collections.abc import Sequence
from typing import Any

from contextui.actions import updating
from contextui.core import deletion
from contextui.core.drift import review
from contextui.core.history import undo as undoing
from contextui.core.knowledge import conflicts
from contextui.core.workspace import Workspace
from contextui.mcp.native import lines
from contextui.mcp.tools import Actions, Tool, flag, text, texts


def _update(
    space: Workspace,
    ids: list[str],
    append: str | None = None,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
    add_suggested_tags: bool = False,
    **values: Any,
) -> str:
    tagging: dict[str, Any] = {"add": add_tags, "remove": remove_tags, "suggested": add_suggested_tags}
    if not any(tagging.values()):
        return lines.changed("Edited", updating.edit(space, ids, values, append))
    if values or append:
        return lines.changed("Edited", updating.edit_and_tag(space, ids, values, append, **tagging))
    return lines.changed("Tagged", updating.tag(space, ids, **tagging))


def _confirm(space: Workspace, ids: list[str]) -> str:
    notes = review.confirm(space, ids)
    return lines.changed("Confirmed" if space.last_operation else "Unchanged:", notes)


def _resolve(space: Workspace, ids: list[str], body: str | None = None) -> str:
    with space.action("resolve"):
        kept = [conflicts.resolve(space, one, None if body else "current", text=body) for one in ids]
    return lines.changed("Settled", kept)


def _delete(space: Workspace, ids: list[str]) -> str:
    return lines.changed("Deleted", deletion.delete(space, ids)) + "\n`undo` takes this back."


def _undelete(space: Workspace, ids: list[str]) -> str:
    return lines.changed("Undeleted", deletion.undelete(space, ids))


def undo(space: Workspace, redo: bool = False) -> str:
    summary = (undoing.redo(space) if redo else undoing.undo(space)).summary
    return f"{summary[0].upper()}{summary[1:]}."


_ACTIONS = Actions("update", update=_update, delete=_delete, undelete=_undelete, confirm=_confirm, resolve=_resolve)

EDIT = Tool(
    "edit",
    "Update (the default), tag or delete records of any sort. Fields not given stay.",
    {
        "ids": texts(required=True),
        "action": _ACTIONS.parameter,
        "title": text(),
        "body": text(),
        "append": text("A line to add to the body"),
        "key": text(clears=True),
        "kind": text(),
        "type": text(),
        "priority": text(),
        "status": text("Issue: open, backlog, deferred. Plan: active, cancelled"),
        "deferred_until": text("Issue: a date, or e.g. 2w", clears=True),
        "rationale": text(clears=True),
        "what_failed": text(clears=True),
        "what_worked": text(clears=True),
        "files": texts(),
        "pinned": flag(),
        "ttl": text(),
        "add_tags": texts(),
        "remove_tags": texts(),
        "add_suggested_tags": flag(),
    },
    _ACTIONS,
)
UNDO = Tool(
    "undo", "Take back your own last write in this project; call again to go further back.", {"redo": flag()}, undo
)

"""The tools `edit` and `undo`."""

from collections.abc import Sequence
from typing import Any

from contextui.agents.server.native import lines
from contextui.agents.server.tools import Actions, Tool, flag, text, texts
from contextui.errors import BadInput
from contextui.memory import deletion, edits, summaries
from contextui.memory import undo as undoing
from contextui.memory.drift import review
from contextui.memory.items import Item
from contextui.memory.workspace import Workspace


def _update(
    space: Workspace,
    ids: list[str],
    append: str | None = None,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
    add_suggested_tags: bool = False,
    **values: Any,
) -> str:
    if append and len(ids) > 1:
        raise BadInput("append goes to one record at a time. Call again with one id.")
    is_tagging = bool(add_tags or remove_tags or add_suggested_tags)
    is_editing = bool(values or append) or not is_tagging
    items: list[Item] = []
    cited = edits.read_cited(space, ids, values, append)
    with space.action("edit" if is_editing else "tag"):
        if append:
            items = [edits.edit(space, ids[0], values, append=append, cited=cited)]
        elif is_editing:
            items = edits.edit_all(space, ids, values, cited=cited)
        if is_tagging:  # By uid, since the edit may have changed the key or title that named a record.
            tag = summaries.accept_tags if add_suggested_tags else edits.tag
            items = tag(space, [item.uid for item in items] or ids, add=add_tags, remove=remove_tags)
    return lines.changed("Edited" if is_editing else "Tagged", items)


def _confirm(space: Workspace, ids: list[str]) -> str:
    notes = review.confirm(space, ids)
    return lines.changed("Confirmed" if space.last_operation else "Unchanged:", notes)


def _delete(space: Workspace, ids: list[str]) -> str:
    return lines.changed("Deleted", deletion.delete(space, ids)) + "\n`undo` takes this back."


def _undelete(space: Workspace, ids: list[str]) -> str:
    return lines.changed("Undeleted", deletion.undelete(space, ids))


def undo(space: Workspace, redo: bool = False) -> str:
    summary = (undoing.redo(space) if redo else undoing.undo(space)).summary
    return f"{summary[0].upper()}{summary[1:]}."


_ACTIONS = Actions("update", update=_update, delete=_delete, undelete=_undelete, confirm=_confirm)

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
        "rationale": text(clears=True),
        "what_failed": text(clears=True),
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

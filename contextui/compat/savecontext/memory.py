"""Memory: the project's notes that have a key."""

from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import Done, listed, reader, rows, tool
from contextui.core.knowledge import keyed, usage
from contextui.core.workspace import Workspace
from contextui.mcp.replies import PAGE_BYTES
from contextui.mcp.tools import choice, text


def _save(space: Workspace, key: str, value: str, category: str | None = None) -> Done:
    saved = keyed.save(space, "project", key, {"body": words.body(value), "kind": category}, kind="command")
    data = shapes.memory(saved.note) | {"project_path": str(space.anchor.path)}
    return Done("Saved." if saved.created else "Replaced.", data)


def _get(space: Workspace, key: str) -> Done:
    if (note := keyed.find(space, "project", key)) is None:
        return Done("Nothing is saved under that key.", {"found": False, "key": key})
    usage.record_read(space, [note.uid])
    return Done("Found.", {"found": True, **shapes.memory(note, PAGE_BYTES)})


def _list(space: Workspace, category: str | None = None) -> Done:
    found = keyed.listing(
        space, "project", shapes.of_categories([category] if category else [], words.MEMORY_CATEGORIES)
    )
    usage.record_read(space)
    shown = rows(found, lambda note: shapes.memory(note, shapes.GLIMPSE_BYTES), 0)
    return listed("items", shown, len(found), project_path=str(space.anchor.path))


def _delete(space: Workspace, key: str) -> Done:
    deleted = keyed.delete(space, "project", key) is not None
    return Done("Deleted." if deleted else "Nothing is saved under that key.", {"deleted": deleted, "key": key})


TOOLS = (
    tool(
        "memory_save", "Save a command, setting or fact for every session of this project.", _save,
        key=words.NAME, value=text(required=True, clears=True),
        category=choice(words.MEMORY_CATEGORIES, "Default command"),
    ),
    reader("memory_get", "Read the project's memory under a key.", _get, key=words.NAME),
    reader("memory_list", "List the project's memory, newest first.", _list, category=choice(words.MEMORY_CATEGORIES)),
    tool("memory_delete", "Delete the project's memory under a key.", _delete, key=words.NAME),
)  # fmt: skip

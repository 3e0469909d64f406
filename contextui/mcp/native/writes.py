"""The tools that change notes, threads and other records: `save`, `edit`, `undo` and `thread`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from contextui.errors import BadInput
from contextui.mcp.deferred import branches, drift, history, look_alikes, notes, records, threads
from contextui.mcp.native import markdown
from contextui.mcp.tools import Actions, Parameter, Tool, flag, text, texts
from contextui.model import fields as types
from contextui.model.fields import Field
from contextui.model.records import EDITABLE
from contextui.model.vocabulary import SCOPES

if TYPE_CHECKING:
    from contextui.actions.workspace import Workspace

_DEAD_END = r"dead[\s_-]*ends?|fail(?:ed|ure)"
_NOTE_FIELDS = [field for field in EDITABLE["note"].values() if not field.advanced and field.name != "body"]
_BEFORE_TAGS = ("key", "kind")  # The parameters that agents use most come first.


def _parameter(field: Field[Any]) -> Parameter:
    """Return the parameter of `save` for a note's field."""
    return flag(field.agent_help) if field.type == types.FLAG else text(field.agent_help, choices=list(field.choices))


def _edit_parameter(field: Field[Any]) -> Parameter:
    """Return the parameter of `edit` for a note's field. `save` describes it, and the tool list must stay small."""
    return flag() if field.type == types.FLAG else text(clears=field.type.masked)


def save(space: Workspace, body: str, **options: Any) -> str:
    if re.fullmatch(_DEAD_END, options.get("kind", "").strip(), re.IGNORECASE):
        raise BadInput(
            "A dead end is not a kind, so nothing was saved. Call again without kind, with what was tried and why it "
            "failed in what_failed, and any way round it in what_worked."
        )
    saved = notes.save(space, body, **options)
    verb = "Saved" if saved.created else "Updated"
    return "\n".join([f"{verb} {saved.note.kind} {markdown.name_of(saved.note)}", *saved.expiry])


SAVE = Tool(
    "save",
    "Remember a decision, dead end, fact or finished step.",
    {
        "body": text("The point on line one, then why. Under 1,000 characters", required=True),
        **{field.name: _parameter(field) for field in _NOTE_FIELDS if field.name in _BEFORE_TAGS},
        "tags": texts(),
        **{field.name: _parameter(field) for field in _NOTE_FIELDS if field.name not in _BEFORE_TAGS},
        "files": texts("Cited code: path::symbol, path:10-20 or path"),
        "supersedes": texts("Notes that this makes untrue"),
        "caused_by": text("A note"),
        "source": text(),
        "scope": text(choices=SCOPES),
        "opens": texts("Questions to open as threads"),
        "closes": texts("Threads answered"),
        "completes": texts("Issues finished"),
    },
    save,
    always_loaded=True,
)


def _update(
    space: Workspace,
    ids: list[str],
    append: str | None = None,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
    add_suggested_tags: bool = False,
    superseded_by: str | None = None,
    comment: str | None = None,
    **values: Any,
) -> str:
    changes_tags = bool(add_tags or remove_tags or add_suggested_tags)
    if superseded_by is not None:
        if values or append or comment or changes_tags:
            raise BadInput("superseded_by takes only ids, so nothing was done. Make other changes in another call.")
        replaced = notes.supersede_all(space, ids, superseded_by or None)
        return markdown.changed(notes.outcome(replaced) if superseded_by else "Reinstated", replaced)
    if comment is not None and not (values or append or changes_tags):
        return markdown.changed("Commented on", records.comment(space, ids, comment))
    if changes_tags and not (values or append or comment):
        tagged = records.tag(space, ids, add=add_tags, remove=remove_tags, suggested=add_suggested_tags)
        return markdown.changed("Tagged" if space.last_operation else "Unchanged:", tagged)
    edited = records.edit(
        space,
        ids,
        values,
        append,
        add_tags=add_tags,
        remove_tags=remove_tags,
        add_suggested_tags=add_suggested_tags,
        comment=comment,
    )
    return markdown.changed("Edited", edited)


def _confirm(space: Workspace, ids: list[str]) -> str:
    confirmed = drift.confirm(space, ids)
    return markdown.changed("Confirmed" if space.last_operation else "Unchanged:", confirmed)


def _resolve(space: Workspace, ids: list[str], body: str | None = None) -> str:
    return markdown.changed("Settled", branches.resolve_all(space, ids, text=body))


def _merge(space: Workspace, ids: list[str], body: str | None = None) -> str:
    return markdown.changed("Merged into", [notes.merge(space, ids, body).note])


def _dismiss(space: Workspace, ids: list[str]) -> str:
    return markdown.changed("Kept", look_alikes.dismiss_similar(space, ids))


def _delete(space: Workspace, ids: list[str]) -> str:
    return markdown.changed("Deleted", records.delete(space, ids)) + "\n`undo` takes this back."


def _undelete(space: Workspace, ids: list[str]) -> str:
    restored = records.undelete(space, ids)
    return markdown.changed("Undeleted" if space.last_operation else "Unchanged:", restored)


def undo(space: Workspace, redo: bool = False) -> str:
    summary = (history.redo(space) if redo else history.undo(space)).summary
    return f"{summary[0].upper()}{summary[1:]}."


_EDIT_ACTIONS = Actions(
    "update",
    update=_update,
    delete=_delete,
    undelete=_undelete,
    confirm=_confirm,
    resolve=_resolve,
    dismiss=_dismiss,
    merge=_merge,
)

EDIT = Tool(
    "edit",
    "Update (the default), tag or delete records of any type. Fields not given stay.",
    {
        "ids": texts(required=True),
        "action": _EDIT_ACTIONS.parameter,
        "title": text(),
        "body": text(),
        "append": text("A line to add to the body"),
        "comment": text("Adds a dated comment"),
        **{field.name: _edit_parameter(field) for field in _NOTE_FIELDS},
        "type": text(),
        "status": text("Issue: open, backlog, deferred. Plan: active, cancelled"),
        "assignee": text(clears=True),
        "deferred_until": text("Issue: a date, or e.g. 2w", clears=True),
        "superseded_by": text("The note that replaces them", clears=True),
        "files": texts(),
        "add_tags": texts(),
        "remove_tags": texts(),
        "add_suggested_tags": flag(),
    },
    _EDIT_ACTIONS,
)
UNDO = Tool(
    "undo", "Take back your own last write in this project; call again to go further back.", {"redo": flag()}, undo
)


def _open(space: Workspace, title: str) -> str:
    return markdown.changed("Opened", [threads.open_thread(space, title)])


def _watch(space: Workspace, title: str) -> str:
    return markdown.changed("Watching", [threads.open_thread(space, title, watch=True)])


def _close(space: Workspace, ids: list[str], answer: str | None = None) -> str:
    return markdown.changed("Closed", threads.close(space, ids, answer))


def _archive(space: Workspace, ids: list[str]) -> str:
    return markdown.changed("Archived", threads.archive(space, ids))


def _restore(space: Workspace, ids: list[str] | None = None) -> str:
    return markdown.changed("Restored", threads.restore(space, ids))


_THREAD_ACTIONS = Actions(open=_open, watch=_watch, close=_close, archive=_archive, restore=_restore)

THREAD = Tool(
    "thread",
    "Questions that stay in the briefing until answered. open(title); watch(title): expires in days; "
    "close(ids, answer?); archive(ids); restore(ids?): revive stale ones.",
    {"action": _THREAD_ACTIONS.parameter, "title": text(), "ids": texts(), "answer": text()},
    _THREAD_ACTIONS,
)

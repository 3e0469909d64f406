"""The tools `checkpoint` and `session`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from contextui.mcp import replies
from contextui.mcp.deferred import branches, checkpoints, learning, records, sessions, status, wrap_up
from contextui.mcp.native import markdown
from contextui.mcp.tools import Actions, Tool, flag, number, objects, text, texts
from contextui.model import documents
from contextui.model.items import Checkpoint
from contextui.text import block_quote, counted, visible_line, with_id

if TYPE_CHECKING:
    from contextui.actions.checkpoints import Resumption
    from contextui.actions.workspace import Workspace


def resume(space: Workspace, name: str | None = None) -> str:
    found = checkpoints.resume(space, name, cited=True)
    blocks = [
        documents.handover(found.handover, space.now()) if found.handover else "",
        _resumed(found.checkpoint, found) if found.checkpoint else "",
    ]
    return "\n\n".join(filter(None, blocks))


def _resumed(checkpoint: Checkpoint, found: Resumption) -> str:
    work = [
        f"- {with_id(item.id, item.text)}" + ("" if item.outcome == "open" else f" ({item.remark})")
        for item in found.remaining
    ]
    facts = visible_line("Status: " + " · ".join(documents.facts(checkpoint)))
    blocks = [f"## {markdown.name_of(checkpoint)}\n{facts}", "\n".join(map(visible_line, found.warnings))]
    blocks.append("\n".join(["### Remaining Work", *work]) if work else "")
    sections = (part for part in documents.sections(checkpoint) if part[0] != "Remaining Work")
    blocks += [f"### {title}\n{block_quote(body)}" for title, body in sections]
    blocks.append(markdown.uncommitted(checkpoint))
    return "\n\n".join(filter(None, blocks))


def _create(
    space: Workspace,
    name: str,
    summary: str | None = None,
    remaining: Sequence[str] = (),
    filter: str = "",
    ids: Sequence[str] = (),
) -> str:
    made = checkpoints.create_checkpoint(space, name, notes=ids, filter=filter, summary=summary, remaining=remaining)
    return _checkpoint_line("Created", made)


def _notes(space: Workspace, name: str, offset: int = 0) -> str:
    (checkpoint,) = records.find(space, name, of_type=Checkpoint)
    assert isinstance(checkpoint, Checkpoint)
    held = checkpoints.held_notes(space, checkpoint.uid, offset + replies.PAGE_LENGTH)[offset:]
    return replies.page(
        (markdown.row(space, note) for note in held), checkpoint.note_count, offset, "It holds no notes."
    )


def _diff(space: Workspace, name: str, other: str | None = None, offset: int = 0) -> str:
    changes = checkpoints.diff(space, name, other)
    shown = map(markdown.change, changes[offset : offset + replies.PAGE_LENGTH])
    return replies.page(shown, len(changes), offset, "Nothing differs.")


def _restore(space: Workspace, name: str, filter: str = "", dry_run: bool = False, force: bool = False) -> str:
    done = checkpoints.restore(space, name, filter=filter, dry_run=dry_run, force=force)
    opening = (
        f"{'Would restore' if dry_run else 'Restored'} {counted(len(done.changes), 'note')} "
        f"from {markdown.name_of(done.checkpoint)}; {done.unchanged:,} unchanged."
    )
    rest = f'checkpoint(action="{"diff" if dry_run else "notes"}", name="{done.checkpoint.id}")'
    return "\n".join([opening, *done.warnings, *replies.some(done.changes, markdown.change, rest)])


def _split(space: Workspace, name: str, parts: list[dict[str, str]]) -> str:
    done = checkpoints.split(space, name, [checkpoints.Part(part["name"], part["filter"]) for part in parts])
    return "\n".join(_checkpoint_line("Split off", part) for part in done.parts)


def _add(space: Workspace, name: str, ids: list[str]) -> str:
    return _checkpoint_line("Added to", checkpoints.add(space, name, ids))


def _remove(space: Workspace, name: str, ids: list[str]) -> str:
    return _checkpoint_line("Removed from", checkpoints.remove(space, name, ids))


def _checkpoint_line(verb: str, checkpoint: Checkpoint) -> str:
    branch = f", on {markdown.short(checkpoint.branch)}" if checkpoint.branch else ""
    return f"{verb} checkpoint {markdown.name_of(checkpoint)} ({counted(checkpoint.note_count, 'note')}{branch})"


_CHECKPOINT_ACTIONS = Actions(
    create=_create, resume=resume, notes=_notes, diff=_diff, restore=_restore, split=_split, add=_add, remove=_remove
)

CHECKPOINT = Tool(
    "checkpoint",
    "Frozen sets of notes. create(name, summary?, remaining?, filter?, ids?); resume(name?): read what was left to do; "
    "notes(name); diff(name, other?); restore(name, filter?, dry_run?, force?): set notes back, never code; "
    "split(name, parts); add/remove(name, ids).",
    {
        "action": _CHECKPOINT_ACTIONS.parameter,
        "name": text(),
        "summary": text(),
        "remaining": texts(),
        "filter": text(),
        "ids": texts(),
        "parts": objects(name=text(required=True), filter=text(required=True)),
        "other": text(),
        "dry_run": flag(),
        "force": flag(),
        "offset": number(),
    },
    _CHECKPOINT_ACTIONS,
)


def _status(space: Workspace) -> str:
    return status.status(space).text


def _wrap_up(
    space: Workspace, summary: str | None = None, remaining: Sequence[str] = (), name: str | None = None
) -> str:
    return wrap_up.wrap_up(space, summary, name=name, remaining=remaining).text


def _handoff(space: Workspace, summary: str | None = None, remaining: Sequence[str] = ()) -> str:
    return wrap_up.handoff(space, summary, remaining=remaining).text


def _compact(space: Workspace, summary: str | None = None) -> str:
    return wrap_up.compact(space, summary).text


def _learn(space: Workspace, done: str | None = None) -> str:
    return learning.learn(space, done).text


def _start(space: Workspace, name: str, description: str | None = None) -> str:
    return markdown.changed("In", [sessions.start(space, name, description)])


def _switch(space: Workspace, name: str) -> str:
    return markdown.changed("In", [sessions.switch(space, name)])


def _pause(space: Workspace) -> str:
    return markdown.changed("Left", [sessions.pause(space)])


def _end(space: Workspace) -> str:
    return markdown.changed("Ended", [sessions.end(space)])


def _start_branch(space: Workspace, name: str, description: str | None = None) -> str:
    return markdown.changed("Started", [branches.start_branch(space, name, description)])


def _merge_branch(space: Workspace, name: str | None = None) -> str:
    return markdown.changed("Merged", [branches.merge(space, name).branch])


def _abandon_branch(space: Workspace, name: str | None = None, reason: str | None = None) -> str:
    return markdown.changed("Abandoned", [branches.abandon(space, name, reason)])


_SESSION_ACTIONS = Actions(
    wrap_up=_wrap_up,
    handoff=_handoff,
    compact=_compact,
    status=_status,
    learn=_learn,
    start=_start,
    switch=_switch,
    pause=_pause,
    end=_end,
    start_branch=_start_branch,
    merge_branch=_merge_branch,
    abandon_branch=_abandon_branch,
)

SESSION = Tool(
    "session",
    "wrap_up(summary, remaining?): record progress and checkpoint before you stop; handoff: the same, for another "
    "agent; compact(summary?): when context runs low; status. Optional named sessions: start/switch(name), pause, end. "
    "start_branch(name) keeps an experiment's notes apart. learn(done?), only if asked: history to save notes from.",
    {
        "action": _SESSION_ACTIONS.parameter,
        "summary": text(),
        "remaining": texts(),
        "name": text(),
        "description": text(),
        "reason": text(),
        "done": text(),
    },
    _SESSION_ACTIONS,
)

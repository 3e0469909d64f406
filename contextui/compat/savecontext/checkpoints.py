"""Checkpoints."""

from collections.abc import Sequence

from contextui.compat.savecontext import items, shapes, words
from contextui.compat.savecontext.calls import Done, confirm, current_session, listed, reader, rows, tool
from contextui.core import deletion
from contextui.core.checkpointing import checkpoints, restoring, selecting, splitting
from contextui.core.knowledge import keyed, usage
from contextui.core.places import elsewhere, session_contents
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.mcp.tools import Json, Parameter, count, flag, text, texts
from contextui.model.filters import either
from contextui.model.items import Checkpoint, Session
from contextui.model.vocabulary import PRIORITIES
from contextui.text import counted, fold, quoted
from contextui.transfer.formats.savecontext.context import GIT_STATUS

_PREVIEWED = 5


def _create(
    space: Workspace,
    name: str,
    description: str | None = None,
    include_git: bool = False,
    include_tags: Sequence[str] = (),
    include_keys: Sequence[str] = (),
    include_categories: Sequence[str] = (),
    exclude_tags: Sequence[str] = (),
) -> Done:
    session = current_session(space)
    wanted = _selection(space, include_tags, include_categories, include_keys)
    unwanted = selecting.as_filter(space, tags=exclude_tags)
    made = keyed.checkpoint(space, name, f"{wanted} -{unwanted}" if unwanted else wanted, summary=description)
    data = {"session_name": session.name, "total_size": shapes.size(checkpoints.held_notes(space, made.uid))}
    return Done(_holding("Saved", made), shapes.checkpoint(made) | data | (_git(made) if include_git else {}))


def _restore(
    space: Workspace,
    checkpoint_name: str,
    checkpoint_id: str,
    restore_tags: Sequence[str] = (),
    restore_categories: Sequence[str] = (),
) -> Done:
    current_session(space)
    with elsewhere.at_home_of(space, Checkpoint, checkpoint_id) as (home, checkpoint):
        confirm(checkpoint, checkpoint_name)
        held = {note.id for note in checkpoints.held_notes(home, checkpoint.uid)}
        # Items belong to a session, whichever git branch last changed them.
        done = restoring.restore(
            home, checkpoint.uid, filter=_selection(home, restore_tags, restore_categories), force=True
        )
    changed = sum(change.id in held for change in done.changes)
    data = {"restored_items": changed + done.unchanged, "changed_items": changed, "warnings": done.warnings}
    return Done("Restored. Newer items stay.", _named(checkpoint) | data)


def _add(space: Workspace, checkpoint_name: str, checkpoint_id: str, item_keys: list[str]) -> Done:
    current_session(space)
    chosen, unknown = items.by_keys(space, item_keys)
    with elsewhere.at_home_of(space, Checkpoint, checkpoint_id) as (home, checkpoint):
        confirm(checkpoint, checkpoint_name)
        after = checkpoints.add(home, checkpoint.uid, [note.uid for note in chosen])
    data = {"added_count": after.note_count - checkpoint.note_count, "skipped_keys": unknown}
    return Done(_holding("Changed", after), _named(after) | data)


def _remove(space: Workspace, checkpoint_name: str, checkpoint_id: str, item_keys: list[str]) -> Done:
    keys = set(map(fold, item_keys))
    with elsewhere.at_home_of(space, Checkpoint, checkpoint_id) as (home, checkpoint):
        confirm(checkpoint, checkpoint_name)
        chosen = [note for note in checkpoints.held_notes(home, checkpoint.uid) if fold(note.key or note.id) in keys]
        after = checkpoints.remove(home, checkpoint.uid, [note.uid for note in chosen])
    return Done(_holding("Changed", after), _named(after) | {"removed_count": len(chosen)})


def _split(space: Workspace, source_checkpoint_name: str, source_checkpoint_id: str, splits: list[Json]) -> Done:
    with elsewhere.at_home_of(space, Checkpoint, source_checkpoint_id) as (home, source):
        confirm(source, source_checkpoint_name)
        filters = [
            _selection(home, part.get("include_tags", ()), part.get("include_categories", ())) for part in splits
        ]
        if not any(filters):
            raise BadInput("Give at least one part include_tags or include_categories.")
        everything = [note.uid for note in checkpoints.held_notes(home, source.uid)]
        parts = [
            splitting.Part(part["name"], filter, None if filter else everything, summary=part.get("description"))
            for part, filter in zip(splits, filters, strict=True)
        ]
        done = splitting.split(home, source.uid, parts)
    warnings = [f"{quoted(part.name)} holds every item." for part in done.parts if part.note_count == source.note_count]
    data = {
        "source_checkpoint": {"id": source.id, "name": source.name},
        "new_checkpoints": [{"id": part.id, "name": part.name, "item_count": part.note_count} for part in done.parts],
        "warnings": warnings + [f"{counted(len(done.unassigned), 'item')} went into no part."] * bool(done.unassigned),
    }
    return Done(f"Made {counted(len(done.parts), 'checkpoint')}. The source stays.", data)


def _delete(space: Workspace, checkpoint_name: str, checkpoint_id: str) -> Done:
    with elsewhere.at_home_of(space, Checkpoint, checkpoint_id) as (home, checkpoint):
        confirm(checkpoint, checkpoint_name)
        deletion.delete(home, [checkpoint.uid])
    return Done("Deleted. Its items stay.", _named(checkpoint))


def _list(
    space: Workspace,
    search: str = "",
    session_id: str | None = None,
    project_path: str | None = None,
    include_all_projects: bool = False,
    limit: int = 20,
    offset: int = 0,
) -> Done:
    session = elsewhere.find(space, Session, session_id) if session_id else None
    with elsewhere.in_folder(space, project_path) as there:
        found = session_contents.find_checkpoints(there, search, session=session, all_projects=include_all_projects)
        shown = rows(found, shapes.checkpoint, limit, offset)
    scope = "session" if session else "all" if include_all_projects else "project"
    return listed("checkpoints", shown, len(found), offset, total_matches=len(found), scope=scope)


def _get(space: Workspace, checkpoint_id: str) -> Done:
    with elsewhere.at_home_of(space, Checkpoint, checkpoint_id) as (home, checkpoint):
        held = sorted(checkpoints.held_notes(home, checkpoint.uid), key=lambda note: PRIORITIES.index(note.priority))
    usage.record_read(space)
    data = {
        "total_size": shapes.size(held),
        "items_preview": shapes.glimpses(held[:_PREVIEWED]),
        "remaining_work": checkpoint.remaining,
    }
    return Done(_holding("Found", checkpoint), shapes.checkpoint(checkpoint) | _git(checkpoint) | data)


def _selection(space: Workspace, tags: Sequence[str], categories: Sequence[str], keys: Sequence[str] = ()) -> str:
    terms = (selecting.as_filter(space, tags=tags), shapes.of_categories(categories), either("key", keys))
    return " ".join(filter(None, terms))


def _git(checkpoint: Checkpoint) -> Json:
    git = checkpoint.git
    lines = [git.staged and f"Staged: {git.staged}", git.unstaged and f"Unstaged: {git.unstaged}", *git.changed_files]
    if not any(lines) and checkpoint.remarks.startswith(GIT_STATUS):
        lines = [checkpoint.remarks.removeprefix(GIT_STATUS)]
    return {"git_commit": checkpoint.commit, "git_status": shapes.clipped("\n".join(filter(None, lines)), 4_000)}


def _named(checkpoint: Checkpoint) -> Json:
    return {"checkpoint_id": checkpoint.id, "checkpoint_name": checkpoint.name}


def _holding(verb: str, checkpoint: Checkpoint) -> str:
    return f"{verb} checkpoint {checkpoint.id}, which holds {counted(checkpoint.note_count, 'item')}."


_CHECK = text("Its present name, as a check", required=True)
_NAMED = {"checkpoint_name": _CHECK, "checkpoint_id": words.NAME}
_PART = {"name": words.NAME, "description": text(), "include_tags": texts(), "include_categories": words.CATEGORY_LIST}

TOOLS = (
    tool(
        "checkpoint", "Freeze this session's items as they are now. Every filter must hold, by any of its entries.",
        _create,
        **_PART, include_git=flag("Show the git state, which is always kept"),
        include_keys=texts("With * as a wildcard"), exclude_tags=texts(),
    ),
    tool(
        "restore", "Set items back to how a checkpoint froze them, in this session. Newer items stay.", _restore,
        **_NAMED, restore_tags=texts(), restore_categories=words.CATEGORY_LIST,
    ),
    tool(
        "checkpoint_add_items", "Freeze more of this session's items in a checkpoint.", _add,
        **_NAMED, item_keys=texts(required=True),
    ),
    tool("checkpoint_remove_items", "Drop items from a checkpoint.", _remove, **_NAMED, item_keys=texts(required=True)),
    tool(
        "checkpoint_split", "Make checkpoints from parts of one, which stays. A part with no filter gets all.", _split,
        source_checkpoint_name=_CHECK, source_checkpoint_id=words.NAME,
        splits=Parameter("array", items=Parameter("object", fields=_PART), required=True),
    ),
    tool("checkpoint_delete", "Delete a checkpoint. Its items stay.", _delete, **_NAMED),
    reader(
        "list_checkpoints", "List this project's checkpoints, newest first.", _list,
        search=text("Part of its name or description, or its session's"), session_id=text(), project_path=words.PATH,
        include_all_projects=flag(), limit=count("Default 20"), offset=count(),
    ),
    reader("get_checkpoint", "Read a checkpoint: its git state and most urgent items.", _get, checkpoint_id=words.NAME),
)  # fmt: skip

"""Items: the notes that are scoped to the caller's session."""

import re
from collections.abc import Sequence

from contextui.compat.savecontext import shapes, words
from contextui.compat.savecontext.calls import MOST_ROWS, Done, current_session, listed, reader, rows, tool
from contextui.core.knowledge import keyed, notes, usage
from contextui.core.places import session_contents
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.mcp.replies import PAGE_BYTES
from contextui.mcp.tools import choice, count, flag, real, text, texts
from contextui.model.filters import either
from contextui.model.items import Note
from contextui.recall.search import search
from contextui.text import counted, quoted


def _save(
    space: Workspace,
    key: str,
    value: str,
    category: str | None = None,
    priority: str | None = None,
    channel: str | None = None,
) -> Done:
    session = current_session(space)
    channel = channel or session_contents.channel_of(session)
    saved = keyed.save(
        space, "session", key, _values(value, category, priority, channel), kind="note", priority="normal"
    )
    note = saved.note
    data = {"id": note.id, "key": note.key, "session_id": session.id, **shapes.times(note)}
    return Done("Saved." if saved.created else "Replaced.", data)


def _get(
    space: Workspace,
    query: str | None = None,
    search_all_sessions: bool = False,
    threshold: float = 0.5,
    key: str | None = None,
    category: str | None = None,
    priority: str | None = None,
    channel: str | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Done:
    session = None if search_all_sessions else current_session(space).id
    wanted = " ".join([
        shapes.of_categories([category] if category else []),
        either("priority", words.LEVELS[priority] if priority else []),
        either("channel", [session_contents.channel(channel)] if channel else []),
    ])  # fmt: skip
    if key and session:
        note = keyed.find(space, "session", key)
        usage.record_read(space, [note.uid] if note else [])
        shown = [shapes.item(note, PAGE_BYTES, offset)] if note else []
        return listed("items", shown, len(shown), session_id=session, search_mode="key")
    if query and not key:
        prose = re.sub(r'"|(?<!\S)-+|(?<=\w):', " ", query)  # None of it is a filter.
        filter = f"{prose} {wanted} " + (f"context:{session}" if session else "-type:issue,plan,thread,checkpoint")
        most = min(limit or MOST_ROWS, MOST_ROWS)
        results = search(space, filter, limit=most, offset=offset, all_projects=bool(session), threshold=threshold)
        usage.record_read(space, results.best_uids)
        hits = [(hit.item, hit.score) for hit in results.hits if isinstance(hit.item, Note)]
        shown = rows(hits, lambda hit: shapes.item(hit[0]) | {"score": hit[1]}, limit)
        total, mode = results.total, "keyword" if results.mode == "words" else "semantic"
    else:
        wanted += " " + either("key", [key] if key else [])
        found = keyed.listing(space, "session", wanted) if session else notes.listing(space, wanted)
        usage.record_read(space)
        shown, total, mode = rows(found, shapes.item, limit, offset), len(found), "list"
    return listed("items", shown, total, offset, session_id=session, search_mode=mode)


def _update(
    space: Workspace,
    key: str,
    value: str | None = None,
    category: str | None = None,
    priority: str | None = None,
    channel: str | None = None,
) -> Done:
    current_session(space)
    if not (value or category or priority or channel):
        raise BadInput("There is nothing to change. Give value, category, priority or channel.")
    if (note := keyed.find(space, "session", key)) is None:
        raise NotFound(f"This session has no item {quoted(key)}. context_save makes one.")
    changed = keyed.update(space, note, _values(value, category, priority, channel))
    return Done("Updated.", {"updated": True, **shapes.item(changed)})


def _delete(space: Workspace, key: str) -> Done:
    current_session(space)
    deleted = keyed.delete(space, "session", key) is not None
    return Done("Deleted." if deleted else "This session has no such item.", {"deleted": deleted, "key": key})


def _tag(
    space: Workspace, tags: list[str], action: str, keys: Sequence[str] = (), key_pattern: str | None = None
) -> Done:
    current_session(space)
    if keys:
        chosen, unknown = by_keys(space, keys)
    elif key_pattern:
        chosen, unknown = list(keyed.listing(space, "session", either("key", [key_pattern]))), []
    else:
        raise BadInput("Say which items: give keys or key_pattern.")
    keyed.tag(space, chosen, **{action: tags})
    data = {"updated_count": len(chosen), "tags": tags, "action": action, "skipped_keys": unknown}
    return Done(f"Changed the tags of {counted(len(chosen), 'item')}.", data)


def by_keys(space: Workspace, keys: Sequence[str]) -> tuple[list[Note], list[str]]:
    """The session's items, and the keys that name none."""
    found = {key: keyed.find(space, "session", key) for key in keys}
    once_each = {note.uid: note for note in found.values() if note}
    return list(once_each.values()), [key for key, note in found.items() if note is None]


def _values(
    value: str | None, category: str | None, priority: str | None, channel: str | None
) -> dict[str, str | None]:
    return {
        "body": None if value is None else words.body(value),
        "kind": category,
        "priority": priority,
        "channel": channel and session_contents.channel(channel),
        "ttl": "never" if category == "reminder" else None,  # Ours expire, and SaveContext's do not.
    }


TOOLS = (
    tool(
        "save", "Save an item in this session. Saving to a key again replaces its value, and keeps its tags.", _save,
        key=words.NAME, value=text("The point first, then why", required=True, clears=True),
        category=choice(words.CATEGORIES, "Default note"), priority=choice(words.LEVELS, "Default normal"),
        channel=text("Default the session's"),
    ),
    reader(
        "get", "This session's items: one by key, the best for a query, or else the newest.", _get,
        query=text("Matched by words and by meaning"), search_all_sessions=flag("All of the project's notes"),
        threshold=real("Least likeness, 0 to 1, of an item that shares no word. Default 0.5"), key=text(),
        category=words.CATEGORY, priority=words.LEVEL, channel=text(), limit=count("Default 100, at most 300"),
        offset=count("Items to skip; with key, characters of a long value"),
    ),
    tool(
        "update", "Change the given fields of an item.", _update,
        key=words.NAME, value=text(), category=words.CATEGORY, priority=words.LEVEL, channel=text(),
    ),
    tool("delete", "Delete an item. Checkpoints keep their copy.", _delete, key=words.NAME),
    tool(
        "tag", "Add tags to items, or remove them.", _tag,
        keys=texts(), key_pattern=text("With * as a wildcard; used without keys"), tags=texts(required=True),
        action=choice(("add", "remove"), required=True),
    ),
)  # fmt: skip

"""SaveContext's sessions, with their items and checkpoints, and its project memory."""

import json

from contextui.model.vocabulary import HOLDS, NOTE_KINDS, PRIORITIES, SESSION_STATUSES
from contextui.transfer.formats.databases import Row
from contextui.transfer.formats.savecontext.rows import NOWHERE, Reading, homes
from contextui.transfer.intake.incoming import Edge, Identity, Incoming

GIT_STATUS = "Git status: "
"""What a checkpoint's remarks begin with, if it came with one."""
_KINDS = {kind: kind for kind in NOTE_KINDS} | {"task": "reminder"}
_PRIORITIES = {word: word for word in PRIORITIES}
_EMPTY = "(empty)"


def read(reading: Reading) -> None:
    paths = reading.grouped("session_projects", by=("session_id",))
    for row in reading.each("sessions"):
        _session(reading, row, paths.pop(row.id, []))
    items = {row.id: _item(reading, row) for row in reading.each("context_items")}
    links = reading.grouped("checkpoint_items", by=("checkpoint_id",))
    for row in reading.each("checkpoints"):
        held = [link.text("context_item_id") for link in links.pop(row.id, [])]
        _checkpoint(reading, row, [items.get(item, ("item", item)) for item in held])
    for row in reading.each("project_memory"):
        home = homes(row, [])
        values = _note_values(reading, row, row.choice("category", _KINDS, "note"))
        reading.add(row, "note", ("memory", home[0], row.peek("key")), values, homes=home)
    reading.report_orphans(paths, links)


def _session(reading: Reading, row: Row, paths: list[Row]) -> None:
    status = row.choice("status", {word: word for word in SESSION_STATUSES}, "paused")
    reading.add(
        row,
        "session",
        ("session", row.id),
        {
            "name": row.text("name").strip() or row.id,
            "description": row.text("description"),
            "channel": row.text("channel"),
        },
        stored={"status": status, "branch": row.text("branch") or None},
        homes=homes(row, paths),
    )


def _session_of(reading: Reading, row: Row) -> Incoming | None:
    session = reading.batch.records.get(("session", row.peek("session_id")))
    if session:
        row.text("session_id")
    else:
        reading.batch.mapped.add("session that is missing → the whole project", row)
    return session


def _item(reading: Reading, row: Row) -> Identity:
    """It is known by its key, since saving an item again gives it a new id."""
    identity = ("item", row.peek("session_id"), row.peek("key"))
    session = _session_of(reading, row)
    kind = row.choice("category", _KINDS, "note")
    reading.add(
        row,
        "note",
        identity,
        _note_values(reading, row, kind) | {"channel": row.text("channel")},
        tags=_tags(reading, row),
        stored={"branch": session and session.stored["branch"]},
        edges=[Edge(pointer, session.identity) for pointer in ("scope", "session")] if session else [],
        homes=session.homes[:1] if session else [NOWHERE],
    )
    return identity


def _note_values(reading: Reading, row: Row, kind: str) -> dict[str, str | None]:
    if not (body := row.text("value")).strip():
        reading.batch.mapped.add(f"empty value → {_EMPTY}", row)
    return {
        "key": row.text("key"),
        "body": body if body.strip() else _EMPTY,
        "kind": kind,
        "priority": row.choice("priority", _PRIORITIES, "normal"),
        "ttl": "never" if kind in ("reminder", "error", "scratch") else None,  # Nothing expires in SaveContext.
        "source": "savecontext",
    }


def _tags(reading: Reading, row: Row) -> list[str]:
    try:
        tags = json.loads(row.peek("tags") or "[]") or []
    except (ValueError, RecursionError):
        tags = None
    if isinstance(tags, list) and all(isinstance(tag, str) for tag in tags):
        row.text("tags")
        return tags
    reading.batch.mapped.add("tags that are no list of texts → metadata", row)
    return []


def _checkpoint(reading: Reading, row: Row, held: list[Identity]) -> None:
    session = _session_of(reading, row)
    if (row.number("item_count") or 0) > len(held):
        reading.batch.skipped.add("items that a checkpoint had lost in SaveContext already", row)
    name, git_status = row.text("name").strip() or row.id, row.text("git_status")
    reading.add(
        row,
        "checkpoint",
        ("checkpoint", row.id),
        {
            "name": name,
            "status": "in-progress",
            "summary": row.text("description"),
            "remarks": git_status and GIT_STATUS + git_status,
        },
        stored={"branch": row.text("git_branch") or None},
        edges=[*([Edge("session", session.identity)] if session else []), *(Edge(HOLDS, item) for item in held)],
        homes=session.homes[:1] if session else [NOWHERE],
    )

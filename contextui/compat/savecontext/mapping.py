"""The mapping between SaveContext's vocabulary and ours, and our records in the form of its replies."""

from collections.abc import Sequence
from datetime import datetime

from contextui.clock import to_moment
from contextui.errors import BadInput
from contextui.mcp.replies import PAGE_BYTES, fitting
from contextui.mcp.tools import Json, Parameter, choice, count, text
from contextui.model.filters import either
from contextui.model.items import Checkpoint, Issue, Item, Note
from contextui.model.vocabulary import ISSUE_TYPES, NOTE_KINDS, PRIORITIES

CATEGORIES = ("reminder", "decision", "progress", "note")
MEMORY_CATEGORIES = ("command", "config", "note")
LEVELS = {"high": ("critical", "high"), "normal": ("normal",), "low": ("low", "lowest")}
"""SaveContext's priorities for an item, each with the note priorities that it covers."""
ISSUE_STATUSES = ("backlog", "open", "in_progress", "blocked", "closed", "deferred")
MOST_URGENT = len(PRIORITIES) - 1
EMPTY = "(empty)"
"""The body that stands for an empty value, since a note cannot be empty."""

NAME = text(required=True)
CATEGORY = choice(CATEGORIES)
CATEGORY_LIST = Parameter("array", items=CATEGORY)
LEVEL = choice(LEVELS)
ISSUE_TYPE = choice(ISSUE_TYPES)
ISSUE_STATUS = choice(ISSUE_STATUSES)
PRIORITY = count("0 to 4, the most urgent")
TITLE = text("Its present title, as a check", required=True)
PATH = text("A project's folder; by default this one")
ROW_BYTES = 2_000
"""The size limit for one text in a list."""
GLIMPSE_BYTES = 300


def priority_word(number: int) -> str:
    if number > MOST_URGENT:
        raise BadInput(f"A priority is from 0 (lowest) to {MOST_URGENT} (most urgent), not {number}.")
    return PRIORITIES[MOST_URGENT - number]


def priority_number(word: str) -> int:
    return MOST_URGENT - PRIORITIES.index(word)


def priority_words(least: int, most: int = MOST_URGENT) -> list[str]:
    words = priority_word(least), priority_word(most)
    if least > most:
        raise BadInput(f"No priority is at least {least} and at most {most}.")
    return list(PRIORITIES[PRIORITIES.index(words[1]) : PRIORITIES.index(words[0]) + 1])


def level(priority: str) -> str:
    return next(name for name, ours in LEVELS.items() if priority in ours)


def labels(given: Sequence[str]) -> list[str]:
    return [label.lower() for label in given if label.strip()]


def body(value: str) -> str:
    return value if value.strip() else EMPTY


def milliseconds(when: datetime) -> int:
    return to_moment(when) // 1000


def item(note: Note, size: int = ROW_BYTES, start: int = 0) -> Json:
    return {
        **memory(note, size, start, CATEGORIES),
        "session_id": note.session,
        "priority": level(note.priority),
        "channel": note.channel or "general",
        "tags": note.tags,
        "size": len(note.body.encode()),
    }


def memory(note: Note, size: int = ROW_BYTES, start: int = 0, known: Sequence[str] = MEMORY_CATEGORIES) -> Json:
    whole = "" if note.body == EMPTY else note.body
    value = fitting(whole[start:], size)
    rest = {"value_truncated": True, "value_length": len(whole), "value_next_offset": start + len(value)}
    return {
        "id": note.id,
        "key": note.key or note.id,
        "value": value,
        **(rest if start + len(value) < len(whole) else {}),
        "category": note.kind if note.kind in known else "note",
        **times(note),
    }


def glimpses(notes: Sequence[Note]) -> list[Json]:
    """Return short forms of notes, for replies that hold several lists."""
    shown = ("key", "value", "value_truncated", "category", "priority")
    return [{name: part for name, part in item(note, GLIMPSE_BYTES).items() if name in shown} for note in notes]


def of_categories(categories: Sequence[str], known: Sequence[str] = CATEGORIES) -> str:
    """Return a filter for these categories. The category `note` also covers our kinds that have no category."""
    others = [kind for kind in NOTE_KINDS if kind not in known] if "note" in categories else []
    return either("kind", [*categories, *others])


def issue(one: Issue, size: int = PAGE_BYTES // 2) -> Json:
    optional = {
        "description": clipped(one.description, size),
        "details": clipped(one.details, size),
        "parentId": one.parent,
        "planId": one.plan,
        "dependsOn": one.blocked_by,
        "assignedToAgent": one.claimed_by or one.assignee,
        "closedAt": one.closed_at and milliseconds(one.closed_at),
    }
    return {
        **named(one),
        "status": one.status,
        "priority": priority_number(one.priority),
        "issueType": one.type,
        "labels": labels(one.tags),
        **{name: part for name, part in optional.items() if part},
        "createdByAgent": one.actor,
        "createdAt": milliseconds(one.created_at),
        "updatedAt": milliseconds(one.updated_at),
    }


def issue_row(one: Issue) -> Json:
    return issue(one, GLIMPSE_BYTES)


def named(one: Issue) -> Json:
    return {"id": one.id, "shortId": one.id, "title": one.title}


def checkpoint(one: Checkpoint) -> Json:
    return {
        "id": one.id,
        "name": one.name,
        "description": clipped(one.summary, ROW_BYTES),
        "session_id": one.session,
        "git_branch": one.branch,
        "item_count": one.note_count,
        "created_at": milliseconds(one.created_at),
    }


def size(notes: Sequence[Note]) -> int:
    return sum(len(note.body.encode()) for note in notes)


def times(one: Item) -> Json:
    return {"created_at": milliseconds(one.created_at), "updated_at": milliseconds(one.updated_at)}


def clipped(text: str | None, size: int) -> str | None:
    return text and (text if (kept := fitting(text, size)) == text else f"{kept}…")

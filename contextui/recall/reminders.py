"""Reminders for an agent about the file that it is about to edit. Each is given once in a conversation."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from contextui.core import usage
from contextui.core.conversations import Conversation
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.citations import Place
from contextui.model.items import Note
from contextui.model.vocabulary import UNHELPFUL_TAG
from contextui.recall import why
from contextui.recall.formatting import one_line
from contextui.recall.why import Entry
from contextui.store import conversation_queries

MAX_BYTES = 1_500
_MAX_RECORDS = 4
_MAX_FILES = 10
_TEXT_LENGTH = 140
_REMARKS_LENGTH = 200


def reminder(conversation: Conversation, paths: Sequence[str], replaced: str = "") -> str | None:
    """Return a text about the records that cite these files, except those already shown in this conversation.

    `replaced` is the text that the edit will change. If it occurs once in a file, citations of other lines are ignored.
    """
    space = conversation.space
    # That a note is about these very lines is news even to an agent that has had the note.
    shown = conversation_queries.told(space.store, conversation.state, "edit")
    found: dict[str, tuple[str, Entry]] = {}
    for path in paths[:_MAX_FILES]:
        with suppress(BadInput):
            place = _place(space, why.relative_path(space, path), replaced)
            found |= {e.item.uid: (place.path, e) for e in why.cited(space, place) if _is_worth_showing(e, shown)}
    text = "contextui remembers this about the code being edited; its `why` tool has more."
    included: list[str] = []
    for uid, (path, entry) in list(found.items())[:_MAX_RECORDS]:
        if len((longer := f"{text}\n{_line(path, entry)}").encode()) <= MAX_BYTES or not included:
            text = longer.encode()[:MAX_BYTES].decode(errors="ignore")
            included.append(uid)
    if not included:
        return None
    conversation.record("edit", text, [found[uid][1].item.id for uid in included], found[included[0]][0])
    usage.record_read(space, included)
    return text


def _place(space: Workspace, path: str, replaced: str) -> Place:
    """Return the lines of the replaced text if it occurs exactly once in the file, and else the whole file."""
    content = (why.read_file(space, path) or "").replace("\r\n", "\n") if replaced else ""
    if not replaced or content.count(replaced) != 1:
        return Place(path)
    first = content.count("\n", 0, content.index(replaced)) + 1
    return Place(path, first, first + replaced.rstrip("\n").count("\n"))


def _is_worth_showing(entry: Entry, shown: Collection[str]) -> bool:
    """Return whether to remind the agent of a record.

    Records already shown, and superseded or unhelpful notes, are skipped. So are expired, progress, scratch and trace
    notes, unless they record a dead end.
    """
    item = entry.item
    is_minor = isinstance(item, Note) and (item.expired or item.kind in ("progress", "scratch", "trace"))
    is_ruled_out = item.id in shown or entry.section == "replaced" or UNHELPFUL_TAG in item.tags
    return not is_ruled_out and (entry.section == "dead_end" or not is_minor)


def _line(path: str, entry: Entry) -> str:
    item, facts = entry.item, [entry.section.replace("_", " "), f"{path}: {entry.ties[0].text}"]
    if isinstance(item, Note) and item.drifted:
        facts.append("that code has changed since")
    if isinstance(item, Note) and item.unmerged:
        facts.append(f"on unmerged {item.branch}")
    details = "".join(f" · {label}: {one_line(text, _TEXT_LENGTH)}" for label, text in entry.details)
    return (
        f"- [{item.id}] {one_line(item.title, _TEXT_LENGTH)}{details} ({one_line('; '.join(facts), _REMARKS_LENGTH)})"
    )

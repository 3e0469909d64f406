"""An entry as a note, and a note as an entry."""

import re
from collections.abc import Iterable

from contextui.clock import DAY, NEVER, parse_lifetime, to_datetime
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.records import StoredRecord
from contextui.store import conditions
from contextui.text import fold, quoted
from contextui.transfer.formats import times
from contextui.transfer.formats.devmcp import pages
from contextui.transfer.formats.devmcp.pages import Entry
from contextui.transfer.formats.devmcp_categories import CATEGORIES, category_of
from contextui.transfer.intake.incoming import Batch, Incoming
from contextui.transfer.reading import Source

TEXTS = ("source", "what_worked", "what_failed")


def incoming(batch: Batch, entry: Entry) -> Incoming:
    """Without its successor, which can only be found among the others."""
    moments = {name: times.moment(entry.meta.get(name)) for name in ("created", "updated")}
    for name, moment in moments.items():
        if name in entry.meta and not moment:
            batch.skipped.add(f"{name} that is no ISO 8601 time", entry)
    values = {name: entry.meta.get(name) for name in TEXTS} | {"key": entry.key or None, "body": entry.value}
    return Incoming(
        record="note",
        identity=(entry.category, entry.key),
        line=entry.line,
        name=entry.name,
        values=values | {"kind": CATEGORIES[entry.category].kinds[0], "priority": "normal", "ttl": _ttl(batch, entry)},
        tags=entry.tags,
        created_at=moments["created"] or moments["updated"],
        updated_at=moments["updated"] or moments["created"],
    )


def of_notes(space: Workspace, notes: Iterable[StoredRecord]) -> dict[str, Entry]:
    """By uid, oldest first. A note goes by its id if it has no key, or an older one of its category has the same."""
    ordered = sorted(notes, key=lambda note: (note.get("created_at"), note.get("touched_at"), note.uid))
    lifetimes, entries, taken = conditions.lifetimes(space), {}, set()
    for note in ordered:
        if category := category_of(note.get("kind")):
            key = note.get("key") if note.get("key") and (category, fold(note.get("key"))) not in taken else note.handle
            taken.add((category, fold(key)))
            ttl = NEVER if note.get("pinned") else note.get("ttl", lifetimes[note.get("kind")])
            meta = {"source": "agent"} | {name: note.get(name) for name in TEXTS if note.get(name)}
            meta |= {"created": _time(note.get("created_at")), "updated": _time(note.get("touched_at"))}
            meta["ttl"] = "never" if ttl == NEVER else f"{-(-ttl // DAY)}d"
            entries[note.uid] = Entry(category, key, note.get("body"), meta, sorted(note.members("tag").values()))
    for note in ordered:
        if (entry := entries.get(note.uid)) and (successor := entries.get(note.get("superseded_by"))):
            elsewhere = f"{successor.category}/" if successor.category != entry.category else ""
            entry.meta["superseded_by"] = elsewhere + successor.key
    return entries


def as_read(entry: Entry) -> Entry:
    """What is left of an entry once it has been written and read again."""
    return pages.parse(Source(entry.name, None), entry.category, pages.render(entry.category, [entry])).entries[0]


def _time(moment: int) -> str:
    return to_datetime(moment).isoformat(timespec="microseconds")


def _ttl(batch: Batch, entry: Entry) -> str | None:
    if not (said := entry.meta.get("ttl", "")):
        return None
    days = re.fullmatch(r"(-?[0-9]{1,30}) ?(?:d|days?)?", said, re.IGNORECASE)
    if days and not 0 < int(days[1]) <= 36_500:
        nearest = "1s" if int(days[1]) < 0 else "never"
        batch.mapped.add(f"ttl {quoted(said)} → {nearest}", entry)
        return nearest
    try:
        parse_lifetime(said := f"{days[1]}d" if days else said)
    except BadInput:
        batch.mapped.add(f"ttl {quoted(said)} → never", entry)
        return "never"
    return said

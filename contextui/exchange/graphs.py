"""Named things with freely named relations, as knowledge graphs and linked Markdown have them. Each becomes a note."""

import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from contextui.clock import to_moment
from contextui.exchange.incoming import Batch, Edge, Incoming
from contextui.text import quoted

_KINDS = {
    **{kind: kind for kind in ("note", "decision", "fact", "command", "config", "progress", "error")},
    **dict.fromkeys(("user", "feedback", "reference", "project", "preference", "convention"), "fact"),
    **dict.fromkeys(("bug", "gotcha", "pitfall"), "error"),
    "adr": "decision",
}
_FORWARD = {"superseded_by": "superseded_by", "replaced_by": "superseded_by", "caused_by": "caused_by"}
_BACKWARD = {"supersedes": "superseded_by", "replaces": "superseded_by", "causes": "caused_by", "caused": "caused_by"}
_PLAIN = ("related", "relates_to", "related_to", "links_to")


class Place(NamedTuple):
    line: int
    name: str


def typed(their_type: str) -> tuple[dict[str, Any], list[str]]:
    """A note's values and tags for a type. Nothing expires in these tools, so nothing starts to here."""
    kind = _KINDS.get(word := their_type.strip().lower(), "note")
    values = {"kind": kind, "priority": "normal", "ttl": "never" if kind == "error" else None}
    return values, [their_type] if word not in ("", kind) else []


def moment(written: object) -> int | None:
    """An ISO 8601 time; without a zone, in UTC."""
    try:
        when = datetime.fromisoformat(written.strip().upper()) if isinstance(written, str) else None
    except ValueError:
        return None
    return to_moment(when if when.tzinfo else when.replace(tzinfo=UTC)) if when and 1970 < when.year < 9000 else None


def relate(batch: Batch, place: Place, start: Incoming, relation: str, name: str, end: Incoming | None) -> None:
    """The relation's own name stays in the metadata of the note that it starts from."""
    entry = {"type": relation, "to": name}
    start.values["metadata"].setdefault("relations", []).append(entry)
    word = re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", relation.strip()).lower())
    if end is None:
        batch.skipped.add("link to a record that is missing; its text stays", place, name)
    elif end is start:
        batch.skipped.add("link to itself; its text stays", place)
    elif not (
        (word in _FORWARD and _point(batch, start, _FORWARD[word], end))
        or (word in _BACKWARD and _point(batch, end, _BACKWARD[word], start))
    ):
        start.edges.append(Edge("related", end.identity))
        if word not in _PLAIN:
            batch.mapped.add(f"relation {quoted(relation)} → related", place, name)


def _point(batch: Batch, note: Incoming, pointer: str, target: Incoming) -> bool:
    """False if the note has such a pointer already, or this one would make a cycle."""

    def onward(one: Incoming) -> Incoming | None:
        return next((batch.records[edge.target] for edge in one.edges if edge.kind == pointer), None)

    if present := onward(note):
        return present is target
    step: Incoming | None = target
    while step and step is not note:
        step = onward(step)
    if step is None:
        note.edges.append(Edge(pointer, target.identity))
    return step is None

"""Named things with freely named relations, as knowledge graphs and linked Markdown have them. Each becomes a note."""

import re
from typing import Any

from contextui.text import quoted
from contextui.transfer.pipeline.batch import Batch, Edge, Identity, Incoming
from contextui.transfer.pipeline.links import Chains
from contextui.transfer.report import Place

_KINDS = {
    **{kind: kind for kind in ("note", "decision", "fact", "command", "config", "progress", "error")},
    **dict.fromkeys(("user", "feedback", "reference", "project", "preference", "convention"), "fact"),
    **dict.fromkeys(("bug", "gotcha", "pitfall"), "error"),
    "adr": "decision",
}
_FORWARD = {"superseded_by": "superseded_by", "replaced_by": "superseded_by", "caused_by": "caused_by"}
_BACKWARD = {"supersedes": "superseded_by", "replaces": "superseded_by", "causes": "caused_by", "caused": "caused_by"}
_PLAIN = ("related", "relates_to", "related_to", "links_to")


def typed(their_type: str) -> tuple[dict[str, Any], list[str]]:
    """A note's values and tags for a type. Nothing expires in these tools, so nothing starts to here."""
    kind = _KINDS.get(word := their_type.strip().lower(), "note")
    values = {"kind": kind, "priority": "normal", "ttl": "never" if kind == "error" else None}
    return values, [their_type] if word not in ("", kind) else []


class Graph:
    """The relations between the notes of one batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._chains = {pointer: Chains[Identity]() for pointer in _FORWARD.values()}
        self._pointers: dict[tuple[str, Identity], Identity] = {}

    def relate(self, place: Place, start: Incoming, relation: str, name: str, end: Incoming | None) -> None:
        """The relation's own name stays in the metadata of the note that it starts from."""
        metadata = start.values["metadata"]
        if not isinstance(listed := metadata.setdefault("relations", []), list):  # The source has such a field too.
            metadata["relations"] = [listed]
        metadata["relations"].append({"type": relation, "to": name})
        word = re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", relation.strip()).lower())
        if end is None:
            self._batch.skipped.add("link to a record that is missing; its text stays", place, name)
        elif end is start:
            self._batch.skipped.add("link to itself; its text stays", place)
        elif not (
            (word in _FORWARD and self._point(start, _FORWARD[word], end))
            or (word in _BACKWARD and self._point(end, _BACKWARD[word], start))
        ):
            start.edges.append(Edge("related", end.identity))
            if word not in _PLAIN:
                self._batch.mapped.add(f"relation {quoted(relation)} → related", place, name)

    def _point(self, note: Incoming, pointer: str, target: Incoming) -> bool:
        """False if the note has such a pointer already, or this one would make a cycle."""
        own = pointer, note.identity
        if own not in self._pointers and self._chains[pointer].join(note.identity, target.identity):
            self._pointers[own] = target.identity
            note.edges.append(Edge(pointer, target.identity))
        return self._pointers.get(own) == target.identity

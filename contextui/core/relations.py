"""The records that a record is tied to, in both directions."""

from dataclasses import dataclass

from contextui.core import loading
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.items import Item
from contextui.store import records
from contextui.store.models import Link, Record

_MOST = 50
_POINTERS = {
    "parent": ("parent", None),
    "plan": ("plan", None),
    "superseded_by": ("superseded_by", "supersedes"),
    "caused_by": ("caused_by", "causes"),
}
_LINKS = {
    "blocked_by": ("blocked_by", "blocks"),
    "related": ("related", "related"),
    "discovered_from": ("discovered_from", "discovered"),
    "duplicate_of": ("duplicate_of", "duplicated_by"),
}
_LABELS = {
    "superseded_by": "replaced by", "supersedes": "replaces", "caused_by": "because", "causes": "led to",
    "discovered_from": "found in", "discovered": "turned up",
}  # fmt: skip


@dataclass(frozen=True)
class Relation:
    relation: str
    """Outwards, the name of the record's own field, such as `blocked_by`."""
    id: str
    record: str
    title: str
    closed: bool

    @property
    def label(self) -> str:
        return _LABELS.get(self.relation) or self.relation.replace("_", " ")


def relations(space: Workspace, item: Item) -> list[Relation]:
    store = space.store
    (state,) = records.where(store, "uid", item.uid, without=vocabulary.HOLDS)
    ties: list[tuple[str, str]] = []
    for pointer, (outward, inward) in _POINTERS.items():
        if state.get(pointer):
            ties.append(("split_from" if item.record == "checkpoint" else outward, state.get(pointer)))
        if inward:
            pointing = Record.select(Record.uid).where(getattr(Record, pointer) == item.uid).limit(_MOST)
            ties += [(inward, uid) for uid in store.column(pointing)]
    for kind, (outward, inward) in _LINKS.items() if item.record in ("issue", "note") else ():
        ties += [(outward, uid) for uid in state.members(kind)]
        linking = Link.select(Link.source).where(Link.kind == kind, Link.target == item.uid).limit(_MOST)
        ties += [(inward, uid) for uid in store.column(linking)]
    others = {
        s.uid: s for s in records.where(store, "uid", *(uid for _, uid in ties), without=vocabulary.HOLDS) if s.live
    }
    return [
        Relation(relation, other.handle, other.record, loading.label(other), other.get("status") == "closed")
        for relation, uid in dict.fromkeys(ties)
        if (other := others.get(uid))
    ]

"""Lists the records that a record refers to, and those that refer to it."""

from contextui.core import loading
from contextui.core.workspace import Workspace
from contextui.model import vocabulary
from contextui.model.items import Frozen, Item
from contextui.store import record_queries, records

_MAX_INCOMING = 50
# Each field, with the relation's name as seen from the record that has the field, and as seen from its target.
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
    "superseded_by": "replaced by",
    "supersedes": "replaces",
    "overridden_by": "partly replaced by",
    "overrides": "replaces part of",
    "outdated_by": "may be outdated by",
    "outdates": "may replace",
    "contradicts": "may contradict",
    "caused_by": "because",
    "causes": "led to",
    "discovered_from": "found in",
    "discovered": "turned up",
}


class Relation(Frozen):
    """A related record, and how it is related."""

    relation: str
    """The name of the record's own field, such as `blocked_by`, or its opposite, such as `blocks`."""
    id: str
    record: str
    title: str
    closed: bool

    @property
    def label(self) -> str:
        return _LABELS.get(self.relation) or self.relation.replace("_", " ")


def relations(space: Workspace, item: Item) -> list[Relation]:
    """Return the undeleted records that are related to an item, in either direction."""
    store = space.store
    (state,) = records.where(store, "uid", item.uid, without=vocabulary.HOLDS)
    related: list[tuple[str, str]] = []
    for pointer, (outward, inward) in _POINTERS.items():
        if target := state.fields.get(pointer):
            related.append(("split_from" if item.record == "checkpoint" else outward, target))
        if inward:
            related += [(inward, uid) for uid in record_queries.pointing_to(store, pointer, item.uid, _MAX_INCOMING)]
    for kind, (outward, inward) in _LINKS.items() if item.record in ("issue", "note") else ():
        related += [(outward, uid) for uid in state.members(kind)]
        related += [(inward, uid) for uid in record_queries.linking_to(store, [kind], [item.uid], _MAX_INCOMING)]
    from contextui.core import look_alikes, overrides  # The app imports this module before its first frame.

    for section, note in overrides.in_force(space):
        if item.uid in (section, note):
            related.append(("overridden_by", note) if item.uid == section else ("overrides", section))
    pairs = look_alikes.pairs(space, [item.uid])[:_MAX_INCOMING]
    overruled = look_alikes.overruled(space, pairs)
    for pair in pairs:
        by_age, uid = ("outdated_by", pair.newer) if pair.older == item.uid else ("outdates", pair.older)
        related.append(("contradicts" if pair in overruled else by_age, uid))
    found = records.where(store, "uid", *(uid for _, uid in related), without=vocabulary.HOLDS)
    others = {other.uid: other for other in found if other.live}
    return [
        Relation(relation, other.handle, other.record, loading.label(other), other.status == "closed")
        for relation, uid in dict.fromkeys(related)
        if (other := others.get(uid))
    ]

"""All of a project's live notes at once: how they hang together, and how they are used."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from peewee import JOIN, fn

from contextui.core import derived
from contextui.core.knowledge import value
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.model.items import Note
from contextui.recall.inference import Inference
from contextui.store import records
from contextui.store.models import Record, Use

_CAUSES = "SELECT uid, caused_by FROM record WHERE caused_by IS NOT NULL AND deleted_at IS NULL"


class Causality(NamedTuple):
    """By stated causes only."""

    notes: int
    by_action_type: dict[str | None, int]
    causal: int
    """Those that have an action type or a cause, or are one."""
    roots: int
    """Of these, the ones without a cause."""
    mean_chain: float
    """Of these, how many notes lead up to each, itself included."""


class Worth(NamedTuple):
    notes: int
    mean: float
    by_reason: dict[str, int]


class Edge(NamedTuple):
    cause: str
    effect: str
    inferred: bool


def causality(space: Workspace) -> Causality:
    query = Record.select(Record.uid, fn.json_extract(Record.extra, "$.action_type"))
    types: dict[str, str | None] = dict(space.store.run(query.where(derived.is_current_note(space))))
    causes: dict[str, str] = dict(space.store.run(_CAUSES))
    linked = {*causes, *causes.values()}
    lengths: dict[str, int] = {}
    chains = [_chain_length(uid, causes, lengths) for uid, action in types.items() if action or uid in linked]
    return Causality(len(types), Counter(types.values()), len(chains), chains.count(1), fmean(chains or [0]))


def worth(space: Workspace) -> Worth:
    values = value.of(space, Listing.of(space, Note, derived.is_current_note(space)).uids).values()
    by_reason = {
        "depended on": sum(one.dependent_count > 0 for one in values),
        "read": sum(one.reads > 0 for one in values),
        "never read": sum(one.reads == 0 for one in values),
        "used in the last day": sum(one.tier in ("active", "recent") for one in values),
    }
    return Worth(len(values), fmean([one.value for one in values] or [0]), by_reason)


def neglected(space: Workspace, limit: int, among: Sequence[str] | None = None) -> list[Note]:
    """Those never read, oldest first; then those unread the longest. Traces aside, unless uids are given."""
    wanted = derived.is_current_note(space) & (Record.kind != "trace") if among is None else Record.uid.in_(among)
    query = Record.select(Record.uid).join(Use, JOIN.LEFT_OUTER, on=Use.note == Record.uid).where(wanted)
    uids = space.store.column(query.order_by(fn.coalesce(Use.read_at, 0), Record.touched_at).limit(limit))
    return list(Listing(space, Note, uids))


def edges(space: Workspace, notes: Sequence[Note]) -> list[Edge]:
    """The stated and inferred links among these notes, by id."""
    ids, inference = {note.uid: note.id for note in notes}, Inference(space)
    found = []
    for note in sorted(records.where(space.store, "uid", *ids), key=lambda note: note.get("created_at")):
        links = [(note.get("caused_by"), False), *((link.note.uid, True) for link in inference.causes(note))]
        found += [Edge(ids[uid], note.handle, inferred) for uid, inferred in links if uid in ids]
    return found


def _chain_length(uid: str, causes: dict[str, str], lengths: dict[str, int]) -> int:
    path: dict[str, None] = {}
    step: str | None = uid
    while step and step not in lengths and step not in path:  # A merge can leave a cycle.
        path[step] = None
        step = causes.get(step)
    for length, passed in enumerate(reversed(path), lengths.get(step or "", 0) + 1):
        lengths[passed] = length
    return lengths[uid]

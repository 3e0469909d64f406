"""The links of an import: finding their targets, and keeping out cycles and trees that are too deep.

These are the rules of `memory.integrity`, on a graph in memory, so that a dry run can apply them
and a bad link costs only itself.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, Generic, TypeVar

from contextui.core.workspace import Workspace
from contextui.model.records import Fields
from contextui.model.vocabulary import MAX_DEPTH
from contextui.store import records, transfer_queries
from contextui.store.repairs import in_or_before_cycles
from contextui.transfer.pipeline.batch import POINTERS, Batch, Identity, Incoming, Step

T = TypeVar("T", bound=Hashable)


class Chains(Generic[T]):
    """`loose` are the records that point nowhere yet; `stored` says where any other does."""

    def __init__(self, loose: Iterable[T] = (), stored: Callable[[T], T | None] = lambda _: None) -> None:
        self._onward: dict[T, T | None] = dict.fromkeys(loose)
        self._stored = stored

    def join(self, loose: T, target: T) -> bool:
        """Point one at another, unless that would close a cycle."""
        if is_sound := self._end(target) != loose:
            self._onward[loose] = target
        return is_sound

    def _end(self, start: T) -> T:
        """It leaves shortcuts behind, so that a long chain is walked only once."""
        passed, end = set(), start
        while end not in passed and (step := self._onward[end] if end in self._onward else self._stored(end)):
            passed.add(end)
            end = step
        self._onward |= dict.fromkeys(passed - {end}, end)
        return end


def resolve_note_links(space: Workspace, batch: Batch, steps: Sequence[Step]) -> None:
    """Drop those that lead to a deleted note, or round in a circle."""
    arriving = {step.uid for step in steps if step.is_new}
    for pointer in ("superseded_by", "caused_by"):
        asking = [step for step in steps if pointer in step.change]
        chains = stored_chains(space, pointer, [*arriving, *(step.uid for step in asking)])
        for step in asking:
            if not (target := step.change[pointer]):
                continue
            is_deleted = target not in arriving and _stored_field(space, target, "deleted_at")
            if is_deleted or not chains.join(step.uid, target):
                problem = "to a note that was deleted here" if is_deleted else "that would make a cycle"
                batch.skipped.add(f"link {problem}", step.source)
                del step.change[pointer]


def stored_chains(space: Workspace, pointer: str, loose: Iterable[str]) -> Chains[str]:
    return Chains(loose, lambda uid: _stored_field(space, uid, pointer))


def _stored_field(space: Workspace, uid: str, name: str) -> Any:
    return (state := records.get(space.store, uid)) and state.get(name)


_BLOCKED_BY = "blocked_by:"


def wanted_links(batch: Batch, source: Incoming, uids: Mapping[Identity, str]) -> Fields:
    """A record's edges as fields, less those that lead nowhere."""
    links: Fields = {}
    for kind, target, guessed in dict.fromkeys(source.edges):
        uid = uids.get(target)
        if uid is None:
            if not guessed:
                batch.skipped.add(f"link to {_describe_missing(batch, target)}", source, target[-1])
        elif target == source.identity:
            batch.skipped.add("link to itself", source)
        elif kind in POINTERS:
            links.setdefault(kind, uid)
        elif kind != "parent":
            links[f"{kind}:{uid}"] = True
        elif "parent" not in links:
            links["parent"] = uid
            if guessed:
                batch.mapped.add("no parent link → the parent that its id names", source, target[-1])
        elif links["parent"] != uid:
            links[f"related:{uid}"] = True
            batch.mapped.add("second parent → related", source, target[-1])
    if "parent" in links:
        links.pop("plan", None)
    return links


def _describe_missing(batch: Batch, target: Identity) -> str:
    if target in batch.left_out:
        return "a row that was skipped"
    return "a record in another project" if target in batch.records else "a record that is missing"


def resolve_issue_links(
    space: Workspace, batch: Batch, steps: Sequence[Step], names: Mapping[str, str]
) -> dict[str, str | None]:
    """Drop the links that break a rule, and place the issues that move. Returns their descendants' new plans.

    `names` has what the source calls each uid.
    """
    steps = [step for step in steps if step.source.record == "issue"]
    if not steps:
        return {}
    forest = _Forest(space, steps)
    for step, blocker in _cyclic_blockers(space, steps):
        batch.skipped.add("blocker that would make a cycle", step.source, names[blocker])
        _drop(step, _BLOCKED_BY + blocker)
    for step, objection in _move_all(steps, forest):
        batch.skipped.add(objection, step.source, names[step.change["parent"]])
        _drop(step, "parent")
    for step in steps:
        if "plan" in step.change and not forest.enrol(step.uid, step.change["plan"]) and not step.is_new:
            del step.change["plan"]
    moved = [step for step in steps if step.change.keys() & {"parent", "plan"}]
    for step in sorted(moved, key=_sibling_order):
        step.change |= forest.place(step.uid)
    return {uid: plan for step in moved for uid, plan in forest.hand_down_plan(step.uid)}


class _Forest:
    """The project's live issues as they will stand."""

    def __init__(self, space: Workspace, steps: Sequence[Step]) -> None:
        self.parents: dict[str, str | None] = {step.uid: None for step in steps}
        self._children: dict[str | None, set[str]] = defaultdict(set)
        self._plans: dict[str, str | None] = {}
        self._new_plans: dict[str, str | None] = {}
        self._last_position: dict[str | None, float] = defaultdict(float)
        for uid, parent, plan, position in transfer_queries.issue_placements(space):
            self.move(uid, parent)
            self._plans[uid] = plan
            self._last_position[parent or plan] = max(self._last_position[parent or plan], position or 0)

    def move(self, uid: str, parent: str | None) -> None:
        self._children[self.parents.get(uid)].discard(uid)
        self._children[parent].add(uid)
        self.parents[uid] = parent

    def enrol(self, uid: str, plan: str | None) -> bool:
        """Put the top of a tree in a plan. False for an issue further down, which has no say in that."""
        if is_top := not self.parents[uid]:
            self._new_plans[uid] = plan
        return is_top

    def objection(self, uid: str, parent: str) -> str | None:
        """Why the issue cannot go under that parent."""
        if parent not in self.parents:
            return "parent that was deleted here"
        above = self._lineage(parent)
        if uid in above:
            return "parent link that would make a cycle"
        if len(above) + sum(1 for _ in self._levels(uid)) > MAX_DEPTH:
            return f"parent link that would make a tree over {MAX_DEPTH} deep"
        return None

    def place(self, uid: str) -> Fields:
        """Last among its siblings, in the plan of its tree."""
        plan = self._plan(uid)
        if not (holder := self.parents[uid] or plan):
            return {"plan": None, "position": None}
        self._last_position[holder] += 1
        return {"plan": plan, "position": self._last_position[holder]}

    def hand_down_plan(self, uid: str) -> Iterator[tuple[str, str | None]]:
        plan = self._plan(uid)
        if self._plans.get(uid) != plan:
            yield from ((below, plan) for level in self._levels(uid) for below in level if below in self._plans)

    def _plan(self, uid: str) -> str | None:
        top = self._lineage(uid)[-1]
        return self._new_plans.get(top, self._plans.get(top))

    def _lineage(self, uid: str) -> list[str]:
        lineage = [uid]
        while len(lineage) <= MAX_DEPTH and (parent := self.parents.get(lineage[-1])):
            lineage.append(parent)
        return lineage

    def _levels(self, uid: str) -> Iterator[list[str]]:
        level = [uid]
        for _ in range(MAX_DEPTH):
            yield level
            if not (level := [child for node in level for child in self._children.get(node, ())]):
                return


def _move_all(steps: Sequence[Step], forest: _Forest) -> list[tuple[Step, str]]:
    """Returns the moves refused, and why. One move can make way for another, so each gets further tries."""
    waiting = [step for step in steps if "parent" in step.change]
    while True:
        refused = []
        for step in waiting:
            parent = step.change["parent"]
            if objection := parent and forest.objection(step.uid, parent):
                refused.append((step, objection))
            else:
                forest.move(step.uid, parent)
        if len(refused) == len(waiting):
            return refused
        waiting = [step for step, _ in refused]


def _cyclic_blockers(space: Workspace, steps: Sequence[Step]) -> Iterator[tuple[Step, str]]:
    """The new blockers that would each close a cycle."""
    blockers: dict[str, set[str]] = defaultdict(set)
    for uid, blocker in transfer_queries.blocker_links(space):
        blockers[uid].add(blocker)
    added = []
    for step in steps:
        for name, value in step.change.items():
            if name.startswith(_BLOCKED_BY):
                blocker = name.removeprefix(_BLOCKED_BY)
                blockers[step.uid].discard(blocker)
                if value:
                    added.append((step, blocker))
    whole = defaultdict(set, {uid: set(targets) for uid, targets in blockers.items()})
    for step, blocker in added:
        whole[step.uid].add(blocker)
    suspects = in_or_before_cycles(whole)
    blocking = {blocker for targets in blockers.values() for blocker in targets}
    for step, blocker in added:
        if blocker in suspects and step.uid in blocking and _leads_to(blockers, blocker, step.uid):
            yield step, blocker
        else:
            blockers[step.uid].add(blocker)
            blocking.add(blocker)


def _leads_to(blockers: Mapping[str, set[str]], start: str, goal: str) -> bool:
    seen, level = {start}, {start}
    while level and goal not in level:
        level = {blocker for uid in level for blocker in blockers.get(uid, ())} - seen
        seen |= level
    return bool(level)


def _drop(step: Step, name: str) -> None:
    if step.is_new:
        step.change[name] = None  # An undone import may have left it.
    else:
        del step.change[name]


def _sibling_order(step: Step) -> tuple[float, int, int]:
    source = step.source
    return inf if source.rank is None else source.rank, source.created_at or 0, source.line

"""Which commit a record was saved on the way to: one saved at HEAD is usually about the commit that comes next."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from contextui.core import bindings
from contextui.core.bindings import ledger
from contextui.core.workspace import Workspace
from contextui.git import commits, refs

Stop = tuple[str | None, str | None]
"""A branch, and the commit that it was at."""

_PATIENCE_SECONDS = 5


class Step(NamedTuple):
    """A commit that was made here."""

    at: int
    commit: str


def steps(space: Workspace, stops: Iterable[Stop]) -> dict[Stop, list[Step]]:
    """The next commit after each time that work stood at a stop, oldest first. They are kept, since reflogs are not."""
    keys = {f"{space.project} {branch} {commit}": (branch, commit) for branch, commit in stops}
    kept = ledger.read(space.store, "next", keys)
    logged = _logged(refs.reflogs(space.root, space.location.branch).values())
    found, learnt = {}, {}
    for key, stop in keys.items():
        known = [Step(*step) for step in kept.get(key, ())]
        found[stop] = sorted(dict.fromkeys([*known, *logged.get(stop, ())]), key=lambda step: step.at)
        if len(found[stop]) > len(known):
            learnt[key] = found[stop]
    ledger.write(space.store, next=learnt)
    return found


def capture(space: Workspace, rewritten: Iterable[tuple[str, str]] = ()) -> None:
    """Keep what git knows now and will forget: rewrites, branches' tips, and which commit each record led to."""
    pairs = {old: [new] for old, new in rewritten if commits.is_id(old) and commits.is_id(new) and old != new}
    ledger.write(space.store, rewrite=pairs, timeout=_PATIENCE_SECONDS)
    stops = space.store.run('SELECT DISTINCT branch, "commit" FROM operation WHERE project = ?', [space.project])
    made = steps(space, stops)
    bindings.refresh(space)
    bindings.successors(space, (step.commit for some in made.values() for step in some))
    ledger.write(space.store, timeout=_PATIENCE_SECONDS)


def _logged(logs: Iterable[list[refs.Move]]) -> dict[Stop, list[Step]]:
    found: dict[Stop, list[Step]] = defaultdict(list)
    for moves in logs:
        waiting: dict[str | None, list[Stop]] = defaultdict(list)
        last: Stop = (None, None)
        for move in moves:
            branch = None if commits.is_id(move.branch) else move.branch
            if move.reason.startswith("commit (initial)"):
                waiting[branch].append((branch, None))
            if move.reason.startswith("commit"):
                for stop in waiting.pop(branch, ()):
                    found[stop].append(Step(move.at, move.commit))
            elif move.commit == last[1]:  # Work that was begun on one branch goes on in a new one.
                waiting[branch].append(last)
            last = (branch, move.commit)
            waiting[branch].append(last)
    return found

"""Asking git what has become of commits and branches. `bindings` keeps the answers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.git import commits, refs, rewrites
from contextui.git.commits import Commit
from contextui.store import commit_queries

_MOST_CANDIDATES = 10_000
_CLOCK_SKEW = 24 * 60 * 60


class Repository:
    """Each question is put to git once."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.store, self.root = space, space.store, space.root

    @cached_property
    def branches(self) -> refs.Branches:
        return refs.branches(self.root)

    @cached_property
    def reflogs(self) -> dict[str, list[refs.Move]]:
        return refs.reflogs(self.root, self.space.location.branch)

    def tips(self, recorded: Mapping[str, str | None]) -> dict[str, str]:
        """Where each branch is or was last known to be, given the last commit that a record was saved at on it."""
        keys = {name: f"{self.space.project} {name}" for name in recorded}
        kept = commit_queries.cached(self.store, "tip", keys.values())
        tips = {name: self.branches.local[name] for name in recorded if name in self.branches.local}
        if gone := recorded.keys() - tips.keys():
            left_at = {move.branch: move.commit for move in self.reflogs.get("HEAD", ())}
            clues = {
                name: [
                    *filter(None, (left_at.get(name), *self.branches.tips(name), kept.get(keys[name]), recorded[name]))
                ]
                for name in gone
            }
            known = commits.read(self.root, chain(*clues.values()))
            for name, ids in clues.items():
                parents = {parent for one in ids if one in known for parent in known[one].parents}
                present = [known[one] for one in ids if one in known and one not in parents]
                if (last := kept.get(keys[name])) and last not in known:  # Collected, and so never truly merged.
                    tips[name] = last
                elif ids:
                    tips[name] = max(present, key=lambda commit: commit.committed).id if present else ids[0]
        commit_queries.cache(
            self.store, tip={keys[name]: tip for name, tip in tips.items() if kept.get(keys[name]) != tip}
        )
        return tips


class Trace:
    """What stands for some commits in the history of `target`.

    `unfound` were looked for in vain in the history of `searched`, which is not gone through again for them.
    """

    def __init__(
        self,
        repository: Repository,
        target: str,
        wanted: Collection[str],
        searched: str | None = None,
        unfound: Collection[str] = (),
    ) -> None:
        self._repository, self._target = repository, target
        self._root, self._store = repository.root, repository.store
        self._known: dict[str, Commit] = {}
        self._outside: dict[str, Commit] = {}
        self._inside = {target}
        self._asked: set[str] = set()
        self._edges: dict[str, list[str]] = defaultdict(list)
        self._learnt: dict[str, list[str]] = {}
        self._place(wanted)
        self._keep_marks(wanted)
        if self.unfound:
            self._search(searched, unfound)
            commit_queries.cache(self._store, rewrite=self._learnt)

    @property
    def unfound(self) -> list[str]:
        return [name for name in self._asked | self._outside.keys() if not self.successor(name)]

    def successor(self, commit: str) -> str | None:
        trail = [commit]
        for name in trail:
            if name in self._inside:
                return name
            trail += [new for new in self._edges.get(name, ()) if new not in trail]
        return None

    def has_landed(self, tip: str) -> bool:
        """With all that leads to it: picking a branch's last commit does not merge the branch."""
        work = [name for name in commits.ancestry(self._outside, tip) if len(self._outside[name].parents) < 2]
        return all(map(self.successor, work or [tip])) or (tip in self._outside and not work)

    def _place(self, ids: Iterable[str]) -> None:
        """Sort commits, and all that they are known to have become, into those inside the target and outside."""
        fresh: set[str] = set()
        waiting = set(ids)
        while waiting := waiting - self._asked - fresh:
            fresh |= waiting
            self._recall(waiting)
            waiting = {new for old in waiting for new in self._edges.get(old, ())}
        self._asked |= fresh
        present = commits.read(self._root, fresh)
        self._known |= present
        if tips := present.keys() - self._inside:
            self._outside = commits.log(self._root, tips | self._outside.keys(), "--topo-order", without=[self._target])
            self._inside |= tips - self._outside.keys()
            if unplaced := self._recall(self._outside.keys() - self._asked) - self._asked:
                self._place(unplaced)

    def _recall(self, ids: Iterable[str]) -> set[str]:
        kept = commit_queries.cached(self._store, "rewrite", ids)
        for old, news in kept.items():
            self._edges[old] = list(dict.fromkeys([*news, *self._edges[old]]))
        return set(chain(*kept.values()))

    def _keep_marks(self, wanted: Collection[str]) -> None:
        """Enough to know a commit's rewrite by, once `git gc` has taken the commit itself."""
        kept = commit_queries.cached(self._store, "commit", wanted)
        new = {name: self._known[name][1:-1] for name in wanted if name in self._known and name not in kept}
        self._known = {name: Commit(name, *mark) for name, mark in kept.items()} | self._known
        commit_queries.cache(self._store, commit=new)

    def _learn(self, found: Iterable[rewrites.Rewrite]) -> None:
        pairs = list(found)
        while due := [(old, new) for old, new in pairs if old in self._asked or old in self._outside]:
            pairs = [(old, new) for old, new in pairs if old not in self._asked and old not in self._outside]
            due = [(old, new) for old, new in due if not self.successor(old)]
            for old, new in due:
                if new != old and new not in self._edges[old]:
                    self._edges[old].append(new)
                    self._learnt[old] = self._edges[old]
            self._place(new for _, new in due)

    def _lost(self) -> dict[str, Commit]:
        known = self._known | self._outside
        return {name: known[name] for name in self.unfound if name in known}

    def _search(self, searched: str | None, unfound: Collection[str]) -> None:
        logs = self._repository.reflogs.values()
        self._learn(rewrites.in_reflogs(logs))
        if not self.unfound:
            return
        lost, most = self._lost(), f"--max-count={_MOST_CANDIDATES}"
        candidates = commits.log(self._root, [self._target], most, without=[searched]) if searched else {}
        if fresh := set(self.unfound).difference(unfound):
            oldest = min(lost[name].authored if name in lost else 0 for name in fresh)
            candidates |= commits.log(self._root, [self._target], most, f"--max-age={max(oldest - _CLOCK_SKEW, 0)}")
        self._inside |= candidates.keys()
        others = [*reversed(list(candidates.values())), *self._outside.values()]
        self._learn(rewrites.by_authorship(lost.values(), others, chain(*logs)))
        self._learn(rewrites.by_message(self._outside, candidates.values()))
        if candidates and self._outside.keys() & self.unfound:
            self._learn(rewrites.by_content(self._root, self._outside, candidates))
        on_branches = commits.ancestry(self._outside, *self._repository.branches.local.values())
        self._learn(rewrites.fixups(self._outside, on_branches))


def has_merged(repository: Repository, branch: str, tip: str, since: str | None) -> bool:
    root, branches = repository.root, repository.branches
    if branches.trunk in (None, branch) or tip == since:
        return False
    if commits.read(root, [tip]) and not commits.log(root, [tip], "-1", without=[since]):
        return False
    moves = [move for move in chain(*repository.reflogs.values()) if move.branch == branch]
    made_nothing = moves and not commits.log(root, [m.commit for m in moves if m.is_new_work], "-1", without=[since])
    targets = list(dict.fromkeys(branches.tips(branches.trunk or "")))
    if made_nothing and tip in commits.log(root, targets, "--first-parent", without=[since]):
        return False  # It has only caught up with the trunk.
    return any(Trace(repository, target, [tip]).has_landed(tip) for target in targets)


Position = tuple[str | None, str | None]
"""A branch, and the commit that it was at."""


class NextCommit(NamedTuple):
    """A commit that was made here."""

    at: int
    commit: str


def next_commits(space: Workspace, stops: Iterable[Position]) -> dict[Position, list[NextCommit]]:
    """The next commit after each time that work stood at a stop, oldest first. They are kept, since reflogs are not."""
    keys = {f"{space.project} {branch} {commit}": (branch, commit) for branch, commit in stops}
    kept = commit_queries.cached(space.store, "next", keys)
    logged = _logged(refs.reflogs(space.root, space.location.branch).values())
    found, learnt = {}, {}
    for key, stop in keys.items():
        known = [NextCommit(*step) for step in kept.get(key, ())]
        found[stop] = sorted(dict.fromkeys([*known, *logged.get(stop, ())]), key=lambda step: step.at)
        if len(found[stop]) > len(known):
            learnt[key] = found[stop]
    commit_queries.cache(space.store, next=learnt)
    return found


def _logged(logs: Iterable[list[refs.Move]]) -> dict[Position, list[NextCommit]]:
    found: dict[Position, list[NextCommit]] = defaultdict(list)
    for moves in logs:
        waiting: dict[str | None, list[Position]] = defaultdict(list)
        last: Position = (None, None)
        for move in moves:
            branch = None if commits.is_id(move.branch) else move.branch
            if move.reason.startswith("commit (initial)"):
                waiting[branch].append((branch, None))
            if move.reason.startswith("commit"):
                for stop in waiting.pop(branch, ()):
                    found[stop].append(NextCommit(move.at, move.commit))
            elif move.commit == last[1]:  # Work that was begun on one branch goes on in a new one.
                waiting[branch].append(last)
            last = (branch, move.commit)
            waiting[branch].append(last)
    return found

"""Searches git's history for the commits that replaced others in amends, rebases and merges.

This is slow, so `commits` caches the answers and imports this module only when they are out of date.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.git import commits, refs, rewrites
from contextui.git.commits import Commit
from contextui.store import git_queries

_MAX_CANDIDATES = 10_000
"""The most commits that one `git log` returns as possible rewrites."""
_CLOCK_SKEW = 24 * 60 * 60
"""How many seconds older than its original a rewritten commit may appear to be."""


class Repository:
    """A project's git repository, with its branches and reflogs read at most once."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.store, self.root = space, space.store, space.root

    @cached_property
    def branches(self) -> refs.Branches:
        return refs.branches(self.root)

    @cached_property
    def reflogs(self) -> dict[str, list[refs.ReflogEntry]]:
        return refs.reflogs(self.root, self.space.location.branch)

    def tips(self, recorded: Mapping[str, str | None]) -> dict[str, str]:
        """Return the tip of each branch, or its last known tip if it has been deleted.

        `recorded` maps each branch to the commit that it was at when a record was last saved on it.
        """
        keys = {name: f"{self.space.project} {name}" for name in recorded}
        cached = git_queries.cached(self.store, "tip", keys.values())
        previous = {name: cached.get(key) for name, key in keys.items()}
        tips = {name: self.branches.local[name] for name in recorded if name in self.branches.local}
        if deleted := {name: commit for name, commit in recorded.items() if name not in tips}:
            tips |= self._deleted_tips(deleted, previous)
        git_queries.cache(self.store, tip={keys[name]: tip for name, tip in tips.items() if previous[name] != tip})
        return tips

    def _deleted_tips(self, recorded: Mapping[str, str | None], previous: Mapping[str, str | None]) -> dict[str, str]:
        """Return the newest commit known of each deleted branch, from the reflog, remotes, the cache and records."""
        left_at = {move.branch: move.commit for move in self.reflogs.get("HEAD", ())}
        candidates = {
            name: list(filter(None, (left_at.get(name), *self.branches.tips(name), previous[name], commit)))
            for name, commit in recorded.items()
        }
        known = commits.read(self.root, chain(*candidates.values()))
        tips = {}
        for name, ids in candidates.items():
            parents = {parent for one in ids if one in known for parent in known[one].parents}
            present = [known[one] for one in ids if one in known and one not in parents]
            if (last := previous[name]) and last not in known:  # Garbage-collected, so it was never merged as it was.
                tips[name] = last
            elif ids:
                tips[name] = max(present, key=lambda commit: commit.committed).id if present else ids[0]
        return tips


class Trace:
    """A search of the history of `target` for the `wanted` commits, or for the commits that they were rewritten into.

    To avoid repeating an earlier search, give its target as `searched` and the commits that it missed as `unfound`.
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
        self._rewrites: dict[str, list[str]] = defaultdict(list)
        self._new_rewrites: dict[str, list[str]] = {}
        self._classify(wanted)
        self._cache_metadata(wanted)
        if self.unfound:
            self._search(searched, unfound)
            git_queries.cache(self._store, rewrite=self._new_rewrites)

    @property
    def unfound(self) -> list[str]:
        """The commits that are not in the target's history, either as they are or rewritten."""
        return [name for name in self._asked | self._outside.keys() if not self.successor(name)]

    def successor(self, commit: str) -> str | None:
        """Return the commit in the target's history that is this commit or was rewritten from it."""
        trail = [commit]
        for name in trail:
            if name in self._inside:
                return name
            trail += [new for new in self._rewrites.get(name, ()) if new not in trail]
        return None

    def has_landed(self, tip: str) -> bool:
        """Return whether all of a branch's commits are in the target. Cherry-picking its tip is not enough."""
        work = [name for name in commits.ancestry(self._outside, tip) if len(self._outside[name].parents) < 2]
        return all(map(self.successor, work or [tip])) or (tip in self._outside and not work)

    def _classify(self, ids: Iterable[str]) -> None:
        """Work out which of these commits, and of their known rewrites, are in the target's history."""
        fresh: set[str] = set()
        waiting = set(ids)
        while waiting := waiting - self._asked - fresh:
            fresh |= waiting
            self._load_rewrites(waiting)
            waiting = {new for old in waiting for new in self._rewrites.get(old, ())}
        self._asked |= fresh
        if tips := fresh - self._inside:
            self._outside = commits.log(self._root, tips | self._outside.keys(), "--topo-order", without=[self._target])
        # Read after the log. A commit that `git gc` removed just before it is not listed either, but is not inside.
        present = commits.read(self._root, fresh)
        self._known |= present
        if tips := tips & present.keys():
            self._inside |= tips - self._outside.keys()
            if unclassified := self._load_rewrites(self._outside.keys() - self._asked) - self._asked:
                self._classify(unclassified)

    def _load_rewrites(self, ids: Iterable[str]) -> set[str]:
        """Load the cached rewrites of these commits, and return the commits that they became."""
        cached = git_queries.cached(self._store, "rewrite", ids)
        for old, news in cached.items():
            self._rewrites[old] = list(dict.fromkeys([*news, *self._rewrites[old]]))
        return set(chain(*cached.values()))

    def _cache_metadata(self, wanted: Collection[str]) -> None:
        """Cache enough about each commit to recognise a rewrite of it after `git gc` has removed it."""
        cached = git_queries.cached(self._store, "commit", wanted)
        uncached = (self._known[name] for name in wanted if name in self._known and name not in cached)
        new = {commit.id: rewrites.without_text(commit)[1:-2] for commit in uncached}
        self._known = {name: Commit(name, *metadata) for name, metadata in cached.items()} | self._known
        git_queries.cache(self._store, commit=new)

    def _add_rewrites(self, found: Iterable[rewrites.Rewrite]) -> None:
        """Record each (old, new) rewrite whose old commit is still unfound, following chains of rewrites."""
        pairs = list(found)
        while due := [(old, new) for old, new in pairs if old in self._asked or old in self._outside]:
            pairs = [(old, new) for old, new in pairs if old not in self._asked and old not in self._outside]
            due = [(old, new) for old, new in due if not self.successor(old)]
            for old, new in due:
                if new != old and new not in self._rewrites[old]:
                    self._rewrites[old].append(new)
                    self._new_rewrites[old] = self._rewrites[old]
            self._classify(new for _, new in due)

    def _lost(self) -> dict[str, Commit]:
        """Return the unfound commits whose metadata is known."""
        known = self._known | self._outside
        return {name: known[name] for name in self.unfound if name in known}

    def _search(self, searched: str | None, unfound: Collection[str]) -> None:
        """Look for rewrites in the reflogs, and then by authorship, by message, by content and as fixups."""
        logs = self._repository.reflogs.values()
        self._add_rewrites(rewrites.in_reflogs(logs))
        if not self.unfound:
            return
        lost, most = self._lost(), f"--max-count={_MAX_CANDIDATES}"
        candidates = commits.log(self._root, [self._target], most, without=[searched]) if searched else {}
        if fresh := set(self.unfound).difference(unfound):
            oldest = min(lost[name].authored if name in lost else 0 for name in fresh)
            candidates |= commits.log(self._root, [self._target], most, f"--max-age={max(oldest - _CLOCK_SKEW, 0)}")
        self._inside |= candidates.keys()
        others = [*reversed(list(candidates.values())), *self._outside.values()]
        self._add_rewrites(rewrites.by_authorship(lost.values(), others, chain(*logs)))
        self._add_rewrites(rewrites.by_message(self._outside, candidates.values()))
        if candidates and self._outside.keys() & self.unfound:
            self._add_rewrites(rewrites.by_content(self._root, self._outside, candidates))
        on_branches = commits.ancestry(self._outside, *self._repository.branches.local.values())
        self._add_rewrites(rewrites.fixups(self._outside, on_branches))


def has_merged(repository: Repository, branch: str, tip: str, since: str | None) -> bool:
    """Return whether a branch has work of its own after the commit `since`, all of which is in the trunk."""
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
"""A git branch and the commit that it was at."""


class NextCommit(NamedTuple):
    """A commit that was made in this clone, and the time at which it was made."""

    at: int
    commit: str


def next_commits(space: Workspace, positions: Iterable[Position]) -> dict[Position, list[NextCommit]]:
    """Return the commits that were made next after each position, oldest first.

    A record that was saved at HEAD is usually about the commit that follows. The answers are cached, as reflogs expire.
    """
    keys = {f"{space.project} {branch} {commit}": (branch, commit) for branch, commit in positions}
    cached = git_queries.cached(space.store, "next", keys)
    logged = _from_reflogs(refs.reflogs(space.root, space.location.branch).values())
    found, new = {}, {}
    for key, position in keys.items():
        known = [NextCommit(*one) for one in cached.get(key, ())]
        found[position] = sorted(dict.fromkeys([*known, *logged.get(position, ())]), key=lambda one: one.at)
        if len(found[position]) > len(known):
            new[key] = found[position]
    git_queries.cache(space.store, next=new)
    return found


def _from_reflogs(logs: Iterable[list[refs.ReflogEntry]]) -> dict[Position, list[NextCommit]]:
    found: dict[Position, list[NextCommit]] = defaultdict(list)
    for moves in logs:
        waiting: dict[str | None, list[Position]] = defaultdict(list)
        last: Position = (None, None)
        for move in moves:
            branch = None if commits.is_id(move.branch) else move.branch
            if move.reason.startswith("commit (initial)"):
                waiting[branch].append((branch, None))
            if move.reason.startswith("commit"):
                for position in waiting.pop(branch, ()):
                    found[position].append(NextCommit(move.at, move.commit))
            elif move.commit == last[1]:  # A new branch continues the work of the one that it was made from.
                waiting[branch].append(last)
            last = (branch, move.commit)
            waiting[branch].append(last)
    return found

"""What has become of the commits and branches that records were saved on.

A record keeps the commit that it was saved at; what stands for it now is derived, for each worktree. Git is asked only
when HEAD or a branch has moved. Under the write lock it is not asked, and the last answers serve.
"""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.git import refs
from contextui.store import commit_queries

_ITSELF = ""
_MOST_UNREAD = 500
_RECORDED = (
    'SELECT branch, "commit", max(n) FROM operation WHERE project = ? AND n > ? GROUP BY branch, "commit" ORDER BY 3'
)


class _Survey(NamedTuple):
    stamp: str = ""
    head: str | None = None
    operation: int = 0
    """The last one that it takes account of."""
    branches: dict[str, str | None] = {}
    """With the last commit that a record was saved at on each."""
    successors: dict[str, str | None] = {}
    unmerged: list[str] = []
    unfound: list[str] = []


def unmerged_branches(space: Workspace) -> set[str]:
    """The other branches that records were saved on, and whose work is not in HEAD.

    The trunk is never one: it is what the others merge into, and its notes hold for a branch that is behind it.
    """
    return successors_and_unmerged(space, ())[1]


def successors(space: Workspace, commits: Iterable[str]) -> dict[str, str]:
    """The commit in HEAD's history that stands for each: itself, or what amend, rebase or squash made of it."""
    return successors_and_unmerged(space, commits)[0]


def successors_and_unmerged(space: Workspace, commits: Iterable[str]) -> tuple[dict[str, str], set[str]]:
    """`successors` and `unmerged_branches`, from one look at git."""
    wanted = set(filter(None, commits))
    survey = _survey(space, wanted)
    present = {name: found or name for name in wanted if (found := survey.successors.get(name)) is not None}
    return present, set(survey.unmerged) - {space.location.branch}


def has_merged(space: Workspace, branch: str, since_commit: str | None) -> bool:
    """Whether the branch has commits after `since_commit`, and they have landed in the trunk, here or on a remote."""
    if not (stamp := _stamp(space)):
        return False
    key = f"{_place(space)} {branch}"
    kept = commit_queries.cached(space.store, "merged", [key]).get(key)
    if kept and kept[1] == since_commit and (kept[0] == stamp or space.store.in_transaction):
        return bool(kept[2])
    if space.store.in_transaction:
        return False
    from contextui.core import commit_tracing

    repository = commit_tracing.Repository(space)
    tip = repository.tips({branch: _survey(space).branches.get(branch)}).get(branch)
    merged = tip is not None and commit_tracing.has_merged(repository, branch, tip, since_commit)
    commit_queries.cache(space.store, merged={key: [stamp, since_commit, merged]})
    return merged


def refresh(space: Workspace) -> None:
    """Ask git now, even if nothing seems to have moved."""
    _survey(space, anew=True)


def _place(space: Workspace) -> str:
    return f"{space.project} {space.root.as_uri()}"


def _stamp(space: Workspace) -> str | None:
    here = space.location
    if not (space.project and here.common_dir and here.commit):
        return None
    return f"{here.commit} {here.branch} {refs.stamp(here.common_dir)}"


@lru_cache(maxsize=4)
def _parsed(text: str | None) -> _Survey:
    return _Survey(*json.loads(text or "[]"))


def _survey(space: Workspace, wanted: Iterable[str] = (), *, anew: bool = False) -> _Survey:
    if not (stamp := _stamp(space)):
        return _Survey()
    last = _parsed(commit_queries.cached_text(space.store, "survey", _place(space)))
    if space.store.in_transaction:
        return last
    recorded = space.store.run(_RECORDED, [space.project, last.operation])
    branches = last.branches | {branch: commit for branch, commit, _ in recorded if branch}
    unknown = {name for name in (*wanted, *(row[1] for row in recorded)) if name and name not in last.successors}
    survey = last._replace(operation=recorded[-1][2] if recorded else last.operation, branches=branches)
    if anew or unknown or stamp != last.stamp or branches.keys() != last.branches.keys():
        survey = _traced(space, survey, unknown)._replace(stamp=stamp)
    elif survey.operation - last.operation < _MOST_UNREAD:
        return last
    commit_queries.cache(space.store, survey={_place(space): survey})
    return survey


def _traced(space: Workspace, last: _Survey, unknown: set[str]) -> _Survey:
    from contextui.core import commit_tracing
    from contextui.git import commits

    repository, head = commit_tracing.Repository(space), space.location.commit or ""
    is_readable = last.head == head or bool(commits.read(space.root, [last.head or ""]))
    has_advanced = last.head == head or (
        is_readable and not commits.log(space.root, [last.head or ""], "-1", without=[head])
    )
    settled = {name: found for name, found in last.successors.items() if found is not None and has_advanced}
    wanted = (unknown | last.successors.keys()) - settled.keys()
    tips = repository.tips(last.branches) if last.branches else {}
    others = {name: tip for name, tip in tips.items() if name not in (space.location.branch, repository.branches.trunk)}
    searched = (last.head, last.unfound) if is_readable else (None, ())
    trace = commit_tracing.Trace(repository, head, wanted | {*others.values()}, *searched)
    found = {name: _ITSELF if (new := trace.successor(name)) == name else new for name in wanted}
    unmerged = [name for name, tip in others.items() if not trace.has_landed(tip)]
    return last._replace(head=head, successors=settled | found, unmerged=unmerged, unfound=trace.unfound)


_PATIENCE_SECONDS = 5


def capture(space: Workspace, rewritten: Iterable[tuple[str, str]] = ()) -> None:
    """Keep what git knows now and will forget: rewrites, branches' tips, and which commit each record led to."""
    from contextui.core.commit_tracing import next_commits
    from contextui.git import commits

    pairs = {old: [new] for old, new in rewritten if commits.is_id(old) and commits.is_id(new) and old != new}
    commit_queries.cache(space.store, rewrite=pairs, timeout=_PATIENCE_SECONDS)
    stops = space.store.run('SELECT DISTINCT branch, "commit" FROM operation WHERE project = ?', [space.project])
    made = next_commits(space, stops)
    refresh(space)
    successors(space, (step.commit for some in made.values() for step in some))
    commit_queries.cache(space.store, timeout=_PATIENCE_SECONDS)

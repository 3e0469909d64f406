"""Recognising a commit in what amend, rebase, cherry-pick or squash has made of it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from contextui.git import commits
from contextui.git.commits import Commit, CommitRange
from contextui.git.refs import Move

Rewrite = tuple[str, str]
"""An old commit, and one that was made of it."""

_FOLDING = re.compile(r"commit \(amend\)|[^:]*\((?:fixup|squash)\)")
_COPYING = re.compile(r"cherry-pick|[^:]*\((?:pick|reword|edit|continue|fixup|squash|amend)\)")
_NAMED = re.compile(r"^(?:commit|\(cherry picked from commit) ([0-9a-f]{40,64})\)?$", re.MULTILINE)
_FIXUP = re.compile(r"(?:(?:fixup|squash|amend)! )+")
_LONGEST_RUN = 6
_MOST_COMPARED = 500


def in_reflogs(logs: Iterable[Sequence[Move]]) -> Iterator[Rewrite]:
    for moves in logs:
        yield from ((old.commit, new.commit) for old, new in pairwise(moves) if _FOLDING.match(new.reason))


def by_authorship(lost: Collection[Commit], others: Iterable[Commit], moves: Iterable[Move]) -> Iterator[Rewrite]:
    """A rewrite keeps its author and their date. Scripts make several commits a second, so that alone is not proof."""
    copies = {move.commit for move in moves if _COPYING.match(move.reason)}
    families = defaultdict(list)
    for commit in {one.id: one for one in (*lost, *others)}.values():
        families[commit.author, commit.authored].append(commit)
    for old in lost:
        family = families[old.author, old.authored]
        for new in family:
            if new.id != old.id and new.committed >= old.committed and old.id not in new.parents:
                is_later = new.committed > old.committed
                if (is_later or new.id in copies) if new.subject == old.subject else (is_later and len(family) == 2):
                    yield old.id, new.id


def by_message(graph: Mapping[str, Commit], candidates: Iterable[Commit]) -> Iterator[Rewrite]:
    """Git names the commits that it squashes, and forges list their subjects. That holds through conflicts too."""
    subjects = {commit.subject: commit.id for commit in graph.values()}
    for new in candidates:
        yield from ((old, new.id) for old in _NAMED.findall(new.body))
        listed = re.findall(r"^\* (.+?)\r?$", new.body, re.MULTILINE)
        if len(listed) > 1 and listed[-1] in subjects:
            run = [graph[name] for name in commits.ancestry(graph, subjects[listed[-1]])]
            if set(listed) <= {old.subject for old in run}:
                yield from ((old.id, new.id) for old in run if old.subject in listed)


def fixups(graph: Mapping[str, Commit], on_branches: Collection[str]) -> Iterator[Rewrite]:
    """A `fixup!` that no branch has any more went where the commit that it mends did."""
    for old in graph.values():
        if old.id not in on_branches and (prefix := _FIXUP.match(old.subject)):
            mended = (
                one for one in commits.ancestry(graph, old.id) if graph[one].subject == old.subject[prefix.end() :]
            )
            yield from ((old.id, one) for one in mended)


def by_content(root: Path, graph: Mapping[str, Commit], candidates: Mapping[str, Commit]) -> Iterator[Rewrite]:
    """A candidate that makes the change of one commit, or of a run of them. `graph` has children before parents."""
    runs = sorted(_runs(graph), key=lambda run: run[0])
    spans = [span for _, span in runs]
    plain = [CommitRange(one.id) for one in reversed(list(candidates.values())) if len(one.parents) < 2]
    paths = commits.changed_paths(root, [*spans, *plain])
    shared = {paths.get(span) for span in spans} & {paths.get(span) for span in plain} - {None}
    patches = commits.patch_ids(root, [span for span in (*spans, *plain) if paths.get(span) in shared])
    alike = defaultdict(list)
    for span in plain:
        if span in paths:
            for sign in filter(None, (patches.get(span), candidates[span.commit].tree)):
                alike[sign].append(candidates[span.commit])
    taken: set[str] = set()
    for _, span in runs:
        last = graph[span.commit]
        same_tree = alike[last.tree] if span.base and span.base not in graph else []
        matches = [new for new in (*alike[patches.get(span, "")], *same_tree) if new.committed >= last.authored]
        if not matches or span not in paths:
            continue
        run = commits.ancestry(graph, last.id) - commits.ancestry(graph, span.base)
        # The same change may have been made, and taken back, before the branch began.
        newer = commits.log(root, [new.id for new in matches], without=[last.id]) if run - taken else {}
        if new := next((new for new in matches if new.id in newer), None):
            yield from ((old, new.id) for old in run - taken)
            taken |= run


def _runs(graph: Mapping[str, Commit]) -> Iterator[tuple[int, CommitRange]]:
    """Each with its length: the short runs that end at each commit, and all since its branch last met the target."""
    forks: dict[str, str] = {}
    for commit in reversed(list(graph.values())):
        inside = [parent for parent in commit.parents if parent not in graph]
        forks[commit.id] = inside[-1] if inside else forks.get(commit.parents[0], "") if commit.parents else ""
    for last in list(graph.values())[:_MOST_COMPARED]:
        if not last.parents:
            yield 1, CommitRange(last.id)
        first: Commit | None = last
        for length in range(1, _LONGEST_RUN + 1):
            if first and len(first.parents) == 1:
                yield length, CommitRange(last.id, first.parents[0])
                first = graph.get(first.parents[0])
        if first and forks[last.id]:
            yield _LONGEST_RUN + 1, CommitRange(last.id, forks[last.id])

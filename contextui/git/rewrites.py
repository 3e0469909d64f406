"""Finding the commit that replaced another in an amend, rebase, cherry-pick or squash.

Each public function uses a different kind of evidence. A *run* is a series of consecutive commits.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

from contextui.git import commits
from contextui.git.commits import Commit, CommitRange
from contextui.git.refs import ReflogEntry

Rewrite = tuple[str, str]
"""The ids of an old commit and of one that replaced it."""

_FOLDING = re.compile(r"commit \(amend\)|[^:]*\((?:fixup|squash)\)")
_COPYING = re.compile(r"cherry-pick|[^:]*\((?:pick|reword|edit|continue|fixup|squash|amend)\)")
_NAMED = re.compile(r"^(?:commit|\(cherry picked from commit) ([0-9a-f]{40,64})\)?$", re.MULTILINE)
_FIXUP = re.compile(r"(?:(?:fixup|squash|amend)! )+")
_LONGEST_RUN = 6
_MAX_COMPARED = 500


def in_reflogs(logs: Iterable[Sequence[ReflogEntry]]) -> Iterator[Rewrite]:
    """Find the amends, fixups and squashes that reflogs record."""
    for moves in logs:
        yield from ((old.commit, new.commit) for old, new in pairwise(moves) if _FOLDING.match(new.reason))


def without_text(commit: Commit) -> Commit:
    """Return a commit with a hash for its subject, which may hold a secret. `by_authorship` still recognises it."""
    return commit._replace(subject=sha256(commit.subject.encode()).hexdigest(), body="")


def by_authorship(
    lost: Collection[Commit], others: Iterable[Commit], moves: Iterable[ReflogEntry]
) -> Iterator[Rewrite]:
    """Find rewrites by their author and author date, which a rewrite keeps.

    Scripts make several commits a second, so the subject, the commit date or the reflog must confirm it.
    """
    copies = {move.commit for move in moves if _COPYING.match(move.reason)}
    families = defaultdict(list)
    for commit in {one.id: one for one in (*lost, *others)}.values():
        families[commit.author, commit.authored].append(commit)
    for old in lost:
        family = families[old.author, old.authored]
        for new in family:
            if new.id != old.id and new.committed >= old.committed and old.id not in new.parents:
                is_later = new.committed > old.committed
                is_alike = old.subject in (new.subject, without_text(new).subject)
                if (is_later or new.id in copies) if is_alike else (is_later and len(family) == 2):
                    yield old.id, new.id


def by_message(graph: Mapping[str, Commit], candidates: Iterable[Commit]) -> Iterator[Rewrite]:
    """Find squashes and cherry-picks by their messages, where git lists the old ids and GitHub the old subjects."""
    subjects = {commit.subject: commit.id for commit in graph.values()}
    for new in candidates:
        yield from ((old, new.id) for old in _NAMED.findall(new.body))
        listed = re.findall(r"^\* (.+?)\r?$", new.body, re.MULTILINE)
        if len(listed) > 1 and listed[-1] in subjects:
            run = [graph[name] for name in commits.ancestry(graph, subjects[listed[-1]])]
            if set(listed) <= {old.subject for old in run}:
                yield from ((old.id, new.id) for old in run if old.subject in listed)


def fixups(graph: Mapping[str, Commit], on_branches: Collection[str]) -> Iterator[Rewrite]:
    """Map each `fixup!` commit that is no longer on a branch to the commit that it fixes."""
    for old in graph.values():
        if old.id not in on_branches and (prefix := _FIXUP.match(old.subject)):
            fixed = (
                one for one in commits.ancestry(graph, old.id) if graph[one].subject == old.subject[prefix.end() :]
            )
            yield from ((old.id, one) for one in fixed)


def by_content(root: Path, graph: Mapping[str, Commit], candidates: Mapping[str, Commit]) -> Iterator[Rewrite]:
    """Find the candidates that make the same change as a commit, or as a run of commits. `graph` is newest first."""
    spans = [span for _, span in sorted(_runs(graph), key=lambda run: run[0])]
    taken: set[str] = set()
    for span, matches in _with_same_change(root, graph, spans, candidates):
        run = commits.ancestry(graph, span.commit) - commits.ancestry(graph, span.base)
        if run <= taken:
            continue
        # The same change may have been made and reverted before the branch began.
        newer = commits.log(root, matches, without=[span.commit])
        if new := next((new for new in matches if new in newer), None):
            yield from ((old, new) for old in run - taken)
            taken |= run


def _with_same_change(
    root: Path, graph: Mapping[str, Commit], spans: list[CommitRange], candidates: Mapping[str, Commit]
) -> Iterator[tuple[CommitRange, list[str]]]:
    """Yield each range with the later candidates that have the same patch or, for a whole branch, the same tree."""
    singles = [CommitRange(one.id) for one in reversed(list(candidates.values())) if len(one.parents) < 2]
    paths = commits.changed_paths(root, [*spans, *singles])
    shared = set(map(paths.get, spans)) & set(map(paths.get, singles)) - {None}
    patches = commits.patch_ids(root, [span for span in (*spans, *singles) if paths.get(span) in shared])
    by_hash = defaultdict(list)
    for single in filter(paths.get, singles):
        for digest in filter(None, (patches.get(single), candidates[single.commit].tree)):
            by_hash[digest].append(candidates[single.commit])
    for span in filter(paths.get, spans):
        last = graph[span.commit]
        same_tree = by_hash[last.tree] if span.base and span.base not in graph else []
        if matches := [
            new.id for new in (*by_hash[patches.get(span, "")], *same_tree) if new.committed >= last.authored
        ]:
            yield span, matches


def _runs(graph: Mapping[str, Commit]) -> Iterator[tuple[int, CommitRange]]:
    """Yield the length and range of each series of commits that may have been squashed.

    Each commit ends several series: the short ones, and one from where its branch last met the target branch.
    """
    forks: dict[str, str] = {}
    for commit in reversed(list(graph.values())):
        inside = [parent for parent in commit.parents if parent not in graph]
        forks[commit.id] = inside[-1] if inside else forks.get(commit.parents[0], "") if commit.parents else ""
    for last in list(graph.values())[:_MAX_COMPARED]:
        if not last.parents:
            yield 1, CommitRange(last.id)
        first: Commit | None = last
        for length in range(1, _LONGEST_RUN + 1):
            if first and len(first.parents) == 1:
                yield length, CommitRange(last.id, first.parents[0])
                first = graph.get(first.parents[0])
        if first and forks[last.id]:
            yield _LONGEST_RUN + 1, CommitRange(last.id, forks[last.id])

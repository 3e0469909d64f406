"""How records are tied to code: by what they cite, and by the commits that wrote it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from contextui.clock import SECOND
from contextui.core import commit_tracing, drift
from contextui.core.commits import successors, unmerged_branches
from contextui.core.workspace import Workspace
from contextui.git import files
from contextui.git.commits import Commit
from contextui.recall.places import Place
from contextui.text import shorten

KINDS = ("lines", "towards", "file", "uncommitted", "names", "replaces", "after", "cause", "replaced")
"""The strongest first."""
_JUST_AFTER = 15 * 60
_LONGEST_WORK = 14 * 24 * 60 * 60
_SAVED = (
    "SELECT uid, branch, \"commit\", touched_at FROM record WHERE project = ? AND record IN ('note', 'thread') "
    "AND deleted_at IS NULL AND kind NOT IN ('trace', 'scratch') AND coalesce(branch, \"commit\") IS NOT NULL"
)


@dataclass(frozen=True)
class Tie:
    kind: str
    text: str
    commit: str | None = None


def by_citation(space: Workspace, place: Place) -> Iterator[tuple[str, Tie]]:
    for uid, first, last in drift.citing_notes(space, place.path):
        if first is None or last is None:
            yield uid, Tie("file", "cites the file")
        elif not (place.first and place.last) or (first <= place.last and place.first <= last):
            yield uid, Tie("lines", f"cites line{'s' * (first != last)} {Place(place.path, first, last).span}")


def by_name(space: Workspace, place: Place) -> Iterator[tuple[str, Tie]]:
    """Threads cite nothing, but may name the file."""
    name = place.path.rpartition("/")[2]
    mention = re.compile(rf"(?<![\w./-])[\w./-]*(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
    query = "SELECT uid, title FROM record WHERE project = ? AND record = 'thread' AND instr(title, ?)"
    for uid, title in space.store.run(query, [space.project, name]):
        named = (found.removeprefix("./") for found in mention.findall(title))
        if any(
            f"/{place.path}".endswith(f"/{one}") and ("." in one or "/" in one or one != one.lower()) for one in named
        ):
            yield uid, Tie("names", "names the file")


def by_commit(space: Workspace, written: Counter[str], commits: Mapping[str, Commit]) -> Iterator[tuple[str, Tie]]:
    here = space.location
    saved = space.store.run(_SAVED, [space.project])
    steps = commit_tracing.next_commits(space, {(branch, commit) for _, branch, commit, _ in saved})
    present = successors(space, [*(row[2] for row in saved), *(s.commit for some in steps.values() for s in some)])
    unmerged = unmerged_branches(space)
    children = {commit.parents[0]: commit for commit in commits.values() if commit.parents}
    for uid, branch, original, moment in saved:
        at, base = moment // SECOND, present.get(original, "")
        step = next((step for step in steps[branch, original] if step.at >= at), None)
        made = commits.get(present.get(step.commit, "")) if step else None
        before = commits.get(base)
        if made and step and step.at - at <= _LONGEST_WORK:
            yield uid, _tie("towards", "saved while working towards", made)
        elif before and base != original and at < before.authored:  # Squashed with the work that it was saved during.
            yield uid, _tie("towards", "saved while working towards", before)
        elif not step and branch not in unmerged and (child := children.get(base)) and _is_soon(at, child.authored):
            yield uid, _tie("towards", "saved at the commit before", child)
        elif not step and files.UNCOMMITTED in written and (base, branch) == (here.commit or "", here.branch):
            yield uid, Tie("uncommitted", "saved during this uncommitted work")
        elif before and 0 <= at - before.authored < min(_JUST_AFTER, step.at - at if step else _JUST_AFTER):
            yield uid, _tie("after", "saved just after", before)


def _is_soon(saved: int, made: int) -> bool:
    return 0 <= made - saved <= _LONGEST_WORK


def _tie(kind: str, words: str, commit: Commit) -> Tie:
    return Tie(kind, f"{words} {commit.id[:7]} “{shorten(commit.subject, 60)}”", commit.id)

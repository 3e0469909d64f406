"""Reading commits and their changes in bulk: one run of git, however many there are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from contextui.git.running import output

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LOG = ("log", "-z", "--format=%H%n%P%n%T%n%ae%n%at%n%ct%n%s%n%b")
_DIFF = ("diff-tree", "--stdin", "--root", "-r", "--no-renames", "--always", "--format=%x00")


class Commit(NamedTuple):
    id: str
    parents: list[str]
    tree: str
    author: str
    authored: int
    committed: int
    subject: str
    body: str = ""


class CommitRange(NamedTuple):
    """What a commit changes from `base` or, without one, from its parent."""

    commit: str
    base: str = ""


def is_id(text: str | None) -> bool:
    return bool(text and _ID.fullmatch(text))


def read(root: Path, ids: Iterable[str]) -> dict[str, Commit]:
    """Those that the repository has."""
    wanted = set(filter(is_id, ids))
    found = log(root, wanted, "--no-walk=unsorted") if wanted else {}
    return {name: commit for name, commit in found.items() if name in wanted}


def log(root: Path, tips: Iterable[str], *options: str, without: Iterable[str | None] = ()) -> dict[str, Commit]:
    if not (revisions := list(filter(is_id, tips))):
        return {}
    revisions += [f"^{name}" for name in without if is_id(name)]
    printed = _piped(root, _as_input(revisions), *_LOG, *options, "--ignore-missing", "--stdin", "--")
    found = {}
    for entry in filter(None, printed.decode(errors="replace").split("\0")):
        name, parents, tree, author, authored, committed, subject, body = entry.split("\n", 7)
        found[name] = Commit(
            name, parents.split(), tree, author, int(authored or 0), int(committed or 0), subject, body
        )
    return found


def ancestry(graph: Mapping[str, Commit], *tips: str) -> set[str]:
    """The tips and their ancestors, as far as the graph has them."""
    reached, waiting = set(), list(tips)
    while waiting:
        if (name := waiting.pop()) in graph and name not in reached:
            reached.add(name)
            waiting += graph[name].parents
    return reached


def changed_paths(root: Path, spans: Sequence[CommitRange]) -> dict[CommitRange, bytes]:
    """Far cheaper than patches, so it picks those worth comparing. Spans that change nothing are left out."""
    return {span: paths for span, text in _diffs(root, spans, "--name-only").items() if (paths := text.strip())}


def patch_ids(root: Path, spans: Sequence[CommitRange]) -> dict[CommitRange, str]:
    """Without lines of context, so that a change is still itself after its neighbours have changed."""
    patches = _diffs(root, spans, "--patch", "--unified=0", "--full-index")
    ordered = list(patches)
    numbered = b"".join(b"commit %0*x\n%s" % (len(span.commit), n, patches[span]) for n, span in enumerate(ordered, 1))
    pairs = map(str.split, _piped(root, numbered, "patch-id", "--stable").decode().splitlines())
    return {ordered[int(number, 16) - 1]: patch for patch, number in pairs if int(number, 16)}


def _piped(root: Path, given: bytes, *arguments: str) -> bytes:
    return (given and output(root, *arguments, given=given)) or b""


def _diffs(root: Path, spans: Sequence[CommitRange], *options: str) -> dict[CommitRange, bytes]:
    # Git keeps a base that it is given as the commit's parent, so those without one go first.
    ordered = sorted(set(spans), key=lambda span: bool(span.base))
    printed = _piped(root, _as_input(" ".join(span).strip() for span in ordered), *_DIFF, *options)
    parts = re.split(rb"(?m)^\0$", printed)[1:]
    return dict(zip(ordered, parts, strict=True)) if len(parts) == len(ordered) else {}


def _as_input(rows: Iterable[str]) -> bytes:
    return "".join(f"{row}\n" for row in rows).encode()

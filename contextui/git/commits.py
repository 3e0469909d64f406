"""Reading commits and their changes. Each function runs git once or twice, however many commits it is given."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from contextui.git.runner import decoded, lines, output, run

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LOG = ("log", "-z", "--format=%H%n%P%n%T%n%ae%n%an%n%at%n%ct%n%s%n%b")
_ENTRY_FORMAT = ("log", "-z", "--format=%H%x00%P%x00%at%x00%ct%x00%an%x00%s")
_DIFF = ("diff-tree", "--stdin", "--root", "-r", "--no-renames", "--always", "--format=%x00")


class Commit(NamedTuple):
    """A commit, with the details that help to recognise it after a rewrite. `author` is an email address."""

    id: str
    parents: list[str]
    tree: str
    author: str
    authored: int
    committed: int
    subject: str
    body: str = ""
    author_name: str = ""


class CommitRange(NamedTuple):
    """The changes from `base` to a commit, or from its parent if there is no base."""

    commit: str
    base: str = ""


def is_id(text: str | None) -> bool:
    return bool(text and _ID.fullmatch(text))


def read(root: Path, ids: Iterable[str]) -> dict[str, Commit]:
    """Return the commits with these ids, by id. Commits that the repository lacks are left out."""
    wanted = set(filter(is_id, ids))
    found = log(root, wanted, "--no-walk=unsorted") if wanted else {}
    return {name: commit for name, commit in found.items() if name in wanted}


def log(
    root: Path, tips: Iterable[str], *options: str, without: Iterable[str | None] = (), paths: Iterable[str] = ()
) -> dict[str, Commit]:
    """Return the commits that are reachable from `tips` but not from `without`, by id and newest first.

    With `paths`, return only those that changed one of these files.
    """
    if not (revisions := list(filter(is_id, tips))):
        return {}
    revisions += [f"^{name}" for name in without if is_id(name)]
    printed = _piped(root, _as_input(revisions), *_LOG, *options, "--ignore-missing", "--stdin", "--", *paths)
    found = {}
    for entry in filter(None, printed.decode(errors="replace").split("\0")):
        name, parents, tree, author, author_name, authored, committed, subject, body = entry.split("\n", 8)
        found[name] = Commit(
            name, parents.split(), tree, author, int(authored or 0), int(committed or 0), subject, body, author_name
        )
    return found


def ancestry(graph: Mapping[str, Commit], *tips: str) -> set[str]:
    """Return the tips and their ancestors, as far as the graph has them."""
    reached, waiting = set(), list(tips)
    while waiting:
        if (name := waiting.pop()) in graph and name not in reached:
            reached.add(name)
            waiting += graph[name].parents
    return reached


def changed_paths(root: Path, spans: Sequence[CommitRange]) -> dict[CommitRange, bytes]:
    """Return the list of files that each range changes, if it changes any. This is far cheaper than `patch_ids`."""
    return {span: paths for span, text in _diffs(root, spans, "--name-only").items() if (paths := text.strip())}


def patch_ids(root: Path, spans: Sequence[CommitRange]) -> dict[CommitRange, str]:
    """Return a hash of each range's patch. It ignores context lines, so edits nearby do not change it."""
    patches = _diffs(root, spans, "--patch", "--unified=0", "--full-index")
    ordered = list(patches)
    numbered = b"".join(b"commit %0*x\n%s" % (len(span.commit), n, patches[span]) for n, span in enumerate(ordered, 1))
    pairs = map(str.split, _piped(root, numbered, "patch-id", "--stable").decode().splitlines())
    return {ordered[int(number, 16) - 1]: patch for patch, number in pairs if int(number, 16)}


def _piped(root: Path, given: bytes, *arguments: str) -> bytes:
    return (given and output(root, *arguments, given=given)) or b""


def _diffs(root: Path, spans: Sequence[CommitRange], *options: str) -> dict[CommitRange, bytes]:
    # Git remembers a commit's given base as its parent for the rest of the run, so ranges without a base go first.
    ordered = sorted(set(spans), key=lambda span: bool(span.base))
    printed = _piped(root, _as_input(" ".join(span).strip() for span in ordered), *_DIFF, *options)
    parts = re.split(rb"(?m)^\0$", printed)[1:]
    return dict(zip(ordered, parts, strict=True)) if len(parts) == len(ordered) else {}


def _as_input(rows: Iterable[str]) -> bytes:
    return "".join(f"{row}\n" for row in rows).encode()


# Browsing the history


class LogEntry(NamedTuple):
    """A commit as it is shown to people."""

    id: str
    parents: list[str]
    authored: int
    """In seconds since the epoch. Amending and rebasing do not change it."""
    committed: int
    author: str
    subject: str


def resolve(directory: Path, revision: str) -> LogEntry | None:
    """Return the commit that a revision names, following a tag to its commit."""
    if "\0" in revision or revision.startswith("-"):
        return None
    # This takes two steps, since a revision such as `:/fix` would take the suffix as part of its pattern.
    name = "".join(lines(directory, "rev-parse", "-q", "--verify", "--end-of-options", revision))
    found = _entries(directory, "-1", f"{name}^{{commit}}") if re.fullmatch(r"[0-9a-f]+", name) else []
    return found[0] if found else None


def ancestors(directory: Path, commit: str) -> set[str]:
    return set(lines(directory, "rev-list", commit, "--")) - {commit}


def descendants(directory: Path, commit: str, head: str | None) -> list[LogEntry]:
    """Return the descendants of a commit that are on a local branch or lead to `head`."""
    return _entries(directory, "--ancestry-path", "--branches", *filter(None, [head]), f"^{commit}")


def merge_base(directory: Path, commit: str) -> str | None:
    """Return the commit at which HEAD forked from another, if this clone has it."""
    return "".join(lines(directory, "merge-base", "HEAD", commit)) or None


def next_towards_head(directory: Path, commit: str) -> str | None:
    """Return the commit that followed one of HEAD's ancestors."""
    return (
        "".join(lines(directory, "rev-list", "--ancestry-path", "--topo-order", f"{commit}..HEAD", "--")[-1:]) or None
    )


class HeadMove(NamedTuple):
    """An entry in the reflog of a worktree's HEAD."""

    commit: str
    second: int
    made_it: bool
    """Whether the commit was made here, as opposed to checked out, pulled or rebased."""


def head_moves(directory: Path, limit: int) -> list[HeadMove]:
    """Return the latest moves of this worktree's HEAD, newest first."""
    printed = lines(directory, "log", "-g", f"-{limit}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    found = (re.match(r"(\w+) HEAD@\{(\d+)\} (commit(?! \(merge)|cherry-pick|revert|am\b)?", line) for line in printed)
    return [HeadMove(match[1], int(match[2]), bool(match[3])) for match in found if match]


def is_shallow(directory: Path) -> bool:
    return lines(directory, "rev-parse", "--is-shallow-repository") == ["true"]


def _entries(directory: Path, *arguments: str) -> list[LogEntry]:
    values = iter(decoded("\n".join(lines(directory, *_ENTRY_FORMAT, *arguments, "--"))).split("\0"))
    return [
        LogEntry(name, parents.split(), int(authored or 0), int(committed or 0), author, subject)
        for name, parents, authored, committed, author, subject in zip(*[values] * 6, strict=False)
    ]


def create_demo_commit(root: Path, branch: str, message: str, files: Mapping[str, str], second: int, user: str) -> None:
    """Write files and commit them on a branch, with a commit hash that is the same on every machine.

    `second` is the commit's Unix time, and `user` the repository's user. Without git, the files are only written.
    """
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode())
    variables = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        variables[f"GIT_{role}_NAME"] = "demo"
        variables[f"GIT_{role}_EMAIL"] = "demo@example.com"
        variables[f"GIT_{role}_DATE"] = f"@{second} +0000"
    commands = [["checkout", "-B", branch], ["add", "-A"], ["commit", "-m", message]]
    if not (root / ".git").exists():
        commands = [["init", "--template=", "--object-format=sha1"], ["config", "user.name", user], *commands]
    with suppress(OSError):
        for arguments in commands:
            run(root, *arguments, settings=[("core.excludesFile", os.devnull)], variables=variables)

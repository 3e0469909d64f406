"""The drift that particular changes caused: those since a git revision, or the caller's own."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

from contextui.clock import SECOND
from contextui.core import checkpoints, cited_files, drift, drift_analysis, drift_comparison, named_code
from contextui.core.cited_files import Content, Version
from contextui.core.drift_comparison import Finding
from contextui.core.moved_code import Reader
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.git import commits, files
from contextui.model.citations import NAMES, Place, Verdict
from contextui.model.records import StoredNote
from contextui.store import git_queries, records
from contextui.text import quoted

_MAX_HEAD_MOVES = 200
"""How far back in the reflog the caller's commits are looked for."""

Changes = Mapping[str, str | None]
"""Changed files, each with its blob id before the changes, or None if it is new."""


def since_revision(space: Workspace, revision: str) -> list[Verdict]:
    """Return the verdicts on code that changed since HEAD forked from a revision, committed or not."""
    if not (space.location.root and space.is_in_own_folder):
        raise BadInput("A base revision needs a git repository. Run this in the project's checkout.")
    if not (entry := commits.resolve(space.root, revision)):
        raise NotFound(f"Git has no revision {quoted(revision)}. In a shallow clone, fetch it first.")
    base = commits.merge_base(space.root, entry.id) or entry.id
    if (changes := files.changed_since(space.root, base, timeout=None)) is None:
        raise NotFound(f"Git cannot compare the worktree with {quoted(revision)}. Fetch that revision's files first.")
    verdicts = [one for one in drift.check_all(space, thorough=True) if one.change and one.is_current]
    notes = _notes(space, verdicts)
    own_commits = commits.log(space.root, [space.location.commit or ""], without=[base])
    # Code that was both cited and changed since the base may look the same at both ends.
    newer = [one for one in drift.flagged(space, verdicts) if _cited_at(notes[one.note], one) in own_commits]
    return list(dict.fromkeys([*newer, *_caused_by(space, verdicts, notes, changes)]))


def by_caller(space: Workspace) -> list[Verdict]:
    """Return the verdicts on code that was edited in this worktree during the caller's period of work."""
    if not (verdicts := drift.flagged(space, drift.check_all(space, thorough=True))):
        return []
    notes, (began, is_marked) = _notes(space, verdicts), checkpoints.work_start(space)

    def is_recent(path: str) -> bool:
        try:
            return not is_marked or (space.root / path).stat().st_mtime * SECOND > began
        except (OSError, ValueError):
            return True

    if not space.location.root:
        return [one for one in verdicts if is_recent(one.path)]
    changes = {path: blob for path, blob in _own_changes(space, began).items() if is_recent(path)}
    return _caused_by(space, verdicts, notes, changes)


def _own_changes(space: Workspace, began: int) -> Changes:
    """Return the files that are uncommitted, or were changed by commits made here since a time, but not pulled ones."""
    moves = commits.head_moves(space.root, _MAX_HEAD_MOVES)
    count = next((n for n, move in enumerate(moves) if move.second < began // SECOND), len(moves) - 1)
    # The reflog has whole seconds, so the commit at which the work began settles what happened within that second.
    start = git_queries.commit_at(space.store, space.project, began)
    count = max((n for n, move in enumerate(moves[: count + 1]) if move.commit == start), default=count)
    made = [move.commit for move in moves[:count] if move.made_it]
    uncommitted = files.changed_since(space.root, space.location.commit) or {}
    if not made:
        return uncommitted
    committed = files.changed_by(space.root, made)
    since_start = files.changed_since(space.root, moves[count].commit) or {}
    return {**uncommitted, **{path: blob for path, blob in since_start.items() if path in committed}}


def _notes(space: Workspace, verdicts: Collection[Verdict]) -> dict[str, StoredNote]:
    found = records.where(space.store, "uid", *{one.note for one in verdicts})
    return {note.uid: note for note in StoredNote.among(found)}


def _cited_at(note: StoredNote, verdict: Verdict) -> str | None:
    """Return the commit at which a note last accepted the code that a verdict is about."""
    if verdict.citation == NAMES:
        return (note.named_code or {}).get("commit", note.commit)
    return next((one.commit for one in cited_files.accepted_versions(note.cites.get(verdict.citation))), None)


def _caused_by(
    space: Workspace, verdicts: Sequence[Verdict], notes: Mapping[str, StoredNote], changes: Changes
) -> list[Verdict]:
    """Return the verdicts whose code would be different without these changes."""
    old = cache(lambda: files.blobs(space.root, list(filter(None, changes.values()))))

    def read_before(path: str) -> Content | None:
        if path not in changes:
            return cited_files.read_file(space.root, path)
        return Content.of(old()[blob]) if (blob := changes[path]) in old() else None

    names = {one: named_code.missing(notes[one.note], one) for one in verdicts if one.citation == NAMES}
    wanted = {name for missing in names.values() for name in missing}
    had = (named_code.words(path, old().get(blob or "", b""), wanted) for path, blob in changes.items() if wanted)
    removed = set[str]().union(*had)
    # Code that is gone may have been under any name before.
    touched = [one for one in verdicts if one not in names and (one.path in changes or one.change != "changed")]
    cases = [drift_analysis.Case(notes[v.note].cites.get(v.citation), v.path, v.watched, None) for v in touched]
    before = drift_analysis.analyse(space, cases, str, read_before) if changes else [None] * len(cases)
    return [one for one, missing in names.items() if removed.intersection(missing)] + [
        one
        for one, case, result in zip(touched, cases, before, strict=True)
        if result and _differs(space, one, cited_files.accepted_versions(case.value)[0], result[0], read_before)
    ]


def _differs(space: Workspace, now: Verdict, cited: Version, before: Finding, read_before: Reader) -> bool:
    """Return whether cited code that has drifted is not as it was before some changes."""
    if before.change != "changed" or now.change != "changed":
        return before.change is None or "changed" in (before.change, now.change)
    old, new = read_before(before.path), cited_files.read_file(space.root, now.path)
    if not (old and new) or cited.owner:
        return False
    first, last = before.span or (None, None)
    version = cited_files.exact_version(old, Place(cited.path, first, last, cited.symbol))._replace(parts=cited.parts)
    return drift_comparison.with_old_file(version, now.path, new, b"", old).change is not None

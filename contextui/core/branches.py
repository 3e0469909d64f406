"""Context branches, which keep an experiment's notes apart from the project's until they are merged.

A context branch belongs to the git branch that it was started on. `scopes` decides which context branch is in force,
meaning that new notes are saved on it.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import field
from itertools import takewhile
from typing import Any

from contextui.core import cleaning, commits, constraints, loading, note_keys, notes, references, scopes
from contextui.core.loading import Listing
from contextui.core.note_keys import KEYLESS
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, Conflict, NextStep, NotFound, StoreError
from contextui.git import refs
from contextui.model.items import SPREAD, ContextBranch, Frozen
from contextui.model.records import MERGED_TEXTS, Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import MAX_BODY_BYTES, NORMAL
from contextui.store import note_queries, records, replay
from contextui.store.journal import Transaction
from contextui.store.merge import fields_at, with_line
from contextui.store.repairs import CONFLICTS_WITH
from contextui.text import counted, fold, quoted

_IDENTITY = ("record", "handle", "external_id")
_STAMPS = ("created_at", "updated_at", "touched_at", "actor", "session", "branch", "commit")
_PLACEMENT = ("scope", "based_on", "superseded_by", "settled", scopes.REPLACES, CONFLICTS_WITH)
_NOT_MERGED = (*_IDENTITY, *_STAMPS, *_PLACEMENT)
"""The fields and links that are left out when two notes are merged."""
_NAMED_IN_DEAD_END = 3
"""How many of an abandoned branch's notes are listed in the note that `abandon` saves."""
_AUTOMATIC_TIMEOUT = 0.1
"""How many seconds an automatic merge waits for the write lock."""
_ABSENT = object()


class Merge(Frozen):
    """The result of merging a context branch."""

    branch: ContextBranch = field(metadata=SPREAD)
    merged: int
    """How many notes were moved to the project."""
    conflicts: list[str]
    """The ids of the branch's notes whose text was rewritten both on the branch and in the project."""


def start(space: Workspace, name: str, description: str | None = None, *, on: str | None = None) -> ContextBranch:
    """Start a context branch on the present git branch, or on the one named by `on`, which need not exist yet."""
    given = cleaning.clean(space, "branch", {"name": name, "description": description})
    git_branch = space.location.branch if on is None else cleaning.required(cleaning.line)(space, "git branch", on)
    is_personal = _is_shared(space, git_branch)
    with space.action("branch.start") as action:
        if uid := scopes.branches(space, on=git_branch).here:
            present = loading.load(space, ContextBranch, uid)
            place = "here" if present.current else f"on {git_branch}"
            raise Conflict(
                f"The context branch {quoted(present.name)} is in force {place}. Merge or abandon it, "
                "or start the new one on another git branch."
            )
        if any(one.status == "active" and fold(one.name) == fold(given["title"]) for one in listing(space)):
            raise Conflict(f"There is an active context branch {quoted(name)} already. Give this one another name.")
        started = {"status": "active", "branch": git_branch, "personal": is_personal or None}
        branch = create(action, "branch", given | started)
    where = f" on git branch {git_branch}" if git_branch else ""
    if is_personal:
        space.notices.add(
            f"Notes that you save{where} now stay on it until it is merged. Teammates' go to the project."
        )
    else:
        space.notices.add(f"Notes saved{where} now stay on it until it is merged.")
    return loading.load(space, ContextBranch, branch.uid)


def current(space: Workspace) -> ContextBranch | None:
    """Return the context branch that is in force, if any."""
    uid = scopes.branches(space).here
    return loading.load(space, ContextBranch, uid) if uid else None


def listing(space: Workspace) -> Listing[ContextBranch]:
    return Listing(space, ContextBranch, note_queries.all_branches(space))


def merge(space: Workspace, reference: str | None = None, *, automatic: bool = False) -> Merge:
    """Move a branch's notes to the project. The default is the branch in force; an abandoned one can be merged too."""
    with space.action("branch.merge", automatic=automatic) as action:
        branch = _resolve_unmerged(space, reference)
        action.update(branch.uid, {"status": "merged"})
        own = _notes_of(space, branch)
        conflicts = [note.handle for note in own if not _move_to_project(space, action, note)]
        constraints.check(space.store, *action.changed)
    if conflicts:
        space.notices.add(
            f"{counted(len(conflicts), 'key')} changed on both sides.",
            NextStep("{} shows both versions.", Action("conflicts")),
        )
    return Merge(loading.load(space, ContextBranch, branch.uid), len(own), conflicts)


def abandon(space: Workspace, reference: str | None = None, reason: str | None = None) -> ContextBranch:
    """Abandon a context branch, and save a project note that records the dead end.

    The notes of whoever started the branch stay on it, where search can still find them. Other people's notes move to
    the project.
    """
    with space.action("branch.abandon") as action:
        branch = _resolve_unmerged(space, reference)
        name = branch.title
        if branch.status == "abandoned":
            raise Conflict(
                f"{quoted(name)} is abandoned already.",
                NextStep("{} takes its notes after all.", Action("branch.merge")),
            )
        action.update(branch.uid, {"status": "abandoned"})
        if kept := _move_misplaced(space, action):
            space.notices.add(f"{counted(kept, 'note')} that others saved on it went to the project.")
        own = _notes_of(space, branch)
        if own or reason:
            # The notes are named by id, so that purging one of them leaves none of its text here.
            ids = " ".join(f"[{note.handle}]" for note in own[:_NAMED_IN_DEAD_END])
            body = f"Abandoned the experiment {name}" + (f"\n\nIts {counted(len(own), 'note')}: {ids}" if own else "")
            tried = ": ".join(filter(None, (branch.body or name, reason)))
            notes.save(space, body, what_failed=tried, scope="project")
    return loading.load(space, ContextBranch, branch.uid)


def merge_landed(space: Workspace) -> list[Merge]:
    """Merge the context branches whose git branches have been merged, and move misplaced notes to the project.

    If the store is busy, this is left for a later call.
    """
    if _misplaced(space):
        space.preload()
        with (
            suppress(StoreError, Conflict),
            space.store.transaction(_AUTOMATIC_TIMEOUT),
            space.action("edit", automatic=True) as action,
        ):
            _move_misplaced(space, action)
    if not (elsewhere := scopes.branches(space).elsewhere) or not space.location.common_dir:
        return []
    merges = []
    for branch in records.where(space.store, "uid", *elsewhere):
        if (
            branch.branch
            and not _was_ever_merged(space, branch)
            and commits.has_merged(space, branch.branch, branch.commit)
        ):
            space.preload()
            with suppress(StoreError, Conflict), space.store.transaction(_AUTOMATIC_TIMEOUT):
                merges.append(merge(space, branch.uid, automatic=True))
                space.notices.add(f"Merged the context branch {quoted(branch.title)}, as its git branch was.")
    return merges


def _is_shared(space: Workspace, git_branch: str | None) -> bool:
    """Return whether a git branch is shared: the trunk, named like `main`, or with notes synced from other stores."""
    return (
        scopes.is_shared_by_name(git_branch)
        or note_queries.has_remote_saves(space.store, space.project, git_branch)
        or bool(space.location.root and refs.branches(space.location.root).trunk == git_branch)
    )


def _was_ever_merged(space: Workspace, branch: StoredRecord) -> bool:
    """Return whether a branch was merged before. If it is active again, someone undid that on purpose."""
    history = replay.histories(space.store, [branch.uid])[branch.uid]
    return any(entry.fields.get("status") == "merged" for entry in history)


def _resolve_unmerged(space: Workspace, reference: str | None) -> StoredRecord:
    if not (reference := reference or scopes.branches(space).here):
        raise NotFound(
            "No context branch is in force here.", NextStep("Name one; {} shows them.", Action("branch.list"))
        )
    branch = references.resolve(space, reference, "branch")
    if branch.status == "merged":
        raise Conflict(
            f"{quoted(branch.title)} is merged already.",
            NextStep("{} starts another.", Action("branch.start", "NAME")),
        )
    return branch


def _notes_of(space: Workspace, branch: StoredRecord) -> list[StoredNote]:
    own = StoredNote.among(constraints.pointing_to(space.store, "scope", branch.uid))
    return sorted(own, key=lambda note: note.touched_at, reverse=True)


def _misplaced(space: Workspace) -> list[StoredNote]:
    """Return the notes that are on a merged branch, or on a branch that does not accept their author's saves."""
    late = note_queries.left_on_merged_branches(space.store, space.project)
    foreign = scopes.misplaced_notes(space, scopes.branches(space)).values()
    return StoredNote.among(records.where(space.store, "uid", *late, *foreign))


def _move_misplaced(space: Workspace, action: Transaction) -> int:
    """Move the misplaced notes to the project, and return how many there were."""
    known, misplaced = scopes.branches(space), _misplaced(space)
    for note in misplaced:
        is_experimental = note.scope in known.abandoned and note.scope not in known.personal
        _move_to_project(space, action, note, may_replace=not is_experimental)
    constraints.check(space.store, *action.changed)
    return len(misplaced)


def _move_to_project(space: Workspace, action: Transaction, note: StoredNote, *, may_replace: bool = True) -> bool:
    """Move a branch's note to the project, merging it with the project's version. Return False if the two conflict.

    In a conflict both notes stay. Without `may_replace`, the project's notes are not changed, and any difference in
    text is a conflict.
    """
    change: Fields = {"scope": None, "based_on": None, **{f"{scopes.REPLACES}:{uid}": None for uid in note.replaces}}
    if may_replace:
        for old in StoredNote.among(constraints.pointing_to(space.store, "uid", *note.replaces)):
            if not old.superseded_by:
                action.update(old.uid, note_keys.superseding(old, note.changed(change)))
    other, base = _counterpart(space, note)
    is_conflict = False
    if other and not other.superseded_by and not may_replace:
        is_conflict = any(note.fields.get(name) != other.fields.get(name) for name in MERGED_TEXTS)
        change |= {**KEYLESS, f"{CONFLICTS_WITH}:{other.uid}": is_conflict or None}
        if not is_conflict:
            change["superseded_by"] = other.uid
    elif other:
        merged, is_conflict = _merge_notes(space, action, note, other, base)
        change |= merged
    action.update(note.uid, change)
    return not is_conflict or bool(note.superseded_by)


def _merge_notes(
    space: Workspace, action: Transaction, note: StoredNote, other: StoredNote, base: Fields
) -> tuple[Fields, bool]:
    """Merge a branch's `note` with the project's note `other`.

    `other` is updated here. Returns the change to make to `note`, and whether the two notes' texts conflict.
    """
    last_changed = note_queries.last_changed_on(space.store, other.uid, note.uid)
    later_in_project = {name for name, uid in last_changed.items() if uid == other.uid}
    merged, has_conflict = _merge_fields(base, _content(other), _content(note), later_in_project)
    if has_conflict and not other.superseded_by:
        # Both notes get the changes that did merge, so that none is lost whichever note is kept.
        action.update(other.uid, _without_text(merged, other))
        return {**_without_text(merged, note), **KEYLESS, f"{CONFLICTS_WITH}:{other.uid}": True}, True
    action.update(other.uid, {**KEYLESS, "superseded_by": other.superseded_by or note.uid})
    return {**merged, "touched_at": max(note.touched_at, other.touched_at)}, False


def _counterpart(space: Workspace, note: StoredNote) -> tuple[StoredNote | None, Fields]:
    """Return the project's version of a branch's note, if any, and the fields of the two notes' common ancestor."""
    other = constraints.key_rival(space.store, note.changed({"scope": None}))
    if note.based_on and isinstance(original := records.get(space.store, note.based_on[0]), StoredNote):
        base = fields_at(replay.histories(space.store, [original.uid])[original.uid], note.based_on[1])
        was_renamed = not other and all(note.fields.get(name) == base.get(name) for name in KEYLESS)
        if was_renamed and original.live and not original.superseded_by:
            other = original
        if other and other.uid in note_keys.successors(space, original):
            return other, base
    return other, {"kind": "note", "priority": NORMAL}


def _content(note: StoredNote) -> Fields:
    return {name: value for name, value in note.fields.items() if name.partition(":")[0] not in _NOT_MERGED}


def _without_text(merged: Fields, side: StoredNote) -> Fields:
    """Return the merged fields without the body, key and citations that the note `side` keeps in a conflict."""
    kept = {"body", *KEYLESS, *(f"cites:{target}" for target in side.cites)}
    return {name: value for name, value in merged.items() if name not in kept}


# Three-way merge of two notes. `store.merge` differs: it merges the changes to one record, by their causal order.


def _merge_fields(base: Fields, ours: Fields, theirs: Fields, later_in_ours: Collection[str]) -> tuple[Fields, bool]:
    """Return the merged fields, and whether any text was left out because both sides rewrote it differently.

    If both sides changed a field that is not a text, the later change wins. A removed field is None.
    """
    merged: Fields = {}
    has_conflict = False
    for name in sorted({*ours, *theirs}):
        old, our, their = base.get(name), ours.get(name), theirs.get(name)
        if name == "metadata":
            merged[name] = _merge_entries(old or {}, our or {}, their or {}, name in later_in_ours) or None
        elif name not in MERGED_TEXTS or old in (our, their):
            merged[name] = _merge_value(old, our, their, name in later_in_ours)
        elif (text := _merge_text(old or "", our or "", their or "")) is None or len(text.encode()) > MAX_BODY_BYTES:
            has_conflict = True
        else:
            merged[name] = text or None
    return merged, has_conflict


def _merge_value(base: Any, ours: Any, theirs: Any, ours_is_later: bool) -> Any:
    if base in (ours, theirs):
        return theirs if base == ours else ours
    return ours if ours_is_later else theirs


def _merge_entries(base: Fields, ours: Fields, theirs: Fields, ours_is_later: bool) -> Fields:
    """Merge two JSON objects key by key."""
    values = {
        name: _merge_value(base.get(name, _ABSENT), ours.get(name, _ABSENT), theirs.get(name, _ABSENT), ours_is_later)
        for name in {**ours, **theirs}
    }
    return {name: value for name, value in values.items() if value is not _ABSENT}


def _merge_text(base: str, ours: str, theirs: str) -> str | None:
    """Return the merged text if at least one side only appended lines, and None if both rewrote it differently."""
    if ours.strip() == theirs.strip():
        return theirs
    our_lines, their_lines = _appended(base, ours), _appended(base, theirs)
    if our_lines is not None and their_lines is not None:
        common = list(takewhile(lambda pair: pair[0] == pair[1], zip(our_lines, their_lines, strict=False)))
        return _with_lines(ours, their_lines[len(common) :])
    if our_lines is not None:
        return _with_lines(theirs, our_lines)
    if their_lines is not None:
        return _with_lines(ours, their_lines)
    # One side may be the other's text with lines appended.
    shorter, longer = sorted((ours, theirs), key=len)
    return longer if _appended(shorter, longer) is not None else None


def _appended(base: str, text: str) -> list[str] | None:
    """Return the lines that follow `base` in `text`, or None if `text` does not start with it."""
    old, new = base.rstrip().split("\n"), text.rstrip().split("\n")
    return new[len(old) :] if base and new[: len(old)] == old else None


def _with_lines(text: str, lines: list[str]) -> str:
    """Append lines to a text, unless it has them already."""
    added = "\n".join(lines)
    if not added or f"\n{added}\n" in f"\n{text}\n":
        return text
    return with_line(text.rstrip("\n"), added)

"""Context branches: an experiment's notes, kept apart until it is merged or abandoned."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

from contextui.core import cleaning, integrity, loading, notes, references, scopes
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, Conflict, NextStep, NotFound, StoreError
from contextui.model.items import SPREAD, ContextBranch
from contextui.model.records import MERGED_TEXTS, Fields, StoredRecord
from contextui.model.vocabulary import MAX_BODY_BYTES, NORMAL
from contextui.store import conditions, records, replay
from contextui.store.journal import Transaction
from contextui.store.merge import fields_at
from contextui.store.repairs import CONFLICTS_WITH
from contextui.text import counted, fold, quoted

_NOT_MERGED = (
    "record", "handle", "external_id", "created_at", "updated_at", "touched_at", "actor", "session", "branch", "commit",
    "scope", "based_on", "superseded_by", "settled", scopes.REPLACES, CONFLICTS_WITH,
)  # fmt: skip
_KEYLESS = {"key": None, "namespace": None}
_FIELD_CHANGES = "SELECT key, record FROM change, json_each(fields) WHERE record IN (?, ?) ORDER BY clock"
_SAVED_FROM_ELSEWHERE = """
    SELECT 1 FROM operation WHERE project = ?1 AND branch = ?2 AND verb = 'save' AND origin != ?1 LIMIT 1"""
_ON_MERGED_BRANCHES = """
    SELECT note.uid FROM record AS owner CROSS JOIN record AS note ON note.scope = owner.uid
    WHERE owner.project = ? AND owner.record = 'branch' AND owner.deleted_at IS NULL AND owner.status = 'merged'
        AND note.deleted_at IS NULL"""
_NAMED_IN_DEAD_END = 3


@dataclass(frozen=True)
class Merge:
    branch: ContextBranch = field(metadata=SPREAD)
    merged: int
    conflicts: list[str]
    """The ids of its notes with a text that both sides rewrote."""


def start(space: Workspace, name: str, description: str | None = None, *, on: str | None = None) -> ContextBranch:
    """`on` names another git branch than the present one, which need not exist yet."""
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
    uid = scopes.branches(space).here
    return loading.load(space, ContextBranch, uid) if uid else None


def listing(space: Workspace) -> Listing[ContextBranch]:
    return Listing.of(space, ContextBranch, conditions.live(space, "branch"))


def merge(space: Workspace, reference: str | None = None, *, automatic: bool = False) -> Merge:
    """Give its notes to the project. An abandoned branch can be merged after all."""
    with space.action("branch.merge", automatic=automatic) as action:
        branch = _unmerged(space, reference)
        action.update(branch.uid, {"status": "merged"})
        own = _notes_of(space, branch)
        conflicts = [note.handle for note in own if not _land(space, action, note)]
        integrity.check(space.store, *action.changed)
    if conflicts:
        space.notices.add(
            f"{counted(len(conflicts), 'key')} changed on both sides.",
            NextStep("{} shows both versions.", Action("conflicts")),
        )
    return Merge(loading.load(space, ContextBranch, branch.uid), len(own), conflicts)


def abandon(space: Workspace, reference: str | None = None, reason: str | None = None) -> ContextBranch:
    """Its starter's notes stay findable by search, and a note records the dead end. Others' go to the project."""
    with space.action("branch.abandon") as action:
        branch = _unmerged(space, reference)
        name = branch.get("title")
        if branch.get("status") == "abandoned":
            raise Conflict(
                f"{quoted(name)} is abandoned already.",
                NextStep("{} takes its notes after all.", Action("branch.merge")),
            )
        action.update(branch.uid, {"status": "abandoned"})
        if kept := _hand_over_strays(space, action):
            space.notices.add(f"{counted(kept, 'note')} that others saved on it went to the project.")
        own = _notes_of(space, branch)
        if own or reason:
            # By id, so that purging one of them leaves none of its text here.
            ids = " ".join(f"[{note.handle}]" for note in own[:_NAMED_IN_DEAD_END])
            body = f"Abandoned the experiment {name}" + (f"\n\nIts {counted(len(own), 'note')}: {ids}" if own else "")
            tried = ": ".join(filter(None, (branch.get("body") or name, reason)))
            notes.save(space, body, what_failed=tried, scope="project")
    return loading.load(space, ContextBranch, branch.uid)


def merge_landed(space: Workspace) -> list[Merge]:
    """Merge the context branches whose git branch has been merged, and hand over strays. A busy store puts that off."""
    if _strays(space):
        space.preload()
        with (
            suppress(StoreError, Conflict),
            space.store.transaction(0.1),
            space.action("edit", automatic=True) as action,
        ):
            _hand_over_strays(space, action)
    if not (elsewhere := scopes.branches(space).elsewhere) or not space.location.common_dir:
        return []
    from contextui.core import commits

    merges = []
    for branch in records.where(space.store, "uid", *elsewhere):
        git_branch = branch.get("branch")
        if (
            git_branch
            and not _was_unmerged(space, branch)
            and commits.has_merged(space, git_branch, branch.get("commit"))
        ):
            space.preload()
            with suppress(StoreError, Conflict), space.store.transaction(timeout=0.1):
                merges.append(merge(space, branch.uid, automatic=True))
                space.notices.add(f"Merged the context branch {quoted(branch.get('title'))}, as its git branch was.")
    return merges


def _is_shared(space: Workspace, git_branch: str | None) -> bool:
    """Whether others work on a git branch regardless of any experiment: it is the trunk, or they have saved there."""
    from contextui.git import refs

    return (
        scopes.is_shared_by_name(git_branch)
        or bool(space.store.run(_SAVED_FROM_ELSEWHERE, [space.project, git_branch]))
        or bool(space.location.root and refs.branches(space.location.root).trunk == git_branch)
    )


def _was_unmerged(space: Workspace, branch: StoredRecord) -> bool:
    """Someone who took a merge back does not want it made again."""
    history = replay.histories(space.store, [branch.uid])[branch.uid]
    return any(entry.fields.get("status") == "merged" for entry in history)


def _unmerged(space: Workspace, reference: str | None) -> StoredRecord:
    if not (reference := reference or scopes.branches(space).here):
        raise NotFound(
            "No context branch is in force here.", NextStep("Name one; {} shows them.", Action("branch.list"))
        )
    branch = references.resolve(space, reference, "branch")
    if branch.get("status") == "merged":
        raise Conflict(
            f"{quoted(branch.get('title'))} is merged already.",
            NextStep("{} starts another.", Action("branch.start", "NAME")),
        )
    return branch


def _notes_of(space: Workspace, branch: StoredRecord) -> list[StoredRecord]:
    own = integrity.pointing_to(space.store, "scope", branch.uid)
    return sorted(own, key=lambda note: note.get("touched_at"), reverse=True)


def _hand_over_strays(space: Workspace, action: Transaction) -> int:
    """Give the project the notes that are on a branch but should not be. Returns how many there were."""
    known, strays = scopes.branches(space), _strays(space)
    for note in strays:
        is_experimental = note.get("scope") in known.abandoned and note.get("scope") not in known.personal
        _land(space, action, note, may_replace=not is_experimental)
    integrity.check(space.store, *action.changed)
    return len(strays)


def _strays(space: Workspace) -> list[StoredRecord]:
    late = space.store.column(_ON_MERGED_BRANCHES, [space.project])
    return records.where(space.store, "uid", *late, *scopes.misplaced_notes(space, scopes.branches(space)).values())


def _land(space: Workspace, action: Transaction, note: StoredRecord, *, may_replace: bool = True) -> bool:
    """Move a note to the project, merged with the one that it shadowed. False if they conflict; both then stay.

    Unless it `may_replace` them, the project's notes stay as they are, and any other text is a conflict.
    """
    replaced = note.members(scopes.REPLACES)
    change: Fields = {"scope": None, "based_on": None, **{f"{scopes.REPLACES}:{uid}": None for uid in replaced}}
    for old in integrity.pointing_to(space.store, "uid", *replaced) if may_replace else ():
        if not old.get("superseded_by"):
            action.update(old.uid, {"superseded_by": note.uid})
    rival, base = _counterpart(space, note)
    if rival is None:
        action.update(note.uid, change)
        return True
    merged = _merge_fields(base, _content(rival), _content(note), _changed_later(space, rival, note))
    is_current = not rival.get("superseded_by")
    if is_current and not may_replace:
        change |= {**_KEYLESS, f"{CONFLICTS_WITH}:{rival.uid}": True}
        if not (is_conflict := any(note.get(name) != rival.get(name) for name in MERGED_TEXTS)):
            change |= {f"{CONFLICTS_WITH}:{rival.uid}": None, "superseded_by": rival.uid}
    elif is_conflict := is_current and bool(merged.conflicts):
        # Whichever is kept then has both sides' other changes.
        action.update(rival.uid, _without_text(merged.fields, rival))
        change |= {**_without_text(merged.fields, note), **_KEYLESS, f"{CONFLICTS_WITH}:{rival.uid}": True}
    else:
        action.update(rival.uid, {**_KEYLESS, "superseded_by": rival.get("superseded_by") or note.uid})
        change |= {**merged.fields, "touched_at": max(note.get("touched_at"), rival.get("touched_at"))}
    action.update(note.uid, change)
    return not is_conflict or bool(note.get("superseded_by"))


def _counterpart(space: Workspace, note: StoredRecord) -> tuple[StoredRecord | None, Fields]:
    """The project's note that a branch's note stands in for, and the version that both grew from."""
    rival = integrity.key_rival(space.store, note.changed({"scope": None}))
    uid, version = note.get("based_on", (None, ""))
    if original := uid and records.get(space.store, uid):
        base = fields_at(replay.histories(space.store, [uid])[uid], version)
        is_renamed = not rival and all(note.get(name) == base.get(name) for name in _KEYLESS)
        if is_renamed and original.live and not original.get("superseded_by"):
            rival = original
        if rival and rival.uid in _successors(space, original):
            return rival, base
    return rival, {"kind": "note", "priority": NORMAL}


def _successors(space: Workspace, note: StoredRecord | None) -> set[str]:
    """The note and those that superseded it, as another branch's merge does."""
    found = set()
    while note and note.uid not in found:
        found.add(note.uid)
        note = note.get("superseded_by") and records.get(space.store, note.get("superseded_by"))
    return found


def _content(note: StoredRecord) -> Fields:
    return {name: value for name, value in note.fields.items() if name.partition(":")[0] not in _NOT_MERGED}


def _without_text(merged: Fields, side: StoredRecord) -> Fields:
    """What one side of a conflict takes from a merge. It keeps its key, its body and the citations made for that."""
    kept = {"body", *_KEYLESS, *(f"cites:{target}" for target in side.members("cites"))}
    return {name: value for name, value in merged.items() if name not in kept}


def _changed_later(space: Workspace, note: StoredRecord, other: StoredRecord) -> set[str]:
    """The fields that were last changed on `note`, rather than on `other`."""
    last: dict[str, str] = dict(space.store.run(_FIELD_CHANGES, [note.uid, other.uid]))
    return {name for name, uid in last.items() if uid == note.uid}


_ABSENT = object()


class _MergedFields(NamedTuple):
    fields: Fields
    """Each field of either side, with None for one that was removed. Those in conflict are left out."""
    conflicts: list[str]
    """The texts that both sides rewrote differently."""


def _merge_fields(base: Fields, ours: Fields, theirs: Fields, later_in_ours: Collection[str]) -> _MergedFields:
    """Where both sides changed a field that is not a text, the later change wins."""
    merged = _MergedFields({}, [])
    for name in sorted({*ours, *theirs}):
        old, our, their = base.get(name), ours.get(name), theirs.get(name)
        if name == "metadata":
            merged.fields[name] = _merge_entries(old or {}, our or {}, their or {}, name in later_in_ours) or None
        elif name not in MERGED_TEXTS or old in (our, their):
            merged.fields[name] = _merge_value(old, our, their, name in later_in_ours)
        elif (text := _merge_text(old or "", our or "", their or "")) is None or len(text.encode()) > MAX_BODY_BYTES:
            merged.conflicts.append(name)
        else:
            merged.fields[name] = text or None
    return merged


def _merge_value(base: Any, ours: Any, theirs: Any, ours_is_later: bool) -> Any:
    if base in (ours, theirs):
        return theirs if base == ours else ours
    return ours if ours_is_later else theirs


def _merge_entries(base: Fields, ours: Fields, theirs: Fields, ours_is_later: bool) -> Fields:
    values = {
        name: _merge_value(base.get(name, _ABSENT), ours.get(name, _ABSENT), theirs.get(name, _ABSENT), ours_is_later)
        for name in {**ours, **theirs}
    }
    return {name: value for name, value in values.items() if value is not _ABSENT}


def _merge_text(base: str, ours: str, theirs: str) -> str | None:
    """None if both sides rewrote it differently."""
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
    # One side may have the other's text, and lines after it.
    shorter, longer = sorted((ours, theirs), key=len)
    return longer if _appended(shorter, longer) is not None else None


def _appended(base: str, text: str) -> list[str] | None:
    """The lines that follow `base` in `text`, or None if `text` does not start with it."""
    old, new = base.rstrip().split("\n"), text.rstrip().split("\n")
    return new[len(old) :] if base and new[: len(old)] == old else None


def _with_lines(text: str, lines: list[str]) -> str:
    added = "\n".join(lines)
    if not added or f"\n{added}\n" in f"\n{text}\n":
        return text
    return "\n".join(filter(None, (text.rstrip("\n"), added)))

"""Context branches: an experiment's notes, kept apart until it is merged or abandoned."""

from contextlib import suppress
from dataclasses import dataclass, field

from contextui.errors import Conflict, NotFound, StoreError
from contextui.memory import derived, fields, integrity, loading, references
from contextui.memory.items import SPREAD, ContextBranch
from contextui.memory.knowledge import notes, scopes
from contextui.memory.loading import Listing
from contextui.memory.workspace import Workspace, create
from contextui.store import journal, records
from contextui.store.journal import Transaction
from contextui.store.mending import CONFLICTS_WITH
from contextui.store.records import State
from contextui.text import counted, fold, quoted

_CONTENT = ("body", "rationale", "what_worked", "what_failed", "deleted_at", "superseded_by")
_NAMED_IN_DEAD_END = 3


@dataclass(frozen=True)
class Merge:
    branch: ContextBranch = field(metadata=SPREAD)
    merged: int
    conflicts: list[str]
    """The ids of its notes whose key was changed on both sides."""


def start(space: Workspace, name: str, description: str | None = None, *, on: str | None = None) -> ContextBranch:
    """`on` names another git branch than the present one, which need not exist yet."""
    given = fields.clean(space, "branch", {"name": name, "description": description})
    git_branch = space.location.branch if on is None else fields.required(fields.line)(space, "git branch", on)
    with space.action("branch.start") as action:
        if present := next((one for one in listing(space) if (one.status, one.branch) == ("active", git_branch)), None):
            place = "here" if present.current else f"on {git_branch}"
            raise Conflict(
                f"The context branch {quoted(present.name)} is in force {place}. Merge or abandon it, "
                "or start the new one on another git branch."
            )
        if any(one.status == "active" and fold(one.name) == fold(given["title"]) for one in listing(space)):
            raise Conflict(f"There is an active context branch {quoted(name)} already. Give this one another name.")
        branch = create(action, "branch", {**given, "status": "active", "branch": git_branch})
    where = f" on git branch {git_branch}" if git_branch else ""
    space.notice(f"Notes saved{where} now stay on it until it is merged.")
    return loading.load(space, ContextBranch, branch.uid)


def current(space: Workspace) -> ContextBranch | None:
    uid = scopes.branches(space).here
    return loading.load(space, ContextBranch, uid) if uid else None


def listing(space: Workspace) -> Listing[ContextBranch]:
    return Listing.of(space, ContextBranch, derived.live(space, "branch"))


def merge(space: Workspace, reference: str | None = None, *, automatic: bool = False) -> Merge:
    """Give its notes to the project. An abandoned branch can be merged after all."""
    with space.action("branch.merge", automatic=automatic) as action:
        branch = _unmerged(space, reference)
        action.update(branch.uid, {"status": "merged"})
        own = _notes_of(space, branch)
        conflicts = [note.handle for note in own if not _land(space, action, note)]
        integrity.check(space.store, *action.changed)
    if conflicts:
        space.notice(
            f"{counted(len(conflicts), 'key')} changed on both sides. `contextui conflicts` shows both versions."
        )
    return Merge(loading.load(space, ContextBranch, branch.uid), len(own), conflicts)


def abandon(space: Workspace, reference: str | None = None, reason: str | None = None) -> ContextBranch:
    """Its notes stay findable by search, and a note in the project records the dead end."""
    with space.action("branch.abandon") as action:
        branch = _unmerged(space, reference)
        name = branch.get("title")
        if branch.get("status") == "abandoned":
            raise Conflict(f"{quoted(name)} is abandoned already. `contextui branch merge` takes its notes after all.")
        action.update(branch.uid, {"status": "abandoned"})
        own = _notes_of(space, branch)
        if own or reason:
            # By id, so that purging one of them leaves none of its text here.
            ids = " ".join(f"[{note.handle}]" for note in own[:_NAMED_IN_DEAD_END])
            body = f"Abandoned the experiment {name}" + (f"\n\nIts {counted(len(own), 'note')}: {ids}" if own else "")
            tried = ": ".join(filter(None, (branch.get("body") or name, reason)))
            notes.save(space, body, what_failed=tried, scope="project")
    return loading.load(space, ContextBranch, branch.uid)


def merge_landed(space: Workspace) -> list[Merge]:
    """Merge the context branches whose git branch has been merged. A busy store puts that off."""
    if not (elsewhere := scopes.branches(space).elsewhere) or not space.location.common_dir:
        return []
    from contextui.memory import bindings

    merges = []
    for branch in records.where(space.store, "uid", *elsewhere):
        git_branch = branch.get("branch")
        if (
            git_branch
            and not _was_unmerged(space, branch)
            and bindings.has_merged(space, git_branch, branch.get("commit"))
        ):
            space.look_around()
            with suppress(StoreError, Conflict), space.store.writing(patience=0.1):
                merges.append(merge(space, branch.uid, automatic=True))
                space.notice(f"Merged the context branch {quoted(branch.get('title'))}, as its git branch was.")
    return merges


def _was_unmerged(space: Workspace, branch: State) -> bool:
    """Someone who took a merge back does not want it made again."""
    history = journal.histories(space.store, [branch.uid])[branch.uid]
    return any(entry.fields.get("status") == "merged" for entry in history)


def _unmerged(space: Workspace, reference: str | None) -> State:
    if not (reference := reference or scopes.branches(space).here):
        raise NotFound("No context branch is in force here. Name one; `contextui branch list` shows them.")
    branch = references.resolve(space, reference, "branch")
    if branch.get("status") == "merged":
        raise Conflict(
            f"{quoted(branch.get('title'))} is merged already. `contextui branch start NAME` starts another."
        )
    return branch


def _notes_of(space: Workspace, branch: State) -> list[State]:
    own = integrity.pointing_to(space.store, "scope", branch.uid)
    return sorted(own, key=lambda note: note.get("touched_at"), reverse=True)


def _land(space: Workspace, action: Transaction, note: State) -> bool:
    """Move a note to the project. False if its key was changed there too; both then stay, until someone decides."""
    replaced = note.members(scopes.REPLACES)
    change: records.Fields = {"scope": None, "based_on": None, **{f"{scopes.REPLACES}:{uid}": None for uid in replaced}}
    for old in integrity.pointing_to(space.store, "uid", *replaced):
        if not old.get("superseded_by"):
            action.update(old.uid, {"superseded_by": note.uid})
    rival = integrity.key_rival(space.store, note._replace(fields=records.merged(note.fields, change)))
    keyless = {"key": None, "namespace": None}
    is_conflict = False
    if rival and note.get("superseded_by"):
        change |= keyless
    elif rival and (is_conflict := rival.uid not in replaced and _has_diverged(space, note, rival)):
        change |= {**keyless, f"{CONFLICTS_WITH}:{rival.uid}": True}
    elif rival:
        action.update(rival.uid, {**keyless, "superseded_by": rival.get("superseded_by") or note.uid})
    action.update(note.uid, change)
    return not is_conflict


def _has_diverged(space: Workspace, note: State, rival: State) -> bool:
    if all(note.get(name) == rival.get(name) for name in _CONTENT):
        return False
    uid, version = note.get("based_on", (None, ""))
    if uid != rival.uid:
        return True
    base = journal.fields_at(journal.histories(space.store, [uid])[uid], version)
    return any(base.get(name) != rival.get(name) for name in _CONTENT)

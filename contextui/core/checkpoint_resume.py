"""Picking up from a checkpoint: what was left to do, and what has happened since."""

from dataclasses import dataclass, field, replace

from contextui.core import checkpoint_contents, checkpoints, issues, loading, references
from contextui.core.checkpoint_files import DETACHED
from contextui.core.workspace import Workspace
from contextui.git.worktree import worktree_of
from contextui.model.items import INTERNAL, Checkpoint, Issue
from contextui.model.records import StoredRecord
from contextui.store import conditions, records
from contextui.store.models import Record
from contextui.text import counted, fold, quoted

_OUTCOMES = {
    "closed": "done",
    "dropped": "cancelled",
    "backlog": "deferred",
    "deferred": "deferred",
    "deleted": "deleted",
}
_CARRIED_ISSUES = 20


@dataclass(frozen=True)
class RemainingItem:
    text: str
    id: str | None
    """The issue or thread that tracks it."""
    outcome: str
    """`open`, or what has become of it since: `done`, `deferred`, `cancelled` or `deleted`."""
    is_blocked: bool = field(default=False, metadata=INTERNAL)


@dataclass(frozen=True)
class Resumption:
    checkpoint: Checkpoint
    remaining: list[RemainingItem]
    warnings: list[str]
    file: str | None = None
    """Where it was read from, if the store does not have it."""


def resume(space: Workspace, reference: str | None = None, *, cited: bool = False) -> Resumption:
    """From one in the store. Changes nothing. With `cited`, the lines drafted from notes start with their ids."""
    return resume_from(space, checkpoints.find(space, reference), cited=cited)


def resume_from(space: Workspace, checkpoint: StoredRecord, *, cited: bool = False) -> Resumption:
    """The checkpoint need not be in the store."""
    (item,) = loading.describe(space, Checkpoint, [checkpoint])
    if cited:
        told = checkpoint_contents.sections(space.store, checkpoint, cited=True)
        item = replace(item, decisions=told.decisions, remarks=told.remarks)
    return Resumption(item, remaining(space, checkpoint), warnings(space, checkpoint) + _files_elsewhere(space, item))


def issues_from_remaining(space: Workspace, reference: str) -> list[Issue]:
    """Make an issue of each remaining item that nothing tracks yet."""
    with space.action("issue.create"):
        checkpoint = references.resolve(space, reference, "checkpoint")
        untracked = {fold(item.text): item.text for item in remaining(space, checkpoint) if item.id is None}
        if not untracked:
            space.notices.add("Every remaining item is an issue or a thread already.")
        return [issues.create_issue(space, text) for text in untracked.values()]


def remaining(space: Workspace, checkpoint: StoredRecord) -> list[RemainingItem]:
    items = []
    for text, uid in checkpoint_contents.sections(space.store, checkpoint).remaining:
        state = records.get(space.store, uid) if uid else _tracking(space, checkpoint, text)
        now = _work_state(space, state) if state else "open"
        items.append(RemainingItem(text, state.handle if state else None, _OUTCOMES.get(now, "open"), now == "blocked"))
    return items


def unfinished(space: Workspace) -> list[checkpoint_contents.Line]:
    """What is still open of the latest checkpoint's remaining work, for the next one to carry forward."""
    if (checkpoint := checkpoints.latest(space)) is None:
        return []
    own: list[checkpoint_contents.Line] = []
    issues_left: list[checkpoint_contents.Line] = []
    for text, uid in checkpoint_contents.sections(space.store, checkpoint).remaining:
        state = records.get(space.store, uid) if uid else _tracking(space, checkpoint, text)
        if state is None:
            own.append(text)
        elif state.record == "issue" and _work_state(space, state) not in _OUTCOMES:  # Live threads are drafted anew.
            (issues_left if uid else own).append(checkpoint_contents.quote(state))
    return own + issues_left[:_CARRIED_ISSUES]


def warnings(space: Workspace, checkpoint: StoredRecord) -> list[str]:
    found = []
    branch, commit, here = checkpoint.get("branch"), checkpoint.get("commit"), space.location
    if (None if branch == DETACHED else branch) != here.branch and (branch or commit):
        found.append(f"It was made on {_place(branch)}, and you are on {_place(here.branch)}.")
    if commit and here.commit and not here.commit.startswith(commit):  # A file may abbreviate it.
        found.append(f"HEAD has moved since, from {commit[:7]} to {here.commit[:7]}.")
    for plan in records.where(space.store, "uid", *checkpoint.get("plans", [])):
        if not plan.live or plan.get("status") == "cancelled":
            fate = "cancelled" if plan.live else "deleted"
            found.append(f"The plan {quoted(loading.label(plan))} was {fate} since, and stays so.")
    return found


def _files_elsewhere(space: Workspace, checkpoint: Checkpoint) -> list[str]:
    files, branch, here = checkpoint.git.changed_files, checkpoint.branch, space.location
    if files and branch and branch != here.branch and here.root and (other := worktree_of(here.root, branch)):
        return [f"It had {counted(len(files), 'uncommitted file')}; that branch is in the worktree {other}, not here."]
    return []


def _place(branch: str | None) -> str:
    return f"branch {branch}" if branch and branch != DETACHED else "no branch"


def _tracking(space: Workspace, checkpoint: StoredRecord, text: str) -> StoredRecord | None:
    """The issue or thread with this title, unless it was closed before the checkpoint was made."""
    for state in records.where(space.store, "name", fold(text)):
        if state.record in ("issue", "thread") and state.project == checkpoint.project and state.live:
            closed_before = state.get("status") == "closed" and state.get("updated_at") < checkpoint.get("created_at")
            if not closed_before:
                return state
    return None


def _work_state(space: Workspace, state: StoredRecord) -> str:
    """Of an issue or a thread."""
    if not state.live:
        return "deleted"
    column = conditions.work_state(space) if state.record == "issue" else Record.status
    return str(space.store.value(Record.select(column).where(Record.uid == state.uid)))

"""Resuming from a checkpoint: what was left to do, and what has changed since."""

from collections.abc import Iterator
from dataclasses import field, replace

from contextui.core import checkpoint_storage, checkpoints, issues, loading
from contextui.core.checkpoint_storage import Line
from contextui.core.workspace import Workspace
from contextui.git.worktree import worktree_of
from contextui.model.items import INTERNAL, Checkpoint, Frozen, Issue
from contextui.model.past import Handover
from contextui.model.records import StoredCheckpoint, StoredRecord
from contextui.model.vocabulary import DETACHED
from contextui.store import checkpoint_queries, records
from contextui.text import counted, fold, quoted

_OUTCOMES = {
    "closed": "done",
    "dropped": "cancelled",
    "backlog": "deferred",
    "deferred": "deferred",
    "deleted": "deleted",
}
"""The outcome of a remaining item, by the state of the issue or thread that tracks it. Any other state is open."""
_MAX_CARRIED_ISSUES = 20
"""The most issues that `unfinished_work` carries forward, not counting items that the user wrote."""


class RemainingItem(Frozen):
    """One item of a checkpoint's remaining work."""

    text: str
    id: str | None
    """The id of the issue or thread that tracks it, if any."""
    outcome: str
    """The item's state now: `open`, `done`, `deferred`, `cancelled` or `deleted`."""
    is_blocked: bool = field(metadata=INTERNAL)

    @property
    def remark(self) -> str:
        """How to describe an item that is not open. Work is often deferred before a checkpoint lists it."""
        return self.outcome if self.outcome == "deferred" else f"{self.outcome} since"


class Resumption(Frozen):
    """A checkpoint with the present state of its remaining work, and warnings about what has changed."""

    checkpoint: Checkpoint | None
    """None if there is nothing but a `handover`."""
    remaining: list[RemainingItem]
    warnings: list[str]
    file: str | None
    """The file that the checkpoint was read from, if it is not in the store."""
    handover: Handover | None
    """Where a later conversation stopped, if it left no checkpoint."""


def resume(space: Workspace, reference: str | None = None, *, cited: bool = False) -> Resumption:
    """Resume from a stored checkpoint, changing nothing. With `cited`, drafted lines start with their note's id."""
    return resume_from(space, checkpoints.find(space, reference), cited=cited)


def resume_from(space: Workspace, checkpoint: StoredCheckpoint, *, cited: bool = False) -> Resumption:
    """Like `resume`, for a checkpoint that is already loaded and need not be in the store."""
    (item,) = loading.describe(space, Checkpoint, [checkpoint])
    if cited:
        sections = checkpoint_storage.sections(space.store, checkpoint, cited=True)
        item = replace(item, decisions=sections.decisions, remarks=sections.remarks)
    warnings = change_warnings(space, checkpoint) + _files_elsewhere(space, item)
    return Resumption(item, remaining_work(space, checkpoint), warnings, file=None, handover=None)


def issues_from_remaining(space: Workspace, reference: str) -> list[Issue]:
    """Create an issue for each remaining item that no issue or thread tracks yet."""
    with space.action("issue.create"):
        checkpoint = checkpoints.resolve(space, reference)
        untracked = {fold(item.text): item.text for item in remaining_work(space, checkpoint) if item.id is None}
        if not untracked:
            space.notices.add("Every remaining item is an issue or a thread already.")
        return [issues.create_issue(space, text) for text in untracked.values()]


def remaining_work(space: Workspace, checkpoint: StoredCheckpoint) -> list[RemainingItem]:
    """Return the items of a checkpoint's remaining work, each with its current state."""
    items = []
    for text, _, record in _tracked_work(space, checkpoint):
        state = _work_state(space, record) if record else "open"
        handle = record.handle if record else None
        items.append(RemainingItem(text, handle, _OUTCOMES.get(state, "open"), is_blocked=state == "blocked"))
    return items


def unfinished_work(space: Workspace) -> list[Line]:
    """Return the latest checkpoint's remaining work that is still open, for the next checkpoint to carry forward.

    Threads are left out, because a new checkpoint adds the live threads itself.
    """
    if (checkpoint := checkpoints.latest(space)) is None:
        return []
    written: list[Line] = []
    drafted: list[Line] = []
    for text, is_drafted, record in _tracked_work(space, checkpoint):
        if record is None:
            written.append(text)
        elif record.record == "issue" and _work_state(space, record) not in _OUTCOMES:
            (drafted if is_drafted else written).append(checkpoint_storage.quote(record))
    return written + drafted[:_MAX_CARRIED_ISSUES]


def change_warnings(space: Workspace, checkpoint: StoredCheckpoint) -> list[str]:
    """Return a warning for each change since a checkpoint: another git branch, a moved HEAD, or a plan that is gone."""
    found = []
    branch, commit, here = checkpoint.branch, checkpoint.commit, space.location
    if (None if branch == DETACHED else branch) != here.branch and (branch or commit):
        found.append(f"It was made on {_branch_label(branch)}, and you are on {_branch_label(here.branch)}.")
    if commit and here.commit and not here.commit.startswith(commit):  # A checkpoint file may have a short id.
        found.append(f"HEAD has moved since, from {commit[:7]} to {here.commit[:7]}.")
    for plan in records.where(space.store, "uid", *checkpoint.plans):
        if not plan.live or plan.status == "cancelled":
            outcome = "cancelled" if plan.live else "deleted"
            found.append(f"The plan {quoted(loading.label(plan))} was {outcome} since, and stays so.")
    return found


def _files_elsewhere(space: Workspace, checkpoint: Checkpoint) -> list[str]:
    """Return a warning if the checkpoint's uncommitted files are in another worktree."""
    files, branch, here = checkpoint.git.changed_files, checkpoint.branch, space.location
    if files and branch and branch != here.branch and here.root and (other := worktree_of(here.root, branch)):
        return [f"It had {counted(len(files), 'uncommitted file')}; that branch is in the worktree {other}, not here."]
    return []


def _branch_label(branch: str | None) -> str:
    return f"branch {branch}" if branch and branch != DETACHED else "no branch"


def _tracked_work(space: Workspace, checkpoint: StoredCheckpoint) -> Iterator[tuple[str, bool, StoredRecord | None]]:
    """Yield each remaining item's text, whether it quotes a record, and the issue or thread that tracks it."""
    for text, uid in checkpoint_storage.sections(space.store, checkpoint).remaining:
        yield text, uid is not None, records.get(space.store, uid) if uid else _record_titled(space, checkpoint, text)


def _record_titled(space: Workspace, checkpoint: StoredCheckpoint, text: str) -> StoredRecord | None:
    """Return the issue or thread with this title, unless it was closed before the checkpoint was created."""
    for record in records.where(space.store, "name", fold(text)):
        if record.record in ("issue", "thread") and record.project == checkpoint.project and record.live:
            closed_before = record.status == "closed" and record.updated_at < checkpoint.created_at
            if not closed_before:
                return record
    return None


def _work_state(space: Workspace, record: StoredRecord) -> str:
    """Return an issue's work state or a thread's status."""
    if not record.live:
        return "deleted"
    return checkpoint_queries.work_state(space, record.uid) if record.record == "issue" else record.status

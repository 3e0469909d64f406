"""Writing a planned import into its one action."""

from contextui.core import claims, issues
from contextui.core.workspace import Workspace
from contextui.model.records import StoredRecord
from contextui.store import handles, records
from contextui.store.journal import Transaction
from contextui.transfer.intake import holding
from contextui.transfer.intake.planning import Plan
from contextui.transfer.intake.steps import Step
from contextui.transfer.report import Progress, tracked


def write(space: Workspace, action: Transaction, plan: Plan, progress: Progress | None) -> None:
    # Those that keep their id go first, so that no id made here can be one of theirs.
    # Checkpoints go last, since they freeze what is written before them.
    steps = sorted(plan.steps, key=lambda step: (bool(step.held), "handle" not in step.change))
    for step in tracked(steps, "Writing", progress):
        if step.held:
            step.change |= holding.frozen_fields(space, step)
        if step.state:
            _update(space, action, step, step.state)
        else:
            _create(space, action, step)
    for state in records.where(space.store, "uid", *plan.replanned):
        action.update(state.uid, {"plan": plan.replanned[state.uid], "updated_at": state.get("updated_at")})


def _create(space: Workspace, action: Transaction, step: Step) -> None:
    """Without the caller's session, branch and commit, which are not where the record was made."""
    fields = {"record": step.source.record, "touched_at": action.now, **step.change}
    if "handle" not in fields:
        is_issue = step.source.record == "issue"
        fields["handle"] = issues.new_id(space, step.uid) if is_issue else handles.new_handle(space.store, step.uid)
    action.create(step.uid, fields)


def _update(space: Workspace, action: Transaction, step: Step, state: StoredRecord) -> None:
    # The next import reads the row's time from this one's change, so it must be the source's.
    change = step.change | {name: step.wanted[name] for name in ("updated_at",) if name in step.wanted}
    if state.record == "note":
        change.setdefault("touched_at", action.now)
    action.affirm(step.uid, change)  # The next import needs even the values that the record has already, for its base.
    if change.get("status") == "closed":
        claims.end(space, step.uid, force=True)

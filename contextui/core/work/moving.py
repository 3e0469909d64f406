"""Moving a plan to another project. A record never changes project, so it is made anew there, under its old id."""

from contextui.core import loading, references
from contextui.core.places import elsewhere, projects
from contextui.core.work import claims, trees
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict
from contextui.model.items import Plan
from contextui.model.records import Fields
from contextui.model.vocabulary import ISSUE_LINKS
from contextui.store import records
from contextui.text import quoted


def move_to_project(space: Workspace, reference: str, project: str) -> Plan:
    """`project` is a project's name or id."""
    target = projects.find(space, project)
    if target.uid == space.project:
        raise BadInput(f"{quoted(target.name)} is this project. Name the one that the plan should go to.")
    with elsewhere.in_project(space, target.uid) as there:
        return move_plan(space, reference, there)


def move_plan(space: Workspace, reference: str, there: Workspace) -> Plan:
    """With its issues, all or nothing. The history stays in the old project."""
    there.preload()
    with space.one_step(), space.action("plan.leave") as leaving, there.action("plan.arrive") as arriving:
        plan = references.resolve(space, reference, "plan")
        if there.project == plan.project:
            return loading.load(space, Plan, plan.uid)
        new = {node.uid: space.store.new_uid() for node in trees.grow(space, [plan.uid])[0].walk()}
        for state in records.where(space.store, "uid", *new):
            namesakes = records.where(space.store, "handle", state.handle)
            if any(other.live and other.project == there.project for other in namesakes):
                raise Conflict(f"That project has a record {state.handle} already, so nothing was moved.")
            claims.end(space, state.uid, force=False)
            arriving.create(new[state.uid], _repointed(state.fields, new) | {f"spans:{there.project}": None})
        for kind in ISSUE_LINKS:
            for old, uid in new.items():
                for other in records.linking_to(space.store, kind, old):
                    if other.uid not in new:
                        leaving.update(other.uid, {f"{kind}:{old}": None, f"{kind}:{uid}": True})
        leaving.update_all({uid: {"deleted_at": leaving.now} for uid in new})
    return loading.load(there, Plan, new[plan.uid])


def _repointed(fields: Fields, new: dict[str, str]) -> Fields:
    moved = {}
    for name, value in fields.items():
        kind, _, target = name.partition(":")
        link = f"{kind}:{new[target]}" if target in new else name
        moved[link] = new.get(value, value) if name in ("parent", "plan") else value
    return moved

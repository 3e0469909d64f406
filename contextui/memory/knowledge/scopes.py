"""Where a note holds: in a session, on a context branch, or in the whole project; and so which notes a caller sees."""

import json
from typing import NamedTuple

from contextui.errors import BadInput
from contextui.memory.workspace import Workspace
from contextui.store import records
from contextui.store.mending import CONFLICTS_WITH
from contextui.store.records import State

REPLACES = "replaces"
"""The kind of link from a branch's note to a note outside that it supersedes, for now only on that branch."""

_UNMERGED = (
    "SELECT uid, status, branch FROM record WHERE project = ? AND record = 'branch' AND deleted_at IS NULL "
    "AND status != 'merged' ORDER BY touched_at"
)
_ON_BRANCHES = "SELECT n FROM record WHERE scope IN (SELECT value FROM json_each(?))"
_SHADOWED = f"""
    SELECT other.n FROM record AS own CROSS JOIN record AS other ON other.name = own.name
    WHERE own.scope = ?1 AND own.deleted_at IS NULL AND other.scope IS NULL AND other.record = 'note'
        AND other.project = own.project
        AND (other.namespace IS own.namespace OR (other.namespace IS NULL AND own.namespace GLOB 'git:*'))
    UNION SELECT other.n FROM record AS own CROSS JOIN link ON source = own.uid AND link.kind = '{REPLACES}'
        CROSS JOIN record AS other ON other.uid = target WHERE own.scope = ?1 AND own.deleted_at IS NULL
"""
_CONFLICTS = f"""
    SELECT own.uid, other.uid FROM link
    CROSS JOIN record AS own ON own.uid = source CROSS JOIN record AS other ON other.uid = target
    WHERE link.kind = '{CONFLICTS_WITH}' AND own.project = ? AND own.deleted_at IS NULL AND other.deleted_at IS NULL
        AND own.superseded_by IS NULL AND other.superseded_by IS NULL ORDER BY own.touched_at DESC
"""


class Branches(NamedTuple):
    """The uids of the context branches that are not merged."""

    here: str | None
    elsewhere: list[str]
    abandoned: list[str]


def branches(space: Workspace) -> Branches:
    """An active context branch is in force wherever the git branch that it was started on is checked out."""
    rows = space.store.run(_UNMERGED, [space.project])
    active = {uid: git_branch for uid, status, git_branch in rows if status == "active"}
    here = next((uid for uid, git_branch in active.items() if git_branch == space.location.branch), None)
    return Branches(here, [uid for uid in active if uid != here], [uid for uid, _, _ in rows if uid not in active])


def for_keys(space: Workspace) -> list[str | None]:
    """Where keys are looked up, in order. None is the project."""
    session = space.session()
    return [*filter(None, (session and session.uid, branches(space).here)), None]


def for_saving(space: Workspace, asked: str | None) -> str | None:
    """By default the context branch in force, else the project."""
    if asked == "session":
        if (session := space.session()) is None:
            raise BadInput("There is no session to save into. `contextui session start NAME` starts one.")
        return session.uid
    here = None if asked == "project" else branches(space).here
    if asked == "branch" and here is None:
        raise BadInput("No context branch is in force here. `contextui branch start NAME` starts one.")
    return here


def out_of_sight(space: Workspace, *, but_abandoned: bool = False) -> list[int]:
    """The row numbers of other context branches' notes, and of those that the one in force shadows."""
    here, elsewhere, abandoned = branches(space)
    others = elsewhere if but_abandoned else elsewhere + abandoned
    hidden = space.store.column(_ON_BRANCHES, [json.dumps(others)]) if others else []
    return hidden + (space.store.column(_SHADOWED, [here]) if here else [])


def conflicts(space: Workspace) -> list[tuple[str, str]]:
    """The uids of each note that a merge could not give its key, and of the note that has it. Newest first."""
    return [(own, other) for own, other in space.store.run(_CONFLICTS, [space.project])]


def rivals(space: Workspace) -> dict[str, str]:
    """For each note in a conflict, the id of the other."""
    pairs = {one: other for pair in conflicts(space) for one, other in (pair, pair[::-1])}
    handles = {note.uid: note.handle for note in records.where(space.store, "uid", *pairs)} if pairs else {}
    return {uid: handles[other] for uid, other in pairs.items()}


def owners(space: Workspace, notes: list[State]) -> dict[str, State]:
    """The sessions and the unmerged context branches that these notes are scoped to, by uid."""
    uids = {note.get("scope") for note in notes} - {None}
    found = records.where(space.store, "uid", *uids) if uids else []
    return {owner.uid: owner for owner in found if owner.get("status") != "merged"}

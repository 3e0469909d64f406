"""Where a note holds: in a session, on a context branch, or in the whole project; and so which notes a caller sees."""

import json
import re
from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, BadInput, NextStep
from contextui.model.records import StoredRecord
from contextui.store import records
from contextui.store.repairs import CONFLICTS_WITH
from contextui.text import quoted

REPLACES = "replaces"
"""The kind of link from a branch's note to a note outside that it supersedes, for now only on that branch."""

_LONG_LIVED = r"main|master|trunk|dev|develop|development|staging|production|stable|release([/-].*)?"
# A starter is an actor in one store. An agent, whose instance is not just its name, works for the people there.
_IS_STARTER = """EXISTS (
    SELECT 1 FROM change AS made CROSS JOIN operation AS start ON start.uid = made.operation
    WHERE made.record = owner.uid AND made.replaces = '' AND start.origin = {origin}
        AND (start.actor = {actor} OR (start.instance = start.actor) != ({instance} = {actor})))"""
_UNMERGED = (
    "SELECT uid, status, branch, extra ->> 'personal' FROM record WHERE project = ? AND record = 'branch' "
    "AND deleted_at IS NULL AND status != 'merged' ORDER BY touched_at"
)
_STARTED_BY = f"""
    SELECT 1 FROM record AS owner WHERE uid = ?1 AND {_IS_STARTER.format(origin="?2", actor="?3", instance="?4")}
"""
_SAVED_BY_OTHERS = f"""
    SELECT note.n, note.uid FROM record AS owner CROSS JOIN record AS note ON note.scope = owner.uid
    CROSS JOIN operation AS saving ON saving.uid = (
        SELECT operation.uid FROM change CROSS JOIN operation ON operation.uid = change.operation
        WHERE change.record = note.uid AND (change.replaces = '' OR verb = 'save') ORDER BY change.clock DESC LIMIT 1)
    WHERE owner.uid IN (SELECT value FROM json_each(?)) AND note.deleted_at IS NULL AND note.external_id IS NULL
        AND NOT {_IS_STARTER.format(origin="saving.origin", actor="saving.actor", instance="saving.instance")}
"""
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
    personal: list[str]
    """Those, of any of these, that take only their starter's saves."""


def branches(space: Workspace, *, on: str | None = None) -> Branches:
    """An active context branch is in force on the git branch that it was started on; a personal one, for its starter.

    `on` names another git branch than the present one.
    """
    found = Branches(None, [], [], [])
    for uid, status, git_branch, is_marked in space.store.run(_UNMERGED, [space.project]):
        if is_personal := is_marked or is_shared_by_name(git_branch):
            found.personal.append(uid)
        if status != "active":
            found.abandoned.append(uid)
        elif found.here or git_branch != (on or space.location.branch) or (is_personal and not is_starter(space, uid)):
            found.elsewhere.append(uid)
        else:
            found = found._replace(here=uid)
    return found


def is_shared_by_name(git_branch: str | None) -> bool:
    """Whether a git branch is one where everyone works, to judge by its name. So is having none."""
    return git_branch is None or bool(re.fullmatch(_LONG_LIVED, git_branch))


def is_starter(space: Workspace, branch: str) -> bool:
    return bool(space.store.run(_STARTED_BY, [branch, space.project, *space.actor]))


def misplaced_notes(space: Workspace, known: Branches) -> dict[int, str]:
    """Notes that others than its starter saved on a personal or abandoned branch, which belong to the project.

    They come from a store that had not heard of the abandonment, or that has no personal branches. By row number.
    """
    closed = [*known.personal, *known.abandoned]
    return dict(space.store.run(_SAVED_BY_OTHERS, [json.dumps(closed)])) if closed else {}


def lookup_order(space: Workspace) -> list[str | None]:
    """Where keys are looked up, in order. None is the project."""
    session = space.session()
    return [*filter(None, (session and session.uid, branches(space).here)), None]


def for_saving(space: Workspace, asked: str | None) -> str | None:
    """By default the context branch in force, else the project."""
    if asked == "session":
        if (session := space.session()) is None:
            raise BadInput(
                "There is no session to save into.", NextStep("{} starts one.", Action("session.start", "NAME"))
            )
        return session.uid
    here = None if asked == "project" else branches(space).here
    if asked == "branch" and here is None:
        raise BadInput(
            "No context branch is in force here.", NextStep("{} starts one.", Action("branch.start", "NAME"))
        )
    if here and not asked and not is_starter(space, here):
        (branch,) = records.where(space.store, "uid", here)
        space.notices.add(
            f"This is on {branch.get('actor')}'s context branch {quoted(branch.get('title'))}, and is seen only on "
            "this git branch until that is merged. Save with the scope project to share it now."
        )
    return here


def hidden_rows(space: Workspace, *, but_abandoned: bool = False) -> list[int]:
    """The row numbers of other context branches' notes, and of those that the one in force shadows."""
    known = here, elsewhere, abandoned, _ = branches(space)
    others = elsewhere if but_abandoned else elsewhere + abandoned
    hidden = space.store.column(_ON_BRANCHES, [json.dumps(others)]) if others else []
    hidden = list({*hidden} - misplaced_notes(space, known).keys()) if hidden else []
    return hidden + (space.store.column(_SHADOWED, [here]) if here else [])


def key_conflicts(space: Workspace) -> list[tuple[str, str]]:
    """The uids of each note that a merge could not give its key, and of the note that has it. Newest first."""
    return [(own, other) for own, other in space.store.run(_CONFLICTS, [space.project])]


def conflicting_ids(space: Workspace) -> dict[str, str]:
    """For each note in a conflict, the id of the other."""
    pairs = {one: other for pair in key_conflicts(space) for one, other in (pair, pair[::-1])}
    handles = {note.uid: note.handle for note in records.where(space.store, "uid", *pairs)} if pairs else {}
    return {uid: handles[other] for uid, other in pairs.items()}


def owners(space: Workspace, notes: list[StoredRecord]) -> dict[str, StoredRecord]:
    """The sessions and the unmerged context branches that these notes are scoped to, by uid."""
    uids = {note.get("scope") for note in notes} - {None}
    found = records.where(space.store, "uid", *uids) if uids else []
    return {owner.uid: owner for owner in found if owner.get("status") != "merged"}


GIT_NAMESPACE = "git:"
"""Begins the namespaces of git branches, which have no name of their own."""


class Namespace(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    """A new note gets the first. Notes of these kinds count as in it, however they were saved."""


def has_named_namespace(note: StoredRecord) -> bool:
    return not note.get("namespace", GIT_NAMESPACE).startswith(GIT_NAMESPACE)


def save_candidates(
    holders: list[StoredRecord], namespace: Namespace | None, kind: str | None = None
) -> list[StoredRecord]:
    """Of the notes with a key, those that a save may mean. Without a namespace, the kind picks among named ones."""
    if namespace:
        return [note for note in holders if note.get("kind") in namespace.kinds]
    if any(has_named_namespace(note) and note.get("kind") == kind for note in holders):
        return [note for note in holders if not has_named_namespace(note) or note.get("kind") == kind]
    return holders


def sole_named_note(holders: list[StoredRecord], scope: str | None) -> StoredRecord | None:
    """The one note of a scope that has the key in a named namespace."""
    named = [note for note in holders if note.get("scope") == scope and has_named_namespace(note)]
    if len(named) > 1:
        listed = " and ".join(f"the {note.get('kind')} {note.handle}" for note in named)
        raise Ambiguous(f"The key {quoted(named[0].get('key'))} names {listed}. Give the kind, or edit one by its id.")
    return named[0] if named else None

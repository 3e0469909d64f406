"""One scope as a table of keys: the caller's session or the project, with no falling back from one to the other.

A session's table is the same on every git branch, and in every project that the session spans.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

from contextui.core import deletion, derived, edits, fields, filters, integrity, loading
from contextui.core.checkpointing import checkpoints
from contextui.core.derived import Sql
from contextui.core.knowledge import namespaces, notes, scopes
from contextui.core.loading import Listing
from contextui.core.places import elsewhere
from contextui.core.references import branch_namespace
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.items import Checkpoint, Note
from contextui.store import records
from contextui.store.journal import Transaction
from contextui.store.models import Record
from contextui.text import fold

Scope = Literal["session", "project"]


def listing(space: Workspace, scope: Scope, filter: str = "") -> Listing[Note]:
    """Newest first. Of the project's notes only those with a key; of a session's, all."""
    terms = (filters.holds(space, term) for term in filters.read(space, filter).terms)
    has_key = [Record.key.is_null(False)] if scope == "project" else []
    return Listing.of(space, Note, filters.all_of([_within(space, scope), *has_key, *terms]))


def find(space: Workspace, scope: Scope, key: str) -> Note | None:
    """A note without a key answers to its id."""
    named = (Record.name == fold(fields.stored_key(space, key))) | (Record.handle == key.strip()) & Record.key.is_null()
    nearest = (Record.namespace >> branch_namespace(space)).desc(), Record.namespace.is_null(False)
    found = Listing.of(space, Note, _within(space, scope) & named, *nearest, Record.touched_at.desc())
    return found[0] if found else None


def save(space: Workspace, scope: Scope, key: str, values: Mapping[str, Any], **defaults: str) -> notes.Saved:
    """`values` are named as in `notes.NoteOptions`. `defaults` fill their gaps, unless the text is unchanged."""
    if not key.strip():
        raise BadInput("The key is empty. Give it some text.")
    old = find(space, scope, key)
    if not old or old.body != values["body"]:
        values = {**values, **{name: values.get(name) or value for name, value in defaults.items()}}
    with elsewhere.in_project(space, old.project_uid if old else space.project) as home:
        draft = notes.draft(home, {**values, "key": key, "scope": scope})
        with home.action("save") as action:
            if old:
                _share_among_branches(action, old.uid)
            ((uid, created),) = notes.write_drafts(home, [draft])
            _share_among_branches(action, uid)
    return notes.Saved(loading.load(space, Note, uid), created)


def update(space: Workspace, note: Note, values: Mapping[str, Any]) -> Note:
    with elsewhere.in_project(space, note.project_uid) as home:
        cited = edits.read_cited(home, [note.uid], values)
        with home.action("edit") as action:
            edits.edit(home, note.uid, values, cited=cited)
            _share_among_branches(action, note.uid)
    return loading.load(space, Note, note.uid)


def delete(space: Workspace, scope: Scope, key: str) -> Note | None:
    if note := find(space, scope, key):
        with elsewhere.in_project(space, note.project_uid) as home:
            deletion.delete(home, [note.uid])
    return note


def tag(space: Workspace, chosen: Sequence[Note], *, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
    for project, own in groupby(sorted(chosen, key=lambda note: note.project_uid), lambda note: note.project_uid):
        with elsewhere.in_project(space, project) as home:
            edits.tag(home, [note.uid for note in own], add=add, remove=remove)


def checkpoint(space: Workspace, name: str, filter: str = "", *, summary: str | None = None) -> Checkpoint:
    """Freeze those of the session's own notes that match."""
    given = checkpoints.draft(space, name, summary=summary)
    with space.action("checkpoint.create") as action:
        held = records.where(space.store, "uid", *listing(space, "session", filter).uids)
        session = space.session()
        assert session  # `listing` has refused otherwise.
        if not held:
            space.notice("It holds no notes.")
        made = checkpoints.write(space, action, given | {"selection": [f"context:{session.handle} {filter}"]}, held)
    return checkpoints.finished(space, made)


def _within(space: Workspace, scope: Scope) -> Sql:
    owner = scopes.for_saving(space, scope)
    place = Record.scope == owner if owner else derived.in_project(space, "note") & Record.scope.is_null()
    return place & Record.deleted_at.is_null() & Record.superseded_by.is_null() & ~derived.is_expired(space)


def _share_among_branches(action: Transaction, uid: str) -> None:
    """A session's `progress` key would otherwise have one note for each git branch."""
    note = action.update(uid, {})
    shared = note._replace(fields=records.merged(note.fields, {"namespace": None}))
    is_by_branch = note.get("namespace", "").startswith(namespaces.GIT)
    if note.get("scope") and is_by_branch and not integrity.key_rival(action.store, shared):
        action.update(uid, {"namespace": None})

"""Deleting a project. It stays on record, for undo, and is listed again once anything is written to it.

Unless it is deleted everywhere, the deletion stays in this store, and the project's remotes are left alone until one
is added again.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from peewee import SQL, fn

from contextui.core import cleaning, deletion, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.errors import Action, NextStep, NotFound
from contextui.model.items import Project
from contextui.model.vocabulary import RECORDS
from contextui.store import conditions, meta_keys, operations, project_queries, records, replay
from contextui.store.conditions import Sql
from contextui.store.models import Record
from contextui.text import counted, quoted


def current(space: Workspace) -> Project | None:
    return loading.load(space, Project, space.project) if space.project else None


def listing(space: Workspace) -> Listing[Project]:
    is_project = Record.record == SQL("'project'")  # A literal uses the index.
    return Listing.of(space, Project, is_project & is_listed(), Record.name)


def find(space: Workspace, reference: str) -> Project:
    return loading.load(space, Project, references.resolve(space, reference, "project", anywhere=True).uid)


def update(
    space: Workspace, *, name: str | None = None, description: str | None = None, prefix: str | None = None
) -> Project:
    """Existing issues keep their ids when the prefix changes."""
    given = cleaning.clean(space, "project", {"name": name, "description": description, "prefix": prefix})
    with space.action("edit") as action:
        action.update(space.project, given)
    return loading.load(space, Project, space.project)


def delete(space: Workspace, reference: str, *, everywhere: bool = False) -> Project:
    """Any project, as an undo step of the caller's own. `project_removal.remove` says what goes."""
    project = find(space, reference)
    if project.uid not in listing(space).uids:
        raise NotFound(f"The project {quoted(project.name)} is deleted already. Name another.")
    with in_project(space, project.uid) as there, space.one_step():
        gone = delete_contents(there, everywhere=everywhere)
        if there.has_remotes and everywhere:
            space.notices.add("Your teammates lose it too, once you and they have synced.")
        elif there.has_remotes:
            space.notices.add("It is deleted on this machine only, and does not sync until you add a remote again.")
    if counts := [counted(gone[sort], sort) for sort in RECORDS if gone[sort]]:
        space.notices.add(f"With it went {', '.join(counts)}.", NextStep("{} brings it all back.", Action("undo")))
    return replace(project, deleted=True)


def link(space: Workspace, reference: str) -> Project:
    """Attach this folder, such as a second clone, to an existing project."""
    project, former = find(space, reference), current(space)
    with space.store.transaction():
        space.attach(project.uid)
    if former and former.uid != project.uid:
        space.notices.add(f"What was saved here before stays in project {former.id}; linking to that goes back.")
    return loading.load(space, Project, project.uid)


def delete_contents(space: Workspace, *, everywhere: bool = False) -> Counter[str]:
    """Delete its notes, threads, plans and issues. Sessions stay, with their own notes and the checkpoints.

    Returns how many there were of each sort, sessions too.
    """
    with space.action("project.delete") as action:
        action.kind = "edit" if everywhere else "local"
        space.store.set_meta(_disconnection(space.project), None if everywhere else action.uid)
        own_sessions = space.store.column(Record.select(Record.uid).where(project_queries.belonging(space, "session")))
        owner = Record.alias()
        is_a_sessions = fn.EXISTS(owner.select(SQL("1")).where(owner.uid == Record.scope, owner.record == "session"))
        query = Record.select(Record.uid, Record.record).where(
            conditions.live(space, "note") & ~is_a_sessions
            | conditions.live(space, "thread")
            | conditions.live(space, "plan")
            | conditions.live(space, "issue")
        )
        sorts: dict[str, str] = dict(space.store.run(query))
        deletion.soft_delete(space, action, list(sorts))
        action.update_all({uid: {f"spans:{space.project}": None} for uid in own_sessions})
        action.update(space.project, {"removed_at": action.now})
    return Counter(sorts.values()) + Counter(session=len(own_sessions))


def is_disconnected(space: Workspace) -> bool:
    """Whether it has been deleted in this store since its remotes were added."""
    return bool(space.store.get_meta(_disconnection(space.project)) and _local_deletions(space))


def reconnect(space: Workspace) -> None:
    space.store.set_meta(_disconnection(space.project), None)


def rejoin(space: Workspace, *, is_known_there: bool) -> None:
    """Stores that sync have the same records, so a local deletion ends before a sync.

    What others have too comes back. If nobody else has ever had the project, it becomes an ordinary deletion.
    """
    store, project = space.store, space.project
    if not _local_deletions(space):
        return
    space.preload()
    with store.transaction():
        has_guests = any(not stream.endswith(project) for stream in operations.positions(store, project))
        is_shared = is_known_there or has_guests or any(operations.shared_positions(store, project).values())
        for operation in _local_deletions(space):
            changed = replay.local_changes(store, operation)
            states = records.where(store, "uid", *changed.keys() - {project})
            with space.action("undo", automatic=True) as action:
                action.kind, action.reverts = "local", operation
            if not is_shared:
                with space.action("delete", automatic=True) as action:
                    action.may_break_rules = True
                    action.update_all({one.uid: {name: one.get(name) for name in changed[one.uid]} for one in states})
    if is_shared:
        space.notices.add(
            "The project had been deleted on this machine. Others have it too, so syncing brings it back."
        )


def revive(space: Workspace) -> None:
    with space.action("edit") as action:
        action.update(space.project, {"removed_at": None})


def is_listed() -> Sql:
    """For projects. Pausing or ending a session is no new use of one."""
    removed_at, other = fn.json_extract(Record.extra, "$.removed_at"), Record.alias()
    used_since = other.select(SQL("1")).where(
        other.project == Record.uid,
        other.deleted_at.is_null(),
        (other.touched_at > removed_at) | (other.record != "session") & (other.updated_at > removed_at),
    )
    return removed_at.is_null() | fn.EXISTS(used_since)


def _local_deletions(space: Workspace) -> list[str]:
    """The operations of those that are in force, newest first."""
    history = replay.histories(space.store, [space.project]).get(space.project, [])
    return [entry.operation for entry in reversed(history) if entry.replaces == operations.LOCAL]


def _disconnection(project: str) -> str:
    return meta_keys.DISCONNECTED + project


@contextmanager
def in_project(space: Workspace, project: str) -> Iterator[Workspace]:
    """By the project's uid. The caller stays in their session."""
    other = space
    if project != space.project:
        session = space.session()
        other = Workspace(
            space.store, space.directory, actor=space.actor, session=session and session.handle, project=project
        )
    with _through(space, other) as there:
        yield there


@contextmanager
def _through(space: Workspace, other: Workspace) -> Iterator[Workspace]:
    if other is space:
        yield space
        return
    _ = other.location, other.anchor, other.settings.chosen  # Read now, in case an action of `space` takes the lock.
    with space.delegate_to(other) as there:
        yield there

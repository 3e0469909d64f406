"""Projects: listing, editing, linking and deleting them. `Workspace` creates one at the first write in a folder.

A deleted project keeps its record, so that the deletion can be undone, and is listed again once anything is written to
it. Unless it is deleted everywhere, the deletion is local to this store, and the project stops syncing until a remote
is added again.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from contextui.core import cleaning, deletion, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.errors import Action, ContextuiError, NextStep, NotFound
from contextui.model.items import Project
from contextui.model.vocabulary import RECORDS
from contextui.store import meta_keys, operations, project_queries, records, replay
from contextui.text import counted, quoted


def current(space: Workspace) -> Project | None:
    """Return the workspace's project, or None if nothing has been saved here yet."""
    return loading.load(space, Project, space.project) if space.project else None


def listing(space: Workspace) -> Listing[Project]:
    """Return the store's projects by name, without the deleted ones."""
    return Listing(space, Project, project_queries.listed_projects(space.store))


def find(space: Workspace, reference: str) -> Project:
    """Return the project with this name or id."""
    return loading.load(space, Project, references.resolve(space, reference, "project", anywhere=True).uid)


def update(
    space: Workspace, *, name: str | None = None, description: str | None = None, prefix: str | None = None
) -> Project:
    """Change the given fields of the project. Existing issues keep their ids when the prefix changes."""
    given = cleaning.clean(space, "project", {"name": name, "description": description, "prefix": prefix})
    with space.action("edit") as action:
        action.update(space.project, given)
    return loading.load(space, Project, space.project)


def link(space: Workspace, reference: str) -> Project:
    """Attach this folder, such as a second clone, to an existing project."""
    project, former = find(space, reference), current(space)
    with space.store.transaction():
        space.attach(project.uid)
    if former and former.uid != project.uid:
        space.notices.add(f"What was saved here before stays in project {former.id}; linking to that goes back.")
    return loading.load(space, Project, project.uid)


def workspace_in(space: Workspace, project: str, preferred: Path | None = None) -> Workspace:
    """Return a workspace in one of a project's folders, or one without git state if none of them is left."""
    known = map(Path, loading.load(space, Project, project).folders)
    for folder in filter(None, (preferred, space.directory, *known)):
        with suppress(ContextuiError, OSError):
            if folder.is_dir() and (there := space.moved_to(folder)).project == project:
                return there
    return space.fresh(project=project)


@contextmanager
def in_project(space: Workspace, project: str) -> Iterator[Workspace]:
    """Yield a workspace for the project with this uid, in which the caller keeps their session."""
    if project == space.project:
        yield space
        return
    session = space.session()
    other = Workspace(
        space.store, space.directory, actor=space.actor, session=session and session.handle, project=project
    )
    other.preload()  # An action of `space` may take the write lock before `other` is first used.
    with space.delegate_to(other):
        yield other


def delete(space: Workspace, reference: str, *, everywhere: bool = False) -> Project:
    """Delete the named project as one undo step. `delete_contents` says which of its records are deleted with it."""
    project = find(space, reference)
    if project.uid not in project_queries.listed_projects(space.store):
        raise NotFound(f"The project {quoted(project.name)} is deleted already. Name another.")
    with in_project(space, project.uid) as there, space.one_step():
        deleted = delete_contents(there, everywhere=everywhere)
        if there.has_remotes and everywhere:
            space.notices.add("Your teammates lose it too, once you and they have synced.")
        elif there.has_remotes:
            space.notices.add("It is deleted on this machine only, and does not sync until you add a remote again.")
    if counts := [counted(deleted[record], record) for record in RECORDS if deleted[record]]:
        space.notices.add(f"With it went {', '.join(counts)}.", NextStep("{} brings it all back.", Action("undo")))
    return replace(project, deleted=True)


def delete_contents(space: Workspace, *, everywhere: bool = False) -> Counter[str]:
    """Delete the project's notes, threads, plans and issues, and return how many there were of each type.

    Unless `everywhere` is set, the deletion stays in this store and the project stops syncing. Sessions are detached
    from the project and counted, but not deleted. Their own notes, and all checkpoints, are also kept.
    """
    with space.action("project.delete") as action:
        action.kind = "edit" if everywhere else "local"
        space.store.set_meta(meta_keys.DISCONNECTED + space.project, None if everywhere else action.uid)
        own_sessions = project_queries.sessions(space)
        types = project_queries.deleted_with_project(space)
        deletion.soft_delete(space, action, list(types))
        action.update_all({uid: {f"spans:{space.project}": None} for uid in own_sessions})
        action.update(space.project, {"removed_at": action.now})
    return Counter(types.values()) + Counter(session=len(own_sessions))


def is_disconnected(space: Workspace) -> bool:
    """Return whether the project has been deleted in this store since its remotes were added."""
    return bool(space.store.get_meta(meta_keys.DISCONNECTED + space.project) and _local_deletions(space))


def reconnect(space: Workspace) -> None:
    """Let a project that was deleted in this store sync again."""
    space.store.set_meta(meta_keys.DISCONNECTED + space.project, None)


def rejoin(space: Workspace, *, is_known_there: bool) -> None:
    """Resolve any deletion of the project that was local to this store.

    Call this before a sync, since stores that sync must have the same records.

    If other stores have the project, its records come back. Otherwise the deletion becomes an ordinary, shared one.
    """
    store, project = space.store, space.project
    if not _local_deletions(space):
        return
    space.preload()
    with store.transaction():
        has_other_writers = any(not stream.endswith(project) for stream in operations.positions(store, project))
        is_shared = is_known_there or has_other_writers or any(operations.shared_positions(store, project).values())
        for operation in _local_deletions(space):
            changed = replay.local_changes(store, operation)
            states = records.where(store, "uid", *changed.keys() - {project})
            with space.action("undo", automatic=True) as action:
                action.kind, action.reverts = "local", operation
            if not is_shared:
                with space.action("delete", automatic=True) as action:
                    action.may_break_rules = True
                    action.update_all(
                        {old.uid: {name: old.fields.get(name) for name in changed[old.uid]} for old in states}
                    )
    if is_shared:
        space.notices.add(
            "The project had been deleted on this machine. Others have it too, so syncing brings it back."
        )


def revive(space: Workspace) -> None:
    """Make a deleted project appear in listings again, without restoring its records."""
    with space.action("edit") as action:
        action.update(space.project, {"removed_at": None})


def _local_deletions(space: Workspace) -> list[str]:
    """Return the operations that deleted the project in this store and are not undone, newest first."""
    history = replay.histories(space.store, [space.project]).get(space.project, [])
    return [entry.operation for entry in reversed(history) if entry.replaces == operations.LOCAL]

"""Queries about projects, their folders and their sessions. The folder lookups are SQL text: every command runs one."""

from collections.abc import Collection

from peewee import SQL, fn

from contextui.store import conditions
from contextui.store.conditions import Sql, View
from contextui.store.database import Store
from contextui.store.models import Folder, Link, Operation, Record, each, literal

LEFT_HOME = "left_home"
"""The field that marks a session as removed from the project that stores it."""
FolderRow = tuple[str | None, str | None, str]
"""A folder's path, the token that identifies its repository even after a move, and its project's uid."""


def belonging(view: View, record: str) -> Sql:
    """Match the undeleted records of one type that belong to the project.

    A session or issue can belong to several projects. It is stored in one, and has a `spans` link to each other.
    """
    own = Record.select(Record.uid).where(
        conditions.live(view, record),
        fn.json_extract(Record.extra, f"$.{LEFT_HOME}").is_null() if record == "session" else SQL("1"),
    )
    spanning = Link.select(Link.source).where(Link.kind == "spans", Link.target == view.project)
    return Record.uid.in_(own + spanning) & (Record.record == record) & Record.deleted_at.is_null()


def sessions(view: View) -> list[str]:
    """Return the uids of the sessions that belong to the project, last resumed first."""
    return conditions.select_uids(view.store, belonging(view, "session"))


def listed_projects(store: Store) -> list[str]:
    """Return the uids of the projects, by name. A deleted one is left out unless it has been used since."""
    removed_at, other = fn.json_extract(Record.extra, "$.removed_at"), Record.alias()
    used_since = other.select(SQL("1")).where(
        other.project == Record.uid,
        other.deleted_at.is_null(),
        # Pausing or ending a session updates it, but does not count as using the project.
        (other.touched_at > removed_at) | (other.record != "session") & (other.updated_at > removed_at),
    )
    is_listed = (Record.record == literal("project")) & (removed_at.is_null() | fn.EXISTS(used_since))
    return conditions.select_uids(store, is_listed, Record.name)


def deleted_with_project(view: View) -> dict[str, str]:
    """Return the uid and type of each record that deleting the project deletes."""
    owner = Record.alias()
    is_in_session = fn.EXISTS(owner.select(SQL("1")).where(owner.uid == Record.scope, owner.record == "session"))
    query = Record.select(Record.uid, Record.record).where(
        conditions.live(view, "note") & ~is_in_session
        | conditions.live(view, "thread")
        | conditions.live(view, "plan")
        | conditions.live(view, "issue")
    )
    return dict(view.store.run(query))


def first_and_last_commits(store: Store, project: str) -> set[str]:
    """Return the first and the last commit at which something was written to the project."""
    commits = Operation.select(Operation.commit).where(Operation.project == project, Operation.commit.is_null(False))
    ends = (store.value(commits.order_by(order).limit(1)) for order in (Operation.n, Operation.n.desc()))
    return set(filter(None, ends))


def all_folders(store: Store) -> list[FolderRow]:
    return store.run("SELECT path, token, project FROM folder")


def find_folders(store: Store, path: str, token: str | None) -> list[FolderRow]:
    """Return the folders that have this path or this token."""
    return store.run("SELECT path, token, project FROM folder WHERE path = ? OR token = ?", [path, token])


def folder_paths(store: Store, project: str) -> list[str]:
    """Return the paths of a project's folders on this machine."""
    return store.column(Folder.select(Folder.path).where(Folder.project == project, Folder.path.is_null(False)))


def paths_with_token(store: Store, token: str) -> list[str]:
    """Return the paths at which the repository with this token has been seen, oldest first."""
    query = Folder.select(Folder.path).where(Folder.token == token, Folder.path.is_null(False))
    return store.column(query.order_by(SQL("rowid")))


def add_folder(store: Store, path: str, token: str | None, project: str, *, replacing: Collection[str]) -> None:
    """Record a project's folder, and forget the `replacing` paths of the same token."""
    # The folder that had this path may only have moved, so its token must still lead to its project.
    store.run(Folder.update(path=None).where(Folder.path == path))
    store.run(Folder.delete().where(Folder.token == token, Folder.path.is_null() | Folder.path.in_(each(replacing))))
    store.run(Folder.insert(path=path, token=token, project=project))

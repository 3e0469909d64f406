"""Decides which project a folder belongs to.

A folder is recognised by its path and by a token that moves with it. The token is a file in the git folder or, outside
git, an extended attribute or the folder's birth time; the working tree is never touched. A copy of a repository has the
same token, and belongs to the same project only while it has the same origin.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from contextui.errors import BadInput
from contextui.git.location import Location, has_any_commit, origin_id
from contextui.store import meta_keys, project_queries
from contextui.store.database import Store

_TOKEN_FILE = "contextui-id"
_TOKEN_ATTRIBUTE = "user.contextui.id"
_NO_GIT_PREFIX = "folder:"


class Anchor(NamedTuple):
    """The folder that identifies a project. All the worktrees of a repository share one anchor."""

    path: Path
    git_dir: Path | None

    @property
    def name(self) -> str:
        folder = self.path.parent if self.path.name == ".bare" else self.path
        return _printable(folder.name).removesuffix(".git") or "project"


class Match(NamedTuple):
    """The result of looking up a folder's project. `project` is None if the folder has no project yet."""

    anchor: Anchor
    project: str | None
    recorded: bool = False
    """Whether the `folder` table already has this path, token and project."""
    copy_of: str | None = None
    """For a copied repository with a different origin and no project yet, the project of the original."""


class _Repository(NamedTuple):
    """The details that distinguish a repository from its copies, which have the same token."""

    path: str
    inode: int | None
    origin: str | None


def find(store: Store, location: Location, *, ask_git: bool = True) -> Match:
    """Return the project of the folder or, outside git, of the nearest folder above it that has one."""
    anchors = list(_anchors(location))
    for anchor in anchors:
        path, token = _printable(str(anchor.path)), _read_token(anchor)
        rows = project_queries.find_folders(store, path, token)
        rows = sorted(rows, key=lambda row: (row[1] != token, row[0] != path))
        relation = _relation(store, anchor, token)
        if relation == "separate":
            own = next((project for _, known_token, project in rows if known_token is None), None)
            return Match(anchor, own, copy_of=rows[0][2] if rows and not own else None)
        for known_path, known_token, project in rows:
            if known_token == token:
                return Match(anchor, project, recorded=known_path == path and relation == "known")
            was_outside_git = known_token is None or known_token.startswith(_NO_GIT_PREFIX)
            if was_outside_git or not anchor.git_dir or (ask_git and _is_a_new_clone(store, location, project)):
                return Match(anchor, project)
    return Match(anchors[0], None)


def attach(store: Store, anchor: Anchor, project: str) -> None:
    """Record that a folder belongs to a project, and give it a token if it needs one."""
    token = _read_token(anchor) or _write_token(anchor, store.new_uid())
    if _relation(store, anchor, token) == "separate":
        own = _write_token(anchor, store.new_uid())
        token = None if own == token else own
    if _relation(store, anchor, token) == "changed":
        store.set_meta(f"{meta_keys.REPOSITORY}{token}", json.dumps(_describe(anchor)))
    known_paths = project_queries.paths_with_token(store, token) if token else []
    missing = [path for path in known_paths if not Path(path).exists()]
    project_queries.add_folder(store, _printable(str(anchor.path)), token, project, replacing=missing)


def holds_home(folder: Path) -> bool:
    """Return whether a folder is the user's home folder, one above that, or the root of a drive."""
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (Path.home raises where there is none)
    return home.is_relative_to(folder) or folder == folder.parent


def refuse_symlink(root: Path, path: Path) -> None:
    """Refuse to write to `path` if it is a symbolic link, or is reached through one that is inside `root`.

    The author of a repository could point such a link at any of the user's files.
    """
    real_root = os.path.realpath(root)
    for part in (path, *path.parents):
        is_link = os.path.islink(part)  # noqa: PTH114 (never raises)
        if is_link and (part == path or Path(os.path.realpath(part.parent)).is_relative_to(real_root)):
            raise BadInput(f"{part} is a symbolic link, so nothing was written. Remove it, or name another place.")


def _anchors(location: Location) -> Iterator[Anchor]:
    if git_dir := location.common_dir:
        yield Anchor(git_dir.parent if git_dir.name == ".git" else git_dir, git_dir)
        return
    yield Anchor(location.directory, None)
    for parent in location.directory.parents:
        if not holds_home(parent):
            yield Anchor(parent, None)


def _relation(store: Store, anchor: Anchor, token: str | None) -> Literal["known", "changed", "separate"]:
    """Return how a folder relates to the repository for which its token was created.

    The result is `changed` if the folder is that repository but has moved or has a new origin, `separate` if it is a
    copy with another origin, and otherwise `known`. This does not run git, so it is safe under the write lock.
    """
    if not (anchor.git_dir and token):
        return "known"
    here = _describe(anchor)
    if recorded := store.get_meta(meta_keys.REPOSITORY + token):
        first = _Repository(*json.loads(recorded))
    else:  # Stores of format 1 recorded only the paths.
        path = next(iter(project_queries.paths_with_token(store, token)), None)
        first = _Repository(path or here.path, None, None)
    if here.path == first.path:
        return "known" if here == first else "changed"
    folder = Path(first.path)
    original = Anchor(folder, folder / ".git" if os.path.isdir(folder / ".git") else folder)  # noqa: PTH112 (never raises)
    if _read_token(original) == token and (there := _describe(original)).inode != here.inode:
        origins = {there.origin, first.origin} if recorded else {there.origin}
        return "known" if here.origin in origins else "separate"
    # A move keeps the inode, unless it is to another file system.
    return "changed" if not recorded or here.inode == first.inode or here.origin == first.origin else "separate"


def _describe(anchor: Anchor) -> _Repository:
    git_dir, inode = anchor.git_dir or anchor.path, None
    with suppress(OSError):
        inode = git_dir.stat().st_ino
    return _Repository(_printable(str(anchor.path)), inode, origin_id(git_dir))


def _is_a_new_clone(store: Store, location: Location, project: str) -> bool:
    """Return whether the repository at a project's old path is a new clone of it, rather than an unrelated one."""
    return has_any_commit(location.directory, project_queries.first_and_last_commits(store, project))


def _read_token(anchor: Anchor) -> str | None:
    with suppress(OSError, ValueError):
        if anchor.git_dir:
            return (anchor.git_dir / _TOKEN_FILE).read_text().strip() or None
        if sys.platform == "linux":
            return os.getxattr(anchor.path, _TOKEN_ATTRIBUTE).decode()
        else:  # noqa: RET505 (mypy skips only whole branches of a platform check)
            status = anchor.path.stat()
            return f"{_NO_GIT_PREFIX}{status.st_ino}:{getattr(status, 'st_birthtime', status.st_ctime)}"
    return None


def _write_token(anchor: Anchor, token: str) -> str | None:
    with suppress(OSError):  # Some sandboxes make .git read-only; the path alone then identifies it.
        if anchor.git_dir:
            (anchor.git_dir / _TOKEN_FILE).write_text(token + "\n")
        elif sys.platform == "linux":
            os.setxattr(anchor.path, _TOKEN_ATTRIBUTE, (_NO_GIT_PREFIX + token).encode())
    return _read_token(anchor)


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")

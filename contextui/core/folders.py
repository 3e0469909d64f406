"""Which project a folder belongs to.

A folder is known by its path and by a token that moves with it: a file in the git folder or,
outside git, the folder's birth time or an extended attribute. The working tree is never touched.
A copy of a repository has the same token, and belongs to the same project only while it has the same origin.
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
from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.store.models import Folder, Operation

_TOKEN_FILE = "contextui-id"
_TOKEN_ATTRIBUTE = "user.contextui.id"
_PLAIN = "folder:"


class Anchor(NamedTuple):
    """The folder that stands for a project: one for all of a repository's worktrees."""

    path: Path
    git_dir: Path | None

    @property
    def name(self) -> str:
        folder = self.path.parent if self.path.name == ".bare" else self.path
        return _printable(folder.name).removesuffix(".git") or "project"


class Match(NamedTuple):
    anchor: Anchor
    project: str | None
    recorded: bool = False
    """Whether the table already says exactly this."""
    copy_of: str | None = None
    """The project that it was copied from, if it has another origin and no project of its own yet."""


class _Repository(NamedTuple):
    """What tells the repository that a token was made for from its copies."""

    path: str
    inode: int | None
    origin: str | None


def find(store: Store, location: Location, *, ask_git: bool = True) -> Match:
    anchors = list(_anchors(location))
    for anchor in anchors:
        path, token = _printable(str(anchor.path)), _read_token(anchor)
        rows = store.run("SELECT path, token, project FROM folder WHERE path = ? OR token = ?", [path, token])
        rows = sorted(rows, key=lambda row: (row[1] != token, row[0] != path))
        standing = _standing(store, anchor, token)
        if standing == "separate":
            own = next((project for _, known_token, project in rows if known_token is None), None)
            return Match(anchor, own, copy_of=rows[0][2] if rows and not own else None)
        for known_path, known_token, project in rows:
            if known_token == token:
                return Match(anchor, project, recorded=known_path == path and standing == "known")
            was_plain = known_token is None or known_token.startswith(_PLAIN)
            if was_plain or not anchor.git_dir or (ask_git and _is_a_new_clone(store, location, project)):
                return Match(anchor, project)
    return Match(anchors[0], None)


def attach(store: Store, anchor: Anchor, project: str) -> None:
    token = _read_token(anchor) or _write_token(anchor, store.new_uid())
    if _standing(store, anchor, token) == "separate":
        own = _write_token(anchor, store.new_uid())
        token = None if own == token else own
    if _standing(store, anchor, token) == "changed":
        store.set_meta(f"{meta_keys.REPOSITORY}{token}", json.dumps(_describe(anchor)))
    path = _printable(str(anchor.path))
    # Whatever was at this path before may only have moved, so its token must go on naming its project.
    store.run("UPDATE folder SET path = NULL WHERE path = ?", [path])
    for row, known_path in store.run("SELECT rowid, path FROM folder WHERE token IS ?", [token]):
        if known_path is None or (token and not Path(known_path).exists()):
            store.run("DELETE FROM folder WHERE rowid = ?", [row])
    store.run(Folder.insert(path=path, token=token, project=project))


def listed(store: Store) -> list[tuple[object, ...]]:
    return store.run("SELECT path, token, project FROM folder")


def paths_of(store: Store, project: str) -> list[str]:
    return store.column(Folder.select(Folder.path).where(Folder.project == project, Folder.path.is_null(False)))


def holds_home(folder: Path) -> bool:
    """Whether it is the user's home folder, one above that, or the root of a drive."""
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (Path.home raises where there is none)
    return home.is_relative_to(folder) or folder == folder.parent


def _anchors(location: Location) -> Iterator[Anchor]:
    if git_dir := location.common_dir:
        yield Anchor(git_dir.parent if git_dir.name == ".git" else git_dir, git_dir)
        return
    yield Anchor(location.directory, None)
    for parent in location.directory.parents:
        if not holds_home(parent):
            yield Anchor(parent, None)


def _standing(store: Store, anchor: Anchor, token: str | None) -> Literal["known", "changed", "separate"]:
    """How a folder relates to the repository that its token was made for.

    It is `changed` if it is that repository, and has moved or has a new origin; `separate` if it is a copy with
    another origin. Git is not run, so the write lock may be held.
    """
    if not (anchor.git_dir and token):
        return "known"
    here = _describe(anchor)
    if recorded := store.get_meta(meta_keys.REPOSITORY + token):
        first = _Repository(*json.loads(recorded))
    else:  # Format 1 kept only the paths.
        path = store.value("SELECT path FROM folder WHERE token = ? AND path IS NOT NULL ORDER BY rowid", [token])
        first = _Repository(path or here.path, None, None)
    if here.path == first.path:
        return "known" if here == first else "changed"
    folder = Path(first.path)
    original = Anchor(folder, folder / ".git" if os.path.isdir(folder / ".git") else folder)  # noqa: PTH112 (never raises)
    if _read_token(original) == token and (there := _describe(original)).inode != here.inode:
        origins = {there.origin, first.origin} if recorded else {there.origin}
        return "known" if here.origin in origins else "separate"
    # A move keeps the inode, except to another file system.
    return "changed" if not recorded or here.inode == first.inode or here.origin == first.origin else "separate"


def _describe(anchor: Anchor) -> _Repository:
    git_dir, inode = anchor.git_dir or anchor.path, None
    with suppress(OSError):
        inode = git_dir.stat().st_ino
    return _Repository(_printable(str(anchor.path)), inode, origin_id(git_dir))


def _is_a_new_clone(store: Store, location: Location, project: str) -> bool:
    """Tell the same repository, cloned again to its old path, from an unrelated one put there."""
    commits = Operation.select(Operation.commit).where((Operation.project == project) & Operation.commit.is_null(False))
    ends = {store.value(commits.order_by(order).limit(1)) for order in (Operation.n, Operation.n.desc())}
    return has_any_commit(location.directory, filter(None, ends))


def _read_token(anchor: Anchor) -> str | None:
    with suppress(OSError, ValueError):
        if anchor.git_dir:
            return (anchor.git_dir / _TOKEN_FILE).read_text().strip() or None
        if sys.platform == "linux":
            return os.getxattr(anchor.path, _TOKEN_ATTRIBUTE).decode()
        else:  # noqa: RET505 (mypy skips only whole branches of a platform check)
            status = anchor.path.stat()
            return f"{_PLAIN}{status.st_ino}:{getattr(status, 'st_birthtime', status.st_ctime)}"
    return None


def _write_token(anchor: Anchor, token: str) -> str | None:
    with suppress(OSError):  # Some sandboxes make .git read-only; the path alone then identifies it.
        if anchor.git_dir:
            (anchor.git_dir / _TOKEN_FILE).write_text(token + "\n")
        elif sys.platform == "linux":
            os.setxattr(anchor.path, _TOKEN_ATTRIBUTE, (_PLAIN + token).encode())
    return _read_token(anchor)


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def refuse_symlink(root: Path, path: Path) -> None:
    """Refuse to write to `path` if it is a symbolic link, or is reached through one that is inside `root`."""
    real_root = os.path.realpath(root)
    for part in (path, *path.parents):
        is_link = os.path.islink(part)  # noqa: PTH114 (never raises)
        if is_link and (part == path or Path(os.path.realpath(part.parent)).is_relative_to(real_root)):
            raise BadInput(f"{part} is a symbolic link, so nothing was written. Remove it, or name another place.")

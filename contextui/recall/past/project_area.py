"""The folders in which a project's conversations take place: its worktrees, past and present."""

import json
import os
import re
from pathlib import Path

from contextui.clock import SECOND
from contextui.core import folders
from contextui.core.workspace import Workspace
from contextui.git import refs, worktree
from contextui.git.location import locate
from contextui.store import project_queries
from contextui.store.past_file import PastFile

_CLIENTS_WORKTREE = re.compile(r"\A\.(?:claude|codex|gemini)/worktrees/[^/]+/")
"""Clients make worktrees here and soon remove them, often before contextui has seen one."""


class ProjectArea:
    """Says which folders and files are the project's, and which branch a folder was on."""

    def __init__(self, space: Workspace, file: PastFile) -> None:
        known = json.loads(file.get_state("roots") or "[]")
        present = [space.root, *worktree.worktrees(space.location)]
        present += map(Path, project_queries.folder_paths(space.store, space.project))
        self._space = space
        self.roots = [Path(root) for root in dict.fromkeys([*known, *map(str, present)])]
        if len(self.roots) > len(known):
            file.set_state("roots", json.dumps(list(map(str, self.roots))))
        self._deepest_first = sorted(self.roots, key=lambda root: -len(root.parts))
        self._verdicts: dict[str, bool] = {}
        self._branches: dict[Path, tuple[list[refs.Checkout], str | None]] = {}

    def holds(self, folder: str) -> bool:
        """Return whether a folder, which may be gone, is in the project and not in another one that is inside it."""
        if folder not in self._verdicts:
            self._verdicts[folder] = (real := _real(folder)) is not None and self._holds(real)
        return self._verdicts[folder]

    def relative(self, path: str) -> str | None:
        """Return a file's path from the top of its worktree, or None if it is outside the project."""
        if (real := _real(path)) and (root := self._root_of(real)) and real != root:
            return _CLIENTS_WORKTREE.sub("", real.relative_to(root).as_posix())
        return None

    def branch_at_end(self, folder: str, first_branch: str | None, start: int, end: int) -> str | None:
        """Return a folder's branch at the end of a period, given the branch at its start if that is known."""
        real = _real(folder)
        root = real and self._root_of(real)
        if not (real and root and root.is_dir()) or _CLIENTS_WORKTREE.match(f"{real.relative_to(root).as_posix()}/"):
            return first_branch
        if root not in self._branches:
            self._branches[root] = refs.checkouts(root), locate(root, self._space.location).branch
        checkouts, present = self._branches[root]
        # The reflog has whole seconds, so a checkout in a period's last second is taken to have followed it.
        if first_branch and not any(start // SECOND < one.second < end // SECOND for one in checkouts):
            return first_branch
        return next((one.left for one in checkouts if one.second >= end // SECOND), present)

    def _root_of(self, path: Path) -> Path | None:
        return next((root for root in self._deepest_first if path.is_relative_to(root)), None)

    def _holds(self, folder: Path) -> bool:
        if (root := self._root_of(folder)) is None:
            return False
        if folders.holds_home(root):  # Nearly every conversation on the machine would be below it.
            return folder == root
        inside = (one for one in (folder, *folder.parents) if one.is_relative_to(root))
        nearest = next(filter(os.path.isdir, inside), None)
        return nearest in (None, self._space.root) or self._space.moved_to(nearest).project == self._space.project


def _real(path: str) -> Path | None:
    """Return an absolute path without symbolic links, or None for any text that is no such path."""
    return Path(os.path.realpath(path)) if "\0" not in path and Path(path).is_absolute() else None

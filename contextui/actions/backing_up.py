"""Backing up, and what its user must know about the copy."""

import os

from contextui.core.workspace import Workspace
from contextui.store import backups
from contextui.store.backups import Backup


def back_up(space: Workspace, path: str | os.PathLike[str] | None = None) -> Backup:
    made = backups.back_up(space.store, path)
    if not made.purgeable:
        space.notice("`purge` does not reach this copy.")
    return made

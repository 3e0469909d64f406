"""Symbolic links in a project. Whoever made a repository can point one at any file of the user's."""

import os
from pathlib import Path

from contextui.errors import BadInput


def refuse_link(root: Path, path: Path) -> None:
    """Refuse to write to `path` if it is a symbolic link, or is reached through one that is inside `root`."""
    real_root = os.path.realpath(root)
    for part in (path, *path.parents):
        is_link = os.path.islink(part)  # noqa: PTH114 (never raises)
        if is_link and (part == path or Path(os.path.realpath(part.parent)).is_relative_to(real_root)):
            raise BadInput(f"{part} is a symbolic link, so nothing was written. Remove it, or name another place.")

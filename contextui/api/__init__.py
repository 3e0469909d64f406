"""The Python API: the everyday actions, over the same core as the app and the command line."""

from pathlib import Path

from contextui.api.calls import FilePath
from contextui.api.checkpoints import Checkpoints
from contextui.api.recall import Recall
from contextui.api.records import Records
from contextui.api.sharing import Sharing
from contextui.api.work import Work
from contextui.core.workspace import Workspace


class Memory(Records, Recall, Work, Checkpoints, Sharing):
    """One project's memory. Each call reads git and the settings anew, and each write is one undo step."""


def open(
    path: FilePath = ".",
    *,
    actor: str | None = None,
    session: str | None = None,
    home: FilePath | None = None,
    keep_secrets: bool = False,
) -> Memory:
    """The memory of the project that `path` is in. `home` is the store's folder, if not the user's own."""
    folder = None if home is None else Path(home).expanduser().absolute()
    return Memory(Workspace.open(Path(path), home=folder, actor=actor, session=session), keep_secrets=keep_secrets)

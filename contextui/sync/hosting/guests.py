"""The workspace of someone who calls from another machine."""

import os
from functools import cached_property
from pathlib import Path

from contextui.core import actors, folders
from contextui.core.workspace import Workspace, prefix_for
from contextui.git.location import Location
from contextui.store import handles, journal, records
from contextui.store.database import Store
from contextui.store.journal import Origin


class GuestWorkspace(Workspace):
    """It has no git, and its folder is one that cannot exist, so nothing done in it meets the server's files."""

    def __init__(self, store: Store, uid: str, name: str, actor: actors.Actor) -> None:
        super().__init__(store, Path(os.devnull, name), actor=actor)
        self._uid = uid

    def fresh(self, *, project: str | None = None) -> Workspace:
        return GuestWorkspace(self.store, self._uid, self.directory.name, self.actor)

    @cached_property
    def location(self) -> Location:
        return Location(self.directory)

    @property
    def is_in_own_folder(self) -> bool:
        return False

    def _folder(self) -> folders.Match:
        if self._match is None or self._match.project is None:
            project = self._uid if records.get(self.store, self._uid) else None
            self._match = folders.Match(folders.Anchor(self.directory, None), project)
        return self._match

    def _ensure_project(self) -> None:
        """Only when a write comes before any push, which would have brought the project's own record."""
        if not self.project:
            name = self.directory.name
            with journal.transaction(self.store, Origin(self._uid, *actors.SYSTEM), "project.create") as transaction:
                handle = handles.new_handle(self.store, self._uid)
                fields = {"record": "project", "handle": handle, "title": name, "prefix": prefix_for(name)}
                transaction.create(self._uid, fields)

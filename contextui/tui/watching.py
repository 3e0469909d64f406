"""Noticing what no write to the store announces: changes to cited code, and to git."""

import asyncio
from contextlib import suppress
from pathlib import Path

from contextui.core import branches, drift, scopes
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.git import glance
from contextui.git.location import Location, locate
from contextui.tui.detached import aside
from contextui.tui.shell import Shell


class CodeWatch:
    def __init__(self, app: Shell) -> None:
        self._app = app
        self._seen: set[drift.Verdict] | None = None
        self._is_looking = False

    async def look(self) -> None:
        """Off the screen's thread, since following a rename runs git."""
        space = self._app.space
        if self._is_looking:
            return
        self._is_looking = True
        with suppress(ContextuiError):
            if drift.has_citations(space) and space.is_in_own_folder:
                own = Workspace(space.store, space.directory, last_location=space.location)
                before, self._seen = self._seen, set(await aside(own, drift.check))
                if before not in (None, self._seen):
                    self._app.reload()
        self._is_looking = False


class GitWatch:
    def __init__(self, app: Shell) -> None:
        self._app = app
        self.changed_files = 0

    async def look(self) -> None:
        """For a checkout, a commit or an edit."""
        space = self._app.space
        with suppress(ContextuiError):
            location, changed = await asyncio.to_thread(_git_facts, space.directory)
            if space.location.common_dir and (location, changed) != (space.location, self.changed_files):
                self.changed_files = changed
                self._app.reload()
            if scopes.branches(space).elsewhere:
                await aside(space.fresh(), branches.merge_landed)


def _git_facts(directory: Path) -> tuple[Location, int]:
    location = locate(directory)
    return location, len(glance.uncommitted_files(location.root)) if location.root else 0

"""Noticing that cited code has changed, which no write to the store announces."""

import asyncio
from contextlib import closing, suppress

from contextui.errors import ContextuiError
from contextui.memory import drift
from contextui.memory.workspace import Workspace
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
                before, self._seen = self._seen, await asyncio.to_thread(_verdicts, own)
                if before not in (None, self._seen):
                    self._app.reload()
        self._is_looking = False


def _verdicts(space: Workspace) -> set[drift.Verdict]:
    with closing(space.store):
        return set(drift.judged(space))

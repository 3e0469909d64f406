"""The line at the top: project, git, session, and what is new."""

import asyncio
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from contextui.errors import ContextuiError
from contextui.git import glance
from contextui.git.location import Location, locate
from contextui.memory import activity, branches, conflicts, projects, scopes, sessions
from contextui.memory.workspace import Workspace
from contextui.settings import REMOTES_FILE
from contextui.text import counted, shorten
from contextui.tui.text import REST, Cell
from contextui.tui.widgets.bars import Line

if TYPE_CHECKING:
    from contextui.tui.sharing import Sharing

_GIT_SECONDS = 5


class TopBar(Line):
    _changed_files = 0

    @cached_property
    def sharing(self) -> "Sharing":
        from contextui.tui.sharing import Sharing

        return Sharing(self.app)

    @property
    def _has_remotes(self) -> bool:
        """In any project. Until then, nothing of sync is imported."""
        return (self.app.space.store.home / REMOTES_FILE).exists()

    def on_mount(self) -> None:
        self.set_timer(0.5, self._keep_up)
        self.set_interval(_GIT_SECONDS, self._keep_up)
        self.set_interval(_GIT_SECONDS, self.read_git)
        self.set_timer(0.5, self.read_git)  # Not at once: it would delay the first keys.

    def reload(self) -> None:
        space = self.app.space
        project, session, here = projects.current(space), sessions.current(space), space.location
        cells = [Cell(f" {shorten(project.name if project else space.anchor.name, 24)} ", "bold primary")]
        if here.common_dir:
            cells.append(Cell(f"  {shorten(here.branch or 'detached', 24)}", "secondary"))
            cells.append(Cell(f" {(here.commit or '')[:7]}", "muted", needs=90))
            cells.append(Cell(f" ~{self._changed_files}" if self._changed_files else "", "warning"))
        if branch := branches.current(space):
            cells.append(Cell(f"  ↳ {shorten(branch.name, 20)}", "accent"))
        if unsettled := conflicts.count(space):
            cells.append(Cell(f"  ! {counted(unsettled, 'conflict')} ({self.app.keymap.label('conflicts')})", "error"))
        cells.append(Cell(f"   {session.name}" if session else "", "muted", REST))
        cells += self.sharing.cells() if self._has_remotes else []
        if unseen := activity.unseen(space):
            total = unseen.total()
            who = shorten(next(iter(unseen)), 20) if len(unseen) == 1 else f"{len(unseen)} others"
            cells.append(Cell(f" ● {total}{'+' * (total >= activity.MOST_UNSEEN)} new", "accent bold"))
            cells.append(Cell(f" from {who}", "accent", needs=75))
            cells.append(Cell(f" ({self.app.keymap.label('activity')}) ", "muted"))
        self.show(cells)

    def _keep_up(self) -> None:
        with suppress(ContextuiError):
            if self._has_remotes:
                self.sharing.keep_up()

    async def read_git(self) -> None:
        """Notice a checkout, a commit or an edit, none of which changes the store."""
        space = self.app.space
        location, changed = await asyncio.to_thread(_git_facts, space.directory)
        if scopes.branches(space).elsewhere:
            with suppress(ContextuiError):
                await asyncio.to_thread(_merge_landed, space.fresh())
        if space.location.common_dir and (location, changed) != (space.location, self._changed_files):
            self._changed_files = changed
            self.app.reload()


def _merge_landed(space: Workspace) -> None:
    with closing(space.store):
        branches.merge_landed(space)


def _git_facts(directory: Path) -> tuple[Location, int]:
    location = locate(directory)
    return location, len(glance.uncommitted_files(location.root)) if location.root else 0

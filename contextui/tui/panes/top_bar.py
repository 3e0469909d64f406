"""The line at the top: project, git, session, and what is new."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from contextui.core import branches, conflicts
from contextui.core.history import activity
from contextui.core.places import projects, sessions
from contextui.errors import ContextuiError
from contextui.paths import REMOTES_FILE
from contextui.text import counted, shorten
from contextui.tui.text import REST, Cell
from contextui.tui.watching import GitWatch
from contextui.tui.widgets.bars import Line

if TYPE_CHECKING:
    from contextui.tui.sharing import Sharing

_GIT_SECONDS = 5


class TopBar(Line):
    @cached_property
    def git(self) -> GitWatch:
        return GitWatch(self.app)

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
        self.set_interval(_GIT_SECONDS, self.git.look)
        self.set_timer(0.5, self.git.look)  # Not at once: it would delay the first keys.

    def reload(self) -> None:
        space = self.app.space
        project, session, here = projects.current(space), sessions.current(space), space.location
        cells = [Cell(f" {shorten(project.name if project else space.anchor.name, 24)} ", "bold primary")]
        if here.common_dir:
            cells.append(Cell(f"  {shorten(here.branch or 'detached', 24)}", "secondary"))
            cells.append(Cell(f" {(here.commit or '')[:7]}", "muted", needs=90))
            cells.append(Cell(f" ~{self.git.changed_files}" if self.git.changed_files else "", "warning"))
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

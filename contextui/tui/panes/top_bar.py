"""The line at the top of the main screen, and the git and sync checks that feed it."""

import asyncio
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from contextui.actions import claims, live, workspace
from contextui.clock import age, parse_duration
from contextui.errors import ContextuiError
from contextui.text import counted, shorten
from contextui.tui.base_app import BaseApp, Unavailable, in_daemon_thread, in_thread
from contextui.tui.text import REST, Cell
from contextui.tui.widgets.bars import Line

if TYPE_CHECKING:
    from contextui.actions.sync import Standing, Synced

_CHECK_SECONDS = 5
_FIRST_CHECK_SECONDS = 0.5  # Running git at once would delay the first keys.


class GitWatch:
    """Polls git for changes, which polling the store would not detect."""

    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self.changed_files = 0

    async def check(self) -> None:
        """Reload after a checkout, commit or edit, and merge the context branches whose git branch was merged."""
        space = self._app.space
        with suppress(ContextuiError):
            location, changed = await asyncio.to_thread(live.git_state, space.directory)
            if space.location.common_dir and (location, changed) != (space.location, self.changed_files):
                self.changed_files = changed
                self._app.reload()
            if live.has_branches_elsewhere(space):
                await in_thread(space.fresh(), live.merge_landed)


class SyncRunner:
    """Syncs on a thread of its own, so that a slow remote holds up neither the screen nor a save."""

    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self._running: asyncio.Task[None] | None = None
        self._tried_at = 0
        self._has_failed = False

    def cells(self) -> list[Cell]:
        """Return cells for the ahead and behind counts and the last sync time, each the worst of all remotes."""
        space = self._app.space
        if not (found := self._remotes()):
            return []
        ahead, behind = max(one.ahead for one in found), max(one.behind for one in found)
        times = [one.synced_at for one in found if one.synced_at]
        when = age(min(times), space.now()) if len(times) == len(found) else "never"
        state = "syncing…" if self._running else "sync failed" if self._has_failed else f"synced {when}"
        return [
            Cell(f" ↑{ahead:,} ↓{behind:,}", "warning" if ahead or behind else "muted"),
            Cell(f" {state} ", "error" if self._has_failed and not self._running else "muted", needs=70),
        ]

    def sync(self) -> None:
        if not self._remotes():
            raise Unavailable("This project has no remote. `contextui remote add origin git+origin` adds one.")
        if self._running:
            raise Unavailable("A sync is under way.")
        self._start(exchange=True, report=True)

    def sync_if_due(self) -> None:
        """Renew claims, and sync if it is due. With automatic sync off, only count the operations to pull."""
        space = self._app.space
        if claims.has_claimed(space):
            self._app.run_worker(self._renew())
        is_due = space.now() - self._tried_at >= parse_duration(space.settings["sync.every"])
        if is_due and not self._running and self._remotes():
            self._start(exchange=space.settings["sync.automatic"], report=False)

    def _remotes(self) -> "list[Standing]":
        from contextui.actions import sync

        return sync.list_remotes(self._app.space)

    async def _renew(self) -> None:
        space = self._app.space.fresh()
        await in_daemon_thread(space, workspace.renew_claims)
        if notices := space.notices.take():
            self._app.show_message(" ".join(notices), "warning")

    def _start(self, *, exchange: bool, report: bool) -> None:
        """Start a sync or, without `exchange`, only count the operations to pull. With `report`, show the outcome."""
        self._tried_at = self._app.space.now()
        self._running = asyncio.create_task(self._run(exchange=exchange, report=report))
        self._app.reload()

    async def _run(self, *, exchange: bool, report: bool) -> None:
        from contextui.actions import sync

        space = self._app.space.fresh()
        synced, failures = await in_daemon_thread(space, partial(sync.contact_each, exchange=exchange))
        self._running, self._has_failed = None, bool(failures)
        self._app.reload()
        if report:
            sentences = [*failures, *workspace.take_lost_claims(space), *map(_describe, synced), *space.notices.take()]
            self._app.show_message(" ".join(sentences), "error" if failures else "success")


def _describe(done: "Synced") -> str:
    counts = f"{done.remote}: pulled {counted(done.pulled, 'operation')}, pushed {done.pushed:,}."
    return " ".join([counts, *done.mended[:2]])


class TopBar(Line):
    """Shows the project, the git state, the session, the sync state, and the number of unseen operations."""

    @cached_property
    def git(self) -> GitWatch:
        return GitWatch(self.app)

    @cached_property
    def sync_runner(self) -> SyncRunner:
        return SyncRunner(self.app)

    def on_mount(self) -> None:
        self.set_timer(_FIRST_CHECK_SECONDS, self._sync_if_due)
        self.set_interval(_CHECK_SECONDS, self._sync_if_due)
        self.set_interval(_CHECK_SECONDS, self.git.check)
        self.set_timer(_FIRST_CHECK_SECONDS, self.git.check)

    def reload(self) -> None:
        space = self.app.space
        (project, session, branch, conflicts, unseen), here = live.overview(space), space.location
        cells = [Cell(f" {shorten(project, 24)} ", "bold primary")]
        if here.common_dir:
            cells.append(Cell(f"  {shorten(here.branch or 'detached', 24)}", "secondary"))
            cells.append(Cell(f" {(here.commit or '')[:7]}", "muted", needs=90))
            cells.append(Cell(f" ~{self.git.changed_files}" if self.git.changed_files else "", "warning"))
        if branch:
            cells.append(Cell(f"  ↳ {shorten(branch.name, 20)}", "accent"))
        if conflicts:
            cells.append(Cell(f"  ! {counted(conflicts, 'conflict')} ({self.app.keymap.label('conflicts')})", "error"))
        cells.append(Cell(f"   {session.name}" if session else "", "muted", REST))
        if live.any_remotes(space):
            cells += self.sync_runner.cells()
        if unseen:
            total = unseen.total()
            who = shorten(next(iter(unseen)), 20) if len(unseen) == 1 else f"{len(unseen)} others"
            cells.append(Cell(f" ● {total}{'+' if total >= live.MOST_UNSEEN else ''} new", "accent bold"))
            cells.append(Cell(f" from {who}", "accent", needs=75))
            cells.append(Cell(f" ({self.app.keymap.label('activity')}) ", "muted"))
        self.show(cells)

    def _sync_if_due(self) -> None:
        with suppress(ContextuiError):
            if live.any_remotes(self.app.space):
                self.sync_runner.sync_if_due()

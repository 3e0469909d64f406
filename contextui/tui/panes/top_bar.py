"""The line at the top of the main screen, and the git and sync checks that feed it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from rich.cells import cell_len

from contextui.actions import claims, live, workspace
from contextui.actions.workspace import Workspace
from contextui.clock import age, parse_duration, to_moment
from contextui.errors import ContextuiError
from contextui.text import counted, shorten
from contextui.tui.base_app import BaseApp, Unavailable, in_daemon_thread, in_thread
from contextui.tui.text import REST, Cell, Row
from contextui.tui.widgets.bars import Line

if TYPE_CHECKING:
    from contextui.actions.inbox import Entry, Worker
    from contextui.actions.live import Location
    from contextui.actions.sync import Standing, Synced

_CHECK_SECONDS = 5
_FIRST_CHECK_SECONDS = 0.5  # Running git at once would delay the first keys.
_COUNTS_SHOWN = (0, 1, 1, 2, 2, 2, 5)
"""How many of the Inbox's counts each version of the bar has, from the shortest version to the most detailed."""
_DETAIL_FOR_NAMES, _DETAIL_FOR_IDLE, _DETAIL_FOR_SESSION, _MOST_DETAIL = 2, 4, 5, len(_COUNTS_SHOWN) - 1
_MAX_WORKERS = 3
_IDLE_AFTER = parse_duration("5m")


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


class InboxWatch:
    """Reads the Inbox and the agents at work on a thread, some time after each change."""

    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self._read_with: Workspace | None = None
        self._lock = asyncio.Lock()
        self._queue: list[Entry] = []
        self._counts: list[str] = []
        self._workers: list[Worker] = []

    def current_queue(self) -> "list[Entry] | None":
        """Return the entries, unless something has changed since they were read."""
        return self._queue if self._read_with is self._app.space else None

    async def check(self) -> bool:
        """Read them again if the app has reloaded, and return whether it had."""

        def read(space: Workspace) -> "tuple[list[Entry], list[str], list[Worker]]":
            from contextui.actions import inbox  # Importing it is slow too, so that is left to the thread.

            return (queue := inbox.entries(space)), inbox.tally(queue), inbox.workers(space)

        async with self._lock:
            if (space := self._app.space) is self._read_with:
                return False
            try:
                self._queue, self._counts, self._workers = await in_thread(space.fresh(), read)
            except ContextuiError:  # The panes report a store that fails.
                return False
            self._read_with = space
            return True

    def cells(self, detail: int) -> list[Cell]:
        """Return the cells at a level of detail from 0, which is only the number of entries, up to `_MOST_DETAIL`."""
        if not self._read_with or self._read_with.project != self._app.space.project:
            return []
        cells = []
        if self._queue:
            key = self._app.keymap.label("inbox")
            cells += [Cell(f"  [{key}]" if key else " ", "muted"), Cell(f" Inbox {len(self._queue):,}", "accent bold")]
        for count in self._counts[: _COUNTS_SHOWN[detail]]:
            cells += [
                Cell(" · ", "faint"),
                Cell(count, "error" if "alert" in count or "conflict" in count else "accent"),
            ]
        busy = [worker for worker in self._workers if not self._idle_time(worker)]
        workers = (self._workers if detail >= _DETAIL_FOR_IDLE else busy)[:_MAX_WORKERS]
        names = [self._describe(worker) for worker in workers]
        if detail < _DETAIL_FOR_NAMES:
            names = [f"{len(busy)} at work"] if busy and detail else []
        return [*cells, Cell(f"   {' · '.join(names)}" if names else "", "secondary")]

    def _idle_time(self, worker: "Worker") -> str:
        """Return how long an agent has been idle, or nothing if it holds a claim or has just written."""
        now, last = self._app.space.now(), worker.last_write
        return "" if worker.claimed or not last or now - to_moment(last) < _IDLE_AFTER else age(last, now)

    def _describe(self, worker: "Worker") -> str:
        name = shorten(worker.name, 16)
        if worker.claimed:
            more = f" +{len(worker.claimed) - 1}" if len(worker.claimed) > 1 else ""
            return f"{name} on {shorten(worker.claimed[0], 20)}{more}"
        return f"{name} idle {idle}" if (idle := self._idle_time(worker)) else f"{name} active"


class TopBar(Line):
    """Shows the project and its git state, what needs the user, the agents at work, and the state of sync."""

    _overview: live.Overview | None = None
    _location: "Location | None" = None
    _sync_cells: Row = ()

    def __init__(self, counted_inbox: Callable[[], None]) -> None:
        super().__init__()
        self._counted_inbox = counted_inbox

    @cached_property
    def needs(self) -> InboxWatch:
        return InboxWatch(self.app)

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
        self.set_interval(_FIRST_CHECK_SECONDS, lambda: self.run_worker(self.check_needs()))

    def reload(self) -> None:
        space = self.app.space
        self._overview, self._location = live.overview(space), space.location
        self._sync_cells = self.sync_runner.cells() if live.any_remotes(space) else []
        self.refresh()

    async def check_needs(self) -> None:
        if self.screen.is_active and await self.needs.check():
            self.refresh()
            self._counted_inbox()

    def cells(self) -> Row:
        """Return the most detailed version of the bar that fits."""
        if not self._overview:
            return []
        versions = [self._cells_at(self._overview, detail) for detail in range(_MOST_DETAIL, -1, -1)]
        width = self.size.width
        fitting = (row for row in versions if sum(cell_len(one.text) for one in row if one.needs <= width) <= width)
        return next(fitting, versions[-1])

    def _cells_at(self, overview: live.Overview, detail: int) -> Row:
        (project, session, branch, unseen), here = overview, self._location
        longest = 24 if detail else 14
        cells = [Cell(f" {shorten(project, longest)} ", "bold primary")]
        if here and here.common_dir:
            cells.append(Cell(f"  {shorten(here.branch or 'detached', longest)}", "secondary"))
            cells.append(Cell(f" {(here.commit or '')[:7]}" if detail == _MOST_DETAIL else "", "muted"))
            cells.append(Cell(f" ~{self.git.changed_files}" if self.git.changed_files else "", "warning"))
        if branch:
            cells.append(Cell(f"  ↳ {shorten(branch.name, longest)}", "accent"))
        if session and detail >= _DETAIL_FOR_SESSION:
            cells.append(Cell(f"   {shorten(session.name, longest)}", "muted"))
        cells += [Cell("", width=REST), *self.needs.cells(detail), Cell(" "), *self._sync_cells]
        if unseen and detail >= _DETAIL_FOR_SESSION:
            total = unseen.total()
            cells.append(Cell(f" ● {total}{'+' if total >= live.MOST_UNSEEN else ''} new", "muted"))
            who = shorten(next(iter(unseen)), 20) if len(unseen) == 1 else f"{len(unseen)} others"
            cells.append(Cell(f" from {who}" if detail == _MOST_DETAIL else "", "muted"))
            cells.append(Cell(f" ({self.app.keymap.label('activity')}) ", "muted"))
        return cells

    def _sync_if_due(self) -> None:
        with suppress(ContextuiError):
            if live.any_remotes(self.app.space):
                self.sync_runner.sync_if_due()

"""Syncing from the app, on a thread of its own: a slow remote holds up neither the screen nor a save."""

import asyncio
from contextlib import closing

from contextui.actions import renewal
from contextui.clock import age, parse_duration
from contextui.core.work import holdings
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.sync import addresses, syncing
from contextui.text import counted
from contextui.tui.detached import in_daemon_thread
from contextui.tui.shell import Shell, Unavailable
from contextui.tui.text import Cell


class Sharing:
    def __init__(self, app: Shell) -> None:
        self._app = app
        self._running: asyncio.Task[None] | None = None
        self._tried_at = 0
        self._has_failed = False

    def cells(self) -> list[Cell]:
        """Ahead, behind and the last sync; for several remotes, the worst of each."""
        space = self._app.space
        if not (found := [syncing.standing(space, one) for one in addresses.listing(space)]):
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
        if not addresses.listing(self._app.space):
            raise Unavailable("This project has no remote. `contextui remote add origin git+origin` adds one.")
        if self._running:
            raise Unavailable("A sync is under way.")
        self._start(exchanges=True, is_asked=True)

    def keep_up(self) -> None:
        """Now and then, sync if that is turned on, and otherwise ask only how far behind we are. Renew claims."""
        space = self._app.space
        if holdings.of(space):
            self._app.run_worker(self._renew())
        is_due = space.now() - self._tried_at >= parse_duration(space.settings["sync.every"])
        if is_due and not self._running and addresses.listing(space):
            self._start(exchanges=space.settings["sync.automatic"], is_asked=False)

    async def _renew(self) -> None:
        space = self._app.space.fresh()

        def renew() -> None:
            with closing(space.store):
                renewal.renew(space)

        await in_daemon_thread(renew)
        if notices := space.take_notices():
            self._app.say(" ".join(notices), "warning")

    def _start(self, *, exchanges: bool, is_asked: bool) -> None:
        self._tried_at = self._app.space.now()
        self._running = asyncio.create_task(self._run(exchanges=exchanges, is_asked=is_asked))
        self._app.reload()

    async def _run(self, *, exchanges: bool, is_asked: bool) -> None:
        space = self._app.space.fresh()
        said, failures = await in_daemon_thread(lambda: _contact(space, exchanges=exchanges))
        self._running, self._has_failed = None, bool(failures)
        self._app.reload()
        if is_asked:
            sentences = [*failures, *holdings.take_losses(space), *said, *space.take_notices()]
            self._app.say(" ".join(sentences), "error" if failures else "success")


def _contact(space: Workspace, *, exchanges: bool) -> tuple[list[str], list[str]]:
    said, failures = [], []
    with closing(space.store):
        for address in addresses.listing(space):
            try:
                if not exchanges:
                    syncing.check(space, address)
                    continue
                done = syncing.sync(space, address)
                said += [f"{address.name}: pulled {counted(done.pulled, 'operation')}, pushed {done.pushed:,}."]
                said += done.mended[:2]
            except ContextuiError as error:
                failures.append(str(error))
    return said, failures

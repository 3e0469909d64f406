"""What `contextui doctor` finds, shown as it is found, and its repairs."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event

from rich.console import RenderableType
from rich.table import Table

from contextui.errors import ContextuiError
from contextui.setup import doctor
from contextui.setup.doctor import repairs
from contextui.setup.doctor.findings import Finding, summary
from contextui.tui.screens import picker
from contextui.tui.screens.reading import TextScreen
from contextui.tui.shell import Unavailable
from contextui.tui.text import REST, Cell, paragraph

_ROLES = {"ok": "success", "warning": "warning", "broken": "bold error"}


class DoctorScreen(TextScreen):
    HINTS = [("open", "repair")]

    def __init__(self) -> None:
        super().__init__("Check the set-up", self._table)
        self.findings: list[Finding] = []
        self.is_finished = False
        self._is_repairing = False
        self._account: list[str] = []
        self._has_left = Event()

    def on_mount(self) -> None:
        self.run_worker(self._examine())

    def on_unmount(self) -> None:
        self._has_left.set()

    def do_open(self) -> None:
        if not self.is_finished:
            raise Unavailable("Wait until this has finished.")
        choices = {
            "Rebuild the records and indexes from the journal": lambda home: repairs.account_of_rebuild(
                repairs.rebuild(home, embed=False)
            ),
            "Recover the store from itself and its backups": lambda home: repairs.account_of_recovery(
                repairs.recover(home)
            ),
        }
        options = [picker.option(label, partial(self._start, repair)) for label, repair in choices.items()]
        picker.pick(self.app, "Repair", options)

    def _start(self, repair: Callable[[Path], list[str]]) -> None:
        self.is_finished, self._is_repairing = False, True
        self.reload()
        self.run_worker(self._repair(repair))

    async def _repair(self, repair: Callable[[Path], list[str]]) -> None:
        """Not as a write of the app's, which would need a store that works."""
        with self.app.reporting():
            self._account = await asyncio.to_thread(repair, self.app.space.store.home)
            self.app.reload()
        self._is_repairing, self.findings = False, []
        await self._examine()

    async def _examine(self) -> None:
        space = self.app.space
        checks = asyncio.create_task(asyncio.to_thread(self._collect, space.store.home, space.directory))
        while not checks.done():
            await asyncio.wait([checks], timeout=0.2)
            self.is_finished = checks.done()
            self.reload()
        if failure := checks.result():
            self.say(failure, "error")

    def _collect(self, home: Path, directory: Path) -> str | None:
        """On a thread of its own, since starting servers takes seconds."""
        try:
            with closing(doctor.examine(home, directory)) as findings:
                for finding in findings:
                    if self._has_left.is_set():
                        break
                    self.findings.append(finding)
        except ContextuiError as error:
            return str(error)
        return None

    def reload(self) -> None:
        state = summary(self.findings) if self.is_finished else "Repairing…" if self._is_repairing else "Checking…"
        self.top_line.show([Cell(" Check the set-up", "bold primary", REST), Cell(f"{state} ", "muted")])
        super().reload()

    def _table(self) -> Iterator[RenderableType]:
        look, table = self.app.look, Table.grid(padding=(0, 2))
        if self._account:
            yield paragraph(look, ("\n".join([*self._account, ""]), "plain"))
        for width in (7, 11, None):
            table.add_column(min_width=width, overflow="fold")
        for one in list(self.findings):
            told = paragraph(look, (one.message, "plain"), (f"\n{one.fix}" if one.fix else "", "accent"))
            table.add_row(
                paragraph(look, (one.status, _ROLES[one.status])), paragraph(look, (one.check, "muted")), told
            )
        yield table

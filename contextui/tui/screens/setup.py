"""The screens for connecting coding agents and for checking the set-up."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Event

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.settings import default_home
from contextui.setup import connecting, doctor, first_facts
from contextui.setup.connecting import Setup
from contextui.setup.doctor import repairs
from contextui.setup.doctor.findings import Finding, summary
from contextui.setup.files import shown
from contextui.text import counted
from contextui.tui.base_app import Unavailable
from contextui.tui.dialogs import picker
from contextui.tui.icons import checkbox
from contextui.tui.screens.master_detail import Checklist, TextScreen
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import RowList

_FACTS = "facts"
_CHANGE_ROLES = {"create": "success", "edit": "accent", "delete": "error", "skip": "warning"}


class ConnectScreen(Checklist):
    """Previews what `contextui init` would change, with a checkbox for each agent client."""

    HINTS = [("open", "connect"), ("mark", "switch on or off"), ("next_pane", "scroll")]

    def __init__(self, space: Workspace) -> None:
        if space.store.home != default_home():
            raise Unavailable("Agents cannot reach a sample project. Connect them from one of your own.")
        super().__init__(RowList(self._row))
        self._home, self._root = space.store.home, space.root
        self._labels = {name: client.title for name, client in connecting.known_clients(self._home).items()}
        self._labels[_FACTS] = "First facts"
        self._on = {*connecting.in_use(self._home, self._root), _FACTS}
        self._setup: Setup | None = None
        self._facts: list[first_facts.Fact] = []

    def reload(self) -> None:
        names = [name for name in self._labels if name in self._on - {_FACTS}]
        self._setup = connecting.plan(self._home, self._root, names) if names else None
        self._facts = first_facts.propose(self.app.space) if _FACTS in self._on else []
        self.rows.show(list(self._labels))
        files = len(self._setup.changes) - len(self._setup.skipped) if self._setup else 0
        tally = f"{counted(files, 'file')} to change · {counted(len(self._facts), 'fact')} to save "
        self.top_line.show([Cell(" Connect a coding agent", "bold primary", REST), Cell(tally, "muted")])
        self.detail.show(None, lambda: "What would change", self._changes)

    def switch(self, key: str) -> None:
        self._on ^= {key}
        self.reload()

    def do_open(self) -> None:
        setup, facts = self._setup, self._facts
        if not (facts or (setup and (setup.has_work or not self.app.space.project))):
            raise Unavailable("Nothing would change. {mark} switches a client on, and {back} goes back.")

        def connect(space: Workspace) -> bool:
            if setup:
                space.notices.add(connecting.apply(self._home, setup).outcome)
            connecting.enrol(space)
            first_facts.save(space, facts)
            return not (setup and setup.skipped)

        self.app.write(connect, self._connected)

    do_submit = do_open

    def _connected(self, is_complete: bool) -> None:
        if is_complete and self.app.screen is self:  # Otherwise the screen shows what is left to do by hand.
            self.do_back()

    def _row(self, name: str) -> Row:
        is_on = name in self._on
        return [checkbox(is_on), Cell(self._labels[name], "plain" if is_on else "muted", REST)]

    def _changes(self) -> Iterator[RenderableType]:
        styles, setup = self.app.role_styles, self._setup
        if not (setup and setup.changes):
            yield paragraph(styles, (f"{setup.outcome if setup else 'Switch on the clients that you use.'}\n", "muted"))
        for note in setup.warnings if setup else ():
            yield paragraph(styles, (f"{note}\n", "muted"))
        for name, changes in groupby(setup.changes if setup else (), lambda change: change.client):
            yield paragraph(styles, (self._labels[name], "bold"))
            for change in changes:
                action = (f"  {change.action:7}", _CHANGE_ROLES[change.action])
                yield paragraph(styles, action, (shown(Path(change.path)), "plain"), (f"  {change.summary}", "muted"))
                if change.action == "skip":
                    yield paragraph(styles, (f"{change.advice}\n", "warning"), (change.snippet or "", "plain"))
            yield Text()
        if self._facts:
            listed = "".join(f"  - {fact.body}\n" for fact in self._facts)
            yield paragraph(styles, ("First facts\n", "bold"), (listed, "plain"))


_STATUS_ROLES = {"ok": "success", "warning": "warning", "broken": "bold error"}


class DoctorScreen(TextScreen):
    """Shows the findings of `contextui doctor` as they arrive, and offers its repairs."""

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
        """Run a repair, then check again. This avoids `app.write`, which needs a working store."""
        with self.app.showing_errors():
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
            self.show_message(failure, "error")

    def _collect(self, home: Path, directory: Path) -> str | None:
        """Gather the findings, and return any error. This runs on a thread, since starting servers takes seconds."""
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
        styles, table = self.app.role_styles, Table.grid(padding=(0, 2))
        if self._account:
            yield paragraph(styles, ("\n".join([*self._account, ""]), "plain"))
        for width in (7, 11, None):
            table.add_column(min_width=width, overflow="fold")
        for one in list(self.findings):
            text = paragraph(styles, (one.message, "plain"), (f"\n{one.fix}" if one.fix else "", "accent"))
            table.add_row(
                paragraph(styles, (one.status, _STATUS_ROLES[one.status])),
                paragraph(styles, (one.check, "muted")),
                text,
            )
        yield table

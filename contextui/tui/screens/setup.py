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

from contextui.actions import setup
from contextui.actions.setup import Fact, Finding, InitPlan, display_path, summarise_findings
from contextui.actions.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.settings import default_home
from contextui.text import counted
from contextui.tui.base_app import Unavailable
from contextui.tui.dialogs import picker
from contextui.tui.screens.master_detail import Checklist, TextScreen
from contextui.tui.text import REST, Cell, Row, checkbox, paragraph
from contextui.tui.themes import RoleStyles
from contextui.tui.widgets.rows import RowList

_FACTS = "facts"
_CHANGE_ROLES = {"create": "success", "edit": "accent", "delete": "error", "skip": "warning"}
_STATUS_ROLES = {"ok": "success", "warning": "warning", "broken": "bold error"}


class ConnectScreen(Checklist):
    """Previews what `contextui init` would change, with a checkbox for each agent client."""

    HINTS = [("open", "connect"), ("mark", "switch on or off"), ("next_pane", "scroll")]

    def __init__(self, space: Workspace) -> None:
        if space.store.home != default_home():
            raise Unavailable("Agents cannot reach a sample project. Connect them from one of your own.")
        super().__init__(RowList(self._row))
        self._home, self._root = space.store.home, space.root
        self._labels = {name: client.title for name, client in setup.known_clients(self._home).items()}
        self._labels[_FACTS] = "First facts"
        self._on = {*setup.clients_in_use(self._home, self._root), _FACTS}
        self._plan: InitPlan | None = None
        self._facts: list[Fact] = []

    def reload(self) -> None:
        names = [name for name in self._labels if name in self._on - {_FACTS}]
        self._plan = setup.plan_init(self._home, self._root, names) if names else None
        self._facts = setup.propose_facts(self.app.space) if _FACTS in self._on else []
        self.rows.show(list(self._labels))
        files = self._plan.files_to_change if self._plan else 0
        tally = f"{counted(files, 'file')} to change · {counted(len(self._facts), 'fact')} to save "
        self.top_line.show([Cell(" Connect a coding agent", "bold primary", REST), Cell(tally, "muted")])
        self.detail.show(None, lambda: "What would change", self._changes)

    def switch(self, key: str) -> None:
        self._on ^= {key}
        self.reload()

    def do_open(self) -> None:
        plan, facts = self._plan, self._facts
        if not (facts or (plan and (plan.files_to_change or not self.app.space.project))):
            raise Unavailable("Nothing would change. {mark} switches a client on, and {back} goes back.")

        def connect(space: Workspace) -> bool:
            setup.connect(space, plan, facts)
            return not (plan and plan.skipped)

        self.app.write(connect, self._connected)

    do_submit = do_open

    def _connected(self, is_complete: bool) -> None:
        if is_complete and self.app.screen is self:  # Otherwise stay, to show the remaining manual steps.
            self.do_back()

    def _row(self, name: str) -> Row:
        is_on = name in self._on
        return [checkbox(is_on), Cell(self._labels[name], "plain" if is_on else "muted", REST)]

    def _changes(self) -> Iterator[RenderableType]:
        styles, plan = self.app.role_styles, self._plan
        if plan:
            yield from _plan_preview(styles, plan)
        else:
            yield paragraph(styles, ("Switch on the clients that you use.\n", "muted"))
        yield from _bullets(styles, "First facts", [fact.body for fact in self._facts])
        yield from _bullets(styles, "History", setup.history_to_read(self.app.space))


def _bullets(styles: RoleStyles, title: str, items: list[str]) -> Iterator[RenderableType]:
    if items:
        yield paragraph(styles, (f"{title}\n", "bold"), ("".join(f"  - {item}\n" for item in items), "plain"))


def _plan_preview(styles: RoleStyles, plan: InitPlan) -> Iterator[RenderableType]:
    yield from _bullets(styles, "Permissions", plan.permissions)
    for sentence in plan.warnings if plan.changes else [plan.outcome, *plan.warnings]:
        yield paragraph(styles, (f"{sentence}\n", "muted"))
    for name, changes in groupby(plan.changes, lambda change: change.client):
        yield paragraph(styles, (plan.titles[name], "bold"))
        for change in changes:
            action = (f"  {change.action:7}", _CHANGE_ROLES[change.action])
            path = (display_path(Path(change.path)), "plain")
            yield paragraph(styles, action, path, (f"  {change.summary}", "muted"))
            if change.action == "skip":
                yield paragraph(styles, (f"{change.advice}\n", "warning"), (change.snippet or "", "plain"))
        yield Text()


class DoctorScreen(TextScreen):
    """Shows the findings of `contextui doctor` as they arrive, and offers its repairs."""

    HINTS = [("open", "repair")]

    def __init__(self) -> None:
        super().__init__("Check the set-up", self._table)
        self.findings: list[Finding] = []
        self.is_finished = False
        self._is_repairing = False
        self._repair_report: list[str] = []
        self._has_left = Event()

    def on_mount(self) -> None:
        self.run_worker(self._examine())

    def on_unmount(self) -> None:
        self._has_left.set()

    def reload(self) -> None:
        activity = "Repairing…" if self._is_repairing else "Checking…"
        state = summarise_findings(self.findings) if self.is_finished else activity
        self.top_line.show([Cell(" Check the set-up", "bold primary", REST), Cell(f"{state} ", "muted")])
        super().reload()

    def do_open(self) -> None:
        if not self.is_finished:
            raise Unavailable("Wait until this has finished.")
        choices = {
            "Rebuild the records and indexes from the journal": lambda home: setup.describe_rebuild(
                setup.rebuild(home, embed=False)
            ),
            "Recover the store from itself and its backups": lambda home: setup.describe_recovery(setup.recover(home)),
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
            self._repair_report = await asyncio.to_thread(repair, self.app.space.store.home)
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
            with closing(setup.run_checks(home, directory)) as findings:
                for finding in findings:
                    if self._has_left.is_set():
                        break
                    self.findings.append(finding)
        except ContextuiError as error:
            return str(error)
        return None

    def _table(self) -> Iterator[RenderableType]:
        styles, table = self.app.role_styles, Table.grid(padding=(0, 2))
        if self._repair_report:
            yield paragraph(styles, ("\n".join([*self._repair_report, ""]), "plain"))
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

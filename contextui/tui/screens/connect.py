"""Connecting coding agents: what `contextui init` would change, with a switch for each client."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from contextui.core.workspace import Workspace
from contextui.settings import default_home
from contextui.setup import connecting, first_facts
from contextui.setup.connecting import Setup
from contextui.setup.files import shown
from contextui.text import counted
from contextui.tui.screens.two_sided import Checklist
from contextui.tui.shell import Unavailable
from contextui.tui.signs import switch_sign
from contextui.tui.text import REST, Cell, Row, paragraph
from contextui.tui.widgets.rows import RowList

_FACTS = "facts"
_ROLES = {"create": "success", "edit": "accent", "delete": "error", "skip": "warning"}


class ConnectScreen(Checklist):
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
        self.pager.show(None, lambda: "What would change", self._changes)

    def switch(self, key: str) -> None:
        self._on ^= {key}
        self.reload()

    def do_open(self) -> None:
        setup, facts = self._setup, self._facts
        if not (facts or (setup and (setup.has_work or not self.app.space.project))):
            raise Unavailable("Nothing would change. {mark} switches a client on, and {back} goes back.")

        def connect(space: Workspace) -> bool:
            if setup:
                space.notice(connecting.apply(self._home, setup).outcome)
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
        return [switch_sign(is_on), Cell(self._labels[name], "plain" if is_on else "muted", REST)]

    def _changes(self) -> Iterator[RenderableType]:
        look, setup = self.app.look, self._setup
        if not (setup and setup.changes):
            yield paragraph(look, (f"{setup.outcome if setup else 'Switch on the clients that you use.'}\n", "muted"))
        for note in setup.warnings if setup else ():
            yield paragraph(look, (f"{note}\n", "muted"))
        for name, changes in groupby(setup.changes if setup else (), lambda change: change.client):
            yield paragraph(look, (self._labels[name], "bold"))
            for change in changes:
                action = (f"  {change.action:7}", _ROLES[change.action])
                yield paragraph(look, action, (shown(Path(change.path)), "plain"), (f"  {change.summary}", "muted"))
                if change.action == "skip":
                    yield paragraph(look, (f"{change.advice}\n", "warning"), (change.snippet or "", "plain"))
            yield Text()
        if self._facts:
            listed = "".join(f"  - {fact.body}\n" for fact in self._facts)
            yield paragraph(look, ("First facts\n", "bold"), (listed, "plain"))

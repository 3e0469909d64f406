"""The main screen's actions that lead to another screen or a dialog."""

from typing import TYPE_CHECKING

from contextui.core.places import projects
from contextui.model.items import Item
from contextui.tui import later
from contextui.tui.shell import Shell, Unavailable

if TYPE_CHECKING:
    from contextui.tui.screens.main import MainScreen


class Doors:
    def __init__(self, main: "MainScreen") -> None:
        self._main = main

    @property
    def app(self) -> Shell:
        return self._main.app

    def do_find(self) -> None:
        later.finder.find_record(self.app, "Find", self._main.reveal)

    def do_find_anywhere(self) -> None:
        later.finder.find_anywhere(self.app)

    def do_save(self) -> None:
        self.app.push_screen(later.forms.new_note(self.app.space, self._main.reveal))

    def do_new_plan(self) -> None:
        self.app.push_screen(later.forms.new_plan(self._main.reveal))

    def do_checkpoint(self) -> None:
        def made(checkpoint: Item) -> None:
            self._main.memory.unmark()
            self._main.reveal(checkpoint)

        marked = list(self._main.memory.marks)
        filter = self._main.memory.filter if self._main.pane is self._main.memory and not marked else ""
        self.app.push_screen(later.forms.new_checkpoint(self.app.space, made, marked=marked, filter=filter))

    def do_new(self) -> None:
        self.do_checkpoint()  # Every other pane has its own.

    def do_split(self) -> None:
        self.app.push_screen(later.split.SplitScreen(self._main.checkpoints.current()))

    def do_restore(self) -> None:
        self.app.push_screen(later.restore.RestoreScreen(self._main.checkpoints.current()))

    def do_resume(self) -> None:
        def read(checkpoint: Item) -> None:
            self._main.reveal(checkpoint)
            self._main.do_open()

        later.resuming.resume(self.app, read)

    def do_briefing(self) -> None:
        self.app.push_screen(later.briefing.BriefingScreen())

    def do_timeline(self) -> None:
        self.app.push_screen(later.timeline.TimelineScreen())

    def do_graph(self) -> None:
        if self._main.pane is not self._main.memory:
            raise Unavailable("That is for notes. {go_to_memory} goes to them.")
        self.app.push_screen(later.graph.GraphScreen(self._main.memory.current()))

    def do_drift(self) -> None:
        self.app.push_screen(later.drift.DriftScreen(self._main.memory.cursor.key))

    def do_why(self) -> None:
        later.why.ask(self.app)

    def do_statistics(self) -> None:
        self.app.push_screen(later.statistics.StatisticsScreen())

    def do_wrap_up(self) -> None:
        later.closing.wrap_up(self.app)

    def do_handoff(self) -> None:
        later.closing.handoff(self.app)

    def do_compact(self) -> None:
        later.closing.compact(self.app)

    def do_project_status(self) -> None:
        later.closing.show_status(self.app)

    def do_activity(self) -> None:
        self.app.push_screen(later.activity.ActivityScreen())

    def do_projects(self) -> None:
        later.switchers.pick_project(self.app, self._main.switch_project)

    def do_edit_project(self) -> None:
        if (project := projects.current(self.app.space)) is None:
            raise Unavailable("There is no project here yet. The first thing you save makes one.")
        self.app.push_screen(later.forms.edit_project(project))

    def do_sessions(self) -> None:
        later.switchers.pick_session(self.app)

    def do_branches(self) -> None:
        def show_notes(filter: str) -> None:
            self._main.enter(self._main.memory)
            self._main.memory.set_filter(filter)

        later.switchers.pick_branch(self.app, show_notes)

    def do_sync(self) -> None:
        self._main.top_bar.sharing.sync()

    def do_conflicts(self) -> None:
        self.app.push_screen(later.conflicts.ConflictsScreen())

    def do_claims(self) -> None:
        later.switchers.pick_claim(self.app)

    def do_theme(self) -> None:
        later.switchers.pick_theme(self.app)

    def do_connect(self) -> None:
        self.app.push_screen(later.connect.ConnectScreen(self.app.space))

    def do_import(self) -> None:
        self.app.push_screen(later.importing.ImportScreen())

    def do_export(self) -> None:
        self.app.push_screen(later.exporting.ExportForm())

    def do_doctor(self) -> None:
        self.app.push_screen(later.doctor.DoctorScreen())

    def do_demo(self) -> None:
        self.app.exit("demo")

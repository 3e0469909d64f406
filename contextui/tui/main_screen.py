"""The main screen, with the actions that open other screens and dialogs."""

from contextui.actions import projects
from contextui.model.items import Item
from contextui.tui.base_app import Unavailable
from contextui.tui.panes.layout import PaneLayout


class MainScreen(PaneLayout):
    """The screen that the app starts on. Each action imports what it opens, to keep the first frame fast."""

    def do_find(self) -> None:
        from contextui.tui.dialogs import palette

        palette.find_record(self.app, "Find", self.reveal)

    def do_find_anywhere(self) -> None:
        from contextui.tui.dialogs import palette

        palette.find_anywhere(self.app)

    def do_save(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_note(self.app.space, self.reveal))

    def do_new_plan(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_plan(self.reveal))

    def do_checkpoint(self) -> None:
        from contextui.tui.dialogs import record_forms

        def created(checkpoint: Item) -> None:
            self.memory.unmark()
            self.reveal(checkpoint)

        marked = list(self.memory.marks)
        filter = self.memory.filter if self.pane is self.memory and not marked else ""
        self.app.push_screen(record_forms.new_checkpoint(self.app.space, created, marked=marked, filter=filter))

    def do_new(self) -> None:
        self.do_checkpoint()  # Only the checkpoints pane gets here, as the others define `do_new`.

    def do_split(self) -> None:
        from contextui.tui.screens.checkpoints import SplitScreen

        self.app.push_screen(SplitScreen(self.checkpoints.current()))

    def do_restore(self) -> None:
        from contextui.tui.screens.checkpoints import RestoreScreen

        self.app.push_screen(RestoreScreen(self.checkpoints.current()))

    def do_resume(self) -> None:
        from contextui.tui.screens.checkpoints import resume

        def read(checkpoint: Item) -> None:
            self.reveal(checkpoint)
            self.do_open()

        resume(self.app, read)

    def do_briefing(self) -> None:
        from contextui.tui.screens.briefing import BriefingScreen

        self.app.push_screen(BriefingScreen())

    def do_timeline(self) -> None:
        from contextui.tui.screens.briefing import TimelineScreen

        self.app.push_screen(TimelineScreen())

    def do_graph(self) -> None:
        from contextui.tui.screens.graph import GraphScreen

        if self.pane is not self.memory:
            raise Unavailable("That is for notes. {go_to_memory} goes to them.")
        self.app.push_screen(GraphScreen(self.memory.current()))

    def do_drift(self) -> None:
        from contextui.tui.screens.review import DriftScreen

        self.app.push_screen(DriftScreen(self.memory.cursor.key))

    def do_why(self) -> None:
        from contextui.tui.screens.why import ask_why

        ask_why(self.app)

    def do_statistics(self) -> None:
        from contextui.tui.screens.statistics import StatisticsScreen

        self.app.push_screen(StatisticsScreen())

    def do_wrap_up(self) -> None:
        from contextui.tui.screens.checkpoints import ask_wrap_up

        ask_wrap_up(self.app)

    def do_handoff(self) -> None:
        from contextui.tui.screens.checkpoints import ask_handoff

        ask_handoff(self.app)

    def do_compact(self) -> None:
        from contextui.tui.screens.checkpoints import compact

        compact(self.app)

    def do_project_status(self) -> None:
        from contextui.tui.screens.checkpoints import show_status

        show_status(self.app)

    def do_activity(self) -> None:
        from contextui.tui.screens.activity import ActivityScreen

        self.app.push_screen(ActivityScreen())

    def do_projects(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_project(self.app, self.switch_project)

    def do_edit_project(self) -> None:
        from contextui.tui.dialogs import record_forms

        if (project := projects.current(self.app.space)) is None:
            raise Unavailable("There is no project here yet. The first thing you save makes one.")
        self.app.push_screen(record_forms.edit_project(project))

    def do_sessions(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_session(self.app)

    def do_branches(self) -> None:
        from contextui.tui.dialogs import menus

        def show_notes(filter: str) -> None:
            self.enter(self.memory)
            self.memory.set_filter(filter)

        menus.pick_branch(self.app, show_notes)

    def do_sync(self) -> None:
        self.top_bar.sync_runner.sync()

    def do_conflicts(self) -> None:
        from contextui.tui.screens.review import ConflictsScreen

        self.app.push_screen(ConflictsScreen())

    def do_claims(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_claim(self.app)

    def do_theme(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_theme(self.app)

    def do_connect(self) -> None:
        from contextui.tui.screens.setup import ConnectScreen

        self.app.push_screen(ConnectScreen(self.app.space))

    def do_import(self) -> None:
        from contextui.tui.screens.transfer import ImportScreen

        self.app.push_screen(ImportScreen())

    def do_export(self) -> None:
        from contextui.tui.screens.transfer import ExportForm

        self.app.push_screen(ExportForm())

    def do_doctor(self) -> None:
        from contextui.tui.screens.setup import DoctorScreen

        self.app.push_screen(DoctorScreen())

    def do_demo(self) -> None:
        self.app.exit("demo")

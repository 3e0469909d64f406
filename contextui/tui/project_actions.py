"""The main screen's actions that depend on no pane. Each opens a screen or a dialog about the whole project."""

from contextui.actions import projects
from contextui.tui.base_app import BaseApp, Unavailable


class ProjectActions:
    """The `do_` methods import their screens and dialogs on first use, to keep the first frame fast."""

    def __init__(self, app: BaseApp) -> None:
        self.app = app

    def do_save(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_note(self.app.space, self.app.reveal))

    def do_new_plan(self) -> None:
        from contextui.tui.dialogs import record_forms

        self.app.push_screen(record_forms.new_plan(self.app.reveal))

    def do_briefing(self) -> None:
        from contextui.tui.screens.briefing import BriefingScreen

        self.app.push_screen(BriefingScreen())

    def do_told(self) -> None:
        from contextui.tui.screens.told import ToldScreen

        self.app.push_screen(ToldScreen())

    def do_timeline(self) -> None:
        from contextui.tui.screens.timeline import TimelineScreen

        self.app.push_screen(TimelineScreen())

    def do_why(self) -> None:
        from contextui.tui.screens.causes import ask_why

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

    def do_edit_project(self) -> None:
        from contextui.tui.dialogs import record_forms

        if (project := projects.current(self.app.space)) is None:
            raise Unavailable("There is no project here yet. The first thing you save makes one.")
        self.app.push_screen(record_forms.edit_project(project))

    def do_sessions(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_session(self.app)

    def do_claims(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_claim(self.app)

    def do_tags(self) -> None:
        from contextui.tui.dialogs import menus

        menus.pick_tag(self.app)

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

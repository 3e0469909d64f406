"""Starting the app."""

import os
from contextlib import suppress
from threading import Thread

from contextui.errors import ContextuiError
from contextui.memory.workspace import Workspace


def run(space: Workspace, theme: str | None = None) -> None:
    # Textual paints on a timer, so a key waits for its next tick. An idle timer is paused and costs nothing.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    asking_git = Thread(target=_ask_git, args=[space])
    asking_git.start()
    from contextui.tui.app import ContextuiApp

    asking_git.join()
    space.store.on_wait = None  # The app says so itself; anything printed would tear its screen.
    while True:
        app = ContextuiApp(space, theme)
        outcome = app.run()
        if app.return_code:
            raise ContextuiError("The app stopped on an error of its own. Everything that it said was saved is.")
        if outcome != "demo":
            return
        from contextui.workflows.demo import sample_project

        with sample_project() as sample:
            run(sample, app.theme)


def _ask_git(space: Workspace) -> None:
    """While Textual is imported. The workspace keeps the answers, and a failure comes again where it can be told."""
    with suppress(ContextuiError):
        _ = space.location, space.actor

"""Starting the app."""

import os
from contextlib import closing, suppress
from threading import Thread

from contextui.core import notes
from contextui.core.sieve import Sieve
from contextui.core.work import issues
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError


def run(space: Workspace, theme: str | None = None, greeting: str = "") -> None:
    # Textual paints on a timer, so a key waits for its next tick. An idle timer is paused and costs nothing.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    sieve, data_version = Sieve(space), space.store.data_version()
    reading = Thread(target=_read_ahead, args=[space, sieve])
    reading.start()
    from contextui.tui.app import create_app

    reading.join()
    space.store.on_wait = None  # The app says so itself; anything printed would tear its screen.
    while True:
        app = create_app(space, theme, greeting)
        app.adopt(sieve, data_version)
        outcome = app.run()
        if app.return_code:
            raise ContextuiError("The app stopped on an error of its own. What it reported as saved is safe.")
        if outcome != "demo":
            return
        from contextui.actions.demo import sample_project

        with sample_project() as sample:
            run(sample, app.theme, "This is a sample, and is thrown away. {quit} returns to your own project.")
        sieve, data_version = Sieve(space), space.store.data_version()


def _read_ahead(space: Workspace, sieve: Sieve) -> None:
    """Git and the long lists, while Textual is imported. A failure comes again where it can be told."""
    with suppress(ContextuiError), closing(space.store):
        _ = space.location, space.actor
        sieve.split("", notes.listing)
        sieve.split("", issues.board)

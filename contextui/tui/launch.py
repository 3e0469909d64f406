"""Starts the app. Textual is imported inside `run`, so that a thread can read the store during that slow import."""

import os
from contextlib import closing, suppress
from threading import Thread

from contextui.actions import live
from contextui.actions.live import FilterCache
from contextui.actions.workspace import Workspace
from contextui.errors import ContextuiError


def run(space: Workspace, theme: str | None = None, greeting: str = "") -> None:
    """Run the app until the user quits. If they open the sample project, run it there and then come back."""
    # Textual paints on a timer, so a key waits for its next tick. An idle timer is paused and costs nothing.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    filter_cache, data_version = FilterCache(space), space.store.data_version()
    reading = Thread(target=_read_ahead, args=[space, filter_cache])
    reading.start()
    from contextui.tui.app import create_app

    reading.join()
    space.store.on_wait = None  # Printing would garble the screen, and the app shows its own message for a wait.
    while True:
        app = create_app(space, theme, greeting)
        app.use_preloaded(filter_cache, data_version)
        outcome = app.run()
        if app.return_code:
            raise ContextuiError("The app stopped on an internal error. Everything that it reported as saved is safe.")
        if outcome != "demo":
            return
        from contextui.actions.demo import sample_project

        with sample_project() as sample:
            run(sample, app.theme, "This is a sample, and is thrown away. {quit} returns to your own project.")
        filter_cache, data_version = FilterCache(space), space.store.data_version()


def _read_ahead(space: Workspace, filter_cache: FilterCache) -> None:
    """Load the git state and the long lists. Errors are ignored here, since the app will hit them again."""
    with suppress(ContextuiError), closing(space.store):
        live.preload(space, filter_cache)

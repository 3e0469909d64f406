import sys

import pytest

from contextui.actions.demo import sample_project
from contextui.core.workspace import Workspace
from contextui.store.database import Store


@pytest.fixture(autouse=True)
def patient_keys(monkeypatch):
    """On a busy machine any write may be slow enough for the next key to overtake it."""
    monkeypatch.setattr("contextui.tui.base_app._WRITE_WAIT_SECONDS", 20)


@pytest.fixture
def demo(clock):
    with sample_project(clock) as space:
        yield space


@pytest.fixture
def agent(home, clock, repo):
    """Another actor with a connection of its own, whose writes the app has to notice."""
    store = Store(home, clock=clock)
    yield Workspace(store, repo, actor="agent")
    store.close()


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Makes $EDITOR a program that runs the given Python, with `path` naming the draft."""

    def install(code):
        script = tmp_path / "my editor.py"
        script.write_text(f"import pathlib, sys\npath = pathlib.Path(sys.argv[1])\n{code}\n")
        monkeypatch.setenv("EDITOR", f'{sys.executable} "{script}"')

    return install

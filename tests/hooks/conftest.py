import pytest

from contextui.core.actors import Actor
from contextui.store.database import Store
from tests.support import Memory


@pytest.fixture
def store(home):
    """A store on the real clock, which the hooks also use."""
    opened = Store(home)
    yield opened
    opened.close()


@pytest.fixture
def person(store, repo):
    return Memory(store, repo, actor="developer")


@pytest.fixture
def codex(store, repo, monkeypatch):
    """The agent of the conversation that `calls.said` speaks for."""
    monkeypatch.delenv("CONTEXTUI_ACTOR")
    return Memory(store, repo, actor=Actor("codex", "codex:one"))

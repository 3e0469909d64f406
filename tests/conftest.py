import os
import sys
import time
from random import Random

import pytest
from hypothesis import HealthCheck, settings

from contextui.core.workspace import Workspace
from contextui.settings import DEFAULT_MODEL
from contextui.store.database import Store
from tests.cli.shell import Shell
from tests.support import SHARED, FakeClock, cached_model, make_repository

_FOREIGN_PREFIXES = ("CONTEXTUI_", "GIT_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_")

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-shared", action="store_true", help="Fail, rather than skip, without ../shared.")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The store's folder. No test sees the user's home, agents, git settings, terminal or time zone."""
    for name in list(os.environ):
        if name.startswith(_FOREIGN_PREFIXES) or name in ("NO_COLOR", "FORCE_COLOR", "VISUAL", "EDITOR"):
            monkeypatch.delenv(name)
    user = tmp_path / "user"
    user.mkdir()
    (user / ".gitconfig").write_text("[user]\nname = developer\nemail = developer@example.com\n")
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("CONTEXTUI_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("CONTEXTUI_ACTOR", "developer")
    monkeypatch.setenv("CONTEXTUI_MODEL", "none")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.chdir(tmp_path)
    time.tzset()
    return tmp_path / "store"


@pytest.fixture
def shared(request):
    if not SHARED.is_dir():
        (pytest.fail if request.config.getoption("--require-shared") else pytest.skip)("../shared is absent")
    return SHARED


@pytest.fixture
def repo(tmp_path, home):
    return make_repository(tmp_path / "shop")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def store(home, clock):
    opened = Store(home, clock=clock, random=Random(1))
    yield opened
    opened.close()


@pytest.fixture
def space(store, repo):
    return Workspace(store, repo)


@pytest.fixture
def agent(store, repo):
    """Another actor in the same project."""
    return Workspace(store, repo, actor="agent")


@pytest.fixture
def model(monkeypatch):
    """Turns search by meaning on, with the real default model."""
    if sys.version_info >= (3, 15):
        pytest.importorskip("onnxruntime", reason="onnxruntime is not a dependency on this Python")
    folder = cached_model(DEFAULT_MODEL)
    monkeypatch.setenv("CONTEXTUI_MODEL", str(folder))
    return folder


@pytest.fixture
def cli(repo, monkeypatch):
    """The command line, in a fresh repository."""
    monkeypatch.chdir(repo)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    return Shell()

import compileall
import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, settings

import contextui
from contextui.settings import DEFAULT_MODEL
from contextui.store.database import Store
from tests.cli.shell import Shell
from tests.support import SHARED, FakeClock, Memory, cached_model, isolate, make_repository

pytest_plugins = ["tests.privacy.spy", "tests.server.http_server", "tests.sync.machines"]

_RAM_DISK = Path("/dev/shm")
_RAM_DISK_BYTES = 2 * 1024**3

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-shared", action="store_true", help="Fail, rather than skip, without ../shared.")


def pytest_configure(config):
    # Without cached bytecode, every process that a test starts would compile the package, or an older release, again.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(contextui.__file__).parent, quiet=2)
        _use_ram_disk()


def _use_ram_disk():
    """Put temporary files on a RAM disk, if there is a large one that can run programs and TMPDIR is not set."""
    if "TMPDIR" in os.environ or not os.access(_RAM_DISK, os.W_OK):
        return
    if shutil.disk_usage(_RAM_DISK).free >= _RAM_DISK_BYTES and not os.statvfs(_RAM_DISK).f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = str(_RAM_DISK)


def pytest_collection_finish():
    """Keep the garbage collector from scanning every imported module again and again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The store's folder."""
    isolate(tmp_path, monkeypatch)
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
def memory(store, repo):
    """The Python API in a fresh repository, with the fake clock and seeded random numbers."""
    return Memory(store, repo)


@pytest.fixture
def agent(store, repo):
    """Another actor in the same project."""
    return Memory(store, repo, actor="agent")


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


@pytest.fixture
def user(home, tmp_path, monkeypatch):
    """The home folder, on a machine whose PATH has git alone: no client, no Python and no contextui."""
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    return Path.home()

import shutil
from pathlib import Path

import pytest

from tests.cli.shell import Shell


@pytest.fixture(autouse=True)
def user(home, tmp_path, monkeypatch):
    """The home folder, on a machine whose PATH has git alone: no client, no Python and no contextui."""
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    return Path.home()


@pytest.fixture
def cli(repo, monkeypatch):
    monkeypatch.chdir(repo)
    return Shell()

import pytest

from tests.cli.shell import Shell


@pytest.fixture
def cli(repo, monkeypatch):
    """The command line, in a fresh repository."""
    monkeypatch.chdir(repo)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    return Shell()

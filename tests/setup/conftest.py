import pytest

from tests.cli.shell import Shell


@pytest.fixture(autouse=True)
def bare_machine(user):
    """Set-up finds only the clients that a test installs."""


@pytest.fixture
def cli(repo, monkeypatch):
    monkeypatch.chdir(repo)
    return Shell()

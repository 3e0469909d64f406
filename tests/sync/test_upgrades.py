"""The checks in `upgrade_contract.py` for git and the server. Those for PostgreSQL are in tests/extras."""

import subprocess

import pytest

from tests.server.http_server import Server
from tests.sync.upgrade_contract import SafeRemote


class TestGit(SafeRemote):
    @pytest.fixture
    def remote_url(self):
        return "git+origin"

    @pytest.fixture
    def remote_bytes(self, office):
        """Return the objects reachable from a ref. The host keeps others until it collects garbage."""
        return lambda: subprocess.check_output(["git", "-C", office.origin, "log", "--all", "--patch", "--text"])

    @pytest.fixture
    def upgrade_remote(self):
        return lambda: None


class TestServer(SafeRemote):
    @pytest.fixture
    def server(self, tmp_path, request, monkeypatch):
        with monkeypatch.context() as patcher:
            if "upgrade_remote" in request.fixturenames:
                patcher.setenv("PYTHONPATH", str(request.getfixturevalue("release")))
            started = Server(tmp_path / "server")
        yield started
        started.close()

    @pytest.fixture
    def remote_url(self, server):
        return server.admit().remote_url

    @pytest.fixture
    def remote_bytes(self, server):
        return lambda: b"".join(path.read_bytes() for path in server.folder.rglob("*") if path.is_file())

    @pytest.fixture
    def upgrade_remote(self, server):
        return lambda: (server.kill(), server.start())

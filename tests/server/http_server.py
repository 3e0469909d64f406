"""A real `contextui serve` on loopback, with a home of its own."""

import json
import os
import secrets
import subprocess

import httpx2
import pytest

from contextui.actions import keys
from tests.cli.shell import PROGRAM
from tests.support import TIMEOUT


class Server:
    def __init__(self, folder, *options):
        self.folder, self.home, self.log = folder, folder / "home", folder / "log"
        self.options, self.port = [str(option) for option in options], 0
        self.http = httpx2.Client(trust_env=False, timeout=TIMEOUT)
        folder.mkdir(exist_ok=True)
        self.start()

    def start(self):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("CONTEXTUI_")}
        environment |= {"HOME": str(self.folder), "CONTEXTUI_HOME": str(self.home), "CONTEXTUI_MODEL": "none"}
        command = [*PROGRAM, "serve", "--json", "--port", str(self.port), *self.options]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=log
            )
        with self.process.stdout as told:
            self.url = json.loads(told.readline() or pytest.fail(self.log.read_text()))["url"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.http.close()
        self.kill()

    def admit(self, name="tester", project=None, **rights):
        """Create a key, by default for a new project, and return a client that holds it."""
        return Holder(self, *keys.create(self.home, name, project or f"shop-{secrets.token_hex(4)}", **rights))


class Holder:
    def __init__(self, server, key, secret):
        self.server, self.key, self.secret, self.project = server, key, secret, key.project
        self.url = f"{server.url}/projects/{key.project}"
        self.remote_url = self.url.replace("://", f"://{secret}@")
        self.headers = {"Authorization": f"Bearer {secret}"}

    def ask(self, method, path, **request):
        return self.server.http.request(method, f"{self.url}/{path}", headers=self.headers, **request)

    def get(self, path, **query):
        return self.ask("GET", path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.ask("POST", path, json=body).raise_for_status().json()

    def call(self, tool, **arguments):
        """A tool's text, and whether it failed."""
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        result = self.post("mcp", **message)["result"]
        return result["content"][0]["text"], result["isError"]

    def agent(self, **options):
        from mcp import Client  # It takes a second to import, and every test run loads this module.
        from mcp.client.streamable_http import streamable_http_client

        http = httpx2.AsyncClient(headers=self.headers, trust_env=False)
        return Client(streamable_http_client(f"{self.url}/mcp", http_client=http), **options)


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    started = Server(tmp_path_factory.mktemp("server"), "--rate", 100_000)
    yield started
    started.close()
    assert keys.PREFIX not in (log := started.log.read_text()) and "Traceback" not in log


@pytest.fixture
def holder(server):
    return server.admit()


@pytest.fixture
def remote_url(holder):
    return holder.remote_url

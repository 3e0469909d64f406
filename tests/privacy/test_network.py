"""Only a model's download, remotes and a configured endpoint use the network."""

import asyncio
import json
import subprocess
import threading
from http.server import HTTPServer

import pytest

import contextui
from contextui.hooks.events import EVENTS, GIT_EVENTS
from contextui.mcp.native import TOOLSET
from tests.app.driving import running
from tests.cli.shell import PROGRAM, Shell
from tests.mcp.clients import over_stdio
from tests.mcp.test_protocol import required
from tests.notes.test_summary_endpoint import GOOD, Handler, completion
from tests.release import dialect_tour, scenario, tour
from tests.search.hub import serving
from tests.support import git, make_repository


@pytest.fixture
def stage(tmp_path, monkeypatch):
    return scenario.Stage(tmp_path / "projects", monkeypatch)


def command(*words, cwd, given=""):
    return subprocess.run([*PROGRAM, *words], cwd=cwd, input=given, capture_output=True, text=True, check=True).stdout


def test_every_command_stays_off_the_network_but_for_a_git_remote(stage, home, network, model, monkeypatch):
    monkeypatch.setenv("CONTEXTUI_MODEL", "none")
    scenario.fill(stage, home)
    network()
    stage("config unset summaries.url")
    monkeypatch.setenv("CONTEXTUI_MODEL", str(model))
    stage("index")
    for part in (tour._reading, tour._writing, tour._checkpoints):
        part(stage)
    assert network() == set()
    tour._sharing(stage)
    assert network() == {"git"}
    tour._setting_up(stage)
    assert network() == set()


async def test_agents_the_app_and_python_stay_off_the_network(memory, repo, tmp_path, network, model):
    memory.save("Retry five times")
    async with running(memory) as app:
        await app.press("2", "3", "4", "5", "1", "/", "r", "enter", "escape", "?", "escape")
    assert network() == set()

    # The app asks a remote how far behind it is. Nothing else may use a git remote without being told to sync.
    git(tmp_path, "init", "--bare", "origin.git")
    Shell()("remote add origin", f"git+{tmp_path / 'origin.git'}", "-C", repo)
    network()
    async with over_stdio(repo) as agent:
        for tool in TOOLSET.tools:
            await agent.client.call_tool(tool.name, required(tool, "retry"))
        assert "Retry five" in await agent("search", query="try again", mode="meaning", threshold=0)
    await dialect_tour.run(memory, make_repository(tmp_path / "blog"))
    for event in (*EVENTS, *GIT_EVENTS):
        await asyncio.to_thread(command, "hook", event, cwd=repo, given=json.dumps({"cwd": str(repo)}))
    assert contextui.open(repo).brief("retry").text
    assert network() == set()


def test_a_download_a_remote_and_an_endpoint_each_reach_only_their_own_server(
    memory, repo, holder, network, model, monkeypatch
):
    memory.save("Retry five times")
    with serving(model) as hub:
        for name, value in hub.environment.items():
            monkeypatch.setenv(name, value)
        command("index", cwd=repo)
    assert network() == {f"127.0.0.1:{hub.server_port}"}

    command("remote", "add", "team", holder.remote_url, cwd=repo)
    command("sync", cwd=repo)
    assert network() == {f"127.0.0.1:{holder.server.port}"}

    with HTTPServer(("127.0.0.1", 0), Handler) as endpoint:
        endpoint.asked, endpoint.answer = [], lambda _: completion(GOOD)
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        memory.settings.set("summaries.url", f"http://127.0.0.1:{endpoint.server_port}")
        command("index", cwd=repo)
        endpoint.shutdown()
    assert network() == {f"127.0.0.1:{endpoint.server_port}"}

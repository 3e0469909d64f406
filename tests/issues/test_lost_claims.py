"""Every front end reports lost claims and renews held ones. `claims_contract` tests this for remotes."""

import json
import os
import subprocess
import sys

import pytest

import contextui
from contextui.actions import hooks, issues, records, workspace
from contextui.actions.claims import claim, release
from contextui.clock import HOUR
from tests.app.driving import running
from tests.mcp.clients import in_memory
from tests.support import Memory
from tests.sync.claims_contract import arbiter, leases, pair


def run(memory, *arguments, **options):
    environment = os.environ | {"CONTEXTUI_HOME": str(memory.store.home), "CONTEXTUI_ACTOR": memory.actor.name}
    command = [sys.executable, "-m", "contextui", *arguments]
    done = subprocess.run(command, cwd=memory.directory, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


async def command_line(memory):
    return run(memory, "save", "Progress")


async def script(memory):
    return str(json.loads(run(memory, "save", "Progress", "--json")).get("notices"))


async def hook(memory):
    payload = {"tool_name": "Edit", "tool_input": {"file_path": "README"}, "cwd": str(memory.directory)}
    return run(memory, "hook", "before-edit", input=json.dumps(payload))


async def python(memory):
    with contextui.open(memory.directory, home=memory.store.home, actor=memory.actor.name) as opened:
        opened.save("Progress")
        return " ".join(opened.notices)


async def mcp(memory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTEXTUI_HOME", str(memory.store.home))
        async with in_memory(memory, memory.actor.name) as call:
            return await call("save", body="Progress")


FRONT_ENDS = [command_line, script, hook, python, mcp]


@pytest.fixture(autouse=True)
def long_renewal_timeout(monkeypatch):
    monkeypatch.setattr("contextui.sync.arbitration._RENEWAL_TIMEOUT", 60)


def claim_an_hour_ago(memory, issue):
    now = memory.store.clock
    memory.store.clock = lambda: now() - HOUR
    claim(memory.space, issue)
    memory.store.clock = now
    with arbiter(memory) as remote:
        remote.claim(remote.leases()[0]._replace(lasts=HOUR))


@pytest.mark.parametrize("act", FRONT_ENDS)
async def test_work_in_any_front_end_renews_the_lease(team, act):
    first, _, issue = pair(team, "Long")
    claim_an_hour_ago(first, issue)
    assert "claim" not in await act(first)
    assert leases(first)[0].lasts > 1.9 * HOUR


@pytest.mark.parametrize("act", FRONT_ENDS)
async def test_any_front_end_tells_of_a_loss_once(team, act):
    first, second, issue = pair(team, "Stuck")
    claim(first.space, issue)
    release(second.space, issue, force=True)
    claim(second.space, issue)
    assert f"Your claim on {issue} is over: it is claimed by second" in await act(first)
    assert workspace.finish_call(first.space) == []


async def test_the_app_renews_and_tells_of_a_loss(team):
    first, _, issue = pair(team, "Long")
    claim_an_hour_ago(first, issue)
    async with running(first) as ui:
        ui.app.write(lambda space: issues.create_issue(space, "Found on the way"))
        await ui.until(lambda: leases(first)[0].lasts > 1.9 * HOUR)
        release(Memory(first.store, first.directory, actor="other").space, issue, force=True)
        ui.app.write(lambda space: issues.create_issue(space, "And another"))
        await ui.until(lambda: f"Your claim on {issue} is over" in ui.message)


def test_an_agent_on_the_server_is_told_of_a_clones_forced_release(team, holder):
    first, _, issue = pair(team, "Stuck")
    holder.call("work", action="next")
    release(first.space, issue, force=True)
    assert f"Your claim on {issue} is over" in holder.call("save", body="Progress")[0]


@pytest.mark.parametrize(
    ("end", "told"),
    [
        (lambda other, issue: release(other.space, issue, force=True), "is over: someone ended it"),
        (lambda other, issue: issues.set_status(other.space, [issue], "closed"), "developer closed"),
        (lambda other, issue: records.delete(other.space, [issue]), "developer deleted"),
        (
            lambda other, issue: other.store.clock.advance("3h") or claim(other.space, issue),
            "claimed by developer",
        ),
        (lambda other, _: other.store.clock.advance("3h") or claim(other.space, "Other work"), "it lapsed at"),
    ],
)
def test_each_way_to_lose_a_claim_on_one_machine_is_told_to_its_holder_alone(memory, agent, end, told):
    issue = issues.create_issue(memory.space, "Parse payload").id
    claim(agent.space, issue)
    end(memory, issue)
    assert workspace.finish_call(memory.space) == []
    (sentence,) = workspace.finish_call(agent.space)
    assert told in sentence and issue in sentence
    assert workspace.finish_call(agent.space) == []


@pytest.mark.parametrize(
    "end",
    [
        lambda agent, issue: release(agent.space, issue),
        lambda agent, _: hooks.end_conversation(agent.space, "one"),
        lambda agent, issue: issues.set_status(agent.space, [issue], "closed"),
        lambda agent, issue: records.delete(agent.space, [issue]),
        lambda agent, issue: agent.store.clock.advance("3h") or claim(agent.space, issue),
    ],
)
def test_a_claim_that_its_holder_gave_up_or_took_again_is_no_loss(agent, end):
    issue = issues.create_issue(agent.space, "Parse payload").id
    claim(agent.space, issue)
    end(agent, issue)
    assert workspace.take_lost_claims(agent.space) == []

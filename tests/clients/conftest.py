"""Tests with the real clients, which `make test-clients` runs. A conversation takes seconds, so tests share them."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.clients.model import SUMMARY
from tests.clients.workstation import FAILING_COMMAND, QUESTION, workstation


def pytest_addoption(parser):
    parser.addoption("--keep", action="store_true", help="Keep each workstation's files and the model's requests.")


@pytest.fixture(scope="class")
def station(request):
    """A workstation whose project has the sample notes."""
    with workstation(keep=request.config.getoption("--keep")) as station:
        station.remember()
        yield station


@pytest.fixture(scope="class")
def agent(request, station):
    """The test class's `client`, connected to contextui."""
    agent = request.cls.client(station)
    agent.connect()
    return agent


@pytest.fixture(scope="class")
def work(agent, station):
    """A conversation that saves, claims and runs commands. It ends, a rule is pinned, and it is resumed."""
    work = SimpleNamespace(saved="Refunds go to the original card", saved_in_shell="Refunds take five days")
    work.turn = agent.ask(
        QUESTION,
        save=agent.call("save", body=work.saved),
        claim=agent.call("work", action="claim", ids=["the refund form"]),
        claims=agent.shell("contextui claims --json"),
        save_in_shell=agent.shell(f"contextui save '{work.saved_in_shell}'"),
        fail=agent.shell(FAILING_COMMAND),
    )
    work.claims_after, work.checkpoints_after = station.claims(), station.checkpoints()
    work.new_rule = "Deploy only from a tag"
    station.pin(work.new_rule)
    work.resumed = agent.ask(f"{QUESTION} Tell me again.", resume=True)
    return work


@pytest.fixture(scope="class")
def compaction(agent, station, work):
    """A conversation that fills its context: the first request after the compaction, and the checkpoints by then."""
    agent.ask("Finish the form.", fill=replace(agent.shell("true"), tokens=agent.full_context))
    request = next(request for request in station.model.requests if SUMMARY in request.text)
    return SimpleNamespace(request=request, checkpoints=station.checkpoints())

"""A conversation in each real client that saves nothing and is killed, and the next one, in another client."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.clients.agents import AGENTS
from tests.clients.workstation import BRANCH, RULE, workstation

SUBJECTS = {"claude-code": "vouchers", "codex": "invoices", "gemini": "wishlists", "opencode": "barcodes"}
FINDING = "The {} are rounded twice, which loses a cent on large orders."


@pytest.fixture(scope="module")
def agents(request):
    """All the clients, on one workstation, by name."""
    with workstation(keep=request.config.getoption("--keep")) as station:
        station.contextui("config", "set", "search.model", "none")
        station.pin(RULE)
        agents = {client.name: client(station) for client in AGENTS}
        station.contextui("init", "--yes")
        for agent in agents.values():
            agent.trust()
        yield agents


@pytest.fixture(scope="module", params=list(SUBJECTS))
def relay(request, agents):
    names = list(SUBJECTS)
    first, second = agents[request.param], agents[names[names.index(request.param) - 1]]
    subject, station = SUBJECTS[first.name], first.station
    relay = SimpleNamespace(
        first=first, subject=subject, token="ghp_" + f"{subject[:6]}Q7x2Lm9Vb4Rt8K".ljust(36, "z")[:36]
    )
    relay.cut_off = first.cut_off(
        f"Repair the totals of {subject}. The token for the test shop is {relay.token}",
        create=replace(first.create(station.project / f"{subject}.py", "CENTS = 100"), text=FINDING.format(subject)),
        check=first.shell(f"./check-{subject} --token {relay.token}"),
    )
    relay.next = second.ask(
        f"Carry on, number {names.index(first.name)}.",
        search=second.call("search", query=f"why do {subject} lose a cent", **{"in": "conversations"}),
    )
    return relay


def test_the_next_client_is_told_where_it_stopped(relay):
    (line,) = (line for line in relay.next.first.text.split("\n") if "left no checkpoint" in line)
    assert f"with {relay.first.name} " in line
    assert f"Asked: “Repair the totals of {relay.subject}. The token for the test shop is [secret]”" in line
    assert FINDING.format(relay.subject) in line
    assert f"./check-{relay.subject}" in line
    assert f"{relay.subject}.py" in line


def test_the_next_client_finds_a_sentence_from_it(relay):
    assert FINDING.format(relay.subject) in relay.next.result("search")


def test_it_is_kept_without_what_contextui_told_it(relay):
    station = relay.first.station
    (listed,) = (one for one in station.contextui("conversation", "list")["items"] if relay.subject in one["title"])
    turns = station.contextui("conversation", "show", listed["id"])["turns"]
    assert RULE in relay.cut_off.first.text
    assert [turn["kind"] for turn in turns] == ["prompt", "reply", "edit", "failure"]
    assert RULE not in str(turns)
    assert (listed["client"], listed["branch"], listed["skipped_lines"]) == (relay.first.name, BRANCH, 0)


def test_a_pasted_token_is_in_none_of_contextuis_files(relay):
    station = relay.first.station
    home = station.home / ".local" / "share" / "contextui"
    files = {path: path.read_bytes().lower() for path in home.rglob("*") if path.is_file()}
    assert relay.token in relay.cut_off.first.text
    assert any(FINDING.format(relay.subject).lower().encode() in content for content in files.values())
    assert [path for path, content in files.items() if relay.token[4:].lower().encode() in content] == []

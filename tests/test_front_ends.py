"""The same work, done through each front end, must leave the same store."""

import json
import re

import pytest

import contextui
from tests.app.driving import running
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import TIMEOUT, Memory

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
FACT = f"Deploy with {TOKEN}"
OUTLINE = "- Card form\n- Webhooks\n- Invoices"

_RANDOM_ID = r'\b[0-9a-f]{32}\b|(?<="handle":")[^"]+'
_TIME = r"\b1\d{15}\b"


async def through_python(repo):
    with contextui.open(repo) as memory:
        memory.save("Poll", key="poll", kind="decision", tags=["stripe", "api"], priority="high", rationale="Simple")
        memory.edit("poll", body="Poll hourly")
        memory.tag("poll", add=["slow"])
        memory.edit("poll", pinned=True)
        memory.save(FACT, key="deploy", kind="fact")
        memory.create_checkpoint("before")
        memory.delete("deploy")
        memory.undo()
        memory.redo()
        memory.restore("before")
        memory.open_thread("Which queue?")
        memory.close_thread("Which queue?", "SQS")
        memory.create_plan("Payments", OUTLINE)
        memory.claim("Card form")
        memory.close_issue("Card form")
        memory.link("Webhooks", blocked_by="Invoices")
        memory.create_issue("Fix rounding")
        memory.claim("Fix rounding")


async def through_the_command_line(repo):
    cli = Shell().text
    cli("save Poll --key poll --kind decision --tag stripe --tag api --priority high --rationale Simple")
    cli("edit poll --body 'Poll hourly'")
    cli("tag poll --add slow")
    cli("edit poll --pin")
    cli("save --key deploy --kind fact", FACT)
    cli("checkpoint create before")
    cli("delete deploy")
    cli("undo")
    cli("redo")
    cli("checkpoint restore before")
    cli("thread open 'Which queue?'")
    cli("thread close 'Which queue?' --answer SQS")
    cli("plan create Payments --body", OUTLINE)
    cli("claim 'Card form'")
    cli("issue close 'Card form'")
    cli("issue link Webhooks --blocked-by Invoices")
    cli("issue create 'Fix rounding'")
    cli("claim 'Fix rounding'")


async def through_mcp(repo):
    with Memory.open(repo) as memory:
        async with in_memory(memory, actor="developer") as call:
            options = {"kind": "decision", "tags": ["stripe", "api"], "priority": "high", "rationale": "Simple"}
            await call("save", body="Poll", key="poll", **options)
            await call("edit", ids=["poll"], body="Poll hourly")
            await call("edit", ids=["poll"], add_tags=["slow"])
            await call("edit", ids=["poll"], pinned=True)
            await call("save", body=FACT, key="deploy", kind="fact")
            await call("checkpoint", action="create", name="before")
            await call("edit", action="delete", ids=["deploy"])
            await call("undo")
            await call("undo", redo=True)
            await call("checkpoint", action="restore", name="before")
            await call("thread", action="open", title="Which queue?")
            await call("thread", action="close", ids=["Which queue?"], answer="SQS")
            await call("work", action="plan", title="Payments", body=OUTLINE)
            await call("work", action="claim", ids=["Card form"])
            await call("work", action="close", ids=["Card form"])
            await call("work", action="link", ids=["Webhooks"], to=["Invoices"])
            await call("work", action="create", title="Fix rounding")
            await call("work", action="claim", ids=["Fix rounding"])


async def through_the_app(repo):
    with Memory.open(repo) as memory:
        async with running(memory) as ui:
            await ui.type("sPoll", "tab", "d", "tab", *"poll", "tab", *"stripe,api", "tab", "h", "tab")
            await ui.type("Simple", "ctrl+s")
            await ui.type("e hourly", "ctrl+s")
            await ui.type("tslow", "enter")
            await ui.press("p")
            await ui.type(f"s{FACT}", "tab", "f", "tab", *"deploy", "ctrl+s")
            await ui.type("cbefore", "enter")
            await ui.press("4", "d")
            await ui.press("u")
            await ui.press("U")
            await ui.press("3", "r", "enter")
            await ui.type("2nWhich queue?", "enter")
            await ui.type("xSQS", "enter")
            await ui.type("1nPayments", "tab")
            await ui.type(OUTLINE, "ctrl+s")
            await ui.press("j", "C")
            await ui.press("x")
            await ui.press("j", "L", "enter")
            await ui.type("Invoices", "enter")
            await ui.type("5nFix rounding", "enter")
            await ui.press("C")


@pytest.fixture
def store_after(repo, tmp_path, monkeypatch):
    """Runs a scenario on a new store. Returns the journal, and the claims, since those are not in the journal."""
    monkeypatch.chdir(repo)
    monkeypatch.setattr("contextui.tui.base_app._WRITE_WAIT_SECONDS", TIMEOUT)

    async def run(scenario):
        monkeypatch.setenv("CONTEXTUI_HOME", str(tmp_path / scenario.__name__))
        await scenario(repo)
        cli = Shell()
        claims = [(claim["title"], claim["claimed_by"]) for claim in cli("claims")["items"]]
        return comparable(cli.text("export --format contextui")), claims

    return run


def comparable(journal):
    """Return the operations without their times, and with their random ids numbered in order of appearance."""
    numbers = {}
    journal = re.sub(_RANDOM_ID, lambda found: f"id-{numbers.setdefault(found[0], len(numbers))}", journal)
    _header, *operations = map(json.loads, re.sub(_TIME, "0", journal).splitlines())
    return operations


@pytest.mark.parametrize("scenario", [through_the_command_line, through_mcp, through_the_app])
async def test_each_front_end_leaves_the_same_store_as_the_python_api(store_after, scenario):
    operations, claims = await store_after(through_python)
    assert (len(operations), claims) == (17, [("Fix rounding", "developer")])
    assert TOKEN not in str(operations) and "Deploy with [secret]" in str(operations)
    assert await store_after(scenario) == (operations, claims)


@pytest.mark.parametrize("change", [{}, {"priority": "low"}, {"tags": ["stripe"]}, {"rationale": None}])
async def test_the_comparison_notices_a_different_field_and_nothing_else(store_after, monkeypatch, change):
    async def with_the_change(repo):
        save = contextui.Memory.save
        monkeypatch.setattr(contextui.Memory, "save", lambda self, body, **fields: save(self, body, **fields | change))
        await through_python(repo)

    assert (await store_after(through_python) != await store_after(with_the_change)) == bool(change)

"""Two agents and the open app, on one project."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from tests.app.driving import running
from tests.mcp.clients import ERAS, ids, over_stdio
from tests.support import Memory, checkpoint_named, git, titles


async def hook(event, folder, **payload):
    done = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-m", "contextui", "hook", event],
        input=json.dumps({"session_id": "one", "cwd": str(folder), **payload}),
        env={**os.environ, "CONTEXTUI_ACTOR": "agent-a"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("mode", ERAS)
async def test_one_agent_plans_another_goes_on_and_the_developer_watches(repo, tmp_path, mode):
    tree = tmp_path / "tree"
    git(repo, "worktree", "add", "-b", "invoices", tree)
    memory = Memory.open(repo)

    async def sees(text):
        await ui.until(lambda: text in ui.screen_text)

    async with (
        over_stdio(repo, "agent-a", mode=mode) as a,
        over_stdio(tree, "agent-b", mode=mode) as b,
        running(memory, (160, 50)) as ui,
    ):
        _, webhook, invoice = ids(await a("work", action="plan", title="Payments", body="- Webhooks\n- Invoice PDF"))
        await sees("Invoice PDF")
        await a("work", action="claim", ids=[webhook])
        await sees("In progress 1")
        await a("save", body="Back off five times", kind="decision", rationale="Rate limits", what_failed="Polling")
        await sees("Back off five times")
        await a("thread", action="open", title="Do events repeat?")
        await sees("Do events repeat?")

        await hook("pre-compact", repo, trigger="auto")
        await hook("post-compact", repo, trigger="auto", compact_summary="Halfway through the webhooks")
        (compacted,) = memory.checkpoints(all=True)
        assert compacted.automatic and "Halfway through the webhooks" in compacted.summary
        await ui.until(lambda: len(ui.main.checkpoints.cursor.keys) == 1)
        again = await hook("session-start", repo, source="compact")
        assert all(text in again for text in (webhook, "Rate limits", "Polling", "Do events repeat?"))
        assert "held by you" in await a("list", what="claims")

        briefing = await b("brief")
        assert all(text in briefing for text in ("branch invoices", invoice, "agent-a", "Rate limits", "Polling"))
        refusal = await b.fails("work", action="claim", ids=[webhook])
        assert "claimed by agent-a" in refusal and 'work(action="next")' in refusal
        assert invoice in await b("work", action="next")
        await sees("In progress 2")
        assert f"agent-b claimed {invoice}" in await a("list", what="ready")
        await b("save", body="Invoices render", kind="progress", completes=[invoice])
        await sees("1/2")
        assert "Check the fonts" in await b(
            "session", action="handoff", summary="PDF done", remaining=["Check the fonts"]
        )
        await sees("PDF done")

        await ui.press("a")
        assert "agent-a" in ui.screen_text and "agent-b" in ui.screen_text
        await ui.type("/events repeat", "enter")
        await ui.until(lambda: "saved" not in ui.screen_text)
        await ui.press("u")
        assert "developer undid this of yours: opened thread" in await a("list", what="threads")

    assert not memory.threads() and titles(memory.claims()) == ["Webhooks"]
    assert (memory.plans()[0].done, checkpoint_named(memory, "handoff").branch) == (1, "invoices")
    memory.store.close()

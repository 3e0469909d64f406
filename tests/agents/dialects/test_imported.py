"""What an importer brings must look, to the same tool's dialect, like what that writes."""

import json

from contextui.agents.dialects import toolset
from tests.agents.mcp_clients import in_memory
from tests.exchange.stores import bring, expected


async def test_savecontext_carries_on_where_it_stopped(space, shared):
    folder = shared / "samples/savecontext"
    spot = expected(folder)["spot"]
    bring(space, "savecontext", folder)
    async with in_memory(space, "agent", toolset=toolset("savecontext")) as agent:

        async def call(tool, /, **arguments):
            return json.loads(await agent(f"context_{tool}", **arguments))["data"]

        await call("session_start", name="auth-and-payments", description="Again")
        items = (await call("get"))["items"]
        assert {item["key"] for item in items} == {
            one["key"] for one in spot["items"] if one["session"] == "auth-and-payments"
        }
        await call("save", key="auth-progress", value="Done", category="progress")
        assert len((await call("get"))["items"]) == len(items)
        await call("restore", checkpoint_name="auth-work", checkpoint_id="1798194995020-s83lvadcx")
        assert "70%" in json.dumps(await call("get", key="auth-progress"))
        assert (await call("memory_get", key="test"))["value"] == "pytest -q tests/"
        listed = (await call("issue_list", status="all"))["issues"]
        assert {(one["shortId"], one["status"], one["priority"]) for one in listed} == {
            (one["short_id"], one["status"], one["priority"]) for one in spot["issues"]
        }


async def test_contextgit_carries_on_where_it_stopped(space, shared):
    bring(space, "contextgit", shared / "samples/contextgit")
    async with in_memory(space, "agent", toolset=toolset("contextgit")) as call:
        loaded = await call("project_memory_load")
        for text in ("Payments", "Webhook handler", "Pick a webhook retry policy", "card data never reaches us"):
            assert text in loaded
        assert "Which tax library?" in await call("project_memory_threads", filter="archived")
        assert "c3bef53b" in await call("project_memory_retrieve", tier="trace")
        await call("project_memory_save", message="Retry", content="Thrice", closes_threads=["0dhmRv"])
        assert "retry policy" not in await call("project_memory_threads", filter="live")

from tests.mcp.clients import in_memory
from tests.support import commit


async def test_an_agent_sees_the_diff_and_confirms(memory, repo):
    commit(repo, **{"cache.py": "TTL = 900\n"})
    async with in_memory(memory) as call:
        await call("save", body="The TTL is set in cache.py", key="ttl", kind="fact")
        assert "has changed" not in await call("brief")
        (repo / "cache.py").write_text("TTL = 600\n")
        assert "has changed" in await call("brief") and "has changed" in await call("search", query="TTL")
        assert "-TTL = 900\n+TTL = 600" in await call("show", ids=["ttl"])
        assert "Confirmed" in await call("edit", ids=["ttl"], action="confirm")
        assert "has changed" not in await call("brief")
        await call("edit", ids=["ttl"], append="See `README`.")
        (repo / "README").unlink()
        assert "README was deleted" in await call("show", ids=["ttl"])


async def test_wrapping_up_gives_the_calls_that_settle_an_affected_note(memory, repo):
    commit(repo, **{"cache.py": "TTL = 900\n"})
    note = memory.save("Entries last 900 seconds", files=["cache.py::TTL"])
    async with in_memory(memory) as call:
        (repo / "cache.py").write_text("TTL = 600\n")
        reply = await call("session", action="wrap_up", summary="Shortened it")
        assert f'edit(action="confirm", ids=["{note.id}"])' in reply and f'supersedes=["{note.id}"]' in reply

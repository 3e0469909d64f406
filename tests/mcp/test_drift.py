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

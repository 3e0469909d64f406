from tests.mcp.clients import ids, in_memory


async def test_show_walks_causes_and_marks_the_inferred(memory):
    root = memory.save("Customers complain")
    slow = memory.save("Checkout latency comes from the inventory lookup", caused_by=root.id)
    cache = memory.save("Cache the inventory lookup to cut checkout latency")
    async with in_memory(memory) as call:
        chain = await call("show", ids=[cache.id], causes="chain")
        assert ids(chain) == [root.id, slow.id] and "(inferred: both say" in chain
        assert ids(await call("show", ids=[root.id], causes="dependents")) == [slow.id]
        assert "one note" in await call.fails("show", ids=[root.id, slow.id], causes="chain")

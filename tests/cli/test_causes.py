import contextui


def test_chain_and_dependents_are_lists(cli):
    cli("save Outage --key a")
    cli("save Postmortem --key b --caused-by a")
    cli("save Failover --key c --caused-by b")
    assert (cli.each("key", "chain c"), cli.each("depth", "dependents a")) == (["a", "b"], [1, 2])
    page = cli("dependents a --limit 1 --offset 1")
    assert (page["total"], [(one["body"], one["inferred"]) for one in page["items"]]) == (2, [("Failover", False)])
    assert cli("chain a") == {"items": [], "total": 0}
    assert "no note" in cli.fails(3, "chain nothing")


def test_an_inferred_link_is_marked(cli):
    cli("save 'Checkout latency comes from the inventory lookup'")
    cli("save 'Cache the inventory lookup to cut checkout latency' --key cache")
    assert "inferred cause of" in cli.text("chain cache") and "both say" in cli.text("chain cache")
    assert cli("chain cache --stated")["total"] == 0


def test_show_gives_the_use_before_its_own_read(cli):
    cli("save Outage --key a")
    assert [cli("show a")["reads"] for _ in range(2)] == [0, 1]
    assert "active · value 40: read 2 times" in cli.text("show a")


def test_stats(cli):
    assert cli("stats")["note_count"] == 0
    cli("save '[bold]Outage' --kind error")
    assert all(part in cli.text("stats") for part in ("error    1 ■", "1 action in 30 days", "[bold]Outage", "today"))
    assert list(cli("stats --days 2 --top 0")["actions_by_day"].values()) == [0, 1]
    assert "Tiers: 1 active" in cli.text("status")


def test_the_python_api(repo):
    with contextui.open(repo) as memory:
        cause = memory.save("Outage")
        effect = memory.save("Postmortem", caused_by=cause.id)
        assert (memory.chain(effect)[0].note, memory.dependents(cause)[0].note) == (cause, effect)
        memory.show(cause)
        assert (memory.value(cause).reads, memory.stats().most_valuable[0].id) == (1, cause.id)

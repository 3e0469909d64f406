"""Two servers over one PostgreSQL database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.server.http_server import Server, refusal
from tests.support import purge, titles
from tests.sync.contract import held, sync
from tests.sync.machines import Team


def test_the_database_holds_the_operations_and_decides_claims(postgres, tmp_path):
    url = postgres.url(postgres.new_database())
    with (
        closing(Server(tmp_path / "one", "--database", url)) as one,
        closing(Server(tmp_path / "two", "--database", url)) as two,
        closing(Team(tmp_path, one.admit("clone", "shop").remote_url)) as through_http,
        closing(Team(tmp_path, f"{url}?project=shop")) as directly,
    ):
        agents = [server.admit(f"agent{n}", "shop") for n, server in enumerate([one, two] * 8)]
        first, second = through_http.clone("first"), directly.clone("second")
        secret, issue = first.save("Zebrawood"), first.create_issue("Contested").id
        sync(first)
        agents[1].post("notes", body="Through REST")
        sync(second)
        assert sorted(titles(second.notes())) == ["Through REST", "Zebrawood"]

        def claim(agent):
            if agent in agents[:8]:
                return not agent.call("work", action="claim", ids=["Deploy"])[1]
            lease = {"subject": "text:deploy", "text": "Deploy", "actor": agent.key.name, "lasts": 60_000_000}
            return agent.post("claims", holder=agent.key.id, **lease)["holder"] == agent.key.id

        with ThreadPoolExecutor(16) as pool:
            assert sum(pool.map(claim, agents)) == 1
        assert issue in agents[0].call("work", action="next")[0]
        assert "claimed by agent0" in agents[1].call("work", action="claim", ids=[issue])[0]
        agents[0].call("work", action="release", ids=[issue])
        assert not agents[1].call("work", action="claim", ids=[issue])[1]

        purge(first, secret.id)
        sync(first)
        assert agents[1].get("search", query="zebrawood")["total"] == 0 and "ebrawood" not in str(held(second))
        assert not any(b"ebrawood" in path.read_bytes() for path in two.home.rglob("store.db*"))

        postgres.crash()
        answer = agents[0].ask("POST", "notes", json={"body": "While it is down"})
        assert refusal(answer) == (503, "failed") and "127.0.0.1" not in answer.text
        postgres.start()
        assert [hit["title"] for hit in agents[0].get("search", query="REST down")["items"]] == ["Through REST"]
        assert "s3cret" not in (log := one.log.read_text()) and "Traceback" not in log

import subprocess
import sys
from contextlib import closing

import pytest

from contextui.store import operations
from contextui.sync import postgres_remote
from contextui.sync.postgres_remote import open_project
from contextui.sync.remotes import Arbiter, RemoteError
from tests.support import purge, titles
from tests.sync.claims_contract import ClaimsContract, leases, race
from tests.sync.contract import Contract, held, sync
from tests.sync.test_purge import PurgeContract


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def remote_url(postgres, database):
    return postgres.url(database) + "?project=shop"


@pytest.fixture
def clones(team):
    return team


@pytest.fixture(scope="module")
def pooler(postgres):
    return postgres.start_pooler()


class TestPostgres(Contract, ClaimsContract, PurgeContract):
    pass


class TestThroughAPooler:
    @pytest.fixture
    def remote_url(self, postgres, database, pooler):
        return postgres.url(database, pooler) + "?project=shop"

    test_pushing = Contract.test_many_pushing_at_once_lose_and_double_nothing
    test_purging = Contract.test_a_purge_travels
    test_claiming = ClaimsContract.test_sixteen_clients_racing_for_one_claim_give_one_winner


def made_up(sequences):
    common = {"origin": "a" * 32, "replica": "b" * 32}
    changes = {n: [{"record": f"{n:032x}", "replaces": "", "fields": {"body": "Words " * 20}}] for n in sequences}
    return [{**common, "sequence": n, "clock": n, "changes": changes[n]} for n in sequences]


def test_racing_clients_make_the_schema_once_and_nothing_outside_it(clones, postgres, database):
    spaces = [clones.clone(f"racer{number}") for number in range(8)]
    assert [done.pushed for done in race(spaces, sync)] == [1] * 8
    assert postgres.sql(database, "SELECT version FROM contextui.format") == [[1]]
    assert postgres.sql(database, "SELECT DISTINCT schemaname FROM pg_stat_user_tables") == [["contextui"]]


def test_a_newer_schema_is_refused_also_by_a_client_that_was_connected(postgres, database):
    with closing(open_project(postgres.url(database), "shop")) as remote:
        assert remote.positions() == {} and isinstance(remote, Arbiter)
        postgres.sql(database, "UPDATE contextui.format SET version = 99")
        for _ in range(2):
            with pytest.raises(RemoteError, match="Upgrade contextui"):
                remote.positions()


def test_a_user_who_may_not_create_can_use_a_schema_made_for_them(postgres, database):
    postgres.sql(database, "CREATE ROLE modest LOGIN PASSWORD 'pw'")
    with closing(open_project(postgres.url(database) + "?user=modest&password=pw", "shop")) as remote:
        with pytest.raises(RemoteError, match="needs CREATE"):
            remote.positions()
        postgres.sql(database, "CREATE SCHEMA contextui AUTHORIZATION modest")
        assert remote.positions() == {}


def test_a_send_with_a_gap_keeps_nothing_and_one_that_overlaps_doubles_nothing(postgres, database):
    with closing(open_project(postgres.url(database), "shop")) as remote:
        with pytest.raises(RemoteError, match="kept none"):
            remote.send(made_up([1, 2, 4]))
        assert remote.positions() == {}
        remote.send(made_up([1, 2]))
        remote.send(made_up([3, 2, 3]))
        assert list(remote.fetch({})) == [made_up([1, 2, 3])]


def test_a_small_sync_reads_no_more_rows_of_a_long_journal(postgres, database):
    counted = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
    with closing(open_project(postgres.url(database), "shop")) as remote:
        remote.send(made_up(range(1, 10_001)))
        known = remote.positions()
        batches = list(remote.fetch({}))
        assert len(batches) > 1 and [one["sequence"] for batch in batches for one in batch] == [*range(1, 10_001)]
    postgres.sql(database, "ANALYZE")
    with closing(postgres.connect(database)) as connection:
        connection.run("BEGIN")
        postgres_remote.append_operations(connection.run, "shop", made_up(range(10_001, 10_011)))
        (keys,) = postgres_remote.keys_after(connection.run, "shop", known)
        assert len(postgres_remote.read_operations(connection.run, keys)) == 10
        assert 10 <= connection.run(counted)[0][0] < 200


def test_odd_text_survives_a_database_in_another_encoding(clones, postgres):
    latin = postgres.new_database("ENCODING LATIN1 TEMPLATE template0")
    clones.url = postgres.url(latin) + "?project=shop"
    first, second = clones.clone("first"), clones.clone("second")
    note = first.save("Odd", metadata={"text": "\x00 库存 🙂 \\u0000 ' \" :name $1 %s \u2028"})
    sync(first, second)
    assert [one.metadata for one in second.notes()] == [note.metadata] and "\x00" in note.metadata["text"]


def test_a_purge_blanks_what_the_database_holds_and_what_comes_later(clones, postgres, database):
    def holds(word):
        return word in str(postgres.sql(database, "SELECT body FROM contextui.operation"))

    first, second = clones.clone("first"), clones.clone("second")
    note, _ = first.save("Zebrawood"), first.save("Rosewood")
    sync(first, second)
    assert holds("Zebrawood")
    purge(first, note.id)
    sync(first)
    assert not holds("ebrawood")
    second.edit(note.id, append="More zebrawood")
    sync(second, pull=False)
    assert not holds("ebrawood") and holds("Rosewood")
    assert len(held(first)) == len(operations.all_numbers(second.store, second.project)) + 1


def test_projects_in_one_database_are_apart(clones, postgres, database):
    first = clones.clone("first")
    clones.url = postgres.url(database) + "?project=blog"
    second = clones.clone("second")
    for memory in (first, second):
        memory.save(f"By {memory.actor.name}")
        memory.claim("The same words")
    sync(first, second, first)
    assert titles(first.notes()) == ["By first"] and [one.actor for one in leases(second)] == ["second"]


def test_the_session_end_hook_frees_the_lease_at_once(clones, monkeypatch):
    first = clones.clone("first")
    first.claim("Tidy the docs")
    monkeypatch.setenv("CONTEXTUI_HOME", str(first.store.home))
    monkeypatch.setenv("CONTEXTUI_ACTOR", "first")
    hook = "from contextui import cli; from contextui.actions import claims; claims.PARTING_SECONDS = 60; cli.main()"
    subprocess.run([sys.executable, "-c", hook, "hook", "session-end"], cwd=first.directory, input=b"{}", check=True)
    assert leases(first) == []

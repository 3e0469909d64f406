import socket
import subprocess
import sys
from contextlib import closing

import pytest

from contextui import BadInput
from contextui.actions.claims import claim
from contextui.sync import engine, postgres_remote, remotes
from contextui.sync.postgres_remote import open_project
from contextui.sync.remotes import RemoteError, Unreachable
from tests.importing.test_journal_file import contents
from tests.sync.contract import held, sync
from tests.sync.machines import Team


@pytest.fixture
def url(postgres):
    return postgres.url(postgres.new_database())


@pytest.fixture
def team(tmp_path, url):
    with closing(Team(tmp_path, url + "?project=shop")) as made:
        yield made


def is_encrypted(url):
    with closing(open_project(url, "shop")) as remote, remote._database.transaction() as run:
        return run("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")[0][0]


def test_each_sslmode_means_what_it_does_to_libpq(postgres, url):
    modes = ("disable", "allow", "prefer", "require")
    assert [is_encrypted(f"{url}?sslmode={mode}") for mode in modes] == [False, False, True, True]
    trusted, other = f"sslrootcert={postgres.certificate}", f"sslrootcert={postgres.make_certificate('other')}"
    misnamed = url.replace("127.0.0.1", "localhost")
    assert is_encrypted(f"{url}?sslmode=verify-full&{trusted}")
    assert is_encrypted(f"{misnamed}?sslmode=verify-ca&{trusted}")
    for bad in (
        f"{misnamed}?sslmode=verify-full&{trusted}", f"{url}?sslmode=verify-ca&{other}",
        f"{url}?sslmode=require&{other}", f"{url}?sslrootcert=system",
    ):  # fmt: skip
        with pytest.raises(RemoteError, match="not trusted"):
            is_encrypted(bad)
    with pytest.raises(BadInput, match="sslrootcert=FILE"):
        is_encrypted(f"{url}?sslmode=verify-full")
    assert not is_encrypted(f"{url}?host={postgres.folder}")


def test_a_server_without_tls_is_refused_where_the_url_asks_for_it(postgres, url):
    postgres.crash()
    postgres.start(tls=False)
    try:
        assert not is_encrypted(url)
        with pytest.raises(RemoteError, match="offers no TLS"):
            is_encrypted(f"{url}?sslmode=require")
    finally:
        postgres.crash()
        postgres.start()


@pytest.mark.parametrize("step", ["append_operations", "read_operations"])
def test_a_server_killed_in_mid_sync_loses_and_doubles_nothing(team, postgres, monkeypatch, step):
    first, second = team.clone("first"), team.clone("second")
    for number in range(5):
        first.save(f"Note {number}")
    monkeypatch.setattr(engine, "_CHANGES_A_BATCH", 2)
    monkeypatch.setattr(postgres_remote, "_BYTES_A_BATCH", 1)
    real, calls = getattr(postgres_remote, step), []

    def then_crash(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 2:
            postgres.crash()
        return calls[-1]

    monkeypatch.setattr(postgres_remote, step, then_crash)
    with pytest.raises(Unreachable, match="Nothing is lost"):
        sync(first, second)
    postgres.start()
    assert len(held(first)) == {"append_operations": 2, "read_operations": 6}[step]
    sync(first, second, first)
    assert len(held(first)) == 7 and len(second.notes()) == 5 and contents(first) == contents(second)


def test_while_the_server_is_down_claims_are_local_and_an_open_remote_outlives_that(team, postgres, url):
    first = team.clone("first")
    with closing(open_project(url, "shop")) as remote:
        assert remote.leases() == []
        postgres.crash()
        try:
            assert claim(first.space, "Tidy").mine and "claim is local" in first.take_notices()[-1]
        finally:
            postgres.start()
        sync(first)
        assert [one.text for one in remote.leases()] == ["Tidy"]


def test_a_silent_server_and_a_held_lock_time_out(postgres, url):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="timed out"):
        open_project(postgres.url("any", silent.getsockname()[1]) + "?connect_timeout=1", "shop").positions()
    with closing(open_project(url + "?timeout=1", "shop")) as remote:
        remote.positions()
        with closing(postgres.connect(url.rpartition("/")[2])) as rival, pytest.raises(Unreachable, match="timeout"):
            rival.run("BEGIN; LOCK contextui.stream")
            remote.positions()


@pytest.mark.parametrize(
    ("old", "new", "said"), [("s3cret", "wr0ng", "user, password"), ("/test", "/no", "Create that")]
)
def test_a_refusal_is_no_outage_and_shows_no_password(memory, url, old, new, said):
    memory.add_remote("origin", url.replace(old, new) + "?project=shop")
    with pytest.raises(RemoteError, match=said) as raised:
        memory.claim("Tidy")
    assert raised.type is RemoteError and memory.claims() == []
    assert "s3cret" not in str(raised.value) and "wr0ng" not in str(raised.value)


def test_the_password_may_come_from_the_environment(url, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "s3cret/p@ss")
    assert is_encrypted(url.replace(":s3cret%2Fp%40ss", ""))


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("@127.0.0.1/db", r"\?project=NAME"), ("/x@127.0.0.1/db?project=a", "%2F"), ("#@127.0.0.1/db", "%2F"),
        ("@127.0.0.1/db?project=a b", "is a word"), ("@127.0.0.1/db?project=a&sslmode=yes", "verify-full"),
        ("@127.0.0.1/db?project=a&ssl=1", "ssl must be true"), ("@127.0.0.1/db?project=a&timeout=0", "whole number"),
    ],
)  # fmt: skip
def test_a_bad_url_is_explained_without_repeating_it(memory, ending, said):
    pytest.importorskip("pg8000")
    with pytest.raises(BadInput, match=said) as raised:
        memory.add_remote("origin", f"postgres://team:s3cret{ending}")
    assert "s3cret" not in str(raised.value) and remotes.listing(memory.space) == []


def test_without_the_extra_the_error_says_how_to_install_it(memory, monkeypatch):
    monkeypatch.setitem(sys.modules, "pg8000", None)
    with pytest.raises(RemoteError, match=r"pip install .*\[postgres\]"):
        memory.add_remote("origin", "postgresql://127.0.0.1/db?project=shop")


def test_a_project_without_remotes_imports_nothing_for_them(team, repo, monkeypatch):
    monkeypatch.setenv("CONTEXTUI_HOME", str(team.clone("first").store.home))
    for words in (["claim", "Tidy"], ["release", "Tidy"], ["save", "A note"]):
        command = [sys.executable, "-X", "importtime", "-m", "contextui", *words]
        imported = subprocess.run(command, cwd=repo, capture_output=True, text=True, check=True).stderr
        assert "peewee" in imported and "pg8000" not in imported and "contextui.sync" not in imported

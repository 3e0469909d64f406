"""The options of a PostgreSQL URL, and the PG* variables, against a real server."""

import socket
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest

from contextui import BadInput
from contextui.sync import postgres_connection
from contextui.sync.postgres_remote import open_project
from contextui.sync.remotes import RemoteError
from tests.extras.postgres_server import PASSWORD, program


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def url(postgres, database):
    return postgres.url(database)


def ask(url, expression="current_database()"):
    with closing(open_project(url, "shop")) as remote, remote._database.transaction() as run:
        return run(f"SELECT {expression}")[0][0]


def mechanism(url):
    with closing(open_project(url, "shop")) as remote, remote._database.transaction():
        return remote._database._connection.auth.mechanism_name


def test_channel_binding_chooses_the_login(url):
    assert mechanism(f"{url}?sslmode=require&channel_binding=require") == "SCRAM-SHA-256-PLUS"
    assert mechanism(f"{url}?channel_binding=prefer") == "SCRAM-SHA-256-PLUS"
    assert mechanism(f"{url}?channel_binding=disable") == "SCRAM-SHA-256"
    assert mechanism(f"{url}?channel_binding=prefer&sslmode=disable") == "SCRAM-SHA-256"
    with pytest.raises(RemoteError, match="channel_binding=require"):
        mechanism(f"{url}?channel_binding=require&sslmode=disable")
    with pytest.raises(RemoteError, match="user, password"):
        mechanism(f"{url.replace('s3cret', 'wr0ng')}?channel_binding=require")


def request(code, rest=b""):
    return b"R" + (8 + len(rest)).to_bytes(4) + code.to_bytes(4) + rest


@contextmanager
def server_that_says(reply):
    """Yields its port, and a list that gets what the client sent after its start-up message."""
    heard = []

    def serve():
        with listener.accept()[0] as client, client.makefile("rb") as stream:
            stream.read(int.from_bytes(stream.read(4)) - 4)
            client.sendall(reply)
            heard.append(stream.read())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1], heard
        thread.join(10)


READY = b"Z\0\0\0\5I"


@pytest.mark.parametrize(
    "reply", [request(3), request(5, b"salt"), request(0) + READY, READY], ids=["plain", "md5", "trust", "no login"]
)
def test_required_binding_gives_no_password_and_no_data_to_another_login(postgres, reply):
    with server_that_says(reply) as (port, heard), pytest.raises(RemoteError, match="channel_binding=require"):
        ask(postgres.url("any", port) + "?sslmode=disable&channel_binding=require")
    assert heard in ([b""], [b"X\0\0\0\4"])


@pytest.mark.parametrize(
    ("query", "setting", "value"),
    [
        ("", "application_name", "contextui"),
        ("application_name=my%20laptop", "application_name", "my laptop"),
        ("fallback_application_name=ci", "application_name", "ci"),
        ("options=-c%20work_mem%3D7MB", "work_mem", "7MB"),
        ("options=-csearch_path=other", "search_path", "other"),
        ("gssencmode=disable&keepalives=1&client_encoding=UTF8&target_session_attrs=any", "client_encoding", "UTF8"),
    ],
)
def test_options_reach_the_server(url, query, setting, value):
    assert ask(f"{url}?{query}", f"current_setting('{setting}')") == value


def test_options_override_the_other_parts(postgres, database):
    assert ask(f"{postgres.url('other')}?dbname={database}") == database
    assert ask(f"{postgres.url(database).replace('127.0.0.1', 'localhost')}?hostaddr=127.0.0.1") == database
    assert ask(f"{postgres.url(database)}?host={postgres.folder}/none&hostaddr=127.0.0.1&sslmode=disable") == database


def test_an_encrypted_client_key_is_opened_with_sslpassword(postgres, url, tmp_path):
    certificate, key = postgres.make_certificate("client"), tmp_path / "client.key"
    encrypt = ["pkey", "-in", certificate.with_suffix(".key"), "-aes256", "-passout", "pass:open", "-out", key]
    subprocess.run([program("openssl"), *encrypt], check=True)
    url += f"?ssl=true&sslcert={certificate}&sslkey={key}"
    assert ask(f"{url}&sslpassword=open", "1") == 1
    with pytest.raises(BadInput, match="sslkey"):
        ask(url)


def test_variables_supply_what_the_url_leaves_out(postgres, database, monkeypatch):
    variables = {
        "PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "team", "PGPASSWORD": PASSWORD,
        "PGDATABASE": database, "PGAPPNAME": "nightly", "PGOPTIONS": "-c work_mem=9MB",
    }  # fmt: skip
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    facts = "concat_ws(' ', current_database(), user, current_setting('application_name'), current_setting('work_mem'))"
    assert ask("postgresql://", facts) == f"{database} team nightly 9MB"
    assert (
        postgres_connection.parse_url("postgresql://").address == f"postgresql://127.0.0.1:{postgres.port}/{database}"
    )
    monkeypatch.setenv("PGHOST", str(postgres.folder))
    assert ask("postgresql:///postgres", "current_database() || ' ' || (inet_server_addr() IS NULL)") == "postgres true"
    monkeypatch.setenv("PGPORT", "1")
    monkeypatch.setenv("PGUSER", "nobody")
    assert ask(postgres.url("postgres"), "current_database() || ' ' || user") == "postgres team"


@pytest.mark.parametrize(
    ("rest", "environment", "said"),
    [
        ("/db?service=team", {}, "option service"),
        ("/db?pgbouncer=true", {}, "option pgbouncer"),
        ("/db?sslcrl=list.pem", {}, "option sslcrl"),
        ("/db?require_auth=md5", {}, "option require_auth"),
        ("/db?gssencmode=require", {}, "gssencmode must be disable or prefer"),
        ("/db?target_session_attrs=standby", {}, "target_session_attrs must be any"),
        ("/db?channel_binding=yes", {}, "channel_binding"),
        ("one:5432,two:5432/db", {}, "list of hosts"),
        ("/db", {"PGHOST": "one,two"}, "list of hosts"),
        ("/db", {"PGPORT": "http"}, "PGPORT"),
        ("/db", {"PGSERVICE": "team"}, "PGSERVICE"),
        ("/db?password=a&s3cret=b", {}, "follows the password"),
        ("/db?password=a&s3cret", {}, "in the password"),
        ("team:12?s3cret=b@host/db", {}, "in the password"),
    ],
)
def test_what_is_not_supported_is_refused_by_name_but_no_password_is_repeated(rest, environment, said):
    with pytest.raises(BadInput, match=said) as raised:
        postgres_connection.parse_url(f"postgresql://{rest}", environment)
    assert "s3cret" not in str(raised.value)
